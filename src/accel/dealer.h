/* The leases that this process is getting on one vendor's cards. Private to the broker. */
#pragma once

#include "accel/broker.h"
#include "accel/outsiders.h"
#include "accel/stragglers.h"
#include "accel/survey.h"

typedef enum {
    JX_LEASE_UNLISTED, /* behind as many of this process as the queue takes from one */
    JX_LEASE_QUEUED,
    JX_LEASE_CHOSEN,   /* it is on the holders' roster, and needs a survey */
    JX_LEASE_CHECKING, /* that survey runs */
    JX_LEASE_SETTLED,
} JxLeaseStage;

typedef struct {
    JxEngine *engine;
    JxCards *cards;
    JxRoster *held, *queue; /* NULL until a lease needs them */
    GQueue leases;          /* those that have not settled, in order */
    JxOutsiders *outsiders;
    JxStragglers *stragglers; /* the first step of a survey */
    JxSurvey *survey;
    bool surveying;
    JxRosterWatch *watch;
    JxSource *turn; /* the next look at the rosters */
    JxSource *due;  /* the next time at which a lease speaks or gives up */
} JxDealer;

struct JxLease {
    JxDealer *dealer;
    const JxWant *want;
    const char *title;
    gint64 started_ms, wait_ms;
    JxLeaseStage stage;
    JxSeat *ticket, *seat; /* in the queue; among the holders */
    JxCardSet set;
    bool overtook; /* its cards were chosen while an earlier job was in the queue */

    /* The dealer never calls out: what it has to say is delivered on the next turn of the loop. */
    char *explanation;
    GError *error;
    JxSource *delivery;
    JxLeaseEvents events;
    void *data;
};

JxDealer *jx_dealer_new(JxEngine *engine, const JxVendor *vendor);
void jx_dealer_free(JxDealer *dealer);
void jx_dealer_add(JxDealer *dealer, JxLease *lease);
/* Takes a lease that has not settled off the rosters. */
void jx_dealer_remove(JxDealer *dealer, JxLease *lease);

/* explain.c: "2 habana cards: habana:0,1 held by ...; 3 jobs are ahead in the queue" */
char *jx_dealer_explain(const JxLease *lease, const GPtrArray *jobs, const GPtrArray *queue);
