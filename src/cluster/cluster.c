#include "cluster/cluster.h"

#include "base/loop.h"
#include "base/text.h"
#include "cluster/attempt.h"
#include "cluster/manifest.h"

typedef struct {
    JxBackend base;
    char *session;
    bool resume;
    GHashTable *kubes;      /* by context */
    GHashTable *namespaces; /* by context and name */
    GHashTable *resumed;    /* the keys that have been looked for: a retry starts anew */
    JxLogPool logs;
    JxSource *closing;
    void (*closed)(void *data);
    void *data;
} Cluster;

static void namespace_free(void *data)
{
    JxNamespace *namespace = data;
    jx_pod_watch_free(namespace->watch);
    g_hash_table_unref(namespace->attempts);
    g_free(namespace->name);
    g_free(namespace);
}

static void on_pod(const json_t *pod, bool gone, void *data)
{
    const JxNamespace *namespace = data;
    const char *id = jx_manifest_label(pod, JX_LABEL_ATTEMPT);
    JxKubeAttempt *attempt = id ? g_hash_table_lookup(namespace->attempts, id) : NULL;
    if (attempt)
        jx_kube_attempt_see(attempt, pod, gone);
}

static void on_watch_trouble(const GError *error, void *data)
{
    const JxNamespace *namespace = data;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, namespace->attempts);
    for (void *attempt; g_hash_table_iter_next(&iterator, NULL, &attempt);) {
        if (error)
            jx_kube_attempt_lose_sight(attempt, error);
        else
            jx_kube_attempt_tell_outage(attempt);
    }
}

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

static JxNamespace *find_namespace(Cluster *cluster, const JxSpec *spec, GError **error)
{
    JxKube *kube = find_kube(cluster, spec->cluster.context, error);
    if (!kube)
        return NULL;
    const char *given = spec->cluster.namespace;
    const char *name = given ? given : jx_kube_namespace(kube);
    g_autofree char *key = g_strconcat(spec->cluster.context, "\n", name, NULL);
    JxNamespace *namespace = g_hash_table_lookup(cluster->namespaces, key);
    if (namespace)
        return namespace;

    namespace = g_new(JxNamespace, 1);
    *namespace = (JxNamespace){.kube = kube,
                               .name = g_strdup(name),
                               .session = cluster->session,
                               .logs = &cluster->logs,
                               .attempts = g_hash_table_new(g_str_hash, g_str_equal)};
    /* The pods to resume were made by other sessions. */
    g_autofree char *selector = cluster->resume
                                    ? g_strdup(JX_LABEL_MANAGER "=jobexec")
                                    : g_strconcat(JX_LABEL_SESSION "=", cluster->session, NULL);
    namespace->watch = jx_pod_watch_new(kube, name, selector,
                                        &(JxPodWatchEvents){on_pod, on_watch_trouble}, namespace);
    g_hash_table_insert(cluster->namespaces, g_steal_pointer(&key), namespace);
    return namespace;
}

static void *start(JxBackend *backend, const JxSpec *spec, const JxObserver *observer,
                   JxAttemptEnded ended, void *data)
{
    Cluster *cluster = (Cluster *)backend;
    g_autoptr(GError) error = NULL;
    JxNamespace *namespace = find_namespace(cluster, spec, &error);
    if (!namespace)
        return jx_kube_attempt_refuse(error, ended, data);
    jx_pod_watch_revive(namespace->watch);
    bool resume = cluster->resume && spec->resume_key &&
                  g_hash_table_add(cluster->resumed, g_strdup(spec->resume_key));
    return jx_kube_attempt_start(namespace, spec, resume, observer, ended, data);
}

static void cluster_free(Cluster *cluster)
{
    g_hash_table_unref(cluster->namespaces);
    g_hash_table_unref(cluster->kubes);
    g_hash_table_unref(cluster->resumed);
    g_free(cluster->session);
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
        .session = jx_random_hex(JX_ID_DIGITS),
        .resume = resume,
        .kubes =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)jx_kube_free),
        .namespaces = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, namespace_free),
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
