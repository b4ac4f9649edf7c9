/* The pipeline jobs that a proxy is serving. One with an owner has a record, whose scope is on its
 * containers and networks, and which the keeper undoes if the proxy cannot. Its end has three
 * steps:
 *
 *  1. Calls that wait are refused, and those that are at the engine are waited for.
 *  2. The scope is undone.
 *  3. The containers that are followed are waited for, until their files are given back.
 *
 * One with no owner is forgotten when it has no member. */
#pragma once

#include "cards/lease.h"
#include "docker/engine.h"
#include "proxy/caller.h"
#include "record/command_record.h"
#include "sandbox/targets.h"

typedef struct {
    JxTargets *targets;
    const char *socket; /* the proxy's own path, which is absolute and UTF-8 */
    unsigned accel_all; /* or 0 */
    gint64 timeout_ms;  /* or 0 */
    bool keeps_history; /* for `jobexec jobs` */
    /* A sentence, and the title of the pipeline job that it is about, or NULL. */
    void (*notice)(const char *title, const char *text, void *data);
    void *data;
} JxProxySettings;

/* All those of one socket. */
typedef struct {
    JxProxySettings settings;
    JxEngine *engine;
    JxLeases *leases;
    GHashTable *by_key; /* of JxPipeline */
} JxPipelines;

typedef struct {
    JxJobState state;
    int exit_code;      /* negative for none */
    const char *reason; /* a literal, or NULL */
} JxPipelineResult;

typedef enum {
    JX_MEMBER_CALL,
    JX_MEMBER_CONTAINER,
    JX_MEMBER_KIND_COUNT,
} JxMemberKind;

/* Something that keeps a pipeline job from being freed. */
typedef struct {
    JxMemberKind kind;
    JxCallback told_to_end; /* once; the member should leave soon, and may do so at once */
    void *data;
} JxPipelineMember;

typedef enum {
    JX_PIPELINE_ACTIVE,
    JX_PIPELINE_AWAITING_CALLS,
    JX_PIPELINE_UNDOING,
    JX_PIPELINE_AWAITING_CONTAINERS,
} JxPipelineState;

typedef struct {
    JxPipelines *all;
    JxCaller *caller; /* the first */
    JxPipelineState state;
    JxRecord *record; /* NULL if it has no owner */
    char *scopes;     /* for JX_LABEL_SCOPE; NULL if it has no owner */
    GQueue members[JX_MEMBER_KIND_COUNT];
    JxSource *next;
    JxCallback ended;
    void *ended_data;

    JxLock *title; /* announces the title that an exec has given it; or NULL */

    /* For followed.c. */
    unsigned card_users;      /* its containers that have cards, or wait for them */
    gint64 cards_since;       /* by jx_now(), while any of them has cards; else 0 */
    JxCommandRecord *history; /* of the time for which it has card users; or NULL */
    JxPipelineResult result;  /* so far */
} JxPipeline;

/* The caller's pipeline job. A new one ends with its owner. It must get a member before the loop
 * turns. */
JxPipeline *jx_pipeline_get(JxPipelines *all, const JxCaller *caller);
/* The same for a host job of our own, which lasts until jx_pipeline_end(). */
JxPipeline *jx_pipeline_of_job(JxPipelines *all, const JxRecord *job);
/* `ended` may be NULL. */
void jx_pipeline_end(JxPipeline *pipeline, JxCallback ended, void *data);

void jx_pipeline_join(JxPipeline *pipeline, JxPipelineMember *member);
void jx_pipeline_leave(JxPipeline *pipeline, JxPipelineMember *member);

/* A pipeline job has a line in the history for as long as any of its containers uses cards. That
 * line has the worst of their results. `device` is a card of a container that ran under an earlier
 * proxy, whose line is carried on; else NULL. */
void jx_pipeline_open_history(JxPipeline *pipeline, const char *title, const char *device,
                              JxCancel cancel);
void jx_pipeline_drop_card_user(JxPipeline *pipeline, JxPipelineResult result);
/* GitHub's runner names the job only in the variables of a step. The first such exec counts. */
void jx_pipeline_read_title(JxPipeline *pipeline, const GString *exec_request);

/* Puts a container or a network that is about to be made into the pipeline job's scope. */
void jx_pipeline_label(const JxPipeline *pipeline, json_t *request);
void jx_pipeline_notice(const JxPipeline *pipeline, const char *text);
