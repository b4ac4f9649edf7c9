/* The files through which a step speaks to its job: GITHUB_ENV, GITHUB_OUTPUT and the rest. */
#pragma once

#include "workflow/steps/step.h"

/* Sets the paths for the step's present stage in its github context. */
void jx_command_files_name(const JxStep *step);
/* Makes the files, empty. */
bool jx_command_files_create(const JxStep *step, GError **error);
/* For a job in a pod, before they are applied. */
void jx_command_files_bring(const JxStep *step, JxDone done, void *data);
/* Applies them to the step and its job, and removes them. A bad one fails the step. */
void jx_command_files_apply(JxStep *step);
void jx_command_files_discard(const JxStep *step);
