#include "docker/login.h"

#include "base/caller.h"
#include "base/environment.h"
#include "base/text.h"

#include <string.h>

#define HUB_SERVER "https://index.docker.io/v1/"

void jx_login_init(JxLogin *login, const char *registry)
{
    *login =
        (JxLogin){.server = g_strdup(g_str_equal(registry, "docker.io") ? HUB_SERVER : registry)};
}

void jx_login_clear(JxLogin *login)
{
    g_free(login->server);
    g_free(login->header);
    g_free(login->basic);
    g_free(login->program);
    *login = (JxLogin){0};
}

/* Takes over `fields`. */
static void set_header(JxLogin *login, json_t *fields)
{
    jx_json_set(fields, "serveraddress", jx_json_text(login->server));
    g_autofree char *text = jx_json_dump(fields, JSON_COMPACT);
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    /* The URL alphabet, with padding: the engine takes anything else for no login at all. */
    g_strdelimit(g_strdelimit(encoded, "+", '-'), "/", '_');
    login->header = g_strconcat("X-Registry-Auth: ", encoded, NULL);
    if (jx_json_string(fields, "username") && jx_json_string(fields, "password")) {
        g_autofree char *pair = g_strconcat(jx_json_string(fields, "username"), ":",
                                            jx_json_string(fields, "password"), NULL);
        g_autofree char *basic = g_base64_encode((const guchar *)pair, strlen(pair));
        login->basic = g_strconcat("Basic ", basic, NULL);
    }
    json_decref(fields);
}

void jx_login_set(JxLogin *login, const char *username, const char *password)
{
    set_header(login, json_pack("{so so}", "username", jx_json_text(username), "password",
                                jx_json_text(password ? password : "")));
}

/* "https://host:5000/v2/" gives "host:5000". */
static char *host_of(const char *server)
{
    const char *scheme_end = strstr(server, "://");
    const char *host = scheme_end ? scheme_end + 3 : server;
    return g_strndup(host, strcspn(host, "/"));
}

static json_t *find_entry(const json_t *config, const char *server)
{
    json_t *auths = json_object_get(config, "auths");
    json_t *entry = json_object_get(auths, server);
    if (entry)
        return entry;
    g_autofree char *wanted = host_of(server);
    const char *key = NULL;
    json_object_foreach(auths, key, entry) {
        g_autofree char *host = host_of(key);
        if (g_str_equal(host, wanted) ||
            (g_str_equal(server, HUB_SERVER) && g_str_equal(host, "docker.io")))
            return entry;
    }
    return NULL;
}

static bool use_entry(JxLogin *login, const json_t *entry, const char *source, GError **error)
{
    static const char *const keys[] = {"username", "password", "identitytoken", "registrytoken"};
    json_auto_t *fields = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        json_t *value = json_object_get(entry, keys[i]);
        if (json_string_length(value))
            json_object_set(fields, keys[i], value);
    }
    const char *auth = jx_json_string(entry, "auth");
    if (auth && *auth) {
        gsize length = 0;
        g_autofree guchar *decoded = g_base64_decode(auth, &length);
        g_autofree char *pair = g_strndup((char *)decoded, length);
        char *password = pair;
        const char *username = strsep(&password, ":");
        if (!password)
            return jx_fail(error, JX_ERROR_INVALID,
                           "%s: the \"auth\" of %s is not USER:PASSWORD in base64; log in again",
                           source, login->server);
        jx_json_set(fields, "username", jx_json_text(username));
        jx_json_set(fields, "password", jx_json_text(password));
    }
    if (json_object_size(fields))
        set_header(login, json_incref(fields));
    return true;
}

bool jx_login_find(JxLogin *login, const JxEndpoint *endpoint, GError **error)
{
    login->header = g_strdup(jx_caller_value(JX_CALLER_LOGIN, login->server));
    if (login->header)
        return true;
    const char *variable = jx_getenv("DOCKER_AUTH_CONFIG");
    if (variable) {
        /* The parser's own message could quote a password. */
        json_error_t problem;
        json_auto_t *config = json_loads(variable, 0, &problem);
        if (!config)
            return jx_fail(error, JX_ERROR_INVALID,
                           "DOCKER_AUTH_CONFIG:%d:%d: not valid JSON; expected {\"auths\": {...}}",
                           problem.line, problem.column);
        const json_t *entry = find_entry(config, login->server);
        if (entry)
            return use_entry(login, entry, "DOCKER_AUTH_CONFIG", error);
    }
    const json_t *helper =
        json_object_get(json_object_get(endpoint->config, "credHelpers"), login->server);
    if (!helper)
        helper = json_object_get(endpoint->config, "credsStore");
    if (json_string_length(helper)) {
        login->program = g_strconcat("docker-credential-", json_string_value(helper), NULL);
        return true;
    }
    return use_entry(login, find_entry(endpoint->config, login->server), endpoint->config_path,
                     error);
}

bool jx_login_take_answer(JxLogin *login, const JxProgramResult *result, GError **error)
{
    if (result->status != 0) {
        if (strstr(result->out->str, "credentials not found"))
            return true;
        const GString *words = result->err->len ? result->err : result->out;
        g_autofree char *shown = jx_printable(g_strstrip(words->str));
        return jx_fail(error, JX_ERROR_DENIED,
                       "the credential program %s failed for %s with exit code %d: %s",
                       login->program, login->server, result->status, shown);
    }
    json_auto_t *answer = json_loadb(result->out->str, result->out->len, 0, NULL);
    const char *username = jx_json_string(answer, "Username");
    const char *secret = jx_json_string(answer, "Secret");
    if (!secret)
        return jx_fail(error, JX_ERROR_DENIED,
                       "the credential program %s did not answer with a Username and a Secret",
                       login->program);
    if (g_strcmp0(username, "<token>") == 0)
        set_header(login, json_pack("{ss}", "identitytoken", secret));
    else if (*secret)
        jx_login_set(login, username ? username : "", secret);
    return true;
}
