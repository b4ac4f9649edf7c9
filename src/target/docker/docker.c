#include "target/docker/docker.h"

#include "base/files.h"
#include "docker/api.h"
#include "sandbox/scope.h"
#include "spec/finish.h"
#include "target/docker/build.h"
#include "target/docker/card_holders.h"
#include "target/docker/docker_sandbox.h"
#include "target/docker/ownership.h"
#include "target/docker/purge.h"
#include "target/docker/teardown.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    /* A request of a process that has died may still be on its way through the engine. */
    STRAGGLER_MS = 500,
};

typedef struct {
    JxDocker docker;
    JxContainerSource *card_holders;
} Target;

/* A call to the target that takes more than one step. */
typedef struct {
    JxDocker *docker;
    JxRecord *record;
    char *name;
    GError *error;
    JxSource *timer;
    JxDone done;
    void (*identified)(const char *id, void *data);
    void *data;
} Call;

static Call *call_new(Call call)
{
    return g_memdup2(&call, sizeof call);
}

static void call_end(const GError *error, void *data)
{
    g_autofree Call *call = data;
    call->done(error, call->data);
    g_clear_error(&call->error);
    g_free(call->name);
}

static void call_end_soon(void *data)
{
    Call *call = data;
    call_end(call->error, call);
}

static bool connect_engine(void *data, const JxSpec *spec, GError **error)
{
    Target *target = data;
    JxDocker *docker = &target->docker;
    if (docker->engine)
        return true;
    docker->engine = jx_engine_new(error);
    if (!docker->engine)
        return false;
    target->card_holders = jx_card_holders_new(docker->engine);
    docker->leases = jx_leases_new(target->card_holders);
    docker->unseen_folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    docker->returned = jx_returned_new();
    docker->images = jx_images_new(docker->engine);
    return true;
}

static void free_target(void *data)
{
    g_autofree Target *target = data;
    g_clear_pointer(&target->docker.images, jx_images_free);
    jx_leases_free(target->docker.leases);
    jx_card_holders_free(target->card_holders);
    jx_engine_free(target->docker.engine);
    json_decref(target->docker.own_container);
    g_clear_pointer(&target->docker.returned, jx_returned_unref);
    g_clear_pointer(&target->docker.unseen_folders, g_hash_table_unref);
}

static JxDocker *docker_of(void *target)
{
    return &((Target *)target)->docker;
}

/* A dry run's output ends up in logs. */
static void hide_proxy_passwords(json_t *variables)
{
    g_autoptr(GRegex) password =
        g_regex_new("^\\w+_proxy=(\\w+://)?+[^:@]*:\\K.*(?=@)", G_REGEX_CASELESS, 0, NULL);
    for (size_t i = 0; i < json_array_size(variables); i++) {
        json_t *variable = json_array_get(variables, i);
        g_autofree char *shown =
            g_regex_replace_literal(password, json_string_value(variable), -1, 0, "***", 0, NULL);
        json_string_set(variable, shown);
    }
}

static json_t *preview(void *target, const JxSpec *spec, GError **error)
{
    if (!connect_engine(target, spec, error))
        return NULL;
    JxCardRequest cards = jx_docker_card_request(docker_of(target), spec);
    json_auto_t *request = json_deep_copy(spec->request);
    if (!jx_lease_preview(&cards, request, spec->notices, error))
        return NULL;
    jx_engine_add_proxies(docker_of(target)->engine, request);
    hide_proxy_passwords(jx_json_at(request, "Env"));
    return json_incref(request);
}

static void open_sandbox(void *target, JxSandbox *sandbox)
{
    jx_docker_sandbox_open(docker_of(target), sandbox);
}

static void purge_scope_again(void *data)
{
    Call *call = data;
    jx_purge_scope(call->docker->engine, call->name, call_end, call);
}

static void on_scope_purged(const GError *error, void *data)
{
    Call *call = data;
    if (!error && call->record->is_abandoned)
        jx_after(&call->timer, STRAGGLER_MS, purge_scope_again, call);
    else
        call_end(error, call);
}

/* False, with the call's end on its way, if the resource is not on the engine that we can reach. */
static bool reach(void *target, const JxResource *resource, Call *call)
{
    const char *host = jx_json_string(resource->details, "engine");
    if (connect_engine(target, NULL, NULL) &&
        (!host || g_str_equal(host, jx_engine_host(call->docker->engine))))
        return true;
    jx_fail(&call->error, JX_ERROR_UNREACHABLE, "its engine is not the present one");
    jx_after(&call->timer, 0, call_end_soon, call);
    return false;
}

static void undo(void *target, JxRecord *record, const JxResource *resource, JxDone done,
                 void *data)
{
    JxDocker *docker = docker_of(target);
    Call *call = call_new((Call){docker, record, .done = done, .data = data});
    const json_t *details = resource->details;
    const char *id = jx_json_string(details, "id");
    if (resource->kind == JX_RESOURCE_SCOPE ? !jx_scope_was_used(resource)
                                            : !id && resource->kind != JX_RESOURCE_FILES) {
        jx_after(&call->timer, 0, call_end_soon, call);
    } else if (!reach(target, resource, call)) {
        return;
    } else if (resource->kind == JX_RESOURCE_SCOPE) {
        call->name = jx_scope_of(record);
        jx_purge_scope(docker->engine, call->name, on_scope_purged, call);
    } else if (resource->kind == JX_RESOURCE_FILES) {
        jx_ownership_undo(docker->targets, record, resource, call_end, call);
    } else if (resource->kind == JX_RESOURCE_CONTAINER) {
        /* Removing a container that has yet to stop would cost the engine a kill. */
        bool is_exiting = jx_json_true(details, JX_DETAIL_EXITING);
        jx_teardown(docker->engine, id, is_exiting ? JX_END_BY_ITSELF : JX_END_NOT, true, call_end,
                    call);
    } else {
        JxEnding ending =
            jx_json_true(details, JX_DETAIL_KILL) ? JX_END_AT_ONCE : JX_END_WITH_GRACE;
        ending = jx_json_true(details, JX_DETAIL_EXITING) ? JX_END_BY_ITSELF : ending;
        jx_teardown(docker->engine, id, ending, false, call_end, call);
    }
}

static void await_end(void *target, const JxResource *resource, JxDone done, void *data)
{
    Call *call = call_new((Call){docker_of(target), .done = done, .data = data});
    if (reach(target, resource, call))
        jx_await_container(call->docker->engine, jx_json_string(resource->details, "id"), call_end,
                           call);
}

static void take_folder(void *target, JxRecord *record, const char *folder, JxDone done, void *data)
{
    const JxDocker *docker = docker_of(target);
    jx_ownership_take_folder(docker->engine, docker->targets, record, folder, done, data);
}

static void prefetch(void *target, const JxSpec *spec)
{
    jx_images_prefetch(docker_of(target)->images, spec);
}

static void on_identified(const JxReply *reply, void *data)
{
    g_autofree Call *call = data;
    call->identified(reply->error ? NULL : jx_json_string(reply->json, "Id"), call->data);
}

static void identify_image(void *target, const char *name,
                           void (*known)(const char *id, void *data), void *data)
{
    jx_api_inspect_image(NULL, docker_of(target)->engine, name, on_identified,
                         call_new((Call){.identified = known, .data = data}));
}

static void on_network_created(const JxReply *reply, void *call)
{
    call_end(reply->error, call);
}

static void send_network(void *data)
{
    Call *call = data;
    json_auto_t *labels = jx_docker_labels(call->docker, call->record, false);
    jx_api_create_network(NULL, call->docker->engine, call->name, labels, on_network_created, call);
}

static void create_network(void *target, JxRecord *record, const char *name, JxDone done,
                           void *data)
{
    Call *call =
        call_new((Call){docker_of(target), record, g_strdup(name), .done = done, .data = data});
    jx_record_scope(record);
    if (!jx_mark_inherited_scopes(&call->error))
        jx_after(&call->timer, 0, call_end_soon, call);
    else if (!jx_docker_find_own_container(NULL, call->docker, send_network, call))
        send_network(call);
}

static void build_image(JxImageBuild **slot, void *target, const char *dockerfile,
                        const JxBuildEvents *events, void *data)
{
    jx_docker_build(slot, docker_of(target)->engine, dockerfile, events, data);
}

static const char *engine_socket(void *target, GError **error)
{
    const JxEngine *engine = docker_of(target)->engine;
    if (!jx_engine_socket(engine))
        jx_fail(error, JX_ERROR_INVALID, "the engine at %s has no socket to mount",
                jx_engine_host(engine));
    return jx_engine_socket(engine);
}

static JxLeases *local_leases(void *target)
{
    const char *path = jx_engine_socket(docker_of(target)->engine);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_strlcpy(address.sun_path, path ? path : "", sizeof address.sun_path);
    JX_AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool listens =
        path && (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 || errno == EAGAIN);
    return listens ? docker_of(target)->leases : NULL;
}

JxTarget jx_docker_target(JxTargets *targets)
{
    static const JxTargetOps ops = {
        .connect = connect_engine,
        .preview = preview,
        .open = open_sandbox,
        .undo = undo,
        .await_end = await_end,
        .take_folder = take_folder,
        .prefetch = prefetch,
        .identify_image = identify_image,
        .create_network = create_network,
        .build_image = build_image,
        .cancel_build = jx_docker_build_cancel,
        .socket = engine_socket,
        .local_leases = local_leases,
        .free = free_target,
    };
    return (JxTarget){&ops, g_memdup2(&(Target){{targets}}, sizeof(Target))};
}
