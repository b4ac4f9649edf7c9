#include "cards/census.h"

#include "cards/openers.h"

#define ENGINE_PATIENCE_MS 10000

typedef struct {
    GPtrArray *containers;
    GError **error;
    bool done;
} Answer;

static void free_census(void *data)
{
    JxCensus *census = data;
    jx_cards_free(census->cards);
    g_clear_pointer(&census->holders, g_ptr_array_unref);
    g_clear_pointer(&census->queue, g_ptr_array_unref);
    g_free(census);
}

static void scanned(GPtrArray *containers, const GError *error, void *data)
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
        source->scan(&query, source->self, NULL, 0, scanned, &answer);
        jx_after(&timeout, ENGINE_PATIENCE_MS, jx_set_flag, &answer.done);
        jx_loop_run_until(&answer.done);
        if (query)
            jx_fail(error, JX_ERROR_TIMED_OUT, "the engine did not answer in time");
        source->cancel(&query);
        jx_source_clear(&timeout);
    }
    return answer.containers ? answer.containers : jx_holders_new();
}

static bool read_rosters(JxCensus *census, GError **error)
{
    g_autoptr(JxRoster) held = jx_holders_open_roster(census->cards->vendor, error);
    g_autoptr(JxRoster) queue = held ? jx_holders_open_queue(census->cards->vendor, error) : NULL;
    if (!queue || !(census->queue = jx_holders_read(queue, error)) ||
        !(census->holders = jx_holders_read(held, error)))
        return false;
    for (guint i = census->queue->len; i-- > 0;) {
        if (jx_waiter_is_served(census->holders, census->queue->pdata[i]))
            g_ptr_array_remove_index(census->queue, i);
    }
    return true;
}

static void add_outsiders(JxCensus *census, GPtrArray *containers)
{
    const JxCards *cards = census->cards;
    for (guint i = containers->len; i-- > 0;) {
        const JxHolder *container = containers->pdata[i];
        JxHolder *job = jx_holders_find(census->holders, container->seat);
        if (job && !job->container)
            job->container = g_strdup(container->container);
        else if (jx_want_taken(&container->want, cards))
            g_ptr_array_add(census->holders, g_ptr_array_steal_index(containers, i));
    }
    JxCardSet unexplained = jx_cards_all(cards) & ~jx_holders_cards(census->holders, cards);
    g_ptr_array_extend_and_steal(census->holders, jx_openers_find(cards, unexplained));
}

GPtrArray *jx_census_take(const JxContainerSource *source, GError **engine_error, GError **error)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(free_census);
    g_autoptr(GPtrArray) containers = NULL;
    for (const JxVendor *const *vendor = jx_vendors; *vendor; vendor++) {
        g_autoptr(JxCards) cards = jx_cards_discover(*vendor);
        if (!cards->count)
            continue;
        JxCensus *census = g_new0(JxCensus, 1);
        census->cards = g_steal_pointer(&cards);
        g_ptr_array_add(all, census);
        if (!containers)
            containers = ask_engine(source, engine_error);
        if (!read_rosters(census, error))
            return NULL;
        add_outsiders(census, containers);
    }
    return g_steal_pointer(&all);
}

GPtrArray *jx_census_holders(const JxCensus *census, const JxCard *card)
{
    GPtrArray *holders = g_ptr_array_new();
    for (guint i = 0; i < census->holders->len; i++) {
        JxHolder *holder = census->holders->pdata[i];
        if (jx_want_taken(&holder->want, census->cards) & JX_SLOT(card->slot))
            g_ptr_array_add(holders, holder);
    }
    return holders;
}

const char *jx_census_state(const JxCensus *census, const JxCard *card)
{
    if (card->health != JX_CARD_READY)
        return card->health == JX_CARD_BROKEN ? "broken" : "resetting";
    g_autoptr(GPtrArray) holders = jx_census_holders(census, card);
    if (!holders->len)
        return "free";
    return ((const JxHolder *)holders->pdata[0])->kind == JX_HOLDER_PROCESS ? "busy" : "held";
}
