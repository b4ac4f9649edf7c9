#include "target/kube/cluster.h"

#include "base/text.h"
#include "target/kube/attempt.h"
#include "target/kube/manifest.h"

typedef struct {
    char *client_id;
    bool resume;
    GHashTable *kubes;   /* by context */
    GHashTable *groups;  /* by context and namespace */
    GHashTable *resumed; /* the resume keys already looked for, so that a retry starts anew */
    JxLogPool logs;
} Cluster;

typedef struct {
    Cluster *cluster;
    JxSandbox *sandbox;
    JxProcessEvents events;
    void *data;
} KubeSandbox;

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

static JxAttemptGroup *find_group(Cluster *cluster, const JxSpec *spec)
{
    JxKube *kube = g_hash_table_lookup(cluster->kubes, spec->cluster.context);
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

static bool connect_cluster(void *cluster, const JxSpec *spec, GError **error)
{
    return find_kube(cluster, spec->cluster.context, error);
}

static json_t *preview(void *cluster, const JxSpec *spec, GError **error)
{
    g_autofree char *attempt = jx_random_hex(JX_ID_DIGITS);
    return jx_manifest_job(spec, NULL, attempt, error);
}

static bool check(const JxSpec *spec, GError **error)
{
    json_auto_t *manifest = preview(NULL, spec, error);
    return manifest != NULL;
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    const KubeSandbox *self = data;
    self->events.output(stream, bytes, length, self->data);
}

static void on_notice(const char *text, void *data)
{
    jx_sandbox_notice(((KubeSandbox *)data)->sandbox, text);
}

static void on_phase(JxPhase phase, void *data)
{
    const JxSandbox *sandbox = ((KubeSandbox *)data)->sandbox;
    sandbox->observer.phase(phase, sandbox->data);
}

static void on_ended(const JxProcessEnd *end, void *data)
{
    const KubeSandbox *self = data;
    self->events.ended(end, self->data);
}

static JxSandboxProcess run(void *data, const JxSpawn *spawn, const JxProcessEvents *events,
                            void *events_data)
{
    static const struct JxSandboxProcessOps ops = {.stop = jx_kube_attempt_stop,
                                                   .pause = jx_kube_attempt_pause,
                                                   .heard_until = jx_kube_attempt_heard_until};
    static const JxObserver observer = {on_output, on_notice, on_phase};
    KubeSandbox *self = data;
    Cluster *cluster = self->cluster;
    const JxSpec *spec = self->sandbox->request.spec;
    self->events = *events;
    self->data = events_data;
    bool resume = cluster->resume && spec->resume_key &&
                  g_hash_table_add(cluster->resumed, g_strdup(spec->resume_key));
    return (JxSandboxProcess){&ops, jx_kube_attempt_start(find_group(cluster, spec), spec, resume,
                                                          &observer, on_ended, self)};
}

/* The attempt has deleted its Job before it ended. */
static void close_sandbox(void *data)
{
    jx_sandbox_undo(((KubeSandbox *)data)->sandbox, JX_ALL_KINDS, NULL);
}

static void open_sandbox(void *cluster, JxSandbox *sandbox)
{
    static const JxSandboxOps ops = {.run = run, .close = close_sandbox, .free = g_free};
    sandbox->ops = &ops;
    sandbox->self = g_memdup2(&(KubeSandbox){cluster, sandbox}, sizeof(KubeSandbox));
    jx_sandbox_opened(sandbox, NULL);
}

static void cluster_free(void *data)
{
    g_autofree Cluster *cluster = data;
    g_hash_table_unref(cluster->groups);
    g_hash_table_unref(cluster->kubes);
    g_hash_table_unref(cluster->resumed);
    g_free(cluster->client_id);
}

JxTarget jx_kube_target(bool resumes)
{
    static const JxTargetOps ops = {check, connect_cluster, preview, open_sandbox,
                                    .free = cluster_free};
    Cluster *cluster = g_new(Cluster, 1);
    *cluster = (Cluster){
        .client_id = jx_random_hex(JX_ID_DIGITS),
        .resume = resumes,
        .kubes =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)jx_kube_free),
        .groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                        (GDestroyNotify)jx_attempt_group_free),
        .resumed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return (JxTarget){&ops, cluster};
}
