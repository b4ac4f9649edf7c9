#include "workflow/steps/run_step.h"

#include "workflow/model/step_shell.h"
#include "workflow/steps/step_process.h"

/* The job's `defaults` do not reach into a composite action. An empty `shell` counts as none, but
 * an empty `working-directory` is the workspace. */
bool jx_run_script(JxStep *step, GError **error)
{
    const JxRunningJob *job = step->job;
    const JxWorkFolder *folder = job->folder;
    bool has_defaults = !step->sequence->caller;
    JxExprScope scope = jx_step_scope(step);
    const JxYaml *directory_node = jx_yaml_get(step->node, "working-directory");
    g_autofree char *script = NULL, *own_shell = NULL, *own_directory = NULL;
    if (!(script = jx_template_string(jx_yaml_get(step->node, "run"), &scope, error)) ||
        !(own_shell = jx_template_string(jx_yaml_get(step->node, "shell"), &scope, error)) ||
        !(own_directory = jx_template_string(directory_node, &scope, error)))
        return false;

    const char *shell_line = *own_shell                            ? own_shell
                             : has_defaults && *job->default_shell ? job->default_shell
                             : job->has_bash                       ? "bash -e {0}"
                                                                   : "sh -e {0}";
    g_autoptr(JxStepShell) shell = jx_step_shell_parse(shell_line, error);
    if (!shell)
        return false;
    g_autofree char *text =
        jx_step_shell_script(shell, script, folder->mounts ? NULL : folder->paths.programs);
    g_autofree char *file = g_strdup_printf("%s/step_%u%s", folder->paths.temp, step->serial,
                                            jx_step_shell_suffix(shell));
    g_auto(GStrv) argv = jx_step_shell_command(shell, file);
    g_autofree char *given = jx_work_folder_without_alias(
        folder, directory_node || !has_defaults ? own_directory : job->default_folder);
    g_autofree char *directory = g_canonicalize_filename(given, folder->paths.workspace);
    return jx_work_folder_put(folder, file, text, error) &&
           jx_step_process_start(step, &(JxStepProcess){(const char *const *)argv, directory},
                                 error);
}
