/* Makes sense of what the engine says during one attempt at a pull. */
#pragma once

#include "docker/pull.h"

typedef struct JxPullStream JxPullStream;

JxPullStream *jx_pull_stream_new(void);
void jx_pull_stream_free(JxPullStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxPullStream, jx_pull_stream_free)

/* False with `error` when the stream reports one. *moved is set if anything has changed. */
bool jx_pull_stream_feed(JxPullStream *stream, const char *bytes, size_t length, bool *moved,
                         GError **error);
/* What shows that a stream did not stop short. */
typedef enum {
    JX_PULL_PROOF_NONE,    /* Podman ends a good one with no summary line */
    JX_PULL_PROOF_LAYERS,  /* all layers are complete, or there is a summary */
    JX_PULL_PROOF_SUMMARY, /* for a body whose end HTTP does not vouch for */
} JxPullProof;

bool jx_pull_stream_end(JxPullStream *stream, JxPullProof proof, GError **error);
/* Fills in all but `image`, `stage` and `elapsed_ms`. */
void jx_pull_stream_measure(const JxPullStream *stream, JxPullProgress *progress);
