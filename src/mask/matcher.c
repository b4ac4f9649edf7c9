/* Aho-Corasick, with three changes. The trie takes two bytes a node, since most nodes have one
 * child. Failure links are worked out when the text first reaches a node, so adding a pattern costs
 * only its own length. And a filter steps over text where no pattern can begin. */
#include "mask/matcher.h"

#include <string.h>

enum {
    ROOT = 0,
    PAGE_NODES = 64,
    /* A long pattern has its first STRIDE grams in the filter, so one test clears STRIDE places. */
    GRAM = 4,
    STRIDE = 4,
    LONG_PATTERN = GRAM + STRIDE - 1,
    GRAM_BITS = 19,
    PAIR_BITS = 16,
};

typedef struct {
    guint8 byte;
    bool chained : 1;  /* the next node is a child */
    bool branches : 1; /* it has children in `edges` */
    bool ends : 1;     /* a pattern ends here */
} Node;

typedef struct {
    guint32 depth; /* 0 until the rest is known */
    guint32 failure;
    guint32 match; /* the length of the longest pattern that ends here, or 0 */
} Links;

typedef struct {
    guint32 node, depth;
} Unlinked;

struct JxMatcher {
    GArray *nodes;
    guint32 first[256]; /* the root's children */
    GHashTable *edges;
    GPtrArray *pages;   /* of Links[PAGE_NODES], or NULL where the text has not been */
    GArray *used_pages; /* of guint */
    GArray *unlinked;   /* scratch space */
    bool has_short;
    guint8 grams[(1 << GRAM_BITS) / 8];
    guint8 pairs[(1 << PAIR_BITS) / 8]; /* the first two bytes of short patterns */
};

JxMatcher *jx_matcher_new(void)
{
    JxMatcher *matcher = g_new0(JxMatcher, 1);
    matcher->nodes = g_array_new(FALSE, TRUE, sizeof(Node));
    g_array_set_size(matcher->nodes, 1);
    matcher->edges = g_hash_table_new(NULL, NULL);
    matcher->pages = g_ptr_array_new_with_free_func(g_free);
    matcher->used_pages = g_array_new(FALSE, FALSE, sizeof(guint));
    matcher->unlinked = g_array_new(FALSE, FALSE, sizeof(Unlinked));
    return matcher;
}

void jx_matcher_free(JxMatcher *matcher)
{
    g_array_unref(matcher->nodes);
    g_hash_table_unref(matcher->edges);
    g_ptr_array_unref(matcher->pages);
    g_array_unref(matcher->used_pages);
    g_array_unref(matcher->unlinked);
    g_free(matcher);
}

static Node *node_at(const JxMatcher *matcher, guint32 node)
{
    return &g_array_index(matcher->nodes, Node, node);
}

static void *edge_key(guint32 parent, guint8 byte)
{
    return GSIZE_TO_POINTER((gsize)parent << 8 | byte);
}

/* ROOT when there is none. */
static guint32 child_of(const JxMatcher *matcher, guint32 parent, guint8 byte)
{
    if (parent == ROOT)
        return matcher->first[byte];
    const Node *node = node_at(matcher, parent);
    if (node->chained && node[1].byte == byte)
        return parent + 1;
    if (!node->branches)
        return ROOT;
    return GPOINTER_TO_UINT(g_hash_table_lookup(matcher->edges, edge_key(parent, byte)));
}

static guint32 add_child(JxMatcher *matcher, guint32 parent, guint8 byte)
{
    guint32 child = matcher->nodes->len;
    Node node = {.byte = byte};
    g_array_append_val(matcher->nodes, node);
    if (parent == ROOT) {
        matcher->first[byte] = child;
    } else if (child == parent + 1) {
        node_at(matcher, parent)->chained = true;
    } else {
        node_at(matcher, parent)->branches = true;
        g_hash_table_insert(matcher->edges, edge_key(parent, byte), GUINT_TO_POINTER(child));
    }
    return child;
}

static guint32 gram_at(const guint8 *bytes)
{
    guint32 gram;
    memcpy(&gram, bytes, GRAM);
    return gram * 0x9E3779B1U >> (32 - GRAM_BITS);
}

static guint32 pair_of(guint8 first, guint8 second)
{
    return (guint32)second << 8 | first;
}

static void set_bit(guint8 *bits, guint32 index)
{
    bits[index / 8] |= 1U << index % 8;
}

static bool has_bit(const guint8 *bits, guint32 index)
{
    return bits[index / 8] >> index % 8 & 1U;
}

static void add_to_filter(JxMatcher *matcher, const guint8 *pattern, size_t length)
{
    if (length >= LONG_PATTERN) {
        for (size_t i = 0; i < STRIDE; i++)
            set_bit(matcher->grams, gram_at(pattern + i));
        return;
    }
    matcher->has_short = true;
    for (unsigned second = 0; second < 256; second++) {
        if (length == 1 || second == pattern[1])
            set_bit(matcher->pairs, pair_of(pattern[0], second));
    }
}

void jx_matcher_add(JxMatcher *matcher, const char *pattern, size_t length)
{
    if (length == 0)
        return;
    guint32 node = ROOT;
    for (size_t i = 0; i < length; i++) {
        guint32 child = child_of(matcher, node, pattern[i]);
        node = child != ROOT ? child : add_child(matcher, node, pattern[i]);
    }
    node_at(matcher, node)->ends = true;
    add_to_filter(matcher, (const guint8 *)pattern, length);

    for (guint i = 0; i < matcher->used_pages->len; i++)
        g_clear_pointer(&matcher->pages->pdata[g_array_index(matcher->used_pages, guint, i)],
                        g_free);
    g_array_set_size(matcher->used_pages, 0);
    g_ptr_array_set_size(matcher->pages, (gint)(matcher->nodes->len / PAGE_NODES + 1));
}

static Links *links_of(JxMatcher *matcher, guint32 node)
{
    guint index = node / PAGE_NODES;
    if (G_UNLIKELY(!matcher->pages->pdata[index])) {
        matcher->pages->pdata[index] = g_new0(Links, PAGE_NODES);
        g_array_append_val(matcher->used_pages, index);
    }
    return (Links *)matcher->pages->pdata[index] + node % PAGE_NODES;
}

/* Links the child of `parent` for this byte. Its failure chain is made of the same children of the
 * nodes on its parent's chain, all of which are linked. */
static void link_child(JxMatcher *matcher, guint32 parent, guint8 byte)
{
    GArray *unlinked = g_array_set_size(matcher->unlinked, 0);
    guint32 failure = ROOT;
    for (;; parent = links_of(matcher, parent)->failure) {
        Unlinked child = {child_of(matcher, parent, byte), links_of(matcher, parent)->depth + 1};
        if (child.node != ROOT && links_of(matcher, child.node)->depth) {
            failure = child.node;
            break;
        }
        if (child.node != ROOT)
            g_array_append_val(unlinked, child);
        if (parent == ROOT)
            break;
    }
    for (guint i = unlinked->len; i-- > 0;) {
        Unlinked child = g_array_index(unlinked, Unlinked, i);
        guint32 match =
            node_at(matcher, child.node)->ends ? child.depth : links_of(matcher, failure)->match;
        *links_of(matcher, child.node) = (Links){child.depth, failure, match};
        failure = child.node;
    }
}

static const Links *step(JxMatcher *matcher, JxMatchState *state, guint8 byte)
{
    guint32 parent = *state, child;
    while ((child = child_of(matcher, parent, byte)) == ROOT && parent != ROOT)
        parent = links_of(matcher, parent)->failure;
    const Links *links = links_of(matcher, child);
    if (child != ROOT && !links->depth)
        link_child(matcher, parent, byte);
    *state = child;
    return links;
}

static bool short_one_may_begin(const JxMatcher *matcher, const guint8 *bytes)
{
    bool found = false;
    for (size_t i = 0; i < STRIDE; i++)
        found |= has_bit(matcher->pairs, pair_of(bytes[i], bytes[i + 1]));
    return found;
}

/* No pattern begins between `at` and the place that it gives. */
static size_t skip(const JxMatcher *matcher, const guint8 *bytes, size_t at, size_t length)
{
    for (; at + LONG_PATTERN <= length; at += STRIDE) {
        if (has_bit(matcher->grams, gram_at(bytes + at + STRIDE - 1)) ||
            (matcher->has_short && short_one_may_begin(matcher, bytes + at)))
            break;
    }
    return at;
}

size_t jx_matcher_scan(JxMatcher *matcher, JxMatchState *state, const char *bytes, size_t length,
                       JxMatchFound found, void *data)
{
    if (matcher->nodes->len == 1)
        return 0;
    const Links *links = links_of(matcher, *state);
    size_t unfiltered = 0; /* the filter has not looked at the places from here on */
    size_t reported = 0;
    for (size_t at = 0; at < length;) {
        /* Nearly any byte begins some pattern, so do not wait for the state to be the root. */
        if (links->depth < GRAM && at >= unfiltered + links->depth) {
            at = skip(matcher, (const guint8 *)bytes, at - links->depth, length);
            unfiltered = at + STRIDE;
            *state = ROOT;
        }
        links = step(matcher, state, bytes[at++]);
        if (links->match && at > reported) {
            reported = at;
            found(at, links->match, data);
        }
    }
    return links->depth;
}
