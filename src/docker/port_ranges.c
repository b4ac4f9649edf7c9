#include "docker/port_ranges.h"

#include "base/text.h"

#include <string.h>

typedef struct {
    const char *protocol;
    const char *address; /* on the host; "" when they are not published */
    int first, last;     /* in the container */
    int published_first;
} Range;

static Range range_of(const json_t *port)
{
    const char *protocol = jx_json_string(port, "Type");
    const char *address = jx_json_string(port, "IP");
    int number = (guint16)jx_json_integer(port, "PrivatePort");
    int published = (guint16)jx_json_integer(port, "PublicPort");
    if (!address || !*address)
        address = "0.0.0.0";
    return (Range){protocol ? protocol : "", published ? address : "", number, number, published};
}

static bool is_renumbered(const Range *range)
{
    return range->published_first && range->published_first != range->first;
}

/* Sorts ports that can form a range side by side. */
static int by_kind(const void *left, const void *right)
{
    const Range *a = left, *b = right;
    int order = is_renumbered(a) - is_renumbered(b);
    order = order ? order : strcmp(a->address, b->address);
    order = order ? order : strcmp(a->protocol, b->protocol);
    return order ? order : a->first - b->first;
}

static int by_number(const void *left, const void *right)
{
    const Range *a = left, *b = right;
    int order = is_renumbered(a) - is_renumbered(b);
    return order ? order : a->first - b->first;
}

/* As in Docker, ports that have other numbers on the host are listed one by one. */
static bool continues(const Range *range, const Range *next)
{
    return next->first == range->last + 1 && !is_renumbered(range) && !is_renumbered(next) &&
           g_str_equal(range->address, next->address) &&
           g_str_equal(range->protocol, next->protocol);
}

static void append_numbers(GString *out, int first, const Range *range)
{
    g_string_append_printf(out, "%d", first);
    if (range->last > range->first)
        g_string_append_printf(out, "-%d", range->last);
}

static void append_range(GString *out, const Range *range)
{
    jx_append_item(out, ", ", "");
    if (range->published_first) {
        g_string_append_printf(out, strchr(range->address, ':') ? "[%s]:" : "%s:", range->address);
        append_numbers(out, range->published_first, range);
        g_string_append(out, "->");
    }
    append_numbers(out, range->first, range);
    g_string_append_printf(out, "/%s", range->protocol);
}

void jx_append_ports(GString *out, const json_t *ports)
{
    g_autoptr(GArray) singles = g_array_new(FALSE, FALSE, sizeof(Range));
    for (size_t i = 0; i < json_array_size(ports); i++) {
        Range single = range_of(json_array_get(ports, i));
        g_array_append_val(singles, single);
    }
    g_array_sort(singles, by_kind);

    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(Range));
    for (guint i = 0; i < singles->len; i++) {
        const Range *single = &g_array_index(singles, Range, i);
        Range *open = i ? &g_array_index(ranges, Range, ranges->len - 1) : NULL;
        if (open && continues(open, single))
            open->last++;
        else
            g_array_append_vals(ranges, single, 1);
    }
    g_array_sort(ranges, by_number);
    for (guint i = 0; i < ranges->len; i++)
        append_range(out, &g_array_index(ranges, Range, i));
}
