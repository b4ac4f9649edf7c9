/* Durations, times, sizes and signal names, as Docker spells them. */
#pragma once

#include "base/error.h"

/* "90s", "1h30m", "1.5h", "250ms"; a bare number is seconds. Gives nanoseconds. */
bool jx_parse_duration(const char *text, gint64 *nanoseconds, GError **error);
/* The same as a limit in milliseconds: rounded up, since 0 would mean none. */
bool jx_parse_time_limit(const char *text, gint64 *milliseconds, GError **error);
/* "250ms", "4.2s", "1m30s", "2h05m" */
char *jx_format_duration(gint64 milliseconds);
/* "2025-01-31T14:00:00.25Z" as milliseconds since 1970. Gives 0 for anything else, or NULL. */
gint64 jx_parse_instant(const char *text);

/* "64m", "16gb", "10.24GiB", always in powers of 1024; a bare number is bytes. */
bool jx_parse_size(const char *text, gint64 *bytes, GError **error);
/* "64 MiB", "1.5 GiB" */
char *jx_format_size(gint64 bytes);

/* "TERM", "sigterm", "15", "RTMIN+3". Gives 0 for anything else. */
int jx_parse_signal(const char *text);
/* "SIGTERM"; "signal 40" for one with no name. */
char *jx_format_signal(int number);
