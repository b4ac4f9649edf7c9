#include "keeper/keeper.h"

#include "keeper/all_targets.h"
#include "record/keeper_link.h"
#include "record/prune.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    RETRY_MS = 1000,
    /* A short job ends before this, so its keeper never has to connect to the engine. */
    WATCH_AFTER_MS = 200,
    /* After this long without its target, a record is left for a later command. */
    GIVE_UP_MS = 10 * 60 * 1000,
};

typedef struct {
    JxTargets *targets;
    GHashTable *copies; /* of Copy, by id: the records that their owner will undo itself */
    JxSource *readable;
    bool owner_is_gone;
} Keeper;

typedef struct {
    Keeper *keeper;
    json_t *stored;
    GArray *locks;
    GHashTable *watched; /* the numbers of the sandboxes whose end is awaited */
    JxSource *deadline, *unchanged;
    unsigned overdue_sandbox;
} Copy;

/* Work on one record, or on one of its sandboxes. */
typedef struct {
    Keeper *keeper;
    JxRecord *record;
    unsigned sandbox;
    gint64 stuck_since;
    JxSource *retry, *deadline;
} Work;

static Work *work_new(const Copy *copy, JxRecords *records, unsigned sandbox)
{
    Work work = {copy->keeper, jx_record_decode(records, copy->stored, copy->locks), sandbox};
    jx_background_start(copy->keeper->targets);
    return g_memdup2(&work, sizeof work);
}

static void work_end(void *data)
{
    g_autofree Work *work = data;
    jx_record_close(work->record);
    jx_background_done(work->keeper->targets);
}

static void await_end(Work *work, const JxResource *resource, JxDone done)
{
    const JxTarget *target = &work->keeper->targets->of_kind[resource->target];
    target->ops->await_end(target->self, resource, done, work);
}

/* A record whose owner is gone */

static void finish_record(void *data);

static void try_again(Work *work)
{
    work->stuck_since = work->stuck_since ? work->stuck_since : jx_now();
    if (jx_now() - work->stuck_since > GIVE_UP_MS)
        work_end(work);
    else
        jx_after(&work->retry, RETRY_MS, finish_record, work);
}

static void on_undone(void *data)
{
    Work *work = data;
    if (work->record->is_stuck)
        try_again(work);
    else
        work_end(work);
}

static void undo_all(const GError *error, void *data)
{
    Work *work = data;
    jx_source_clear(&work->deadline);
    /* An engine that restarts may keep its containers running. */
    if (error)
        try_again(work);
    else
        jx_undo(work->keeper->targets, work->record, &(JxUndo){0, JX_ALL_KINDS, .done = on_undone},
                work);
}

static void on_stopped(const GError *error, void *targets)
{
    jx_background_done(targets);
}

/* The wait for the sandbox's end sees whether this has worked. */
static void stop_detached(void *data)
{
    const Work *work = data;
    JxTargets *targets = work->keeper->targets;
    const JxResource *resource = jx_record_find(work->record, work->sandbox, JX_RESOURCE_PROCESSES);
    const JxTarget *target = &targets->of_kind[resource->target];
    target->ops->undo(target->self, work->record, resource, on_stopped,
                      jx_background_start(targets));
}

static void finish_record(void *data)
{
    Work *work = data;
    work->record->is_stuck = false;
    for (guint i = 0; i < work->record->resources->len; i++) {
        const JxResource *resource = work->record->resources->pdata[i];
        if (jx_json_true(resource->details, JX_DETAIL_DETACHED)) {
            gint64 deadline = jx_json_integer(resource->details, JX_DETAIL_DEADLINE);
            work->sandbox = resource->sandbox;
            if (deadline)
                jx_after(&work->deadline, MAX(deadline - jx_now(), 0), stop_detached, work);
            await_end(work, resource, undo_all);
            return;
        }
    }
    undo_all(NULL, work);
}

static void take_over(const Copy *copy)
{
    finish_record(work_new(copy, copy->keeper->targets->records, 0));
}

/* A record whose owner lives, but may be suspended */

static void stop_sandbox(Work *work, JxResourceKinds kinds)
{
    jx_undo(work->keeper->targets, work->record, &(JxUndo){work->sandbox, kinds, .done = work_end},
            work);
}

static void on_sandbox_ended(const GError *error, void *work)
{
    stop_sandbox(work, error ? 0 : JX_KIND(JX_RESOURCE_LEASE));
}

static void on_deadline(void *data)
{
    const Copy *copy = data;
    stop_sandbox(work_new(copy, NULL, copy->overdue_sandbox),
                 JX_KIND(JX_RESOURCE_PROCESSES) | JX_KIND(JX_RESOURCE_LEASE));
}

static void watch_leases(void *data)
{
    const Copy *copy = data;
    JxRecord *record = jx_record_decode(NULL, copy->stored, NULL);
    for (guint i = 0; i < record->resources->len; i++) {
        const JxResource *resource = record->resources->pdata[i];
        if (jx_json_true(resource->details, JX_DETAIL_STARTED) &&
            jx_record_find(record, resource->sandbox, JX_RESOURCE_LEASE) &&
            g_hash_table_add(copy->watched, GUINT_TO_POINTER(resource->sandbox)))
            await_end(work_new(copy, NULL, resource->sandbox), resource, on_sandbox_ended);
    }
    jx_record_close(record);
}

static void watch(Copy *copy, const JxRecord *record)
{
    gint64 earliest = 0;
    for (guint i = 0; i < record->resources->len; i++) {
        const JxResource *resource = record->resources->pdata[i];
        gint64 deadline = jx_json_integer(resource->details, JX_DETAIL_DEADLINE);
        if (deadline && (!earliest || deadline < earliest)) {
            earliest = deadline;
            copy->overdue_sandbox = resource->sandbox;
        }
    }
    jx_after(&copy->unchanged, WATCH_AFTER_MS, watch_leases, copy);
    if (earliest)
        jx_after(&copy->deadline, MAX(earliest - jx_now(), 0), on_deadline, copy);
}

/* The connection */

static void copy_free(void *data)
{
    g_autofree Copy *copy = data;
    jx_source_clear(&copy->deadline);
    jx_source_clear(&copy->unchanged);
    json_decref(copy->stored);
    g_array_unref(copy->locks);
    g_hash_table_unref(copy->watched);
}

static void receive(void *data)
{
    Keeper *keeper = data;
    g_autoptr(GArray) locks = jx_locks_new();
    json_auto_t *stored = jx_keeper_link_receive(STDIN_FILENO, locks);
    JxRecord *record = jx_record_decode(NULL, stored, NULL);
    if (!record) {
        jx_source_clear(&keeper->readable);
        g_autoptr(GList) copies = g_hash_table_get_values(keeper->copies);
        for (const GList *at = copies; at; at = at->next)
            take_over(at->data);
        g_hash_table_remove_all(keeper->copies);
        keeper->owner_is_gone = true;
        return;
    }

    const Copy *earlier = g_hash_table_lookup(keeper->copies, record->id);
    Copy *copy = g_new(Copy, 1);
    *copy = (Copy){keeper, json_incref(stored), g_array_ref(locks),
                   earlier ? g_hash_table_ref(earlier->watched) : g_hash_table_new(NULL, NULL)};
    g_hash_table_insert(keeper->copies, g_strdup(record->id), copy);
    bool is_left = jx_json_true(stored, "abandoned");
    if (is_left && record->resources->len)
        take_over(copy);
    if (is_left || !record->resources->len)
        g_hash_table_remove(keeper->copies, record->id);
    else
        watch(copy, record);
    jx_record_close(record);
}

int jx_keeper_main(void)
{
    /* The owner waits only for the process that it started, which must not outlast it. */
    if (chdir("/") != 0 || fork() > 0)
        _exit(0);
    prctl(PR_SET_NAME, JX_KEEPER_NAME);
    /* These are blocked already. A supervisor does not wait for a process that ignores them. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    Keeper keeper = {jx_all_targets(&(JxTargetSettings){0}),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, copy_free)};
    jx_when_readable(&keeper.readable, STDIN_FILENO, receive, &keeper);
    jx_loop_run_until(&keeper.owner_is_gone);
    g_hash_table_unref(keeper.copies);
    jx_targets_free(keeper.targets);
    /* Nobody waits for the keeper, so this delays no job. */
    jx_prune_history_if_due();
    return 0;
}
