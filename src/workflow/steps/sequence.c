/* The steps of a job or of a composite action, one after another. */
#include "workflow/steps/step.h"

#include "workflow/steps/prehash.h"

#include <string.h>

void jx_fault_record(JxFault *fault, int exit_code, const char *reason)
{
    if (!fault->reason)
        *fault = (JxFault){g_strdup(reason), exit_code};
}

/* The id, or "__run", "__run_2", "__actions_checkout"... `counts` has the names so far. */
static char *name_action(const JxYaml *node, json_t *counts)
{
    const char *id = jx_yaml_get_text(node, "id"), *uses = jx_yaml_get_text(node, "uses");
    if (id)
        return g_strdup(id);
    const char *base = !uses ? "run" : uses[0] == '.' ? "self" : jx_without_docker_scheme(uses);
    g_autofree char *name = g_strdup_printf("__%.*s", (int)strcspn(base, "@"), base);
    g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_", '_');

    json_int_t count = json_integer_value(json_object_get(counts, name)) + 1;
    json_object_set_new(counts, name, json_integer(count));
    return count == 1 ? g_steal_pointer(&name) : g_strdup_printf("%s_%d", name, (int)count);
}

JxSequence *jx_sequence_new(JxLegState *job, JxStep *caller, const JxYaml *steps, json_t *contexts)
{
    JxSequence *sequence = g_new(JxSequence, 1);
    *sequence = (JxSequence){
        .job = job,
        .caller = caller,
        .steps = g_ptr_array_new_with_free_func((GDestroyNotify)jx_step_free),
        .posts = g_ptr_array_new(),
        .contexts = json_copy(contexts),
    };
    json_object_set_new(sequence->contexts, "github",
                        json_copy(json_object_get(contexts, "github")));
    json_object_set_new(sequence->contexts, "steps", json_object());

    json_auto_t *counts = json_object();
    for (unsigned i = 0; i < jx_yaml_length(steps); i++) {
        const JxYaml *node = jx_yaml_item(steps, i);
        g_ptr_array_add(sequence->steps, jx_step_new(sequence, node, i, name_action(node, counts)));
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
    g_free(sequence->fault.reason);
    g_free(sequence);
}

JxExprScope jx_sequence_scope(JxSequence *sequence, json_t *env)
{
    const JxLegState *job = sequence->job;
    json_t *merged = json_object_size(env) ? json_copy(job->env) : json_incref(job->env);
    if (json_object_size(env))
        json_object_update(merged, env);
    json_object_set_new(sequence->contexts, "env", merged);

    /* The main steps of a composite action follow its own status. */
    const JxSequence *judged = sequence->stage == JX_STAGE_MAIN ? sequence : job->top;
    return (JxExprScope){
        .contexts = sequence->contexts,
        .success = judged->status == JX_STATUS_SUCCESS,
        .failure = judged->status == JX_STATUS_FAILURE,
        .cancelled = job->top->status == JX_STATUS_CANCELLED,
        .env_keeps_case = true,
        .hash_files = jx_prehash_get,
        .data = sequence->job,
    };
}

/* A cancel overrules a failure, and a failure a success. */
static void worsen(JxSequence *sequence, JxStatus status)
{
    sequence->status = MAX(sequence->status, status);
    if (!sequence->caller && status != JX_STATUS_SUCCESS) {
        const char *word = sequence->status == JX_STATUS_FAILURE ? "failure" : "cancelled";
        json_object_set_new(sequence->job->site->context, "status", json_string(word));
    }
}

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
    sequence->current = sequence->halted ? NULL : next_step(sequence);
    if (sequence->current)
        jx_step_start(sequence->current, sequence->stage);
    else
        sequence->done(sequence->data);
}

void jx_sequence_run(JxSequence *sequence, JxStage stage, JxCallback done, void *data)
{
    sequence->stage = stage;
    sequence->next = 0;
    sequence->done = done;
    sequence->data = data;
    if (sequence->caller) {
        sequence->status = JX_STATUS_SUCCESS;
        sequence->halted = false;
        g_clear_pointer(&sequence->fault.reason, g_free);
    }
    jx_after(&sequence->advance, 0, advance, sequence);
}

void jx_sequence_report(JxSequence *sequence, JxStatus status, const JxFault *fault)
{
    worsen(sequence, status);
    if (status == JX_STATUS_FAILURE)
        jx_fault_record(&sequence->fault, fault->exit_code, fault->reason);
    advance(sequence);
}

void jx_sequence_stop(JxSequence *sequence, JxStop why)
{
    if (why != JX_STOP_TIMEOUT)
        worsen(sequence, JX_STATUS_CANCELLED);
    sequence->halted |= why != JX_STOP_CANCEL;
    JxStep *step = sequence->current;
    if (!step || !step->running)
        return;
    bool goes_on = false;
    if (why == JX_STOP_CANCEL && !sequence->job->awaits_user)
        jx_step_condition(step, &goes_on, NULL);
    if (!goes_on)
        jx_step_stop(step, why);
}
