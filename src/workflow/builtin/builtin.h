/* The actions that jobexec serves itself: checkout, and those for artifacts and caches. They run on
 * this machine, also for a container job. */
#pragma once

#include "base/worker.h"
#include "sandbox/files.h"
#include "workflow/builtin/run_folders.h"
#include "workflow/model/uses.h"
#include "yaml/yaml.h"

typedef struct JxBuiltin JxBuiltin;

/* NULL for any other action, and for one of these that has an override. */
const JxBuiltin *jx_builtin_find(const JxRunFolders *folders, const JxUses *uses);
/* Whether it has a post stage, which runs under success(). */
bool jx_builtin_has_post(const JxBuiltin *builtin);
/* Adds the names of its inputs, which are not to be freed. */
void jx_builtin_list_inputs(const JxBuiltin *builtin, GPtrArray *names);
/* Before any job runs, for a step that will or may run: takes the snapshots that it needs. `with`
 * (or NULL) is as it is written. Blocks. */
void jx_builtin_prepare(const JxBuiltin *builtin, JxRunFolders *folders, const JxYaml *with);

typedef struct {
    const char *ref; /* of `uses`: the action behaves as that version does */
    bool post;
    const json_t *inputs; /* `with`: an object of strings. Defaults are filled in here. */
    const json_t *state;  /* for the post stage: what the main stage gave */
    const json_t *github; /* the context */
    JxFiles *files;
    const char *workspace, *home; /* as the steps see them */
} JxBuiltinCall;

typedef struct {
    /* A line for the step's log, with no newline. It is text, never a workflow command. */
    void (*log)(const char *line, void *data);
    /* `outputs` and `state` are objects of strings, even after an error. All three last until the
     * callback returns. */
    void (*done)(const json_t *outputs, const json_t *state, const GError *error, void *data);
} JxBuiltinEvents;

/* `call` is not needed after this returns; `events` is copied. */
void jx_builtin_start(JxWorker **slot, JxRunFolders *folders, const JxBuiltin *builtin,
                      const JxBuiltinCall *call, const JxBuiltinEvents *events, void *data);
