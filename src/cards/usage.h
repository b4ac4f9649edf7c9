/* Every card of the machine, who has it, and who waits: what `jobexec devices` shows. */
#pragma once

#include "cards/containers.h"

typedef struct {
    JxCards *cards;
    GPtrArray *holders,
        *waiters; /* of JxHolder; the waiters in the order in which they are served */
} JxCardUsage;

/* A JxCardUsage for each vendor that has cards here. It blocks. With no answer from `source` (which
 * may be NULL) it goes on without the containers, and sets `engine_error`. */
GPtrArray *jx_card_usage_read(const JxContainerSource *source, GError **engine_error,
                              GError **error);

/* The words for a card's state, ending with NULL. docs/devices.md explains them. */
extern const char *const jx_card_states[];
const char *jx_card_usage_state(const JxCardUsage *usage, const JxCard *card);
/* "job", "container" or "process" */
const char *jx_holder_kind(const JxHolder *holder);
/* The holders of one card; free the array alone. */
GPtrArray *jx_card_usage_holders(const JxCardUsage *usage, const JxCard *card);
