#include "cards/cards.h"

#include "base/text.h"
#include "cards/drain.h"
#include "cards/sysroot.h"

#include <stdlib.h>
#include <string.h>

static void clear_card(JxCard *card)
{
    g_free(card->node);
    g_free(card->model);
    g_free(card->uuid);
    g_free(card->address);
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

/* A Gaudi card that failed to boot reports module 0, like the card that really is there. */
static void forget_false_positions(JxCards *cards)
{
    for (JxCard *card = cards->card; card < cards->card + cards->count; card++) {
        for (const JxCard *other = cards->card; other < cards->card + cards->count; other++) {
            if (other->position == card->position && other->health < card->health)
                card->position = card->module = -1;
        }
    }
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

static void ask_driver(JxCards *cards)
{
    for (JxCard *card = cards->card; card < cards->card + cards->count; card++) {
        if (card->health == JX_CARD_DRAINED) {
            card->health = JX_CARD_READY;
            g_clear_pointer(&card->status, g_free);
        }
        if (cards->vendor->examine)
            cards->vendor->examine(card);
    }
}

/* A UUID would not do: the driver may not know it after a reboot. */
char *jx_card_place(const JxCards *cards, const JxCard *card)
{
    const char *vendor = cards->vendor->name;
    if (!card->address || strchr(card->address, '/'))
        return g_strdup_printf("%s-%s", vendor, strrchr(card->node, '/') + 1);
    unsigned partition = 0;
    for (const JxCard *other = cards->card; other < card; other++)
        partition += g_strcmp0(other->address, card->address) == 0;
    return g_strdup_printf("%s-%s-%u", vendor, card->address, partition);
}

static void mark_drained(JxCards *cards)
{
    JxDrain drain;
    for (JxCard *card = cards->card; card < cards->card + cards->count; card++) {
        g_autofree char *place = jx_card_place(cards, card);
        if (card->health < JX_CARD_DRAINED && jx_drain_read(place, &drain)) {
            g_free(card->status);
            card->health = JX_CARD_DRAINED;
            card->status = drain.reason;
        }
    }
}

JxCards *jx_cards_discover(const JxVendor *vendor)
{
    JxCards *cards = g_new0(JxCards, 1);
    cards->vendor = vendor;
    jx_sysroot_take_shortage();
    vendor->discover(cards);
    cards->shortage = jx_sysroot_take_shortage();
    qsort(cards->card, cards->count, sizeof(JxCard), compare_cards);
    ask_driver(cards);
    forget_false_positions(cards);
    assign_positions(cards);
    mark_drained(cards);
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
        card->address = g_strdup(card->address);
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
    ask_driver(cards);
    mark_drained(cards);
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
    JxCardSet set = 0;
    for (unsigned i = 0; i < cards->count; i++)
        set |= JX_CARD_BIT(cards->card[i].position);
    return set;
}

unsigned jx_card_count(JxCardSet set)
{
    return (unsigned)__builtin_popcountll(set);
}

/* nvidia-smi writes the domain with eight digits, and the kernel with four. */
static bool is_address(const char *id, const char *address)
{
    if (!address || !strchr(id, '.'))
        return false;
    return g_ascii_strcasecmp(id + strspn(id, "0"), address + strspn(address, "0")) == 0;
}

static bool has_id(const JxCard *card, const char *id)
{
    guint64 serial;
    if (g_ascii_strncasecmp(id, "0x", 2) == 0)
        return g_ascii_string_to_unsigned(id + 2, 16, 1, G_MAXUINT64, &serial, NULL) &&
               serial == card->serial;
    if (g_str_has_prefix(id, "MIG-"))
        return card->health == JX_CARD_SLICED;
    if (g_str_has_prefix(id, JX_MODULE_ID))
        return card->module >= 0 && jx_number_after(id, JX_MODULE_ID) == card->module;
    if (g_str_equal(id, card->node) || is_address(id, card->address) ||
        (card->uuid && g_ascii_strcasecmp(id, card->uuid) == 0))
        return true;

    size_t digits = strspn(id, "0123456789");
    g_autofree char *number = g_strndup(id, digits);
    int first = jx_number_after(number, "");
    if (!id[digits] || jx_number_after(id + digits, ":") >= 0)
        return first == card->index;
    return first >= 0 && first <= card->index && card->index <= jx_number_after(id + digits, "-");
}

JxCardSet jx_cards_with_id(const JxCards *cards, const char *id)
{
    JxCardSet set = 0;
    for (unsigned i = 0; i < cards->count; i++) {
        if (has_id(&cards->card[i], id))
            set |= JX_CARD_BIT(cards->card[i].position);
    }
    return set;
}

JxCardSet jx_cards_named(const JxCards *cards, const char *const *ids)
{
    JxCardSet set = 0;
    for (; *ids; ids++) {
        JxCardSet named = jx_cards_with_id(cards, *ids);
        if (!named && **ids != '/')
            named = jx_cards_all(cards) & ~jx_cards_in_health(cards, JX_CARD_BROKEN);
        set |= named;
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
        if (card->health < JX_CARD_DRAINED)
            continue;
        g_string_append_printf(text, "%s%s:%d is ", any ? "; " : " (", vendor, card->index);
        if (card->health == JX_CARD_SLICED)
            g_string_append(text, "in MIG mode");
        else if (card->health == JX_CARD_DRAINED)
            g_string_append_printf(text, "drained%s%s", *card->status ? ": " : "", card->status);
        else
            g_string_append_printf(text, "broken: %s", card->status);
        any = true;
    }
    return g_string_free(g_string_append(text, any ? ")" : ""), FALSE);
}
