/* What a built-in action has while it runs, on its worker. Private to this folder. */
#pragma once

#include "base/worker.h"
#include "workflow/builtin/builtin.h"
#include "workflow/builtin/file_reader.h"

typedef struct {
    JxRunFolders *folders;
    JxFileReader *reader;
    bool post;
    json_t *github;
    json_t *inputs; /* checked, trimmed, and with their defaults */
    json_t *outputs;
    json_t *state; /* the post stage finds here what the main stage has put */
} JxInvocation;

/* "" for an input that has no value. */
const char *jx_input(const JxInvocation *invocation, const char *name);
bool jx_input_is(const JxInvocation *invocation, const char *name, const char *word);
/* The lines of an input that are not blank, trimmed. */
char **jx_input_lines(const JxInvocation *invocation, const char *name);
/* A string of the github context, or "". */
const char *jx_github(const JxInvocation *invocation, const char *key);
void jx_set_output(const JxInvocation *invocation, const char *name, const char *value);

typedef enum {
    JX_INPUT_OPTIONAL,
    JX_INPUT_REQUIRED,
    JX_INPUT_NO_EFFECT, /* it tunes what only GitHub has; the log says so */
    JX_INPUT_REFUSED,   /* any value but the default fails the step */
} JxInputUse;

typedef struct {
    const char *name;          /* NULL ends a table */
    const char *default_value; /* or NULL */
    const char *words; /* the values that it may have, with '|' between them; NULL for any */
    JxInputUse use;
} JxInput;

#define JX_SWITCH "true|false"

typedef bool (*JxStageFunction)(const JxInvocation *invocation, GError **error);

struct JxBuiltin {
    const char *repository, *path;
    const JxInput *inputs;
    JxStageFunction main, post;
    /* See jx_builtin_prepare(); or NULL. */
    void (*prepare)(JxRunFolders *folders, const JxYaml *with);
};

extern const JxBuiltin jx_builtin_checkout, jx_builtin_upload, jx_builtin_download,
    jx_builtin_cache, jx_builtin_cache_restore, jx_builtin_cache_save;
