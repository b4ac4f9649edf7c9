/* One stage of one step: its env, condition, name and time-out, and then its outcome. */
#include "workflow/steps/step.h"

#include "base/text.h"
#include "base/units.h"
#include "workflow/steps/prehash.h"
#include "workflow/steps/step_variables.h"

#include <string.h>

enum {
    MAX_DEFAULT_NAME = 60
};

JxStep *jx_step_new(JxSequence *sequence, const JxYaml *node, unsigned index, char *action_name)
{
    const JxStep *caller = sequence->caller;
    JxStep *step = g_new(JxStep, 1);
    *step = (JxStep){
        .sequence = sequence,
        .node = node,
        .number =
            g_strdup_printf("%s%s%u", caller ? caller->number : "", caller ? "." : "", index + 1),
        .action_name = action_name,
        .state = json_object(),
    };
    return step;
}

static void clear_stage(JxStep *step)
{
    g_clear_pointer(&step->name, g_free);
    g_clear_pointer(&step->env, json_decref);
    g_clear_pointer(&step->inputs, json_decref);
    g_clear_pointer(&step->outputs, json_decref);
    g_clear_pointer(&step->fault.reason, g_free);
    step->stop = JX_STOP_NONE;
    step->went_on = false;
}

void jx_step_free(JxStep *step)
{
    clear_stage(step);
    g_clear_pointer(&step->body, jx_sequence_free);
    g_clear_pointer(&step->action, jx_action_free);
    g_clear_pointer(&step->uses, jx_uses_free);
    json_decref(step->state);
    g_free(step->number);
    g_free(step->action_name);
    g_free(step->folder);
    g_free(step->image);
    g_free(step);
}

JxJobSite *jx_step_site(const JxStep *step)
{
    return step->sequence->job->site;
}

JxExprScope jx_step_scope(JxStep *step)
{
    return jx_sequence_scope(step->sequence, step->env);
}

bool jx_step_has_stage(const JxStep *step, JxStage stage)
{
    if (stage == JX_STAGE_MAIN)
        return true;
    bool pre = stage == JX_STAGE_PRE;
    if (step->builtin)
        return !pre && jx_builtin_has_post(step->builtin);
    if (step->body) {
        /* A composite action's post stage is queued by the steps inside it. */
        bool any = false;
        for (unsigned i = 0; pre && !any && i < step->body->steps->len; i++)
            any = jx_step_has_stage(step->body->steps->pdata[i], stage);
        return any;
    }
    const JxYaml *runs = step->action ? step->action->runs : NULL;
    return jx_yaml_get_text(runs, pre ? "pre" : "post") ||
           jx_yaml_get_text(runs, pre ? "pre-entrypoint" : "post-entrypoint");
}

static const JxYaml *condition_node(const JxStep *step)
{
    if (step->stage == JX_STAGE_MAIN)
        return jx_yaml_get(step->node, "if");
    const char *key = step->stage == JX_STAGE_PRE ? "pre-if" : "post-if";
    return step->action ? jx_yaml_get(step->action->runs, key) : NULL;
}

bool jx_step_condition(JxStep *step, bool *truth, GError **error)
{
    const JxYaml *node = condition_node(step);
    if (!node && step->stage != JX_STAGE_MAIN && !step->builtin) {
        *truth = true;
        return true;
    }
    JxExprScope scope = jx_step_scope(step);
    return jx_condition_test(node, &scope, truth, error);
}

/* "Run make test": the script's first plain words, which hold no value that it will mask. */
static char *default_name(const JxStep *step)
{
    const char *uses = jx_yaml_get_text(step->node, "uses");
    if (uses)
        return g_strconcat("Run ", uses, NULL);
    const char *script = jx_yaml_get_text(step->node, "run");
    script = script ? script + strspn(script, " \t\r\n") : "";
    size_t length = strspn(script, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS " ./_-");
    return g_strchomp(g_strdup_printf("Run %.*s", (int)MIN(length, MAX_DEFAULT_NAME), script));
}

static char *display_name(JxStep *step)
{
    static const char *const PREFIXES[] = {"Pre ", "", "Post "};
    const JxYaml *node = jx_yaml_get(step->node, "name");
    JxExprScope scope = jx_step_scope(step);
    g_autofree char *name = jx_template_string(node, &scope, NULL);
    if (!name || !*name) {
        g_free(name);
        name = default_name(step);
    }
    /* Masked first: a secret with a line break in it would not be found afterwards. */
    const JxAgentSettings *settings = jx_agent_settings(jx_step_site(step)->agent);
    g_autofree char *masked = jx_masker_apply(settings->masker, name);
    g_autofree char *printable = jx_printable(masked);
    return g_strconcat(PREFIXES[step->stage], printable, NULL);
}

void jx_step_fail(JxStep *step, int exit_code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *reason = g_strdup_printf("step %s (%s) %s", step->number, step->name, text);
    jx_log_line(jx_step_site(step)->log, "Error: %s", reason);
    jx_fault_record(&step->fault, exit_code, reason);
}

static bool continues_on_error(JxStep *step, GError **error)
{
    bool continues = false;
    JxExprScope scope = jx_step_scope(step);
    jx_template_boolean(jx_yaml_get(step->node, "continue-on-error"), &scope, &continues, error);
    return continues;
}

bool jx_step_is_excused(JxStep *step)
{
    while (step && !continues_on_error(step, NULL))
        step = step->sequence->caller;
    return step != NULL;
}

static void record(JxStep *step, const char *outcome, const char *conclusion)
{
    const char *id = jx_yaml_get_text(step->node, "id");
    if (id && step->stage == JX_STAGE_MAIN)
        json_object_set_new(json_object_get(step->sequence->contexts, "steps"), id,
                            json_pack("{sO ss ss}", "outputs", step->outputs, "outcome", outcome,
                                      "conclusion", conclusion));
}

static void report(void *data)
{
    JxStep *step = data;
    bool cancelled = step->stop == JX_STOP_CANCEL || step->stop == JX_STOP_FORCE;
    JxStatus status = step->fault.reason ? JX_STATUS_FAILURE : JX_STATUS_SUCCESS;
    jx_sequence_report(step->sequence, cancelled ? JX_STATUS_CANCELLED : status, &step->fault);
}

/* From the next turn of the loop, so that a long row of steps does not deepen the stack. */
static void conclude(JxStep *step, const char *outcome, const char *conclusion)
{
    g_clear_pointer(&step->sequence->job->digests, json_decref);
    record(step, outcome, conclusion);
    jx_log_flush(jx_step_site(step)->log);
    jx_after(&step->ending, 0, report, step);
}

static void conclude_failure(JxStep *step)
{
    g_autoptr(GError) error = NULL;
    if (step->went_on)
        jx_fault_record(&step->sequence->job->lasting_fault, step->fault.exit_code,
                        step->fault.reason);
    bool excused = step->went_on || continues_on_error(step, &error);
    if (error)
        jx_step_fail(step, 1, "failed: %s", error->message);
    if (excused && !step->went_on)
        jx_log_line(jx_step_site(step)->log, "The job goes on: the step has continue-on-error.");
    if (excused)
        g_clear_pointer(&step->fault.reason, g_free);
    conclude(step, "failure", excused ? "success" : "failure");
}

void jx_step_end(JxStep *step, const GError *error)
{
    step->running = false;
    step->interrupt = NULL;
    g_clear_pointer(&step->sequence->job->digests, json_decref);
    jx_time_limit_reset(&step->timeout);
    if (error)
        jx_step_fail(step, 1, "failed: %s", error->message);

    /* Only the step whose own time ran out has a fault for it; those inside it are cancelled. */
    if (step->stop == JX_STOP_TIMEOUT && !step->fault.reason)
        step->stop = JX_STOP_CANCEL;
    if (step->stop == JX_STOP_CANCEL || step->stop == JX_STOP_FORCE) {
        jx_log_line(jx_step_site(step)->log, "Step %s was cancelled.", step->number);
        conclude(step, "cancelled", "cancelled");
    } else if (step->fault.reason) {
        conclude_failure(step);
    } else {
        conclude(step, "success", "success");
    }
}

void jx_step_stop(JxStep *step, JxStop why)
{
    if (!step->running)
        return;
    step->stop = MAX(step->stop, why);
    if (step->interrupt)
        step->interrupt(step->work);
}

void jx_step_stop_worker(void *step)
{
    jx_worker_cancel(&((JxStep *)step)->worker);
    jx_step_end(step, NULL);
}

static void on_timeout(void *data)
{
    JxStep *step = data;
    g_autofree char *limit = jx_format_duration(step->timeout.limit_ms);
    g_clear_pointer(&step->fault.reason, g_free);
    jx_step_fail(step, JX_EXIT_TIMEOUT, "timed out after %s", limit);
    jx_step_stop(step, JX_STOP_TIMEOUT);
}

void jx_step_reset(JxStep *step)
{
    g_clear_pointer(&step->fault.reason, g_free);
    step->stop = JX_STOP_NONE;
    step->timeout.expired = on_timeout;
    step->timeout.data = step;
    /* The job's time-out cancels the job, which a step such as an always() one outlasts. */
    JxStep *caller = step->sequence->caller;
    bool may_outlast =
        step->stage != JX_STAGE_MAIN || jx_condition_calls_status(condition_node(step));
    step->timeout.outer =
        caller ? &caller->timeout : (may_outlast ? NULL : &step->sequence->job->timeout);
    jx_time_limit_reset(&step->timeout);
    jx_time_limit_start(&step->timeout);
}

bool jx_timeout_minutes(const JxYaml *owner, const JxExprScope *scope, gint64 *milliseconds,
                        GError **error)
{
    const double year = 365 * 24 * 60;
    const JxYaml *node = jx_yaml_get(owner, "timeout-minutes");
    double minutes = 0;
    if (!jx_template_number(node, scope, &minutes, error))
        return false;
    if (minutes < 0)
        return jx_fail_at(error, node->at, "timeout-minutes cannot be negative");
    if (minutes > 0)
        *milliseconds = MAX((gint64)(MIN(minutes, year) * 60000), 1);
    return true;
}

static bool evaluate_env(JxStep *step, GError **error)
{
    const JxStep *caller = step->sequence->caller;
    step->env = caller ? json_copy(caller->env) : json_object();
    JxExprScope scope = jx_step_scope(step);
    json_auto_t *own = jx_template_string_map(jx_yaml_get(step->node, "env"), &scope, error);
    return own && json_object_update(step->env, own) == 0;
}

static void skip(JxStep *step)
{
    JxLog *log = jx_step_site(step)->log;
    const char *condition = jx_yaml_text(condition_node(step));
    const JxExprScope scope = jx_step_scope(step);
    bool by_status = !scope.success && !jx_condition_calls_status(condition_node(step));
    const char *why = !by_status && condition ? "its condition is false"
                      : scope.failure         ? "an earlier step failed"
                                              : "the job is cancelled";
    if (step->stage == JX_STAGE_MAIN)
        jx_log_line(log, "--- Step %s is skipped: %s", step->number, why);
    conclude(step, "skipped", "skipped");
}

static void do_work(void *data)
{
    JxStep *step = data;
    g_autoptr(GError) error = NULL;
    JxExprScope scope = jx_step_scope(step);
    bool started =
        !step->stop && jx_timeout_minutes(step->node, &scope, &step->timeout.limit_ms, &error);
    if (started) {
        jx_step_reset(step);
        started = jx_yaml_get(step->node, "uses") ? jx_run_action(step, &error)
                                                  : jx_run_script(step, &error);
    }
    if (!started)
        jx_step_end(step, error);
}

static void begin(JxStep *step)
{
    const JxLegState *job = step->sequence->job;
    jx_log_line(job->site->log, "--- Step %s: %s", step->number, step->name);
    jx_log_flush(job->site->log);
    if (job->events.step)
        job->events.step(step->name, job->data);
    step->running = true;
    jx_sandbox_assign_files(job->site->sandbox,
                            step->builtin ? JX_OWNED_BY_CALLER : JX_OWNED_BY_SANDBOX, do_work,
                            step);
}

bool jx_step_is_wanted(JxStep *step, GError **error)
{
    bool wanted = false;
    return evaluate_env(step, error) && jx_step_condition(step, &wanted, error) && wanted;
}

void jx_step_decide(JxStep *step)
{
    g_autoptr(GError) error = NULL;
    if (!jx_step_is_wanted(step, &error) && !error) {
        skip(step);
        return;
    }
    step->name = display_name(step);
    if (error) {
        jx_step_fail(step, 1, "failed: %s", error->message);
        conclude(step, "failure", "failure");
    } else {
        begin(step);
    }
}

void jx_step_start(JxStep *step, JxStage stage)
{
    JxLegState *job = step->sequence->job;
    clear_stage(step);
    step->stage = stage;
    step->serial = ++job->stage_count;
    step->outputs = json_object();
    g_clear_pointer(&job->digests, json_decref);
    jx_step_publish(step);
    if (!jx_prehash_start(step))
        jx_step_decide(step);
}
