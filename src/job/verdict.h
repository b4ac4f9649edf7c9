/* Why a process ended as it did, in words and as an exit code. */
#pragma once

#include "session/process.h"

typedef struct {
    int exit_code; /* as `jobexec run` returns it; never 0 if an outsider stopped the process */
    char *reason;  /* what the code alone does not say, or NULL */
    char *grace_notice; /* a sentence if the grace period ran out; else NULL */
    JxStopCause stopped_by;
    bool final;          /* another attempt cannot help */
    bool lost;           /* the status is unknown */
    GBytes *output_file; /* see JxProcessEnd */
} JxVerdict;

/* `subject` is "the job" or "the step". `settings` made the container, or is NULL. */
JxVerdict jx_verdict_of(const JxProcessEnd *end, const char *subject, const json_t *settings,
                        gint64 grace_ms);
/* For a job that this error has kept from starting. */
JxVerdict jx_verdict_of_error(const GError *error);
void jx_verdict_clear(JxVerdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxVerdict, jx_verdict_clear)
