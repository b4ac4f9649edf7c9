/* An intruder is a container or a process that uses a leased card, and is no part of a job that
 * holds it. Some tool that takes no lease has started it. */
#pragma once

#include "cards/holder.h"

/* The intruding processes (of JxHolder) on the cards of `set`, which `jobs` hold. This can block.
 */
GPtrArray *jx_intruding_processes(const JxCards *cards, const GPtrArray *jobs, JxCardSet set);
/* The cards of `set` on which this container or process intrudes. */
JxCardSet jx_intruder_cards(const JxHolder *holder, const JxCards *cards, const GPtrArray *jobs,
                            JxCardSet set);
