/* What --resume knows a job by.
 *
 * Each execution of a job gets a random stamp. A job's fingerprint covers its definition and the
 * stamps of its needs. So a success counts only for as long as the very executions that it was
 * built on count, however many interrupted runs lie between. */
#include "plan/private.h"

#include <string.h>

enum {
    FINGERPRINT_DIGITS = 32
};

static void feed(GChecksum *sum, const char *text)
{
    g_checksum_update(sum, (const guchar *)text, (gssize)strlen(text) + 1);
}

static char *digest(GChecksum *sum)
{
    return g_strndup(g_checksum_get_string(sum), FINGERPRINT_DIGITS);
}

/* A digest of the node's place in the graph, and of all that came before it. */
static const char *inputs_of(JxTask *task)
{
    const JxNode *node = task->node;
    if (task->inputs || !node->parent)
        return node->parent ? task->inputs : "";
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    feed(sum, inputs_of(jx_task_of(task->runner, node->parent)));
    /* A number is only a position: a leg or a line is the same job when others come before it. */
    feed(sum, node->key[strspn(node->key, G_CSET_DIGITS)] ? node->key : "");
    g_autofree char *values = node->matrix ? jx_json_dump(node->matrix, JSON_SORT_KEYS) : NULL;
    feed(sum, values ? values : "");

    guint64 stamps = 0;
    for (guint i = 0; node->needs && i < node->needs->len; i++)
        stamps += jx_task_of(task->runner, node->needs->pdata[i])->stamp;
    stamps = GUINT64_TO_LE(stamps);
    g_checksum_update(sum, (const guchar *)&stamps, sizeof stamps);
    task->inputs = digest(sum);
    return task->inputs;
}

const char *jx_task_fingerprint(JxTask *task)
{
    if (task->fingerprint)
        return task->fingerprint;
    const JxRunner *runner = task->runner;
    g_autofree char *definition =
        runner->settings.front_end->definition(task->node, runner->settings.data);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    feed(sum, inputs_of(task));
    feed(sum, definition);

    /* The same line twice is two jobs. */
    char *shared = digest(sum);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(runner->fingerprints, shared)) + 1;
    task->fingerprint = g_strdup_printf("%s%x", shared, count);
    g_hash_table_insert(runner->fingerprints, shared, GUINT_TO_POINTER(count));
    return task->fingerprint;
}

guint64 jx_task_derived_stamp(JxTask *task)
{
    const GPtrArray *children = task->node->children;
    g_autofree char *digits = g_strndup(inputs_of(task), 16);
    guint64 stamp = g_ascii_strtoull(digits, NULL, 16);
    for (guint i = 0; children && i < children->len; i++)
        stamp += jx_task_of(task->runner, children->pdata[i])->stamp;
    return stamp;
}
