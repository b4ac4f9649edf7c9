#include "mask/visible.h"

#include <string.h>

enum {
    /* A longer run of codes counts as text, so that no output is held back without end. */
    LONGEST_GAP = 256,
    UNFINISHED = -1,
};

/* A run of codes. */
typedef struct {
    guint64 number; /* of the text's byte that follows it */
    guint64 end;    /* that byte's place in the stream */
} Gap;

struct JxVisible {
    GString *text;
    GString *unfinished; /* the last bytes of the stream, if they may begin a code */
    guint64 length;      /* of all the text */
    guint64 place;       /* where `unfinished` starts in the stream */
    size_t gap_length;   /* of the codes since the last text */
    Gap *gaps;           /* no GArray, whose calls would be made for each code */
    size_t gap_count, gap_room;
};

JxVisible *jx_visible_new(guint64 place)
{
    JxVisible *visible = g_new(JxVisible, 1);
    *visible = (JxVisible){g_string_new(NULL), g_string_new(NULL), place, place};
    return visible;
}

void jx_visible_free(JxVisible *visible)
{
    g_string_free(visible->text, TRUE);
    g_string_free(visible->unfinished, TRUE);
    g_free(visible->gaps);
    g_free(visible);
}

/* The length of the code that starts with this escape character, or 0 if none of at most `room`
 * bytes does. A code is ESC [ with its parameters and letter, or the ESC ( B of `tput sgr0`. */
static int code_length(const char *start, size_t available, size_t room)
{
    size_t limit = MIN(available, room), last = 2;
    if (limit > 1 && start[1] != '[' && start[1] != '(')
        return 0;
    while (last < limit && start[last] >= '0' && start[last] <= '?')
        last++;
    if (last >= limit)
        return available < room ? UNFINISHED : 0;
    return start[last] >= '@' && start[last] <= '~' ? (int)last + 1 : 0;
}

static void add_code(JxVisible *visible, size_t length)
{
    if (visible->gap_count == visible->gap_room) {
        visible->gap_room = 2 * visible->gap_room + 16;
        visible->gaps = g_renew(Gap, visible->gaps, visible->gap_room);
    }
    visible->gap_count += !visible->gap_length;
    visible->gap_length += length;
    visible->place += length;
    visible->gaps[visible->gap_count - 1] = (Gap){visible->length, visible->place};
}

const GString *jx_visible_read(JxVisible *visible, const char *bytes, size_t length)
{
    GString *unfinished = visible->unfinished;
    if (unfinished->len) {
        bytes = g_string_append_len(unfinished, bytes, (gssize)length)->str;
        length = unfinished->len;
    }
    char *text = g_string_set_size(visible->text, length)->str, *out = text;
    const char *at = bytes, *end = bytes + length;
    while (at < end) {
        int code =
            *at == JX_ESCAPE ? code_length(at, end - at, LONGEST_GAP - visible->gap_length) : 0;
        if (code == UNFINISHED)
            break;
        if (code) {
            add_code(visible, code);
            at += code;
            continue;
        }
        const char *escape = memchr(at + 1, JX_ESCAPE, end - at - 1);
        size_t count = (escape ? escape : end) - at;
        out = mempcpy(out, at, count);
        at += count;
        visible->length += count;
        visible->place += count;
        visible->gap_length = 0;
    }
    if (unfinished->len)
        g_string_erase(unfinished, 0, at - bytes);
    else
        g_string_append_len(unfinished, at, end - at);
    return g_string_truncate(visible->text, out - text);
}

guint64 jx_visible_length(const JxVisible *visible)
{
    return visible->length;
}

guint64 jx_visible_place(const JxVisible *visible, guint64 number)
{
    size_t before = 0, after = visible->gap_count;
    while (before < after) {
        size_t middle = (before + after) / 2;
        if (visible->gaps[middle].number <= number)
            before = middle + 1;
        else
            after = middle;
    }
    const Gap *gap = before ? &visible->gaps[before - 1] : NULL;
    return gap ? gap->end + (number - gap->number) : number;
}

bool jx_visible_forget(JxVisible *visible, guint64 place)
{
    /* Half at a time, which keeps the time linear. The gap just before `place` is still needed. */
    for (size_t half; (half = visible->gap_count / 2) && visible->gaps[half].end <= place;) {
        visible->gap_count -= half;
        memmove(visible->gaps, visible->gaps + half, visible->gap_count * sizeof(Gap));
    }
    return visible->unfinished->len ||
           (visible->gap_count && visible->gaps[visible->gap_count - 1].end >= place);
}
