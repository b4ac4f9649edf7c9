/* When a client and its guardian are both killed, their lease ends while the engine may still be
 * starting their container, which is not yet listed as running. */
#pragma once

#include "cards/cards.h"
#include "docker/engine.h"

typedef struct JxOrphanStarts JxOrphanStarts;

/* Calls back once each such container on the cards in `set` is either running or gone, so that a
 * scan that begins then misses none. `done` may free it. */
JxOrphanStarts *jx_orphan_starts_settle(JxEngine *engine, const JxCards *cards, JxCardSet set,
                                        void (*done)(const GError *error, void *data), void *data);
/* Cancels it. Accepts NULL. */
void jx_orphan_starts_free(JxOrphanStarts *orphans);
