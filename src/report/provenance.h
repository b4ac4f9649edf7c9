/* Which code and images a run's jobs had, and whether they all had the same. */
#pragma once

#include "report/outcome.h"

/* It points into the outcomes. */
typedef struct {
    const char *code;  /* that of the job that started last, or NULL */
    GPtrArray *images; /* of JxOutcome: the first job of each image id */
    char *difference;  /* a sentence that names two jobs whose code or image differed; or NULL */
} JxProvenance;

JxProvenance jx_provenance_of(const GPtrArray *outcomes);
void jx_provenance_clear(JxProvenance *provenance);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxProvenance, jx_provenance_clear)

/* The first 12 digits of "sha256:DIGITS". */
char *jx_short_image_id(const char *id);
