/* What artifacts share with hashFiles(), which builtin.h declares. */
#pragma once

#include "workflow/builtin/disk.h"

/* Feeds the SHA-256 of a file's content, as 32 bytes, into `sum`. */
bool jx_digest_file(GChecksum *sum, JxDisk *disk, const char *real, GError **error);
