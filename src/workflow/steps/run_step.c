/* `run` steps. */
#include "workflow/steps/launch.h"

#include "base/files.h"
#include "workflow/steps/step_shell.h"

/* The step's own value, else the job's default, which does not reach into a composite action. */
static char *setting(JxStep *step, const char *key, const char *job_default, GError **error)
{
    JxExprScope scope = jx_step_scope(step);
    g_autofree char *value = jx_template_string(jx_yaml_get(step->node, key), &scope, error);
    if (value && !*value && !step->sequence->caller)
        return g_strdup(job_default);
    return g_steal_pointer(&value);
}

static JxStepShell *choose_shell(JxStep *step, GError **error)
{
    const JxLegState *job = step->sequence->job;
    g_autofree char *name = setting(step, "shell", job->default_shell, error);
    if (!name)
        return NULL;
    const char *usual = job->site->bash_by_default ? "bash -e {0}" : "sh -e {0}";
    return jx_step_shell_parse(*name ? name : usual, error);
}

static char *choose_folder(JxStep *step, GError **error)
{
    const JxLegState *job = step->sequence->job;
    g_autofree char *folder = setting(step, "working-directory", job->default_folder, error);
    return folder ? g_canonicalize_filename(folder, job->site->view.workspace) : NULL;
}

/* Gives the file's path as the step sees it. */
static char *write_script(JxStep *step, const JxStepShell *shell, GError **error)
{
    const JxJobSite *site = jx_step_site(step);
    JxExprScope scope = jx_step_scope(step);
    g_autofree char *script = jx_template_string(jx_yaml_get(step->node, "run"), &scope, error);
    if (!script)
        return NULL;
    g_autofree char *text = jx_step_shell_script(
        shell, script, site->view.container ? NULL : site->workspace->programs);
    g_autofree char *name = g_strdup_printf("step_%u%s", step->serial, jx_step_shell_suffix(shell));
    JX_AUTO_FD int folder = jx_work_folder_open(site->workspace, site->workspace->temp, error);
    if (folder < 0 || !jx_work_folder_write(site->workspace, folder, name, text, error))
        return NULL;
    g_autofree char *path = g_build_filename(site->workspace->temp, name, NULL);
    return jx_view_inside(&site->view, path);
}

bool jx_run_script(JxStep *step, GError **error)
{
    g_autoptr(JxStepShell) shell = choose_shell(step, error);
    g_autofree char *folder = shell ? choose_folder(step, error) : NULL;
    g_autofree char *file = folder ? write_script(step, shell, error) : NULL;
    if (!file)
        return false;
    g_auto(GStrv) argv = jx_step_shell_command(shell, file);
    return jx_launch(step, &(JxLaunch){(const char *const *)argv, folder}, error);
}
