/* What keeps one vendor's cards busy without an entry in a roster: containers, processes, resets.
 * They are looked for only when a job is about to start, and then watched until they go. */
#pragma once

#include "cards/containers.h"

typedef struct JxOutsiders JxOutsiders;

/* `changed` comes from the loop when a card may have become free. */
JxOutsiders *jx_outsiders_new(const JxContainerSource *containers, JxCards *cards,
                              JxCallback changed, void *data);
void jx_outsiders_free(JxOutsiders *outsiders);

/* Takes from a scan's `containers` those that none of `jobs` answers for, and searches for
 * processes on the cards that are not `settled`. Gives the cards that turned out to be busy. */
JxCardSet jx_outsiders_learn(JxOutsiders *outsiders, GPtrArray *containers, const GPtrArray *jobs,
                             JxCardSet settled);
/* The holders known now. */
const GPtrArray *jx_outsiders_list(const JxOutsiders *outsiders);
/* Reads the cards' health again, and gives those that are ready and that no outsider has. */
JxCardSet jx_outsiders_usable_cards(JxOutsiders *outsiders);
/* Forgets them all, and stops watching. */
void jx_outsiders_forget(JxOutsiders *outsiders);
