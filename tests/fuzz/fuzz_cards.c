/* What strangers write about cards: a record in a lock queue, or the settings of their container.
 */
#include "cards/holder.h"
#include "cards/queue_rule.h"

#include <stdint.h>

static void deal(JxHolder *job)
{
    const JxSelection *selection = &job->selection;
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    g_ptr_array_add(jobs, job);
    g_autoptr(JxCards) cards = g_new0(JxCards, 1);
    cards->vendor = selection->vendor;
    cards->aligned_sizes = 15;
    for (int i = 0; i < 8; i++)
        jx_cards_add(cards, (JxCard){.index = i, .position = i, .node = g_strdup("/dev/card")});
    for (cards->shape = JX_SHAPE_ANY; cards->shape <= JX_SHAPE_ALIGNED; cards->shape++) {
        g_autoptr(GArray) turns = jx_queue_deal(&(JxSupply){cards, jobs, 0xf7}, jobs);
        g_assert(!(g_array_index(turns, JxTurn, 0).cards & ~(JxCardSet)0xf7));
    }
    g_free(jx_selection_describe(selection));
    g_strfreev(jx_selection_ids(selection));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    json_auto_t *value = json_loadb((const char *)bytes, size, 0, NULL);
    g_autoptr(JxHolder) holder = jx_holder_of_entry(&(JxLockEntry){"1", .record = value});
    if (holder)
        deal(holder);
    g_auto(JxSelection) selection = {0};
    if (jx_selection_of_request(value, false, &selection)) {
        deal(&(JxHolder){.selection = selection, .entry = "1"});
        g_free(jx_request_card_list(value, selection.vendor));
        jx_request_forget_cards(value, selection.vendor);
    }
    return 0;
}
