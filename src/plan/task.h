/* The jobs of a run. A task is one job: its start, its output and its outcome. */
#pragma once

#include "plan/resume.h"
#include "report/lines.h"
#include "report/outcome.h"

/* For front ends */

/* The job has got as far as its own command, and so replaces its earlier run in the --out folder.
 */
void jx_task_running(JxTask *task);
/* The same for a job that a cluster has taken, and will start without asking us. */
void jx_task_pending(JxTask *task);
/* The job's output, masked already, in any pieces. It goes to the log, and out in whole lines. */
void jx_task_output(JxTask *task, JxStream stream, const char *bytes, size_t length);
/* A line of our own among the job's output, and in its log. All texts below are masked here. */
void jx_task_notice(JxTask *task, const char *text);
/* A notice that only `jobexec jobs` shows, as what the job waits for. */
void jx_task_quiet_notice(JxTask *task, const char *text);
/* What the job does now, for the live view: a step's name, "pulling IMAGE"; or NULL. */
void jx_task_status(JxTask *task, const char *text);
void jx_task_devices(JxTask *task, const char *const *names);
void jx_task_image(JxTask *task, const char *name, const char *id);
/* Names this job with this definition in this --out folder, the same after --resume; NULL with no
 * folder. 64 hexadecimal digits, of which the last half cannot be known without the folder. */
const char *jx_task_key(const JxTask *task);
/* Whether stdout and stderr are shown in one place: for JxSpec.merge_output. */
bool jx_task_merges_output(const JxTask *task);

/* The job waits for cards or a concurrency group: see jx_scheduler_release_place(). */
void jx_task_release_place(JxTask *task, bool keep_quota);
/* The wait is over: go on when `proceed` comes. The job's time counts from then. */
void jx_task_request_place(JxTask *task);

typedef struct {
    JxResult result;
    const char *reason; /* a sentence, or NULL for a plain one from the result and the exit code */
    int exit_code;      /* negative for none */
    unsigned attempts;
    bool timed_out;      /* with JX_RESULT_CANCELLED: its own time limit cancelled it */
    json_t *outputs;     /* an object of strings, or NULL; it stays the caller's */
    const char *summary; /* text for report.html, such as the steps' summaries; or NULL */
    /* What JxFrontEnd.keeps will need to know of a success; or NULL. It goes into the journal as it
     * is, so it must hold no secret. It stays the caller's. */
    json_t *notes;
    /* By jx_now(), or 0 for now. The next job may have had its cards since. */
    gint64 ended_ms;
    gint64 began_ms; /* the same for a job that an earlier run had started; else 0 */
} JxTaskEnd;

/* The last call on a task. No callback about the job follows. */
void jx_task_finish(JxTask *task, const JxTaskEnd *end);

/* For the runner */

typedef struct JxTasks JxTasks;

/* What the tasks use of their run. The runner owns it, and it outlives them. */
typedef struct {
    JxRunSettings settings;
    JxScheduler *scheduler;
    JxDisplay *display;
    JxFolder *folder; /* NULL without --out */
    JxResume *resume; /* likewise */
    int signal;       /* that cancelled the run, or 0 */

    /* The scheduler can advance, or the jobs should pause. */
    void (*wake)(void *data);
    void *data;
} JxTaskContext;

JxTasks *jx_tasks_new(const JxTaskContext *context);
void jx_tasks_free(JxTasks *tasks);
/* Their data is the JxTasks. */
extern const JxSchedulerEvents jx_tasks_events;

/* Whether the scheduler has started this job. */
bool jx_task_has_started(const JxNode *job);
/* Pauses the jobs while their output cannot be written fast enough, and unpauses them after. */
void jx_tasks_update_pauses(JxTasks *tasks);
/* Whether the front end is at work on any job. */
bool jx_tasks_any_running(const JxTasks *tasks);
bool jx_tasks_have_ended(const JxTasks *tasks);

/* For the reports and the live view */

typedef struct {
    JxResultCounts counts;
    gint64 started_ms, since_ms; /* the run's start: by the calendar, and by jx_now() */
} JxRunProgress;

typedef struct {
    enum {
        JX_TASK_QUEUED,
        JX_TASK_WAITING,   /* it has released its place */
        JX_TASK_PREPARING, /* it has not got as far as its command */
        JX_TASK_RUNNING,
        JX_TASK_ENDED,
    } state;
    const JxOutcome *outcome; /* as far as it is known; NULL while it is queued */
    const char *status;       /* see jx_task_status(); or NULL */
    const JxLines *lines;     /* or NULL */
    gint64 since_ms;
    bool is_stopping;
} JxTaskView;

const JxRunProgress *jx_tasks_progress(const JxTasks *tasks);
JxTaskView jx_task_view(const JxNode *node);
