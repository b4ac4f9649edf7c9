/* The way to a lease, with no daemon and no lock that a stopped process could sit on. Each vendor
 * has two lock queues: the waiters and the holders.
 *
 *  1. The cards are read. A request that could never be met fails.
 *  2. The job joins the waiters.
 *  3. A waiting process deals the free cards out to all waiters, by cards/queue_rule.h. It acts on
 *     the result for its own jobs, and a watcher wakes the others. This gives fairness. A suspended
 *     waiter keeps its place, but is dealt nothing.
 *  4. The job joins the holders with its cards, and steps back if an earlier entry keeps one of
 *     them from it. This alone gives exclusion, even when two processes saw different things.
 *  5. The engine and /proc are checked for foreign holders. Then the job leaves the waiters.
 */
#include "cards/lease_queue.h"

#include "base/units.h"
#include "cards/card_watch.h"
#include "cards/placement.h"
#include "cards/queue_rule.h"
#include "cards/sleeper.h"

enum {
    /* A large batch thus takes few descriptors, and lets other processes in between its jobs. */
    WAITERS_PER_PROCESS = 16,
    /* A job that has just ended may hold its cards a moment longer. That wait is not reported. */
    SILENT_WAIT_MS = 50,
    /* A watcher that does not know of a foreign holder keeps ringing a waiter that does. That
     * waiter stays awake, since a sleeper forgets the foreign holders. */
    AWAKE_AFTER_RING_MS = 2 * JX_LOCK_WATCH_MS,
    MOST_PASSED = 16, /* named in an entry */
};

struct JxLeaseQueue {
    const JxVendor *vendor;
    GQueue pending;                           /* of JxTicket, in order */
    JxLockQueue *waiter_queue, *holder_queue; /* NULL until a ticket needs them */
    JxWaiters *waiters;
    JxCardWatch *card_watch;
    JxSleeper *sleeper;
    JxSource *update, *due;
    gint64 awake_until_ms;
    gint64 paused_until_ms; /* the folder was cleaned, and the holders' entries are coming back */
};

static void update(void *data);

static void update_soon(void *data)
{
    JxLeaseQueue *queue = data;
    jx_after(&queue->update, 0, update, queue);
}

/* The ways out of the queue. */

void jx_lease_queue_remove(JxTicket *ticket)
{
    JxLeaseQueue *queue = g_steal_pointer(&ticket->queue);
    if (!queue)
        return;
    g_queue_remove(&queue->pending, ticket);
    g_clear_pointer(&ticket->waiter, jx_lock_free);
    g_clear_pointer(&ticket->bell, jx_bell_free);
    jx_sleeper_stop(queue->sleeper);
    if (g_queue_is_empty(&queue->pending))
        jx_card_watch_stop(queue->card_watch);
    else
        update_soon(queue);
}

static void settle(JxTicket *ticket, JxTicketState state)
{
    ticket->state = state;
    jx_lease_queue_remove(ticket);
    ticket->changed(ticket->data);
}

static void give_back_cards(JxTicket *ticket)
{
    g_clear_pointer(&ticket->holder, jx_lock_free);
    ticket->set = ticket->unheld = 0;
    ticket->state = JX_TICKET_WAITING;
}

static void fail(JxTicket *ticket, const GError *error)
{
    give_back_cards(ticket);
    ticket->error = g_error_copy(error);
    settle(ticket, JX_TICKET_FAILED);
}

static void fail_all(const GError *error, void *data)
{
    JxLeaseQueue *queue = data;
    while (queue->pending.head)
        fail(queue->pending.head->data, error);
}

/* Step 1. */

static GPtrArray *read_holders(JxLeaseQueue *queue, GError **error)
{
    if (!queue->holder_queue && !(queue->holder_queue = jx_holders_open(queue->vendor, error)))
        return NULL;
    return jx_holders_read(queue->holder_queue, error);
}

/* `holders` is NULL if they cannot be read. That does not stop a job whose cards we cannot see: its
 * container's label still tells. */
static void admit(JxLeaseQueue *queue, const JxCards *cards, const GPtrArray *holders)
{
    g_autoptr(GPtrArray) none = jx_holders_new();
    for (GList *link = queue->pending.head, *next; link; link = next) {
        next = link->next;
        JxTicket *ticket = link->data;
        g_autoptr(GError) error = NULL;
        if (ticket->state != JX_TICKET_NEW)
            continue;
        ticket->state = JX_TICKET_BACKLOG;
        if (!jx_ticket_admit(ticket, cards, holders ? holders : none, &error)) {
            fail(ticket, error);
        } else if (ticket->need.kind == JX_NEED_ANNOUNCED) {
            json_auto_t *record = jx_ticket_holder_record(ticket);
            ticket->holder = holders ? jx_lock_queue_join(queue->holder_queue, record, NULL) : NULL;
            settle(ticket, JX_TICKET_GRANTED);
        }
    }
}

/* Step 2. */

static void on_rung(unsigned overtakers, void *data)
{
    JxTicket *ticket = data;
    ticket->overtakers += overtakers;
    ticket->queue->awake_until_ms = jx_now() + AWAKE_AFTER_RING_MS;
    update_soon(ticket->queue);
}

/* Writes its entry among the waiters, in the place of the old one if there is one. The old bell's
 * end wakes the next waiter, whose files may be lost too. */
static bool write_waiter(JxTicket *ticket, GError **error)
{
    JxLockQueue *waiters = ticket->queue->waiter_queue;
    JxLock *old = ticket->waiter;
    JxBell *old_bell = ticket->bell;
    ticket->bell = jx_bell_new(on_rung, ticket);
    json_auto_t *record = jx_ticket_waiter_record(ticket);
    ticket->waiter = old ? jx_lock_queue_rewrite(waiters, old, record, error)
                         : jx_lock_queue_join(waiters, record, error);
    jx_lock_free(old);
    jx_bell_free(old_bell);
    return ticket->waiter != NULL;
}

/* This also shows the other processes that the waiter is not suspended. */
static bool keep_waiter(JxTicket *ticket, GError **error)
{
    bool is_lost = jx_lock_is_lost(ticket->waiter) || jx_bell_is_lost(ticket->bell);
    bool becomes_overdue = !ticket->terms.is_overdue && ticket->overtakers >= JX_OVERTAKERS_LIMIT;
    ticket->terms.is_overdue |= becomes_overdue;
    if (is_lost)
        ticket->queue->paused_until_ms = jx_now() + JX_HOLDER_CHECK_MS + JX_LOCK_WATCH_MS;
    if (is_lost || becomes_overdue)
        return write_waiter(ticket, error);
    jx_lock_touch(ticket->waiter);
    return true;
}

/* A job stays out of the queue only behind others that would be served before it. */
static bool is_backlog(const JxTicket *ticket, const GPtrArray *joined, const GPtrArray *holders)
{
    const char *pool = jx_queue_pool(holders, &ticket->terms);
    unsigned ahead = 0;
    for (guint i = 0; !ticket->has_own_caller && i < joined->len; i++) {
        const JxTerms *other = &((const JxTicket *)joined->pdata[i])->terms;
        ahead += other->priority >= ticket->terms.priority &&
                 g_strcmp0(jx_queue_pool(holders, other), pool) == 0;
    }
    return ahead >= WAITERS_PER_PROCESS && !jx_queue_has_own_cards(holders, &ticket->terms);
}

/* A job that is a part of a running one may use the folder's spare room. */
static bool finds_room(const JxTicket *ticket, const GPtrArray *holders, GError **error)
{
    return jx_queue_pool(holders, &ticket->terms) ||
           jx_queue_has_own_cards(holders, &ticket->terms) || jx_runtime_folder_check_room(error);
}

static bool join_waiters(JxLeaseQueue *queue, const GPtrArray *holders, GError **error)
{
    if (!queue->waiters) {
        if (!(queue->waiter_queue = jx_waiters_open(queue->vendor, error)))
            return false;
        queue->waiters = jx_waiters_new(queue->waiter_queue);
    }
    g_autoptr(GPtrArray) joined = g_ptr_array_new();
    for (GList *link = queue->pending.head, *next; link; link = next) {
        next = link->next;
        JxTicket *ticket = link->data;
        g_autoptr(GError) no_room = NULL;
        if (!ticket->waiter &&
            (is_backlog(ticket, joined, holders) || !finds_room(ticket, holders, &no_room))) {
            /* Behind another job of ours it can stay in the backlog, and try again later. */
            if (!joined->len)
                fail(ticket, no_room);
            continue;
        }
        if (!(ticket->waiter ? keep_waiter(ticket, error) : write_waiter(ticket, error)))
            return false;
        ticket->state = MAX(ticket->state, JX_TICKET_WAITING);
        g_ptr_array_add(joined, ticket);
    }
    return jx_waiters_update(queue->waiters, error);
}

/* Step 4. The ticket goes on waiting if another process was quicker. */
static bool take_cards(JxTicket *ticket, const JxTurn *turn, GError **error)
{
    JxLockQueue *queue = ticket->queue->holder_queue;
    g_strfreev(ticket->terms.passed);
    ticket->terms.passed = g_new0(char *, MOST_PASSED + 1);
    for (guint i = 0; i < turn->passed->len && i < MOST_PASSED; i++)
        ticket->terms.passed[i] = g_strdup(turn->passed->pdata[i]);
    ticket->set = turn->cards;
    json_auto_t *record = jx_ticket_holder_record(ticket);
    ticket->holder = jx_lock_queue_join(queue, record, error);
    g_autoptr(GPtrArray) holders = ticket->holder ? jx_holders_read(queue, error) : NULL;
    if (!holders)
        return false;
    const JxHolder *own = jx_holders_find(holders, jx_lock_id(ticket->holder));
    guint earlier;
    if (!own || !g_ptr_array_find(holders, own, &earlier))
        return jx_fail(error, JX_ERROR_FAILED, "%s does not keep files and their locks",
                       jx_runtime_folder());
    g_ptr_array_set_size(holders, (gint)earlier);
    ticket->state = JX_TICKET_CHOSEN;
    if (jx_queue_taken(ticket->cards, holders, &ticket->terms) & ticket->set)
        give_back_cards(ticket);
    else if (turn->overtaken)
        jx_bell_ring(turn->overtaken->terms.bell, turn->overtaken->user, true);
    return true;
}

/* Step 3. */

static JxTicket *ticket_of(const JxLeaseQueue *queue, const char *entry)
{
    for (GList *link = queue->pending.head; link; link = link->next) {
        JxTicket *ticket = link->data;
        if (ticket->waiter && g_str_equal(jx_lock_id(ticket->waiter), entry))
            return ticket;
    }
    return NULL;
}

/* The cards of the holders that have passed their check, and so have left the waiters. */
static JxCardSet cards_in_use(const JxLeaseQueue *queue, const JxCards *cards,
                              const GPtrArray *holders)
{
    JxCardSet set = 0;
    for (guint i = 0; i < holders->len; i++) {
        const JxHolder *holder = holders->pdata[i];
        if (!jx_waiters_has(queue->waiters, holder->waited_as))
            set |= jx_selection_cards(&holder->selection, cards);
    }
    return set;
}

static JxCardSet unfit_cards(const JxCards *cards)
{
    return jx_cards_in_health(cards, JX_CARD_RESETTING) | jx_cards_in_health(cards, JX_CARD_BROKEN);
}

static void refuse(JxTicket *ticket, JxTurnKind kind)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *wanted = jx_selection_describe(&ticket->need.selection);
    g_autofree char *summary = jx_cards_summary(ticket->cards);
    if (kind == JX_TURN_DEADLOCKED)
        jx_fail(&error, JX_ERROR_CONFLICT,
                "the job holds cards and asks for %s, but an earlier job holds some of those and "
                "waits for the cards of this one; let its first container take all that it needs",
                wanted);
    else if (jx_placement_check(ticket->cards, &ticket->need.selection, &error))
        jx_fail(&error, JX_ERROR_INVALID,
                "the job asks for %s, but too few of the cards that it may use work; this machine "
                "has %s",
                wanted, summary);
    fail(ticket, error);
}

/* False if one of our jobs did not get the cards that it was dealt, which outdates the deal. */
static bool deal_cards(JxLeaseQueue *queue, const JxCards *cards, const GPtrArray *holders,
                       const JxWaiterRole *role)
{
    JxCardSet in_use = cards_in_use(queue, cards, holders);
    JxSupply supply = {cards, holders, jx_card_watch_usable(queue->card_watch, in_use),
                       in_use & ~unfit_cards(cards)};
    g_autoptr(GPtrArray) front = jx_waiters_front(queue->waiters, holders);
    g_autoptr(GArray) turns = jx_queue_deal(&supply, front);
    gint64 view = ((JxTicket *)queue->pending.head->data)->terms.view;
    for (guint i = 0; i < turns->len; i++) {
        const JxTurn *turn = &g_array_index(turns, JxTurn, i);
        const JxHolder *waiter = turn->waiter;
        JxTicket *ticket = turn->kind == JX_TURN_WAITS ? NULL : ticket_of(queue, waiter->entry);
        g_autoptr(GError) error = NULL;
        if (!ticket) {
            if (turn->kind != JX_TURN_WAITS && role->is_watcher && waiter->terms.view == view &&
                !jx_holders_have_process(role->watchers, waiter))
                jx_bell_ring(waiter->terms.bell, waiter->user, false);
        } else if (turn->kind != JX_TURN_SERVED) {
            refuse(ticket, turn->kind);
        } else if (ticket->state == JX_TICKET_WAITING) {
            /* If an earlier waiter's cards turn out to be busy, it may need ours instead. */
            ticket->assumed = (i ? supply.usable : turn->cards) & ~in_use;
            ticket->unheld = turn->cards & ~in_use;
            if (!take_cards(ticket, turn, &error))
                fail(ticket, error);
            if (ticket->state != JX_TICKET_CHOSEN)
                return false;
        }
    }
    return true;
}

/* Step 5. A check counts only for the tickets that were among the holders before it began. */
static void start_check(JxLeaseQueue *queue)
{
    JxCardSet unheld = 0;
    bool is_needed = false;
    for (GList *link = queue->pending.head; link; link = link->next) {
        const JxTicket *ticket = link->data;
        unheld |= ticket->unheld;
        is_needed |= ticket->state == JX_TICKET_CHOSEN;
        if (ticket->state == JX_TICKET_CHOSEN && ticket->chosen)
            ticket->chosen(ticket->chosen_data);
    }
    if (!is_needed || !jx_card_watch_check(queue->card_watch, queue->holder_queue, unheld))
        return;
    for (GList *link = queue->pending.head; link; link = link->next) {
        JxTicket *ticket = link->data;
        if (ticket->state == JX_TICKET_CHOSEN)
            ticket->state = JX_TICKET_CHECKING;
    }
}

static void on_checked(JxCardSet usable, void *data)
{
    JxLeaseQueue *queue = data;
    for (GList *link = queue->pending.head, *next; link; link = next) {
        next = link->next;
        JxTicket *ticket = link->data;
        if (ticket->state != JX_TICKET_CHECKING)
            continue;
        if ((ticket->assumed & ~usable) || (ticket->set & unfit_cards(ticket->cards)))
            give_back_cards(ticket);
        else
            settle(ticket, JX_TICKET_GRANTED);
    }
    update_soon(queue);
}

/* The jobs that have to wait. */

static bool lacks_cards(const JxTicket *ticket)
{
    return ticket->state == JX_TICKET_BACKLOG || ticket->state == JX_TICKET_WAITING;
}

/* When the ticket next has to report its wait, or to give up. Reading and checking the cards do not
 * count as waiting unless they have stalled, so --accel-wait=0 gets a card that is free. */
static gint64 due_time(const JxTicket *ticket, bool stalled)
{
    if (!ticket->queue || !(stalled || lacks_cards(ticket)) ||
        (ticket->awaited && ticket->wait_ms < 0))
        return G_MAXINT64;
    if (ticket->chosen && !ticket->awaited && ticket->wait_ms)
        return ticket->started_ms;
    return ticket->started_ms + MAX(ticket->awaited ? ticket->wait_ms : 0, SILENT_WAIT_MS);
}

static void report_wait(JxTicket *ticket)
{
    ticket->changed(ticket->data);
    if (ticket->wait_ms < 0 || jx_now() - ticket->started_ms < ticket->wait_ms)
        return;
    g_autofree char *bound = jx_format_duration(ticket->wait_ms);
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_TIMED_OUT, "--accel-wait of %s ran out while waiting for %s", bound,
            ticket->awaited);
    fail(ticket, error);
}

/* `holders` is NULL while the cards are being read. */
static void report_waits(JxLeaseQueue *queue, const GPtrArray *holders)
{
    g_autoptr(GPtrArray) waiters = NULL;
    bool stalled = jx_card_watch_is_stalled(queue->card_watch);
    gint64 now = jx_now(), next_due = G_MAXINT64;
    bool is_choosing = false;
    for (GList *link = queue->pending.head, *next; link && (holders || stalled); link = next) {
        next = link->next;
        JxTicket *ticket = link->data;
        /* Until the check of an earlier job of ours has ended, we cannot say who has the cards. */
        is_choosing |= !lacks_cards(ticket);
        if (is_choosing && !stalled && ticket->wait_ms < 0)
            continue;
        if (due_time(ticket, stalled) <= now && stalled) {
            g_autofree char *wanted = jx_selection_describe(&ticket->need.selection);
            g_free(ticket->awaited);
            ticket->awaited =
                g_strconcat(wanted, ": a read of /sys or /proc does not return", NULL);
            report_wait(ticket);
        } else if (due_time(ticket, stalled) <= now) {
            g_autoptr(GPtrArray) foreign = jx_card_watch_holders(queue->card_watch);
            waiters = waiters ? waiters : jx_waiters_sorted(queue->waiters, holders);
            jx_ticket_explain_wait(ticket, holders, foreign, waiters);
            report_wait(ticket);
        }
        next_due = MIN(next_due, due_time(ticket, stalled));
    }
    if (next_due != G_MAXINT64)
        jx_after(&queue->due, MAX(next_due - now, 0), update_soon, queue);
}

static void await_change(JxLeaseQueue *queue, const JxWaiterRole *role)
{
    const JxTicket *first = queue->pending.head->data;
    bool waits = false, has_bells = true, is_idle = jx_now() >= queue->awake_until_ms;
    for (GList *link = queue->pending.head; link; link = link->next) {
        const JxTicket *ticket = link->data;
        waits |= lacks_cards(ticket);
        has_bells &= !ticket->waiter || ticket->bell;
        is_idle &= lacks_cards(ticket) && ticket->awaited;
    }
    bool watches = role->is_watcher || !has_bells;
    if (!watches && is_idle && first->waiter &&
        jx_sleeper_sleep(queue->sleeper, queue->waiters, role, first->waiter)) {
        jx_card_watch_stop(queue->card_watch);
        for (GList *link = queue->pending.head; link; link = link->next) {
            if (((JxTicket *)link->data)->waiter)
                jx_lock_touch_ahead(((JxTicket *)link->data)->waiter);
        }
    } else if (jx_sleeper_stay_up(queue->sleeper, waits && watches)) {
        /* Connects to the engine and inspects its containers now, so the hand-over need not. */
        jx_card_watch_check(queue->card_watch, queue->holder_queue, 0);
    }
}

/* Takes every pending ticket as far as it can go. */
static void update(void *data)
{
    JxLeaseQueue *queue = data;
    jx_source_clear(&queue->due);
    if (g_queue_is_empty(&queue->pending))
        return;
    jx_card_watch_start(queue->card_watch);
    const JxCards *cards = jx_card_watch_cards(queue->card_watch);
    if (!cards) {
        report_waits(queue, NULL);
        return;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) holders = read_holders(queue, &error);
    admit(queue, cards, holders);
    if (g_queue_is_empty(&queue->pending))
        return;
    /* A waiter that is served joins the holders before it leaves, so this order misses none. */
    bool has_joined = holders && join_waiters(queue, holders, &error);
    g_clear_pointer(&holders, g_ptr_array_unref);
    if (!has_joined || !(holders = read_holders(queue, &error)))
        fail_all(error, queue);
    if (g_queue_is_empty(&queue->pending))
        return;
    const JxTicket *first = queue->pending.head->data;
    JxWaiterRole role =
        jx_waiters_role(queue->waiters, jx_lock_id(first->waiter), first->terms.view);
    bool is_current = jx_now() < queue->paused_until_ms || deal_cards(queue, cards, holders, &role);
    start_check(queue);
    if (is_current)
        report_waits(queue, holders);
    else
        update_soon(queue);
    if (queue->pending.head)
        await_change(queue, &role);
}

JxLeaseQueue *jx_lease_queue_new(const JxVendor *vendor, const JxContainerSource *containers)
{
    static const JxCardWatchEvents events = {
        .changed = update_soon, .checked = on_checked, .failed = fail_all};
    JxLeaseQueue *queue = g_new0(JxLeaseQueue, 1);
    queue->vendor = vendor;
    queue->card_watch = jx_card_watch_new(vendor, containers, &events, queue);
    queue->sleeper = jx_sleeper_new(update_soon, queue);
    return queue;
}

void jx_lease_queue_free(JxLeaseQueue *queue)
{
    jx_sleeper_free(queue->sleeper);
    jx_card_watch_free(queue->card_watch);
    jx_source_clear(&queue->update);
    jx_source_clear(&queue->due);
    jx_waiters_free(queue->waiters);
    jx_lock_queue_close(queue->holder_queue);
    jx_lock_queue_close(queue->waiter_queue);
    g_free(queue);
}

void jx_lease_queue_add(JxLeaseQueue *queue, JxTicket *ticket)
{
    ticket->queue = queue;
    g_queue_push_tail(&queue->pending, ticket);
    update_soon(queue);
}
