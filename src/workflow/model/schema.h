/* The shapes that a file's values may have, as tables, and the walk that checks a tree against
 * them. */
#pragma once

#include "expr/template.h"
#include "workflow/model/uses.h"

typedef struct {
    JxProblems *problems;
    GPtrArray *unsupported;
    const JxYaml *root;
    const JxUsesCheck *local; /* NULL when no other file is to be read */
    /* For each context, the keys that it is known to have where the walk is: {"steps": {"build":
     * true}}, all in lower case. A context that is absent may have any. */
    json_t *known;
    const JxYaml *job; /* the one that the walk is in, or NULL */
} JxChecker;

typedef struct JxShape JxShape;

typedef enum {
    JX_KEY_OPTIONAL,
    JX_KEY_REQUIRED,
    JX_KEY_UNSUPPORTED, /* valid on GitHub; jobexec does not run it */
} JxKeyUse;

typedef struct {
    const char *key; /* NULL ends a table */
    const JxShape *shape;
    /* What expressions in and below it may use (see jx_expr_check). NULL keeps what holds for the
     * map; at the top, no expression is allowed. */
    const char *names;
    JxKeyUse use;
} JxKey;

#define JX_TAKES(NAME) (1u << JX_YAML_##NAME)
#define JX_TAKES_TEXT (JX_TAKES(STRING) | JX_TAKES(NUMBER) | JX_TAKES(BOOLEAN))
#define JX_TAKES_OPTIONAL_MAP (JX_TAKES(MAP) | JX_TAKES(NULL))
#define JX_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Where expressions are allowed, one may stand for a value of any shape. */
struct JxShape {
    unsigned kinds;
    const char *const *words; /* the scalars that are allowed; NULL for any */
    const JxShape *items;     /* of a list */
    const JxShape *values;    /* of a map, under keys that `fields` lacks */
    const JxKey *fields;
    bool ignores_other_keys; /* GitHub does, so a key that `fields` lacks is only a warning */
    bool verbatim;           /* ${{ }} is plain text in it */
    /* Runs in place of the walk below a node of the right kind. */
    void (*walk)(JxChecker *checker, const JxYaml *node, const char *names);
    /* Runs after the walk, if that found no error. */
    void (*check)(JxChecker *checker, const JxYaml *node);
};

/* `what` names the node in messages: "'runs-on'", "a step". */
bool jx_check_shape(JxChecker *checker, const JxYaml *node, const JxShape *shape, const char *names,
                    const char *what);
/* The walk of a map, for a `walk` that chooses among shapes. */
void jx_check_fields(JxChecker *checker, const JxYaml *map, const JxShape *shape, const char *names,
                     const char *what);
/* A job's or a step's id. */
bool jx_check_id(JxChecker *checker, const JxYaml *id);
/* The `uses` of a job or a step; NULL after an error. */
JxUses *jx_check_uses(JxChecker *checker, const JxYaml *owner);

extern const JxShape jx_shape_anything, jx_shape_prose, jx_shape_plain_text, jx_shape_text,
    jx_shape_word, jx_shape_words, jx_shape_boolean, jx_shape_minutes, jx_shape_variables,
    jx_shape_condition;

/* Makes the keys of `context` known, as none. */
void jx_know_context(JxChecker *checker, const char *context);
/* False if it was known already. */
bool jx_know_key(JxChecker *checker, const char *context, const char *key);
void jx_know_keys(JxChecker *checker, const char *context, const JxYaml *map);
