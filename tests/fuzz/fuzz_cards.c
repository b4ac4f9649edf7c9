/* What strangers write about cards: a record in a lock queue, or the settings of their container.
 */
#include "cards/holder.h"
#include "cards/placement.h"

#include <stdint.h>

static void deal(const JxSelection *selection)
{
    g_autoptr(JxCards) cards = g_new0(JxCards, 1);
    cards->vendor = selection->vendor;
    cards->aligned_sizes = 15;
    for (int i = 0; i < 8; i++)
        jx_cards_add(cards, (JxCard){.index = i, .position = i, .node = g_strdup("/dev/card")});
    for (cards->shape = JX_SHAPE_ANY; cards->shape <= JX_SHAPE_ALIGNED; cards->shape++) {
        JxCardSet available = 0xf7;
        g_assert(!(jx_placement_next(cards, selection, &available) & ~(JxCardSet)0xf7));
    }
    g_free(jx_selection_describe(selection));
    g_strfreev(jx_selection_ids(selection));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    json_auto_t *value = json_loadb((const char *)bytes, size, 0, NULL);
    g_autoptr(JxHolder) holder = jx_holder_of_entry(&(JxLockEntry){"1", .record = value});
    if (holder)
        deal(&holder->selection);
    g_auto(JxSelection) selection = {0};
    if (jx_selection_of_request(value, false, &selection)) {
        deal(&selection);
        g_free(jx_request_card_list(value, selection.vendor));
    }
    return 0;
}
