#include "workflow/run/expansion.h"

#include "plan/matrix.h"
#include "workflow/model/job_shapes.h"
#include "workflow/run/concurrency_keys.h"
#include "workflow/run/inputs.h"

enum {
    MAX_NODES = 20000, /* matrices of calls multiply */
};

static void call_free(JxWorkflowCall *call)
{
    json_decref(call->inputs);
    json_decref(call->secrets);
    json_decref(call->unknown_inputs);
    g_free(call);
}

static void job_free(void *data)
{
    JxPlannedJob *job = data;
    jx_concurrency_keys_leave(job);
    g_clear_pointer(&job->sample_leg, jx_graph_free);
    g_clear_pointer(&job->called, call_free);
    json_decref(job->strategy);
    json_decref(job->leg);
    g_free(job->expected_error);
    g_free(job);
}

static bool is_named_by_skip(const JxWorkflowPlan *plan, const JxNode *node)
{
    const JxNode *root = node;
    while (root->parent)
        root = root->parent;
    for (const char *const *id = plan->request.skipped; root == plan->root && *id; id++) {
        if (node != root && g_ascii_strcasecmp(*id, node->id) == 0)
            return true;
    }
    return false;
}

static JxPlannedJob *attach(JxWorkflowPlan *plan, JxNode *node, const JxWorkflowCall *call,
                            const JxYaml *yaml)
{
    JxPlannedJob *job = g_new(JxPlannedJob, 1);
    *job = (JxPlannedJob){plan, node, call, yaml};
    node->data = job;
    node->free_data = job_free;
    plan->node_count++;
    if (is_named_by_skip(plan, node)) {
        job->prospect = JX_JOB_IS_LEFT_OUT;
        node->counts_as_passed = true;
        g_clear_pointer(&node->condition, g_free);
    }
    return job;
}

static bool check_room(const JxPlannedJob *job, size_t more, GError **error)
{
    if (job->plan->node_count + more <= MAX_NODES)
        return true;
    jx_fail(error, JX_ERROR_DENIED, "with this job, the run has more than %d jobs", MAX_NODES);
    return jx_prefix_position(error, job->yaml->at);
}

static void add_jobs(JxWorkflowPlan *plan, JxNode *group, const JxWorkflowCall *call)
{
    const JxYaml *jobs = call->file->workflow->jobs;
    for (size_t i = 0; i < jobs->count; i++) {
        JxNode *node = jx_node_add(group, jobs->keys[i]->text);
        node->condition = g_strdup(jx_yaml_get_text(jobs->items[i], "if"));
        attach(plan, node, call, jobs->items[i]);
    }
    for (size_t i = 0; i < jobs->count; i++) {
        const JxYaml *needs = jx_yaml_get(jobs->items[i], "needs");
        for (size_t n = 0; n < jx_yaml_length(needs); n++)
            jx_node_need(group->children->pdata[i],
                         jx_node_find(group, jx_yaml_item(needs, n)->text));
    }
}

void jx_expansion_start(JxWorkflowPlan *plan, const JxWorkflowFile *file, json_t *inputs)
{
    plan->root = jx_graph_new();
    JxWorkflowCall *call = g_new(JxWorkflowCall, 1);
    *call =
        (JxWorkflowCall){NULL, file, inputs, json_incref(plan->secrets), .has_all_secrets = true};
    attach(plan, plan->root, NULL, NULL)->called = call;
    add_jobs(plan, plan->root, call);
}

/* As on GitHub: "CALLER / NAME (v1, v2)", where a name with an expression gets no values added. */
static bool evaluate_name(JxPlannedJob *job, const JxExprScope *scope, GError **error)
{
    const JxNode *declared = jx_node_declared(job->node);
    const JxYaml *written = jx_yaml_get(job->yaml, "name");
    bool known = jx_planned_job_knows(job, written) &&
                 !(jx_planned_job_is_matrix(job) && jx_template_is_dynamic(written));
    g_autofree char *own = jx_template_string(known ? written : NULL, scope, error);
    if (!own)
        return false;
    const char *base = *own ? own : declared->key;
    g_autofree char *name = job->leg && !(*own && jx_template_is_dynamic(written))
                                ? jx_matrix_leg_name(base, job->leg)
                                : g_strdup(base);
    g_autofree char *full = declared->parent->parent
                                ? g_strconcat(declared->parent->name, " / ", name, NULL)
                                : g_strdup(name);
    jx_node_rename(job->node, full);
    return true;
}

static bool evaluate_limits(JxPlannedJob *job, const json_t *strategy, GError **error)
{
    g_autofree char *fail_fast = jx_expr_to_string(jx_expr_member(strategy, "fail-fast"));
    job->node->fail_fast = !*fail_fast || g_str_equal(fail_fast, "true");
    if (!job->node->fail_fast && !g_str_equal(fail_fast, "false"))
        return jx_fail(error, JX_ERROR_INVALID, "`fail-fast` must be true or false, not '%s'",
                       fail_fast);
    double parallel = jx_expr_to_number(jx_expr_member(strategy, "max-parallel"));
    if (!(parallel >= 0))
        return jx_fail(error, JX_ERROR_INVALID, "`max-parallel` must be a positive number");
    job->node->max_parallel = (guint)MIN(parallel, G_MAXINT);
    return true;
}

static bool evaluate_legs(JxPlannedJob *job, const JxExprScope *scope, GError **error)
{
    const JxYaml *written = jx_yaml_get(job->yaml, "strategy");
    json_auto_t *strategy = jx_template_expand(written, scope, error);
    if (!strategy)
        return false;
    if (!evaluate_limits(job, strategy, error))
        return jx_prefix_position(error, written->at);
    JxMatrixFault fault = {NULL, -1};
    json_auto_t *legs =
        jx_matrix_expand(jx_expr_member(strategy, "matrix"), JX_WORKFLOW_MAX_LEGS, &fault, error);
    if (!legs) {
        const JxYaml *culprit = jx_matrix_fault_node(jx_yaml_get(written, "matrix"), &fault);
        return jx_prefix_position(error, culprit ? culprit->at : written->at);
    }
    int total = (int)json_array_size(legs);
    job->has_no_legs = total == 0;
    if (!check_room(job, total, error))
        return false;

    JxNode *node = job->node;
    jx_node_add_legs(node, legs);
    for (int i = 0; i < total; i++) {
        JxPlannedJob *leg = attach(job->plan, node->children->pdata[i], job->call, job->yaml);
        leg->leg = json_incref(json_array_get(legs, i));
        leg->strategy = json_pack("{s:b, s:i, s:i, s:i}", "fail-fast", node->fail_fast, "job-index",
                                  i, "job-total", total, "max-parallel",
                                  node->max_parallel ? (int)node->max_parallel : total);
    }
    return true;
}

static bool evaluate_inputs(JxPlannedJob *job, const JxExprScope *scope, GError **error)
{
    const JxYaml *with = jx_yaml_get(job->yaml, "with");
    JxWorkflowCall *called = job->called;
    json_auto_t *given = json_object();
    json_object_clear(called->unknown_inputs);
    for (size_t i = 0; i < jx_yaml_length(with); i++) {
        bool known = jx_planned_job_knows(job, with->items[i]);
        json_t *value = jx_template_expand(known ? with->items[i] : NULL, scope, error);
        if (!value)
            return false;
        json_object_set_new(given, with->keys[i]->text, value);
        if (!known)
            json_object_set_new(called->unknown_inputs, with->keys[i]->text, json_true());
    }
    json_decref(called->inputs);
    called->inputs =
        jx_inputs_resolve(called->file->workflow, "workflow_call", given, scope, error);
    return called->inputs != NULL;
}

static bool evaluate_secrets(JxPlannedJob *job, const JxExprScope *scope, GError **error)
{
    const JxYaml *secrets = jx_yaml_get(job->yaml, "secrets");
    JxWorkflowCall *called = job->called;
    bool inherits = jx_yaml_is(secrets, JX_YAML_STRING);
    called->has_all_secrets = inherits && job->call->has_all_secrets;
    json_decref(called->secrets);
    called->secrets =
        inherits ? json_incref(job->call->secrets)
                 : jx_template_string_map(jx_planned_job_knows(job, secrets) ? secrets : NULL,
                                          scope, error);
    if (!called->secrets || inherits)
        return called->secrets != NULL;

    /* Whatever is passed as a secret is one once the call begins. As on GitHub, an empty one is not
     * passed, and the token needs no passing. */
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(called->secrets, next, name, value) {
        if (!json_string_length(value))
            json_object_del(called->secrets, name);
        else if (!job->plan->in_preflight)
            jx_masker_add(job->plan->masker, json_string_value(value));
    }
    value = json_object_get(job->call->secrets, "GITHUB_TOKEN");
    if (value)
        json_object_set(called->secrets, "GITHUB_TOKEN", value);
    return true;
}

static bool evaluate_call(JxPlannedJob *job, const JxExprScope *scope, GError **error)
{
    const JxWorkflowFile *file = jx_workflow_files_called(job->plan->files, job->yaml);
    if (!file)
        return job->plan->in_preflight ||
               jx_fail_at(error, job->yaml->at, "the called workflow was not read before the run");
    if (!job->called) {
        job->called = g_new(JxWorkflowCall, 1);
        *job->called = (JxWorkflowCall){job->call, file, .unknown_inputs = json_object()};
    }
    if (!evaluate_inputs(job, scope, error) || !evaluate_secrets(job, scope, error))
        return false;
    if (job->node->children)
        return true;
    if (!check_room(job, file->workflow->jobs->count, error))
        return false;
    if (jx_planned_job_is_matrix(job))
        job->sample_leg = jx_graph_new();
    add_jobs(job->plan, jx_planned_job_is_matrix(job) ? job->sample_leg : job->node, job->called);
    return true;
}

bool jx_expansion_evaluate(JxPlannedJob *job, GError **error)
{
    g_auto(JxExprScope) scope = jx_planned_job_scope(job);
    if (!evaluate_name(job, &scope, error))
        return false;
    if (jx_planned_job_is_matrix(job) &&
        jx_planned_job_knows(job, jx_yaml_get(job->yaml, "strategy")))
        return job->node->children || (evaluate_legs(job, &scope, error) &&
                                       (!job->has_no_legs || jx_expansion_evaluate(job, error)));
    if (jx_yaml_get(job->yaml, "uses"))
        return evaluate_call(job, &scope, error);
    const JxYaml *tolerance = jx_yaml_get(job->yaml, "continue-on-error");
    return !jx_planned_job_knows(job, tolerance) ||
           jx_template_boolean(tolerance, &scope, &job->node->continue_on_error, error);
}

bool jx_expansion_collect_outputs(JxPlannedJob *job, GError **error)
{
    const JxYaml *declared =
        jx_workflow_event_key(job->called->file->workflow, "workflow_call", "outputs");
    g_auto(JxExprScope) scope = jx_call_scope(job->plan, job->called);
    json_object_set_new(scope.contexts, "jobs", jx_nodes_context(job->node->children));
    json_auto_t *outputs = json_object();
    for (size_t i = 0; i < jx_yaml_length(declared); i++) {
        g_autofree char *value =
            jx_template_string(jx_yaml_get(declared->items[i], "value"), &scope, error);
        if (!value)
            return false;
        if (*value)
            json_object_set_new(outputs, declared->keys[i]->text, jx_json_text(value));
    }
    json_decref(job->node->outputs);
    job->node->outputs = json_incref(outputs);
    return true;
}
