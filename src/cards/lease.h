/* A job's lease: the cards that it gets to itself, after waiting for them if it must. */
#pragma once

#include "cards/containers.h"
#include "cards/request.h"

/* The leases of one process. */
typedef struct JxLeases JxLeases;
typedef struct JxLease JxLease;

/* Each comes from the loop, and may free the lease. */
typedef struct {
    /* The job has to wait. The sentence says for which cards, and who holds them. */
    void (*waiting)(const char *text, void *data);
    /* Something else that the user should know, such as a broken card that was left out. One
     * may come at any time while the job has its cards. */
    void (*notice)(const char *text, void *data);
    /* Once: the job has its cards, or (with an error) never will. JX_ERROR_TIMED_OUT means that
     * `wait_ms` ran out. */
    void (*settled)(const GError *error, void *data);
} JxLeaseEvents;

/* Opens nothing until a job needs it. `containers` outlives the result; with NULL, no engine is
 * asked who holds cards. */
JxLeases *jx_leases_new(const JxContainerSource *containers);
/* After all of its leases. Accepts NULL. */
void jx_leases_free(JxLeases *leases);

/* NULL when the job uses no cards; `leases` may then be NULL. */
JxLease *jx_lease_start(JxLeases *leases, const JxCardRequest *request, const JxLeaseEvents *events,
                        void *data);
/* Leaves the queue, or closes our descriptor. Accepts NULL. */
void jx_lease_free(JxLease *lease);

/* These are for a job that has its cards. */

/* Adds the vendor's settings and the lease's labels to a create request. */
void jx_lease_apply(const JxLease *lease, json_t *request);
/* Between the container's creation and its start, asks the engine whether a client with another
 * runtime folder has taken the same cards. After JX_ERROR_CONFLICT, remove the container and take a
 * new lease. False, with no callback, if there is nothing to ask or `lease` is NULL. Each call
 * cancels the one before, so a NULL `container` only does that. */
bool jx_lease_confirm(JxLease *lease, const char *container, JxDone done, void *data);
/* The NAME=VALUE entries for a process on the host, ending with NULL. Free with g_strfreev(). */
char **jx_lease_variables(const JxLease *lease);
/* The cards, such as "habana:3", ending with NULL. */
const char *const *jx_lease_devices(const JxLease *lease);
/* The lease lasts until every copy of this descriptor is closed, or jx_lock_release() is called on
 * one. So another process can keep it for a container that outlives us. -1 when there is none. */
int jx_lease_descriptor(const JxLease *lease);

/* For --dry-run: adds to `body` the settings for cards that the job could get, and takes no lease.
 * Every card can be asked for where there is none: a sentence in `notices` (of strings) then says
 * what is missing. */
bool jx_lease_preview(const JxCardRequest *request, json_t *body, GPtrArray *notices,
                      GError **error);
/* Fails if this machine could never give the job its cards. */
bool jx_lease_check(const JxCardRequest *request, GError **error);
