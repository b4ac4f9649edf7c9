/* The other views of `jobexec devices`. `all` is from jx_card_usage_read(). */
#pragma once

#include "cards/usage.h"

/* --since: who held which cards in the last `period_ms`, and how busy each was. `read_us` is the
 * time just before `all` was read. */
json_t *jx_devices_history(const GPtrArray *all, gint64 read_us, gint64 period_ms);
/* The same as tables. */
char *jx_devices_history_tables(const json_t *history);
/* --prometheus */
char *jx_devices_metrics(const GPtrArray *all, bool engine_is_up);
/* "2025-01-31T14:00:00Z", or null for 0. */
json_t *jx_devices_instant(gint64 microseconds);
