#include "batch/model.h"

const char *const jx_batch_own_keys[] = {
    "needs",        "if", "matrix", "run", "shell", "command", "host", "reuse", "continue-on-error",
    "max-parallel", NULL};

bool jx_batch_key_is_option(const char *key)
{
    return !g_strv_contains(jx_batch_own_keys, key);
}

static void free_job(void *job)
{
    json_decref(((JxBatchJob *)job)->outputs_read);
    g_free(job);
}

void jx_batch_set_job(JxNode *node, JxBatchJob job)
{
    node->data = g_memdup2(&job, sizeof job);
    node->free_data = free_job;
}

unsigned jx_batch_card_count(const JxBatchPlacement *placement)
{
    const JxSelection *cards = &placement->cards;
    unsigned all = placement->example->accel_all;
    if (!placement->example->accel &&
        jx_json_true(placement->example->request, "HostConfig.Privileged"))
        return placement->cards_here;
    if (!cards->ids && cards->count != JX_ALL_CARDS)
        return cards->count;
    /* With --accel-all, a card's number counts within that many. */
    if (all)
        return placement->cards_here ? MIN(all, placement->cards_here) : all;
    return cards->ids ? g_strv_length(cards->ids) : placement->cards_here;
}

char *jx_batch_job_folder(const JxSpec *spec)
{
    if (!spec->on_host)
        return g_strdup(spec->workspace_source);
    const char *folder = jx_json_string(spec->request, "WorkingDir");
    return g_canonicalize_filename(folder ? folder : ".", NULL);
}

JxExprScope jx_batch_scope(json_t *contexts)
{
    return (JxExprScope){.contexts = contexts, .env_keeps_case = true, .as_written = true};
}

json_t *jx_batch_contexts(const JxBatch *batch, const JxNode *node)
{
    const JxBatchJob *job = node->data;
    json_t *contexts =
        json_pack("{sOso}", "env", batch->environment, "needs", jx_node_needs_context(node));
    json_object_set_new(contexts, "strategy",
                        json_pack("{sisi}", "job-index", node->matrix ? (int)node->index : 0,
                                  "job-total", (int)job->legs));
    if (node->matrix)
        json_object_set(contexts, "matrix", node->matrix);
    return contexts;
}
