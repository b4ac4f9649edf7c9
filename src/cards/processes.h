/* Processes that have a card open, as far as /proc shows them to this user. */
#pragma once

#include "cards/holder.h"

/* A holder for each of these cards that is open. It reads every descriptor of every process. */
GPtrArray *jx_card_processes_find(const JxCards *cards, JxCardSet set);
/* Whether that descriptor still leads to the card: one system call. */
bool jx_opener_remains(const JxHolder *opener, const JxCards *cards);
