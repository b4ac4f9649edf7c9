/* hashFiles(), and the digest of one file. These block. */
#pragma once

#include "workflow/builtin/file_reader.h"

/* The digest, or "" when nothing matches. `reader` is not open yet. */
char *jx_hash_files(JxFileReader *reader, const char *const *patterns, GError **error);
/* Feeds the SHA-256 of a file's content, as 32 bytes, into `sum`. `path` is for messages. */
bool jx_digest_file(GChecksum *sum, JxFileAt file, const char *path, GError **error);
