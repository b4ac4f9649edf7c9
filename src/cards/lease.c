/* A lease is a ticket, which cards/lease_queue.c takes to its cards, and the events that tell its
 * job of that. It ends with its entry among the holders. */
#include "cards/lease.h"

#include "base/request.h"
#include "cards/holding.h"
#include "cards/lease_history.h"
#include "cards/lease_queue.h"
#include "cards/placement.h"
#include "cards/visible.h"

#include <unistd.h>

struct JxLeases {
    const JxContainerSource *containers;
    GHashTable *queues;      /* by vendor */
    JxPipelineJob *pipeline; /* that of our own process; NULL until a job needs it */
};

struct JxLease {
    JxTicket ticket;
    const JxContainerSource *containers;
    GStrv devices;
    JxHolding *holding; /* NULL until it has cards, and if it has only announced them */

    /* Events are delivered from the loop, so that no callback runs in the middle of an update. */
    JxLeaseEvents events;
    void *data;
    JxSource *delivery;
    GQueue notices;
    bool has_settled;
};

/* Takes no time for a job that uses no cards. */
static bool make_ticket(JxTicket *ticket, const JxCardRequest *request, JxPipelineJob **own)
{
    *ticket = (JxTicket){0};
    if (!jx_need_read(request, &ticket->need))
        return false;
    JxCardRequest complete = *request;
    if (!request->pipeline)
        complete.pipeline = *own ? *own : (*own = jx_pipeline_job_find(getpid(), NULL));
    jx_ticket_describe(ticket, &complete);
    ticket->has_own_caller = request->pipeline != NULL;
    return true;
}

/* A dry run */

static bool admit_without_joining(JxTicket *ticket, const JxCards *cards, GError **error)
{
    g_autoptr(JxLockQueue) queue = *ticket->within ? jx_holders_open(cards->vendor, NULL) : NULL;
    g_autoptr(GPtrArray) holders = queue ? jx_holders_read(queue, error) : jx_holders_new();
    return holders && jx_ticket_admit(ticket, cards, holders, error);
}

static void add_host_variables(json_t *body, const JxCards *cards, JxCardSet set)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    jx_visible_variables(builder, cards, set);
    g_auto(GStrv) entries = g_strv_builder_end(builder);
    for (char **entry = entries; set && *entry; entry++)
        jx_json_append(body, "Env", jx_json_text(*entry));
}

bool jx_lease_preview(const JxCardRequest *request, json_t *body, GPtrArray *notices,
                      GError **error)
{
    g_autoptr(JxPipelineJob) own = NULL;
    g_auto(JxTicket) ticket = {0};
    if (!make_ticket(&ticket, request, &own))
        return true;
    const JxNeed *need = &ticket.need;
    g_autoptr(JxCards) cards = jx_accel_discover(need->selection.vendor);
    if (notices && !cards->count && need->kind == JX_NEED_ACCEL &&
        need->selection.count == JX_ALL_CARDS)
        g_ptr_array_add(notices, g_strdup_printf("this machine has no %s card, so the job could "
                                                 "not run here, and the request lacks %s",
                                                 cards->vendor->name, cards->vendor->particulars));
    else if (!admit_without_joining(&ticket, cards, error))
        return false;
    if (notices && need->notice)
        g_ptr_array_add(notices, g_strdup(need->notice));
    JxCardSet set =
        jx_placement_best(cards, &need->selection, need->among & jx_cards_working(cards));
    if (body && need->is_on_host)
        add_host_variables(body, cards, set);
    else if (body)
        jx_need_apply(need, cards, set, body);
    return true;
}

bool jx_lease_check(const JxCardRequest *request, GError **error)
{
    return jx_lease_preview(request, NULL, NULL, error);
}

/* Events */

static void deliver(void *data)
{
    JxLease *lease = data;
    if (lease->ticket.state < JX_TICKET_GRANTED) {
        g_autofree char *text = g_strconcat("waiting for ", lease->ticket.awaited, NULL);
        lease->events.waiting(text, lease->data);
    } else if (lease->notices.head) {
        g_autofree char *text = g_queue_pop_head(&lease->notices);
        jx_after(&lease->delivery, 0, deliver, lease);
        lease->events.notice(text, lease->data);
    } else if (!lease->has_settled) {
        g_autoptr(GError) error = g_steal_pointer(&lease->ticket.error);
        lease->has_settled = true;
        lease->events.settled(error, lease->data);
    }
}

static void add_notice(const char *text, void *data)
{
    JxLease *lease = data;
    g_queue_push_tail(&lease->notices, g_strdup(text));
    jx_after(&lease->delivery, 0, deliver, lease);
}

/* Such as "habana:3". Takes over `ids`. */
static char **name_devices(const JxVendor *vendor, char **ids)
{
    for (char **id = ids; *id; id++) {
        g_autofree char *bare = *id;
        *id = g_strconcat(vendor->name, ":", bare, NULL);
    }
    return ids;
}

static void begin_holding(JxLease *lease)
{
    const JxTicket *ticket = &lease->ticket;
    const JxNeed *need = &ticket->need;
    const JxCards *cards = ticket->cards;
    /* Cards that are only announced may be named by their nodes or UUIDs. */
    JxCardSet set = ticket->set;
    if (!set && cards && need->selection.ids) {
        set = jx_selection_cards(&need->selection, cards);
        set = jx_card_count(set) == g_strv_length(need->selection.ids) ? set : 0;
    }
    lease->devices = name_devices(need->selection.vendor, set ? jx_cards_ids(cards, set)
                                                              : jx_selection_ids(&need->selection));
    jx_lease_history_begin(ticket->holder, jx_lease_devices(lease), ticket->description);
    if (ticket->set)
        lease->holding = jx_holding_new(ticket, lease->containers, add_notice, lease);
    if (need->notice)
        add_notice(need->notice, lease);
    if (need->kind != JX_NEED_FIXED && ticket->set && !need->selection.ids &&
        need->selection.count == JX_ALL_CARDS && ticket->set != jx_cards_all(cards)) {
        g_autofree char *summary = jx_cards_summary(cards);
        g_autofree char *text =
            g_strdup_printf("the job gets %u of the %s", jx_card_count(ticket->set), summary);
        add_notice(text, lease);
    }
}

static void on_ticket_changed(void *data)
{
    JxLease *lease = data;
    if (lease->ticket.state == JX_TICKET_GRANTED)
        begin_holding(lease);
    jx_after(&lease->delivery, 0, deliver, lease);
}

/* The interface */

JxLeases *jx_leases_new(const JxContainerSource *containers)
{
    JxLeases *leases = g_new(JxLeases, 1);
    *leases = (JxLeases){
        containers, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)jx_lease_queue_free)};
    return leases;
}

void jx_leases_free(JxLeases *leases)
{
    if (!leases)
        return;
    g_hash_table_unref(leases->queues);
    jx_pipeline_job_free(leases->pipeline);
    g_free(leases);
}

JxLease *jx_lease_start(JxLeases *leases, const JxCardRequest *request, const JxLeaseEvents *events,
                        void *data)
{
    JxTicket ticket;
    if (!leases || !make_ticket(&ticket, request, &leases->pipeline))
        return NULL;
    JxLease *lease = g_new(JxLease, 1);
    *lease = (JxLease){ticket, leases->containers, .events = *events, .data = data};
    lease->ticket.changed = on_ticket_changed;
    lease->ticket.data = lease;
    const JxVendor *vendor = ticket.need.selection.vendor;
    JxLeaseQueue *queue = g_hash_table_lookup(leases->queues, vendor);
    if (!queue) {
        queue = jx_lease_queue_new(vendor, leases->containers);
        g_hash_table_insert(leases->queues, (void *)vendor, queue);
    }
    jx_lease_queue_add(queue, &lease->ticket);
    return lease;
}

void jx_lease_apply(const JxLease *lease, json_t *request)
{
    const JxTicket *ticket = &lease->ticket;
    g_auto(JxSelection) leased = jx_selection_of_set(ticket->cards, ticket->set);
    jx_request_label_cards(request, ticket->set ? &leased : &ticket->need.selection,
                           ticket->holder);
    if (!ticket->set)
        return;
    jx_need_apply(&ticket->need, ticket->cards, ticket->set, request);
    jx_request_default_variable(request, JX_LEASE_VARIABLE, ticket->terms.key);
}

bool jx_lease_confirm(JxLease *lease, const char *container, JxDone done, void *data)
{
    return lease && lease->holding && jx_holding_confirm(lease->holding, container, done, data);
}

char **jx_lease_variables(const JxLease *lease)
{
    const JxTicket *ticket = &lease->ticket;
    g_autoptr(GStrvBuilder) entries = g_strv_builder_new();
    g_autofree char *own = g_strconcat(JX_LEASE_VARIABLE "=", ticket->terms.key, NULL);
    jx_visible_variables(entries, ticket->cards, ticket->set);
    g_strv_builder_add(entries, own);
    return g_strv_builder_end(entries);
}

const char *const *jx_lease_devices(const JxLease *lease)
{
    static const char *const none[] = {NULL};
    return lease->devices ? (const char *const *)lease->devices : none;
}

int jx_lease_descriptor(const JxLease *lease)
{
    return lease->ticket.holder ? jx_lock_descriptor(lease->ticket.holder) : -1;
}

void jx_lease_free(JxLease *lease)
{
    if (!lease)
        return;
    jx_lease_queue_remove(&lease->ticket);
    jx_holding_free(lease->holding);
    jx_lease_history_free_lock(lease->ticket.holder);
    jx_ticket_clear(&lease->ticket);
    jx_source_clear(&lease->delivery);
    g_queue_clear_full(&lease->notices, g_free);
    g_strfreev(lease->devices);
    g_free(lease);
}
