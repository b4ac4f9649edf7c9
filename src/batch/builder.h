/* Evaluates the keys of one job, or the defaults, while their spec is built. */
#pragma once

#include "batch/model.h"
#include "spec/options.h"

typedef struct {
    JxBatch *batch;
    const JxNode *node; /* NULL for the base */
    JxExprScope scope;
    bool is_unknowable;    /* `jobexec check` cannot know what the expressions give */
    bool has_placeholders; /* for the outputs of needs that have not run */

    JxSpec *spec;
    json_t *written; /* the options as the user gave them, after expressions; or NULL */
    JxProblems *problems;
    bool failed;
} JxSpecBuilder;

typedef struct {
    char *text;
    const JxYaml *source;
} JxKeyValue;

/* The builder has no spec yet. The caller owns its `scope.contexts`. */
JxSpecBuilder jx_builder_for_job(JxBatch *batch, const JxNode *node, json_t *written,
                                 JxProblems *problems);
/* A new reference to the contexts of one key. In `env` itself the env context is our environment
 * alone, or PATH=${{ env.PATH }}:/x would grow twice. */
json_t *jx_builder_contexts(const JxSpecBuilder *builder, const char *key);

/* The job's value for a key, or else the default, or else NULL. */
const JxYaml *jx_builder_setting(const JxSpecBuilder *builder, const char *key);
/* An array of JxKeyValue: what the key's value would be on the command line, once for each time
 * that the option would be given. */
GArray *jx_builder_values(JxSpecBuilder *builder, const char *key, JxOptionKind kind,
                          const JxYaml *node);
/* The text of a key that takes one; NULL if an expression gives null, or after a problem. */
char *jx_builder_text(JxSpecBuilder *builder, const char *key, const JxYaml *node);
/* `node` may be NULL. */
bool jx_builder_switch(JxSpecBuilder *builder, const JxYaml *node, bool otherwise);

/* Adds a problem. Takes over the error, which does not say where it is. */
void jx_builder_fail(JxSpecBuilder *builder, JxPosition at, GError *error, bool name_leg);
/* Adds the problem "'KEY' WHAT". */
void jx_builder_refuse(JxSpecBuilder *builder, const JxYaml *source, const char *key,
                       const char *what);
