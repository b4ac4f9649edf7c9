#include "cards/holding.h"

#include "base/worker.h"
#include "cards/intruders.h"

#include <string.h>
#include <time.h>

enum {
    RIVAL_POLL_MS = 20,
    SEARCH_PAUSE = 100, /* times the processor time of the last search of /proc */
};

struct JxHolding {
    const JxTicket *ticket;
    const JxContainerSource *containers;
    void (*notice)(const char *text, void *data);
    void *data;

    JxLockQueue *holders; /* NULL until it is needed */
    JxLock *restored;     /* takes the place of the ticket's entry, whose file was removed */
    JxSource *timer;
    JxContainerQuery *scan;
    JxWorker *search;
    gint64 search_at_ms;
    GHashTable *sightings; /* how often each intruder has been seen, by its description */

    /* Of a confirmation. */
    char *container;
    JxContainerQuery *confirmation;
    JxSource *retry;
    JxDone confirmed;
    void *confirmed_data;
};

/* A worker's task. */
typedef struct {
    JxHolding *holding; /* only for the loop's thread */
    JxCards *cards;
    JxCardSet set;
    GPtrArray *jobs, *found;
    gint64 cost_ms;
} Search;

static GPtrArray *read_jobs(JxHolding *holding, GError **error)
{
    if (!holding->holders)
        holding->holders = jx_holders_open(holding->ticket->cards->vendor, error);
    return holding->holders ? jx_holders_read(holding->holders, error) : NULL;
}

/* Intruders */

static void report_intruders(JxHolding *holding, const GPtrArray *found)
{
    const JxTicket *ticket = holding->ticket;
    g_autoptr(GPtrArray) jobs = found && found->len ? read_jobs(holding, NULL) : NULL;
    for (guint i = 0; jobs && i < found->len && jx_lock_is_held(ticket->holder); i++) {
        const JxHolder *holder = found->pdata[i];
        JxCardSet set = jx_intruder_cards(holder, ticket->cards, jobs, ticket->set);
        if (!set)
            continue;
        g_autofree char *who = jx_holder_describe(holder);
        g_autofree char *label = jx_cards_label(ticket->cards, set);
        char *text = g_strdup_printf("%s uses this job's %s without a lease", who, label);
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(holding->sightings, text)) + 1;
        /* A container that had a lease may just have ended. */
        if (count == (holder->entry ? 2 : 1))
            holding->notice(text, holding->data);
        g_hash_table_insert(holding->sightings, text, GUINT_TO_POINTER(count));
    }
}

static void on_scanned(GPtrArray *found, const GError *error, void *holding)
{
    report_intruders(holding, found);
}

static gint64 thread_time_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static bool search_processes(void *task, GError **error)
{
    Search *search = task;
    gint64 began_ms = thread_time_ms();
    search->found = jx_intruding_processes(search->cards, search->jobs, search->set);
    search->cost_ms = thread_time_ms() - began_ms;
    return true;
}

static void on_searched(const GError *error, void *task)
{
    const Search *search = task;
    search->holding->search_at_ms = jx_now() + search->cost_ms * SEARCH_PAUSE;
    report_intruders(search->holding, search->found);
}

static void free_search(void *task)
{
    g_autofree Search *search = task;
    jx_cards_free(search->cards);
    g_ptr_array_unref(search->jobs);
    g_clear_pointer(&search->found, g_ptr_array_unref);
}

static void start_search(JxHolding *holding)
{
    static const JxWorkerType type = {
        .work = search_processes, .done = on_searched, .free_task = free_search};
    const JxTicket *ticket = holding->ticket;
    GPtrArray *jobs = read_jobs(holding, NULL);
    if (!jobs)
        return;
    Search search = {holding, jx_cards_copy(ticket->cards), ticket->set, jobs};
    jx_worker_start(&holding->search, &type, g_memdup2(&search, sizeof search));
}

/* The entry */

static void restore_entry(JxHolding *holding)
{
    const JxTicket *ticket = holding->ticket;
    g_clear_pointer(&holding->restored, jx_lock_free);
    g_autoptr(JxLockQueue) queue = jx_holders_open(ticket->cards->vendor, NULL);
    json_auto_t *record = jx_ticket_holder_record(ticket);
    holding->restored = queue ? jx_lock_queue_rewrite(queue, ticket->holder, record, NULL) : NULL;
}

static void check(void *data)
{
    JxHolding *holding = data;
    const JxTicket *ticket = holding->ticket;
    const JxContainerSource *containers = holding->containers;
    if (!jx_lock_is_held(ticket->holder)) {
        g_clear_pointer(&holding->restored, jx_lock_free);
        return;
    }
    jx_after(&holding->timer, JX_HOLDER_CHECK_MS, check, holding);
    if (jx_lock_is_lost(ticket->holder))
        restore_entry(holding);
    if (!holding->search && jx_now() >= holding->search_at_ms)
        start_search(holding);
    if (containers && !holding->scan)
        containers->scan(&holding->scan, containers->self, ticket->cards, 0, on_scanned, holding);
}

/* A client with another runtime folder cannot see our entry. It has created its container before it
 * looks for ours, as we have, so at least one of us sees the other. Whoever sees a rival does not
 * start. If both may have seen each other, the container with the lower id waits for the other to
 * give way. */

static void look_for_rivals(void *data);

static void on_rivals_scanned(GPtrArray *found, const GError *failure, void *data)
{
    JxHolding *holding = data;
    const JxTicket *ticket = holding->ticket;
    g_autoptr(GError) error = failure ? g_error_copy(failure) : NULL;
    g_autoptr(GPtrArray) jobs = found && found->len ? read_jobs(holding, &error) : NULL;
    bool waits = false;
    for (guint i = 0; jobs && !error && i < found->len; i++) {
        const JxHolder *rival = found->pdata[i];
        if (!jx_intruder_cards(rival, ticket->cards, jobs, ticket->unheld))
            continue;
        waits = rival->sighting == JX_SIGHTED_STARTING &&
                strcmp(holding->container, rival->container) < 0;
        if (!waits)
            jx_fail(&error, JX_ERROR_CONFLICT, "container %s has taken the cards", rival->title);
    }
    if (waits)
        jx_after(&holding->retry, RIVAL_POLL_MS, look_for_rivals, holding);
    else
        holding->confirmed(error, holding->confirmed_data);
}

static void look_for_rivals(void *data)
{
    JxHolding *holding = data;
    holding->containers->scan(&holding->confirmation, holding->containers->self,
                              holding->ticket->cards, holding->ticket->unheld, on_rivals_scanned,
                              holding);
}

bool jx_holding_confirm(JxHolding *holding, const char *container, JxDone done, void *data)
{
    jx_source_clear(&holding->retry);
    if (holding->confirmation)
        holding->containers->cancel(&holding->confirmation);
    if (!container || !holding->containers || !holding->ticket->unheld)
        return false;
    g_free(holding->container);
    holding->container = g_strdup(container);
    holding->confirmed = done;
    holding->confirmed_data = data;
    look_for_rivals(holding);
    return true;
}

JxHolding *jx_holding_new(const JxTicket *ticket, const JxContainerSource *containers,
                          void (*notice)(const char *text, void *data), void *data)
{
    JxHolding *holding = g_new(JxHolding, 1);
    *holding =
        (JxHolding){ticket, containers, notice, data,
                    .sightings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    jx_after(&holding->timer, JX_HOLDER_CHECK_MS, check, holding);
    return holding;
}

void jx_holding_free(JxHolding *holding)
{
    if (!holding)
        return;
    jx_holding_confirm(holding, NULL, NULL, NULL);
    if (holding->scan)
        holding->containers->cancel(&holding->scan);
    jx_worker_cancel(&holding->search);
    jx_source_clear(&holding->timer);
    jx_lock_free(holding->restored);
    jx_lock_queue_close(holding->holders);
    g_hash_table_unref(holding->sightings);
    g_free(holding->container);
    g_free(holding);
}
