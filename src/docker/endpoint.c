#include "docker/endpoint.h"

#include "base/environment.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define DEFAULT_SOCKET "/var/run/docker.sock"

enum {
    CONFIG_LIMIT = 16 << 20,
    PLAIN_PORT = 2375,
    TLS_PORT = 2376,
};

static bool load_config(JxEndpoint *endpoint, const char *folder, GError **error)
{
    const char *path = endpoint->config_path = g_build_filename(folder, "config.json", NULL);
    struct stat status;
    /* Docker goes on without a file that `sudo docker login` has left unreadable. */
    if (stat(path, &status) != 0 || status.st_size == 0 || access(path, R_OK) != 0) {
        endpoint->config = json_object();
        return true;
    }
    endpoint->config = jx_json_load_file(path, CONFIG_LIMIT, error);
    if (endpoint->config && !json_is_object(endpoint->config))
        return jx_fail(error, JX_ERROR_INVALID, "%s:1:1: expected a JSON object", path);
    return endpoint->config != NULL;
}

static bool load_pem(GBytes **pem, const char *folder, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    *pem = jx_origin_read_pem(path, error);
    return *pem != NULL;
}

static bool load_certificates(JxOrigin *origin, const char *folder, GError **error)
{
    return load_pem(&origin->authority, folder, "ca.pem", error) &&
           load_pem(&origin->certificate, folder, "cert.pem", error) &&
           load_pem(&origin->key, folder, "key.pem", error);
}

static bool set_socket(JxOrigin *origin, const char *path, GError **error)
{
    if (strlen(path) >= sizeof((struct sockaddr_un){0}).sun_path)
        return jx_fail(error, JX_ERROR_INVALID, "the path is too long for a unix socket");
    origin->socket = g_strdup(*path ? path : DEFAULT_SOCKET);
    origin->url = g_strdup("http://docker");
    return true;
}

static bool set_address(JxOrigin *origin, const char *address, bool tls, GError **error)
{
    g_autofree char *text = g_strconcat("tcp://", address, NULL);
    g_autoptr(GUri) uri = g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL);
    if (!uri || g_uri_get_userinfo(uri) || g_uri_get_query(uri) || g_uri_get_fragment(uri))
        return jx_fail(error, JX_ERROR_INVALID, "expected tcp://HOST:PORT");
    const char *host = g_uri_get_host(uri);
    const char *path = g_uri_get_path(uri);
    int port = g_uri_get_port(uri);
    if (port < 0)
        port = tls ? TLS_PORT : PLAIN_PORT;
    origin->url =
        g_uri_join(G_URI_FLAGS_ENCODED, tls ? "https" : "http", NULL, *host ? host : "localhost",
                   port, g_str_equal(path, "/") ? "" : path, NULL, NULL);
    return true;
}

static bool set_host(JxEndpoint *endpoint, const char *host, bool tls, GError **error)
{
    endpoint->host = g_strstrip(g_strdup(host));
    host = endpoint->host;
    bool good = false;
    if (g_str_has_prefix(host, "unix://"))
        good = set_socket(&endpoint->origin, host + strlen("unix://"), error);
    else if (g_str_has_prefix(host, "tcp://"))
        good = set_address(&endpoint->origin, host + strlen("tcp://"), tls, error);
    else if (g_str_has_prefix(host, "ssh://"))
        jx_fail(error, JX_ERROR_INVALID,
                "ssh:// serves only the jobexec program's commands, and cannot lead on from the "
                "machine that they were sent to");
    else if (strstr(host, "://") || *host == '/')
        jx_fail(error, JX_ERROR_INVALID, "expected unix://PATH or tcp://HOST:PORT");
    else
        good = set_address(&endpoint->origin, host, tls, error);
    if (!good)
        g_prefix_error(error, "cannot use the engine address '%s': ", host);
    return good;
}

static bool use_environment(JxEndpoint *endpoint, const char *host, const char *folder,
                            GError **error)
{
    bool verify = jx_getenv("DOCKER_TLS_VERIFY");
    bool tls = verify || jx_getenv("DOCKER_TLS");
    if (!set_host(endpoint, host, tls, error))
        return false;
    if (!tls || endpoint->origin.socket)
        return true;
    if (jx_getenv("DOCKER_CERT_PATH"))
        folder = jx_getenv("DOCKER_CERT_PATH");
    endpoint->origin.insecure = !verify;
    if (!load_certificates(&endpoint->origin, folder, error))
        return false;
    if (verify && !endpoint->origin.authority)
        return jx_fail(error, JX_ERROR_NOT_FOUND,
                       "DOCKER_TLS_VERIFY is set, but there is no ca.pem in %s; set "
                       "DOCKER_CERT_PATH to the folder of the engine's certificates",
                       folder);
    return true;
}

static bool use_context(JxEndpoint *endpoint, const char *name, const char *folder, GError **error)
{
    g_autofree char *id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    g_autofree char *path = g_build_filename(folder, "contexts", "meta", id, "meta.json", NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return jx_fail(error, JX_ERROR_NOT_FOUND,
                       "there is no Docker context '%s' in %s; choose one with 'docker context "
                       "use' or DOCKER_CONTEXT, or set DOCKER_HOST",
                       name, folder);
    json_auto_t *context = jx_json_load_file(path, CONFIG_LIMIT, error);
    if (!context)
        return false;
    const char *host = jx_json_string(context, "Endpoints.docker.Host");
    if (!host)
        return jx_fail(error, JX_ERROR_INVALID, "%s: the context '%s' names no engine", path, name);

    JxOrigin *origin = &endpoint->origin;
    g_autofree char *certificates = g_build_filename(folder, "contexts", "tls", id, "docker", NULL);
    origin->insecure = jx_json_true(context, "Endpoints.docker.SkipTLSVerify");
    return load_certificates(origin, certificates, error) &&
           set_host(endpoint, host, origin->insecure || origin->authority || origin->certificate,
                    error);
}

/* The machine's engine if we may use it, or else the user's own rootless one. */
static char *default_host(void)
{
    static const char *const rootless[] = {"docker.sock", "podman/podman.sock"};
    const char *folder = jx_getenv("XDG_RUNTIME_DIR");
    if (folder && access(DEFAULT_SOCKET, W_OK) != 0) {
        for (size_t i = 0; i < G_N_ELEMENTS(rootless); i++) {
            g_autofree char *path = g_build_filename(folder, rootless[i], NULL);
            if (access(path, W_OK) == 0)
                return g_strconcat("unix://", path, NULL);
        }
    }
    return g_strdup("unix://" DEFAULT_SOCKET);
}

const char *jx_engine_behind_job_socket(void)
{
    const char *host = jx_getenv("DOCKER_HOST"), *pair = jx_getenv(JX_ENGINE_VARIABLE);
    return host && pair && g_str_has_prefix(pair, host) && pair[strlen(host)] == '='
               ? pair + strlen(host) + 1
               : NULL;
}

bool jx_endpoint_find(JxEndpoint *endpoint, GError **error)
{
    g_autofree char *folder = jx_getenv("DOCKER_CONFIG")
                                  ? g_strdup(jx_getenv("DOCKER_CONFIG"))
                                  : g_build_filename(g_get_home_dir(), ".docker", NULL);
    if (!load_config(endpoint, folder, error))
        return false;
    if (jx_engine_behind_job_socket())
        return use_environment(endpoint, jx_engine_behind_job_socket(), folder, error);
    if (jx_getenv("DOCKER_HOST"))
        return use_environment(endpoint, jx_getenv("DOCKER_HOST"), folder, error);

    const char *context = jx_getenv("DOCKER_CONTEXT");
    if (!context)
        context = jx_json_string(endpoint->config, "currentContext");
    if (context && *context && !g_str_equal(context, "default"))
        return use_context(endpoint, context, folder, error);

    bool tls = jx_getenv("DOCKER_TLS_VERIFY") || jx_getenv("DOCKER_TLS");
    g_autofree char *host = tls ? g_strdup("tcp://localhost:2376") : default_host();
    return use_environment(endpoint, host, folder, error);
}

void jx_endpoint_clear(JxEndpoint *endpoint)
{
    g_free(endpoint->host);
    jx_origin_clear(&endpoint->origin);
    g_free(endpoint->config_path);
    json_decref(endpoint->config);
    *endpoint = (JxEndpoint){0};
}
