#include "cards/usage.h"

#include "cards/description.h"
#include "cards/intruders.h"
#include "cards/processes.h"
#include "cards/queue_rule.h"

#define ENGINE_TIMEOUT_MS 10000

typedef struct {
    GPtrArray *containers;
    GError **error;
    bool done;
} Answer;

static void free_usage(void *data)
{
    JxCardUsage *usage = data;
    jx_cards_free(usage->cards);
    g_clear_pointer(&usage->holders, g_ptr_array_unref);
    g_clear_pointer(&usage->waiters, g_ptr_array_unref);
    g_free(usage);
}

static void on_scanned(GPtrArray *containers, const GError *error, void *data)
{
    Answer *answer = data;
    if (error)
        g_propagate_error(answer->error, g_error_copy(error));
    answer->containers = containers ? g_ptr_array_ref(containers) : NULL;
    answer->done = true;
}

static GPtrArray *ask_engine(const JxContainerSource *source, GError **error)
{
    Answer answer = {.error = error};
    if (source) {
        JxContainerQuery *query = NULL;
        JxSource *timeout = NULL;
        source->scan(&query, source->self, NULL, 0, on_scanned, &answer);
        jx_after(&timeout, ENGINE_TIMEOUT_MS, jx_set_flag, &answer.done);
        jx_loop_run_until(&answer.done);
        if (query)
            jx_fail(error, JX_ERROR_TIMED_OUT, "the engine did not answer in time");
        source->cancel(&query);
        jx_source_clear(&timeout);
    }
    return answer.containers ? answer.containers : jx_holders_new();
}

static bool read_queues(JxCardUsage *usage, GError **error)
{
    g_autoptr(JxLockQueue) held = jx_holders_open(usage->cards->vendor, error);
    g_autoptr(JxLockQueue) queue = held ? jx_waiters_open(usage->cards->vendor, error) : NULL;
    if (!queue || !(usage->waiters = jx_holders_read(queue, error)) ||
        !(usage->holders = jx_holders_read(held, error)))
        return false;
    for (guint i = usage->waiters->len; i-- > 0;) {
        if (jx_waiter_is_served(usage->holders, usage->waiters->pdata[i]))
            g_ptr_array_remove_index(usage->waiters, i);
    }
    jx_describe_pipelines(usage->holders);
    jx_queue_sort(usage->waiters, usage->holders);
    return true;
}

static void add_foreign_holders(JxCardUsage *usage, GPtrArray *containers)
{
    const JxCards *cards = usage->cards;
    GPtrArray *processes =
        jx_intruding_processes(cards, usage->holders, jx_holders_cards(usage->holders, cards));
    for (guint i = containers->len; i-- > 0;) {
        const JxHolder *container = containers->pdata[i];
        JxHolder *job = jx_holders_find(usage->holders, container->entry);
        if (job && !job->container)
            job->container = g_strdup(container->container);
        else if (jx_selection_cards(&container->selection, cards))
            g_ptr_array_add(usage->holders, g_ptr_array_steal_index(containers, i));
    }
    JxCardSet unexplained = jx_cards_all(cards) & ~jx_holders_cards(usage->holders, cards);
    g_ptr_array_extend_and_steal(processes, jx_card_processes_find(cards, NULL, unexplained));
    for (guint i = 0; i < processes->len; i++)
        jx_describe_process(processes->pdata[i]);
    g_ptr_array_extend_and_steal(usage->holders, processes);
}

GPtrArray *jx_card_usage_read(const JxContainerSource *source, GError **engine_error,
                              GError **error)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(free_usage);
    g_autoptr(GPtrArray) containers = NULL;
    for (const JxVendor *const *vendor = jx_vendors; *vendor; vendor++) {
        g_autoptr(JxCards) cards = jx_cards_discover(*vendor);
        if (!cards->count)
            continue;
        JxCardUsage *usage = g_new0(JxCardUsage, 1);
        usage->cards = g_steal_pointer(&cards);
        g_ptr_array_add(all, usage);
        if (!containers)
            containers = ask_engine(source, engine_error);
        if (!read_queues(usage, error))
            return NULL;
        add_foreign_holders(usage, containers);
    }
    return g_steal_pointer(&all);
}

GPtrArray *jx_card_usage_holders(const JxCardUsage *usage, const JxCard *card)
{
    GPtrArray *holders = g_ptr_array_new();
    for (guint i = 0; i < usage->holders->len; i++) {
        JxHolder *holder = usage->holders->pdata[i];
        if (jx_selection_cards(&holder->selection, usage->cards) & JX_CARD_BIT(card->position))
            g_ptr_array_add(holders, holder);
    }
    return holders;
}

const char *const jx_card_states[] = {"free",    "held",   "busy", "resetting", "draining",
                                      "drained", "broken", "mig",  NULL};

const char *jx_card_usage_state(const JxCardUsage *usage, const JxCard *card)
{
    g_autoptr(GPtrArray) holders = jx_card_usage_holders(usage, card);
    switch (card->health) {
    case JX_CARD_RESETTING:
        return "resetting";
    case JX_CARD_DRAINED:
        return holders->len ? "draining" : "drained";
    case JX_CARD_BROKEN:
        return "broken";
    case JX_CARD_SLICED:
        return "mig";
    case JX_CARD_READY:
        break;
    }
    if (!holders->len)
        return "free";
    return ((const JxHolder *)holders->pdata[0])->kind == JX_HOLDER_PROCESS ? "busy" : "held";
}

const char *jx_holder_kind(const JxHolder *holder)
{
    static const char *const kinds[] = {
        [JX_HOLDER_JOB] = "job",
        [JX_HOLDER_CONTAINER] = "container",
        [JX_HOLDER_PROCESS] = "process",
    };
    return kinds[holder->kind];
}
