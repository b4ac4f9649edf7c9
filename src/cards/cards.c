#include "cards/cards.h"

#include "base/text.h"
#include "cards/sysroot.h"

#include <stdlib.h>

static void clear_card(JxCard *card)
{
    g_free(card->node);
    g_free(card->model);
    g_free(card->uuid);
    g_free(card->status);
}

void jx_cards_add(JxCards *cards, JxCard card)
{
    if (cards->count < JX_CARD_LIMIT)
        cards->card[cards->count++] = card;
    else
        clear_card(&card);
}

static int compare_cards(const void *first, const void *second)
{
    return ((const JxCard *)first)->index - ((const JxCard *)second)->index;
}

static bool has_position(const JxCard *card)
{
    return card->position >= 0 && card->position < JX_CARD_LIMIT;
}

/* A broken card may not report its position, and gets a free one. If the driver gives two cards the
 * same position, its numbers mean nothing, and the order of the indices is used. */
static void assign_positions(JxCards *cards)
{
    JxCardSet taken = 0;
    bool clash = false;
    for (unsigned i = 0; i < cards->count; i++) {
        JxCardSet position =
            has_position(&cards->card[i]) ? JX_CARD_BIT(cards->card[i].position) : 0;
        clash |= (taken & position) != 0;
        taken |= position;
    }
    for (unsigned i = 0; i < cards->count; i++) {
        JxCard *card = &cards->card[i];
        if (clash) {
            card->position = (int)i;
            card->module = -1;
        } else if (!has_position(card)) {
            card->position = __builtin_ctzll(~taken);
            taken |= JX_CARD_BIT(card->position);
        }
    }
}

JxCards *jx_cards_discover(const JxVendor *vendor)
{
    JxCards *cards = g_new0(JxCards, 1);
    cards->vendor = vendor;
    vendor->discover(cards);
    qsort(cards->card, cards->count, sizeof(JxCard), compare_cards);
    assign_positions(cards);
    jx_cards_examine(cards);
    return cards;
}

JxCards *jx_cards_copy(const JxCards *cards)
{
    JxCards *copy = g_memdup2(cards, sizeof *cards);
    copy->other_vendors = g_strdup(cards->other_vendors);
    for (JxCard *card = copy->card; card < copy->card + copy->count; card++) {
        card->node = g_strdup(card->node);
        card->model = g_strdup(card->model);
        card->uuid = g_strdup(card->uuid);
        card->status = g_strdup(card->status);
    }
    return copy;
}

void jx_cards_free(JxCards *cards)
{
    if (!cards)
        return;
    for (unsigned i = 0; i < cards->count; i++)
        clear_card(&cards->card[i]);
    g_free(cards->other_vendors);
    g_free(cards);
}

void jx_cards_examine(JxCards *cards)
{
    for (unsigned i = 0; cards->vendor->examine && i < cards->count; i++)
        cards->vendor->examine(&cards->card[i]);
}

bool jx_cards_copy_health(JxCards *cards, const JxCards *copy)
{
    bool changed = false;
    for (unsigned i = 0; i < cards->count; i++) {
        changed |= cards->card[i].health != copy->card[i].health;
        cards->card[i].health = copy->card[i].health;
        g_free(cards->card[i].status);
        cards->card[i].status = g_strdup(copy->card[i].status);
    }
    return changed;
}

JxCardSet jx_cards_in_health(const JxCards *cards, JxCardHealth health)
{
    JxCardSet set = 0;
    for (unsigned i = 0; i < cards->count; i++) {
        if (cards->card[i].health == health)
            set |= JX_CARD_BIT(cards->card[i].position);
    }
    return set;
}

JxCardSet jx_cards_working(const JxCards *cards)
{
    return jx_cards_in_health(cards, JX_CARD_READY) | jx_cards_in_health(cards, JX_CARD_RESETTING);
}

JxCardSet jx_cards_all(const JxCards *cards)
{
    return jx_cards_working(cards) | jx_cards_in_health(cards, JX_CARD_BROKEN);
}

unsigned jx_card_count(JxCardSet set)
{
    return (unsigned)__builtin_popcountll(set);
}

static bool is_named(const JxCard *card, const char *id)
{
    return jx_number_after(id, "") == card->index || g_str_equal(id, card->node) ||
           (card->uuid && g_ascii_strcasecmp(id, card->uuid) == 0);
}

JxCardSet jx_cards_named(const JxCards *cards, const char *const *ids)
{
    JxCardSet set = 0;
    for (; *ids; ids++) {
        for (unsigned i = 0; i < cards->count; i++) {
            if (is_named(&cards->card[i], *ids))
                set |= JX_CARD_BIT(cards->card[i].position);
        }
    }
    return set;
}

char **jx_cards_ids(const JxCards *cards, JxCardSet set)
{
    char **ids = g_new0(char *, cards->count + 1);
    for (unsigned i = 0, count = 0; i < cards->count; i++) {
        if (set & JX_CARD_BIT(cards->card[i].position))
            ids[count++] = g_strdup_printf("%d", cards->card[i].index);
    }
    return ids;
}

char *jx_cards_label(const JxCards *cards, JxCardSet set)
{
    g_auto(GStrv) ids = jx_cards_ids(cards, set);
    g_autofree char *list = g_strjoinv(",", ids);
    return g_strconcat(cards->vendor->name, ":", list, NULL);
}

char *jx_cards_summary(const JxCards *cards)
{
    const char *vendor = cards->vendor->name;
    if (!cards->count)
        return g_strdup_printf("no %s card", vendor);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%u %s card%s", cards->count, vendor, jx_plural(cards->count));
    bool any = false;
    for (unsigned i = 0; i < cards->count; i++) {
        const JxCard *card = &cards->card[i];
        if (card->health != JX_CARD_BROKEN)
            continue;
        g_string_append_printf(text, "%s%s:%d is broken: %s", any ? "; " : " (", vendor,
                               card->index, card->status);
        any = true;
    }
    return g_string_free(g_string_append(text, any ? ")" : ""), FALSE);
}
