/* `uses` steps: their inputs and post stages, and the composite and built-in kinds. */
#include "workflow/steps/loader.h"

#include "base/text.h"
#include "workflow/steps/prehash.h"
#include "workflow/steps/step_variables.h"

static bool is_docker(const JxStep *step)
{
    return !step->builtin && (!step->action || step->action->kind == JX_ACTION_DOCKER);
}

static const JxYaml *declared_inputs(const JxStep *step)
{
    return step->action ? step->action->inputs : NULL;
}

/* An unknown or deprecated input is only a warning on GitHub too. */
static void warn_of_inputs(const JxStep *step)
{
    const JxYaml *declared = declared_inputs(step);
    JxLog *log = jx_step_site(step)->log;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < jx_yaml_length(declared); i++) {
        const char *name = declared->keys[i]->text;
        const char *deprecation = jx_yaml_get_text(declared->items[i], "deprecationMessage");
        if (deprecation && jx_expr_member(step->inputs, name))
            jx_log_line(log, "Warning: the input '%s' is deprecated: %s", name, deprecation);
        g_ptr_array_add(names, (char *)name);
    }
    if (step->builtin)
        jx_builtin_list_inputs(step->builtin, names);
    if (is_docker(step)) {
        g_ptr_array_add(names, "args");
        g_ptr_array_add(names, "entrypoint");
    }
    g_ptr_array_add(names, NULL);

    const char *given;
    json_t *value;
    json_object_foreach(step->inputs, given, value) {
        const char *const *name = (const char *const *)names->pdata;
        while (*name && g_ascii_strcasecmp(*name, given))
            name++;
        if (*name)
            continue;
        g_autofree char *hint = jx_suggestion(given, (const char *const *)names->pdata);
        jx_log_line(log, "Warning: the action has no input '%s'%s", given, hint);
    }
}

static bool evaluate_inputs(JxStep *step, GError **error)
{
    JxExprScope scope = jx_step_scope(step);
    step->inputs = jx_template_string_map(jx_yaml_get(step->node, "with"), &scope, error);
    if (!step->inputs)
        return false;
    /* With no manifest, as for docker://, any input is welcome. */
    if (step->stage == JX_STAGE_MAIN && (step->action || step->builtin))
        warn_of_inputs(step);

    const JxYaml *declared = declared_inputs(step);
    for (size_t i = 0; i < jx_yaml_length(declared); i++) {
        const char *name = declared->keys[i]->text;
        if (jx_expr_member(step->inputs, name))
            continue;
        g_autofree char *value =
            jx_template_string(jx_yaml_get(declared->items[i], "default"), &scope, error);
        if (!value)
            return false;
        json_object_set_new(step->inputs, name, json_string(value));
    }
    return true;
}

/* The post stage of a step inside a composite action runs in the post stage of its caller. */
static void queue_post(JxStep *step)
{
    for (; step && !step->post_queued; step = step->sequence->caller) {
        step->post_queued = true;
        g_ptr_array_add(step->sequence->posts, step);
    }
}

static bool evaluate_outputs(JxStep *step, GError **error)
{
    const JxYaml *declared = step->action->outputs;
    JxExprScope scope = jx_sequence_scope(step->body, step->env);
    for (size_t i = 0; i < jx_yaml_length(declared); i++) {
        g_autofree char *value =
            jx_template_string(jx_yaml_get(declared->items[i], "value"), &scope, error);
        if (!value)
            return false;
        json_object_set_new(step->outputs, declared->keys[i]->text, json_string(value));
    }
    return true;
}

static void on_body_done(void *data)
{
    JxStep *step = data;
    const JxFault *fault = &step->body->fault;
    if (fault->reason)
        jx_fault_record(&step->fault, fault->exit_code, fault->reason);
    g_autoptr(GError) error = NULL;
    if (step->stage == JX_STAGE_MAIN)
        evaluate_outputs(step, &error);
    jx_step_end(step, error);
}

static void stop_body(void *data)
{
    const JxStep *step = data;
    jx_sequence_stop(step->body, step->stop);
}

static void run_composite(JxStep *step)
{
    jx_site_publish(jx_step_site(step), step->body->contexts);
    json_object_set(step->body->contexts, "inputs", step->inputs);
    step->interrupt = stop_body;
    step->work = step;
    jx_sequence_run(step->body, step->stage, on_body_done, step);
}

static void on_builtin_line(const char *line, void *data)
{
    jx_log_line(jx_step_site(data)->log, "%s", line);
}

static void on_builtin_done(const json_t *outputs, const json_t *state, const GError *error,
                            void *data)
{
    JxStep *step = data;
    json_object_update(step->outputs, (json_t *)outputs);
    json_object_update(step->state, (json_t *)state);
    jx_step_end(step, error);
}

static void run_builtin(JxStep *step)
{
    static const JxBuiltinEvents events = {on_builtin_line, on_builtin_done};
    const JxJobSite *site = jx_step_site(step);
    JxBuiltinCall call = {
        .ref = step->uses->ref,
        .post = step->stage == JX_STAGE_POST,
        .inputs = step->inputs,
        .state = step->state,
        .github = json_object_get(step->sequence->contexts, "github"),
        .files = site->files,
        .workspace = site->view.workspace,
        .home = site->view.home,
    };
    step->interrupt = jx_step_stop_worker;
    step->work = step;
    jx_builtin_start(&step->worker, jx_agent_settings(site->agent)->folders, step->builtin, &call,
                     &events, step);
}

static bool run_with_inputs(JxStep *step, GError **error)
{
    if (!evaluate_inputs(step, error))
        return false;
    if (jx_step_has_stage(step, JX_STAGE_POST))
        queue_post(step);
    if (step->builtin)
        run_builtin(step);
    else if (step->body)
        run_composite(step);
    else
        return is_docker(step) ? jx_run_docker(step, error) : jx_run_node(step, error);
    return true;
}

static void on_defaults_hashed(void *data)
{
    g_autoptr(GError) error = NULL;
    if (!run_with_inputs(data, &error))
        jx_step_end(data, error);
}

static bool run_loaded(JxStep *step, GError **error)
{
    return jx_prehash_defaults(step, on_defaults_hashed) || run_with_inputs(step, error);
}

static void on_loaded(const GError *load_error, void *data)
{
    JxStep *step = data;
    step->interrupt = NULL;
    if (!load_error && jx_step_has_stage(step, JX_STAGE_PRE))
        jx_log_line(jx_step_site(step)->log, "Warning: the pre stage of a local action is not run");
    g_autoptr(GError) error = NULL;
    if (load_error || !run_loaded(step, &error))
        jx_step_end(step, load_error ? load_error : error);
}

static void stop_loading(void *data)
{
    JxStep *step = data;
    jx_loader_cancel(step->loader);
    jx_step_end(step, NULL);
}

bool jx_run_action(JxStep *step, GError **error)
{
    if (step->uses->kind != JX_USES_LOCAL || step->stage != JX_STAGE_MAIN)
        return run_loaded(step, error);
    step->loader = jx_load_local(step, on_loaded, step);
    step->interrupt = stop_loading;
    step->work = step;
    return true;
}
