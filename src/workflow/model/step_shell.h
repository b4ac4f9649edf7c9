/* The `shell` of a `run` step: how its script is written, and what runs it. */
#pragma once

#include "base/error.h"
#include "yaml/yaml.h"

/* The `defaults.run` that counts in a job, or NULL. The job's replaces all of the workflow's. */
const JxYaml *jx_run_defaults(const JxYaml *workflow, const JxYaml *job);

typedef struct JxStepShell JxStepShell;

/* `text` is the name of a known shell, or a command line with {0} for the script's file. */
JxStepShell *jx_step_shell_parse(const char *text, GError **error);
void jx_step_shell_free(JxStepShell *shell);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxStepShell, jx_step_shell_free)

/* What the file's name ends with: ".sh", or "". */
const char *jx_step_shell_suffix(const JxStepShell *shell);
/* The content of the file. A login shell's profile may set PATH anew, so its script starts by
 * putting the folder `programs` (or NULL) back. */
char *jx_step_shell_script(const JxStepShell *shell, const char *script, const char *programs);
char **jx_step_shell_command(const JxStepShell *shell, const char *file);
