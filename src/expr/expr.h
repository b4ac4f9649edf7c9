/* GitHub's expression language: what stands between ${{ and }}. Values are jansson's. */
#pragma once

#include "base/error.h"

#include <jansson.h>

#define JX_EXPR_MAX_LENGTH 21000
#define JX_EXPR_MAX_DEPTH 50

/* For lists of names (see jx_expr_check). */
#define JX_EXPR_STATUS_FUNCTIONS "always success failure cancelled"

/* What an evaluation sees. */
typedef struct {
    json_t *contexts; /* an object: {"github": {...}, "matrix": ...}; an absent context is null */
    bool success, failure, cancelled; /* what the status functions give */
    bool env_keeps_case;              /* keys ignore case, but for those of `env` if this is set */
    /* A batch's rules in place of GitHub's: numbers and booleans keep their spelling (spelling.h),
     * and lists and maps are pasted as JSON. */
    bool as_written;
    /* Gives the digest, "" for no match, or NULL and an error. NULL where there is no workspace. */
    char *(*hash_files)(const char *const *patterns, void *data, GError **error);
    void *data;
    size_t max_text; /* bytes that one expression's functions may build; 0 for 10 MiB */
} JxExprScope;

typedef struct JxExpr JxExpr;

/* After a failure, *fault (if not NULL) is the offset in `text` of what is wrong. */
JxExpr *jx_expr_parse(const char *text, size_t length, size_t *fault, GError **error);
void jx_expr_free(JxExpr *expr);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxExpr, jx_expr_free)

/* Whether it uses only the contexts, status functions and hashFiles that `names` lists, with a
 * space between them: "github matrix hashFiles". The other functions are always there. */
bool jx_expr_check(const JxExpr *expr, const char *names, size_t *fault, GError **error);
bool jx_expr_calls_status(const JxExpr *expr);

/* `path` is a context and the literal keys after it, as they were written, and ends with NULL:
 * needs.a.outputs[x] gives {"needs", "a", "outputs"}, then {"x"}. success('a') reads {"needs",
 * "a"}.
 */
typedef void (*JxExprPathVisitor)(const char *const *path, size_t offset, void *data);
void jx_expr_each_path(const JxExpr *expr, JxExprPathVisitor visit, void *data);

/* A new reference, which may be to a part of the contexts: copy it before changing it. Whole
 * numbers are integers. JSON has no NaN or Infinity, so such a result is a string. */
json_t *jx_expr_evaluate(const JxExpr *expr, const JxExprScope *scope, GError **error);
/* The truth of its value. */
bool jx_expr_test(const JxExpr *expr, const JxExprScope *scope, bool *truth, GError **error);

/* Reads JSON as leniently as GitHub's runner does: see json_text.c. NULL if it sets `problem`. */
json_t *jx_expr_load_json(const char *text, json_error_t *problem);

/* The language's own conversions. NULL counts as null. */
bool jx_expr_truthy(const json_t *value);
bool jx_expr_equal(const json_t *left, const json_t *right); /* == */
char *jx_expr_to_string(const json_t *value);                /* null is "", 3.10 is "3.1" */
double jx_expr_to_number(const json_t *value);               /* NaN for junk */
/* The text that stands for a value inside other text. Without `as_written`, a list is "Array". */
char *jx_expr_paste(const json_t *value, const JxExprScope *scope);
/* object[key], where an exact key wins and any case will do; NULL if there is none. */
json_t *jx_expr_member(const json_t *object, const char *key);
/* jx_suggestion() for a key that is none, from the object's first hundred. */
char *jx_expr_suggest_member(const json_t *object, const char *key);
