/* Who owns the files of a container job. Built-in actions work on this machine, and the tool cache
 * outlasts the job, so both need files that are ours, whichever user the container runs as.
 *
 * No callback is made from inside a call to these functions. */
#pragma once

#include "base/loop.h"
#include "base/worker.h"
#include "workflow/steps/agent_private.h"
#include "workflow/steps/log.h"
#include "workflow/steps/workspace.h"

typedef struct {
    JxAgent *agent;
    JxLog *log;
    const JxWorkspace *workspace;
    gint64 since; /* nanoseconds since 1970; what is older is ours for good */

    const char *image;
    JxSession *session; /* the container's; NULL with none */
    int tools_lock;     /* shared while another user may write in the tool cache; else -1 */
    bool is_reclaimed;  /* no step has run since jx_owners_reclaim() */

    JxSource *next;
    JxWorker *worker;
    bool has_foreign_tools; /* set by that worker, which is never cancelled */
    JxCallback done;
    void *data;
} JxOwners;

/* The job's container is up: lets its user add to the tool cache. */
void jx_owners_admit(JxOwners *owners, const char *image, JxSession *session);
/* Makes what the container has written ours, for work that is done on this machine. */
void jx_owners_reclaim(JxOwners *owners, JxCallback done, void *data);
/* The reverse, for a step of the job's own: a container's user who could not write in our folders
 * gets all that the job has made. */
void jx_owners_hand_over(JxOwners *owners, JxCallback done, void *data);
/* The container is gone: makes what it has added to the tool cache ours. */
void jx_owners_close(JxOwners *owners, JxCallback done, void *data);

/* Whether a folder below this one is another user's. It blocks. */
bool jx_has_foreign_folder(const char *folder);
