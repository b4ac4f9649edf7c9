/* The time in which a ticket has its cards. Its entry is written again if a clean-up removes it,
 * and its job is told of intruders. */
#pragma once

#include "cards/containers.h"
#include "cards/ticket.h"

typedef struct JxHolding JxHolding;

/* The granted `ticket` and `containers` (or NULL) outlive the result. `notice` must not free it. */
JxHolding *jx_holding_new(const JxTicket *ticket, const JxContainerSource *containers,
                          void (*notice)(const char *text, void *data), void *data);
void jx_holding_free(JxHolding *holding); /* accepts NULL */

/* See jx_lease_confirm(). */
bool jx_holding_confirm(JxHolding *holding, const char *container, JxDone done, void *data);
