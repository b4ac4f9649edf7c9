/* What the built-in actions of one run share: the user's repository, the stand-ins for other
 * repositories, and the folder for artifacts. */
#pragma once

#include "workflow/builtin/child.h"

typedef struct JxBuiltins JxBuiltins;

typedef struct {
    const char *source;      /* the top of the user's working tree; it need not be a git one */
    const char *repository;  /* its OWNER/REPO, as in github.repository */
    const json_t *stand_ins; /* {"OWNER/REPO": "DIR or URL"}, from --repository; or NULL */
    const char *artifacts;   /* this run's own folder for artifacts; made at the first upload */
    const char *out;         /* --out, which a checkout leaves out; or NULL */
} JxBuiltinsConfig;

/* Copies the config, and touches no disk. */
JxBuiltins *jx_builtins_new(const JxBuiltinsConfig *config);
void jx_builtins_free(JxBuiltins *builtins);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxBuiltins, jx_builtins_free)

/* `folder` holds the repository's files, and is only to be read; it is NULL after an error.
 * `warning` is a sentence for the user, or NULL. All last until the callback returns. */
typedef void (*JxFetchDone)(const char *folder, const char *warning, const GError *error,
                            void *data);

/* OWNER/REPO at a branch, tag or commit, for `uses`. A stand-in that is a plain folder, or
 * a working tree on that very branch, is given as it stands. Anything else is fetched with git and
 * kept by commit; within one run, a ref is asked for once. */
void jx_builtins_fetch(JxChild **slot, JxBuiltins *builtins, const char *repository,
                       const char *ref, JxFetchDone done, void *data);
