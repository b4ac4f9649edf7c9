#include "kube/kubeconfig.h"

#include "base/environment.h"
#include "base/json.h"
#include "base/text.h"
#include "yaml/yaml.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

enum {
    FILE_LIMIT = 32 << 20,
    NODE_LIMIT = 1000 * 1000,
};

static const char *text_at(const JxYaml *map, const char *key)
{
    const char *text = jx_yaml_get_text(map, key);
    return text && *text ? text : NULL;
}

static bool is_true_at(const JxYaml *map, const char *key)
{
    const JxYaml *node = jx_yaml_get(map, key);
    return jx_yaml_is(node, JX_YAML_BOOLEAN) && node->boolean;
}

/* A relative path starts at the file that holds it. */
static char *path_at(const JxYaml *map, const char *key)
{
    if (!text_at(map, key))
        return NULL;
    g_autofree char *file = g_canonicalize_filename(map->at.file, NULL);
    g_autofree char *folder = g_path_get_dirname(file);
    return g_canonicalize_filename(text_at(map, key), folder);
}

/* Of KUBECONFIG's files, those that do not exist are skipped. */
static GPtrArray *load_files(const char *list, GError **error)
{
    static const JxYamlRules rules = {FILE_LIMIT, NODE_LIMIT, .merge_keys = true};
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)jx_yaml_file_free);
    g_auto(GStrv) paths = g_strsplit(list, ":", -1);
    for (char **path = paths; *path; path++) {
        if (access(*path, F_OK) != 0 && errno == ENOENT)
            continue;
        JxYamlFile *file = jx_yaml_load(*path, &rules, error);
        if (!file)
            return NULL;
        g_ptr_array_add(files, file);
    }
    return g_steal_pointer(&files);
}

/* The entry of this kind ("cluster", "user", "context") and name, from the first file that has it.
 */
static const JxYaml *find(const GPtrArray *files, const char *kind, const char *name,
                          GError **error)
{
    g_autofree char *list_key = g_strconcat(kind, "s", NULL);
    g_autoptr(GString) others = g_string_new(NULL);
    for (guint i = 0; i < files->len; i++) {
        const JxYaml *list = jx_yaml_get(jx_yaml_root(files->pdata[i]), list_key);
        for (size_t j = 0; j < jx_yaml_length(list); j++) {
            const JxYaml *entry = jx_yaml_item(list, j);
            const char *found = text_at(entry, "name");
            if (found && g_str_equal(found, name))
                return entry;
            if (found)
                g_string_append_printf(others, "%s%s", others->len ? ", " : "; it has ", found);
        }
    }
    jx_fail(error, JX_ERROR_INVALID, "the kubeconfig has no %s '%s'%s", kind, name, others->str);
    return NULL;
}

/* From KEY-data, or else from the file that KEY names. */
static bool read_pem(GBytes **pem, const JxYaml *map, const char *key, GError **error)
{
    g_autofree char *data_key = g_strconcat(key, "-data", NULL);
    g_autofree char *path = path_at(map, key);
    if (text_at(map, data_key)) {
        gsize length = 0;
        guchar *bytes = g_base64_decode(text_at(map, data_key), &length);
        *pem = g_bytes_new_take(bytes, length);
        return g_strstr_len((char *)bytes, (gssize)length, "-----BEGIN") ||
               jx_fail_at(error, jx_yaml_get(map, data_key)->at, "%s is not PEM text in base64",
                          data_key);
    }
    if (path)
        *pem = jx_origin_read_pem(path, error);
    return !path || *pem || jx_prefix_position(error, jx_yaml_get(map, key)->at);
}

static bool read_cluster(JxOrigin *origin, const JxYaml *entry, GError **error)
{
    const JxYaml *cluster = jx_yaml_get(entry, "cluster");
    const char *server = text_at(cluster, "server");
    if (!server)
        return jx_fail_at(error, entry->at, "this cluster has no server");
    origin->url = g_strconcat(strstr(server, "://") ? "" : "https://", server, NULL);
    if (!g_str_has_prefix(origin->url, "https://") && !g_str_has_prefix(origin->url, "http://"))
        return jx_fail_at(error, jx_yaml_get(cluster, "server")->at, "expected https://HOST:PORT");
    if (g_str_has_suffix(origin->url, "/"))
        origin->url[strlen(origin->url) - 1] = '\0';
    origin->proxy = g_strdup(text_at(cluster, "proxy-url"));
    origin->server_name = g_strdup(text_at(cluster, "tls-server-name"));
    origin->insecure = is_true_at(cluster, "insecure-skip-tls-verify");
    if (!read_pem(&origin->authority, cluster, "certificate-authority", error))
        return false;
    return !origin->insecure || !origin->authority ||
           jx_fail_at(error, cluster->at,
                      "give a certificate authority or insecure-skip-tls-verify, not both");
}

static json_t *describe_cluster(const JxOrigin *origin)
{
    g_autofree char *authority = origin->authority
                                     ? g_base64_encode(g_bytes_get_data(origin->authority, NULL),
                                                       g_bytes_get_size(origin->authority))
                                     : NULL;
    return json_pack("{ss ss* ss* ss* sb}", "server", origin->url, "certificate-authority-data",
                     authority, "tls-server-name", origin->server_name, "proxy-url", origin->proxy,
                     "insecure-skip-tls-verify", origin->insecure);
}

static char **plugin_environment(const JxYaml *exec, const JxOrigin *origin)
{
    g_autoptr(GStrvBuilder) env = g_strv_builder_new();
    const JxYaml *variables = jx_yaml_get(exec, "env");
    for (size_t i = 0; i < jx_yaml_length(variables); i++) {
        const JxYaml *variable = jx_yaml_item(variables, i);
        const char *name = text_at(variable, "name");
        g_autofree char *entry =
            name ? g_strconcat(name, "=", text_at(variable, "value"), NULL) : NULL;
        if (entry)
            g_strv_builder_add(env, entry);
    }
    json_auto_t *info = json_pack("{ss ss s{sb}}", "kind", "ExecCredential", "apiVersion",
                                  text_at(exec, "apiVersion"), "spec", "interactive", false);
    if (is_true_at(exec, "provideClusterInfo"))
        jx_json_set(info, "spec.cluster", describe_cluster(origin));
    g_autofree char *text = jx_json_dump(info, JSON_COMPACT);
    g_autofree char *entry = g_strconcat("KUBERNETES_EXEC_INFO=", text, NULL);
    g_strv_builder_add(env, entry);
    return g_strv_builder_end(env);
}

static bool read_plugin(JxKubeconfig *config, const JxYaml *exec, GError **error)
{
    const char *command = text_at(exec, "command");
    if (!command || !text_at(exec, "apiVersion"))
        return jx_fail_at(error, exec->at, "exec needs a command and an apiVersion");
    if (g_strcmp0(text_at(exec, "interactiveMode"), "Always") == 0)
        return jx_fail_at(
            error, exec->at,
            "interactiveMode: Always is not supported, for a plugin gets no terminal");
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *program = strchr(command, '/') ? path_at(exec, "command") : g_strdup(command);
    g_strv_builder_add(words, program);
    const JxYaml *arguments = jx_yaml_get(exec, "args");
    for (size_t i = 0; i < jx_yaml_length(arguments); i++) {
        const char *word = jx_yaml_text(jx_yaml_item(arguments, i));
        g_strv_builder_add(words, word ? word : "");
    }
    config->plugin = g_strv_builder_end(words);
    config->plugin_env = plugin_environment(exec, &config->origin);
    config->plugin_hint = g_strdup(text_at(exec, "installHint"));
    return true;
}

bool jx_kubeconfig_set_token(JxKubeconfig *config, const char *token, GError **error)
{
    g_autofree char *bare = g_strstrip(g_strdup(token));
    if (strpbrk(bare, "\r\n"))
        return jx_fail(error, JX_ERROR_DENIED, "the cluster's token has a line break in it");
    g_free(config->origin.authorization);
    config->origin.authorization = g_strconcat("Bearer ", bare, NULL);
    return true;
}

static bool read_user(JxKubeconfig *config, const JxYaml *user, GError **error)
{
    /* If one of these keys were ignored, jobexec would act as another user than the one meant. */
    static const char *const refused[] = {"auth-provider", "username", "as", "as-groups", "as-uid"};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        const JxYaml *value = jx_yaml_get(user, refused[i]);
        if (value && (value->count || text_at(user, refused[i])))
            return jx_fail_at(error, jx_yaml_key(user, refused[i])->at,
                              "'%s' is not supported; use a token, a client certificate or an exec "
                              "plugin",
                              refused[i]);
    }
    if (!read_pem(&config->origin.certificate, user, "client-certificate", error) ||
        !read_pem(&config->origin.key, user, "client-key", error))
        return false;
    config->token_file = path_at(user, "tokenFile");
    if (text_at(user, "token"))
        return jx_kubeconfig_set_token(config, text_at(user, "token"), error);
    const JxYaml *exec = jx_yaml_get(user, "exec");
    return config->token_file || !jx_yaml_is(exec, JX_YAML_MAP) || read_plugin(config, exec, error);
}

static bool use_context(JxKubeconfig *config, const GPtrArray *files, const char *name,
                        GError **error)
{
    const JxYaml *entry = find(files, "context", name, error);
    if (!entry)
        return false;
    const JxYaml *context = jx_yaml_get(entry, "context");
    if (!text_at(context, "cluster"))
        return jx_fail_at(error, entry->at, "the context '%s' names no cluster", name);
    const char *namespace = text_at(context, "namespace");
    config->namespace = g_strdup(namespace ? namespace : "default");

    const JxYaml *cluster = find(files, "cluster", text_at(context, "cluster"), error);
    if (!cluster)
        return jx_prefix_position(error, entry->at);
    if (!read_cluster(&config->origin, cluster, error))
        return false;
    /* No login crosses a network unencrypted. */
    bool exposed = !jx_origin_has_tls(&config->origin) && !jx_origin_is_local(&config->origin);
    if (!text_at(context, "user") || exposed)
        return true;
    const JxYaml *user = find(files, "user", text_at(context, "user"), error);
    return user ? read_user(config, jx_yaml_get(user, "user"), error)
                : jx_prefix_position(error, entry->at);
}

static bool use_service_account(JxKubeconfig *config, const char *host, const char *port,
                                GError **error)
{
    config->origin.url =
        g_strdup_printf(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
    config->token_file = g_strdup(SERVICE_ACCOUNT "token");
    config->origin.authority = jx_origin_read_pem(SERVICE_ACCOUNT "ca.crt", error);
    if (config->origin.authority)
        config->namespace = jx_read_text(SERVICE_ACCOUNT "namespace", FILE_LIMIT, error);
    if (config->namespace)
        g_strstrip(config->namespace);
    g_prefix_error(error, "there is no kubeconfig, and no service account in this pod: ");
    return config->namespace != NULL;
}

static char *absolute_list(const char *list)
{
    g_auto(GStrv) paths = g_strsplit(list, ":", -1);
    GString *absolute = g_string_new(NULL);
    for (char **path = paths; *path; path++) {
        g_autofree char *whole = **path ? g_canonicalize_filename(*path, NULL) : NULL;
        if (whole)
            jx_append_item(absolute, ":", whole);
    }
    return g_string_free(absolute, FALSE);
}

bool jx_kubeconfig_load(JxKubeconfig *config, const char *list, const char *context, GError **error)
{
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".kube", "config", NULL);
    list = list ? list : jx_getenv("KUBECONFIG");
    list = list ? list : usual;
    config->files = absolute_list(list);
    g_autoptr(GPtrArray) files = load_files(list, error);
    if (!files)
        return false;
    const char *name = *context ? context : NULL;
    for (guint i = 0; !name && i < files->len; i++)
        name = text_at(jx_yaml_root(files->pdata[i]), "current-context");
    config->context = g_strdup(name ? name : "");

    const char *host = jx_getenv("KUBERNETES_SERVICE_HOST");
    const char *port = jx_getenv("KUBERNETES_SERVICE_PORT");
    if (!name && host && port)
        return use_service_account(config, host, port, error);
    if (!files->len)
        return jx_fail(error, JX_ERROR_NOT_FOUND,
                       "there is no kubeconfig at %s; set KUBECONFIG to your cluster's file", list);
    if (!name)
        return jx_fail(error, JX_ERROR_INVALID,
                       "the kubeconfig %s has no current-context; give --cluster=CONTEXT", list);
    return use_context(config, files, name, error);
}

void jx_kubeconfig_clear(JxKubeconfig *config)
{
    jx_origin_clear(&config->origin);
    g_free(config->files);
    g_free(config->context);
    g_free(config->namespace);
    g_free(config->token_file);
    g_strfreev(config->plugin);
    g_strfreev(config->plugin_env);
    g_free(config->plugin_hint);
    *config = (JxKubeconfig){0};
}
