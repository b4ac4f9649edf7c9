#include "workflow/steps/docker_action.h"

#include "spec/image_config.h"
#include "workflow/model/command_line.h"
#include "workflow/steps/container_spec.h"
#include "workflow/steps/step_process.h"
#include "workflow/steps/step_variables.h"

#include <string.h>

typedef struct {
    JxSandboxOwner owner;
    JxStep *step;
    const JxTarget *engine;
    JxPathMap *mounts;
    json_t *command; /* Entrypoint and Cmd, where they are given in place of the image's own */
    json_t *variables;

    JxImageBuild *build;
    JxSpec *spec;
    JxSandbox *sandbox;
} Action;

static const JxYaml *runs_of(const JxStep *step)
{
    return step->action ? step->action->runs : NULL;
}

static void action_free(Action *action)
{
    g_clear_pointer(&action->spec, jx_spec_free);
    g_clear_pointer(&action->mounts, jx_path_map_free);
    json_decref(action->command);
    json_decref(action->variables);
    g_free(action);
}

static void on_closed(const JxProcessEnd *end, void *data)
{
    JxStep *step = ((Action *)data)->step;
    action_free(data);
    jx_step_end(step, NULL);
}

static void finish(void *data)
{
    Action *action = data;
    action->step->interrupt = NULL;
    jx_time_limit_reset(&action->step->timeout);
    action->engine->ops->cancel_build(&action->build);
    if (action->sandbox)
        jx_sandbox_close(action->sandbox, on_closed, action);
    else
        on_closed(NULL, action);
}

static void fail(Action *action, const GError *error)
{
    jx_step_fail(action->step, JX_EXIT_FAILURE, "failed: %s", error->message);
    finish(action);
}

static void on_container(const GError *open_error, void *data)
{
    Action *action = data;
    if (open_error) {
        fail(action, open_error);
        return;
    }
    jx_running_job_set_phase(action->step->job, JX_PHASE_RUNNING);
    g_auto(GStrv) argv = jx_image_command(action->sandbox->image, action->command);
    JxStepProcess process = {
        .argv = (const char *const *)argv,
        .folder = JX_ACTION_WORKSPACE,
        .sandbox = action->sandbox,
        .mounts = action->mounts,
        .variables = action->variables,
        .ended = finish,
        .data = action,
    };
    g_autoptr(GError) error = NULL;
    if (*argv)
        jx_step_process_start(action->step, &process, &error);
    else
        jx_fail(&error, JX_ERROR_INVALID, "the image has no command; give `args` or `entrypoint`");
    if (error)
        fail(action, error);
}

static bool open_container(Action *action, const char *image, GError **error)
{
    action->spec = jx_action_container_spec(action->step->job, image, action->mounts, error);
    if (action->spec)
        action->sandbox = jx_running_job_open(
            &action->owner, (JxSandboxRequest){JX_TARGET_DOCKER, JX_USE_MANY, action->spec},
            on_container);
    return action->spec != NULL;
}

static void on_build_output(const char *text, void *data)
{
    jx_job_log_write(((Action *)data)->step->job->log, text, strlen(text));
}

static void on_built(const char *image, const GError *build_error, void *data)
{
    Action *action = data;
    jx_job_log_flush(action->step->job->log);
    action->step->image = g_strdup(image);
    g_autoptr(GError) error = NULL;
    if (build_error)
        jx_fail(&error, JX_ERROR_FAILED, "cannot build the action's image: %s",
                build_error->message);
    if (error || !open_container(action, image, &error))
        fail(action, error);
}

static bool get_image(Action *action, GError **error)
{
    const JxStep *step = action->step;
    const char *named = step->action ? jx_yaml_get_text(runs_of(step), "image") : step->dockerfile;
    if (step->uses->kind == JX_USES_IMAGE)
        return open_container(action, step->uses->path, error);
    if (jx_without_docker_scheme(named) != named)
        return open_container(action, jx_without_docker_scheme(named), error);
    if (step->image)
        return open_container(action, step->image, error);
    g_autofree char *path = g_canonicalize_filename(named, step->folder);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *context = jx_work_folder_locate(step->job->folder, folder, error);
    if (!context)
        return false;
    g_autofree char *dockerfile = g_strconcat(context, strrchr(path, '/'), NULL);
    action->engine->ops->build_image(&action->build, action->engine->self, dockerfile,
                                     &(JxBuildEvents){on_build_output, on_built}, action);
    return true;
}

static bool choose_command(Action *action, const JxExprScope *scope, GError **error)
{
    static const char *const KEYS[] = {"pre-entrypoint", "entrypoint", "post-entrypoint"};
    const JxStep *step = action->step;
    const char *entrypoint = jx_yaml_get_text(runs_of(step), KEYS[step->stage]);
    if (!entrypoint || !*entrypoint)
        entrypoint = json_string_value(jx_expr_member(step->inputs, "entrypoint"));
    action->command = json_object();
    if (entrypoint && *entrypoint)
        jx_json_append(action->command, "Entrypoint", json_string(entrypoint));

    const JxYaml *listed = jx_yaml_get(runs_of(step), "args");
    const char *line = json_string_value(jx_expr_member(step->inputs, "args"));
    g_auto(GStrv) words = jx_split_command_line(line && !listed ? line : "");
    jx_json_set(action->command, "Cmd", jx_json_from_strv((const char *const *)words));
    for (size_t i = 0; i < jx_yaml_length(listed); i++) {
        g_autofree char *word = jx_template_string(jx_yaml_item(listed, i), scope, error);
        if (!word)
            return false;
        jx_json_append(action->command, "Cmd", json_string(word));
    }
    return true;
}

/* A path of the job's steps becomes one of this container, and HOME is always its own. */
static void move_paths(const Action *action)
{
    const char *name;
    json_t *value;
    json_object_foreach(action->variables, name, value) {
        if (!json_is_string(value))
            continue;
        g_autofree char *outside =
            jx_work_folder_outside(action->step->job->folder, json_string_value(value));
        g_autofree char *inside = jx_path_map_inside(action->mounts, outside);
        json_object_set_new(action->variables, name, jx_json_text(inside ? inside : outside));
    }
    json_object_del(action->variables, "HOME");
}

static bool evaluate(Action *action, GError **error)
{
    JxStep *step = action->step;
    JxExprScope scope = jx_step_scope(step);
    json_auto_t *contexts = json_copy(scope.contexts);
    json_object_set(contexts, "inputs", step->inputs);
    scope.contexts = contexts;
    json_auto_t *env = jx_template_string_map(jx_yaml_get(runs_of(step), "env"), &scope, error);
    if (!env)
        return false;
    action->variables = jx_step_variables(step);
    json_object_update_missing(action->variables, env);
    move_paths(action);
    return choose_command(action, &scope, error);
}

bool jx_run_docker_action(JxStep *step, GError **error)
{
    if (step->job->is_in_pod)
        return jx_fail(error, JX_ERROR_INVALID,
                       "a Docker action cannot run in a pod; run its command in a `run` step, or "
                       "leave out --cluster");
    Action *action = g_new(Action, 1);
    *action = (Action){{step->job}, step, jx_running_job_engine(step->job, error)};
    if (action->engine)
        action->mounts = jx_work_folder_action_mounts(step->job->folder, error);
    if (!action->mounts || !evaluate(action, error) || !get_image(action, error)) {
        action_free(action);
        return false;
    }
    step->interrupt = finish;
    step->work = action;
    return true;
}
