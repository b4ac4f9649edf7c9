/* The life of a lease, with no daemon and no lock that a stopped process could sit on. Each vendor
 * has two lock queues: the waiters and the holders.
 *
 *  1. The cards are read. A request that this machine could never meet fails.
 *  2. The job joins the waiters.
 *  3. Each waiting process deals the free cards out to all waiters, in order. All come to the same
 *     result, and each acts on it for its own jobs. This gives fairness. A suspended waiter keeps
 *     its place, but is dealt nothing.
 *  4. The job joins the holders with its cards, and steps back if an earlier entry has one of them.
 *     This alone gives exclusion, even when two processes saw different things.
 *  5. The engine and /proc are checked for foreign holders. Then the job leaves the waiters.
 *  6. The lease ends with its entry among the holders.
 */
#include "cards/lease.h"

#include "base/text.h"
#include "base/units.h"
#include "cards/card_watch.h"
#include "cards/description.h"
#include "cards/history.h"
#include "cards/placement.h"
#include "cards/visible.h"

enum {
    /* A large batch thus takes few descriptors, and lets other processes in between its jobs. */
    WAITERS_PER_PROCESS = 16,
    /* A job that has just ended may hold its cards a moment longer. That wait is not reported. */
    SILENT_WAIT_MS = 50,
    /* Closing an inotify instance is slow, so it is put off until the last job is on its way. */
    LINGER_MS = 1000,
};

typedef enum {
    NEED_ACCEL,    /* --accel: the job waits, and gets the vendor's preset */
    NEED_NAMED,    /* Docker's own words: the job waits */
    NEED_ANNOUNCE, /* Docker's own words: the job never waits, and only joins the holders */
} NeedKind;

/* What a JxCardRequest comes to. */
typedef struct {
    NeedKind kind;
    JxSelection selection;
    char *leaking_flag; /* the flag that would reach cards outside the lease, or NULL */
} Need;

typedef enum {
    LEASE_NEW,      /* the cards have not been read yet */
    LEASE_BACKLOG,  /* this process has WAITERS_PER_PROCESS earlier jobs among the waiters */
    LEASE_WAITING,  /* among the waiters */
    LEASE_CHOSEN,   /* among the holders too, and in need of a check */
    LEASE_CHECKING, /* that check runs */
    LEASE_GRANTED,
    LEASE_FAILED,
} LeaseState;

/* This process's view of the queue for one vendor's cards. */
typedef struct {
    const JxVendor *vendor;
    GQueue pending;                 /* the leases that are neither granted nor failed, in order */
    JxLockQueue *waiters, *holders; /* NULL until a lease needs them */
    JxLockWatch *lock_watch;
    JxCardWatch *card_watch;
    JxSource *update, *due, *linger;
} Queue;

struct JxLeases {
    const JxContainerSource *containers;
    GHashTable *queues; /* by vendor */
};

struct JxLease {
    Need need;
    json_t *description;
    char *key;
    gint64 started_ms, wait_ms;
    LeaseState state;
    Queue *queue; /* NULL unless it is pending */
    JxLock *waiter, *holder;
    const JxCards *cards;
    JxCardSet set;
    JxCardSet assumed; /* the choice of `set` stands only if all of these cards are usable */
    GStrv devices;

    /* Events are delivered from the loop, so that no callback runs in the middle of an update. */
    JxLeaseEvents events;
    void *data;
    JxSource *delivery;
    char *awaited; /* what the job has been told that it waits for, or NULL */
    char *notice;
    GError *error;
};

/* What a job needs. */

static void clear_need(Need *need)
{
    jx_selection_clear(&need->selection);
    g_free(need->leaking_flag);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Need, clear_need)

/* False when the job uses no cards. */
static bool read_need(const JxCardRequest *request, Need *need)
{
    const json_t *body = request->request;
    bool privileged = jx_json_true(body, "HostConfig.Privileged");
    JxAccel accel;
    if (request->accel && jx_accel_parse(request->accel, &accel, NULL) && accel.vendor) {
        *need = (Need){NEED_ACCEL, {accel.vendor, accel.count}};
        if (privileged)
            need->leaking_flag = g_strdup("--privileged");
        else if (json_array_size(jx_json_at(body, "HostConfig.DeviceCgroupRules")))
            need->leaking_flag = g_strdup("--device-cgroup-rule");
        else
            need->leaking_flag = jx_request_card_list(body, accel.vendor);
        return true;
    }
    *need = (Need){request->lease_named ? NEED_NAMED : NEED_ANNOUNCE};
    if (jx_selection_decode(request->fixed, &need->selection)) {
        if (!need->selection.ids && need->selection.count != JX_ALL_CARDS)
            need->selection.ids = jx_selection_ids(&need->selection);
        return true;
    }
    if ((!request->lease_named && jx_request_is_monitor(body)) ||
        !jx_selection_of_request(body, false, &need->selection))
        return false;
    /* A privileged container sees every card and uses the first ones, whichever it was given. */
    if (request->lease_named && privileged)
        need->selection.count = JX_ALL_CARDS;
    return true;
}

/* Cards that we cannot see may still be there for the engine, so Docker's words go to it as is. */
static bool names_unseen_cards(const Need *need, const JxCards *cards)
{
    return need->kind == NEED_NAMED && !jx_selection_cards(&need->selection, cards);
}

static bool check_need(const Need *need, const JxCards *cards, GError **error)
{
    unsigned count = need->selection.count;
    if (!jx_placement_check(cards, &need->selection, error))
        return false;
    if (!need->leaking_flag || count == JX_ALL_CARDS ||
        count == jx_card_count(jx_cards_working(cards)))
        return true;
    return jx_fail(error, JX_ERROR_INVALID,
                   "%s would let the job reach cards outside its lease of %u; leave it out, or "
                   "take every card with --accel %s:all",
                   need->leaking_flag, count, cards->vendor->name);
}

static void add_settings(const Need *need, const JxCards *cards, JxCardSet set, json_t *body)
{
    /* Of Docker's own words, only a number of cards leaves the choice to us. */
    if (need->kind == NEED_ACCEL || (!need->selection.ids && need->selection.count != JX_ALL_CARDS))
        cards->vendor->attach(body, cards, set);
    if (need->kind == NEED_ACCEL)
        cards->vendor->configure(body, jx_card_count(set));
}

bool jx_lease_preview(const JxCardRequest *request, json_t *body, GPtrArray *notices,
                      GError **error)
{
    g_auto(Need) need = {0};
    if (!read_need(request, &need) || need.kind == NEED_ANNOUNCE)
        return true;
    g_autoptr(JxCards) cards = jx_accel_discover(need.selection.vendor);
    if (names_unseen_cards(&need, cards))
        return true;
    if (notices && !cards->count && need.selection.count == JX_ALL_CARDS)
        g_ptr_array_add(notices, g_strdup_printf("this machine has no %s card, so the job could "
                                                 "not run here, and the request lacks %s",
                                                 cards->vendor->name, cards->vendor->particulars));
    else if (!check_need(&need, cards, error))
        return false;
    if (body)
        add_settings(&need, cards,
                     jx_placement_best(cards, &need.selection, jx_cards_working(cards)), body);
    return true;
}

bool jx_lease_check(const JxCardRequest *request, GError **error)
{
    return jx_lease_preview(request, NULL, NULL, error);
}

/* The ways out of the queue. */

static void update(void *data);

static void update_soon(void *data)
{
    Queue *queue = data;
    jx_after(&queue->update, 0, update, queue);
}

static void close_lock_watch(void *data)
{
    Queue *queue = data;
    g_clear_pointer(&queue->lock_watch, jx_lock_watch_free);
}

static void leave_queue(JxLease *lease)
{
    Queue *queue = g_steal_pointer(&lease->queue);
    if (!queue)
        return;
    g_queue_remove(&queue->pending, lease);
    g_clear_pointer(&lease->waiter, jx_lock_free);
    if (g_queue_is_empty(&queue->pending)) {
        jx_card_watch_stop(queue->card_watch);
        jx_after(&queue->linger, LINGER_MS, close_lock_watch, queue);
    }
    update_soon(queue);
}

static void deliver(void *data)
{
    JxLease *lease = data;
    if (lease->state < LEASE_GRANTED) {
        g_autofree char *text = g_strconcat("waiting for ", lease->awaited, NULL);
        lease->events.waiting(text, lease->data);
    } else if (lease->notice) {
        g_autofree char *text = g_steal_pointer(&lease->notice);
        jx_after(&lease->delivery, 0, deliver, lease);
        lease->events.notice(text, lease->data);
    } else {
        g_autoptr(GError) error = g_steal_pointer(&lease->error);
        lease->events.settled(error, lease->data);
    }
}

/* Takes over `ids`. */
static void grant(JxLease *lease, char **ids)
{
    for (char **id = ids; *id; id++) {
        g_autofree char *bare = *id;
        *id = g_strconcat(lease->need.selection.vendor->name, ":", bare, NULL);
    }
    lease->devices = ids;
    jx_history_begin(lease->holder, jx_lease_devices(lease), lease->description);
    lease->state = LEASE_GRANTED;
    leave_queue(lease);
    jx_after(&lease->delivery, 0, deliver, lease);
}

/* The job goes ahead even if it cannot join the holders: its container's label still tells. */
static void announce(JxLease *lease)
{
    const JxSelection *selection = &lease->need.selection;
    g_autoptr(JxLockQueue) holders = jx_holders_open(selection->vendor, NULL);
    if (holders)
        lease->holder = jx_holder_join(holders, selection, lease->description, NULL, NULL);
    lease->need.kind = NEED_ANNOUNCE;
    grant(lease, jx_selection_ids(selection));
}

static void give_back_cards(JxLease *lease)
{
    g_clear_pointer(&lease->holder, jx_lock_free);
    lease->set = 0;
    lease->state = LEASE_WAITING;
}

static void fail(JxLease *lease, const GError *error)
{
    give_back_cards(lease);
    lease->error = g_error_copy(error);
    lease->state = LEASE_FAILED;
    leave_queue(lease);
    jx_after(&lease->delivery, 0, deliver, lease);
}

static void fail_all(const GError *error, void *data)
{
    Queue *queue = data;
    while (queue->pending.head)
        fail(queue->pending.head->data, error);
}

/* Step 1. Cards can also break while a job waits, so every pending lease is looked at. */
static void admit(Queue *queue, const JxCards *cards)
{
    for (GList *link = queue->pending.head, *next; link; link = next) {
        next = link->next;
        JxLease *lease = link->data;
        g_autoptr(GError) error = NULL;
        lease->cards = cards;
        if (lease->state != LEASE_NEW)
            jx_placement_check(cards, &lease->need.selection, &error);
        else if (names_unseen_cards(&lease->need, cards))
            announce(lease);
        else if (check_need(&lease->need, cards, &error))
            lease->state = LEASE_BACKLOG;
        if (error)
            fail(lease, error);
    }
}

/* Step 2. This also shows the other processes that our waiters are not suspended. */
static bool join_waiters(Queue *queue, GError **error)
{
    if ((!queue->holders && !(queue->holders = jx_holders_open(queue->vendor, error))) ||
        (!queue->waiters && !(queue->waiters = jx_waiters_open(queue->vendor, error))))
        return false;
    GList *link = queue->pending.head;
    for (int count = 0; link && count < WAITERS_PER_PROCESS; count++, link = link->next) {
        JxLease *lease = link->data;
        if (lease->waiter) {
            jx_lock_touch(lease->waiter);
            continue;
        }
        lease->waiter =
            jx_holder_join(queue->waiters, &lease->need.selection, lease->description, NULL, error);
        if (!lease->waiter)
            return false;
        lease->state = LEASE_WAITING;
    }
    return true;
}

/* Step 3. */

typedef struct {
    Queue *queue;
    const JxCards *cards;
    const GPtrArray *holders;
    JxCardSet usable, available;
    unsigned waiters_ahead;
    bool is_outdated; /* one of our jobs did not get the cards that it was dealt */
} Deal;

static JxLease *lease_of_waiter(const Queue *queue, const char *entry)
{
    for (GList *link = queue->pending.head; link; link = link->next) {
        JxLease *lease = link->data;
        if (!lease->waiter)
            break;
        if (g_str_equal(jx_lock_id(lease->waiter), entry))
            return lease;
    }
    return NULL;
}

static bool take_cards(JxLease *lease, JxCardSet set, GError **error);

static bool deal_to_waiter(const JxLockEntry *entry, void *data)
{
    Deal *deal = data;
    g_autoptr(JxHolder) waiter = jx_holder_of_entry(entry);
    if (!waiter || waiter->selection.vendor != deal->cards->vendor)
        return true;
    JxLease *lease = lease_of_waiter(deal->queue, entry->id);
    if (!lease && waiter->suspended)
        return true;
    bool served =
        lease ? lease->state != LEASE_WAITING : jx_waiter_is_served(deal->holders, waiter);
    JxCardSet set =
        served ? 0 : jx_placement_next(deal->cards, &waiter->selection, &deal->available);
    if (lease && set) {
        /* If an earlier waiter's cards turn out to be busy, that waiter may need ours instead. */
        lease->assumed = deal->waiters_ahead ? deal->usable : set;
        g_autoptr(GError) error = NULL;
        if (!take_cards(lease, set, &error))
            fail(lease, error);
        deal->is_outdated = lease->state != LEASE_CHOSEN;
    }
    deal->waiters_ahead++;
    return deal->available && !deal->is_outdated;
}

static bool deal_cards(Queue *queue, const JxCards *cards, bool *is_outdated, GError **error)
{
    g_autoptr(GPtrArray) holders = jx_holders_read(queue->holders, error);
    if (!holders)
        return false;
    Deal deal = {.queue = queue, .cards = cards, .holders = holders};
    deal.usable = jx_card_watch_usable(queue->card_watch);
    deal.available = deal.usable & ~jx_holders_cards(holders, cards);
    if (deal.available && !jx_lock_queue_walk(queue->waiters, deal_to_waiter, &deal, error))
        return false;
    *is_outdated = deal.is_outdated;
    return true;
}

/* Step 4. The lease goes on waiting if another process was quicker. */
static bool take_cards(JxLease *lease, JxCardSet set, GError **error)
{
    JxLockQueue *queue = lease->queue->holders;
    g_auto(JxSelection) chosen = jx_selection_of_set(lease->cards, set);
    lease->holder =
        jx_holder_join(queue, &chosen, lease->description, jx_lock_id(lease->waiter), error);
    g_autoptr(GPtrArray) holders = lease->holder ? jx_holders_read(queue, error) : NULL;
    if (!holders)
        return false;
    const JxHolder *own = jx_holders_find(holders, jx_lock_id(lease->holder));
    guint earlier;
    if (!own || !g_ptr_array_find(holders, own, &earlier))
        return jx_fail(error, JX_ERROR_FAILED, "%s does not keep files and their locks",
                       jx_runtime_folder());
    g_ptr_array_set_size(holders, (gint)earlier);
    lease->set = set;
    lease->state = LEASE_CHOSEN;
    if (jx_holders_cards(holders, lease->cards) & set)
        give_back_cards(lease);
    return true;
}

/* Step 5. A check counts only for the leases that were among the holders before it began. */
static void start_check(Queue *queue)
{
    JxCardSet chosen = 0;
    for (GList *link = queue->pending.head; link; link = link->next)
        chosen |= ((JxLease *)link->data)->set;
    if (!chosen || !jx_card_watch_check(queue->card_watch, queue->holders, chosen))
        return;
    for (GList *link = queue->pending.head; link; link = link->next) {
        JxLease *lease = link->data;
        if (lease->state == LEASE_CHOSEN)
            lease->state = LEASE_CHECKING;
    }
}

static void on_checked(JxCardSet usable, void *data)
{
    Queue *queue = data;
    for (GList *link = queue->pending.head, *next; link; link = next) {
        next = link->next;
        JxLease *lease = link->data;
        if (lease->state != LEASE_CHECKING)
            continue;
        if (lease->assumed & ~usable) {
            give_back_cards(lease);
            continue;
        }
        if (lease->need.kind == NEED_ACCEL && lease->need.selection.count == JX_ALL_CARDS &&
            lease->set != jx_cards_all(lease->cards)) {
            g_autofree char *summary = jx_cards_summary(lease->cards);
            lease->notice =
                g_strdup_printf("the job gets %u of the %s", jx_card_count(lease->set), summary);
        }
        grant(lease, jx_cards_ids(lease->cards, lease->set));
    }
    update_soon(queue);
}

/* The jobs that have to wait. */

/* "habana:0,1 held by ...; habana:2 resetting; behind ..., which waits for 8 habana cards" */
static char *describe_obstacles(const JxLease *lease, const GPtrArray *holders,
                                const GPtrArray *waiters)
{
    const JxCards *cards = lease->cards;
    const JxSelection *selection = &lease->need.selection;
    JxCardSet wanted = selection->ids ? jx_selection_cards(selection, cards) : jx_cards_all(cards);
    GString *text = g_string_new(NULL);
    g_autoptr(GPtrArray) foreign = jx_card_watch_holders(lease->queue->card_watch);
    jx_holders_describe(text, holders, cards, wanted);
    jx_holders_describe(text, foreign, cards, wanted);
    JxCardSet resetting = jx_cards_in_health(cards, JX_CARD_RESETTING) & wanted;
    if (resetting) {
        g_autofree char *label = jx_cards_label(cards, resetting);
        jx_append_item(text, "; ", label);
        g_string_append(text, " resetting");
    }
    jx_waiters_describe(text, waiters, holders, lease->waiter);
    return g_string_free(text, FALSE);
}

static void report_wait(JxLease *lease, const char *obstacles)
{
    g_autofree char *wanted = jx_selection_describe(&lease->need.selection);
    g_free(lease->awaited);
    lease->awaited = g_strconcat(wanted, *obstacles ? ": " : "", obstacles, NULL);
    jx_after(&lease->delivery, 0, deliver, lease);
    if (lease->wait_ms < 0 || jx_now() - lease->started_ms < lease->wait_ms)
        return;
    g_autofree char *bound = jx_format_duration(lease->wait_ms);
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_TIMED_OUT, "--accel-wait of %s ran out while waiting for %s", bound,
            lease->awaited);
    fail(lease, error);
}

static bool lacks_cards(const JxLease *lease)
{
    return lease->state == LEASE_BACKLOG || lease->state == LEASE_WAITING;
}

/* When the lease next has to report its wait, or to give up. Reading and checking the cards do not
 * count as waiting unless they have stalled, so --accel-wait=0 gets a card that is free. */
static gint64 due_time(const JxLease *lease, bool stalled)
{
    if (!lease->queue || !(stalled || lacks_cards(lease)) || (lease->awaited && lease->wait_ms < 0))
        return G_MAXINT64;
    return lease->started_ms + MAX(lease->awaited ? lease->wait_ms : 0, SILENT_WAIT_MS);
}

static bool report_waits(Queue *queue, GError **error)
{
    g_autoptr(GPtrArray) holders = NULL;
    g_autoptr(GPtrArray) waiters = NULL;
    bool stalled = jx_card_watch_is_stalled(queue->card_watch);
    gint64 now = jx_now(), next_due = G_MAXINT64;
    for (GList *link = queue->pending.head, *next; link; link = next) {
        next = link->next;
        JxLease *lease = link->data;
        if (due_time(lease, stalled) <= now && stalled) {
            report_wait(lease, "a read of /sys or /proc does not return");
        } else if (due_time(lease, stalled) <= now) {
            if (!waiters && (!(holders = jx_holders_read(queue->holders, error)) ||
                             !(waiters = jx_holders_read(queue->waiters, error))))
                return false;
            g_autofree char *obstacles = describe_obstacles(lease, holders, waiters);
            report_wait(lease, obstacles);
        }
        next_due = MIN(next_due, due_time(lease, stalled));
    }
    if (next_due != G_MAXINT64)
        jx_after(&queue->due, MAX(next_due - now, 0), update_soon, queue);
    return true;
}

static void watch_for_free_cards(Queue *queue)
{
    GList *link = queue->pending.head;
    while (link && !lacks_cards(link->data))
        link = link->next;
    if (!link || queue->lock_watch)
        return;
    queue->lock_watch = jx_lock_watch_new(JX_CARD_QUEUES, update_soon, queue);
    update_soon(queue); /* for what happened before the watch began */
    /* Connects to the engine and inspects its containers now, so that the hand-over need not. */
    jx_card_watch_check(queue->card_watch, queue->holders, 0);
}

/* Takes every pending lease as far as it can go. */
static void update(void *data)
{
    Queue *queue = data;
    jx_source_clear(&queue->due);
    const JxCards *cards = jx_card_watch_cards(queue->card_watch);
    if (cards)
        admit(queue, cards);
    if (g_queue_is_empty(&queue->pending))
        return;
    g_autoptr(GError) error = NULL;
    bool is_outdated = false;
    if (cards && !(join_waiters(queue, &error) && deal_cards(queue, cards, &is_outdated, &error))) {
        fail_all(error, queue);
        return;
    }
    start_check(queue);
    if (is_outdated)
        update_soon(queue);
    else if (!report_waits(queue, &error))
        fail_all(error, queue);
    watch_for_free_cards(queue);
}

/* The interface. */

static void free_queue(void *data)
{
    Queue *queue = data;
    close_lock_watch(queue);
    jx_card_watch_free(queue->card_watch);
    jx_source_clear(&queue->update);
    jx_source_clear(&queue->due);
    jx_source_clear(&queue->linger);
    jx_lock_queue_close(queue->holders);
    jx_lock_queue_close(queue->waiters);
    g_free(queue);
}

JxLeases *jx_leases_new(const JxContainerSource *containers)
{
    JxLeases *leases = g_new(JxLeases, 1);
    *leases = (JxLeases){containers, g_hash_table_new_full(NULL, NULL, NULL, free_queue)};
    return leases;
}

void jx_leases_free(JxLeases *leases)
{
    if (leases)
        g_hash_table_unref(leases->queues);
    g_free(leases);
}

JxLease *jx_lease_start(JxLeases *leases, const JxCardRequest *request, const JxLeaseEvents *events,
                        void *data)
{
    Need need;
    if (!read_need(request, &need))
        return NULL;
    JxLease *lease = g_new(JxLease, 1);
    *lease = (JxLease){
        .need = need,
        .description = jx_job_description(request),
        .key = request->scope ? g_strdup(request->scope) : jx_random_hex(32),
        .started_ms = jx_now(),
        .wait_ms = request->wait_ms,
        .events = *events,
        .data = data,
    };
    if (need.kind == NEED_ANNOUNCE) {
        announce(lease);
        return lease;
    }
    Queue *queue = g_hash_table_lookup(leases->queues, need.selection.vendor);
    if (!queue) {
        static const JxCardWatchEvents watch_events = {
            .changed = update_soon, .checked = on_checked, .failed = fail_all};
        queue = g_new0(Queue, 1);
        queue->vendor = need.selection.vendor;
        queue->card_watch =
            jx_card_watch_new(queue->vendor, leases->containers, &watch_events, queue);
        g_hash_table_insert(leases->queues, (void *)queue->vendor, queue);
    }
    lease->queue = queue;
    g_queue_push_tail(&queue->pending, lease);
    jx_source_clear(&queue->linger);
    jx_card_watch_start(queue->card_watch);
    update_soon(queue);
    return lease;
}

void jx_lease_apply(const JxLease *lease, json_t *request)
{
    g_auto(JxSelection) leased = {0};
    if (lease->need.kind != NEED_ANNOUNCE) {
        add_settings(&lease->need, lease->cards, lease->set, request);
        leased = jx_selection_of_set(lease->cards, lease->set);
    }
    jx_request_label_cards(request, leased.vendor ? &leased : &lease->need.selection,
                           lease->holder);
}

char **jx_lease_variables(const JxLease *lease)
{
    g_autoptr(GStrvBuilder) entries = g_strv_builder_new();
    g_autofree char *own = g_strconcat(JX_LEASE_VARIABLE "=", lease->key, NULL);
    jx_visible_variables(entries, lease->cards, lease->set);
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
    return lease->holder ? jx_lock_descriptor(lease->holder) : -1;
}

/* Step 6. */
void jx_lease_free(JxLease *lease)
{
    if (!lease)
        return;
    leave_queue(lease);
    jx_history_free_lock(lease->holder);
    jx_source_clear(&lease->delivery);
    clear_need(&lease->need);
    g_strfreev(lease->devices);
    g_clear_error(&lease->error);
    g_free(lease->notice);
    g_free(lease->awaited);
    json_decref(lease->description);
    g_free(lease->key);
    g_free(lease);
}
