#include "docker/client_call.h"

#include "base/json.h"

#include <string.h>

#define CONTAINERS "/containers/"

static const struct {
    const char *method, *ending; /* after the container's name */
    JxClientCallKind kind;
} container_calls[] = {
    {"POST", "/start", JX_CLIENT_START}, {"POST", "/restart", JX_CLIENT_START},
    {"POST", "/stop", JX_CLIENT_END},    {"POST", "/kill", JX_CLIENT_END},
    {"DELETE", "", JX_CLIENT_END},       {"POST", "/wait", JX_CLIENT_WAIT},
    {"POST", "/exec", JX_CLIENT_EXEC},
};

/* The engine routes by the decoded path, also of a whole URL. */
static char *path_of(const char *target)
{
    const char *host = *target == '/' ? NULL : strstr(target, "://");
    const char *start = host ? host + 3 + strcspn(host + 3, "/?") : target;
    return g_uri_unescape_segment(start, start + strcspn(start, "?"), NULL);
}

JxClientCall jx_client_call_of(const char *method, const char *target)
{
    g_autofree char *decoded = path_of(target);
    const char *path = decoded ? decoded : "";
    if (g_str_has_prefix(path, "/v") && g_ascii_isdigit(path[2]))
        path += 1 + strcspn(path + 1, "/");
    if (g_str_equal(method, "POST") && g_str_equal(path, CONTAINERS "create"))
        return (JxClientCall){JX_CLIENT_CREATE};
    if (g_str_equal(method, "POST") && g_str_equal(path, "/networks/create"))
        return (JxClientCall){JX_CLIENT_CREATE_NETWORK};

    const char *rest = g_str_has_prefix(path, CONTAINERS) ? path + strlen(CONTAINERS) : "";
    for (size_t i = 0; i < G_N_ELEMENTS(container_calls); i++) {
        const char *ending = container_calls[i].ending;
        if (g_str_equal(method, container_calls[i].method) && strlen(rest) > strlen(ending) &&
            g_str_has_suffix(rest, ending))
            return (JxClientCall){container_calls[i].kind,
                                  g_strndup(rest, strlen(rest) - strlen(ending))};
    }
    return (JxClientCall){JX_CLIENT_OTHER};
}

char *jx_client_error_body(const GError *error, int *status)
{
    /* Never 404, which a client answers with a pull. */
    *status = g_error_matches(error, JX_ERROR, JX_ERROR_INVALID) ? 400 : 500;
    g_autofree char *text = g_strconcat("jobexec: ", error->message, NULL);
    json_auto_t *body = json_pack("{so}", "message", jx_json_text(text));
    return jx_json_dump(body, JSON_COMPACT);
}
