#include "target/docker/engine_state.h"

#include "base/owner.h"
#include "docker/api.h"
#include "sandbox/scope.h"
#include "spec/finish.h"
#include "target/docker/binds.h"
#include "target/docker/labels.h"
#include "target/docker/purge.h"

typedef struct {
    JxDocker *docker;
    JxCallback done;
    void *data;
} OwnContainerCall;

/* An engine that does not know our container is a neighbour, as docker:dind is. Paths are then
 * left as they are, and the workspace's proof tells whether they are shared. */
static void on_own_container(const JxReply *reply, void *data)
{
    g_autofree OwnContainerCall *call = data;
    if (!call->docker->own_container)
        call->docker->own_container =
            reply->error || !reply->json ? json_null() : json_incref(reply->json);
    call->done(call->data);
}

bool jx_docker_find_own_container(JxCall **slot, JxDocker *docker, JxCallback done, void *data)
{
    g_autofree char *id = docker->own_container ? NULL : jx_own_container();
    if (!id) {
        docker->own_container = docker->own_container ? docker->own_container : json_null();
        return false;
    }
    jx_api_inspect_container(
        slot, docker->engine, id, on_own_container,
        g_memdup2(&(OwnContainerCall){docker, done, data}, sizeof(OwnContainerCall)));
    return true;
}

const json_t *jx_docker_own_mounts(const JxDocker *docker)
{
    return jx_json_at(docker->own_container, "Mounts");
}

json_t *jx_docker_labels(const JxDocker *docker, const JxRecord *record, bool is_kept)
{
    json_t *labels =
        json_pack("{ss ss}", JX_LABEL_OWNER, jx_owner_self(), JX_LABEL_JOB, record->id);
    g_autofree char *scope = is_kept ? g_strdup(jx_inherited_scopes()) : jx_scope_label(record);
    if (scope)
        json_object_set_new(labels, JX_LABEL_SCOPE, jx_json_text(scope));
    const char *client = jx_json_string(docker->own_container, "Id");
    const char *started = jx_json_string(docker->own_container, "State.StartedAt");
    if (client && started)
        json_object_set_new(labels, JX_LABEL_CLIENT, json_sprintf("%s@%s", client, started));
    return labels;
}

JxCardRequest jx_docker_card_request(const JxDocker *docker, const JxSpec *spec)
{
    JxCardRequest cards = jx_spec_card_request(spec);
    /* An engine on the network may have other cards than ours, so it gets Docker's own words as
     * they are, unless the job counts on a lease. */
    cards.lease_named = jx_origin_is_local(&jx_engine_endpoint(docker->engine)->origin) ||
                        spec->is_pipeline_job || cards.all || cards.share || cards.priority ||
                        cards.wait_ms >= 0;
    return cards;
}

static void on_purged(const GError *error, void *targets)
{
    jx_background_done(targets);
}

void jx_docker_purge_once(JxDocker *docker)
{
    if (!docker->has_purged && docker->targets->settings.keeper)
        jx_purge_abandoned(docker->engine, on_purged, jx_background_start(docker->targets));
    docker->has_purged = true;
}

/* Each job of a workflow has a new folder beside the last one's. */
static char *place_of(const JxSpec *spec)
{
    return spec->is_in_workflow ? g_path_get_dirname(spec->workspace_source)
                                : g_strdup(spec->workspace_source);
}

bool jx_docker_lacks(const JxDocker *docker, const JxSpec *spec)
{
    g_autofree char *place = place_of(spec);
    g_autofree char *translated =
        jx_translate_path(jx_docker_own_mounts(docker), spec->workspace_source);
    return !translated || g_hash_table_contains(docker->unseen_folders, place);
}

void jx_docker_note_lack(JxDocker *docker, const JxSpec *spec)
{
    g_hash_table_add(docker->unseen_folders, place_of(spec));
}
