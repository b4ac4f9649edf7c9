#include "cards/card_watch.h"

#include "base/worker.h"
#include "cards/processes.h"

enum {
    /* /sys and /proc announce no change, so they are polled: fast when a card may come free. */
    FAST_POLL_MS = 50,
    SLOW_POLL_MS = 1000,
    STALL_MS = 3000,
    STARTING_MS = 200, /* after which a container that is being started is looked for again */
    ENDING_MS = 10000, /* after which a container that should have stopped counts as a holder */
};

typedef enum {
    WATCH_STOPPED,
    WATCH_STARTING, /* the first reading has not ended */
    WATCH_IDLE,
    /* The steps of a check. */
    WATCH_SCANS_CONTAINERS,
    WATCH_AWAITS_CONTAINERS, /* those of the chosen cards' last jobs have to stop first */
    WATCH_AWAITS_WORKER,     /* a poll has to end first */
    WATCH_SCANS_PROCESSES,
} WatchState;

struct JxCardWatch {
    const JxVendor *vendor;
    const JxContainerSource *source;
    JxCardWatchEvents events;
    void *data;
    WatchState state;

    JxCards *cards;
    GPtrArray *containers; /* of Container */
    GPtrArray *processes;  /* of JxHolder; never changed, since a worker may be reading it */

    /* One at a time, and never cancelled by a stop, so a blocked read costs just one thread. */
    JxWorker *worker;
    gint64 stalled_at_ms;
    JxSource *poll, *stall;

    /* Of a check. */
    JxContainerQuery *scan;
    JxSource *ending_limit; /* on the wait for containers that are about to stop */
    JxLockQueue *holders;
    JxCardSet chosen;
    JxCardSet leased;  /* by jobs other than those that the check is for */
    JxCardSet foreign; /* known to be taken when the scan of the processes began */
};

typedef struct {
    JxCardWatch *watch;
    JxHolder *holder;
    JxContainerQuery *query;
    JxSource *expiry; /* in its place, if the container is not known to run on the cards */
} Container;

/* A worker's task. */
typedef struct {
    JxCardWatch *watch; /* only for the loop's thread */
    const JxVendor *vendor;
    JxCards *cards; /* a copy, or NULL to discover them */
    GPtrArray *processes;
    JxCardSet searched; /* the cards on which to look for more processes */
} Reading;

const JxCards *jx_card_watch_cards(const JxCardWatch *watch)
{
    return watch->state >= WATCH_IDLE ? watch->cards : NULL;
}

bool jx_card_watch_is_stalled(const JxCardWatch *watch)
{
    return watch->worker && jx_now() >= watch->stalled_at_ms;
}

GPtrArray *jx_card_watch_holders(const JxCardWatch *watch)
{
    GPtrArray *holders = g_ptr_array_new();
    for (guint i = 0; i < watch->containers->len; i++)
        g_ptr_array_add(holders, ((Container *)watch->containers->pdata[i])->holder);
    g_ptr_array_extend(holders, watch->processes, NULL, NULL);
    return holders;
}

static JxCardSet foreign_cards(const JxCardWatch *watch, JxCardSet in_use)
{
    JxCardSet set = jx_holders_cards(watch->processes, watch->cards) & ~in_use;
    for (guint i = 0; i < watch->containers->len; i++) {
        const Container *container = watch->containers->pdata[i];
        set |= jx_selection_cards(&container->holder->selection, watch->cards);
    }
    return set;
}

JxCardSet jx_card_watch_usable(const JxCardWatch *watch, JxCardSet in_use)
{
    return jx_cards_in_health(watch->cards, JX_CARD_READY) & ~foreign_cards(watch, in_use);
}

static bool read_machine(void *task, GError **error)
{
    Reading *reading = task;
    if (reading->cards)
        jx_cards_examine(reading->cards);
    else
        reading->cards = jx_accel_discover(reading->vendor);
    g_autoptr(GPtrArray) known = reading->processes;
    reading->processes = jx_card_processes_find(reading->cards, known, reading->searched);
    return true;
}

static void free_reading(void *task)
{
    Reading *reading = task;
    jx_cards_free(reading->cards);
    g_ptr_array_unref(reading->processes);
    g_free(reading);
}

static void on_read(const GError *error, void *task);

static void start_reading(JxCardWatch *watch, JxCardSet searched)
{
    static const JxWorkerType type = {
        .work = read_machine, .done = on_read, .free_task = free_reading};
    Reading *reading = g_new(Reading, 1);
    *reading = (Reading){
        .watch = watch,
        .vendor = watch->vendor,
        .cards = watch->cards ? jx_cards_copy(watch->cards) : NULL,
        .processes = g_ptr_array_ref(watch->processes),
        .searched = searched,
    };
    jx_source_clear(&watch->poll);
    watch->stalled_at_ms = jx_now() + STALL_MS;
    jx_after(&watch->stall, STALL_MS, watch->events.changed, watch->data);
    jx_worker_start(&watch->worker, &type, reading);
}

static void poll_machine(void *watch)
{
    start_reading(watch, 0);
}

void jx_card_watch_start(JxCardWatch *watch)
{
    if (watch->state != WATCH_STOPPED)
        return;
    watch->state = WATCH_STARTING;
    if (!watch->worker)
        start_reading(watch, 0);
}

/* A process on a card that another job or a container holds is taken for a part of that holder. */
static void scan_processes(void *data)
{
    JxCardWatch *watch = data;
    jx_source_clear(&watch->ending_limit);
    watch->state = WATCH_AWAITS_WORKER;
    if (watch->worker)
        return;
    watch->state = WATCH_SCANS_PROCESSES;
    watch->foreign = foreign_cards(watch, 0);
    start_reading(watch, jx_cards_working(watch->cards) & ~watch->leased & ~watch->foreign);
}

/* Takes over what a reading found, and says whether any of it is news. */
static bool adopt_reading(JxCardWatch *watch, Reading *reading)
{
    bool is_news =
        watch->state == WATCH_STARTING || reading->processes->len != watch->processes->len;
    if (watch->cards)
        is_news |= jx_cards_copy_health(watch->cards, reading->cards);
    else
        watch->cards = g_steal_pointer(&reading->cards);
    g_ptr_array_unref(watch->processes);
    watch->processes = g_ptr_array_ref(reading->processes);
    return is_news;
}

static void on_read(const GError *error, void *task)
{
    JxCardWatch *watch = ((Reading *)task)->watch;
    WatchState state = watch->state;
    jx_source_clear(&watch->stall);
    if (state == WATCH_STOPPED)
        return;
    if (error) {
        watch->events.failed(error, watch->data);
        return;
    }
    bool is_news = adopt_reading(watch, task);
    if (watch->processes->len || jx_cards_in_health(watch->cards, JX_CARD_RESETTING))
        jx_after(&watch->poll, FAST_POLL_MS, poll_machine, watch);
    else
        jx_after(&watch->poll, SLOW_POLL_MS, poll_machine, watch);

    if (state == WATCH_STARTING || state == WATCH_SCANS_PROCESSES)
        watch->state = WATCH_IDLE;
    if (state == WATCH_AWAITS_WORKER)
        scan_processes(watch);
    else if (state == WATCH_SCANS_PROCESSES)
        watch->events.checked(jx_card_watch_usable(watch, 0) & ~watch->foreign, watch->data);
    if (is_news)
        watch->events.changed(watch->data);
}

static void free_container(void *data)
{
    Container *container = data;
    container->watch->source->cancel(&container->query);
    jx_source_clear(&container->expiry);
    jx_holder_free(container->holder);
    g_free(container);
}

/* A lease ends with its job's processes, a moment before the engine has stopped their container.
 * The next job waits for that here, so it reports no wait and --accel-wait=0 gets the cards. */
static bool awaits_container(const JxCardWatch *watch)
{
    for (guint i = 0; i < watch->containers->len; i++) {
        const JxHolder *holder = ((Container *)watch->containers->pdata[i])->holder;
        if (holder->ends_with_lease &&
            (jx_selection_cards(&holder->selection, watch->cards) & watch->chosen))
            return true;
    }
    return false;
}

/* If the container still runs after all, the next check finds it again. */
static void on_container_stopped(void *container)
{
    JxCardWatch *watch = ((Container *)container)->watch;
    g_ptr_array_remove(watch->containers, container);
    if (watch->state == WATCH_AWAITS_CONTAINERS && !awaits_container(watch))
        scan_processes(watch);
    watch->events.changed(watch->data);
}

static gboolean has_id(const void *container, const void *id)
{
    return g_str_equal(((const Container *)container)->holder->container, id);
}

static void on_containers_scanned(GPtrArray *found, const GError *failure, void *data)
{
    JxCardWatch *watch = data;
    g_autoptr(GError) error = failure ? g_error_copy(failure) : NULL;
    g_autoptr(GPtrArray) jobs = error ? NULL : jx_holders_read(watch->holders, &error);
    if (!jobs) {
        /* A job would take a time-out for the end of its --accel-wait. */
        if (g_error_matches(error, JX_ERROR, JX_ERROR_TIMED_OUT))
            error->code = JX_ERROR_UNREACHABLE;
        watch->events.failed(error, watch->data);
        return;
    }
    watch->leased = jx_holders_cards(jobs, watch->cards) & ~watch->chosen;
    for (guint i = found ? found->len : 0; i-- > 0;) {
        const JxHolder *holder = found->pdata[i];
        if (!jx_selection_cards(&holder->selection, watch->cards) ||
            jx_holders_find(jobs, holder->entry) ||
            g_ptr_array_find_with_equal_func(watch->containers, holder->container, has_id, NULL))
            continue;
        Container *container = g_new(Container, 1);
        *container = (Container){.watch = watch, .holder = g_ptr_array_steal_index(found, i)};
        g_ptr_array_add(watch->containers, container);
        if (holder->sighting == JX_SIGHTED_RUNNING)
            watch->source->watch(&container->query, watch->source->self, holder->container,
                                 on_container_stopped, container);
        else
            jx_after(&container->expiry,
                     holder->sighting == JX_SIGHTED_STARTING ? STARTING_MS : SLOW_POLL_MS,
                     on_container_stopped, container);
    }
    watch->state = WATCH_AWAITS_CONTAINERS;
    jx_after(&watch->ending_limit, awaits_container(watch) ? ENDING_MS : 0, scan_processes, watch);
}

bool jx_card_watch_check(JxCardWatch *watch, JxLockQueue *holders, JxCardSet chosen)
{
    if (watch->state != WATCH_IDLE)
        return false;
    watch->holders = holders;
    watch->chosen = chosen;
    watch->state = WATCH_SCANS_CONTAINERS;
    if (watch->source)
        watch->source->scan(&watch->scan, watch->source->self, watch->cards, chosen,
                            on_containers_scanned, watch);
    else
        on_containers_scanned(NULL, NULL, watch);
    return true;
}

void jx_card_watch_stop(JxCardWatch *watch)
{
    watch->state = WATCH_STOPPED;
    if (watch->scan)
        watch->source->cancel(&watch->scan);
    jx_source_clear(&watch->ending_limit);
    jx_source_clear(&watch->poll);
    g_ptr_array_set_size(watch->containers, 0);
    g_ptr_array_unref(watch->processes);
    watch->processes = jx_holders_new();
}

JxCardWatch *jx_card_watch_new(const JxVendor *vendor, const JxContainerSource *containers,
                               const JxCardWatchEvents *events, void *data)
{
    JxCardWatch *watch = g_new(JxCardWatch, 1);
    *watch = (JxCardWatch){
        .vendor = vendor,
        .source = containers,
        .events = *events,
        .data = data,
        .containers = g_ptr_array_new_with_free_func(free_container),
        .processes = jx_holders_new(),
    };
    return watch;
}

void jx_card_watch_free(JxCardWatch *watch)
{
    jx_card_watch_stop(watch);
    jx_worker_cancel(&watch->worker);
    jx_source_clear(&watch->stall);
    g_ptr_array_unref(watch->containers);
    g_ptr_array_unref(watch->processes);
    jx_cards_free(watch->cards);
    g_free(watch);
}
