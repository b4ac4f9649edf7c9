/* How a built-in action is defined, and what it has while it runs on its worker. */
#pragma once

#include "base/json.h"
#include "workflow/builtin/file_reader.h"
#include "workflow/builtin/run_folders.h"
#include "workflow/builtin/version.h"
#include "yaml/yaml.h"

typedef struct {
    JxRunFolders *folders;
    JxFileReader *reader;
    int version; /* the one that the workflow names */
    bool post;
    json_t *github;
    json_t *with;   /* as the step gives it */
    json_t *inputs; /* checked, trimmed, and with their defaults */
    json_t *outputs;
    json_t *state; /* the post stage finds here what the main stage has put */
} JxInvocation;

typedef enum {
    JX_INPUT_OPTIONAL,
    JX_INPUT_REQUIRED,
    JX_INPUT_LENIENT,   /* a value that is not among its `words` counts as "false" */
    JX_INPUT_NO_EFFECT, /* it tunes what only GitHub has; the log says so */
    JX_INPUT_REFUSED,   /* any value but the default fails the step */
} JxInputUse;

#define JX_SWITCH "true|false"

typedef struct {
    const char *name;          /* NULL ends a table */
    const char *default_value; /* or NULL */
    const char *words; /* the values that it may have, with '|' between them; NULL for any */
    JxInputUse use;
    int since; /* earlier versions of the action ignore this input */
} JxInput;

typedef bool (*JxStageFunction)(const JxInvocation *invocation, GError **error);

typedef struct JxBuiltin {
    const char *repository, *path;
    const JxInput *inputs;
    JxStageFunction main, post;
    /* Takes the snapshots that the step will need, before any job runs; or NULL. */
    void (*prepare)(JxRunFolders *folders, const JxYaml *with);
} JxBuiltin;

/* Fills `inputs` from `with`, by an action's table. */
bool jx_read_inputs(const JxInvocation *invocation, const JxInput *table, GError **error);
/* "" for an input that has no value. */
const char *jx_input(const JxInvocation *invocation, const char *name);
bool jx_input_is(const JxInvocation *invocation, const char *name, const char *word);
/* The lines of an input that are not blank, trimmed. */
char **jx_input_lines(const JxInvocation *invocation, const char *name);
/* The step's own value, trimmed and without the default; NULL if the step has no such key. */
char *jx_input_as_given(const JxInvocation *invocation, const char *name);

/* A string of the github context, or "". */
const char *jx_github(const JxInvocation *invocation, const char *key);
void jx_set_output(const JxInvocation *invocation, const char *name, const char *value);
