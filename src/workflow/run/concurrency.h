/* Concurrency groups, which hold across all processes of the machine.
 *
 * The members of a group stand in a roster in order of arrival, and the first has the turn. Nobody
 * signals anybody: each member reads from those behind it whether it has to give way. */
#pragma once

#include "base/error.h"
#include "base/loop.h"

/* The groups of one repository, as this process takes part in them. */
typedef struct JxConcurrencyGroups JxConcurrencyGroups;
/* Our place in one group. */
typedef struct JxTurn JxTurn;

typedef struct {
    const char *group;
    const char *title; /* who we are, for the other members; every user can read it */
    bool cancel_in_progress;
    bool queues; /* `queue: max`: a newcomer waits behind us instead of taking our place */
} JxConcurrency;

typedef enum {
    JX_TURN_WAITING,
    JX_TURN_HELD,
    JX_TURN_REVOKED, /* held, and a newcomer wants it: stop, then free the turn */
    JX_TURN_DROPPED, /* it never came, and never will */
} JxTurnState;

JxConcurrencyGroups *jx_concurrency_groups_new(const char *repository);
/* After all of its turns. Accepts NULL. */
void jx_concurrency_groups_free(JxConcurrencyGroups *groups);

/* `changed` is called from the loop when the state is no longer the one that this call left. It
 * may free any turn. */
JxTurn *jx_turn_take(JxConcurrencyGroups *groups, const JxConcurrency *concurrency,
                     JxCallback changed, void *data, GError **error);
JxTurnState jx_turn_state(const JxTurn *turn);
/* A sentence: for whom it waits, or why it has to give way. NULL while it is simply held. */
const char *jx_turn_reason(const JxTurn *turn);
/* Names ignore case. Accepts NULL. */
bool jx_turn_is_in(const JxTurn *turn, const char *group);
/* Leaves the group, and sets *turn to NULL. */
void jx_turn_clear(JxTurn **turn);
