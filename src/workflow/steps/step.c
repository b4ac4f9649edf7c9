#include "workflow/steps/step.h"

#include "base/units.h"

/* The tree */

/* Its id, or "__run", "__run_2", "__actions_checkout"... `counts` has the names so far. */
static char *id_of(const JxYaml *node, json_t *counts)
{
    const char *id = jx_yaml_get_text(node, "id"), *text = jx_yaml_get_text(node, "uses");
    if (id)
        return g_strdup(id);
    g_autoptr(JxUses) uses = text ? jx_uses_parse(text, NULL) : NULL;
    const char *base = !uses                         ? "run"
                       : uses->kind == JX_USES_LOCAL ? "self"
                       : uses->kind == JX_USES_SELF  ? "selfRepository"
                       : uses->kind == JX_USES_IMAGE ? uses->path
                                                     : uses->repository;
    g_autofree char *name = g_strconcat("__", base, NULL);
    g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_", '_');

    json_int_t count = json_integer_value(json_object_get(counts, name)) + 1;
    json_object_set_new(counts, name, json_integer(count));
    return count == 1 ? g_steal_pointer(&name) : g_strdup_printf("%s_%d", name, (int)count);
}

static void clear_stage(JxStep *step)
{
    g_clear_pointer(&step->name, g_free);
    g_clear_pointer(&step->env, json_decref);
    g_clear_pointer(&step->inputs, json_decref);
    g_clear_pointer(&step->outputs, json_decref);
    g_clear_pointer(&step->failure.reason, g_free);
}

static void step_free(void *data)
{
    g_autofree JxStep *step = data;
    clear_stage(step);
    g_clear_pointer(&step->body, jx_sequence_free);
    jx_action_free(step->action);
    jx_uses_free(step->uses);
    json_decref(step->saved_state);
    g_free(step->number);
    g_free(step->id);
    g_free(step->folder);
    g_free(step->image);
}

JxSequence *jx_sequence_new(JxRunningJob *job, JxStep *caller, const JxYaml *steps,
                            json_t *contexts)
{
    JxSequence *sequence = g_new(JxSequence, 1);
    *sequence = (JxSequence){
        .job = job,
        .caller = caller,
        .steps = g_ptr_array_new_with_free_func(step_free),
        .posts = g_ptr_array_new(),
        .contexts = json_copy(contexts),
    };
    jx_json_set(sequence->contexts, "github", json_copy(json_object_get(contexts, "github")));
    jx_json_set(sequence->contexts, "steps", json_object());

    json_auto_t *counts = json_object();
    for (unsigned i = 0; i < jx_yaml_length(steps); i++) {
        JxStep *step = g_new(JxStep, 1);
        *step = (JxStep){
            .job = job,
            .sequence = sequence,
            .node = jx_yaml_item(steps, i),
            .number =
                g_strdup_printf("%s%s%u", caller ? caller->number : "", caller ? "." : "", i + 1),
            .id = id_of(jx_yaml_item(steps, i), counts),
            .saved_state = json_object(),
        };
        g_ptr_array_add(sequence->steps, step);
    }
    job->step_count += sequence->steps->len;
    return sequence;
}

void jx_sequence_free(JxSequence *sequence)
{
    jx_source_clear(&sequence->advance);
    g_ptr_array_unref(sequence->steps);
    g_ptr_array_unref(sequence->posts);
    json_decref(sequence->contexts);
    g_free(sequence->failure.reason);
    g_free(sequence);
}

/* Expressions */

JxExprScope jx_sequence_scope(JxSequence *sequence, json_t *env)
{
    const JxRunningJob *job = sequence->job;
    json_t *merged = json_object_size(env) ? json_copy(job->env) : json_incref(job->env);
    if (json_object_size(env))
        json_object_update(merged, env);
    json_object_set_new(sequence->contexts, "env", merged);

    const JxSequence *of_job = sequence;
    while (of_job->caller)
        of_job = of_job->caller->sequence;
    /* The main steps of a composite action follow its own status. */
    JxStatus status = (sequence->stage == JX_STAGE_MAIN ? sequence : of_job)->status;
    return (JxExprScope){
        .contexts = sequence->contexts,
        .success = status == JX_STATUS_SUCCESS,
        .failure = status == JX_STATUS_FAILURE,
        .cancelled = of_job->status == JX_STATUS_CANCELLED,
        .env_keeps_case = true,
        .hash_files = jx_digests_get,
        .data = job->digests,
    };
}

JxExprScope jx_step_scope(JxStep *step)
{
    return jx_sequence_scope(step->sequence, step->env);
}

bool jx_step_continues_on_error(JxStep *step, GError **error)
{
    bool continues = false;
    JxExprScope scope = jx_step_scope(step);
    jx_template_boolean(jx_yaml_get(step->node, "continue-on-error"), &scope, &continues, error);
    return continues;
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

static void note_token(const JxContextUse *use, void *found)
{
    bool is_secret = g_ascii_strcasecmp(use->path[0], "secrets") == 0;
    if (use->path[1] && (is_secret || g_ascii_strcasecmp(use->path[0], "github") == 0))
        *(bool *)found |= !g_ascii_strcasecmp(use->path[1], is_secret ? "GITHUB_TOKEN" : "token");
}

bool jx_reads_token(const JxYaml *node)
{
    bool found = false;
    jx_template_check(node, &(JxTemplateCheck){.reference = note_token, .data = &found});
    return found;
}

/* Stages */

void jx_step_enter_stage(JxStep *step, JxStage stage)
{
    clear_stage(step);
    step->stage = stage;
    step->serial = ++step->job->stage_count;
    step->outputs = json_object();
    step->stop = JX_STOP_NONE;
    step->is_passed_over = false;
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

const JxYaml *jx_step_condition(const JxStep *step)
{
    if (step->stage == JX_STAGE_MAIN)
        return jx_yaml_get(step->node, "if");
    const char *key = step->stage == JX_STAGE_PRE ? "pre-if" : "post-if";
    return step->action ? jx_yaml_get(step->action->runs, key) : NULL;
}

void jx_step_store(json_t *values, const char *name, json_t *value)
{
    /* An object keeps the order in which its keys were added. */
    json_object_del(values, name);
    json_object_set(values, name, value);
}

static void on_timeout(void *data)
{
    JxStep *step = data;
    g_autofree char *limit = jx_format_duration(step->timeout.limit_ms);
    g_clear_pointer(&step->failure.reason, g_free);
    jx_step_fail(step, JX_EXIT_TIMEOUT, "timed out after %s", limit);
    jx_step_stop(step, JX_STOP_TIMEOUT);
}

void jx_step_start_timeout(JxStep *step)
{
    /* The job's time-out cancels the job, which a step such as an always() one outlasts. */
    JxStep *caller = step->sequence->caller;
    bool may_outlast =
        step->stage != JX_STAGE_MAIN || jx_condition_calls_status(jx_step_condition(step));
    jx_time_limit_reset(&step->timeout);
    step->timeout = (JxTimeLimit){step->timeout.limit_ms, on_timeout, step,
                                  caller        ? &caller->timeout
                                  : may_outlast ? NULL
                                                : &step->job->timeout};
    jx_time_limit_start(&step->timeout);
}

void jx_step_fail(JxStep *step, int exit_code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *reason = g_strdup_printf("step %s (%s) %s", step->number, step->name, text);
    jx_job_log_line(step->job->log, "Error: %s", reason);
    jx_failure_record(&step->failure, exit_code, reason);
}

void jx_step_stop(JxStep *step, JxStop why)
{
    if (step->state == JX_STEP_IDLE)
        return;
    step->stop = MAX(step->stop, why);
    if (step->interrupt)
        step->interrupt(step->work);
}

static void cancel_worker(void *step)
{
    jx_worker_cancel(&((JxStep *)step)->worker);
    jx_step_end(step, NULL);
}

void jx_step_use_worker(JxStep *step)
{
    step->interrupt = cancel_worker;
    step->work = step;
}

void jx_step_end(JxStep *step, const GError *error)
{
    step->state = JX_STEP_IDLE;
    step->interrupt = NULL;
    jx_time_limit_reset(&step->timeout);
    if (error)
        jx_step_fail(step, 1, "failed: %s", error->message);
    step->ended(step);
}
