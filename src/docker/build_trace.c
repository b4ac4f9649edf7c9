#include "docker/build_trace.h"

#include <stdbool.h>
#include <string.h>

/* The numbers of the fields. */
enum {
    STATUS_STEP = 1,
    STATUS_LOG = 3,
    STEP_DIGEST = 1,
    STEP_NAME = 3,
    STEP_STARTED = 5,
    STEP_ERROR = 7,
    LOG_TEXT = 4,
};

enum {
    WIRE_NUMBER = 0,
    WIRE_BYTES = 2,
};

typedef struct {
    const guchar *at, *end;
} Bytes;

static bool read_number(Bytes *bytes, guint64 *number)
{
    *number = 0;
    for (int shift = 0; bytes->at < bytes->end && shift < 64; shift += 7) {
        *number |= (guint64)(*bytes->at & 0x7F) << shift;
        if (*bytes->at++ < 0x80)
            return true;
    }
    return false;
}

/* Moves to the next field that holds text or a message, and gives its number; 0 at the end. */
static guint64 next_field(Bytes *message, Bytes *value)
{
    guint64 key, length;
    while (read_number(message, &key) && read_number(message, &length)) {
        if (key % 8 == WIRE_NUMBER)
            continue;
        if (key % 8 != WIRE_BYTES || length > (guint64)(message->end - message->at))
            break;
        *value = (Bytes){message->at, message->at + length};
        message->at = value->end;
        return key / 8;
    }
    return 0;
}

/* NULL if the message lacks that field. */
static char *text_of(Bytes message, guint64 wanted)
{
    Bytes value;
    for (guint64 field; (field = next_field(&message, &value));) {
        if (field == wanted)
            return g_utf8_make_valid((const char *)value.at, value.end - value.at);
    }
    return NULL;
}

/* The image that a step with this name looks up, or NULL. */
static const char *image_of(const char *name)
{
    static const char *const marks[] = {"internal] load metadata for ",
                                        "resolve image config for docker-image://",
                                        "resolve image config for "};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        const char *mark = strstr(name, marks[i]);
        if (mark)
            return mark + strlen(marks[i]);
    }
    /* In Docker 20.10, this is the step for the image of a `COPY --from`. */
    return g_str_has_prefix(name, "FROM ") ? name + strlen("FROM ") : NULL;
}

static void read_step(JxBuildTrace *trace, Bytes step, GString *text)
{
    g_autofree char *digest = text_of(step, STEP_DIGEST), *name = text_of(step, STEP_NAME);
    g_autofree char *started = text_of(step, STEP_STARTED), *error = text_of(step, STEP_ERROR);
    if (!digest || !name)
        return;
    if (error && !g_str_has_suffix(error, "context canceled") && image_of(name))
        g_ptr_array_add(trace->missing, g_strdup(image_of(name)));
    /* The Dockerfile's own steps are named like "[2/3] RUN make". */
    if (started && *name == '[' && !strstr(name, "internal] ") &&
        g_hash_table_add(trace->started, g_steal_pointer(&digest)))
        g_string_append_printf(text, "%s\n", name);
}

void jx_build_trace_read(JxBuildTrace *trace, const guchar *bytes, size_t length, GString *text)
{
    Bytes status = {bytes, bytes + length}, value;
    for (guint64 field; (field = next_field(&status, &value));) {
        g_autofree char *printed = field == STATUS_LOG ? text_of(value, LOG_TEXT) : NULL;
        if (printed)
            g_string_append(text, printed);
        if (field == STATUS_STEP)
            read_step(trace, value, text);
    }
}

void jx_build_trace_init(JxBuildTrace *trace)
{
    trace->started = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    trace->missing = g_ptr_array_new_with_free_func(g_free);
}

void jx_build_trace_clear(JxBuildTrace *trace)
{
    g_hash_table_unref(trace->started);
    g_ptr_array_unref(trace->missing);
}
