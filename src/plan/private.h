/* The inside of a runner, which its files share. Front ends use runner.h alone. */
#pragma once

#include "base/loop.h"
#include "plan/folder.h"
#include "plan/lines.h"
#include "plan/runner.h"

/* A job that has started and not ended. */
typedef struct {
    void *job; /* the front end's */
    GList link;
    JxLines *lines;
    int log; /* or -1 */
    char *log_path;
    gint64 since_ms;
    char *status;
    char *key;
    char *fault; /* why its log is not whole, or NULL */
    bool aside, keeps_clock, paused, stopping, lost_lines;
} JxActivity;

/* Every node gets one when it is first needed, groups too. */
struct JxTask {
    JxRunner *runner;
    JxNode *node;
    bool ended;
    bool is_guess;        /* in a dry run: it would have run, so its result is not known */
    JxActivity *activity; /* or NULL */
    JxRecord *record;     /* of a job that has started or ended */

    /* See fingerprint.c. */
    char *inputs, *fingerprint;
    guint64 stamp;
};

typedef enum {
    JX_RUN_JOBS,
    JX_RUN_CLOSING,  /* the front end cleans up */
    JX_RUN_DRAINING, /* the reader takes the last of our output */
    JX_RUN_DONE,
} JxRunStage;

struct JxRunner {
    JxRunSettings settings;
    void (*done)(int exit_code, void *data);
    void *data;
    JxRunStage stage;

    JxScheduler *scheduler;
    JxDisplay *display;
    JxFolder *folder; /* or NULL */
    GPtrArray *tasks;
    GQueue active; /* of JxTask */
    JxTally tally;
    guint started_jobs;
    GHashTable *fingerprints; /* how many jobs have had each */
    size_t tail_bytes[2];     /* kept of other jobs, and of failures */

    gint64 started_ms, since_ms; /* by the calendar, and by jx_now() */
    int signal;                  /* that cancelled the run, or 0 */
    bool cancelled, faulted, paused;
    gint64 next_reports_ms;
    JxSource *turn, *frame, *reports, *deadline;
};

/* runner.c */
/* Has the scheduler advance, and jobs pause or go on, on the loop's next turn. */
void jx_runner_wake(JxRunner *runner);
/* Something cannot be written: says so once, and cancels the run. */
void jx_runner_fault(JxRunner *runner, const GError *error);
/* Has them rewritten soon; `at_once`, before it returns, unless they just were. */
void jx_runner_reports_changed(JxRunner *runner, bool at_once);
/* Masked, and on one line. */
char *jx_runner_clean(const JxRunner *runner, const char *text);

/* task.c */
JxTask *jx_task_of(JxRunner *runner, JxNode *node);
void jx_task_free(void *data);
/* The scheduler's events; their data is the runner. */
bool jx_task_restore(JxNode *job, void *data);
void jx_task_start(JxNode *job, void *data);
void jx_task_stop(JxNode *job, bool force, void *data);
void jx_task_proceed(JxNode *job, void *data);
void jx_task_ended(JxNode *node, void *data);
/* Brings the job's pause into line with the runner's. */
void jx_task_update_pause(JxTask *task);

/* fingerprint.c */
const char *jx_task_fingerprint(JxTask *task);
/* The stamp of a node that has ended, and did not run itself. */
guint64 jx_task_derived_stamp(JxTask *task);

/* view.c */
char *jx_runner_view(const JxRunner *runner, JxWindow window);

/* preview.c */
void jx_runner_preview(JxRunner *runner);
