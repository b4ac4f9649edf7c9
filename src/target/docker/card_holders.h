/* Tells the leases which of an engine's containers hold cards. */
#pragma once

#include "cards/containers.h"
#include "docker/engine.h"

/* Sends nothing until it is asked. `engine` outlives the result. */
JxContainerSource *jx_card_holders_new(JxEngine *engine);
/* After the leases that use it. Accepts NULL. */
void jx_card_holders_free(JxContainerSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxContainerSource, jx_card_holders_free)
