#include "kube/kube.h"

#include "base/loop.h"
#include "base/program.h"
#include "base/text.h"
#include "base/units.h"

#include <string.h>

enum {
    CALL_TIMEOUT_MS = 60 * 1000,
    FIRST_DELAY_MS = 100,
    LONGEST_DELAY_MS = 2000,
    LONGEST_RETRY_AFTER = 60,
    UNCLEAR_FAULT_TRIES = 6, /* for a fault that may be permanent or temporary */
    FIRST_CONTACT_TRIES = 3,
    WARM_UP_MS = 15 * 1000,
    TOKEN_FILE_MS = 60 * 1000,
    TOKEN_LIMIT = 1 << 20,
    PLUGIN_TIMEOUT_MS = 120 * 1000,
    EXPIRY_MARGIN_MS = 10 * 1000,
};

struct JxKube {
    JxKubeconfig config;
    JxHttp *http;
    JxProgram *plugin;
    gint64 login_expires; /* in the loop's time */
    unsigned logins;
    bool reached;        /* the server has answered at least once */
    gint64 warm_up_ends; /* until then, a denial may come from a server that is restarting */
};

struct JxKubeCall {
    JxKube *kube;
    JxKubeCall **slot;
    JxRequest request; /* owns its path and body */
    JxCallEvents events;
    void *data;
    JxCall *call;
    JxSource *delay;
    gint64 retry_until;
    unsigned tries, unclear_faults;
    unsigned login; /* the value of kube->logins when the call was last sent */
    bool paused, renewed_login;
};

static char *explain(const char *cause, int os_error, void *data)
{
    const JxKube *kube = data;
    return g_strdup_printf("cannot reach the cluster at %s: %s%s", kube->config.origin.url, cause,
                           kube->reached ? "" : "; check the kubeconfig's server and certificates");
}

JxKube *jx_kube_new(const char *files, const char *context, GError **error)
{
    JxKube *kube = g_new0(JxKube, 1);
    if (!jx_kubeconfig_load(&kube->config, files, context, error)) {
        jx_kube_free(kube);
        return NULL;
    }
    kube->http = jx_http_new(&kube->config.origin, explain, kube);
    return kube;
}

void jx_kube_free(JxKube *kube)
{
    jx_program_cancel(kube->plugin);
    jx_http_free(kube->http);
    jx_kubeconfig_clear(&kube->config);
    g_free(kube);
}

const JxKubeconfig *jx_kube_config(const JxKube *kube)
{
    return &kube->config;
}

static void replace_pem(GBytes **pem, const char *text)
{
    g_bytes_unref(*pem);
    *pem = g_bytes_new(text, strlen(text));
}

static bool take_credential(JxKube *kube, const JxProgramResult *result, GError **error)
{
    JxKubeconfig *config = &kube->config;
    if (result->status != 0) {
        g_autofree char *message = jx_printable(g_strstrip(result->err->str));
        return jx_fail(error, JX_ERROR_DENIED,
                       "the credential plugin %s failed with exit code %d: %s", config->plugin[0],
                       result->status, message);
    }
    json_auto_t *answer = json_loadb(result->out->str, result->out->len, 0, NULL);
    const char *token = jx_json_string(answer, "status.token");
    const char *certificate = jx_json_string(answer, "status.clientCertificateData");
    const char *key = jx_json_string(answer, "status.clientKeyData");
    if (certificate && key) {
        replace_pem(&config->origin.certificate, certificate);
        replace_pem(&config->origin.key, key);
    } else if (!token) {
        return jx_fail(error, JX_ERROR_DENIED,
                       "the credential plugin %s gave neither a token nor a client certificate",
                       config->plugin[0]);
    }
    if (token && !jx_kubeconfig_set_token(config, token, error))
        return false;

    gint64 expiry = jx_parse_instant(jx_json_string(answer, "status.expirationTimestamp"));
    kube->login_expires = G_MAXINT64;
    if (expiry) {
        gint64 left = expiry - (g_get_real_time() / 1000);
        kube->login_expires = jx_now() + MAX(left - EXPIRY_MARGIN_MS, left / 2);
    }
    return true;
}

static void on_plugin(const JxProgramResult *result, void *data)
{
    JxKube *kube = data;
    kube->plugin = NULL;
    g_autoptr(GError) error = NULL;
    take_credential(kube, result, &error);
    jx_http_release(kube->http, error);
}

static bool start_plugin(JxKube *kube, GError **error)
{
    const JxKubeconfig *config = &kube->config;
    JxProgramCall call = {.argv = (const char *const *)config->plugin,
                          .env = (const char *const *)config->plugin_env,
                          .timeout_ms = PLUGIN_TIMEOUT_MS};
    g_autoptr(GError) cause = NULL;
    kube->plugin = jx_program_start(&call, on_plugin, kube, &cause);
    if (kube->plugin)
        return true;
    g_autofree char *hint = jx_printable(config->plugin_hint ? config->plugin_hint : "install it");
    return jx_fail(error, JX_ERROR_DENIED, "the kubeconfig needs a credential plugin: %s; %s",
                   cause->message, hint);
}

static bool read_token_file(JxKube *kube, GError **error)
{
    g_autofree char *token = jx_read_text(kube->config.token_file, TOKEN_LIMIT, error);
    if (!token || !jx_kubeconfig_set_token(&kube->config, token, error))
        return false;
    kube->login_expires = jx_now() + TOKEN_FILE_MS;
    return true;
}

static bool can_renew_login(const JxKube *kube)
{
    return kube->config.plugin || kube->config.token_file;
}

static void on_header(void *data)
{
    const JxKubeCall *call = data;
    call->kube->reached = true;
    if (call->events.header)
        call->events.header(call->data);
}

static void on_bytes(const char *bytes, size_t length, void *data)
{
    const JxKubeCall *call = data;
    call->events.bytes(bytes, length, call->data);
}

static void on_reply(const JxReply *reply, void *data);

/* After an error the client is held, and must be released with it once the request is made. */
static GError *renew_login_if_due(JxKube *kube)
{
    GError *error = NULL;
    if (can_renew_login(kube) && !kube->plugin && jx_now() >= kube->login_expires) {
        kube->logins++;
        bool good =
            kube->config.plugin ? start_plugin(kube, &error) : read_token_file(kube, &error);
        if (kube->plugin || !good)
            jx_http_hold(kube->http);
    }
    return error;
}

void jx_kube_doubt_login(JxKube *kube)
{
    kube->login_expires = 0;
}

JxWebSocket *jx_kube_open_websocket(JxKube *kube, const char *path, const char *protocol,
                                    const JxWebSocketEvents *events, void *data)
{
    g_autoptr(GError) error = renew_login_if_due(kube);
    JxWebSocket *socket = jx_websocket_open(kube->http, path, protocol, events, data);
    if (error)
        jx_http_release(kube->http, error);
    return socket;
}

static void send_call(void *data)
{
    JxKubeCall *call = data;
    JxKube *kube = call->kube;
    g_autoptr(GError) error = renew_login_if_due(kube);
    call->tries++;
    call->login = kube->logins;
    JxCallEvents events = {on_header, call->events.bytes ? on_bytes : NULL, on_reply};
    jx_http_call(&call->call, kube->http, &call->request, &events, call);
    jx_call_pause(call->call, call->paused);
    if (error)
        jx_http_release(kube->http, error);
}

static bool is_worth_repeating(JxKubeCall *call, const JxReply *reply)
{
    JxKube *kube = call->kube;
    /* A server that has just started denies every call until it has read its roles. */
    bool warming_up = jx_now() < kube->warm_up_ends;
    bool broke = jx_error_is_unanswered(reply->error);
    switch (reply->status) {
    case 0:
        /* A credential plugin that has worked before may have failed only this once. */
        if (!broke)
            return kube->reached && ++call->unclear_faults < UNCLEAR_FAULT_TRIES;
        kube->warm_up_ends = jx_now() + WARM_UP_MS;
        return kube->reached ||
               (reply->error->code == JX_ERROR_UNREACHABLE && call->tries < FIRST_CONTACT_TRIES);
    case 200:
    case 201:
    case 202:
        return broke && !call->events.bytes;
    case 401:
        if (call->renewed_login || !can_renew_login(kube))
            return warming_up;
        call->renewed_login = true;
        if (call->login == kube->logins)
            kube->login_expires = 0;
        return true;
    case 403:
        return warming_up;
    case 409:
        /* Unlike "AlreadyExists", this is a lost race, most often for the namespace's quota. */
        return jx_json_is(reply->json, "reason", "Conflict") &&
               g_strcmp0(call->request.method, "DELETE") != 0;
    case 500:
        return ++call->unclear_faults < UNCLEAR_FAULT_TRIES;
    case 502:
    case 503:
        kube->warm_up_ends = jx_now() + WARM_UP_MS;
        return true;
    case 429:
    case 504:
        return true;
    default:
        return false;
    }
}

static gint64 delay_after(const JxKubeCall *call, const JxReply *reply)
{
    const char *asked = g_hash_table_lookup(reply->headers, "retry-after");
    guint64 seconds = asked ? g_ascii_strtoull(asked, NULL, 10) : 0;
    gint64 delay = MIN(FIRST_DELAY_MS << MIN(call->tries - 1, 8), LONGEST_DELAY_MS);
    return jx_jittered(MAX(delay, (gint64)MIN(seconds, LONGEST_RETRY_AFTER) * 1000));
}

static void on_reply(const JxReply *reply, void *data)
{
    JxKubeCall *call = data;
    call->kube->reached |= reply->status != 0;
    if (reply->error && is_worth_repeating(call, reply) && jx_now() < call->retry_until) {
        jx_after(&call->delay, delay_after(call, reply), send_call, call);
        return;
    }
    JxReply final_reply = *reply;
    g_autoptr(GError) refusal = NULL;
    if (reply->status == 401) {
        jx_fail(
            &refusal, JX_ERROR_DENIED,
            "Unauthorized: the cluster at %s does not accept the kubeconfig's login; log in again",
            call->kube->config.origin.url);
        final_reply.error = refusal;
    }
    JxReplied done = call->events.done;
    void *owner = call->data;
    jx_kube_call_clear(call->slot);
    done(&final_reply, owner);
}

void jx_kube_call(JxKubeCall **slot, JxKube *kube, const JxRequest *request,
                  const JxCallEvents *events, void *data)
{
    jx_kube_call_clear(slot);
    JxKubeCall *call = *slot = g_new(JxKubeCall, 1);
    *call = (JxKubeCall){.kube = kube,
                         .slot = slot,
                         .request = *request,
                         .events = *events,
                         .data = data,
                         .retry_until = jx_now() + JX_KUBE_RETRY_MS};
    call->request.path = g_strdup(request->path);
    call->request.json = json_incref((json_t *)request->json);
    if (!events->bytes)
        call->request.timeout_ms = CALL_TIMEOUT_MS;
    send_call(call);
}

void jx_kube_call_clear(JxKubeCall **slot)
{
    JxKubeCall *call = g_steal_pointer(slot);
    if (!call)
        return;
    jx_call_clear(&call->call);
    jx_source_clear(&call->delay);
    g_free((char *)call->request.path);
    json_decref((json_t *)call->request.json);
    g_free(call);
}

void jx_kube_call_pause(JxKubeCall *call, bool paused)
{
    if (!call)
        return;
    call->paused = paused;
    jx_call_pause(call->call, paused);
}
