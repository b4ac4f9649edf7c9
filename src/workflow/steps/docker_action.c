/* Docker actions. Each stage has a container of its own, whose supervisor starts the image's
 * entrypoint: the variables, and so the secrets, are never shown to the engine. */
#include "workflow/steps/launch.h"

#include "base/files.h"
#include "sandbox/sandbox.h"
#include "spec/image_config.h"
#include "workflow/steps/container_spec.h"
#include "workflow/steps/step_shell.h"
#include "workflow/steps/step_variables.h"

#include <string.h>

typedef struct {
    JxWatched watched;
    JxStep *step;
    const JxTarget *engine;
    JxMapping mounts[6];
    JxView view;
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
    jx_log_phase(action->watched.log, JX_PHASE_RUNNING);
    g_auto(GStrv) argv = jx_image_command(action->sandbox->image, action->command);
    JxLaunch launch = {
        .argv = (const char *const *)argv,
        .folder = action->view.workspace,
        .sandbox = action->sandbox,
        .variables = action->variables,
        .ended = finish,
        .data = action,
    };
    g_autoptr(GError) error = NULL;
    if (*argv)
        jx_launch(action->step, &launch, &error);
    else
        jx_fail(&error, JX_ERROR_INVALID, "the image has no command; give `args` or `entrypoint`");
    if (error)
        fail(action, error);
}

static bool open_container(Action *action, const char *image, GError **error)
{
    const JxJobSite *site = jx_step_site(action->step);
    /* The engine would follow a link that an earlier container has put in a folder's place. */
    for (size_t i = 1; i < action->view.paths.count; i++) {
        JX_AUTO_FD int folder =
            jx_work_folder_open(site->workspace, action->mounts[i].outside, error);
        if (folder < 0)
            return false;
    }
    json_auto_t *definition = json_pack("{ss}", "image", image);
    action->spec =
        jx_step_container_spec(site, definition, &action->view, action->variables, error);
    if (!action->spec)
        return false;
    jx_site_add_hosts(site, action->spec);
    JxSandboxRequest request = {JX_TARGET_DOCKER, JX_USE_MANY, action->spec, site->record};
    action->sandbox = jx_sandbox_open(jx_agent_settings(site->agent)->targets, &request,
                                      &jx_container_observer, on_container, action);
    return true;
}

static void on_build_output(const char *text, void *data)
{
    jx_log_write(((Action *)data)->watched.log, text, strlen(text));
}

static void on_built(const char *image, const GError *build_error, void *data)
{
    Action *action = data;
    jx_log_flush(action->watched.log);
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
    const char *named = step->action ? jx_yaml_get_text(runs_of(step), "image") : "Dockerfile";
    if (step->uses->kind == JX_USES_IMAGE)
        return open_container(action, step->uses->path, error);
    if (jx_without_docker_scheme(named) != named)
        return open_container(action, jx_without_docker_scheme(named), error);
    if (step->image)
        return open_container(action, step->image, error);
    g_autofree char *dockerfile = g_canonicalize_filename(named, step->folder);
    const JxJobSite *site = jx_step_site(step);
    g_autofree char *context = g_path_get_dirname(dockerfile);
    if (site->view.container && !jx_work_folder_confine(site->workspace, context, error))
        return false;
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
    g_auto(GStrv) words = jx_split_words(line && !listed ? line : "");
    jx_json_set(action->command, "Cmd", jx_json_from_strv((const char *const *)words));
    for (size_t i = 0; i < jx_yaml_length(listed); i++) {
        g_autofree char *word = jx_template_string(jx_yaml_item(listed, i), scope, error);
        if (!word)
            return false;
        jx_json_append(action->command, "Cmd", json_string(word));
    }
    return true;
}

/* Paths of the job's own site become those of this container. */
static void move_paths(const Action *action)
{
    const char *name;
    json_t *value;
    json_object_foreach(action->variables, name, value) {
        if (!json_is_string(value))
            continue;
        g_autofree char *outside =
            jx_path_map_outside(&jx_step_site(action->step)->view.paths, json_string_value(value));
        g_autofree char *inside =
            jx_view_inside(&action->view, outside ? outside : json_string_value(value));
        json_object_set_new(action->variables, name, jx_json_text(inside));
    }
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

bool jx_run_docker(JxStep *step, GError **error)
{
    const JxJobSite *site = jx_step_site(step);
    JxWorkFolder *workspace = site->workspace;
    Action *action = g_new(Action, 1);
    *action = (Action){
        .watched = {site->log},
        .step = step,
        .engine = jx_site_engine(site, error),
        .mounts =
            {
                {"/__w", workspace->root},
                {"/github/workspace", workspace->work},
                {"/github/home", workspace->home},
                {"/github/workflow", workspace->event_folder},
                {"/github/runner_temp", workspace->temp},
                {"/github/file_commands", workspace->command_files},
            },
        .view = {"/github/workspace",
                 "/github/home",
                 NULL,
                 {action->mounts, G_N_ELEMENTS(action->mounts)}},
    };
    if (!action->engine || !jx_work_folder_share(workspace, error) || !evaluate(action, error) ||
        !get_image(action, error)) {
        action_free(action);
        return false;
    }
    step->interrupt = finish;
    step->work = action;
    return true;
}
