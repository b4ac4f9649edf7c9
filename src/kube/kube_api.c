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
    call(slot, namespace, (JxRequest){"POST", .json = job}, jx_url_path(JOBS, namespace->name),
         done, data);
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
                        JxReplied done, void *data)
{
    /* With no policy, the Job's pod would be left running. */
    call(slot, namespace, (JxRequest){"DELETE"},
         jx_url_path(JOBS "/%s?propagationPolicy=Background", namespace->name, name), done, data);
}

void jx_kube_create_secret(JxKubeCall **slot, const JxNamespace *namespace, const json_t *secret,
                           JxReplied done, void *data)
{
    call(slot, namespace, (JxRequest){"POST", .json = secret},
         jx_url_path("/api/v1/namespaces/%s/secrets", namespace->name), done, data);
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
