/* Before the run: grows the graph as far as it can be known. */
#include "workflow/run/preflight.h"

#include "workflow/model/uses.h"
#include "workflow/run/expansion.h"
#include "workflow/run/planned_job.h"

static void expand_group(const JxNode *group);

static bool may_run(const JxPlannedJob *job)
{
    if (!jx_planned_job_knows_condition(job))
        return !job->follows_skip || jx_condition_calls_status(jx_yaml_get(job->yaml, "if"));
    const JxAncestry possible[] = {{.success = !job->follows_skip},
                                   {.failure = true},
                                   {.cancelled = true},
                                   {.failure = true, .cancelled = true},
                                   {0}};
    for (size_t i = 0; i < G_N_ELEMENTS(possible); i++) {
        bool holds = false;
        if (!jx_planned_job_test_condition(job, possible[i], &holds, NULL) || holds)
            return true;
    }
    return false;
}

/* A dry run stays off the network. */
static bool needs_network(const JxPlannedJob *job, const char *text)
{
    g_autoptr(JxUses) uses = jx_uses_parse(text, NULL);
    if (!job->run->request.dry_run || !uses || !uses->repository)
        return false;
    const json_t *overrides = jx_user_config_repositories(job->run->config);
    const char *location = json_string_value(jx_expr_member(overrides, uses->repository));
    return !location || !(g_path_is_absolute(location) || g_str_has_prefix(location, "file:"));
}

static bool read_called(const JxPlannedJob *job)
{
    JxWorkflowRun *run = job->run;
    const JxYaml *uses = jx_yaml_get(job->yaml, "uses");
    if (!uses || needs_network(job, uses->text))
        return true;
    const JxWorkflowFile *file =
        jx_workflow_files_resolve(run->files, run->folders, job->frame->file, job->yaml);
    if (!file)
        return false;
    int depth = 1;
    for (const JxFrame *frame = job->frame; frame; frame = frame->caller, depth++)
        if (frame->file == file)
            return jx_problems_error(run->problems, uses,
                                     "this call makes a cycle: %s leads back here", uses->text);
    return depth <= JX_WORKFLOW_MAX_LEVELS ||
           jx_problems_error(run->problems, uses, "workflows are nested more than %d deep",
                             JX_WORKFLOW_MAX_LEVELS);
}

/* A mistake in what is written out, or a size past the limits, refuses the run. An expression that
 * fails only fails its job, as on GitHub, since a condition may yet keep the job from getting
 * there. */
static bool evaluate_job(JxPlannedJob *job)
{
    g_autoptr(GError) error = NULL;
    if (jx_expansion_evaluate(job, &error))
        return true;
    bool written_out = jx_planned_job_is_matrix(job) &&
                       !jx_template_is_dynamic(jx_yaml_get(job->yaml, "strategy"));
    if (written_out || g_error_matches(error, JX_ERROR, JX_ERROR_DENIED))
        return jx_problems_take(job->run->problems, g_steal_pointer(&error));
    job->expected_error = g_strdup(error->message);
    return false;
}

static void expand_job(JxPlannedJob *job)
{
    if (job->never_runs) {
        /* For its name, a job that is neither a matrix nor a call. */
        if (!jx_planned_job_is_matrix(job) && !jx_yaml_get(job->yaml, "uses"))
            jx_expansion_evaluate(job, NULL);
        return;
    }
    if (jx_problems_count(job->run->problems, JX_PROBLEM_ERROR) || !read_called(job) ||
        !evaluate_job(job))
        return;
    if (job->sample_leg || job->node->children)
        expand_group(job->sample_leg ? job->sample_leg : job->node);
}

/* The jobs of a group, each after its needs. */
static GPtrArray *in_order_of_needs(const JxNode *group)
{
    g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);
    GPtrArray *order = g_ptr_array_new();
    for (guint i = 0; i < group->children->len; i++) {
        JxNode *node = group->children->pdata[i];
        if (!node->needs || !node->needs->len)
            g_ptr_array_add(order, node);
    }
    for (guint i = 0; i < order->len; i++) {
        const GPtrArray *dependants = ((JxNode *)order->pdata[i])->dependants;
        for (guint d = 0; dependants && d < dependants->len; d++) {
            JxNode *node = dependants->pdata[d];
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(met, node)) + 1;
            g_hash_table_insert(met, node, GUINT_TO_POINTER(count));
            if (count == node->needs->len)
                g_ptr_array_add(order, node);
        }
    }
    return order;
}

static void expand_group(const JxNode *group)
{
    g_autoptr(GPtrArray) order = in_order_of_needs(group);
    for (guint i = 0; i < order->len; i++) {
        const JxNode *node = order->pdata[i];
        JxPlannedJob *job = node->data;
        job->never_runs = !job->leg && !may_run(job);
        if ((job->follows_skip || job->never_runs) && node->dependants)
            for (guint d = 0; d < node->dependants->len; d++)
                ((JxPlannedJob *)((JxNode *)node->dependants->pdata[d])->data)->follows_skip = true;
        expand_job(job);
    }
}

void jx_preflight_expand(JxWorkflowRun *run)
{
    expand_group(run->root);
}
