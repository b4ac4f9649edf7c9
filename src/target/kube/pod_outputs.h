/* The outputs of a job that runs on for --resume wait in its pod's status. They may hold secrets,
 * which only jobexec can mask, and whoever may list pods can read a status. So the supervisor
 * encrypts them with a pad that it gets from the Job's Secret. We make that pad again from the
 * spec's resume_key, since we may not read Secrets. */
#pragma once

#include "spec/spec.h"

/* The part of the spec's resume_key that may be shown; NULL if it has none. */
char *jx_resume_label(const JxSpec *spec);

/* `attempt` is the Job's, so that no pad is used twice. JX_POD_OUTPUTS_SIZE bytes. */
GBytes *jx_outputs_pad(const JxSpec *spec, const char *attempt);
/* `text` is JxPodSummary.outputs. */
GBytes *jx_outputs_decrypt(const JxSpec *spec, const char *attempt, const char *text);
