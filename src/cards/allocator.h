/* The leases that this process is getting on one vendor's cards. Private to lease.c. */
#pragma once

#include "cards/lease.h"
#include "cards/outsiders.h"

typedef enum {
    JX_LEASE_UNLISTED, /* behind as many of this process as the queue takes from one */
    JX_LEASE_QUEUED,
    JX_LEASE_CHOSEN,   /* it is on the holders' roster, and needs a scan */
    JX_LEASE_CHECKING, /* that scan runs */
    JX_LEASE_SETTLED,
} JxLeaseStage;

typedef struct {
    const JxContainerSource *containers;
    JxCards *cards;
    JxLockQueue *held, *queue; /* NULL until a lease needs them */
    GQueue leases;             /* those that have not settled, in order */
    JxOutsiders *outsiders;
    JxContainerQuery *scan;
    JxSource *no_scan;
    bool scanning;
    JxLockWatch *watch;
    JxSource *turn; /* the next look at the rosters */
    JxSource *due;  /* the next time at which a lease explains its wait or gives up */
} JxAllocator;

typedef struct {
    JxAllocator *allocator;
    const JxSelection *selection;
    const char *title;
    gint64 started_ms, wait_ms;
    JxLeaseStage stage;
    JxLock *ticket, *seat; /* in the queue; among the holders */
    JxCardSet set;
    bool overtook; /* its cards were chosen while an earlier job was in the queue */

    /* The allocator never calls out: its news is delivered on the next turn of the loop. */
    char *explanation;
    GError *error;
    JxSource *delivery;
    JxLeaseEvents events;
    void *data;
} JxWaiter;

JxAllocator *jx_allocator_new(const JxContainerSource *containers, const JxVendor *vendor);
void jx_allocator_free(JxAllocator *allocator);
void jx_allocator_add(JxAllocator *allocator, JxWaiter *lease);
/* Takes a lease that has not settled off the rosters. */
void jx_allocator_remove(JxAllocator *allocator, JxWaiter *lease);

/* explain.c: "2 habana cards: habana:0,1 held by ...; 3 jobs are ahead in the queue" */
char *jx_allocator_explain(const JxWaiter *lease, const GPtrArray *jobs, const GPtrArray *queue);
