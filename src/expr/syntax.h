/* The parsed form of an expression, and its functions. Private to this folder. */
#pragma once

#include "expr/value.h"

typedef struct {
    const JxExprScope *scope;
    GPtrArray *made; /* the JSON values that it owns */
    size_t text_left;
    GError **error;
} JxEvaluation;

typedef struct {
    const JxValue *values;
    size_t count;
} JxOperands;

typedef enum {
    JX_FUNCTION_PURE,
    JX_FUNCTION_STATUS,
    JX_FUNCTION_FILES,
} JxFunctionKind;

typedef struct {
    const char *name;
    size_t least, most; /* arguments */
    /* NULL for case(), which evaluates only the arguments that it needs. */
    bool (*call)(JxEvaluation *evaluation, JxOperands arguments, JxValue *result);
    JxFunctionKind kind;
} JxFunction;

/* In any letter case. An unknown name is an error with the nearest match. */
const JxFunction *jx_function_find(const char *name, GError **error);
/* Takes over `json` until the evaluation ends. */
JxValue jx_evaluation_keep(JxEvaluation *evaluation, json_t *json);

typedef enum {
    JX_EXPR_LITERAL,
    JX_EXPR_CONTEXT, /* its name is in `value` */
    JX_EXPR_INDEX,   /* a.b and a[b] */
    JX_EXPR_FILTER,  /* a.* and a[*] */
    JX_EXPR_NOT,
    JX_EXPR_COMPARE,
    JX_EXPR_AND, /* of any number of operands */
    JX_EXPR_OR,
    JX_EXPR_CALL,
} JxExprKind;

struct JxExpr {
    JxExprKind kind;
    size_t offset;
    int height;
    JxValue value;   /* owns its JSON */
    json_t *spelled; /* of a number: its value as it was written, or NULL */
    unsigned orders; /* the JxOrder values that make a comparison true */
    const JxFunction *function;
    GPtrArray *operands;
};

static inline const JxExpr *jx_expr_operand(const JxExpr *expr, size_t index)
{
    return expr->operands->pdata[index];
}
