/* The jobs of a run, as a tree. A node with no children is a job that runs. A node with children
 * is a group: the legs of a matrix, or the jobs of a called workflow. Needs join siblings. The
 * root is the group of a file's jobs. */
#pragma once

#include "mask/mask.h"
#include "report/outcome.h"

typedef struct JxNode JxNode;
typedef struct JxQuota JxQuota;

struct JxNode {
    /* The functions below set these fields; callers only read them. */
    char *id;        /* "train", "train/2", "CALLER/job", "CALLER/2/job"; "" for the root */
    const char *key; /* the last part of the id */
    JxNode *parent;
    guint index;                   /* among its siblings, from 0: strategy.job-index */
    GPtrArray *children;           /* or NULL */
    GPtrArray *needs, *dependants; /* or NULL */
    json_t *matrix;                /* a leg's values (see expr/spelling.h); else NULL */

    /* The front end sets these by the time the node is prepared. The node owns the texts. */
    void *data;
    GDestroyNotify free_data; /* or NULL */
    char *name;               /* for people; starts as the key, or a leg's default name */
    char *condition;          /* the text of its `if`, for reasons; NULL stands for success() */
    bool continue_on_error;   /* dependants and the run take its failure for a success */
    bool counts_as_passed;    /* it does not run, and dependants take that for a success */
    bool fail_fast;           /* of a group: a child's failure cancels the other children */
    guint max_parallel;       /* of a matrix; 0 for no limit */
    JxQuota *quota;           /* or NULL */
    guint weight;             /* how much of the quota the job takes; starts as 1 */
    int priority;             /* of the jobs that could start, the highest goes first */

    /* Known once the node has ended. */
    JxResult result;
    bool timed_out;  /* it was cancelled by its own time limit, which fail-fast counts */
    char *reason;    /* a sentence */
    json_t *outputs; /* an object of strings, or NULL; a matrix has its legs' outputs merged */

    json_t *needs_context;       /* graph.c's */
    GHashTable *by_key;          /* graph.c's */
    char *inputs, *fingerprint;  /* resume.c's */
    guint64 stamp;               /* resume.c's */
    struct JxProgress *progress; /* the scheduler's */
    struct JxTask *task;         /* task.c's */
};

JxNode *jx_graph_new(void);
void jx_graph_free(JxNode *root);

/* Adds a job to the root, or to a node that calls a workflow. The key is new among its siblings. */
JxNode *jx_node_add(JxNode *group, const char *key);
/* Makes `node` a matrix, with a child for each of jx_matrix_expand()'s legs. They start with its
 * data (not to free), continue_on_error, quota and weight. */
void jx_node_add_legs(JxNode *node, const json_t *legs);
void jx_node_need(JxNode *node, JxNode *sibling);
void jx_node_rename(JxNode *node, const char *name);

/* A child by its key, in any letter case, or NULL. */
JxNode *jx_node_find(const JxNode *group, const char *key);
bool jx_node_is_matrix(const JxNode *node);
/* The node as the file has it: a leg's parent, or else the node itself. It has the needs. */
JxNode *jx_node_declared(const JxNode *node);
/* For reports: the values of the legs that the node is or lies in, masked; NULL if there are none.
 */
json_t *jx_node_masked_values(const JxNode *node, JxMasker *masker);
/* The jobs that run under `group`, in the file's order. */
GPtrArray *jx_node_leaves(const JxNode *group);

/* A cycle among the children, as "a -> b -> a", or NULL. *first is its first node. */
char *jx_graph_find_cycle(const JxNode *group, JxNode **first);
/* The node with this id. Fails, with the nearest id, if there is none. */
JxNode *jx_graph_find(JxNode *root, const char *id, GError **error);
/* --job: drops all but the nodes with these ids and what they need. An id may reach into children
 * that are there already. Fails, with the nearest id, for one that is unknown. */
bool jx_graph_select(JxNode *root, const char *const *ids, GError **error);

/* The result that dependants see: a failure with continue_on_error is a success. */
JxResult jx_node_conclusion(const JxNode *node);
/* Gives the matrix those of the leg's outputs that are not empty. */
void jx_node_merge_outputs(JxNode *matrix, const JxNode *leg);
/* {KEY: {"result", "outputs"}} for ended nodes, such as the `jobs` context of a group's children.
 * Accepts NULL. */
json_t *jx_nodes_context(const GPtrArray *nodes);
/* The same for the needs of a job, or of a leg's matrix. The legs share one, which lasts until
 * jx_node_forget_needs_context() on the matrix: do not change it. */
json_t *jx_node_needs_context(const JxNode *node);
void jx_node_forget_needs_context(JxNode *node);
