#include "kube/log_cursor.h"

#include <string.h>

enum {
    LONGEST_STAMP = 40,
    SECONDS_LENGTH = sizeof "2006-01-02T15:04:05" - 1,
    LONGEST_NODE_ERROR = 500,
    LATEST_YEAR = 2200, /* nanoseconds overflow soon after */
};
#define NANOSECONDS G_GINT64_CONSTANT(1000000000)

typedef enum {
    IN_STAMP,
    IN_LINE,
    IN_REPEAT,
    IN_NODE_ERROR,
} Place;

/* The anchor is the first line that bore the latest time so far. */
struct JxLogCursor {
    gint64 anchor;   /* its time; -1 before the first line */
    gint64 earliest; /* of the lines from there on */
    size_t given;    /* bytes of output from there on */
    bool lost_place;

    /* Of this stream: */
    Place place;
    bool seeking; /* the anchor has not come yet */
    size_t skip;  /* bytes after it that have been given before */
    GString *stamp, *node_error;

    /* Parsing a date is slow, and most lines share their second with the one before. */
    GString *second_text;
    gint64 second;
};

JxLogCursor *jx_log_cursor_new(void)
{
    JxLogCursor *cursor = g_new(JxLogCursor, 1);
    *cursor = (JxLogCursor){.anchor = -1,
                            .stamp = g_string_new(NULL),
                            .node_error = g_string_new(NULL),
                            .second_text = g_string_new(NULL)};
    return cursor;
}

void jx_log_cursor_free(JxLogCursor *cursor)
{
    g_string_free(cursor->stamp, TRUE);
    g_string_free(cursor->node_error, TRUE);
    g_string_free(cursor->second_text, TRUE);
    g_free(cursor);
}

char *jx_log_cursor_restart(JxLogCursor *cursor)
{
    cursor->place = IN_STAMP;
    cursor->seeking = cursor->anchor >= 0;
    cursor->skip = cursor->given;
    g_string_truncate(cursor->stamp, 0);
    g_string_truncate(cursor->node_error, 0);
    if (!cursor->seeking)
        return NULL;
    /* Ask for one second more: stdout and stderr are not in order of time. */
    g_autoptr(GDateTime) since =
        g_date_time_new_from_unix_utc((cursor->earliest / NANOSECONDS) - 1);
    return g_date_time_format_iso8601(since);
}

/* RFC 3339, with up to nine digits of a fraction. */
static bool parse_stamp(JxLogCursor *cursor, gint64 *time)
{
    if (cursor->stamp->len <= SECONDS_LENGTH || cursor->stamp->len > LONGEST_STAMP)
        return false;
    const char *rest = cursor->stamp->str + SECONDS_LENGTH;
    gint64 fraction = 0;
    if (*rest == '.') {
        gint64 unit = NANOSECONDS;
        for (rest++; g_ascii_isdigit(*rest); rest++)
            fraction += (*rest - '0') * (unit /= 10);
    }
    char whole[LONGEST_STAMP + 1];
    memcpy(whole, cursor->stamp->str, SECONDS_LENGTH);
    g_strlcpy(whole + SECONDS_LENGTH, rest, sizeof whole - SECONDS_LENGTH);
    if (!*whole || !g_str_equal(whole, cursor->second_text->str)) {
        g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(whole, NULL);
        if (!date || g_date_time_to_unix(date) < 0 || g_date_time_get_year(date) > LATEST_YEAR)
            return false;
        cursor->second = g_date_time_to_unix(date);
        g_string_assign(cursor->second_text, whole);
    }
    *time = (cursor->second * NANOSECONDS) + fraction;
    return true;
}

static Place begin_line(JxLogCursor *cursor, gint64 time)
{
    if (cursor->seeking && time < cursor->anchor)
        return IN_REPEAT;
    if (time > cursor->anchor) {
        cursor->lost_place |= jx_log_cursor_is_behind(cursor);
        cursor->anchor = cursor->earliest = time;
        cursor->given = cursor->skip = 0;
    }
    cursor->earliest = MIN(cursor->earliest, time);
    cursor->seeking = false;
    return IN_LINE;
}

/* Returns the number of bytes read. */
static size_t read_stamp(JxLogCursor *cursor, const char *bytes, size_t length)
{
    size_t room = MIN(length, LONGEST_STAMP + 1 - cursor->stamp->len);
    size_t count = 0;
    while (count < room && bytes[count] != ' ' && bytes[count] != '\n')
        count++;
    g_string_append_len(cursor->stamp, bytes, (gssize)count);
    if (count == length)
        return count;

    gint64 time = 0;
    if (bytes[count] == ' ' && parse_stamp(cursor, &time)) {
        cursor->place = begin_line(cursor, time);
        count++;
    } else {
        cursor->place = IN_NODE_ERROR;
        g_string_assign(cursor->node_error, cursor->stamp->str);
    }
    g_string_truncate(cursor->stamp, 0);
    return count;
}

static size_t read_line(JxLogCursor *cursor, const char *bytes, size_t length, GString *output)
{
    const char *newline = memchr(bytes, '\n', length);
    size_t count = newline ? (size_t)(newline - bytes) + 1 : length;
    if (cursor->place == IN_LINE) {
        size_t skipped = MIN(count, cursor->skip);
        cursor->skip -= skipped;
        cursor->given += count - skipped;
        g_string_append_len(output, bytes + skipped, (gssize)(count - skipped));
    } else if (cursor->place == IN_NODE_ERROR) {
        size_t room = LONGEST_NODE_ERROR - cursor->node_error->len;
        g_string_append_len(cursor->node_error, bytes, (gssize)MIN(count, room));
    }
    if (newline)
        cursor->place = IN_STAMP;
    return count;
}

void jx_log_cursor_feed(JxLogCursor *cursor, const char *bytes, size_t length, GString *output)
{
    for (size_t done = 0; done < length;) {
        done += cursor->place == IN_STAMP ? read_stamp(cursor, bytes + done, length - done)
                                          : read_line(cursor, bytes + done, length - done, output);
        /* Text with no time, followed by a log line, was no error but the tail of a long line. */
        if (cursor->place == IN_REPEAT || cursor->place == IN_LINE)
            g_string_truncate(cursor->node_error, 0);
    }
}

bool jx_log_cursor_is_behind(const JxLogCursor *cursor)
{
    return cursor->seeking || cursor->skip;
}

bool jx_log_cursor_lost_place(const JxLogCursor *cursor)
{
    return cursor->lost_place;
}

const char *jx_log_cursor_node_error(const JxLogCursor *cursor)
{
    return cursor->node_error->len ? cursor->node_error->str : NULL;
}
