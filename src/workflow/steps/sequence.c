/* A step's stage, from top to bottom: its `env` and condition, its work, and its outcome. */
#include "workflow/steps/sequence.h"

#include "base/text.h"
#include "workflow/steps/action_loader.h"
#include "workflow/steps/docker_action.h"
#include "workflow/steps/node_action.h"
#include "workflow/steps/run_step.h"
#include "workflow/steps/step_variables.h"
#include "workflow/steps/uses_step.h"

#include <string.h>

enum {
    MAX_DEFAULT_NAME = 60
};

static const char *const STATUS_WORDS[] = {"success", "failure", "cancelled"};

static void start_step(JxStep *step);
static void begin_work(JxStep *step);
static void on_work_ended(JxStep *step);
static void conclude(JxStep *step, const char *outcome, const char *conclusion);

/* The sequence */

static JxStep *next_step(JxSequence *sequence)
{
    GPtrArray *posts = sequence->posts;
    if (sequence->stage == JX_STAGE_POST)
        return posts->len ? g_ptr_array_steal_index(posts, posts->len - 1) : NULL;
    while (sequence->next < sequence->steps->len) {
        JxStep *step = sequence->steps->pdata[sequence->next++];
        if (jx_step_has_stage(step, sequence->stage))
            return step;
    }
    return NULL;
}

static void advance(void *data)
{
    JxSequence *sequence = data;
    sequence->current = sequence->is_halted ? NULL : next_step(sequence);
    if (sequence->current)
        start_step(sequence->current);
    else
        sequence->done(sequence->data);
}

static void set_status(JxSequence *sequence, JxStatus status)
{
    sequence->status = status;
    json_t *word = json_string(STATUS_WORDS[status]);
    if (sequence->caller)
        jx_json_set(sequence->contexts, "github.action_status", word);
    else
        jx_json_set(sequence->job->context, "status", word);
}

void jx_sequence_run(JxSequence *sequence, JxStage stage, JxCallback done, void *data)
{
    sequence->stage = stage;
    sequence->next = 0;
    sequence->done = done;
    sequence->data = data;
    if (sequence->caller) {
        set_status(sequence, JX_STATUS_SUCCESS);
        sequence->is_halted = false;
        g_clear_pointer(&sequence->failure.reason, g_free);
    }
    jx_after(&sequence->advance, 0, advance, sequence);
}

bool jx_sequence_start_failed(JxSequence *sequence, int exit_code, const char *reason)
{
    bool may_run = false;
    for (unsigned i = 0; !may_run && i < sequence->steps->len; i++) {
        const JxStep *step = sequence->steps->pdata[i];
        may_run = jx_condition_calls_status(jx_yaml_get(step->node, "if"));
    }
    if (may_run) {
        set_status(sequence, JX_STATUS_FAILURE);
        jx_failure_record(&sequence->failure, exit_code, reason);
    }
    return may_run;
}

/* GitHub's runner implies no success() for a pre or post stage. A built-in action's has it. */
static bool test_condition(JxStep *step, GError **error)
{
    const JxYaml *condition = jx_step_condition(step);
    JxExprScope scope = jx_step_scope(step);
    if (step->stage != JX_STAGE_MAIN && !step->builtin && !jx_condition_calls_status(condition))
        scope.success = true;
    bool holds = false;
    return jx_condition_test(condition, &scope, &holds, error) && holds;
}

void jx_sequence_stop(JxSequence *sequence, JxStop why)
{
    if (why != JX_STOP_TIMEOUT)
        set_status(sequence, JX_STATUS_CANCELLED);
    sequence->is_halted |= why != JX_STOP_CANCEL;
    JxStep *step = sequence->current;
    if (step && step->state != JX_STEP_IDLE &&
        (why != JX_STOP_CANCEL || step->job->is_in_debug_shell || !test_condition(step, NULL)))
        jx_step_stop(step, why);
}

/* Whether a step runs */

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
    JxExprScope scope = jx_step_scope(step);
    g_autofree char *name = jx_template_string(jx_yaml_get(step->node, "name"), &scope, NULL);
    if (!name || !*name) {
        g_free(name);
        name = default_name(step);
    }
    /* Masked first: a secret with a line break in it would not be found afterwards. */
    g_autofree char *masked = jx_masker_apply(step->job->settings->masker, name);
    g_autofree char *printable = jx_printable(masked);
    return g_strconcat(PREFIXES[step->stage], printable, NULL);
}

static bool evaluate_env(JxStep *step, GError **error)
{
    const JxStep *caller = step->sequence->caller;
    json_decref(step->env);
    step->env = caller ? json_copy(caller->env) : json_object();
    JxExprScope scope = jx_step_scope(step);
    json_auto_t *own = jx_template_string_map(jx_yaml_get(step->node, "env"), &scope, error);
    return own && json_object_update(step->env, own) == 0;
}

static void skip(JxStep *step)
{
    const JxYaml *condition = jx_step_condition(step);
    const JxExprScope scope = jx_step_scope(step);
    bool by_status = !scope.success && !jx_condition_calls_status(condition);
    const char *why = !by_status && jx_yaml_text(condition) ? "its condition is false"
                      : scope.failure                       ? "an earlier step failed"
                                                            : "the job is cancelled";
    if (step->stage == JX_STAGE_MAIN)
        jx_job_log_line(step->job->log, "--- Step %s is skipped: %s", step->number, why);
    conclude(step, "skipped", "skipped");
}

/* An error in `env` or `if` fails a step of the job at once, whatever its continue-on-error says.
 * Inside a composite action, the runner tests the condition in spite of a bad `env`, and gives the
 * whole action up after a bad condition. */
static void decide(JxStep *step)
{
    bool is_nested = step->sequence->caller != NULL;
    g_autoptr(GError) env_error = NULL, error = NULL;
    bool runs = (evaluate_env(step, is_nested ? &env_error : &error) || is_nested) &&
                test_condition(step, &error);
    if (!runs && !error) {
        skip(step);
        return;
    }
    step->name = display_name(step);
    if (error) {
        step->sequence->is_halted |= is_nested;
        jx_step_fail(step, 1, "failed: %s", error->message);
        conclude(step, "failure", "failure");
        return;
    }
    jx_job_log_line(step->job->log, "--- Step %s: %s", step->number, step->name);
    if (env_error)
        jx_step_fail(step, 1, "failed: %s", env_error->message);
    begin_work(step);
}

/* Only for the calls of hashFiles(). The other keys count once the condition is known to hold. */
static void evaluate_keys(void *data)
{
    JxStep *step = data;
    evaluate_env(step, NULL);
    bool runs = test_condition(step, NULL) && !jx_digests_are_missing(step->job->digests);
    JxExprScope scope = jx_step_scope(step);
    for (size_t i = 0; runs && i < step->node->count; i++)
        json_decref(jx_template_expand(step->node->items[i], &scope, NULL));
}

static void on_keys_hashed(const GError *error, void *data)
{
    JxStep *step = data;
    step->state = JX_STEP_IDLE;
    step->interrupt = NULL;
    if (!error) {
        decide(step);
        return;
    }
    step->name = default_name(step);
    jx_step_end(step, error);
}

static void hash_keys(void *data)
{
    JxStep *step = data;
    if (step->stop) {
        jx_step_end(step, NULL);
        return;
    }
    if (step->job->sandbox->files_error) {
        on_keys_hashed(step->job->sandbox->files_error, step);
        return;
    }
    jx_step_use_worker(step);
    jx_digests_prepare(step->job->digests, &step->worker, evaluate_keys, on_keys_hashed, step);
}

static void start_step(JxStep *step)
{
    jx_step_enter_stage(step, step->sequence->stage);
    step->ended = on_work_ended;
    jx_digests_forget(step->job->digests);
    jx_step_set_contexts(step);
    if (!jx_may_hash_files(step->node)) {
        decide(step);
        return;
    }
    step->state = JX_STEP_HASHING;
    jx_sandbox_assign_files(step->job->sandbox, JX_OWNED_BY_CALLER, hash_keys, step);
}

/* A step's work */

static void on_body_done(void *data)
{
    JxStep *step = data;
    const JxFailure *failure = &step->body->failure;
    if (failure->reason)
        jx_failure_record(&step->failure, failure->exit_code, failure->reason);
    const JxYaml *declared = step->stage == JX_STAGE_MAIN ? step->action->outputs : NULL;
    JxExprScope scope = jx_sequence_scope(step->body, step->env);
    g_autoptr(GError) error = NULL;
    for (size_t i = 0; !error && i < jx_yaml_length(declared); i++) {
        const JxYaml *node = jx_yaml_get(declared->items[i], "value");
        g_autofree char *value = node ? jx_template_string(node, &scope, &error) : NULL;
        if (value)
            json_object_set_new(step->outputs, declared->keys[i]->text, json_string(value));
    }
    jx_step_end(step, error);
}

static void stop_body(void *data)
{
    const JxStep *step = data;
    jx_sequence_stop(step->body, step->stop);
}

static bool run_composite(JxStep *step, GError **error)
{
    jx_running_job_set_contexts(step->job, step->body->contexts);
    json_object_set(step->body->contexts, "inputs", step->inputs);
    step->interrupt = stop_body;
    step->work = step;
    jx_sequence_run(step->body, step->stage, on_body_done, step);
    return true;
}

static void run_action(const GError *hash_error, void *data)
{
    JxStep *step = data;
    step->interrupt = NULL;
    g_autoptr(GError) error = NULL;
    if (hash_error || !jx_step_evaluate_inputs(step, &error)) {
        jx_step_end(step, hash_error ? hash_error : error);
        return;
    }
    /* The post stage of a step inside a composite action runs in the post stage of its caller. */
    JxStep *due = jx_step_has_stage(step, JX_STAGE_POST) ? step : NULL;
    for (; due && !due->is_post_queued; due = due->sequence->caller) {
        due->is_post_queued = true;
        g_ptr_array_add(due->sequence->posts, due);
    }
    bool (*run)(JxStep *, GError **) = step->builtin                    ? jx_run_builtin
                                       : step->body                     ? run_composite
                                       : jx_step_is_docker_action(step) ? jx_run_docker_action
                                                                        : jx_run_node_action;
    if (!run(step, &error))
        jx_step_end(step, error);
}

/* Only for the calls of hashFiles(). */
static void evaluate_defaults(void *data)
{
    JxStep *step = data;
    const JxYaml *declared = step->action ? step->action->inputs : NULL;
    JxExprScope scope = jx_step_scope(step);
    for (size_t i = 0; i < jx_yaml_length(declared); i++) {
        const JxYaml *preset = jx_yaml_get(declared->items[i], "default");
        if (jx_may_hash_files(preset) &&
            !jx_yaml_get(jx_yaml_get(step->node, "with"), declared->keys[i]->text))
            json_decref(jx_template_expand(preset, &scope, NULL));
    }
}

static void hash_defaults(JxStep *step)
{
    jx_step_use_worker(step);
    jx_digests_prepare(step->job->digests, &step->worker, evaluate_defaults, run_action, step);
}

static void on_local_action_loaded(const GError *error, void *data)
{
    JxStep *step = data;
    if (error) {
        jx_step_end(step, error);
        return;
    }
    if (jx_step_has_stage(step, JX_STAGE_PRE))
        jx_job_log_line(step->job->log, "Warning: the pre stage of a local action is not run");
    hash_defaults(step);
}

static void do_work(void *data)
{
    JxStep *step = data;
    if (step->stop || step->job->sandbox->files_error) {
        jx_step_end(step, step->job->sandbox->files_error);
        return;
    }
    g_autoptr(GError) error = NULL;
    JxExprScope scope = jx_step_scope(step);
    if (!jx_timeout_minutes(step->node, &scope, &step->timeout.limit_ms, &error))
        jx_job_log_line(step->job->log, "Error: %s; the step runs with no time-out of its own",
                        error->message);
    g_clear_error(&error);
    jx_step_start_timeout(step);
    jx_step_set_action_contexts(step);
    if (!step->uses) {
        if (!jx_run_script(step, &error))
            jx_step_end(step, error);
    } else if (step->uses->kind == JX_USES_LOCAL && step->stage == JX_STAGE_MAIN) {
        jx_load_local_action(step, on_local_action_loaded);
    } else {
        hash_defaults(step);
    }
}

static void begin_work(JxStep *step)
{
    const JxRunningJob *job = step->job;
    jx_job_log_flush(job->log);
    job->events.step(step->name, job->data);
    step->state = JX_STEP_WORKING;
    bool works_here = step->builtin || (step->uses && job->is_in_pod);
    jx_sandbox_assign_files(job->sandbox, works_here ? JX_OWNED_BY_CALLER : JX_OWNED_BY_SANDBOX,
                            do_work, step);
}

/* A step's outcome */

/* Names of outputs and of saved state ignore case, so of two spellings the later one stays. */
static void drop_older_spellings(json_t *values)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *name;
    json_t *value;
    json_object_foreach(values, name, value) {
        char *folded = g_utf8_strup(name, -1);
        const char *older = g_hash_table_lookup(seen, folded);
        if (older)
            json_object_del(values, older);
        g_hash_table_insert(seen, folded, (char *)name);
    }
}

static void conclude(JxStep *step, const char *outcome, const char *conclusion)
{
    JxSequence *sequence = step->sequence;
    jx_digests_forget(step->job->digests);
    drop_older_spellings(step->outputs);
    drop_older_spellings(step->saved_state);
    if (jx_yaml_get(step->node, "id") && step->stage == JX_STAGE_MAIN)
        json_object_set_new(json_object_get(sequence->contexts, "steps"), step->id,
                            json_pack("{sO ss ss}", "outputs", step->outputs, "outcome", outcome,
                                      "conclusion", conclusion));
    if (g_str_equal(conclusion, "cancelled")) {
        set_status(sequence, JX_STATUS_CANCELLED);
    } else if (step->failure.reason) {
        set_status(sequence, MAX(sequence->status, JX_STATUS_FAILURE));
        jx_failure_record(&sequence->failure, step->failure.exit_code, step->failure.reason);
    }
    jx_job_log_flush(step->job->log);
    /* From the next turn of the loop, so that a long row of steps does not deepen the stack. */
    jx_after(&sequence->advance, 0, advance, sequence);
}

static bool lacks_token(const JxStep *step)
{
    if (step->body || *jx_json_string(step->sequence->contexts, "github.token"))
        return false;
    bool reads = step->job->env_reads_token;
    for (; step && !reads; step = step->sequence->caller)
        reads =
            jx_reads_token(step->node) || (step->action && jx_reads_token(step->action->inputs));
    return reads;
}

static void conclude_failure(JxStep *step)
{
    JxRunningJob *job = step->job;
    if (lacks_token(step))
        jx_job_log_notice(job->log,
                          "step %s reads github.token, which is empty. To give it one, put a token "
                          "in the variable GITHUB_TOKEN (`gh auth token` prints yours), and add "
                          "--secret GITHUB_TOKEN",
                          step->number);
    g_autoptr(GError) error = NULL;
    bool continues = step->is_passed_over || jx_step_continues_on_error(step, &error);
    if (error)
        jx_step_fail(step, 1, "failed: %s", error->message);
    if (step->is_passed_over)
        jx_failure_record(&job->lasting_failure, step->failure.exit_code, step->failure.reason);
    else if (continues)
        jx_job_log_line(job->log, "The job goes on: the step has continue-on-error.");
    if (continues)
        g_clear_pointer(&step->failure.reason, g_free);
    conclude(step, "failure", continues ? "success" : "failure");
}

static void on_work_ended(JxStep *step)
{
    /* Only the step whose own time ran out has failed; the steps inside it are cancelled. */
    if (step->stop && !(step->stop == JX_STOP_TIMEOUT && step->failure.reason)) {
        jx_job_log_line(step->job->log, "Step %s was cancelled.", step->number);
        conclude(step, "cancelled", "cancelled");
    } else if (step->failure.reason) {
        conclude_failure(step);
    } else {
        conclude(step, "success", "success");
    }
}
