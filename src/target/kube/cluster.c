#include "target/kube/cluster.h"

#include "base/loop.h"
#include "base/text.h"
#include "target/kube/attempt.h"
#include "target/kube/manifest.h"

typedef struct {
    JxBackend base;
    char *client_id;
    bool resume;
    GHashTable *kubes;   /* by context */
    GHashTable *groups;  /* by context and namespace */
    GHashTable *resumed; /* the resume keys already looked for, so that a retry starts anew */
    JxLogPool logs;
    JxSource *closing;
    void (*closed)(void *data);
    void *data;
} Cluster;

static JxKube *find_kube(Cluster *cluster, const char *context, GError **error)
{
    JxKube *kube = g_hash_table_lookup(cluster->kubes, context);
    if (!kube) {
        kube = jx_kube_new(context, error);
        if (kube)
            g_hash_table_insert(cluster->kubes, g_strdup(context), kube);
    }
    return kube;
}

static JxAttemptGroup *find_group(Cluster *cluster, const JxSpec *spec, GError **error)
{
    JxKube *kube = find_kube(cluster, spec->cluster.context, error);
    if (!kube)
        return NULL;
    const char *given = spec->cluster.namespace;
    const char *name = given ? given : jx_kube_default_namespace(kube);
    g_autofree char *key = g_strconcat(spec->cluster.context, "\n", name, NULL);
    JxAttemptGroup *group = g_hash_table_lookup(cluster->groups, key);
    if (!group) {
        group =
            jx_attempt_group_new(kube, name, &cluster->logs, cluster->client_id, cluster->resume);
        g_hash_table_insert(cluster->groups, g_steal_pointer(&key), group);
    }
    return group;
}

static void *start(JxBackend *backend, const JxSpec *spec, const JxObserver *observer,
                   JxAttemptEnded ended, void *data)
{
    Cluster *cluster = (Cluster *)backend;
    g_autoptr(GError) error = NULL;
    JxAttemptGroup *group = find_group(cluster, spec, &error);
    if (!group)
        return jx_kube_attempt_refuse(error, ended, data);
    bool resume = cluster->resume && spec->resume_key &&
                  g_hash_table_add(cluster->resumed, g_strdup(spec->resume_key));
    return jx_kube_attempt_start(group, spec, resume, observer, ended, data);
}

static void cluster_free(Cluster *cluster)
{
    g_hash_table_unref(cluster->groups);
    g_hash_table_unref(cluster->kubes);
    g_hash_table_unref(cluster->resumed);
    g_free(cluster->client_id);
    g_free(cluster);
}

static void finish_closing(void *data)
{
    Cluster *cluster = data;
    void (*closed)(void *) = cluster->closed;
    void *owner = cluster->data;
    cluster_free(cluster);
    closed(owner);
}

/* Each attempt has deleted its Job before it ended. */
static void close_backend(JxBackend *backend, void (*closed)(void *data), void *data)
{
    Cluster *cluster = (Cluster *)backend;
    cluster->closed = closed;
    cluster->data = data;
    jx_after(&cluster->closing, 0, finish_closing, cluster);
}

JxBackend *jx_cluster_backend_new(const JxSpec *spec, bool resume, GError **error)
{
    Cluster *cluster = g_new(Cluster, 1);
    *cluster = (Cluster){
        .base = {.start = start,
                 .stop = jx_kube_attempt_stop,
                 .pause = jx_kube_attempt_pause,
                 .heard_until = jx_kube_attempt_heard_until,
                 .close = close_backend},
        .client_id = jx_random_hex(JX_ID_DIGITS),
        .resume = resume,
        .kubes =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)jx_kube_free),
        .groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                        (GDestroyNotify)jx_attempt_group_free),
        .resumed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    if (find_kube(cluster, spec->cluster.context, error))
        return &cluster->base;
    cluster_free(cluster);
    return NULL;
}

json_t *jx_cluster_manifest(const JxSpec *spec, GError **error)
{
    g_autofree char *attempt = jx_random_hex(JX_ID_DIGITS);
    return jx_manifest_job(spec, NULL, attempt, error);
}

bool jx_cluster_check(const JxSpec *spec, GError **error)
{
    json_auto_t *manifest = jx_cluster_manifest(spec, error);
    return manifest != NULL;
}
