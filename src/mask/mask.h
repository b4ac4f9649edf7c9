/* Hides secrets, and their common encodings, in all that is shown or stored. */
#pragma once

#include "base/json.h"

/* The set of secrets. One may be added at any time; it is hidden in all later output. */
typedef struct JxMasker JxMasker;

JxMasker *jx_masker_new(void);
void jx_masker_free(JxMasker *masker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxMasker, jx_masker_free)
/* Adding one twice is cheap and changes nothing. */
void jx_masker_add(JxMasker *masker, const char *secret);
/* A masked copy of a whole text. */
char *jx_masker_apply(JxMasker *masker, const char *text);
/* In place, and string by string, since a secret such as "true" must not break the syntax. */
void jx_masker_apply_json(JxMasker *masker, json_t *value);

/* One stream of output. It holds back only bytes that could begin a secret. */
typedef struct JxMaskStream JxMaskStream;
typedef void (*JxMaskOutput)(const char *bytes, size_t length, void *data);

JxMaskStream *jx_mask_stream_new(JxMasker *masker, JxMaskOutput output, void *data);
void jx_mask_stream_write(JxMaskStream *stream, const char *bytes, size_t length);
/* The stream has ended: gives out what was held back. It can be written to again. */
void jx_mask_stream_flush(JxMaskStream *stream);
void jx_mask_stream_free(JxMaskStream *stream);
