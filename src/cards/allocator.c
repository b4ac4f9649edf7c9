/* How a lease is got, with no daemon and no lock that a stopped process could sit on:
 *
 *  1. The job joins the queue.
 *  2. Each waiting process deals the free cards out to the whole queue, in order. All come to the
 *     same result, and each acts on it for its own jobs. This gives fairness. A waiter
 *     that gives no sign of life keeps its place, but is dealt nothing.
 *  3. The job joins the holders' roster with its cards, and steps back if an earlier entry has one
 *     of them. This alone gives exclusion, even when two processes saw different things.
 *  4. The engine and /proc are asked about holders that no roster shows. Then it leaves the queue.
 */
#include "cards/allocator.h"

#include "base/units.h"
#include "cards/placement.h"

enum {
    /* A large batch thus takes few descriptors, and lets others in between its jobs. */
    QUEUE_PLACES = 16,
    /* A job that has just ended may hold its cards a moment longer: not worth a word. */
    PATIENCE_MS = 50,
    /* Closing an inotify instance is slow, so it waits until the last job is on its way. */
    LINGER_MS = 1000,
};

/* One dealing of the cards. */
typedef struct {
    JxAllocator *allocator;
    const GPtrArray *jobs; /* the holders' roster */
    JxCardSet available;
    bool others_ahead;
    bool collided;
} Deal;

static void take_turn(void *data);

static void schedule_turn(void *data)
{
    JxAllocator *allocator = data;
    jx_after(&allocator->turn, 0, take_turn, allocator);
}

JxAllocator *jx_allocator_new(const JxContainerSource *containers, const JxVendor *vendor)
{
    JxAllocator *allocator = g_new0(JxAllocator, 1);
    allocator->containers = containers;
    allocator->cards = jx_cards_discover(vendor);
    allocator->outsiders = jx_outsiders_new(containers, allocator->cards, schedule_turn, allocator);
    return allocator;
}

static void stop_watching(void *data)
{
    JxAllocator *allocator = data;
    g_clear_pointer(&allocator->watch, jx_lock_watch_free);
}

void jx_allocator_free(JxAllocator *allocator)
{
    stop_watching(allocator);
    jx_source_clear(&allocator->turn);
    jx_source_clear(&allocator->due);
    jx_source_clear(&allocator->no_scan);
    if (allocator->scan)
        allocator->containers->cancel(&allocator->scan);
    jx_outsiders_free(allocator->outsiders);
    jx_lock_queue_close(allocator->held);
    jx_lock_queue_close(allocator->queue);
    jx_cards_free(allocator->cards);
    g_free(allocator);
}

void jx_allocator_add(JxAllocator *allocator, JxWaiter *lease)
{
    g_queue_push_tail(&allocator->leases, lease);
    schedule_turn(allocator);
}

void jx_allocator_remove(JxAllocator *allocator, JxWaiter *lease)
{
    g_queue_remove(&allocator->leases, lease);
    g_clear_pointer(&lease->ticket, jx_lock_free);
    if (g_queue_is_empty(&allocator->leases)) {
        jx_outsiders_forget(allocator->outsiders);
        jx_after(&allocator->due, LINGER_MS, stop_watching, allocator);
    }
    schedule_turn(allocator);
}

static void deliver(void *data)
{
    JxWaiter *lease = data;
    g_autofree char *text = g_strconcat("waiting for ", lease->explanation, NULL);
    g_autoptr(GError) error = g_steal_pointer(&lease->error);
    if (lease->stage == JX_LEASE_SETTLED)
        lease->events.settled(error, lease->data);
    else
        lease->events.waiting(text, lease->data);
}

static void requeue(JxWaiter *lease)
{
    g_clear_pointer(&lease->seat, jx_lock_free);
    lease->set = 0;
    lease->stage = JX_LEASE_QUEUED;
}

/* `error` is NULL when it has its cards. */
static void settle(JxWaiter *lease, const GError *error)
{
    if (error) {
        requeue(lease);
        lease->error = g_error_copy(error);
    }
    lease->stage = JX_LEASE_SETTLED;
    jx_allocator_remove(lease->allocator, lease);
    jx_after(&lease->delivery, 0, deliver, lease);
}

static void fail_all(JxAllocator *allocator, const GError *error)
{
    while (allocator->leases.head)
        settle(allocator->leases.head->data, error);
}

/* The cards of the holders' roster, leaving out this process's leases that are being checked. */
static JxCardSet cards_of_others(const JxAllocator *allocator, const GPtrArray *jobs)
{
    JxCardSet checked = 0;
    for (const GList *link = allocator->leases.head; link; link = link->next)
        checked |= ((const JxWaiter *)link->data)->set;
    return jx_holders_cards(jobs, allocator->cards) & ~checked;
}

static void scanned(GPtrArray *containers, const GError *failure, void *data)
{
    JxAllocator *allocator = data;
    allocator->scanning = false;
    if (g_queue_is_empty(&allocator->leases))
        return;
    g_autoptr(GError) error = failure ? g_error_copy(failure) : NULL;
    g_autoptr(GPtrArray) jobs = error ? NULL : jx_holders_read(allocator->held, &error);
    if (!jobs) {
        fail_all(allocator, error);
        return;
    }
    JxCardSet news = jx_outsiders_learn(allocator->outsiders, containers, jobs,
                                        cards_of_others(allocator, jobs));
    JxCardSet usable = jx_outsiders_usable_cards(allocator->outsiders);
    for (GList *link = allocator->leases.head, *next; link; link = next) {
        next = link->next;
        JxWaiter *lease = link->data;
        if (lease->stage != JX_LEASE_CHECKING)
            continue;
        /* An earlier job whose cards turn out to be busy has first call on ours. */
        if ((lease->set & ~usable) || (news && lease->overtook))
            requeue(lease);
        else
            settle(lease, NULL);
    }
    schedule_turn(allocator);
}

static void scanned_nothing(void *allocator)
{
    g_autoptr(GPtrArray) none = jx_holders_new();
    scanned(none, NULL, allocator);
}

static void run_scan(JxAllocator *allocator, JxCardSet chosen)
{
    const JxContainerSource *containers = allocator->containers;
    if (containers)
        containers->scan(&allocator->scan, containers->self, allocator->cards, chosen, scanned,
                         allocator);
    else
        jx_after(&allocator->no_scan, 0, scanned_nothing, allocator);
}

/* A scan counts only for leases that were on the roster before it began. */
static void start_scan(JxAllocator *allocator)
{
    if (allocator->scanning)
        return;
    JxCardSet chosen = 0;
    for (GList *link = allocator->leases.head; link; link = link->next) {
        JxWaiter *lease = link->data;
        if (lease->stage == JX_LEASE_CHOSEN) {
            lease->stage = JX_LEASE_CHECKING;
            chosen |= lease->set;
        }
    }
    allocator->scanning = chosen != 0;
    if (chosen)
        run_scan(allocator, chosen);
}

/* Connecting, and inspecting every container, are better done before the cards come free. */
static void scan_ahead(JxAllocator *allocator)
{
    if (!allocator->scanning)
        run_scan(allocator, 0);
    allocator->scanning = true;
}

/* Joins the holders' roster. The lease stays queued if somebody was quicker. */
static bool take_cards(JxWaiter *lease, JxCardSet set, GError **error)
{
    JxAllocator *allocator = lease->allocator;
    g_auto(JxSelection) chosen = {.vendor = lease->selection->vendor,
                                  .ids = jx_cards_keys(allocator->cards, set)};
    lease->seat =
        jx_holder_join(allocator->held, &chosen, lease->title, jx_lock_id(lease->ticket), error);
    g_autoptr(GPtrArray) jobs = lease->seat ? jx_holders_read(allocator->held, error) : NULL;
    if (!jobs)
        return false;
    const JxHolder *own = jx_holders_find(jobs, jx_lock_id(lease->seat));
    guint place;
    if (!own || !g_ptr_array_find(jobs, own, &place))
        return jx_fail(error, JX_ERROR_FAILED, "%s does not keep files and their locks",
                       jx_runtime_folder());
    g_ptr_array_set_size(jobs, (gint)place);
    lease->set = set;
    lease->stage = JX_LEASE_CHOSEN;
    if (jx_holders_cards(jobs, allocator->cards) & set)
        requeue(lease);
    return true;
}

static JxWaiter *lease_with_ticket(const JxAllocator *allocator, const char *id)
{
    for (GList *link = allocator->leases.head; link; link = link->next) {
        JxWaiter *lease = link->data;
        if (!lease->ticket)
            break;
        if (g_str_equal(jx_lock_id(lease->ticket), id))
            return lease;
    }
    return NULL;
}

static bool deal_to(const JxLockEntry *entry, void *data)
{
    Deal *deal = data;
    g_autoptr(JxHolder) waiter = jx_holder_of_entry(entry);
    if (!waiter || waiter->selection.vendor != deal->allocator->cards->vendor)
        return true;
    JxWaiter *lease = lease_with_ticket(deal->allocator, entry->id);
    if (!lease && waiter->suspended)
        return true;
    bool served = lease ? lease->stage != JX_LEASE_QUEUED : jx_waiter_is_served(deal->jobs, waiter);
    JxCardSet set =
        served ? 0
               : jx_placement_next(deal->allocator->cards, &waiter->selection, &deal->available);
    if (lease && set) {
        g_autoptr(GError) error = NULL;
        lease->overtook = deal->others_ahead;
        if (!take_cards(lease, set, &error))
            settle(lease, error);
        deal->collided = lease->stage != JX_LEASE_CHOSEN;
    }
    deal->others_ahead = true;
    return deal->available && !deal->collided;
}

/* Also tells the others that this process still takes its turns. */
static bool attend_queue(JxAllocator *allocator, GError **error)
{
    const JxVendor *vendor = allocator->cards->vendor;
    if ((!allocator->held && !(allocator->held = jx_holders_open(vendor, error))) ||
        (!allocator->queue && !(allocator->queue = jx_waiters_open(vendor, error))))
        return false;
    GList *link = allocator->leases.head;
    for (int place = 0; link && place < QUEUE_PLACES; place++, link = link->next) {
        JxWaiter *lease = link->data;
        if (lease->ticket) {
            jx_lock_touch(lease->ticket);
            continue;
        }
        lease->ticket =
            jx_holder_join(allocator->queue, lease->selection, lease->title, NULL, error);
        if (!lease->ticket)
            return false;
        lease->stage = JX_LEASE_QUEUED;
    }
    return true;
}

/* Cards can also break while a job waits. */
static void refuse_impossible(JxAllocator *allocator)
{
    for (GList *link = allocator->leases.head, *next; link; link = next) {
        next = link->next;
        JxWaiter *lease = link->data;
        g_autoptr(GError) error = NULL;
        if (!jx_placement_check(allocator->cards, lease->selection, &error))
            settle(lease, error);
    }
}

/* When the lease has to explain its wait or to give up next. */
static gint64 due_time(const JxWaiter *lease)
{
    if (lease->stage > JX_LEASE_QUEUED || (lease->explanation && lease->wait_ms < 0))
        return G_MAXINT64;
    return lease->started_ms + MAX(lease->explanation ? lease->wait_ms : 0, PATIENCE_MS);
}

static void explain_or_give_up(JxWaiter *lease, const GPtrArray *jobs, const GPtrArray *queue)
{
    g_free(lease->explanation);
    lease->explanation = jx_allocator_explain(lease, jobs, queue);
    jx_after(&lease->delivery, 0, deliver, lease);
    if (lease->wait_ms < 0 || jx_now() - lease->started_ms < lease->wait_ms)
        return;
    g_autofree char *bound = jx_format_duration(lease->wait_ms);
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_TIMED_OUT, "--accel-wait of %s ran out while waiting for %s", bound,
            lease->explanation);
    settle(lease, error);
}

static bool tend_waiters(JxAllocator *allocator, const GPtrArray *jobs, GError **error)
{
    g_autoptr(GPtrArray) queue = NULL;
    gint64 now = jx_now(), next_due = G_MAXINT64;
    bool any_waits = false;
    for (GList *link = allocator->leases.head, *next; link; link = next) {
        next = link->next;
        JxWaiter *lease = link->data;
        if (due_time(lease) <= now) {
            if (!queue && !(queue = jx_holders_read(allocator->queue, error)))
                return false;
            explain_or_give_up(lease, jobs, queue);
        }
        next_due = MIN(next_due, due_time(lease));
        any_waits |= lease->stage <= JX_LEASE_QUEUED;
    }
    if (next_due != G_MAXINT64)
        jx_after(&allocator->due, MAX(next_due - now, 0), schedule_turn, allocator);
    if (any_waits && !allocator->watch) {
        allocator->watch = jx_lock_watch_new(JX_CARD_QUEUES, schedule_turn, allocator);
        schedule_turn(allocator); /* for what happened before the watch began */
        scan_ahead(allocator);
    }
    return true;
}

static bool deal_cards(JxAllocator *allocator, JxCardSet usable, GError **error)
{
    g_autoptr(GPtrArray) jobs =
        attend_queue(allocator, error) ? jx_holders_read(allocator->held, error) : NULL;
    if (!jobs)
        return false;
    Deal deal = {allocator, jobs, usable & ~jx_holders_cards(jobs, allocator->cards)};
    if (deal.available && !jx_lock_queue_walk(allocator->queue, deal_to, &deal, error))
        return false;
    start_scan(allocator);
    if (!deal.collided)
        return tend_waiters(allocator, jobs, error);
    schedule_turn(allocator);
    return true;
}

static void take_turn(void *data)
{
    JxAllocator *allocator = data;
    if (g_queue_is_empty(&allocator->leases))
        return;
    jx_source_clear(&allocator->due);
    JxCardSet usable = jx_outsiders_usable_cards(allocator->outsiders);
    refuse_impossible(allocator);
    g_autoptr(GError) error = NULL;
    if (!g_queue_is_empty(&allocator->leases) && !deal_cards(allocator, usable, &error))
        fail_all(allocator, error);
}
