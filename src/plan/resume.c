/* Each execution of a job gets a random stamp. A job's fingerprint covers its definition and the
 * stamps of its needs. So a success counts only as long as the executions that it was built on
 * count, however many interrupted runs lie between. Fingerprints are stored, so the way in which
 * they are made must not change. */
#include "plan/resume.h"

#include <string.h>

enum {
    FINGERPRINT_DIGITS = 32
};

struct JxResume {
    const JxRunSettings *settings;
    JxFolder *folder;
    GHashTable *repeats; /* how many jobs have had each digest */
};

JxResume *jx_resume_new(const JxRunSettings *settings, JxFolder *folder)
{
    JxResume *resume = g_new(JxResume, 1);
    *resume = (JxResume){
        .settings = settings,
        .folder = folder,
        .repeats = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return resume;
}

void jx_resume_free(JxResume *resume)
{
    g_hash_table_unref(resume->repeats);
    g_free(resume);
}

static guint64 sum_of_stamps(const GPtrArray *nodes)
{
    guint64 sum = 0;
    for (guint i = 0; nodes && i < nodes->len; i++)
        sum += ((JxNode *)nodes->pdata[i])->stamp;
    return sum;
}

static void feed(GChecksum *sum, const char *text)
{
    g_checksum_update(sum, (const guchar *)text, (gssize)strlen(text) + 1);
}

static char *digest(GChecksum *sum)
{
    return g_strndup(g_checksum_get_string(sum), FINGERPRINT_DIGITS);
}

/* A digest of the node's place in the graph, and of all that came before it. */
static const char *inputs_of(JxNode *node)
{
    if (node->inputs || !node->parent)
        return node->parent ? node->inputs : "";
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    feed(sum, inputs_of(node->parent));
    /* A number is only a position: a leg or a line is the same job when others come before it. */
    feed(sum, node->key[strspn(node->key, G_CSET_DIGITS)] ? node->key : "");
    g_autofree char *values = node->matrix ? jx_json_dump(node->matrix, JSON_SORT_KEYS) : NULL;
    feed(sum, values ? values : "");
    guint64 stamps = GUINT64_TO_LE(sum_of_stamps(node->needs));
    g_checksum_update(sum, (const guchar *)&stamps, sizeof stamps);
    node->inputs = digest(sum);
    return node->inputs;
}

const char *jx_resume_fingerprint(JxResume *resume, JxNode *job)
{
    if (job->fingerprint)
        return job->fingerprint;
    const JxRunSettings *settings = resume->settings;
    g_autofree char *definition = settings->front_end->definition(job, settings->data);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    feed(sum, inputs_of(job));
    feed(sum, definition);

    /* The same line twice is two jobs. */
    char *shared = digest(sum);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(resume->repeats, shared)) + 1;
    job->fingerprint = g_strdup_printf("%s%x", shared, count);
    g_hash_table_insert(resume->repeats, shared, GUINT_TO_POINTER(count));
    return job->fingerprint;
}

JxOutcome *jx_resume_keep(JxResume *resume, JxNode *job)
{
    const JxRunSettings *settings = resume->settings;
    JxOutcome *outcome = jx_folder_find(resume->folder, jx_resume_fingerprint(resume, job));
    if (!outcome)
        return NULL;
    job->stamp = outcome->stamp;
    g_clear_pointer(&outcome->reason, g_free);
    if (settings->front_end->explain_kept)
        outcome->reason = settings->front_end->explain_kept(outcome->started_ms, settings->data);
    if (!outcome->reason)
        outcome->reason = g_strdup("it succeeded in an earlier run");
    json_decref(job->outputs);
    job->outputs = json_deep_copy(outcome->outputs);
    /* This run may know secrets that the earlier one did not. */
    jx_masker_apply_json(settings->masker, outcome->outputs);
    return outcome;
}

guint64 jx_resume_start(JxNode *job)
{
    return job->stamp = (guint64)g_random_int() << 32 | g_random_int();
}

void jx_resume_end(JxNode *node)
{
    if (node->stamp)
        return;
    /* A group, or a job that did not run, has a stamp that follows from its inputs and children. */
    g_autofree char *digits = g_strndup(inputs_of(node), 16);
    node->stamp = g_ascii_strtoull(digits, NULL, 16) + sum_of_stamps(node->children);
}
