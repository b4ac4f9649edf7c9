/* A workflow file that has passed its checks. The model is the YAML tree itself: read it with the
 * accessors of yaml/yaml.h, and evaluate its values with expr/template.h.
 *
 * After a load, every key is known and has the right shape (or is an expression, where GitHub
 * allows one), every expression parses and uses only the contexts of its place, and `needs` names
 * real jobs (in any letter case) without a cycle. */
#pragma once

#include "plan/matrix.h"
#include "yaml/problems.h"

#define JX_WORKFLOW_MAX_LEGS 256  /* of one matrix */
#define JX_WORKFLOW_MAX_LEVELS 10 /* of workflows that call each other, with the first */

typedef struct {
    JxYamlFile *file;
    const JxYaml *root;
    const JxYaml *jobs; /* a map with at least one entry */
    /* Of const JxYaml *: keys and values that are valid on GitHub but that jobexec does not run,
     * such as a step's `background`. Each has had a warning. */
    GPtrArray *unsupported;
    guint levels; /* itself and the local workflows below it, along the longest way */
} JxWorkflow;

/* The workflows and actions that a repository's files call, so that each is read once. */
typedef struct JxLocalFiles JxLocalFiles;
JxLocalFiles *jx_local_files_new(const char *repository);
void jx_local_files_free(JxLocalFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxLocalFiles, jx_local_files_free)

/* NULL if it added an error to `problems`. With `repository`, the folder that "./" in `uses` stands
 * for, calls of local workflows and actions are checked too, where their files are there. */
JxWorkflow *jx_workflow_load(const char *path, const char *repository, JxProblems *problems);
/* The same for a file that is already parsed, which it takes over. `files` may be NULL. */
JxWorkflow *jx_workflow_new(JxYamlFile *file, JxLocalFiles *files, JxProblems *problems);
/* Takes over what that gave (or NULL), so that a later caller of it need not read it again. */
void jx_local_files_keep(JxLocalFiles *files, JxWorkflow *workflow);
void jx_workflow_free(JxWorkflow *workflow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxWorkflow, jx_workflow_free)

/* GitHub's limits and rules, for workflow and action files. */
extern const JxYamlRules jx_workflow_yaml_rules;

/* The events under `on`, in any of its three forms, by index; NULL after the last. */
const char *jx_workflow_event(const JxWorkflow *workflow, size_t index);
bool jx_workflow_has_event(const JxWorkflow *workflow, const char *event);
/* on.EVENT.KEY, such as "workflow_call" and "inputs", or NULL. */
const JxYaml *jx_workflow_event_key(const JxWorkflow *workflow, const char *event, const char *key);

/* Whether a job's `with` and `secrets` fit the workflow that it calls. */
bool jx_workflow_check_call(const JxYaml *job, const JxWorkflow *called, JxProblems *problems);
