#include "target/kube/pod_outputs.h"

#include "session/resumable.h"

#include <string.h>

char *jx_resume_label(const JxSpec *spec)
{
    return spec->resume_key ? g_strndup(spec->resume_key, strlen(spec->resume_key) / 2) : NULL;
}

GBytes *jx_outputs_pad(const JxSpec *spec, const char *attempt)
{
    GByteArray *pad = g_byte_array_new();
    while (pad->len < JX_POD_OUTPUTS_SIZE) {
        g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)spec->resume_key,
                                           strlen(spec->resume_key));
        g_autofree char *place = g_strdup_printf("%s %u", attempt, pad->len);
        g_hmac_update(hmac, (const guchar *)place, -1);
        guint8 block[256 / 8];
        g_hmac_get_digest(hmac, block, &(gsize){sizeof block});
        g_byte_array_append(pad, block, MIN(sizeof block, JX_POD_OUTPUTS_SIZE - pad->len));
    }
    return g_byte_array_free_to_bytes(pad);
}

GBytes *jx_outputs_decrypt(const JxSpec *spec, const char *attempt, const char *text)
{
    g_autoptr(GBytes) pad = jx_outputs_pad(spec, attempt);
    const guint8 *key = g_bytes_get_data(pad, NULL);
    gsize length;
    guint8 *bytes = g_base64_decode(text, &length);
    for (gsize i = 0; i < MIN(length, JX_POD_OUTPUTS_SIZE); i++)
        bytes[i] ^= key[i];
    return g_bytes_new_take(bytes, length);
}
