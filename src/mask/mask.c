#include "mask/mask.h"

#include "mask/forms.h"

#include <string.h>

struct JxMasker {
    GHashTable *secrets;
    JxMatcher *matcher; /* NULL until there is a secret */
};

/* Places count bytes from the start of the stream. */
typedef struct {
    guint64 start, end;
} Span;

struct JxMaskStream {
    JxMasker *masker;
    JxMaskOutput output;
    void *data;

    JxMatchState state;
    size_t depth;       /* how many bytes the state stands for */
    guint secret_count; /* when the state was found */
    GString *tail;      /* the last bytes before `scanned`; at least `depth` of them */
    guint64 scanned;    /* where the bytes that are being scanned start */
    guint64 given;      /* all before this has been given out, plain or masked */
    bool masking;       /* a mask came last, so a secret that touches it needs no other */
    GArray *spans;      /* of Span: secrets not given out yet, in order and apart */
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
    *stream = (JxMaskStream){masker, output, data, .tail = g_string_new(NULL),
                             .spans = g_array_new(FALSE, FALSE, sizeof(Span))};
    return stream;
}

void jx_mask_stream_free(JxMaskStream *stream)
{
    if (!stream)
        return;
    g_string_free(stream->tail, TRUE);
    g_array_unref(stream->spans);
    g_free(stream);
}

static void note_match(size_t end, size_t length, void *data)
{
    JxMaskStream *stream = data;
    GArray *spans = stream->spans;
    Span span = {stream->scanned + end - length, stream->scanned + end};
    guint kept = spans->len;
    while (kept > 0 && g_array_index(spans, Span, kept - 1).end >= span.start) {
        kept--;
        span.start = MIN(span.start, g_array_index(spans, Span, kept).start);
    }
    if (kept + 1 != spans->len)
        g_array_set_size(spans, kept + 1);
    g_array_index(spans, Span, kept) = span;
}

static void scan(JxMaskStream *stream, const char *bytes, size_t length)
{
    stream->depth =
        jx_matcher_scan(stream->masker->matcher, &stream->state, bytes, length, note_match, stream);
}

/* A new secret has made the state stale. */
static void scan_tail_again(JxMaskStream *stream)
{
    size_t depth = stream->depth;
    stream->state = 0;
    g_array_set_size(stream->spans, 0);
    stream->scanned -= depth;
    scan(stream, stream->tail->str + stream->tail->len - depth, depth);
    stream->scanned += depth;
}

/* Appends the stream's own bytes up to `end`: those in the tail, then those of this write. */
static void give_plain(JxMaskStream *stream, const char *bytes, guint64 end, GString *out)
{
    if (end <= stream->given)
        return;
    guint64 middle = CLAMP(stream->scanned, stream->given, end);
    if (middle > stream->given)
        gather(stream->tail->str + stream->tail->len - (stream->scanned - stream->given),
               middle - stream->given, out);
    if (end > middle)
        gather(bytes + (middle - stream->scanned), end - middle, out);
    stream->given = end;
    stream->masking = false;
}

/* No secret that is still to come starts before `settled`. One that starts by then is masked at
 * once, since all that it can do is grow. */
static void give(JxMaskStream *stream, const char *bytes, guint64 settled, GString *out)
{
    guint count = 0;
    for (; count < stream->spans->len; count++) {
        Span span = g_array_index(stream->spans, Span, count);
        if (span.start > MAX(settled, stream->given))
            break;
        give_plain(stream, bytes, span.start, out);
        if (!stream->masking)
            g_string_append(out, "***");
        stream->masking = true;
        stream->given = MAX(stream->given, span.end);
    }
    if (count)
        g_array_remove_range(stream->spans, 0, count);
    give_plain(stream, bytes, settled, out);
}

static void keep_tail(JxMaskStream *stream, const char *bytes, size_t length)
{
    GString *tail = stream->tail;
    size_t fresh = MIN(length, stream->depth);
    size_t old = stream->depth - fresh;
    if (tail->len >= 2 * old)
        g_string_erase(tail, 0, (gssize)(tail->len - old));
    gather(bytes + length - fresh, fresh, tail);
    stream->scanned += length;
}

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
    scan(stream, bytes, length);

    guint64 settled = stream->scanned + length - stream->depth;
    g_autoptr(GString) out = g_string_new(NULL);
    give(stream, bytes, settled, out);
    keep_tail(stream, bytes, length);
    /* Last, so that the callback may add a secret or free the stream. */
    if (out->len)
        stream->output(out->str, out->len, stream->data);
}

void jx_mask_stream_flush(JxMaskStream *stream)
{
    g_autoptr(GString) out = g_string_new(NULL);
    give(stream, NULL, stream->scanned, out);
    stream->state = 0;
    stream->depth = 0;
    stream->masking = false;
    if (out->len)
        stream->output(out->str, out->len, stream->data);
}
