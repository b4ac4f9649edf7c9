/* What the files of this folder share. */
#pragma once

#include "batch/batch.h"
#include "cards/selection.h"
#include "expr/template.h"
#include "spec/options.h"

enum {
    JX_BATCH_MAX_JOBS = 100000
};

/* What jobs ask of the machine. Those that ask for the same share one. */
typedef struct {
    JxSelection cards; /* its vendor is NULL for no cards */
    bool on_cluster;
    JxSpec *example; /* of the first job that asked */

    /* Once the batch is ready. */
    bool examined;
    unsigned machine; /* how many of the vendor's cards work here */
    GError *refusal;  /* why they can never serve it, or NULL */
} JxDemand;

/* The data of each node. A spec is large, so it is built from this whenever one is needed. */
typedef struct {
    JxPosition at;
    const JxYaml *keys; /* of a job in a file, or NULL */
    const char *line;   /* of a job from stdin, or NULL */
    json_t *matrix;     /* a leg's values as they were written, or NULL */
    guint legs;         /* how many its matrix has, whichever of them are selected */
    bool reads_env;     /* an expression in it reads the env context */
    bool matrix_reads_env;
    bool unknown_matrix; /* to `jobexec check`, since it comes from the environment */
    bool is_faulty;      /* an expression is wrong, so no spec can be built */
    JxDemand *demand;
    JxSpec *image; /* a spec with the same image, to pull it by */
} JxBatchJob;

struct JxBatch {
    const JxBatchOptions *options;
    bool lint, from_file;
    char *title;
    JxYamlFile *file; /* or NULL */
    char *lines;      /* or NULL */
    const JxYaml *defaults;
    bool defaults_read_env;
    bool is_faulty;             /* so much is wrong that no job's spec can be built */
    json_t *environment;        /* ours */
    GHashTable *variables_read; /* each NAME of an env.NAME in the file */
    bool reads_all_variables;   /* as toJSON(env) does */
    JxMasker *sought;           /* the secrets that secrets.c looks for, or NULL */

    JxSpec *base;         /* the defaults that are the same for every job */
    json_t *base_written; /* the same, for jx_batch_note_written() */
    JxNode *root;
    JxMasker *masker;
    GHashTable *demands; /* of JxDemand, by key */
    GHashTable *images;  /* of JxSpec */
    GHashTable *notices; /* the sentences of all specs, once each */

    /* While it runs. */
    JxRunner *runner;
    guint processors;
    bool prefetched;
};

/* file.c. Checks the file's shape, and adds its jobs to the graph. */
void jx_batch_read_file(JxBatch *batch, const JxYaml *root, JxProblems *problems);

/* batch.c */
void jx_batch_set_job(JxNode *node, JxBatchJob job);

/* keys.c */
/* Whether a job's key is an option of `run`, rather than one of a batch's own. */
bool jx_batch_key_is_option(const char *key);
void jx_batch_build_base(JxBatch *batch, JxProblems *problems);
/* Gives the job's secrets to jx_batch_note_secret(). Faults are left for jx_batch_build_spec(). */
void jx_batch_read_secrets(JxBatch *batch, const JxNode *node);
/* The job's finished spec, or NULL after adding problems. Sets the node's continue_on_error, and
 * adds what the job has beyond the base to `written`, unless that is NULL. A spec that is built
 * for `written` has its pasted secrets where the user put them, and must not be run. */
JxSpec *jx_batch_build_spec(const JxBatch *batch, JxNode *node, json_t *written,
                            JxProblems *problems);
/* The same for a job that was checked when the batch was loaded. Only a change since then, such as
 * a file that is gone, makes it fail and set *why. */
JxSpec *jx_batch_rebuild_spec(const JxBatch *batch, const JxNode *node, json_t *written,
                              char **why);
/* How a batch evaluates expressions. */
JxExprScope jx_batch_scope(json_t *contexts);
/* `needs`, `env` and, for a leg, `matrix` and `strategy`. */
json_t *jx_batch_contexts(const JxBatch *batch, const JxNode *node);

/* secrets.c */
/* `entry` is NAME=VALUE. All are noted before the first spec is built. */
void jx_batch_note_secret(JxBatch *batch, const char *entry);
bool jx_batch_holds_secret(const JxBatch *batch, const char *text);
/* The place of the first expression in `node` that gives a secret; its line is 0 if there is none.
 * What all such expressions give is added to `texts`, unless that is NULL. */
JxPosition jx_batch_find_pasted_secrets(const JxBatch *batch, const JxYaml *node,
                                        const JxExprScope *scope, GPtrArray *texts);
/* Makes a secret of each variable of a finished spec that holds one. False if a name holds one. */
bool jx_batch_hide_variables(const JxBatch *batch, JxSpec *spec);
/* Names a leg anew if its name was cut short, since masking would miss the start of a secret. */
void jx_batch_mask_leg_name(const JxBatch *batch, JxNode *leg);

/* describe.c */
/* `written` is an object of the options as the user gave them, after expressions; or NULL. */
void jx_batch_note_written(json_t *written, const JxOption *option, const char *value);
/* Members of JxFrontEnd. */
char *jx_batch_define_job(const JxNode *node, void *batch);
char *jx_batch_describe_job(const JxNode *node, void *batch);
char *jx_batch_manifests(const GPtrArray *nodes, void *batch);

/* front_end.c */
extern const JxFrontEnd jx_batch_front_end;
