/* Parses the messages that the engine sends during one attempt at a pull. */
#pragma once

#include "base/error.h"
#include "base/pull_progress.h"

typedef struct JxPullStream JxPullStream;

JxPullStream *jx_pull_stream_new(void);
void jx_pull_stream_free(JxPullStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxPullStream, jx_pull_stream_free)

/* False with `error` when the stream reports an error. *moved is set if anything has changed. */
bool jx_pull_stream_feed(JxPullStream *stream, const char *bytes, size_t length, bool *moved,
                         GError **error);
/* What must have been seen for a stream to count as complete. */
typedef enum {
    JX_PULL_PROOF_NONE,    /* Podman sends no summary line after a good pull */
    JX_PULL_PROOF_LAYERS,  /* all layers are complete, or there is a summary */
    JX_PULL_PROOF_SUMMARY, /* for a body with no length, where a cut looks like the end */
} JxPullProof;

bool jx_pull_stream_end(JxPullStream *stream, JxPullProof proof, GError **error);
/* Fills in all but `image`, `stage` and `elapsed_ms`. */
void jx_pull_stream_measure(const JxPullStream *stream, JxPullProgress *progress);
