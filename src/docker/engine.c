#include "docker/engine.h"

#include "base/environment.h"

#include <errno.h>
#include <string.h>

enum {
    OLDEST_API = 40, /* Docker 19.03, the first with device requests */
    NEWEST_API = 51, /* 1.52 drops fields of the create request */
    PODMAN_WITH_INITIALIZED = 400,
    PING_TIMEOUT_MS = 30 * 1000,
};

struct JxEngine {
    JxEndpoint endpoint;
    JxHttp *http; /* made on first use */
    JxCall *ping;
    int api;    /* 0 until the ping is answered */
    int podman; /* Podman's version, or 0 */
    json_t *info;
    GHashTable *pulls;
};

JxEngine *jx_engine_new(GError **error)
{
    g_autoptr(JxEngine) engine = g_new0(JxEngine, 1);
    engine->pulls = g_hash_table_new(g_str_hash, g_str_equal);
    return jx_endpoint_find(&engine->endpoint, error) ? g_steal_pointer(&engine) : NULL;
}

void jx_engine_free(JxEngine *engine)
{
    if (!engine)
        return;
    jx_http_free(engine->http);
    jx_endpoint_clear(&engine->endpoint);
    json_decref(engine->info);
    g_hash_table_unref(engine->pulls);
    g_free(engine);
}

const char *jx_engine_host(const JxEngine *engine)
{
    return engine->endpoint.host;
}

const char *jx_engine_socket(const JxEngine *engine)
{
    return engine->endpoint.origin.socket;
}

const JxEndpoint *jx_engine_endpoint(const JxEngine *engine)
{
    return &engine->endpoint;
}

GHashTable *jx_engine_pulls(JxEngine *engine)
{
    return engine->pulls;
}

int jx_engine_podman_version(const JxEngine *engine)
{
    return engine->podman;
}

int jx_engine_api(const JxEngine *engine)
{
    return engine->api;
}

bool jx_engine_is_podman(const JxEngine *engine)
{
    return engine->podman != 0;
}

json_t *jx_engine_unstarted_states(const JxEngine *engine)
{
    /* Podman's filter has another word for one that has been attached to. */
    return engine->podman >= PODMAN_WITH_INITIALIZED ? json_pack("[ss]", "created", "initialized")
                                                     : json_pack("[s]", "created");
}

static char *explain(const char *cause, int os_error, void *data)
{
    const JxEngine *engine = data;
    const char *host = jx_engine_host(engine);
    if (jx_engine_socket(engine) && (os_error == EACCES || os_error == EPERM))
        return g_strdup_printf("permission denied on the engine's socket %s; join its group (sudo "
                               "usermod -aG docker $USER) and log in again, or use a rootless "
                               "engine",
                               jx_engine_socket(engine));
    if (os_error == EMFILE)
        return g_strdup("too many open files to reach the engine; raise 'ulimit -n', or run fewer "
                        "jobs at once");
    if (os_error)
        return g_strdup_printf("cannot connect to a Docker engine at %s: %s; start it (sudo "
                               "systemctl start docker), or set DOCKER_HOST to one that is running",
                               host, cause);
    if (engine->api)
        return g_strdup_printf("the connection to the engine at %s broke: %s", host, cause);
    bool tls = jx_origin_has_tls(&engine->endpoint.origin);
    return g_strdup_printf("cannot talk to the Docker engine at %s: %s; check %s", host, cause,
                           tls ? "the address and the certificates (DOCKER_CERT_PATH)"
                               : "DOCKER_HOST, and that the engine is well");
}

/* "1.41" gives 141; anything else 0. */
static int parse_version(const char *text)
{
    char *end = NULL;
    guint64 major = text ? g_ascii_strtoull(text, &end, 10) : 0;
    if (major < 1 || major > 99 || *end != '.')
        return 0;
    guint64 minor = g_ascii_strtoull(end + 1, NULL, 10);
    return (int)((major * 100) + MIN(minor, 99));
}

static bool negotiate(JxEngine *engine, const JxReply *reply, GError **error)
{
    const char *host = jx_engine_host(engine);
    const char *offered = g_hash_table_lookup(reply->headers, "api-version");
    if (reply->error && !reply->status)
        return jx_fail(error, reply->error->code, "%s", reply->error->message);
    if (reply->error && !offered)
        return jx_fail(error, JX_ERROR_UNREACHABLE,
                       "%s does not answer as a Docker engine: %s; check DOCKER_HOST%s", host,
                       reply->error->message, reply->status == 400 ? " and DOCKER_TLS_VERIFY" : "");

    const char *forced = jx_getenv("DOCKER_API_VERSION");
    int version = parse_version(forced ? forced + (*forced == 'v') : offered);
    if (forced && version < 100 + OLDEST_API)
        return jx_fail(error, JX_ERROR_FAILED,
                       "DOCKER_API_VERSION is '%s'; unset it, or give 1.%d or later", forced,
                       OLDEST_API);
    if (!version)
        return jx_fail(error, JX_ERROR_UNREACHABLE,
                       "%s does not answer as a Docker engine; check DOCKER_HOST", host);
    if (version < 100 + OLDEST_API)
        return jx_fail(error, JX_ERROR_FAILED,
                       "the engine at %s speaks API 1.%d, which is too old; upgrade it to Docker "
                       "20.10 or later",
                       host, version - 100);

    engine->api = forced ? version - 100 : MIN(version - 100, NEWEST_API);
    engine->podman = parse_version(g_hash_table_lookup(reply->headers, "libpod-api-version"));
    engine->endpoint.origin.prefix = g_strdup_printf("/v1.%d", engine->api);
    return true;
}

static void on_ping(const JxReply *reply, void *data)
{
    JxEngine *engine = data;
    g_autoptr(GError) error = NULL;
    negotiate(engine, reply, &error);
    jx_http_release(engine->http, error);
}

JxHttp *jx_engine_http(JxEngine *engine)
{
    if (!engine->http)
        engine->http = jx_http_new(&engine->endpoint.origin, explain, engine);
    if (!engine->api && !engine->ping) {
        JxRequest request = {.path = "/_ping", .timeout_ms = PING_TIMEOUT_MS};
        jx_http_call(&engine->ping, engine->http, &request, &(JxCallEvents){.done = on_ping},
                     engine);
        jx_http_hold(engine->http);
    }
    return engine->http;
}

void jx_engine_stream(JxCall **slot, JxEngine *engine, const JxRequest *request,
                      const JxCallEvents *events, void *data)
{
    jx_http_call(slot, jx_engine_http(engine), request, events, data);
}

void jx_engine_call(JxCall **slot, JxEngine *engine, const JxRequest *request, JxReplied done,
                    void *data)
{
    jx_engine_stream(slot, engine, request, &(JxCallEvents){.done = done}, data);
}

void jx_engine_ready(JxCall **slot, JxEngine *engine, JxReplied done, void *data)
{
    jx_http_answer(slot, jx_engine_http(engine), NULL, &(JxCallEvents){.done = done}, data);
}

typedef struct {
    JxEngine *engine;
    JxCallEvents events;
    void *data;
} InfoCall;

static void keep_info(const JxReply *reply, void *data)
{
    g_autofree InfoCall *call = data;
    if (!reply->error && !call->engine->info)
        call->engine->info = json_incref(reply->json);
    call->events.done(reply, call->data);
}

static void drop_info_call(void *data)
{
    g_autofree InfoCall *call = data;
    if (call->events.dropped)
        call->events.dropped(call->data);
}

void jx_engine_ask_info(JxCall **slot, JxEngine *engine, gint64 timeout_ms,
                        const JxCallEvents *events, void *data)
{
    if (engine->info) {
        jx_http_answer(slot, engine->http, engine->info, events, data);
        return;
    }
    InfoCall *call = g_new(InfoCall, 1);
    *call = (InfoCall){.engine = engine, .events = *events, .data = data};
    jx_engine_stream(slot, engine, &(JxRequest){.path = "/info", .timeout_ms = timeout_ms},
                     &(JxCallEvents){.done = keep_info, .dropped = drop_info_call}, call);
}

const char *jx_engine_container_name(const char *given)
{
    return given + (*given == '/');
}

int jx_engine_start_failure_code(const char *message)
{
    if (strcasestr(message, "executable file not found") ||
        strcasestr(message, "no such file or directory") || strstr(message, "not found in $PATH"))
        return 127;
    if (strcasestr(message, "permission denied") || strcasestr(message, "is a directory"))
        return 126;
    return 125;
}
