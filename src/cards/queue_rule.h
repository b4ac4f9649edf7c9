/* Who gets which cards next. These functions do no I/O, so every process comes to the same result
 * from the same entries.
 *
 * Jobs take turns in a pool: the cards of their parent's lease, or else the machine's. Within a
 * pool the waiters are served in order. Later ones may use idle cards for as long as the first is
 * still blocked by jobs that were running when it became first. After that, nobody passes it. */
#pragma once

#include "cards/holder.h"

/* A waiter goes first once this many jobs of higher priority have overtaken it as the oldest. */
#define JX_OVERTAKERS_LIMIT 8

typedef struct {
    const JxCards *cards;
    const GPtrArray *holders; /* of JxHolder: the jobs with a lease */
    JxCardSet usable;         /* ready, with no foreign holder */
    JxCardSet lendable;       /* also usable by the children and the pipeline job of their holder */
} JxSupply;

typedef enum {
    JX_TURN_WAITS,
    JX_TURN_SERVED,
    JX_TURN_IMPOSSIBLE, /* no working cards could serve it */
    JX_TURN_DEADLOCKED, /* its pipeline job and an earlier waiter's each need the other's cards */
} JxTurnKind;

typedef struct {
    const JxHolder *waiter;
    JxTurnKind kind;
    JxCardSet cards;           /* when it is served */
    GPtrArray *passed;         /* then the entries for its JxTerms.passed, which are borrowed */
    const JxHolder *overtaken; /* then the oldest waiter of its pool, if that has lower priority */
} JxTurn;

/* The key of the lease that serves a job: the innermost of its parents that has not ended. NULL for
 * the machine. */
const char *jx_queue_pool(const GPtrArray *holders, const JxTerms *terms);
/* Whether a job may use cards that its pipeline job holds already. */
bool jx_queue_has_own_cards(const GPtrArray *holders, const JxTerms *terms);
/* Puts waiters (of JxHolder) in the order in which they are served. */
void jx_queue_sort(GPtrArray *waiters, const GPtrArray *holders);
/* A JxTurn for each of the sorted `waiters`. */
GArray *jx_queue_deal(const JxSupply *supply, const GPtrArray *waiters);
/* The cards that `holders` keep from a job. */
JxCardSet jx_queue_taken(const JxCards *cards, const GPtrArray *holders, const JxTerms *terms);
