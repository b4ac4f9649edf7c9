/* Shows pulls: a bar for each on a terminal, and otherwise a few lines, which GitHub Actions folds
 * into a group. */
#pragma once

#include "base/sink.h"
#include "docker/pull.h"

typedef struct JxPullView JxPullView;

/* `fd` is the descriptor that `sink` writes to. The sink outlives the view. */
JxPullView *jx_pull_view_new(JxSink *sink, int fd);
/* Accepts NULL. */
void jx_pull_view_free(JxPullView *view);

/* Feed it every report. Once all its pulls have ended, the stream is free for other output. */
void jx_pull_view_update(JxPullView *view, const JxPullProgress *progress);
/* Writes "jobexec: TEXT" as a line, above the bars if there are any. */
void jx_pull_view_notice(JxPullView *view, const char *text);
