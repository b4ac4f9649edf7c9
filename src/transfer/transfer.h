/* A workspace that travels. The far end is a process under a supervisor, so one implementation
 * serves any session. It keeps a copy between runs (cmd/supervisor/store.h), and only changes
 * travel (transfer/wire.h). */
#pragma once

#include "session/process.h"
#include "transfer/folders.h"
#include "transfer/returned.h"

typedef struct JxTransfer JxTransfer;

typedef struct {
    const char *workspace; /* absolute, with no link in it; NULL if only `more` travels */
    /* The whole folder goes, and comes back exactly as the job left it. For scratch folders. */
    bool mirrors;
    bool with_history;    /* the .git has every branch and tag, and not only the commit */
    GPtrArray *more;      /* further JxSentFolder, or NULL */
    JxReturned *returned; /* shared with the command's other transfers; or NULL */

    const char *store; /* the far folder of all copies; "" for one in the user's cache */
    bool in_place;     /* the store is the one copy itself, and what is there already stays */
    const char *id;    /* under which the results wait there */
    const char *owner; /* a container's user who gets the files; NULL for the supervisor's own */
    /* To fetch what an earlier transfer of this id has left: its jx_transfer_listed_at(). Else 0.
     */
    gint64 listed_at;

    void (*notice)(const char *text, void *data); /* progress, and files that are kept twice */
} JxTransferPlan;

/* Copies the plan. The session may be one that has not greeted yet. */
JxTransfer *jx_transfer_new(JxSession *session, const JxTransferPlan *plan, void *data);
/* Ends it at any time. No callback follows. */
void jx_transfer_abandon(JxTransfer *transfer);
/* Only once the session is closed or freed. No callback follows. Accepts NULL. */
void jx_transfer_free(JxTransfer *transfer);

/* One of these at a time, and none after an error. */

/* Makes the copy like our folders. After the first time it sends our changes, and leaves the job's
 * own alone. */
void jx_transfer_send(JxTransfer *transfer, JxDone done, void *data);
/* Brings back what was made or changed there. */
void jx_transfer_fetch(JxTransfer *transfer, JxDone done, void *data);
/* Before that, if wanted: has the results set out as soon as a process of the session ends. */
void jx_transfer_order_results(JxTransfer *transfer, const JxProcess *process);
/* Frees the copy for another job. Without this, its results wait there. */
void jx_transfer_release(JxTransfer *transfer, JxDone done, void *data);

/* These two are known after a send: the copy's absolute path there, and when the files were read.
 */
const char *jx_transfer_copy(const JxTransfer *transfer);
gint64 jx_transfer_listed_at(const JxTransfer *transfer);
/* False if the far end has said that the copy of an earlier transfer is gone. */
bool jx_transfer_has_copy(const JxTransfer *transfer);
/* The path below the copy of a workspace. */
char *jx_workspace_name(const char *workspace);
