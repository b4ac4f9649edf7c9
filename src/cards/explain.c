/* Tells a job why it waits. */
#include "cards/allocator.h"

#include "base/text.h"

#include <string.h>

#define HOLDERS_SHOWN 8

static void explain_holders(GString *text, const GPtrArray *holders, const JxCards *cards,
                            JxCardSet wanted)
{
    unsigned count = 0;
    for (guint i = 0; i < holders->len; i++) {
        const JxHolder *holder = holders->pdata[i];
        JxCardSet set = jx_selection_cards(&holder->selection, cards);
        if (!(set & wanted) || ++count > HOLDERS_SHOWN)
            continue;
        g_autofree char *label = jx_cards_label(cards, set);
        g_autofree char *who = jx_holder_describe(holder);
        g_autofree char *age = jx_holder_age(holder);
        jx_append_item(text, "; ", "");
        g_string_append_printf(text, "%s held by %s%s%s", label, who, age ? " for " : "",
                               age ? age : "");
    }
    if (count > HOLDERS_SHOWN)
        g_string_append_printf(text, "; %u more holders", count - HOLDERS_SHOWN);
}

static void explain_queue(GString *text, const JxWaiter *lease, const GPtrArray *jobs,
                          const GPtrArray *queue)
{
    const JxHolder *first = NULL;
    unsigned ahead = 0;
    for (guint i = 0; i < queue->len; i++) {
        const JxHolder *waiter = queue->pdata[i];
        if (lease->ticket && strcmp(waiter->entry, jx_lock_id(lease->ticket)) >= 0)
            break;
        if (!waiter->suspended && !jx_waiter_is_served(jobs, waiter) && !ahead++)
            first = waiter;
    }
    if (!first)
        return;
    g_autofree char *who = jx_holder_describe(first);
    g_autofree char *wanted = jx_selection_describe(&first->selection);
    jx_append_item(text, "; ", "");
    g_string_append_printf(text, "behind %s, which waits for %s", who, wanted);
    if (ahead > 1)
        g_string_append_printf(text, ", and %u more in the queue", ahead - 1);
}

char *jx_allocator_explain(const JxWaiter *lease, const GPtrArray *jobs, const GPtrArray *queue)
{
    const JxCards *cards = lease->allocator->cards;
    JxCardSet wanted =
        lease->selection->ids ? jx_selection_cards(lease->selection, cards) : jx_cards_all(cards);
    g_autoptr(GString) text = g_string_new(NULL);
    explain_holders(text, jobs, cards, wanted);
    explain_holders(text, jx_outsiders_list(lease->allocator->outsiders), cards, wanted);
    JxCardSet resetting = jx_cards_in_health(cards, JX_CARD_RESETTING) & wanted;
    if (resetting) {
        g_autofree char *label = jx_cards_label(cards, resetting);
        jx_append_item(text, "; ", "");
        g_string_append_printf(text, "%s resetting", label);
    }
    explain_queue(text, lease, jobs, queue);
    g_autofree char *what = jx_selection_describe(lease->selection);
    return g_strconcat(what, text->len ? ": " : "", text->str, NULL);
}
