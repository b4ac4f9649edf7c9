/* The five fields of a POSIX crontab line, as `on.schedule` takes them. */
#pragma once

#include "base/error.h"

/* After a failure, *fault is the offset of the field that is wrong. */
bool jx_cron_check(const char *text, size_t *fault, GError **error);
