/* One process in a sandbox, from its start to its verdict: a job's attempt, a step, a service. This
 * is where a process is stopped, given its grace period and killed. */
#pragma once

#include "base/time_limit.h"
#include "job/verdict.h"
#include "sandbox/sandbox.h"

typedef struct JxExecution JxExecution;

typedef struct {
    const char *subject; /* for the verdict: "the job", "the step" */
    /* The limits that end it, or NULL. Their `expired` must lead to jx_execution_stop(). The
     * sandbox is told of them too, so they hold while we are suspended. */
    JxTimeLimit *limit;
    int stop_signal;
    gint64 grace_ms;
    /* If the process is still there after three quarters of its grace, it gets this; or 0. */
    int second_signal;
} JxExecutionRules;

typedef struct {
    /* These two are those of JxProcessEvents. */
    void (*output)(JxStream stream, const char *bytes, size_t length, void *data);
    void (*round_ended)(void *data);
    /* Last. The receiver owns the verdict. */
    void (*ended)(JxVerdict verdict, void *data);
} JxExecutionEvents;

JxExecution *jx_execution_start(JxSandbox *sandbox, const JxSpawn *spawn,
                                const JxExecutionRules *rules, const JxExecutionEvents *events,
                                void *data);
/* The sandbox's own command, as its spec describes it. */
JxExecution *jx_execution_start_command(JxSandbox *sandbox, const JxSpec *spec, JxTimeLimit *limit,
                                        const JxExecutionEvents *events, void *data);

/* Asks it to end, with this signal or (for 0) its stop signal, and kills it after its grace period.
 * Only the first request counts. SIGKILL kills at once, at any time. */
void jx_execution_stop(JxExecution *execution, int signal);
/* Passes a signal on, and expects nothing. */
void jx_execution_signal(JxExecution *execution, int signal);
/* Slows the process while the reader of its output is behind. */
void jx_execution_pause(JxExecution *execution, bool paused);
void jx_execution_resize(JxExecution *execution, JxWindow window);
/* Up to when, by jx_now(), all of its output has arrived. */
gint64 jx_execution_heard_until(const JxExecution *execution);
