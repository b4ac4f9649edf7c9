#include "cards/placement.h"

#include "cards/sysroot.h"

#include <errno.h>

typedef struct {
    JxCardSet group[JX_CARD_LIMIT];
    unsigned count;
} Groups;

static JxCardSet row_of(unsigned size, unsigned first)
{
    return (size == JX_CARD_LIMIT ? ~(JxCardSet)0 : JX_CARD_BIT(size) - 1) << first;
}

static bool is_aligned_size(const JxCards *cards, unsigned size)
{
    return jx_card_count(size) == 1 && (size & cards->aligned_sizes);
}

static void add_if_within(Groups *groups, JxCardSet group, JxCardSet available)
{
    if (group && (group & available) == group)
        groups->group[groups->count++] = group;
}

static JxCardSet same_numa_node(const JxCards *cards, int node)
{
    JxCardSet set = 0;
    for (unsigned i = 0; i < cards->count; i++) {
        if (cards->card[i].numa_node == node)
            set |= JX_CARD_BIT(cards->card[i].position);
    }
    return set;
}

/* Fills `nodes` with the cards of each NUMA node. */
static void split_by_numa_node(const JxCards *cards, Groups *nodes)
{
    JxCardSet seen = 0;
    for (unsigned i = 0; i < cards->count; i++) {
        if (seen & JX_CARD_BIT(cards->card[i].position))
            continue;
        nodes->group[nodes->count] = same_numa_node(cards, cards->card[i].numa_node);
        seen |= nodes->group[nodes->count++];
    }
}

/* Any cards would do. To keep the candidates few, the available cards are lined up by NUMA node,
 * and only the runs in that line are tried. */
static void find_loose_groups(const JxCards *cards, unsigned size, JxCardSet available,
                              Groups *groups)
{
    Groups nodes = {0}, line = {0};
    split_by_numa_node(cards, &nodes);
    for (unsigned node = 0; node < nodes.count; node++) {
        for (unsigned position = 0; position < JX_CARD_LIMIT; position++)
            add_if_within(&line, JX_CARD_BIT(position), nodes.group[node] & available);
    }
    for (unsigned first = 0; first + size <= line.count; first++) {
        JxCardSet group = 0;
        for (unsigned i = 0; i < size; i++)
            group |= line.group[first + i];
        add_if_within(groups, group, available);
    }
}

static void find_groups(const JxCards *cards, const JxSelection *selection, JxCardSet available,
                        Groups *groups)
{
    unsigned size = selection->count;
    if (selection->ids) {
        add_if_within(groups, jx_selection_cards(selection, cards), available);
    } else if (size == JX_ALL_CARDS) {
        add_if_within(groups, jx_cards_working(cards), available);
    } else if (size == cards->count) {
        add_if_within(groups, jx_cards_all(cards), available);
    } else if (cards->shape == JX_SHAPE_ANY) {
        find_loose_groups(cards, size, available, groups);
    } else if (cards->shape == JX_SHAPE_ROW || is_aligned_size(cards, size)) {
        unsigned step = cards->shape == JX_SHAPE_ROW ? 1 : size;
        for (unsigned first = 0; first + size <= JX_CARD_LIMIT; first += step)
            add_if_within(groups, row_of(size, first), available);
    }
}

/* Sums of squares make one large block worth more than any pieces of the same total. */
static unsigned worth_of_rows(JxCardSet left)
{
    unsigned worth = 0;
    for (unsigned length = 0; left; left >>= 1) {
        length = left & 1 ? length + 1 : 0;
        if (!(left & 2))
            worth += length * length;
    }
    return worth;
}

static unsigned worth_of_blocks(JxCardSet left)
{
    unsigned worth = 0;
    for (unsigned size = 2; size <= JX_CARD_LIMIT; size *= 2) {
        for (unsigned first = 0; first < JX_CARD_LIMIT; first += size)
            worth += (left & row_of(size, first)) == row_of(size, first) ? size * size : 0;
    }
    return worth;
}

/* Higher is better. */
static guint64 score(const JxCards *cards, const Groups *nodes, JxCardSet group, JxCardSet left)
{
    guint64 untouched_nodes = 0, by_node = 0;
    for (unsigned i = 0; i < nodes->count; i++) {
        guint64 size = jx_card_count(left & nodes->group[i]);
        untouched_nodes += !(group & nodes->group[i]);
        by_node += size * size;
    }
    guint64 by_block = cards->shape == JX_SHAPE_ROW ? worth_of_rows(left) : worth_of_blocks(left);
    if (cards->shape == JX_SHAPE_ANY)
        return untouched_nodes << 32 | by_node << 16 | by_block;
    return untouched_nodes << 32 | by_block << 16 | by_node;
}

JxCardSet jx_placement_around(const JxCards *cards, const JxSelection *selection,
                              JxCardSet available, JxCardSet kept)
{
    Groups groups = {0}, nodes = {0};
    kept &= available;
    unsigned kept_count = jx_card_count(kept);
    if (cards->shape != JX_SHAPE_ANY || selection->ids || selection->count == JX_ALL_CARDS) {
        find_groups(cards, selection, available, &groups);
    } else if (selection->count <= kept_count) {
        find_loose_groups(cards, selection->count, kept, &groups);
    } else {
        find_loose_groups(cards, selection->count - kept_count, available & ~kept, &groups);
        for (unsigned i = 0; i < groups.count; i++)
            groups.group[i] |= kept;
    }
    split_by_numa_node(cards, &nodes);
    JxCardSet best = 0;
    guint64 best_score = 0;
    for (unsigned i = 0; i < groups.count; i++) {
        JxCardSet group = groups.group[i];
        guint64 value = (guint64)jx_card_count(group & kept) << 48 |
                        score(cards, &nodes, group, available & ~group);
        if (!best || value > best_score) {
            best = group;
            best_score = value;
        }
    }
    return best;
}

JxCardSet jx_placement_best(const JxCards *cards, const JxSelection *selection, JxCardSet available)
{
    return jx_placement_around(cards, selection, available, 0);
}

JxCardSet jx_placement_useful(const JxCards *cards, const JxSelection *selection,
                              JxCardSet available)
{
    Groups groups = {0};
    find_groups(cards, selection, available, &groups);
    JxCardSet useful = 0;
    for (unsigned i = 0; i < groups.count; i++)
        useful |= groups.group[i];
    return useful;
}

static void describe_shape(GString *text, const JxCards *cards)
{
    if (cards->shape == JX_SHAPE_ROW)
        g_string_append(text, ", and a job's cards must be neighbours");
    if (cards->shape != JX_SHAPE_ALIGNED)
        return;
    g_string_append(text, ", which work together in aligned sets of");
    for (unsigned size = 1; size <= cards->aligned_sizes; size *= 2) {
        bool last = size * 2 > cards->aligned_sizes;
        if (is_aligned_size(cards, size))
            g_string_append_printf(text, "%s%u", size == 1 ? " " : last ? " or " : ", ", size);
    }
}

bool jx_placement_check(const JxCards *cards, const JxSelection *selection, GError **error)
{
    if (cards->shortage)
        return jx_fail(error, JX_ERROR_FAILED, "cannot read this machine's %s cards: %s%s",
                       cards->vendor->name, g_strerror(cards->shortage),
                       cards->shortage == EMFILE ? "; raise 'ulimit -n'" : "");
    if (jx_placement_useful(cards, selection, jx_cards_working(cards)))
        return true;
    g_autofree char *wanted = jx_selection_describe(selection);
    g_autofree char *summary = jx_cards_summary(cards);
    g_autoptr(GString) text = g_string_new(summary);
    g_autofree char *evidence = jx_sysroot_path(cards->vendor->evidence);
    if (!cards->count)
        g_string_append_printf(text, " (none in %s)%s", evidence, cards->other_vendors);
    else if (!selection->ids && selection->count &&
             selection->count <= jx_card_count(jx_cards_working(cards)))
        describe_shape(text, cards);
    return jx_fail(error, JX_ERROR_INVALID, "the job asks for %s, but this machine has %s", wanted,
                   text->str);
}
