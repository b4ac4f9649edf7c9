/* The live view: the totals, the jobs under way, and the next ones to come. Jobs that have ended
 * stand above it, as lines of their own. */
#pragma once

#include "base/terminal.h"

typedef struct {
    enum {
        JX_ROW_RUNNING,
        JX_ROW_STOPPING,
        JX_ROW_WAITING, /* for cards or a concurrency group */
        JX_ROW_QUEUED,
    } state;
    char *label, *detail;
    gint64 elapsed_ms;
} JxLiveRow;

typedef struct {
    guint total, ended, failed, running;
    gint64 elapsed_ms;
    const GArray *rows;
} JxLiveView;

/* An empty array of JxLiveRow, which owns the rows' texts. */
GArray *jx_live_rows_new(void);
/* How many rows fit. */
guint jx_live_view_room(JxWindow window);
char *jx_live_view_draw(const JxLiveView *view, JxWindow window, bool colour);
