#include "target/docker/workspace_copy.h"

#include "base/files.h"
#include "docker/api.h"
#include "spec/finish.h"
#include "spec/image_config.h"
#include "target/docker/binds.h"
#include "target/docker/ownership.h"
#include "target/docker/workspace_mount.h"

#include <string.h>

#define VOLUME "jobexec-workspaces"
#define STORE "/.jobexec-workspaces" /* where the second container has it */

struct JxWorkspaceCopy {
    JxDocker *docker;
    JxSandbox *owner; /* the job's */
    bool sends;
    JxDone ready;
    void *data;

    JxSpec *spec;
    JxRecord *record;
    JxSandbox *sandbox;
    JxCall *call;
    char *volume; /* its path on the engine's machine */
    JxTransfer *transfer;
    JxTravel *travel;
};

bool jx_workspace_may_travel(const JxSpec *spec)
{
    const json_t *mounts = jx_json_at(spec->request, "HostConfig.Mounts");
    const json_t *last = json_array_get(mounts, json_array_size(mounts) - 1);
    return spec->workspace_source && !spec->detach &&
           (spec->job_form || jx_spec_given(spec, "workspace")) &&
           jx_json_is(last, "Source", spec->workspace_source) &&
           jx_json_is(last, "Target", spec->workspace_target);
}

bool jx_check_cards_are_ours(const JxSandbox *sandbox, const JxHelloMessage *hello, GError **error)
{
    return !sandbox->devices || !*sandbox->devices || jx_is_this_machine(&hello->workspace) ||
           jx_fail(error, JX_ERROR_INVALID,
                   "the engine is on another machine, so its cards cannot be leased from here; use "
                   "`jobexec -H ssh://HOST`, which takes the lease there");
}

/* The mounts of a workflow's job */

/* Gives SOURCE, TARGET and perhaps "ro" for a bind of one of the folders that jobexec keeps for
 * workflows; else NULL. */
static char **split_own_bind(const JxSpec *spec, const json_t *bind)
{
    g_auto(GStrv) parts = g_strsplit(json_string_value(bind), ":", 3);
    g_autofree char *cache = g_build_filename(g_get_user_cache_dir(), "jobexec", NULL);
    bool is_own =
        spec->is_in_workflow && g_strv_length(parts) > 1 &&
        (jx_path_within(parts[0], spec->workspace_source) || jx_path_within(parts[0], cache));
    return is_own ? g_steal_pointer(&parts) : NULL;
}

/* Those that are only read, such as node's, travel. */
static GPtrArray *further_folders(const JxSpec *spec)
{
    GPtrArray *folders = jx_folders_new();
    const json_t *binds = jx_json_at(spec->request, "HostConfig.Binds");
    for (size_t i = 0; i < json_array_size(binds); i++) {
        g_auto(GStrv) parts = split_own_bind(spec, json_array_get(binds, i));
        if (parts && parts[2] && !jx_path_within(parts[0], spec->workspace_source))
            jx_folders_add(folders, strrchr(parts[0], '/') + 1, parts[0], JX_FILES_GO);
    }
    return folders;
}

/* A path below the copy, as the engine knows it. */
static char *path_in_copy(const JxWorkspaceCopy *copy, const char *name, const char *below)
{
    const char *place = jx_transfer_copy(copy->transfer) + strlen(STORE);
    return g_build_filename(copy->volume, place, name, below, NULL);
}

/* What all jobs write to, such as the tool cache, stays on the engine in a volume. */
static json_t *mount_for(const JxWorkspaceCopy *copy, const char *source, const char *target,
                         bool is_read_only)
{
    const char *workspace = copy->owner->request.spec->workspace_source;
    const char *last_name = strrchr(source, '/') + 1;
    g_autofree char *name = jx_workspace_name(workspace), *place = NULL;
    if (jx_path_within(source, workspace))
        place = path_in_copy(copy, name, jx_path_below(source, workspace));
    else
        place = is_read_only ? path_in_copy(copy, last_name, NULL)
                             : g_strconcat("jobexec-", last_name, NULL);
    return json_pack("{ss so ss sb}", "Type", *place == '/' ? "bind" : "volume", "Source",
                     jx_json_text(place), "Target", target, "ReadOnly", is_read_only);
}

bool jx_workspace_copy_mount(const JxWorkspaceCopy *copy, const json_t *own_mounts, json_t *request,
                             GError **error)
{
    const JxSpec *spec = copy->owner->request.spec;
    json_t *mounts = jx_json_at(request, "HostConfig.Mounts");
    json_t *binds = jx_json_at(request, "HostConfig.Binds");
    json_array_remove(mounts, json_array_size(mounts) - 1);
    json_auto_t *moved =
        json_pack("[o]", mount_for(copy, spec->workspace_source, spec->workspace_target, false));
    for (size_t i = json_array_size(binds); i--;) {
        g_auto(GStrv) parts = split_own_bind(spec, json_array_get(binds, i));
        if (parts) {
            json_array_append_new(moved, mount_for(copy, parts[0], parts[1], parts[2] != NULL));
            json_array_remove(binds, i);
        }
    }
    return (!own_mounts || jx_translate_binds(own_mounts, request, NULL, error)) &&
           json_array_extend(mounts, moved) == 0;
}

/* Opening */

static void on_notice(const char *text, void *data)
{
    const JxWorkspaceCopy *copy = data;
    jx_sandbox_notice(copy->owner, text);
}

static void report_ready(const JxWorkspaceCopy *copy, const GError *cause)
{
    g_autoptr(GError) error = cause ? g_error_copy(cause) : NULL;
    if (copy->sends)
        g_prefix_error(&error, "cannot send %s to the engine, which does not see it: ",
                       copy->owner->request.spec->workspace_source);
    copy->ready(error, copy->data);
}

static char *advice_for(const JxWorkspaceCopy *copy)
{
    const JxSpec *spec = copy->owner->request.spec;
    g_autofree char *name = jx_workspace_name(spec->workspace_source);
    g_autofree char *path = g_build_filename(jx_transfer_copy(copy->transfer), name, NULL);
    g_autofree char *folder = g_shell_quote(path), *image = g_shell_quote(spec->image);
    return g_strdup_printf("the results stay on the engine for 30 days, and `jobexec run -u0 "
                           "--entrypoint=tar -v " VOLUME ":" STORE " %s -cC %s . >results.tar` "
                           "fetches them",
                           image, folder);
}

static void on_sent(const GError *error, void *data)
{
    JxWorkspaceCopy *copy = data;
    g_autoptr(GError) failure = error ? g_error_copy(error) : NULL;
    if (!error && !g_str_has_prefix(jx_transfer_copy(copy->transfer), STORE "/"))
        jx_fail(&failure, JX_ERROR_FAILED, "the copy is not in the volume " VOLUME);
    if (!failure) {
        const JxSandboxRequest *request = &copy->owner->request;
        g_autofree char *advice = request->spec->is_in_workflow ? NULL : advice_for(copy);
        copy->travel = jx_sandbox_travel(copy->owner, copy->transfer, advice);
    }
    report_ready(copy, failure);
}

static void on_inspected(const JxReply *reply, void *data)
{
    JxWorkspaceCopy *copy = data;
    const json_t *mounts = jx_json_at(reply->json, "Mounts");
    for (size_t i = 0; i < json_array_size(mounts) && !copy->volume; i++) {
        if (jx_json_is(json_array_get(mounts, i), "Destination", STORE))
            copy->volume = g_strdup(jx_json_string(json_array_get(mounts, i), "Source"));
    }
    if (!copy->volume) {
        g_autoptr(GError) error = NULL;
        jx_fail(&error, JX_ERROR_FAILED, "the engine does not say where the volume " VOLUME " is");
        report_ready(copy, reply->error ? reply->error : error);
        return;
    }
    const JxSpec *spec = copy->owner->request.spec;
    g_autoptr(GPtrArray) more = further_folders(spec);
    const char *user = jx_image_user(copy->owner->image, spec->request);
    JxTransferPlan plan = {
        .workspace = spec->workspace_source,
        .mirrors = spec->is_in_workflow,
        .more = more,
        .returned = copy->docker->returned,
        .store = STORE,
        .id = copy->docker->targets->id,
        .owner = *user ? user : "0",
        .notice = on_notice,
    };
    copy->transfer = jx_transfer_new(copy->sandbox->session, &plan, copy);
    jx_transfer_send(copy->transfer, on_sent, copy);
}

static void on_opened(const GError *error, void *data)
{
    JxWorkspaceCopy *copy = data;
    g_autoptr(GError) refusal = NULL;
    if (!error &&
        !jx_check_cards_are_ours(copy->owner, jx_session_hello(copy->sandbox->session), &refusal))
        copy->ready(refusal, copy->data);
    else if (error || !copy->sends)
        report_ready(copy, error);
    else
        jx_api_inspect_container(&copy->call, copy->docker->engine, copy->sandbox->id, on_inspected,
                                 copy);
}

JxWorkspaceCopy *jx_workspace_copy_open(JxDocker *docker, JxSandbox *sandbox, bool sends,
                                        JxDone ready, void *data)
{
    JxWorkspaceCopy *copy = g_new(JxWorkspaceCopy, 1);
    *copy = (JxWorkspaceCopy){docker,
                              sandbox,
                              sends,
                              ready,
                              data,
                              .spec = jx_spec_for_root(jx_json_string(sandbox->image, "Id")),
                              .record = jx_record_new(sandbox->targets->records)};
    json_t *request = copy->spec->request;
    /* Where the engine maps users, the files must belong to the job's. */
    const char *users = jx_json_string(sandbox->request.spec->request, "HostConfig.UsernsMode");
    jx_json_set(request, "HostConfig.UsernsMode", json_string(users ? users : ""));
    if (sends)
        jx_json_append(request, "HostConfig.Binds", json_string(VOLUME ":" STORE ":z"));
    JxSandboxRequest second = {JX_TARGET_DOCKER, JX_USE_CLEAN_UP, copy->spec, copy->record,
                               .beat_ms = sandbox->request.beat_ms};
    copy->sandbox = jx_sandbox_open(copy->docker->targets, &second, NULL, on_opened, copy);
    return copy;
}

/* Closing */

static void on_closed(const JxProcessEnd *end, void *data)
{
    g_autofree JxWorkspaceCopy *copy = data;
    jx_transfer_free(copy->transfer);
    jx_targets_finish(copy->docker->targets, copy->record);
    jx_spec_free(copy->spec);
    g_free(copy->volume);
    jx_background_done(copy->docker->targets);
}

static void close_container(const GError *error, void *data)
{
    JxWorkspaceCopy *copy = data;
    jx_sandbox_close(copy->sandbox, on_closed, copy);
}

void jx_workspace_copy_close(JxWorkspaceCopy *copy)
{
    if (!copy)
        return;
    bool is_complete = copy->travel && jx_travel_is_complete(copy->travel);
    if (copy->transfer && !is_complete)
        jx_transfer_abandon(copy->transfer);
    jx_travel_free(copy->travel);
    copy->owner->travel = NULL;
    jx_call_clear(&copy->call);
    jx_background_start(copy->docker->targets);
    if (is_complete)
        jx_transfer_release(copy->transfer, close_container, copy);
    else
        close_container(NULL, copy);
}
