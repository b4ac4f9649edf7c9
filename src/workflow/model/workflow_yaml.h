/* A workflow file that has passed its checks. The model is the YAML tree itself: read it with the
 * accessors of yaml/yaml.h, and evaluate its values with expr/template.h.
 *
 * After a load, every key is known and has the right shape (or is an expression, where GitHub
 * allows one), every expression parses and uses only the contexts of its place, and `needs` names
 * real jobs (in any letter case) without a cycle. */
#pragma once

#include "workflow/model/uses.h"

typedef struct {
    JxYamlFile *file;
    const JxYaml *root;
    const JxYaml *jobs; /* a map with at least one entry */
    /* Of const JxYaml *: keys and values that are valid on GitHub but that jobexec does not run,
     * such as a step's `background`. Each has had a warning. */
    GPtrArray *unsupported;
} JxWorkflow;

/* Takes over `file`. NULL if it added an error to `problems`. `local` may be NULL. */
JxWorkflow *jx_workflow_new(JxYamlFile *file, const JxUsesCheck *local, JxProblems *problems);
void jx_workflow_free(JxWorkflow *workflow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxWorkflow, jx_workflow_free)

/* GitHub's limits and rules, for workflow and action files. */
extern const JxYamlRules jx_workflow_yaml_rules;
/* Reads such a file by those rules; NULL if it added an error to `problems`. */
JxYamlFile *jx_workflow_read_file(const char *path, JxProblems *problems);

/* The events under `on`, in any of its three forms, by index; NULL after the last. */
const char *jx_workflow_event(const JxWorkflow *workflow, size_t index);
bool jx_workflow_has_event(const JxWorkflow *workflow, const char *event);
/* on.EVENT.KEY, such as "workflow_call" and "inputs"; NULL if it is absent, or means nothing
 * under that event. */
const JxYaml *jx_workflow_event_key(const JxWorkflow *workflow, const char *event, const char *key);
