#include "target/kube/diagnosis.h"

#include "base/loop.h"
#include "kube/kube_api.h"
#include "target/kube/manifest.h"

enum {
    LIMIT_MS = 15 * 1000,
};

static const struct {
    const char *verb, *resource;
    const char *loss; /* NULL if no job runs without it */
} RIGHTS[] = {
    {"create", "jobs"},
    {"get", "jobs"},
    {"delete", "jobs"},
    {"list", "pods"},
    {"watch", "pods"},
    {"get", "pods/exec", "pods have no supervisor"},
    {"create", "pods/exec", "pods have no supervisor from Kubernetes 1.35"},
    {"create", "secrets", "pods have no supervisor, and no --secret"},
    {"get", "pods/log", "a pod with no supervisor shows no output"},
    {"create", "services", "--nodes fails"},
    {"list", "jobs", "--resume fails"},
    {"patch", "jobs", "a job that waits or runs long may be cut short"},
    {"list", "events", "some reasons why a job waits are not known"},
};

typedef struct {
    JxKubeCall *call;
    bool is_done;
    json_t *json;
    char *problem;
} Answer;

static void on_reply(const JxReply *reply, void *data)
{
    Answer *answer = data;
    answer->json = json_incref(reply->json);
    answer->problem = reply->error ? g_strdup(reply->error->message) : NULL;
    answer->is_done = true;
}

static void await(Answer *answer)
{
    JxSource *limit = NULL;
    jx_after(&limit, LIMIT_MS, jx_set_flag, &answer->is_done);
    jx_loop_run_until(&answer->is_done);
    jx_source_clear(&limit);
    if (answer->call)
        answer->problem = g_strdup("the cluster does not answer");
    jx_kube_call_clear(&answer->call);
}

static void answer_clear(Answer *answer)
{
    json_decref(answer->json);
    g_free(answer->problem);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Answer, answer_clear)

/* False if the cluster cannot be asked. */
static bool check_rights(const JxNamespace *namespace, JxClusterFinding found, void *data)
{
    bool has_all = true;
    for (size_t i = 0; i < G_N_ELEMENTS(RIGHTS); i++) {
        g_auto(Answer) answer = {0};
        jx_kube_ask_permission(&answer.call, namespace, RIGHTS[i].verb, RIGHTS[i].resource,
                               on_reply, &answer);
        await(&answer);
        if (answer.problem) {
            found(true, answer.problem, "see whether `kubectl version` works", data);
            return false;
        }
        if (jx_json_true(answer.json, "status.allowed"))
            continue;
        has_all = false;
        g_autofree char *text =
            g_strdup_printf("you may not %s %s, so %s", RIGHTS[i].verb, RIGHTS[i].resource,
                            RIGHTS[i].loss ? RIGHTS[i].loss : "no job can run");
        found(!RIGHTS[i].loss, text, "apply the Role in docs/kubernetes.md", data);
    }
    if (has_all)
        found(false, "you have every right that jobexec uses", NULL, data);
    return true;
}

static void list_jobs(const JxNamespace *namespace, JxClusterFinding found, void *data)
{
    g_auto(Answer) answer = {0};
    jx_kube_list_jobs(&answer.call, namespace, JX_LABEL_MANAGER, "jobexec", on_reply, &answer);
    await(&answer);
    const json_t *jobs = json_object_get(answer.json, "items");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        bool has_ended =
            jx_json_integer(job, "status.failed") || jx_json_at(job, "status.completionTime");
        g_autofree char *text = g_strdup_printf(
            "the Job %s %s%s", jx_json_string(job, "metadata.name"),
            has_ended ? "has ended" : "waits or runs",
            jx_kube_label(job, JX_LABEL_RESUME) ? ", and is there for --resume" : "");
        found(false, text, NULL, data);
    }
}

void jx_diagnose_cluster(const char *context, const char *name, JxClusterFinding found, void *data)
{
    g_autoptr(GError) error = NULL;
    JxKube *kube = jx_kube_new(NULL, context, &error);
    if (!kube) {
        found(true, error->message, "set KUBECONFIG, or give --cluster=CONTEXT", data);
        return;
    }
    const JxKubeconfig *config = jx_kube_config(kube);
    JxNamespace namespace = {kube, name ? name : config->namespace};
    g_autofree char *place =
        g_strdup_printf("%s, namespace %s", config->origin.url, namespace.name);
    found(false, place, NULL, data);
    if (check_rights(&namespace, found, data))
        list_jobs(&namespace, found, data);
    jx_kube_free(kube);
}
