/* Secrets, then output, with '|' between them. How the output is split must not matter. */
#include "mask/mask.h"

#include <stdint.h>
#include <string.h>

static void gather(const char *bytes, size_t length, void *text)
{
    g_string_append_len(text, bytes, (gssize)length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *input = g_strndup((const char *)data, size);
    if (!input || !*input)
        return 0;
    g_auto(GStrv) parts = g_strsplit(input, "|", 6);
    const char *text = parts[g_strv_length(parts) - 1];
    g_autoptr(JxMasker) masker = jx_masker_new();
    for (char **secret = parts; secret[1]; secret++)
        jx_masker_add(masker, *secret);
    g_autofree char *whole = jx_masker_apply(masker, text);
    for (char **secret = parts; secret[1]; secret++)
        g_assert(!g_ascii_isalnum(**secret) || strchr(*secret, '*') || !strstr(whole, *secret));

    g_autoptr(GString) pieces = g_string_new(NULL);
    JxMaskStream *stream = jx_mask_stream_new(masker, gather, pieces);
    for (size_t length; *text; text += length) {
        length = strnlen(text, 1 + (guint8)*text % 13);
        jx_mask_stream_write(stream, text, length);
    }
    jx_mask_stream_flush(stream);
    jx_mask_stream_free(stream);
    g_assert(g_str_equal(pieces->str, whole));
    return 0;
}
