/* YAML values with ${{ }} in them, and `if` conditions. Errors are "FILE:LINE:COLUMN: cause". */
#pragma once

#include "expr/expr.h"
#include "yaml/problems.h"

/* Whether "${{" stands in a node, or anywhere below it. Accepts NULL. */
bool jx_template_is_dynamic(const JxYaml *node);

/* A new value from a whole node, with every expression (in keys too) evaluated; null for NULL.
 * A string that is one expression and nothing else keeps that value's type, and may share parts
 * with the contexts. As on GitHub, a list item that gives a list is spliced in. */
json_t *jx_template_expand(const JxYaml *node, const JxExprScope *scope, GError **error);
/* The same for a scalar, as a string: "" for NULL or null, "3.1" for 3.10. An expression that
 * gives a list or a map is an error. */
char *jx_template_string(const JxYaml *node, const JxExprScope *scope, GError **error);
/* For `env`, `with` and the like: an object whose values are all strings; empty for NULL. */
json_t *jx_template_string_map(const JxYaml *node, const JxExprScope *scope, GError **error);
/* These leave *value alone when `node` is NULL, or gives null or "". The strings "true", "false"
 * and "12" are accepted, since inputs and outputs are strings. */
bool jx_template_boolean(const JxYaml *node, const JxExprScope *scope, bool *value, GError **error);
bool jx_template_number(const JxYaml *node, const JxExprScope *scope, double *value,
                        GError **error);

/* Visits the text that each expression in and below a node gives, and passes over one that fails.
 * `scalar` and `offset` are for jx_yaml_position_in(). */
typedef void (*JxPasteVisitor)(const char *text, const JxYaml *scalar, size_t offset, void *data);
void jx_template_each_paste(const JxYaml *node, const JxExprScope *scope, JxPasteVisitor visit,
                            void *data);

/* An `if`, with or without ${{ }}. NULL or blank is success(); one that calls no status function
 * is success() && (it). Text mixed with ${{ }} is a string, which is true unless it is empty. */
bool jx_condition_test(const JxYaml *node, const JxExprScope *scope, bool *truth, GError **error);
/* Whether it calls a status function, so that it may hold although success() does not. */
bool jx_condition_calls_status(const JxYaml *node);

/* A place where an expression reads a context. */
typedef struct {
    const char *const *path; /* as for jx_expr_each_path() */
    const JxYaml *scalar;    /* with `offset`, for jx_yaml_position_in() */
    size_t offset;
} JxContextUse;

typedef struct {
    const char *names;    /* as for jx_expr_check(); NULL allows all */
    JxProblems *problems; /* or NULL, to visit the references alone */
    void (*reference)(const JxContextUse *reference, void *data); /* or NULL */
    void *data;
    JxSeverity text_in_condition; /* around its ${{ }}; a warning unless this is set */
} JxTemplateCheck;

/* These check every expression in and below a node (NULL is fine), and evaluate none. */
bool jx_template_check(const JxYaml *node, const JxTemplateCheck *check);
bool jx_condition_check(const JxYaml *node, const JxTemplateCheck *check);
