#include "accel/broker.h"

#include "accel/dealer.h"

struct JxBroker {
    JxEngine *engine;
    GHashTable *dealers; /* by vendor */
};

JxBroker *jx_broker_new(JxEngine *engine)
{
    JxBroker *broker = g_new0(JxBroker, 1);
    broker->engine = engine;
    broker->dealers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)jx_dealer_free);
    return broker;
}

void jx_broker_free(JxBroker *broker)
{
    if (broker)
        g_hash_table_unref(broker->dealers);
    g_free(broker);
}

static JxDealer *dealer_of(JxBroker *broker, const JxVendor *vendor)
{
    JxDealer *dealer = g_hash_table_lookup(broker->dealers, vendor);
    if (!dealer) {
        dealer = jx_dealer_new(broker->engine, vendor);
        g_hash_table_insert(broker->dealers, (void *)vendor, dealer);
    }
    return dealer;
}

const JxCards *jx_broker_cards(JxBroker *broker, const JxVendor *vendor)
{
    JxDealer *dealer = dealer_of(broker, vendor);
    /* While a lease waits, the dealer keeps their health up to date. */
    if (g_queue_is_empty(&dealer->leases))
        jx_cards_examine(dealer->cards);
    return dealer->cards;
}

JxLease *jx_lease_start(JxBroker *broker, const JxWant *want, const char *title, gint64 wait_ms,
                        const JxLeaseEvents *events, void *data)
{
    JxLease *lease = g_new(JxLease, 1);
    *lease = (JxLease){
        .dealer = dealer_of(broker, want->vendor),
        .want = want,
        .title = title,
        .started_ms = jx_now(),
        .wait_ms = wait_ms,
        .events = *events,
        .data = data,
    };
    jx_dealer_add(lease->dealer, lease);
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
        jx_dealer_remove(lease->dealer, lease);
    jx_seat_leave(lease->seat);
    jx_source_clear(&lease->delivery);
    g_clear_error(&lease->error);
    g_free(lease->explanation);
    g_free(lease);
}
