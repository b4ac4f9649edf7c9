/* What a built-in action has while it runs, in its child. Private to this folder. */
#pragma once

#include "workflow/builtin/builtin.h"
#include "workflow/builtin/disk.h"

struct JxBuiltins {
    char *source, *repository;
    json_t *stand_ins;
    char *artifacts, *out;
    char *attempt; /* tells what this run stored from what an earlier one did */
};

/* The folder or the URL that stands for OWNER/REPO, or NULL. */
const char *jx_builtins_stand_in(const JxBuiltins *builtins, const char *repository);

typedef struct {
    const JxBuiltins *builtins;
    const JxBuiltinCall *call;
    JxWork *work;
    JxDisk *disk;
    json_t *inputs; /* checked, trimmed, and with their defaults */
    json_t *outputs, *state;
} JxInvocation;

/* "" for one that has no value. */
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
    JX_INPUT_IDLE,    /* it tunes what does not exist here; the log says so */
    JX_INPUT_REFUSED, /* at any value but its default */
} JxInputUse;

typedef struct {
    const char *name;   /* NULL ends a table */
    const char *preset; /* or NULL */
    const char *words;  /* the values that it may have, with '|' between them; NULL for any */
    JxInputUse use;
} JxInput;

#define JX_SWITCH "true|false"

typedef bool (*JxStageFunction)(const JxInvocation *invocation, GError **error);

struct JxBuiltin {
    const char *repository, *path;
    const JxInput *inputs;
    JxStageFunction main, post;
};

extern const JxBuiltin jx_builtin_checkout, jx_builtin_upload, jx_builtin_download,
    jx_builtin_cache, jx_builtin_cache_restore, jx_builtin_cache_save;
