#include "cards/broker.h"

#include "cards/allocator.h"

struct JxBroker {
    JxEngine *engine;
    GHashTable *allocators; /* by vendor */
};

JxBroker *jx_broker_new(JxEngine *engine)
{
    JxBroker *broker = g_new0(JxBroker, 1);
    broker->engine = engine;
    broker->allocators = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)jx_allocator_free);
    return broker;
}

void jx_broker_free(JxBroker *broker)
{
    if (broker)
        g_hash_table_unref(broker->allocators);
    g_free(broker);
}

static JxAllocator *allocator_of(JxBroker *broker, const JxVendor *vendor)
{
    JxAllocator *allocator = g_hash_table_lookup(broker->allocators, vendor);
    if (!allocator) {
        allocator = jx_allocator_new(broker->engine, vendor);
        g_hash_table_insert(broker->allocators, (void *)vendor, allocator);
    }
    return allocator;
}

const JxCards *jx_broker_cards(JxBroker *broker, const JxVendor *vendor)
{
    JxAllocator *allocator = allocator_of(broker, vendor);
    /* While a lease waits, the allocator keeps their health up to date. */
    if (g_queue_is_empty(&allocator->leases))
        jx_cards_examine(allocator->cards);
    return allocator->cards;
}

JxLease *jx_lease_start(JxBroker *broker, const JxWant *want, const char *title, gint64 wait_ms,
                        const JxLeaseEvents *events, void *data)
{
    JxLease *lease = g_new(JxLease, 1);
    *lease = (JxLease){
        .allocator = allocator_of(broker, want->vendor),
        .want = want,
        .title = title,
        .started_ms = jx_now(),
        .wait_ms = wait_ms,
        .events = *events,
        .data = data,
    };
    jx_allocator_add(lease->allocator, lease);
    return lease;
}

JxCardSet jx_lease_cards(const JxLease *lease)
{
    return lease->set;
}

const JxSeat *jx_lease_seat(const JxLease *lease)
{
    return lease->seat;
}

void jx_lease_free(JxLease *lease)
{
    if (!lease)
        return;
    if (lease->stage != JX_LEASE_SETTLED)
        jx_allocator_remove(lease->allocator, lease);
    jx_seat_leave(lease->seat);
    jx_source_clear(&lease->delivery);
    g_clear_error(&lease->error);
    g_free(lease->explanation);
    g_free(lease);
}
