#include "workflow/run/workflow_plan.h"

JxWorkflowPlan *jx_workflow_plan_new(const JxWorkflowRunRequest *request)
{
    JxWorkflowPlan *plan = g_new(JxWorkflowPlan, 1);
    *plan = (JxWorkflowPlan){
        .request = *request,
        .problems = jx_problems_new(),
        .notes = g_ptr_array_new_with_free_func(g_free),
        .masker = jx_masker_new(),
        .vars = json_object(),
        .secrets = json_object(),
        .env = json_object(),
        .in_preflight = true,
        .action_digests = json_object(),
    };
    plan->files = jx_workflow_files_new(plan->problems);
    return plan;
}

void jx_workflow_plan_free(JxWorkflowPlan *plan)
{
    g_clear_pointer(&plan->root, jx_graph_free);
    jx_concurrency_groups_free(plan->groups);
    jx_workflow_files_free(plan->files);
    g_clear_pointer(&plan->folders, jx_run_folders_unref);
    jx_run_attempt_free(plan->attempt);
    jx_project_free(plan->project);
    jx_user_config_free(plan->config);
    json_decref(plan->github);
    json_decref(plan->vars);
    json_decref(plan->env);
    json_decref(plan->given_payload);
    g_strfreev(plan->withheld);
    g_free(plan->title);
    g_free(plan->filtered_out);
    json_decref(plan->secrets);
    json_decref(plan->action_digests);
    g_ptr_array_unref(plan->notes);
    jx_masker_free(plan->masker);
    jx_problems_free(plan->problems);
    g_free(plan);
}

void jx_contexts_clear(JxExprScope *scope)
{
    json_decref(scope->contexts);
}

JxExprScope jx_call_scope(const JxWorkflowPlan *plan, const JxWorkflowCall *call)
{
    return (JxExprScope){
        .contexts =
            json_pack("{s:O, s:O, s:O*, s:O*}", "github", plan->github, "vars", plan->vars,
                      "inputs", call ? call->inputs : NULL, "secrets", call ? call->secrets : NULL),
        .success = true,
    };
}

JxExprScope jx_planned_job_scope(const JxPlannedJob *job)
{
    JxExprScope scope = jx_call_scope(job->plan, job->call);
    json_object_set_new(scope.contexts, "needs",
                        job->plan->in_preflight ? json_object() : jx_node_needs_context(job->node));
    json_object_set(scope.contexts, "matrix", job->leg ? job->node->matrix : json_null());
    json_object_set_new(scope.contexts, "strategy",
                        job->leg ? json_incref(job->strategy)
                                 : json_pack("{s:b, s:i, s:i, s:i}", "fail-fast", true, "job-index",
                                             0, "job-total", 1, "max-parallel", 1));
    return scope;
}

bool jx_planned_job_is_matrix(const JxPlannedJob *job)
{
    const JxYaml *strategy = jx_yaml_get(job->yaml, "strategy");
    return !job->leg && !job->has_no_legs &&
           (jx_yaml_get(strategy, "matrix") || jx_yaml_is(strategy, JX_YAML_STRING));
}

void jx_planned_job_visit_uses(const JxPlannedJob *job, const JxTemplateCheck *visitor)
{
    jx_template_check(job->yaml, visitor);
    const JxYaml *steps = jx_yaml_get(job->yaml, "steps");
    for (size_t i = 0; i < jx_yaml_length(steps); i++)
        jx_condition_check(jx_yaml_get(jx_yaml_item(steps, i), "if"), visitor);
}

typedef struct {
    const JxPlannedJob *job;
    bool known;
} Inquiry;

static void note_use(const JxContextUse *use, void *data)
{
    Inquiry *inquiry = data;
    const JxPlannedJob *job = inquiry->job;
    const char *context = use->path[0], *member = use->path[1];
    const json_t *unknown_inputs = job->call->unknown_inputs;
    if (g_ascii_strcasecmp(context, "needs") == 0)
        inquiry->known = false;
    else if (g_ascii_strcasecmp(context, "inputs") == 0)
        inquiry->known &=
            member ? !jx_expr_member(unknown_inputs, member) : !json_object_size(unknown_inputs);
    else if (!g_ascii_strcasecmp(context, "matrix") || !g_ascii_strcasecmp(context, "strategy"))
        inquiry->known &= !jx_planned_job_is_matrix(job);
}

static bool inquire(const JxPlannedJob *job, const JxYaml *value,
                    bool (*visit)(const JxYaml *, const JxTemplateCheck *))
{
    Inquiry inquiry = {job, true};
    if (job->plan->in_preflight)
        visit(value, &(JxTemplateCheck){.reference = note_use, .data = &inquiry});
    return inquiry.known;
}

bool jx_planned_job_knows(const JxPlannedJob *job, const JxYaml *value)
{
    return inquire(job, value, jx_template_check);
}

bool jx_planned_job_knows_condition(const JxPlannedJob *job)
{
    return inquire(job, jx_yaml_get(job->yaml, "if"), jx_condition_check);
}

bool jx_planned_job_test_condition(const JxPlannedJob *job, JxAncestry ancestry, bool *holds,
                                   GError **error)
{
    g_auto(JxExprScope) scope = jx_planned_job_scope(job);
    scope.success = ancestry.success;
    scope.failure = ancestry.failure;
    scope.cancelled = ancestry.cancelled;
    return jx_condition_test(jx_yaml_get(job->yaml, "if"), &scope, holds, error);
}
