/* The value of `uses`, in a step or in a job. */
#pragma once

#include "yaml/problems.h"

typedef enum {
    JX_USES_LOCAL,  /* ./PATH */
    JX_USES_SELF,   /* $/PATH: in the repository of the file that says so */
    JX_USES_REMOTE, /* OWNER/REPO[/PATH]@REF */
    JX_USES_IMAGE,  /* docker://IMAGE */
} JxUsesKind;

typedef struct {
    JxUsesKind kind;
    char *repository; /* OWNER/REPO, for a remote one; else NULL */
    char *ref;        /* for a remote one; else NULL */
    char *path;       /* relative, and "" for the top; or the image. A remote one has no "..". */
} JxUses;

JxUses *jx_uses_parse(const char *text, GError **error);
void jx_uses_free(JxUses *uses);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxUses, jx_uses_free)

/* Whether it is OWNER/REPO, which is then safe as a part of a path or a URL. */
bool jx_is_repository_name(const char *text);
/* What follows "docker://", or all of `text`. */
const char *jx_without_docker_scheme(const char *text);

/* Checks the file that a `uses` of the same repository leads to. `owner` is the job or the step. */
typedef struct {
    void (*check)(const JxYaml *owner, bool is_job, const JxUses *uses, JxProblems *problems,
                  void *data);
    void *data;
} JxUsesCheck;
