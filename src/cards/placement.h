/* Chooses cards. Every process makes the same choice from the same facts. */
#pragma once

#include "cards/selection.h"

/* The best group among the `available` cards, or 0: on few NUMA nodes, and leaving large blocks. */
JxCardSet jx_placement_best(const JxCards *cards, const JxSelection *selection,
                            JxCardSet available);

/* The same, but it has as many of the `kept` cards as it can. */
JxCardSet jx_placement_around(const JxCards *cards, const JxSelection *selection,
                              JxCardSet available, JxCardSet kept);
/* Every card that is in a group within `available`. */
JxCardSet jx_placement_useful(const JxCards *cards, const JxSelection *selection,
                              JxCardSet available);

/* Fails, saying what the machine has, when no amount of waiting would help. `cards` are from
 * jx_accel_discover(). */
bool jx_placement_check(const JxCards *cards, const JxSelection *selection, GError **error);
