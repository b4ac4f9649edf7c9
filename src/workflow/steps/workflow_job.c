#include "workflow/steps/workflow_job.h"

#include "base/units.h"
#include "workflow/steps/container_spec.h"
#include "workflow/steps/loader.h"
#include "workflow/steps/step_variables.h"

#include <signal.h>
#include <string.h>

enum {
    DEFAULT_LIMIT_MS = 360 * 60 * 1000,
    CANCEL_LIMIT_MS = 5 * 60 * 1000,
};

typedef enum {
    PREPARING,
    RUNNING,
    CLOSING,
} Progress;

struct JxWorkflowJob {
    JxAgent *agent;
    const JxYaml *workflow, *node;
    char *title, *image, *refusal;
    json_t *contexts;
    JxLog *log;
    JxLegState job;
    JxSitePlan plan;

    Progress progress;
    JxLoader *loader;
    JxSource *next;
    JxStop stop;
    bool timed_out;
    JxFault fault; /* the job's own, apart from its steps' */
    json_t *outputs;

    JxSource *cancel_limit;
};

static char *mask(const JxWorkflowJob *leg, const char *text)
{
    return jx_masker_apply(jx_agent_settings(leg->agent)->masker, text);
}

static void leg_free(JxWorkflowJob *leg)
{
    JxLegState *job = &leg->job;
    g_clear_pointer(&job->top, jx_sequence_free);
    json_decref(job->env);
    g_ptr_array_unref(job->paths);
    g_string_free(job->summary, TRUE);
    g_hash_table_unref(job->copied_actions);
    g_free(job->default_shell);
    g_free(job->default_folder);
    g_free(job->lasting_fault.reason);
    jx_log_free(leg->log);
    json_decref(leg->plan.container);
    json_decref(leg->plan.services);
    json_decref(leg->contexts);
    json_decref(leg->outputs);
    g_free(leg->fault.reason);
    g_free(leg->title);
    g_free(leg->image);
    g_free(leg->refusal);
    g_free(leg);
}

/* NULL when the job has not failed. */
static const JxFault *fault_of(const JxWorkflowJob *leg)
{
    if (leg->stop && !leg->timed_out)
        return NULL;
    const JxFault *of_steps = leg->job.top ? &leg->job.top->fault : &leg->fault;
    const JxFault *faults[] = {leg->timed_out ? &leg->fault : of_steps, &leg->job.lasting_fault,
                               &leg->fault};
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        if (faults[i]->reason)
            return faults[i];
    }
    return NULL;
}

static void report(void *data)
{
    JxWorkflowJob *leg = data;
    const JxFault *fault = fault_of(leg);
    g_autofree char *reason = fault ? mask(leg, fault->reason) : NULL;
    g_autofree char *summary = mask(leg, leg->job.summary->str);
    JxWorkflowJobResult result = {.timed_out = leg->timed_out,
                                  .outputs = leg->outputs,
                                  .summary = summary,
                                  .has_own_masks = leg->job.has_own_masks};
    if (fault) {
        result.status = JX_STATUS_FAILURE;
        result.reason = reason;
        result.exit_code = fault->exit_code;
    } else if (leg->stop) {
        result.status = JX_STATUS_CANCELLED;
        result.reason = "it was cancelled";
        result.exit_code = JX_EXIT_SIGNAL + SIGINT;
    }
    jx_log_flush(leg->log);
    leg->job.events.done(&result, leg->job.data);
    leg_free(leg);
}

static void record_error(JxWorkflowJob *leg, const GError *error, int exit_code)
{
    jx_log_line(leg->log, "Error: %s", error->message);
    jx_fault_record(&leg->fault, exit_code, error->message);
}

/* `error` (or NULL) is why it could not get to its steps. */
static void close_leg(JxWorkflowJob *leg, const GError *error)
{
    if (error)
        record_error(leg, error, JX_EXIT_FAILURE);
    leg->progress = CLOSING;
    jx_time_limit_pause(&leg->job.timeout);
    jx_source_clear(&leg->cancel_limit);
    jx_source_clear(&leg->next);
    g_clear_pointer(&leg->loader, jx_loader_cancel);
    if (leg->job.site)
        jx_site_close(leg->job.site, fault_of(leg) != NULL, report, leg);
    else
        jx_after(&leg->next, 0, report, leg);
}

static void evaluate_outputs(JxWorkflowJob *leg)
{
    const JxYaml *outputs = jx_yaml_get(leg->node, "outputs");
    JxExprScope scope = jx_sequence_scope(leg->job.top, NULL);
    g_autoptr(GError) error = NULL;
    json_auto_t *values = jx_template_string_map(outputs, &scope, &error);
    if (!values)
        record_error(leg, error, 1);
    const char *name;
    json_t *value;
    json_object_foreach(values, name, value) {
        g_autofree char *masked = mask(leg, json_string_value(value));
        if (!g_str_equal(masked, json_string_value(value)))
            jx_log_notice(leg->log, "the output '%s' is dropped, since it holds a secret", name);
        else if (*masked)
            json_object_set(leg->outputs, name, value);
    }
}

static void on_stage_done(void *data)
{
    JxWorkflowJob *leg = data;
    JxSequence *top = leg->job.top;
    if (top->stage != JX_STAGE_POST) {
        jx_sequence_run(top, top->stage + 1, on_stage_done, leg);
        return;
    }
    evaluate_outputs(leg);
    close_leg(leg, NULL);
}

/* The entries of one `env` cannot see each other, so both are evaluated before either is set. */
static bool evaluate_env(JxWorkflowJob *leg, GError **error)
{
    JxLegState *job = &leg->job;
    jx_site_publish(job->site, job->top->contexts);
    JxExprScope scope = jx_sequence_scope(job->top, NULL);
    json_auto_t *outer = jx_template_string_map(jx_yaml_get(leg->workflow, "env"), &scope, error);
    json_auto_t *inner =
        outer ? jx_template_string_map(jx_yaml_get(leg->node, "env"), &scope, error) : NULL;
    json_object_update(job->env, outer);
    json_object_update(job->env, inner);
    json_object_update(job->env, (json_t *)jx_agent_settings(leg->agent)->env);
    return inner != NULL;
}

static char *evaluate_default(JxWorkflowJob *leg, const char *key, GError **error)
{
    const JxYaml *node = jx_yaml_get(jx_yaml_get(jx_yaml_get(leg->node, "defaults"), "run"), key);
    if (!node)
        node = jx_yaml_get(jx_yaml_get(jx_yaml_get(leg->workflow, "defaults"), "run"), key);
    JxExprScope scope = jx_sequence_scope(leg->job.top, NULL);
    return jx_template_string(node, &scope, error);
}

static void on_open(const GError *open_error, void *data)
{
    JxWorkflowJob *leg = data;
    JxLegState *job = &leg->job;
    g_autoptr(GError) error = NULL;
    /* Once more in a container, where github.workspace has become another path. */
    if (!open_error && (!job->site->view.container || evaluate_env(leg, &error)))
        job->default_shell = evaluate_default(leg, "shell", &error);
    if (job->default_shell)
        job->default_folder = evaluate_default(leg, "working-directory", &error);
    if (!job->default_folder) {
        close_leg(leg, open_error ? open_error : error);
        return;
    }
    leg->progress = RUNNING;
    jx_log_phase(leg->log, JX_PHASE_RUNNING);
    jx_sequence_run(job->top, JX_STAGE_PRE, on_stage_done, leg);
}

static bool may_need_node(const JxSequence *sequence)
{
    for (unsigned i = 0; i < sequence->steps->len; i++) {
        const JxStep *step = sequence->steps->pdata[i];
        if (step->uses && !step->builtin && step->uses->kind != JX_USES_IMAGE)
            return true;
    }
    return false;
}

static void on_loaded(const GError *load_error, void *data)
{
    JxWorkflowJob *leg = data;
    leg->loader = NULL;
    leg->plan.uses_actions = may_need_node(leg->job.top);
    g_autoptr(GError) error = NULL;
    if (load_error || !jx_site_open(leg->job.site, &leg->plan, on_open, leg, &error))
        close_leg(leg, load_error ? load_error : error);
}

static bool plan_site(JxWorkflowJob *leg, GError **error)
{
    JxSitePlan *plan = &leg->plan;
    JxExprScope scope = jx_sequence_scope(leg->job.top, NULL);
    json_auto_t *container = jx_template_expand(jx_yaml_get(leg->node, "container"), &scope, error);
    if (!container)
        return false;
    plan->container = jx_definition_of_container(container);
    if (!plan->container && leg->refusal)
        return jx_fail(error, JX_ERROR_INVALID, "%s", leg->refusal);
    plan->stands_for_host = !plan->container && leg->image;
    if (plan->stands_for_host)
        plan->container = json_pack("{ss}", "image", leg->image);
    plan->services = jx_template_expand(jx_yaml_get(leg->node, "services"), &scope, error);
    return plan->services &&
           jx_timeout_minutes(leg->node, &scope, &leg->job.timeout.limit_ms, error);
}

static void force(void *data)
{
    JxWorkflowJob *leg = data;
    jx_log_notice(leg->log, "the job is ended by force, five minutes after it was cancelled");
    jx_workflow_job_force(leg);
}

static void on_timeout(void *data)
{
    JxWorkflowJob *leg = data;
    g_autofree char *limit = jx_format_duration(leg->job.timeout.limit_ms);
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_TIMED_OUT, "the job timed out after %s", limit);
    record_error(leg, error, JX_EXIT_TIMEOUT);
    leg->timed_out = true;
    jx_workflow_job_cancel(leg);
}

static void on_phase(JxPhase phase, void *data)
{
    JxWorkflowJob *leg = data;
    if (phase == JX_PHASE_WAITING)
        jx_time_limit_pause(&leg->job.timeout);
    else if (!leg->stop && leg->progress != CLOSING)
        jx_time_limit_start(&leg->job.timeout);
}

/* The `container` cannot be evaluated until there is a workspace. */
static bool may_run_on_host(const JxWorkflowJob *leg)
{
    const JxYaml *container = jx_yaml_get(leg->node, "container");
    const char *image = jx_yaml_get_text(container, "image");
    image = image ? image : jx_yaml_text(container);
    return !leg->image && !leg->refusal && (!image || !*image || strstr(image, "${{"));
}

static void begin(void *data)
{
    JxWorkflowJob *leg = data;
    JxLegState *job = &leg->job;
    g_autoptr(GError) error = NULL;
    job->site = jx_site_new(leg->agent, leg->log, leg->title,
                            json_object_get(leg->contexts, "github"), may_run_on_host(leg), &error);
    if (job->site)
        job->top = jx_sequence_new(job, NULL, jx_yaml_get(leg->node, "steps"), leg->contexts);
    if (!job->site || !evaluate_env(leg, &error) || !plan_site(leg, &error)) {
        close_leg(leg, error);
        return;
    }
    jx_log_phase(leg->log, JX_PHASE_PREPARING);
    leg->loader = jx_load_sequence(job->top, on_loaded, leg);
}

JxWorkflowJob *jx_workflow_job_start(JxAgent *agent, const JxWorkflowJobRequest *request,
                                     const JxWorkflowJobEvents *events, void *data)
{
    JxWorkflowJob *leg = g_new(JxWorkflowJob, 1);
    *leg = (JxWorkflowJob){
        .agent = agent,
        .workflow = request->workflow,
        .node = request->job,
        .title = g_strdup(request->title),
        .image = g_strdup(request->image),
        .refusal = g_strdup(request->refusal),
        .contexts = json_copy(request->contexts),
        .log = jx_log_new(jx_agent_settings(agent)->masker, &events->observer, data),
        .outputs = json_object(),
    };
    leg->job = (JxLegState){
        .env = json_object(),
        .paths = g_ptr_array_new_with_free_func(g_free),
        .summary = g_string_new(NULL),
        .copied_actions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .timeout = {DEFAULT_LIMIT_MS, on_timeout, leg},
        .events = *events,
        .data = data,
    };
    json_t *github = json_copy(json_object_get(leg->contexts, "github"));
    json_object_set_new(github, "job", json_string(request->id));
    json_object_set_new(leg->contexts, "github", github);
    jx_log_watch_phases(leg->log, on_phase, leg);
    jx_after(&leg->next, 0, begin, leg);
    return leg;
}

/* From the loop, since stopping a step writes to the log. */
static void apply_stop(void *data)
{
    JxWorkflowJob *leg = data;
    if (leg->progress == RUNNING)
        jx_sequence_stop(leg->job.top, leg->stop);
    else
        close_leg(leg, NULL);
}

static void request_stop(JxWorkflowJob *leg, JxStop why)
{
    if (leg->progress == CLOSING || why <= leg->stop)
        return;
    leg->stop = why;
    jx_time_limit_reset(&leg->job.timeout);
    leg->job.timeout.limit_ms = 0;
    jx_after(&leg->next, 0, apply_stop, leg);
    if (why == JX_STOP_CANCEL)
        jx_after(&leg->cancel_limit, CANCEL_LIMIT_MS, force, leg);
}

void jx_workflow_job_cancel(JxWorkflowJob *leg)
{
    request_stop(leg, JX_STOP_CANCEL);
}

void jx_workflow_job_force(JxWorkflowJob *leg)
{
    request_stop(leg, JX_STOP_FORCE);
}

void jx_workflow_job_pause(JxWorkflowJob *leg, bool paused)
{
    leg->job.paused = paused;
    if (leg->job.execution)
        jx_execution_pause(leg->job.execution, paused);
}
