/* The file of --pod-template. Once it is merged, the pod must still be the job's. */
#include "input_file.h"
#include "spec/parse.h"
#include "spec/pod_template.h"

static json_t *own_pod(void)
{
    return json_pack("{s{s{ss}} s{ss s[{ss ss s[s] s[{ss ss}] s[{ss ss}]}] s[{ss s{}}]}}",
                     "metadata", "labels", "jobexec/attempt", "1", "spec", "restartPolicy", "Never",
                     "containers", "name", JX_CONTAINER_NAME, "image", "ours", "command", "true",
                     "env", "name", "A", "value", "1", "volumeMounts", "name", "work", "mountPath",
                     "/workspace", "volumes", "name", "work", "emptyDir");
}

static bool is_kept(const json_t *before, const json_t *after, const char *path)
{
    return json_equal(jx_json_at(before, path), jx_json_at(after, path));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *path = input_path(data, size);
    g_autoptr(JxSpec) spec = jx_spec_new();
    g_autoptr(GError) error = NULL;
    bool valid = jx_spec_set(spec, "pod-template", path, &error);
    g_assert(valid == !error);
    if (!valid)
        return 0;
    json_auto_t *before = own_pod();
    json_auto_t *after = own_pod();
    jx_merge_pod_template(spec, after);
    g_assert(is_kept(before, after, "spec.restartPolicy"));
    g_assert(is_kept(before, after, "metadata.labels.jobexec/attempt"));
    const json_t *ours = json_array_get(jx_json_at(before, "spec.containers"), 0);
    const json_t *merged = json_array_get(jx_json_at(after, "spec.containers"), 0);
    g_assert(is_kept(ours, merged, "name") && is_kept(ours, merged, "image") &&
             is_kept(ours, merged, "command"));
    return 0;
}
