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
#include "accel/dealer.h"

#include "accel/placement.h"
#include "base/units.h"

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
    JxDealer *dealer;
    const GPtrArray *jobs; /* the holders' roster */
    JxCardSet available;
    bool others_ahead;
    bool collided;
} Deal;

static void take_turn(void *data);

static void schedule_turn(void *data)
{
    JxDealer *dealer = data;
    jx_after(&dealer->turn, 0, take_turn, dealer);
}

JxDealer *jx_dealer_new(JxEngine *engine, const JxVendor *vendor)
{
    JxDealer *dealer = g_new0(JxDealer, 1);
    dealer->engine = engine;
    dealer->cards = jx_cards_discover(vendor);
    dealer->outsiders = jx_outsiders_new(engine, dealer->cards, schedule_turn, dealer);
    dealer->survey = jx_survey_new(engine);
    return dealer;
}

static void rest(void *data)
{
    JxDealer *dealer = data;
    g_clear_pointer(&dealer->watch, jx_roster_watch_free);
}

void jx_dealer_free(JxDealer *dealer)
{
    rest(dealer);
    jx_source_clear(&dealer->turn);
    jx_source_clear(&dealer->due);
    jx_stragglers_free(dealer->stragglers);
    jx_survey_free(dealer->survey);
    jx_outsiders_free(dealer->outsiders);
    jx_roster_close(dealer->held);
    jx_roster_close(dealer->queue);
    jx_cards_free(dealer->cards);
    g_free(dealer);
}

void jx_dealer_add(JxDealer *dealer, JxLease *lease)
{
    g_queue_push_tail(&dealer->leases, lease);
    schedule_turn(dealer);
}

void jx_dealer_remove(JxDealer *dealer, JxLease *lease)
{
    g_queue_remove(&dealer->leases, lease);
    g_clear_pointer(&lease->ticket, jx_seat_leave);
    if (g_queue_is_empty(&dealer->leases)) {
        jx_outsiders_forget(dealer->outsiders);
        jx_after(&dealer->due, LINGER_MS, rest, dealer);
    }
    schedule_turn(dealer);
}

static void deliver(void *data)
{
    JxLease *lease = data;
    g_autofree char *text = g_strconcat("waiting for ", lease->explanation, NULL);
    g_autoptr(GError) error = g_steal_pointer(&lease->error);
    if (lease->stage == JX_LEASE_SETTLED)
        lease->events.settled(error, lease->data);
    else
        lease->events.waiting(text, lease->data);
}

static void step_back(JxLease *lease)
{
    g_clear_pointer(&lease->seat, jx_seat_leave);
    lease->set = 0;
    lease->stage = JX_LEASE_QUEUED;
}

/* `error` is NULL when it has its cards. */
static void settle(JxLease *lease, const GError *error)
{
    if (error) {
        step_back(lease);
        lease->error = g_error_copy(error);
    }
    lease->stage = JX_LEASE_SETTLED;
    jx_dealer_remove(lease->dealer, lease);
    jx_after(&lease->delivery, 0, deliver, lease);
}

static void fail_all(JxDealer *dealer, const GError *error)
{
    while (dealer->leases.head)
        settle(dealer->leases.head->data, error);
}

/* The cards of the holders' roster, leaving out this process's leases that are being checked. */
static JxCardSet cards_of_others(const JxDealer *dealer, const GPtrArray *jobs)
{
    JxCardSet checked = 0;
    for (const GList *link = dealer->leases.head; link; link = link->next)
        checked |= ((const JxLease *)link->data)->set;
    return jx_holders_cards(jobs, dealer->cards) & ~checked;
}

static void surveyed(GPtrArray *containers, const GError *failure, void *data)
{
    JxDealer *dealer = data;
    dealer->surveying = false;
    if (g_queue_is_empty(&dealer->leases))
        return;
    g_autoptr(GError) error = failure ? g_error_copy(failure) : NULL;
    g_autoptr(GPtrArray) jobs = error ? NULL : jx_holders_read(dealer->held, &error);
    if (!jobs) {
        fail_all(dealer, error);
        return;
    }
    JxCardSet news =
        jx_outsiders_learn(dealer->outsiders, containers, jobs, cards_of_others(dealer, jobs));
    JxCardSet usable = jx_outsiders_leave_free(dealer->outsiders);
    for (GList *link = dealer->leases.head, *next; link; link = next) {
        next = link->next;
        JxLease *lease = link->data;
        if (lease->stage != JX_LEASE_CHECKING)
            continue;
        /* An earlier job whose cards turn out to be busy has first call on ours. */
        if ((lease->set & ~usable) || (news && lease->overtook))
            step_back(lease);
        else
            settle(lease, NULL);
    }
    schedule_turn(dealer);
}

static void run_survey(const GError *error, void *data)
{
    JxDealer *dealer = data;
    g_clear_pointer(&dealer->stragglers, jx_stragglers_free);
    if (error)
        surveyed(NULL, error, dealer);
    else
        jx_survey_run(dealer->survey, 0, surveyed, dealer);
}

/* A survey counts only for leases that were on the roster before it began. */
static void start_survey(JxDealer *dealer)
{
    if (dealer->surveying)
        return;
    JxCardSet chosen = 0;
    for (GList *link = dealer->leases.head; link; link = link->next) {
        JxLease *lease = link->data;
        if (lease->stage == JX_LEASE_CHOSEN) {
            lease->stage = JX_LEASE_CHECKING;
            chosen |= lease->set;
        }
    }
    dealer->surveying = chosen != 0;
    if (chosen)
        dealer->stragglers =
            jx_stragglers_settle(dealer->engine, dealer->cards, chosen, run_survey, dealer);
}

/* Connecting, and inspecting every container, are better done before the cards come free. */
static void survey_ahead(JxDealer *dealer)
{
    if (!dealer->surveying)
        run_survey(NULL, dealer);
    dealer->surveying = true;
}

/* Joins the holders' roster. The lease stays queued if somebody was quicker. */
static bool take_cards(JxLease *lease, JxCardSet set, GError **error)
{
    JxDealer *dealer = lease->dealer;
    g_auto(JxWant) chosen = {.vendor = lease->want->vendor,
                             .ids = jx_cards_keys(dealer->cards, set)};
    lease->seat =
        jx_holder_join(dealer->held, &chosen, lease->title, jx_seat_id(lease->ticket), error);
    g_autoptr(GPtrArray) jobs = lease->seat ? jx_holders_read(dealer->held, error) : NULL;
    if (!jobs)
        return false;
    const JxHolder *own = jx_holders_find(jobs, jx_seat_id(lease->seat));
    guint place;
    if (!own || !g_ptr_array_find(jobs, own, &place))
        return jx_fail(error, JX_ERROR_FAILED, "%s does not keep files and their locks",
                       jx_runtime_folder());
    g_ptr_array_set_size(jobs, (gint)place);
    lease->set = set;
    lease->stage = JX_LEASE_CHOSEN;
    if (jx_holders_cards(jobs, dealer->cards) & set)
        step_back(lease);
    return true;
}

static JxLease *lease_with_ticket(const JxDealer *dealer, const char *id)
{
    for (GList *link = dealer->leases.head; link; link = link->next) {
        JxLease *lease = link->data;
        if (!lease->ticket)
            break;
        if (g_str_equal(jx_seat_id(lease->ticket), id))
            return lease;
    }
    return NULL;
}

static bool deal_to(const JxRosterEntry *entry, void *data)
{
    Deal *deal = data;
    g_autoptr(JxHolder) waiter = jx_holder_of_entry(entry);
    if (!waiter || waiter->want.vendor != deal->dealer->cards->vendor)
        return true;
    JxLease *lease = lease_with_ticket(deal->dealer, entry->id);
    if (!lease && waiter->suspended)
        return true;
    bool served = lease ? lease->stage != JX_LEASE_QUEUED : jx_holders_serve(deal->jobs, waiter);
    JxCardSet set =
        served ? 0 : jx_place_in_turn(deal->dealer->cards, &waiter->want, &deal->available);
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
static bool attend_queue(JxDealer *dealer, GError **error)
{
    const JxVendor *vendor = dealer->cards->vendor;
    if ((!dealer->held && !(dealer->held = jx_open_holders(vendor, error))) ||
        (!dealer->queue && !(dealer->queue = jx_open_queue(vendor, error))))
        return false;
    GList *link = dealer->leases.head;
    for (int place = 0; link && place < QUEUE_PLACES; place++, link = link->next) {
        JxLease *lease = link->data;
        if (lease->ticket) {
            jx_seat_touch(lease->ticket);
            continue;
        }
        lease->ticket = jx_holder_join(dealer->queue, lease->want, lease->title, NULL, error);
        if (!lease->ticket)
            return false;
        lease->stage = JX_LEASE_QUEUED;
    }
    return true;
}

/* Cards can also break while a job waits. */
static void refuse_impossible(JxDealer *dealer)
{
    for (GList *link = dealer->leases.head, *next; link; link = next) {
        next = link->next;
        JxLease *lease = link->data;
        g_autoptr(GError) error = NULL;
        if (!jx_place_check(dealer->cards, lease->want, &error))
            settle(lease, error);
    }
}

/* When the lease has to speak or to give up next. */
static gint64 due_time(const JxLease *lease)
{
    if (lease->stage > JX_LEASE_QUEUED || (lease->explanation && lease->wait_ms < 0))
        return G_MAXINT64;
    return lease->started_ms + MAX(lease->explanation ? lease->wait_ms : 0, PATIENCE_MS);
}

static void speak(JxLease *lease, const GPtrArray *jobs, const GPtrArray *queue)
{
    g_free(lease->explanation);
    lease->explanation = jx_dealer_explain(lease, jobs, queue);
    jx_after(&lease->delivery, 0, deliver, lease);
    if (lease->wait_ms < 0 || jx_now() - lease->started_ms < lease->wait_ms)
        return;
    g_autofree char *bound = jx_format_duration(lease->wait_ms);
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_TIMED_OUT, "--accel-wait of %s ran out while waiting for %s", bound,
            lease->explanation);
    settle(lease, error);
}

static bool tend_waiters(JxDealer *dealer, const GPtrArray *jobs, GError **error)
{
    g_autoptr(GPtrArray) queue = NULL;
    gint64 now = jx_now(), next_due = G_MAXINT64;
    bool any_waits = false;
    for (GList *link = dealer->leases.head, *next; link; link = next) {
        next = link->next;
        JxLease *lease = link->data;
        if (due_time(lease) <= now) {
            if (!queue && !(queue = jx_holders_read(dealer->queue, error)))
                return false;
            speak(lease, jobs, queue);
        }
        next_due = MIN(next_due, due_time(lease));
        any_waits |= lease->stage <= JX_LEASE_QUEUED;
    }
    if (next_due != G_MAXINT64)
        jx_after(&dealer->due, MAX(next_due - now, 0), schedule_turn, dealer);
    if (any_waits && !dealer->watch) {
        dealer->watch = jx_roster_watch(JX_CARD_ROSTERS, schedule_turn, dealer);
        schedule_turn(dealer); /* for what happened before the watch began */
        survey_ahead(dealer);
    }
    return true;
}

static bool deal_cards(JxDealer *dealer, JxCardSet usable, GError **error)
{
    g_autoptr(GPtrArray) jobs =
        attend_queue(dealer, error) ? jx_holders_read(dealer->held, error) : NULL;
    if (!jobs)
        return false;
    Deal deal = {dealer, jobs, usable & ~jx_holders_cards(jobs, dealer->cards)};
    if (deal.available && !jx_roster_walk(dealer->queue, deal_to, &deal, error))
        return false;
    start_survey(dealer);
    if (!deal.collided)
        return tend_waiters(dealer, jobs, error);
    schedule_turn(dealer);
    return true;
}

static void take_turn(void *data)
{
    JxDealer *dealer = data;
    if (g_queue_is_empty(&dealer->leases))
        return;
    jx_source_clear(&dealer->due);
    JxCardSet usable = jx_outsiders_leave_free(dealer->outsiders);
    refuse_impossible(dealer);
    g_autoptr(GError) error = NULL;
    if (!g_queue_is_empty(&dealer->leases) && !deal_cards(dealer, usable, &error))
        fail_all(dealer, error);
}
