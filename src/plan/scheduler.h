/* Decides which job starts when. It does no I/O, and spends constant time on a job and on a need.
 *
 * When a node's needs have ended, its condition is asked for. If that holds the node is prepared,
 * and may get children then. A group goes on with its children; a job queues for a place,
 * which is the right to run under -j and within its quota. */
#pragma once

#include "plan/graph.h"

typedef struct JxScheduler JxScheduler;

/* What success(), failure() and cancelled() give in a job's `if`. */
typedef struct {
    bool success, failure, cancelled;
} JxAncestry;

/* What a file's format decides. An error fails the node, with the message as its reason. */
typedef struct {
    /* Only for a node with a `condition`; asked again if the node is cancelled while under way. */
    bool (*condition)(JxNode *node, JxAncestry ancestry, bool *holds, void *data, GError **error);
    /* For each node but the root that will run, legs too. May be NULL. */
    bool (*prepare)(JxNode *node, void *data, GError **error);
    /* A group's children have ended (not the root's): the time to set a call's outputs. May be
     * NULL. */
    bool (*finish_group)(JxNode *group, void *data, GError **error);
} JxRules;

/* These may call the scheduler. */
typedef struct {
    /* A job is about to queue. True if --resume keeps its earlier success, so it does not run. */
    bool (*keep)(JxNode *job, void *data);
    void (*start)(JxNode *job, void *data);
    /* A started job should end; with `force`, at once. */
    void (*stop)(JxNode *job, bool force, void *data);
    /* A job that has released its place has one again. */
    void (*proceed)(JxNode *job, void *data);
    /* Any node has ended: children before their group, and the root last. */
    void (*ended)(JxNode *node, void *data);
} JxSchedulerEvents;

/* At most `limit` jobs run at once; 0 for no limit. `root` outlives the scheduler. */
JxScheduler *jx_scheduler_new(JxNode *root, guint limit, const JxRules *rules, void *rules_data,
                              const JxSchedulerEvents *events, void *events_data);
void jx_scheduler_free(JxScheduler *scheduler);

/* The quota of this name, made with this capacity the first time. The weights of its running jobs
 * stay within the capacity, and a job that does not fit holds up no lighter one. */
JxQuota *jx_scheduler_quota(JxScheduler *scheduler, const char *name, guint capacity);

void jx_scheduler_begin(JxScheduler *scheduler);
/* Does all that has become possible. The other functions only take note, and make no callback. */
void jx_scheduler_advance(JxScheduler *scheduler);

/* A started job has ended; or the root has, with all its jobs, before it began. With no `reason`,
 * a cancelled job gets the cancel's. */
void jx_scheduler_finish(JxScheduler *scheduler, JxNode *job, JxResult result, const char *reason);
/* A started job waits for something outside, and does not count toward the limit meanwhile. It
 * counts toward its quota only with `keep_quota`. */
void jx_scheduler_release_place(JxScheduler *scheduler, JxNode *job, bool keep_quota);
/* The job's wait is over. It goes ahead of the jobs that have not started; `proceed` follows. */
void jx_scheduler_request_place(JxScheduler *scheduler, JxNode *job);

/* Cancels a job or a group (the root: the run). In a group, a child whose condition still holds
 * carries on, or starts later. With `force`, none does. */
void jx_scheduler_cancel(JxScheduler *scheduler, JxNode *node, bool force, const char *reason);
