/* A kubeconfig. No login may go to another machine unencrypted, or break out of its header. */
#include "base/json.h"
#include "input_file.h"
#include "kube/kubeconfig.h"
#include "yaml/yaml.h"

#include <string.h>

/* The loader would open whatever path the fuzzer makes up for one of these keys. */
static bool is_skipped(const char *path)
{
    static const JxYamlRules rules = {1 << 16, 10000, .merge_keys = true};
    g_autoptr(JxYamlFile) file = jx_yaml_load(path, &rules, NULL);
    if (!file)
        return true;
    json_auto_t *value = jx_yaml_to_json(jx_yaml_root(file));
    g_autofree char *text = jx_json_dump(value, JSON_COMPACT | JSON_ENCODE_ANY);
    return strstr(text, "\"certificate-authority\":") || strstr(text, "\"client-certificate\":") ||
           strstr(text, "\"client-key\":");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *path = input_path(data, size);
    if (is_skipped(path))
        return 0;
    g_unsetenv("KUBERNETES_SERVICE_HOST");
    JxKubeconfig config = {0};
    g_autoptr(GError) error = NULL;
    bool loaded = jx_kubeconfig_load(&config, path, "", &error);
    g_assert(loaded == !error);
    if (loaded) {
        const JxOrigin *origin = &config.origin;
        bool has_login = origin->authorization || origin->key || config.token_file || config.plugin;
        g_assert(!has_login || jx_origin_has_tls(origin) || jx_origin_is_local(origin));
        g_assert(!origin->authorization || !strpbrk(origin->authorization, "\r\n"));
        g_assert(*config.namespace);
    }
    jx_kubeconfig_clear(&config);
    return 0;
}
