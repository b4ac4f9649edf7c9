/* What a job says about cards. */
#pragma once

#include "cards/pipeline.h"

/* Nothing here has to outlive the function that it is given to. */
typedef struct {
    const char *accel;     /* the value of --accel, or NULL */
    const json_t *request; /* the body of the container's create request, or NULL */
    /* Cards that are named in Docker's own words are waited for. Otherwise the job goes ahead at
     * once, and only tells the other jobs that it holds them. */
    bool lease_named;
    /* In place of `request`, for a container that exists: jx_selection_encode() of its cards. They
     * cannot change, so numbers are the machine's own, and a count N means the first N. */
    const char *fixed;
    const char *title; /* how other users see the job */
    gint64 wait_ms;    /* negative for no bound */
    unsigned all;      /* --accel-all, or 0 */
    unsigned share;    /* --accel-share, or 0 */
    int priority;
    const json_t *variables;  /* the NAME=VALUE entries that the user passes to the job, or NULL */
    const GPtrArray *secrets; /* NAME=VALUE, masked where others see the command; or NULL */
    bool hides_command;       /* it may have secrets that are not among those */

    /* Whom the cards are for; NULL for the pipeline job of our own process. */
    const JxPipelineJob *pipeline;
    /* jx_scope_of() the job's record, or NULL. With it the job's processes on the host find its
     * lease, and the job is a pipeline job of its own, as a batch's or a workflow's is. */
    const char *scope;
    /* That job has a lease already, which `accel` shares as Docker's own words would. */
    bool shares_job_lease;
    /* The descendants of this process get their cards from the lease; or 0. To end the lease with
     * that process is left to the caller. */
    pid_t lent_to;
    /* For a caller that waits until the job has its place; or NULL. Even the shortest wait is then
     * reported, and this is called as soon as cards are chosen. It must not use the lease. */
    void (*chosen)(void *data);
    void *chosen_data;
} JxCardRequest;
