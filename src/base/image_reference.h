/* Image references: [HOST[:PORT]/]PATH[:TAG][@DIGEST]. */
#pragma once

#include "base/error.h"

typedef struct {
    char *registry; /* "docker.io" when none was given */
    char *name;     /* with the registry: "docker.io/library/alpine" */
    char *tag;      /* "latest" when neither a tag nor a digest was given; else NULL if none */
    char *digest;   /* "sha256:...", or NULL */
} JxReference;

JxReference *jx_reference_parse(const char *text, GError **error);
void jx_reference_free(JxReference *reference);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxReference, jx_reference_free)

/* The same text for all spellings of one image: NAME@DIGEST, or NAME:TAG. */
char *jx_reference_canonical(const JxReference *reference);
/* Whether `text` can name the image of a container: a reference, or an image's id. */
bool jx_reference_check(const char *text, GError **error);
