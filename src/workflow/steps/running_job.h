/* What the steps and containers of one workflow job share while it runs. job_lifecycle.c fills it
 * in. */
#pragma once

#include "job/execution.h"
#include "workflow/model/uses.h"
#include "workflow/steps/file_digests.h"
#include "workflow/steps/problem_matchers.h"
#include "workflow/steps/workflow_settings.h"

/* The first thing that went wrong. */
typedef struct {
    char *reason; /* a sentence, or NULL while all is well */
    int exit_code;
} JxFailure;

/* Does nothing if there has been a failure already. */
void jx_failure_record(JxFailure *failure, int exit_code, const char *reason);

typedef struct {
    JxWorkflowSettings *settings;
    JxWorkflowJobEvents events; /* its observer has no NULL member */
    void *data;
    char *title;
    const JxUses *origin; /* these three are those of JxWorkflowJobRequest */
    const char *accel;
    json_t *for_builtins;
    JxJobLog *log;
    JxTimeLimit timeout; /* a wait for cards or ports does not count */

    /* Where its steps run. */
    JxRecord *record;
    JxWorkFolder *folder;
    JxSandbox *sandbox;
    bool is_in_pod;           /* its folder travels, and its services are in the same pod */
    char *network;            /* the job's own, or NULL */
    const char *step_network; /* for the containers that run steps; NULL for the default one */
    json_t *hosts;            /* NAME:ADDRESS of the services that such a network cannot name */
    char *node_folder;        /* what its container has mounted as node, or NULL */
    json_t *container_notes;  /* see container_notes.h */
    json_t *devices;          /* the names of all its cards, as the keys of an object */
    json_t
        *sandbox_variables; /* a container's that hold secrets, or a host job's scope and cards */
    char *default_shell, *default_folder; /* `defaults.run`; "" for none */
    bool has_bash;                        /* a step that names no shell gets bash */

    /* What its steps read and change. */
    json_t *context; /* the `job` context */
    json_t *secrets;
    json_t *env;      /* the workflow's, the job's, --env, then GITHUB_ENV */
    GPtrArray *paths; /* from GITHUB_PATH; the latest is first */
    GString *summary;
    JxMatchers *matchers;
    JxDigests *digests;
    GHashTable *copied_actions; /* a set of their folders */
    unsigned step_count, stage_count;
    /* It fails the job although the steps go on: the user chose that, or the sandbox is lost. */
    JxFailure lasting_failure;
    bool has_own_masks;   /* see JxWorkflowJobResult */
    bool env_reads_token; /* the workflow's or the job's `env` reads github.token */

    /* The step that runs now. */
    JxExecution *execution; /* or NULL */
    bool is_paused;
    bool is_in_debug_shell;
} JxRunningJob;

/* `events` is copied. */
JxRunningJob *jx_running_job_new(JxWorkflowSettings *settings, const JxWorkflowJobEvents *events,
                                 void *data);
/* All but its record and its sandbox. */
void jx_running_job_free(JxRunningJob *job);

/* Tells the observer, and pauses or starts the job's time-out. */
void jx_running_job_set_phase(JxRunningJob *job, JxPhase phase);
/* The Docker target, ready for use; or NULL. */
const JxTarget *jx_running_job_engine(const JxRunningJob *job, GError **error);
/* What a line of GITHUB_ENV or GITHUB_PATH does. */
void jx_running_job_set_env(JxRunningJob *job, const char *name, const char *value);
void jx_running_job_add_path(JxRunningJob *job, const char *folder);
/* Adds NAME=VALUE entries to `sandbox_variables`; a bare NAME takes that variable away. */
void jx_running_job_set_variables(JxRunningJob *job, const char *const *entries);
/* Sets github.workspace, github.event_path, and the runner and job contexts. */
void jx_running_job_set_contexts(const JxRunningJob *job, json_t *contexts);

/* The first member of the `data` with which one of the job's sandboxes is opened. */
typedef struct {
    JxRunningJob *job;
    JxCallback started;       /* gets that `data` when a service's command has started; or NULL */
    const JxSandbox *opening; /* these two are set by jx_running_job_open() */
    JxDone opened;
} JxSandboxOwner;

/* Opens a sandbox with the job's record, and passes its reports on. */
JxSandbox *jx_running_job_open(JxSandboxOwner *owner, JxSandboxRequest request, JxDone opened);
