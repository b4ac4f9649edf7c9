#include "target/kube/cluster.h"

#include "base/text.h"
#include "target/kube/manifest.h"
#include "target/kube/pod_sandbox.h"
#include "target/kube/removal.h"

typedef struct {
    char *client_id;
    JxTargetSettings settings;
    GHashTable *kubes;   /* by context */
    GHashTable *groups;  /* by context and namespace */
    GHashTable *resumed; /* the resume keys already looked for, so that a retry starts anew */
    JxLogPool logs;
    JxPodShared shared;
} Cluster;

static JxKube *find_kube(Cluster *cluster, const char *context, GError **error)
{
    JxKube *kube = g_hash_table_lookup(cluster->kubes, context);
    if (!kube) {
        kube = jx_kube_new(NULL, context, error);
        if (kube)
            g_hash_table_insert(cluster->kubes, g_strdup(context), kube);
    }
    return kube;
}

static JxJobGroup *find_group(Cluster *cluster, const JxSpec *spec)
{
    JxKube *kube = g_hash_table_lookup(cluster->kubes, spec->cluster.context);
    const char *given = spec->cluster.namespace;
    const char *name = given ? given : jx_kube_config(kube)->namespace;
    g_autofree char *key = g_strconcat(spec->cluster.context, "\n", name, NULL);
    JxJobGroup *group = g_hash_table_lookup(cluster->groups, key);
    if (!group) {
        group = jx_job_group_new(kube, name, &cluster->logs, cluster->client_id,
                                 cluster->settings.resumes);
        g_hash_table_insert(cluster->groups, g_steal_pointer(&key), group);
    }
    return group;
}

static bool connect_cluster(void *cluster, const JxSpec *spec, GError **error)
{
    return find_kube(cluster, spec->cluster.context, error);
}

/* The Job as it runs with no supervisor, which needs nothing else and can be given to kubectl. */
static json_t *preview(void *cluster, const JxSpec *spec, GError **error)
{
    g_autofree char *attempt = jx_random_hex(JX_ID_DIGITS);
    return jx_manifest_job(&(JxPodPlan){spec}, NULL, attempt, error);
}

static bool check(const JxSpec *spec, GError **error)
{
    json_auto_t *manifest = preview(NULL, spec, error);
    return manifest != NULL;
}

static void open_sandbox(void *data, JxSandbox *sandbox)
{
    Cluster *cluster = data;
    const JxSpec *spec = sandbox->request.spec;
    bool resumes = cluster->settings.resumes && spec->resume_key &&
                   g_hash_table_add(cluster->resumed, g_strdup(spec->resume_key));
    jx_pod_sandbox_open(sandbox, find_group(cluster, spec), &cluster->shared, resumes);
}

static gboolean leads_to(void *context, void *kube, void *details)
{
    return jx_removal_suits(kube, details);
}

/* The keeper keeps trying. A later command tries once, since the cluster may be gone for good. */
static void undo(void *data, JxRecord *record, const JxResource *resource, JxDone done,
                 void *done_data)
{
    const Cluster *cluster = data;
    jx_remove_job(g_hash_table_find(cluster->kubes, leads_to, resource->details), resource->details,
                  record->is_abandoned && cluster->settings.keeper, done, done_data);
}

static void cluster_free(void *data)
{
    g_autofree Cluster *cluster = data;
    jx_inquiries_free(cluster->shared.inquiries);
    g_hash_table_unref(cluster->shared.told);
    g_hash_table_unref(cluster->groups);
    g_hash_table_unref(cluster->kubes);
    g_hash_table_unref(cluster->resumed);
    g_free(cluster->client_id);
}

JxTarget jx_kube_target(const JxTargetSettings *settings)
{
    static const JxTargetOps ops = {check, connect_cluster,     preview, open_sandbox,
                                    undo,  .free = cluster_free};
    Cluster *cluster = g_new(Cluster, 1);
    *cluster = (Cluster){
        .client_id = jx_random_hex(JX_ID_DIGITS),
        .settings = *settings,
        .shared = {jx_inquiries_new(),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)},
        .kubes =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)jx_kube_free),
        .groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                        (GDestroyNotify)jx_job_group_free),
        .resumed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return (JxTarget){&ops, cluster};
}
