#include "workflow/steps/uses_step.h"

#include "base/text.h"

bool jx_step_is_docker_action(const JxStep *step)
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
    JxJobLog *log = step->job->log;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < jx_yaml_length(declared); i++) {
        const char *name = declared->keys[i]->text;
        const char *deprecation = jx_yaml_get_text(declared->items[i], "deprecationMessage");
        if (deprecation && jx_expr_member(step->inputs, name))
            jx_job_log_line(log, "Warning: the input '%s' is deprecated: %s", name, deprecation);
        g_ptr_array_add(names, (char *)name);
    }
    if (step->builtin)
        jx_builtin_list_inputs(step->builtin, names);
    if (jx_step_is_docker_action(step)) {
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
        jx_job_log_line(log, "Warning: the action has no input '%s'%s", given, hint);
    }
}

bool jx_step_evaluate_inputs(JxStep *step, GError **error)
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

static void on_builtin_line(const char *line, void *data)
{
    jx_job_log_line(((JxStep *)data)->job->log, "%s", line);
}

static void on_builtin_done(const json_t *outputs, const json_t *state, const GError *error,
                            void *data)
{
    JxStep *step = data;
    json_object_update(step->outputs, (json_t *)outputs);
    json_object_update(step->saved_state, (json_t *)state);
    jx_step_end(step, error);
}

bool jx_run_builtin(JxStep *step, GError **error)
{
    static const JxBuiltinEvents events = {on_builtin_line, on_builtin_done};
    const JxRunningJob *job = step->job;
    const JxWorkFolder *folder = job->folder;
    json_auto_t *github = json_copy(json_object_get(step->sequence->contexts, "github"));
    json_object_update(github, job->for_builtins);
    const char *name;
    json_t *value;
    json_object_foreach(step->inputs, name, value) {
        g_autofree char *text = jx_work_folder_without_alias(folder, json_string_value(value));
        json_object_set_new(step->inputs, name, jx_json_text(text));
    }
    JxBuiltinCall call = {
        .ref = step->uses->ref,
        .post = step->stage == JX_STAGE_POST,
        .inputs = step->inputs,
        .state = step->saved_state,
        .github = github,
        .files = folder->files,
        .workspace = folder->paths.workspace,
        .home = folder->paths.home,
    };
    jx_step_use_worker(step);
    jx_builtin_start(&step->worker, job->settings->folders, step->builtin, &call, &events, step);
    return true;
}
