/* The actions that jobexec serves itself: actions/checkout, upload-artifact, download-artifact,
 * cache, cache/restore and cache/save. They run on this machine, also for a container job. */
#pragma once

#include "workflow/builtin/builtins.h"
#include "workflow/builtin/view.h"
#include "workflow/model/uses.h"

typedef struct JxBuiltin JxBuiltin;

/* NULL for any other action, and for one of these that has a stand-in. The ref does not matter. */
const JxBuiltin *jx_builtin_find(const JxBuiltins *builtins, const JxUses *uses);
/* Whether it has a post stage, which runs under success(). */
bool jx_builtin_has_post(const JxBuiltin *builtin);
/* Adds the names of its inputs, which are not to be freed. */
void jx_builtin_list_inputs(const JxBuiltin *builtin, GPtrArray *names);

typedef struct {
    bool post;
    const json_t *inputs; /* `with`: an object of strings. Defaults are filled in here. */
    const json_t *state;  /* for the post stage: what the main stage gave */
    const json_t *github; /* the context */
    JxView view;
} JxBuiltinCall;

typedef struct {
    /* A line for the step's log, with no newline. It is text, never a workflow command. */
    void (*log)(const char *line, void *data);
    /* `outputs` and `state` are objects of strings, even after an error. All three last until the
     * callback returns. */
    void (*done)(const json_t *outputs, const json_t *state, const GError *error, void *data);
} JxBuiltinEvents;

/* `call` is not needed after this returns; `events` is copied. */
void jx_builtin_start(JxChild **slot, JxBuiltins *builtins, const JxBuiltin *builtin,
                      const JxBuiltinCall *call, const JxBuiltinEvents *events, void *data);

/* hashFiles(): the digest, or "" when nothing matches. It blocks while it reads. */
char *jx_hash_files(const JxView *view, const char *const *patterns, GError **error);
