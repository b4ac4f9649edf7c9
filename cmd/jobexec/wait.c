/* `jobexec wait`: waits for jobs, and gives their exit code. */
#include "command.h"

#include "record/history.h"
#include "session/session.h"

#include <stdio.h>
#include <stdlib.h>

static int exit_code_of(const JxSummary *job)
{
    if (jx_summary_state(job) == JX_STATE_SUCCESS)
        return 0;
    /* A job that was skipped, or cancelled before it ran, has no code of its own. */
    int code = (int)MIN(jx_summary_number(job, JX_FIELD_EXIT_CODE), 255);
    return code ? code : EXIT_FAILURE;
}

static int run(const JxArguments *arguments, GError **error)
{
    g_autoptr(JxHistory) history = jx_history_new();
    if (!jx_history_find_all(history, arguments->operands, error))
        return JX_EXIT_FAILURE;
    int first_code = 0;
    for (char **id = arguments->operands; *id; id++) {
        const JxSummary *job = jx_history_await(history, *id, error);
        if (!job)
            return JX_EXIT_FAILURE;
        int code = exit_code_of(job);
        if (code && job->of[JX_FIELD_REASON])
            fprintf(stderr, "jobexec: %s: %s\n", *id, job->of[JX_FIELD_REASON]);
        first_code = first_code ? first_code : code;
    }
    return first_code;
}

const JxCommand jx_command_wait = {
    .name = "wait",
    .summary = "Wait for jobs, and return their exit code",
    .usage = "wait ID[/JOB]...",
    .description = "Returns when all of the jobs have ended. The exit code is the first of theirs "
                   "that is not 0, and 125 for an unknown id. Interrupting it leaves the jobs "
                   "alone.",
    .example = "jobexec wait $(jobexec submit lease -- make test)",
    .run = run,
};
