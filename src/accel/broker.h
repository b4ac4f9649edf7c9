/* Gets leases on cards for the jobs of one process. */
#pragma once

#include "engine/engine.h"

typedef struct JxBroker JxBroker;

/* Opens nothing until a job needs it. `engine` outlives the broker. */
JxBroker *jx_broker_new(JxEngine *engine);
/* After all of its leases. Accepts NULL. */
void jx_broker_free(JxBroker *broker);
