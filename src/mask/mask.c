#include "mask/mask.h"

#include "mask/forms.h"
#include "mask/visible.h"

#include <string.h>

enum {
    /* So much is searched twice after a colour code, before we look whether codes still come. */
    COLOURED_STRETCH = 2048
};

struct JxMasker {
    GHashTable *secrets;
    JxMatcher *matcher; /* NULL until there is a secret */
};

/* Places count bytes from the start of the stream. */
typedef struct {
    guint64 start, end;
} Span;

typedef struct {
    JxMatchState state;
    guint64 start; /* the place, or in the text the number, of the first byte being scanned */
    GArray *spans; /* of Span: secrets not given out yet, in order and apart */
} Search;

typedef enum {
    AFTER_TEXT,
    AFTER_MASK,          /* a secret that touches the mask needs no other */
    AFTER_COLOURED_MASK, /* the same, and the mask hid a code, which may have ended a colour */
} Position;

/* The bytes are searched as they are. Where they hold colour codes, so is the text without them. */
struct JxMaskStream {
    JxMasker *masker;
    JxMaskOutput output;
    void *data;

    Search in_bytes, in_text;
    JxVisible *visible; /* NULL while no colour code is near */
    guint secret_count; /* when the states were found */
    GString *tail;      /* the last bytes before `scanned`, from `settled` or earlier */
    guint64 scanned;    /* where the bytes of the current write start */
    guint64 settled;    /* no secret that is still to come starts before this */
    guint64 given;      /* all before this has been given out, plain or masked */
    Position position;
};

JxMasker *jx_masker_new(void)
{
    JxMasker *masker = g_new0(JxMasker, 1);
    masker->secrets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return masker;
}

void jx_masker_free(JxMasker *masker)
{
    if (!masker)
        return;
    g_hash_table_unref(masker->secrets);
    g_clear_pointer(&masker->matcher, jx_matcher_free);
    g_free(masker);
}

void jx_masker_add(JxMasker *masker, const char *secret)
{
    if (!*secret || g_hash_table_contains(masker->secrets, secret))
        return;
    g_hash_table_add(masker->secrets, g_strdup(secret));
    if (!masker->matcher)
        masker->matcher = jx_matcher_new();
    jx_matcher_add_secret(masker->matcher, secret);
}

static void gather(const char *bytes, size_t length, void *text)
{
    g_string_append_len(text, bytes, (gssize)length);
}

char *jx_masker_apply(JxMasker *masker, const char *text)
{
    if (!masker->matcher)
        return g_strdup(text);
    GString *masked = g_string_new(NULL);
    JxMaskStream *stream = jx_mask_stream_new(masker, gather, masked);
    jx_mask_stream_write(stream, text, strlen(text));
    jx_mask_stream_flush(stream);
    jx_mask_stream_free(stream);
    return g_string_free(masked, FALSE);
}

void jx_masker_apply_json(JxMasker *masker, json_t *value)
{
    if (json_is_string(value)) {
        g_autofree char *masked = jx_masker_apply(masker, json_string_value(value));
        json_string_set_nocheck(value, masked);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        jx_masker_apply_json(masker, json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        jx_masker_apply_json(masker, json_object_iter_value(at));
}

JxMaskStream *jx_mask_stream_new(JxMasker *masker, JxMaskOutput output, void *data)
{
    JxMaskStream *stream = g_new(JxMaskStream, 1);
    *stream = (JxMaskStream){masker, output, data, .tail = g_string_new(NULL)};
    stream->in_bytes.spans = g_array_new(FALSE, FALSE, sizeof(Span));
    stream->in_text.spans = g_array_new(FALSE, FALSE, sizeof(Span));
    return stream;
}

void jx_mask_stream_free(JxMaskStream *stream)
{
    if (!stream)
        return;
    g_string_free(stream->tail, TRUE);
    g_array_unref(stream->in_bytes.spans);
    g_array_unref(stream->in_text.spans);
    g_clear_pointer(&stream->visible, jx_visible_free);
    g_free(stream);
}

/* Searching */

static void add_span(GArray *spans, Span span)
{
    guint kept = spans->len;
    while (kept > 0 && g_array_index(spans, Span, kept - 1).end >= span.start) {
        kept--;
        span.start = MIN(span.start, g_array_index(spans, Span, kept).start);
    }
    if (kept + 1 != spans->len)
        g_array_set_size(spans, kept + 1);
    g_array_index(spans, Span, kept) = span;
}

static void note_in_bytes(size_t end, size_t length, void *data)
{
    const Search *search = data;
    add_span(search->spans, (Span){search->start + end - length, search->start + end});
}

static void note_in_text(size_t end, size_t length, void *data)
{
    JxMaskStream *stream = data;
    guint64 after = stream->in_text.start + end;
    add_span(stream->in_text.spans, (Span){jx_visible_place(stream->visible, after - length),
                                           jx_visible_place(stream->visible, after - 1) + 1});
}

static void scan_text(JxMaskStream *stream, const char *bytes, size_t length)
{
    Search *search = &stream->in_text;
    search->start = jx_visible_length(stream->visible);
    const GString *text = jx_visible_read(stream->visible, bytes, length);
    size_t depth = jx_matcher_scan(stream->masker->matcher, &search->state, text->str, text->len,
                                   note_in_text, stream);
    guint64 settled = jx_visible_place(stream->visible, search->start + text->len - depth);
    stream->settled = MIN(stream->settled, settled);
    if (!jx_visible_forget(stream->visible, stream->settled))
        g_clear_pointer(&stream->visible, jx_visible_free);
}

/* Finds the secrets that end in these bytes, which start at `place`, and moves `settled`. */
static void scan(JxMaskStream *stream, guint64 place, const char *bytes, size_t length)
{
    Search *search = &stream->in_bytes;
    for (size_t at = 0, count; at < length; at += count) {
        search->start = place + at;
        if (!stream->visible && bytes[at] == JX_ESCAPE) {
            stream->visible = jx_visible_new(search->start);
            stream->in_text.state = search->state;
        }
        count = MIN(length - at, COLOURED_STRETCH);
        if (!stream->visible) {
            const char *escape = memchr(bytes + at, JX_ESCAPE, length - at);
            count = escape ? (size_t)(escape - bytes) - at : length - at;
        }
        size_t depth = jx_matcher_scan(stream->masker->matcher, &search->state, bytes + at, count,
                                       note_in_bytes, search);
        stream->settled = search->start + count - depth;
        if (stream->visible)
            scan_text(stream, bytes + at, count);
    }
}

static void reset_searches(JxMaskStream *stream)
{
    stream->in_bytes.state = 0;
    g_array_set_size(stream->in_bytes.spans, 0);
    g_array_set_size(stream->in_text.spans, 0);
    g_clear_pointer(&stream->visible, jx_visible_free);
}

/* A new secret has made the states stale. */
static void scan_tail_again(JxMaskStream *stream)
{
    size_t held = stream->scanned - stream->settled;
    reset_searches(stream);
    scan(stream, stream->settled, stream->tail->str + stream->tail->len - held, held);
}

/* Giving out */

/* Appends the stream's own bytes up to `end`: those in the tail, then those of this write. */
static void copy_up_to(JxMaskStream *stream, const char *bytes, guint64 end, GString *out)
{
    guint64 middle = CLAMP(stream->scanned, stream->given, end);
    if (middle > stream->given)
        gather(stream->tail->str + stream->tail->len - (stream->scanned - stream->given),
               middle - stream->given, out);
    if (end > middle)
        gather(bytes + (middle - stream->scanned), end - middle, out);
    stream->given = end;
}

static void end_mask(JxMaskStream *stream, GString *out)
{
    if (stream->position == AFTER_COLOURED_MASK)
        g_string_append(out, "\033[m");
    stream->position = AFTER_TEXT;
}

static void give_plain(JxMaskStream *stream, const char *bytes, guint64 end, GString *out)
{
    if (end <= stream->given)
        return;
    end_mask(stream, out);
    copy_up_to(stream, bytes, end, out);
}

static void give_masked(JxMaskStream *stream, const char *bytes, guint64 end, GString *out)
{
    if (end <= stream->given)
        return;
    if (stream->position == AFTER_TEXT) {
        g_string_append(out, "***");
        stream->position = AFTER_MASK;
    }
    size_t shown = out->len;
    copy_up_to(stream, bytes, end, out);
    if (memchr(out->str + shown, JX_ESCAPE, out->len - shown))
        stream->position = AFTER_COLOURED_MASK;
    g_string_truncate(out, shown);
}

static Span span_at(const GArray *spans, guint index)
{
    return index < spans->len ? g_array_index(spans, Span, index) : (Span){G_MAXUINT64};
}

/* A secret that starts by `settled` is masked at once, since all that it can do is grow. */
static void give(JxMaskStream *stream, const char *bytes, GString *out)
{
    GArray *lists[] = {stream->in_bytes.spans, stream->in_text.spans};
    guint counts[] = {0, 0};
    for (;;) {
        size_t first = span_at(lists[1], counts[1]).start < span_at(lists[0], counts[0]).start;
        Span span = span_at(lists[first], counts[first]);
        if (span.start > MAX(stream->settled, stream->given))
            break;
        give_plain(stream, bytes, span.start, out);
        give_masked(stream, bytes, span.end, out);
        counts[first]++;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        if (counts[i])
            g_array_remove_range(lists[i], 0, counts[i]);
    }
    give_plain(stream, bytes, stream->settled, out);
}

static void keep_tail(JxMaskStream *stream, const char *bytes, size_t length)
{
    GString *tail = stream->tail;
    stream->scanned += length;
    size_t held = stream->scanned - stream->settled;
    size_t fresh = MIN(length, held);
    size_t old = held - fresh;
    if (tail->len >= 2 * old)
        g_string_erase(tail, 0, (gssize)(tail->len - old));
    gather(bytes + length - fresh, fresh, tail);
}

static bool can_pass_unchanged(const JxMaskStream *stream, size_t length)
{
    return stream->given == stream->scanned && stream->settled == stream->scanned + length &&
           !stream->in_bytes.spans->len && !stream->in_text.spans->len &&
           stream->position == AFTER_TEXT;
}

/* The callback comes last, so that it may add a secret or free the stream. */
void jx_mask_stream_write(JxMaskStream *stream, const char *bytes, size_t length)
{
    if (length == 0)
        return;
    if (!stream->masker->matcher) {
        stream->output(bytes, length, stream->data);
        return;
    }
    guint secret_count = g_hash_table_size(stream->masker->secrets);
    if (stream->secret_count != secret_count)
        scan_tail_again(stream);
    stream->secret_count = secret_count;
    scan(stream, stream->scanned, bytes, length);

    if (can_pass_unchanged(stream, length)) {
        stream->given = stream->scanned = stream->settled;
        stream->output(bytes, length, stream->data);
        return;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    give(stream, bytes, out);
    keep_tail(stream, bytes, length);
    if (out->len)
        stream->output(out->str, out->len, stream->data);
}

void jx_mask_stream_flush(JxMaskStream *stream)
{
    g_autoptr(GString) out = g_string_new(NULL);
    stream->settled = stream->scanned;
    give(stream, NULL, out);
    end_mask(stream, out);
    reset_searches(stream);
    if (out->len)
        stream->output(out->str, out->len, stream->data);
}
