#include "cards/outsiders.h"

#include "cards/processes.h"

#define POLL_MS 50 /* sysfs and /proc announce nothing */

typedef struct {
    JxOutsiders *outsiders;
    JxHolder *container;
    JxContainerQuery *query;
} Wait;

struct JxOutsiders {
    const JxContainerSource *containers;
    JxCards *cards;
    GPtrArray *holders;
    GHashTable *waits; /* by container id */
    JxSource *poll;
    JxCallback changed;
    void *data;
};

static void free_wait(void *data)
{
    Wait *wait = data;
    wait->outsiders->containers->cancel(&wait->query);
    g_free(wait);
}

JxOutsiders *jx_outsiders_new(const JxContainerSource *containers, JxCards *cards,
                              JxCallback changed, void *data)
{
    JxOutsiders *outsiders = g_new(JxOutsiders, 1);
    *outsiders = (JxOutsiders){
        .containers = containers,
        .cards = cards,
        .holders = jx_holders_new(),
        .waits = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_wait),
        .changed = changed,
        .data = data,
    };
    return outsiders;
}

void jx_outsiders_forget(JxOutsiders *outsiders)
{
    jx_source_clear(&outsiders->poll);
    g_hash_table_remove_all(outsiders->waits);
    g_ptr_array_set_size(outsiders->holders, 0);
}

void jx_outsiders_free(JxOutsiders *outsiders)
{
    jx_outsiders_forget(outsiders);
    g_hash_table_unref(outsiders->waits);
    g_ptr_array_unref(outsiders->holders);
    g_free(outsiders);
}

/* If it still runs, the scan before the next start finds it again. */
static void drop_container(void *data)
{
    Wait *wait = data;
    JxOutsiders *outsiders = wait->outsiders;
    JxHolder *container = wait->container;
    g_hash_table_remove(outsiders->waits, container->container);
    g_ptr_array_remove(outsiders->holders, container);
    outsiders->changed(outsiders->data);
}

static void add_container(JxOutsiders *outsiders, JxHolder *container)
{
    Wait *wait = g_new(Wait, 1);
    *wait = (Wait){.outsiders = outsiders, .container = container};
    g_ptr_array_add(outsiders->holders, container);
    g_hash_table_insert(outsiders->waits, container->container, wait);
    outsiders->containers->watch(&wait->query, outsiders->containers->self, container->container,
                                 drop_container, wait);
}

JxCardSet jx_outsiders_learn(JxOutsiders *outsiders, GPtrArray *containers, const GPtrArray *jobs,
                             JxCardSet settled)
{
    const JxCards *cards = outsiders->cards;
    JxCardSet before = jx_holders_cards(outsiders->holders, cards);
    for (guint i = containers->len; i-- > 0;) {
        const JxHolder *container = containers->pdata[i];
        if (jx_selection_cards(&container->selection, cards) &&
            !jx_holders_find(jobs, container->entry) &&
            !g_hash_table_contains(outsiders->waits, container->container))
            add_container(outsiders, g_ptr_array_steal_index(containers, i));
    }
    JxCardSet explained = settled | jx_holders_cards(outsiders->holders, cards);
    g_ptr_array_extend_and_steal(
        outsiders->holders, jx_card_processes_find(cards, jx_cards_working(cards) & ~explained));
    return jx_holders_cards(outsiders->holders, cards) & ~before;
}

const GPtrArray *jx_outsiders_list(const JxOutsiders *outsiders)
{
    return outsiders->holders;
}

static bool needs_polling(const JxOutsiders *outsiders)
{
    return outsiders->holders->len > g_hash_table_size(outsiders->waits) ||
           jx_cards_in_health(outsiders->cards, JX_CARD_RESETTING);
}

static void poll_outsiders(void *data)
{
    JxOutsiders *outsiders = data;
    guint count = outsiders->holders->len;
    for (guint i = count; i-- > 0;) {
        const JxHolder *holder = outsiders->holders->pdata[i];
        if (holder->kind == JX_HOLDER_PROCESS && !jx_opener_remains(holder, outsiders->cards))
            g_ptr_array_remove_index(outsiders->holders, i);
    }
    JxCardSet resetting = jx_cards_in_health(outsiders->cards, JX_CARD_RESETTING);
    if (resetting)
        jx_cards_examine(outsiders->cards);
    if (needs_polling(outsiders))
        jx_after(&outsiders->poll, POLL_MS, poll_outsiders, outsiders);
    if (count != outsiders->holders->len ||
        resetting != jx_cards_in_health(outsiders->cards, JX_CARD_RESETTING))
        outsiders->changed(outsiders->data);
}

JxCardSet jx_outsiders_usable_cards(JxOutsiders *outsiders)
{
    jx_cards_examine(outsiders->cards);
    if (!outsiders->poll && needs_polling(outsiders))
        jx_after(&outsiders->poll, POLL_MS, poll_outsiders, outsiders);
    return jx_cards_in_health(outsiders->cards, JX_CARD_READY) &
           ~jx_holders_cards(outsiders->holders, outsiders->cards);
}
