/* The bounds on the history and the logs. A live command's files are never removed. All of this
 * blocks. */
#pragma once

#include "base/error.h"

#define JX_HISTORY_MS ((gint64)30 * 24 * 3600 * 1000)

typedef struct {
    guint count;
    gint64 bytes;
} JxPruned;

typedef struct {
    gint64 age_ms; /* commands that ended longer ago go, and so does what is over the limits */
    bool dry_run;
    JxPruned records, logs; /* the result */
} JxPruning;

bool jx_prune_history(JxPruning *pruning, GError **error);
/* The same with JX_HISTORY_MS, unless that was done in the last hour. */
void jx_prune_history_if_due(void);

typedef struct {
    gint64 bytes;
    gint64 unused_ms; /* since a file in it was last read, or anything in it changed */
} JxUsage;

JxUsage jx_usage_of(const char *path);
