/* Every card of the machine, who has it, and who waits: what `jobexec devices` shows. */
#pragma once

#include "cards/containers.h"

typedef struct {
    JxCards *cards;
    GPtrArray *holders, *waiters; /* of JxHolder */
} JxCardUsage;

/* A JxCardUsage for each vendor that has cards here. It blocks. With no answer from `source` (which
 * may be NULL) it goes on without the containers, and sets `engine_error`. */
GPtrArray *jx_card_usage_read(const JxContainerSource *source, GError **engine_error,
                              GError **error);

/* "free", "held", "busy" (a process with no lease has it open), "resetting" or "broken" */
const char *jx_card_usage_state(const JxCardUsage *usage, const JxCard *card);
/* The holders of one card; free the array alone. */
GPtrArray *jx_card_usage_holders(const JxCardUsage *usage, const JxCard *card);
