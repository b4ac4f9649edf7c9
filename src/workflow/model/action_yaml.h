/* An action.yml that has passed its checks; like a workflow, it is read as a YAML tree. */
#pragma once

#include "yaml/problems.h"

typedef enum {
    JX_ACTION_COMPOSITE,
    JX_ACTION_NODE,
    JX_ACTION_DOCKER,
} JxActionKind;

typedef struct {
    JxYamlFile *file;
    JxActionKind kind;
    const JxYaml *runs;
    const JxYaml *inputs, *outputs; /* maps, or NULL */
} JxAction;

/* The path of action.yml or action.yaml in `folder`, or NULL. */
char *jx_action_file(const char *folder);
/* NULL if it added an error to `problems`. */
JxAction *jx_action_load(const char *path, JxProblems *problems);
/* The same for a file that is already parsed, which it takes over. */
JxAction *jx_action_new(JxYamlFile *file, JxProblems *problems);
void jx_action_free(JxAction *action);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxAction, jx_action_free)
