#include "target/docker/purge.h"

#include "base/owner.h"
#include "base/text.h"
#include "docker/api.h"
#include "record/state_folder.h"
#include "target/docker/labels.h"
#include "target/docker/teardown.h"

#include <string.h>

typedef struct {
    JxEngine *engine;
    char *scope;      /* this one alone; NULL for those of dead owners */
    char *name, *job; /* see jx_purge_name() */
    GPtrArray *found; /* in a survey */
    unsigned pending;
    bool is_at_networks;
    GError *error; /* the first */
    JxDone done;
    void *data;
} Purge;

/* A container or a network, as the engine lists it, while it is being looked into. */
typedef struct {
    Purge *purge;
    json_t *listed;
    bool is_kept; /* it is not in a scope that has ended, but its owner is dead */
} Candidate;

static void on_listed(const JxReply *reply, void *data);

static void step_done(const GError *error, void *data)
{
    Purge *purge = data;
    if (error && !purge->error)
        purge->error = g_error_copy(error);
    if (--purge->pending)
        return;
    if (!purge->is_at_networks && !purge->name && !purge->error) {
        json_auto_t *filters = json_pack("{s[s]}", "label", JX_LABEL_SCOPE);
        purge->is_at_networks = true;
        purge->pending++;
        jx_api_list_networks(NULL, purge->engine, filters, on_listed, purge);
        return;
    }
    purge->done(purge->error, purge->data);
    g_clear_error(&purge->error);
    g_free(purge->scope);
    g_free(purge->name);
    g_free(purge->job);
    g_free(purge);
}

static void candidate_done(const GError *error, void *data)
{
    g_autofree Candidate *candidate = data;
    json_decref(candidate->listed);
    step_done(error, candidate->purge);
}

static void on_network_removed(const JxReply *reply, void *candidate)
{
    candidate_done(reply->status ? NULL : reply->error, candidate);
}

static void tear_down(Candidate *candidate)
{
    const Purge *purge = candidate->purge;
    const json_t *listed = candidate->listed;
    const char *id = jx_json_string(listed, "Id");
    const char *name = purge->is_at_networks
                           ? jx_json_string(listed, "Name")
                           : json_string_value(json_array_get(jx_json_at(listed, "Names"), 0));
    const char *kind = jx_container_label(listed, JX_LABEL_KIND);
    JxEnding ending = purge->scope || purge->name ? JX_END_WITH_GRACE : JX_END_IN_PASSING;
    if (purge->found) {
        g_autofree char *shown = jx_printable(name ? name + (*name == '/') : "");
        g_ptr_array_add(
            purge->found,
            g_strdup_printf("the %s %s", purge->is_at_networks ? "network" : "container", shown));
        candidate_done(NULL, candidate);
    } else if (purge->is_at_networks) {
        jx_api_remove_network(NULL, purge->engine, id, on_network_removed, candidate);
    } else {
        bool is_watched = kind && !g_str_equal(kind, JX_KIND_DETACHED);
        jx_teardown(purge->engine, id, is_watched || candidate->is_kept ? ending : JX_END_AT_ONCE,
                    !candidate->is_kept, candidate_done, candidate);
    }
}

/* A kept container is still its job's while it has never finished. A later run is the user's own.
 */
static void on_kept_inspected(const JxReply *reply, void *data)
{
    Candidate *candidate = data;
    const json_t *state = jx_json_at(reply->json, "State");
    const char *finished = jx_json_string(state, "FinishedAt");
    bool is_detached =
        g_strcmp0(jx_container_label(candidate->listed, JX_LABEL_KIND), JX_KIND_DETACHED) == 0;
    bool is_unstarted = jx_json_is(state, "Status", "created") && jx_json_is(state, "Error", "");
    bool is_first_run =
        jx_container_has_processes(reply->json) && finished && g_str_has_prefix(finished, "0001");
    if (is_unstarted || (is_first_run && !is_detached))
        tear_down(candidate);
    else
        candidate_done(NULL, candidate);
}

static void go_ahead(Candidate *candidate)
{
    if (candidate->is_kept)
        jx_api_inspect_container(NULL, candidate->purge->engine,
                                 jx_json_string(candidate->listed, "Id"), on_kept_inspected,
                                 candidate);
    else
        tear_down(candidate);
}

static void on_image(const JxReply *reply, void *data)
{
    Candidate *candidate = data;
    const char *label = candidate->is_kept ? JX_LABEL_OWNER : JX_LABEL_SCOPE;
    const char *inherited = jx_container_label(jx_json_at(reply->json, "Config"), label);
    bool answered = !reply->error || reply->status == 404;
    if (answered && g_strcmp0(inherited, jx_container_label(candidate->listed, label)) != 0)
        go_ahead(candidate);
    else
        candidate_done(NULL, candidate);
}

/* `docker commit` copies our labels into an image, and so into containers that are not ours. For
 * one that another client made in a job's scope, only its image can tell. */
static void check_labels(Candidate *candidate)
{
    const char *image = jx_json_string(candidate->listed, "ImageID");
    if (candidate->purge->is_at_networks || jx_container_is_ours(candidate->listed))
        go_ahead(candidate);
    else
        jx_api_inspect_image(NULL, candidate->purge->engine, image ? image : "", on_image,
                             candidate);
}

static void on_client_inspected(const JxReply *reply, void *data)
{
    Candidate *candidate = data;
    const char *started = strchr(jx_container_label(candidate->listed, JX_LABEL_CLIENT), '@') + 1;
    bool runs = jx_container_has_processes(reply->json) &&
                jx_json_is(reply->json, "State.StartedAt", started);
    if (reply->status == 404 || (!reply->error && !runs))
        check_labels(candidate);
    else
        candidate_done(NULL, candidate);
}

static bool has_ended_scope(const Purge *purge, const char *label)
{
    g_auto(GStrv) scopes = g_strsplit(label ? label : "", "/", 0);
    for (char **scope = scopes; *scope; scope++) {
        if (purge->scope ? g_str_equal(*scope, purge->scope) : jx_owner_is_dead(*scope))
            return true;
    }
    return false;
}

static void consider(Purge *purge, json_t *listed)
{
    const char *scope = jx_container_label(listed, JX_LABEL_SCOPE);
    const char *owner = jx_container_label(listed, JX_LABEL_OWNER);
    const char *job = jx_container_label(listed, JX_LABEL_JOB);
    const char *client = jx_container_label(listed, JX_LABEL_CLIENT);
    bool is_doomed = has_ended_scope(purge, scope) || (job && g_strcmp0(job, purge->job) == 0);
    bool is_own_scope = scope && job && g_str_has_suffix(scope, job);
    Candidate *candidate = g_new(Candidate, 1);
    *candidate = (Candidate){purge, json_incref(listed), !is_doomed && !is_own_scope};
    purge->pending++;

    /* An owner in another pid namespace is known to be dead by its record, or by its container. */
    bool may_be_dead = !purge->scope && owner && !jx_owner_pid(owner) &&
                       !(candidate->is_kept && purge->is_at_networks);
    if (is_doomed ||
        (may_be_dead && (jx_owner_is_dead(owner) || (job && jx_record_is_abandoned(job))))) {
        check_labels(candidate);
    } else if (may_be_dead && client && strchr(client, '@')) {
        g_autofree char *id = g_strndup(client, strcspn(client, "@"));
        jx_api_inspect_container(NULL, purge->engine, id, on_client_inspected, candidate);
    } else {
        candidate_done(NULL, candidate);
    }
}

static void consider_all(Purge *purge, const JxReply *reply, bool only_unscoped)
{
    for (size_t i = 0; i < json_array_size(reply->json); i++) {
        json_t *listed = json_array_get(reply->json, i);
        if (jx_json_string(listed, "Id") &&
            !(only_unscoped && jx_container_label(listed, JX_LABEL_SCOPE)))
            consider(purge, listed);
    }
    step_done(reply->error, purge);
}

static void on_listed(const JxReply *reply, void *purge)
{
    consider_all(purge, reply, false);
}

static void on_kept_listed(const JxReply *reply, void *purge)
{
    consider_all(purge, reply, true);
}

static void on_engine_known(const JxReply *reply, void *data)
{
    Purge *purge = data;
    if (reply->error) {
        step_done(reply->error, purge);
        return;
    }
    json_auto_t *filters =
        json_pack("{s[s]}", "label", purge->name ? JX_LABEL_OWNER : JX_LABEL_SCOPE);
    if (purge->name)
        jx_json_append(filters, "name", json_sprintf("^/?%s$", purge->name));
    jx_api_list_containers(NULL, purge->engine, true, filters, on_listed, purge);
    if (purge->scope || purge->name)
        return;
    json_auto_t *unfinished = json_pack("{s[s] so}", "label", JX_LABEL_OWNER, "status",
                                        jx_engine_unstarted_states(purge->engine));
    jx_json_append(unfinished, "status", json_string("running"));
    jx_json_append(unfinished, "status", json_string("paused"));
    purge->pending++;
    jx_api_list_containers(NULL, purge->engine, true, unfinished, on_kept_listed, purge);
}

static void begin(Purge settings)
{
    settings.pending = 1;
    jx_engine_ready(NULL, settings.engine, on_engine_known, g_memdup2(&settings, sizeof settings));
}

void jx_purge_scope(JxEngine *engine, const char *scope, JxDone done, void *data)
{
    begin((Purge){engine, .scope = g_strdup(scope), .done = done, .data = data});
}

void jx_purge_abandoned(JxEngine *engine, JxDone done, void *data)
{
    begin((Purge){engine, .done = done, .data = data});
}

void jx_purge_name(JxEngine *engine, const char *name, const char *job, JxDone done, void *data)
{
    begin(
        (Purge){engine, .name = g_strdup(name), .job = g_strdup(job), .done = done, .data = data});
}

static void set_flag(const GError *error, void *flag)
{
    jx_set_flag(flag);
}

void jx_purge_and_wait(JxEngine *engine, GPtrArray *found)
{
    bool done = false;
    begin((Purge){engine, .found = found, .done = set_flag, .data = &done});
    jx_loop_run_until(&done);
}
