/* `jobexec cancel`: asks the owners of jobs to stop them, and waits until they have. */
#include "command.h"

#include "base/owner.h"
#include "record/cancel_socket.h"
#include "record/history.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* An owner that is just starting or ending does not listen. */
    ATTEMPTS = 100,
    RETRY_US = 20 * 1000,
};

static bool ask_owner(JxHistory *history, const char *id, GError **error)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const JxSummary *job = jx_history_find(history, id, error);
        if (!job || jx_summary_has_ended(job))
            return job != NULL;
        bool is_sent = jx_send_cancel(id);
        /* The owner may be suspended. */
        pid_t owner = job->of[JX_FIELD_OWNER] ? jx_owner_pid(job->of[JX_FIELD_OWNER]) : 0;
        if (owner)
            kill(owner, SIGCONT);
        if (is_sent)
            return true;
        g_usleep(RETRY_US);
    }
    return jx_fail(error, JX_ERROR_UNREACHABLE,
                   "cannot reach %s: cancel it on the machine, and in the container, where it was "
                   "started",
                   id);
}

static int run(const JxArguments *arguments, GError **error)
{
    g_autoptr(JxHistory) history = jx_history_new();
    if (!jx_history_find_all(history, arguments->operands, error))
        return EXIT_FAILURE;
    /* A second request would kill a job at once, so each job gets one. Queued jobs come first, or
     * they would start on the cards of the others. */
    g_autoptr(GHashTable) asked = g_hash_table_new(g_str_hash, g_str_equal);
    for (JxJobState state = JX_STATE_QUEUED; state <= JX_STATE_RUNNING; state++) {
        for (char **id = arguments->operands; *id; id++) {
            const JxSummary *job = g_hash_table_lookup(history->summaries->by_id, *id);
            if (jx_summary_state(job) == state && g_hash_table_add(asked, *id) &&
                !ask_owner(history, *id, error))
                return EXIT_FAILURE;
        }
    }
    for (char **id = arguments->operands; *id; id++) {
        const JxSummary *job = jx_history_await(history, *id, error);
        if (!job)
            return EXIT_FAILURE;
        if (!g_hash_table_contains(asked, *id))
            fprintf(stderr, "jobexec: %s had ended already: %s\n", *id, job->of[JX_FIELD_STATE]);
    }
    return 0;
}

const JxCommand jx_command_cancel = {
    .name = "cancel",
    .summary = "Cancel jobs, or single jobs of a batch or a workflow",
    .usage = "cancel ID[/JOB]...",
    .description = "Stops each job as SIGTERM would, and returns when it has ended. A second "
                   "cancel kills a command that is still stopping. A cancelled job is not tried "
                   "again. It also ends a reservation. If an id is unknown, nothing is cancelled.",
    .example = "jobexec cancel 3f9a1c07\n"
               "jobexec cancel 3f9a1c07/train/5",
    .run = run,
};
