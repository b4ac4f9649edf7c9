/* The files through which a step speaks to its job: GITHUB_ENV, GITHUB_OUTPUT and the rest. */
#pragma once

#include "workflow/steps/step.h"

typedef enum {
    JX_FILE_ENV,
    JX_FILE_OUTPUT,
    JX_FILE_STATE,
    JX_FILE_PATH,
    JX_FILE_SUMMARY,
    JX_FILE_COUNT,
} JxCommandFile;

/* Its key in the github context. */
const char *jx_command_file_key(JxCommandFile file);
/* On this machine, for the stage that runs. */
char *jx_command_file_path(const JxStep *step, JxCommandFile file);

/* Makes them, empty. */
bool jx_command_files_create(const JxStep *step, GError **error);
/* Applies them to the step and its job, and removes them. A bad one fails the step. */
void jx_command_files_apply(JxStep *step);
void jx_command_files_discard(const JxStep *step);

/* What a line of GITHUB_ENV or GITHUB_PATH does. */
void jx_leg_state_set_env(JxLegState *job, const char *name, const char *value);
void jx_leg_state_add_path(JxLegState *job, const char *folder);
