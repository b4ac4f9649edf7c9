#include "kube/kube_api.h"

#define JOBS "/apis/batch/v1/namespaces/%s/jobs"

/* Takes over `path`. */
static void call(JxKubeCall **slot, const JxNamespace *namespace, JxRequest request, char *path,
                 JxReplied done, void *data)
{
    request.path = path;
    jx_kube_call(slot, namespace->kube, &request, &(JxCallEvents){.done = done}, data);
    g_free(path);
}

void jx_kube_create_job(JxKubeCall **slot, const JxNamespace *namespace, const json_t *job,
                        JxReplied done, void *data)
{
    call(slot, namespace, (JxRequest){"POST", .json = job},
         jx_url_path(JOBS "?fieldValidation=Strict", namespace->name), done, data);
}

void jx_kube_get_job(JxKubeCall **slot, const JxNamespace *namespace, const char *name,
                     JxReplied done, void *data)
{
    call(slot, namespace, (JxRequest){0}, jx_url_path(JOBS "/%s", namespace->name, name), done,
         data);
}

void jx_kube_list_jobs(JxKubeCall **slot, const JxNamespace *namespace, const char *label,
                       const char *value, JxReplied done, void *data)
{
    g_autofree char *selector = g_strconcat(label, "=", value, NULL);
    call(slot, namespace, (JxRequest){0},
         jx_url_path(JOBS "?labelSelector=%s", namespace->name, selector), done, data);
}

void jx_kube_patch_job(JxKubeCall **slot, const JxNamespace *namespace, const char *name,
                       const json_t *patch, JxReplied done, void *data)
{
    JxRequest request = {"PATCH", .json = patch, .content_type = "application/merge-patch+json"};
    call(slot, namespace, request, jx_url_path(JOBS "/%s", namespace->name, name), done, data);
}

void jx_kube_delete_job(JxKubeCall **slot, const JxNamespace *namespace, const char *name,
                        const char *uid, JxReplied done, void *data)
{
    /* With no policy, the Job's pod would be left running. */
    json_auto_t *options =
        json_pack("{ss s{ss*}}", "propagationPolicy", "Background", "preconditions", "uid", uid);
    call(slot, namespace, (JxRequest){"DELETE", .json = options},
         jx_url_path(JOBS "/%s", namespace->name, name), done, data);
}

void jx_kube_create(JxKubeCall **slot, const JxNamespace *namespace, const json_t *object,
                    JxReplied done, void *data)
{
    const char *kind = jx_json_is(object, "kind", "Secret") ? "secrets" : "services";
    call(slot, namespace, (JxRequest){"POST", .json = object},
         jx_url_path("/api/v1/namespaces/%s/%s", namespace->name, kind), done, data);
}

void jx_kube_ask_permission(JxKubeCall **slot, const JxNamespace *namespace, const char *verb,
                            const char *resource, JxReplied done, void *data)
{
    g_auto(GStrv) parts = g_strsplit(resource, "/", 2);
    json_auto_t *review = json_pack("{s{s{so ss ss ss ss*}}}", "spec", "resourceAttributes",
                                    "namespace", jx_json_text(namespace->name), "verb", verb,
                                    "group", g_str_equal(resource, "jobs") ? "batch" : "",
                                    "resource", parts[0], "subresource", parts[1]);
    call(slot, namespace, (JxRequest){"POST", .json = review},
         g_strdup("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"), done, data);
}

void jx_kube_list_events(JxKubeCall **slot, const JxNamespace *namespace, const char *uid,
                         JxReplied done, void *data)
{
    g_autofree char *selector = g_strconcat("involvedObject.uid=", uid, NULL);
    call(slot, namespace, (JxRequest){0},
         jx_url_path("/api/v1/namespaces/%s/events?fieldSelector=%s", namespace->name, selector),
         done, data);
}

const char *jx_kube_label(const json_t *object, const char *label)
{
    return json_string_value(json_object_get(jx_json_at(object, "metadata.labels"), label));
}
