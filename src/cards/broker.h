/* Gets leases on cards for the jobs of one process. */
#pragma once

#include "cards/want.h"
#include "docker/engine.h"
#include "lockqueue/roster.h"

typedef struct JxBroker JxBroker;
typedef struct JxLease JxLease;

/* Opens nothing until a job needs it. `engine` outlives the broker. */
JxBroker *jx_broker_new(JxEngine *engine);
/* After all of its leases. Accepts NULL. */
void jx_broker_free(JxBroker *broker);
/* They last as long as the broker. */
const JxCards *jx_broker_cards(JxBroker *broker, const JxVendor *vendor);

/* Each comes from the loop, at most once, and may free the lease. */
typedef struct {
    void (*waiting)(const char *text, void *data);
    void (*settled)(const GError *error, void *data);
} JxLeaseEvents;

/* `want` and `title` outlive the lease. `wait_ms` is negative for no bound. */
JxLease *jx_lease_start(JxBroker *broker, const JxWant *want, const char *title, gint64 wait_ms,
                        const JxLeaseEvents *events, void *data);
/* Once it has settled with no error. */
JxCardSet jx_lease_cards(const JxLease *lease);
const JxSeat *jx_lease_seat(const JxLease *lease);
/* Accepts NULL. */
void jx_lease_free(JxLease *lease);
