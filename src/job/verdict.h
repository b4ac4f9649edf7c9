/* Why a job ended as it did. */
#pragma once

#include "job/backend.h"

/* An error of this domain has the job's exit code as its code. */
#define JX_EXIT_ERROR jx_exit_error_quark()
GQuark jx_exit_error_quark(void);

/* An engine's refusal to start a container, with the exit code that the Docker CLI gives it. */
GError *jx_start_error(const char *message);

/* An attempt's end, owning its reason. */
typedef struct {
    JxAttemptEnd end;
    char *text;
    bool known;
} JxVerdict;

/* The first verdict stands: each of these does nothing once one is known. */
void jx_verdict_from_error(JxVerdict *verdict, const GError *error);
/* `request` made the container. `signal` is 0 unless it is known to have ended the job. */
void jx_verdict_from_exit(JxVerdict *verdict, const json_t *request, int code, int signal,
                          bool out_of_memory);
void jx_verdict_from_text(JxVerdict *verdict, int code, bool final, const char *reason);
void jx_verdict_clear(JxVerdict *verdict);
