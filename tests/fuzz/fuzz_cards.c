/* What strangers write about cards: a record in a roster, or the settings of their container. */
#include "cards/holder.h"
#include "cards/placement.h"
#include "cards/vendor.h"

#include <stdint.h>

static void deal(const JxWant *want)
{
    g_autoptr(JxCards) cards = g_new0(JxCards, 1);
    cards->vendor = want->vendor;
    cards->aligned_sizes = 15;
    for (int i = 0; i < 8; i++)
        jx_cards_add(cards, (JxCard){.index = i, .slot = i, .node = g_strdup("/dev/card")});
    for (cards->shape = JX_SHAPE_ANY; cards->shape <= JX_SHAPE_ALIGNED; cards->shape++) {
        JxCardSet available = 0xf7;
        g_assert(!(jx_placement_in_turn(cards, want, &available) & ~(JxCardSet)0xf7));
    }
    g_free(jx_want_describe(want));
    g_strfreev(jx_want_ids(want));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    json_auto_t *value = json_loadb((const char *)bytes, size, 0, NULL);
    g_autoptr(JxHolder) holder = jx_holder_of_entry(&(JxRosterEntry){"1", .record = value});
    if (holder)
        deal(&holder->want);
    g_auto(JxWant) want = {0};
    if (jx_want_of_request(value, false, &want)) {
        deal(&want);
        g_free(jx_request_card_list(value, want.vendor));
    }
    return 0;
}
