/* Processes that compute on a card. NVIDIA's and AMD's drivers name those of every user. Otherwise
 * they are the ones that have the card open, as far as /proc shows them to this user. */
#pragma once

#include "cards/holder.h"

/* Gives copies of the `known` processes (or NULL) that still have their card, and one process for
 * each of the `searched` cards that has any. A search may read every descriptor of every process.
 * This can block. */
GPtrArray *jx_card_processes_find(const JxCards *cards, const GPtrArray *known, JxCardSet searched);
/* Every process on each of the `searched` cards. */
GPtrArray *jx_card_processes_all(const JxCards *cards, JxCardSet searched);
