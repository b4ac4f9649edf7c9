/* A batch in memory: its jobs, and the contexts in which their expressions are evaluated. */
#pragma once

#include "cards/selection.h"
#include "expr/template.h"
#include "plan/runner.h"
#include "sandbox/sandbox.h"

enum {
    JX_BATCH_MAX_JOBS = 100000,
    JX_BATCH_GRAPH_KEYS = 3,
};

/* What the command line says about a batch. */
typedef struct {
    JxTargets *targets;
    const GArray *job_options; /* of JxGivenFlag: the command line's defaults for every job */
    rlim_t open_files;         /* the soft limit on descriptors for jobs on the host */
    bool host, reuse, fail_fast, resume, dry_run;
    bool limited; /* -j was given, so no default limit applies */
} JxBatchOptions;

/* Where a job runs, and on how many cards. Jobs that ask for the same share one. */
typedef struct {
    JxSelection cards; /* its vendor is NULL for no cards */
    bool on_cluster;
    JxSpec *example; /* of the first job that asked */

    /* Once the batch is ready. */
    bool is_checked;
    unsigned cards_here; /* how many of the vendor's cards work here */
    GError *error;       /* why this machine can never give the cards, or NULL */
} JxBatchPlacement;

/* The data of each node. A spec is large, so a job's spec is built anew whenever it is needed. */
typedef struct {
    JxPosition at;
    const JxYaml *keys; /* of a job in a file, or NULL */
    const char *line;   /* of a job from stdin, or NULL */
    guint legs;         /* how many its matrix has, whichever of them are selected */
    bool reads_env;     /* an expression in it reads the env context */
    bool matrix_reads_env;
    bool unknown_matrix;   /* the matrix reads variables, which `jobexec check` does not */
    bool has_errors;       /* an expression is wrong, so no spec can be built */
    bool reads_outputs;    /* of its needs */
    json_t *outputs_read;  /* not of a leg: the names that its dependants read, or NULL */
    bool skips_entrypoint; /* its script takes the place of the image's ENTRYPOINT */
    int priority;
    JxBatchPlacement *placement;
    JxSpec *image; /* a spec with the same image, to pull it by */
} JxBatchJob;

typedef struct {
    const JxBatchOptions *options;
    bool lint, from_file;
    char *title;
    JxYamlFile *file; /* or NULL */
    char *lines;      /* or NULL */
    const JxYaml *defaults;
    bool defaults_read_env;
    bool has_errors;            /* so much is wrong that no job's spec can be built */
    json_t *environment;        /* ours */
    GHashTable *variables_read; /* each NAME of an env.NAME in the file */
    bool reads_all_variables;   /* as toJSON(env) does */
    GHashTable *output_readers; /* the YAML scalars that read a need's outputs */
    JxMasker *secret_values;    /* the secrets that secrets.c looks for, or NULL */

    JxSpec *base;         /* the defaults that are the same for every job */
    json_t *base_written; /* those defaults as the user wrote them */
    char **host_shell;    /* see jx_batch_host_shell(); NULL until a job needs it */
    bool uses_containers;
    JxNode *root;
    JxMasker *masker;
    GHashTable *placements; /* of JxBatchPlacement, by key */
    GHashTable *images;     /* of JxSpec */
    GHashTable *notices;    /* the sentences of all specs, once each */

    /* While it runs. */
    JxRunner *runner;
    guint processors;
    bool prefetched;
    guint jobs_with_cards;
    gint64 cards_released_ms; /* when the last such job ended, by jx_now(); or 0 */
} JxBatch;

void jx_batch_set_job(JxNode *node, JxBatchJob job);
/* How many cards each of its jobs takes; 0 for all, on a machine that has none. */
unsigned jx_batch_card_count(const JxBatchPlacement *placement);
/* The folder whose files the job runs on, or NULL. */
char *jx_batch_job_folder(const JxSpec *spec);
/* Whether a job's key is an option of `run`, rather than one of jx_batch_own_keys. */
bool jx_batch_key_is_option(const char *key);
/* Ends with NULL. The first JX_BATCH_GRAPH_KEYS place a job in the graph, and have no default. */
extern const char *const jx_batch_own_keys[];

/* How a batch evaluates expressions. */
JxExprScope jx_batch_scope(json_t *contexts);
/* `needs`, `env` and, for a leg, `matrix` and `strategy`. */
json_t *jx_batch_contexts(const JxBatch *batch, const JxNode *node);
