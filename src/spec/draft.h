/* What a spec's options have said so far, until jx_spec_finish() turns it into the request. */
#pragma once

#include "base/request.h"
#include "seccomp/seccomp.h"
#include "spec/option.h"

/* Each jx_spec_copy() starts a new layer, whose options override those of the layers below. */
typedef struct {
    const JxOption *option;
    char *value; /* a GRefString */
    unsigned layer;
} JxGivenOption;

typedef enum {
    JX_MOUNT_BIND_TEXT, /* -v SOURCE:TARGET */
    JX_MOUNT_ANONYMOUS, /* -v TARGET */
    JX_MOUNT_OBJECT,    /* --mount */
    JX_MOUNT_TMPFS,
} JxMountKind;

/* A GRcBox, shared by copies of a spec and never changed. */
typedef struct {
    JxMountKind kind;
    char *host_path; /* or NULL */
    char *target;    /* clean */
    bool read_only;
    json_t *value; /* as the request has it */
    unsigned layer;
} JxMount;

typedef struct JxDraft {
    bool lint;
    unsigned layer;
    char *folder;         /* the current directory with no symlink in it; a GRefString, or NULL */
    GArray *given;        /* of JxGivenOption, in order */
    GPtrArray *mounts;    /* of JxMount */
    json_t *variables;    /* NAME -> its entry in Env */
    json_t *named_by_env; /* the NAMEs that -e gave in this layer, which no file may change */
    JxSeccompCache **profiles; /* a GRcBox: all copies of a spec compile a profile once */
} JxDraft;

JxDraft *jx_draft_new(bool lint);
JxDraft *jx_draft_copy(const JxDraft *draft);
void jx_draft_free(JxDraft *draft);
/* Frees what a JxMount holds. */
void jx_mount_clear(void *mount);

/* See jx_spec_given(). */
bool jx_draft_has(const JxDraft *draft, const char *name);
/* The last time that the option was given, or NULL. */
const JxGivenOption *jx_draft_last(const JxDraft *draft, const char *name);
/* Its values, ending with NULL: all of them, or those of the last layer that has any. Free the
 * list alone. */
const char **jx_draft_values(const JxDraft *draft, const char *name);
const char **jx_draft_top_values(const JxDraft *draft, const char *name);
/* `name` was given, and no later layer has given `rival`. */
bool jx_draft_prevails(const JxDraft *draft, const char *name, const char *rival);
