/* Chooses cards. Every process makes the same choice from the same facts. */
#pragma once

#include "cards/selection.h"

/* The best group among the `available` cards, or 0: on few NUMA nodes, and leaving large blocks. */
JxCardSet jx_placement_best(const JxCards *cards, const JxSelection *selection,
                            JxCardSet available);

/* Serves the next waiter of the queue. Gives its cards, or 0 if it must wait, and takes out
 * of *available what later jobs may not have. A job that waits keeps them off every card that
 * could serve it, or a stream of small jobs would starve a large one. */
JxCardSet jx_placement_next(const JxCards *cards, const JxSelection *selection,
                            JxCardSet *available);

/* Fails, saying what the machine has, when no amount of waiting would help. `cards` are from
 * jx_accel_discover(). */
bool jx_placement_check(const JxCards *cards, const JxSelection *selection, GError **error);
