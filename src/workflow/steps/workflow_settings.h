/* What all jobs of one workflow run share, and how a job reports to the run. */
#pragma once

#include "mask/mask.h"
#include "sandbox/sandbox.h"
#include "workflow/builtin/run_folders.h"

/* It outlives the jobs, and so does all that it points to. */
typedef struct {
    JxTargets *targets;
    gint64 stop_timeout_ms; /* the grace period of a step, unless its container has its own */
    gint64 cancel_limit_ms; /* how long a cancelled job's steps may go on */
    JxMasker *masker;       /* already holds the run's secrets */
    JxRunFolders *folders;
    json_t *env;         /* --env: names to strings, stronger than the job's `env` */
    const char *program; /* the absolute path of jobexec, which serves `docker`; NULL for no link */
    rlim_t open_files;   /* the soft limit for host steps; 0 for ours */
    bool docker_socket;  /* job containers and Docker actions get the engine's socket */
    bool shell_on_failure;
    bool debug; /* RUNNER_DEBUG is set, and ::debug:: lines are shown */
    /* Variables of ours that host steps do not inherit, since secrets came from them. */
    const char *const *withheld;
    /* Defaults for every request for cards, as options such as "--priority=3"; ends with NULL. */
    const char *const *card_options;
    const char *const *cluster_options; /* the same for pods; NULL without --cluster */

    GQueue debug_shells; /* those that want the terminal; the first has it */
} JxWorkflowSettings;

/* In rising order: a cancel overrules a failure, and a failure a success. */
typedef enum {
    JX_STATUS_SUCCESS,
    JX_STATUS_FAILURE,
    JX_STATUS_CANCELLED,
} JxStatus;

/* It lasts until the callback returns. All text is masked. */
typedef struct {
    JxStatus status;    /* a failure after its own time-out, which the caller shows as cancelled */
    const char *reason; /* a sentence that names the step; NULL after a success */
    int exit_code;      /* the first failed step's; 124 after a time-out, 125 if jobexec failed */
    bool timed_out;
    json_t *outputs;         /* names to strings; empty ones and those with secrets are left out */
    const char *summary;     /* the steps' summaries, in Markdown; "" for none */
    bool has_own_masks;      /* ::add-mask:: was given a value that is none of the job's secrets */
    json_t *container_notes; /* see container_notes.h */
} JxWorkflowJobResult;

typedef struct {
    /* `output` is the job's log, masked and all JX_STDOUT. Any member may be NULL. */
    JxObserver observer;
    /* The job's container is there. The image's name is not masked. */
    void (*image)(const char *name, const char *id, void *data);
    /* A step starts; its name is masked. */
    void (*step)(const char *name, void *data);
    /* --shell-on-failure takes the terminal (true) or gives it back: show nothing meanwhile. */
    void (*terminal)(bool taken, void *data);
    /* Once, after all output, when nothing runs. The job is freed when this returns. */
    void (*done)(const JxWorkflowJobResult *result, void *data);
} JxWorkflowJobEvents;
