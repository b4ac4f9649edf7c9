#include "target/kube/removal.h"

#include "base/loop.h"
#include "target/kube/manifest.h"

enum {
    LIMIT_MS = 10 * 1000,
};

typedef struct {
    JxNamespace namespace;
    JxKube *own_kube;
    json_t *details;
    bool is_last_try;
    JxDone done;
    void *data;
    JxKubeCall *call;
    JxSource *end;
    GError *error;
} Removal;

json_t *jx_removal_details(const JxNamespace *namespace, const json_t *job)
{
    const JxKubeconfig *config = jx_kube_config(namespace->kube);
    /* A path need not be UTF-8. */
    g_autofree char *files = g_uri_escape_string(config->files, "/:", TRUE);
    return json_pack("{ss ss ss so ss ss ss*}", "kubeconfig", files, "context", config->context,
                     "server", config->origin.url, "namespace", jx_json_text(namespace->name),
                     "name", jx_json_string(job, "metadata.name"), "attempt",
                     jx_kube_label(job, JX_LABEL_ATTEMPT), "uid",
                     jx_json_string(job, "metadata.uid"));
}

bool jx_removal_suits(const JxKube *kube, const json_t *details)
{
    const JxKubeconfig *config = jx_kube_config(kube);
    return jx_json_is(details, "server", config->origin.url) &&
           jx_json_is(details, "context", config->context);
}

static void finish(void *data)
{
    g_autofree Removal *removal = data;
    g_autoptr(GError) error = removal->error;
    if (removal->call)
        jx_fail(&error, JX_ERROR_TIMED_OUT, "the cluster does not answer");
    if (removal->is_last_try && jx_error_is_unanswered(error))
        error->code = JX_ERROR_FAILED;
    g_prefix_error(&error,
                   "the Job may be left (kubectl delete job -n %s %s): ", removal->namespace.name,
                   jx_json_string(removal->details, "name"));
    jx_kube_call_clear(&removal->call);
    g_clear_pointer(&removal->own_kube, jx_kube_free);
    json_decref(removal->details);
    removal->done(error, removal->data);
}

static void on_deleted(const JxReply *reply, void *data)
{
    Removal *removal = data;
    if (reply->error && reply->status != 404 && reply->status != 409)
        removal->error = g_error_copy(reply->error);
    jx_after(&removal->end, 0, finish, removal);
}

static void delete_job(Removal *removal, const char *uid)
{
    jx_kube_delete_job(&removal->call, &removal->namespace,
                       jx_json_string(removal->details, "name"), uid, on_deleted, removal);
}

static void on_found(const JxReply *reply, void *data)
{
    Removal *removal = data;
    if (!reply->error && g_strcmp0(jx_json_string(removal->details, "attempt"),
                                   jx_kube_label(reply->json, JX_LABEL_ATTEMPT)) == 0)
        delete_job(removal, jx_json_string(reply->json, "metadata.uid"));
    else
        on_deleted(reply, removal);
}

void jx_remove_job(JxKube *kube, const json_t *details, bool is_last_try, JxDone done, void *data)
{
    Removal *removal = g_new(Removal, 1);
    *removal = (Removal){.details = json_deep_copy(details), is_last_try, done, data};
    details = removal->details;
    const char *name = jx_json_string(details, "name"), *uid = jx_json_string(details, "uid");
    const char *context = jx_json_string(details, "context");
    g_autofree char *files = g_uri_unescape_string(jx_json_string(details, "kubeconfig"), NULL);
    removal->namespace.name = jx_json_string(details, "namespace");
    if (!name || !context || !removal->namespace.name)
        jx_fail(&removal->error, JX_ERROR_INVALID, "its record is damaged");
    else if (!kube)
        kube = removal->own_kube = jx_kube_new(files, context, &removal->error);
    if (!removal->error && !jx_removal_suits(kube, details))
        jx_fail(&removal->error, JX_ERROR_FAILED, "the kubeconfig leads to another cluster now");
    removal->namespace.kube = kube;
    jx_after(&removal->end, removal->error ? 0 : LIMIT_MS, finish, removal);
    if (removal->error)
        return;
    if (uid)
        delete_job(removal, uid);
    else
        jx_kube_get_job(&removal->call, &removal->namespace, name, on_found, removal);
}
