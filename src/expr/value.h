/* Values while an expression is evaluated. Private to this folder. */
#pragma once

#include "expr/expr.h"

/* It borrows its JSON: from the expression, the contexts or the evaluation. */
typedef struct {
    json_t *json;  /* NULL for the numbers that JSON lacks: */
    double beyond; /* NaN or an infinity */
    bool filtered; /* an array made by `*`: an index applies to each of its items */
} JxValue;

JxValue jx_value_of(const json_t *json); /* NULL gives null */
bool jx_value_is_primitive(JxValue value);
bool jx_value_is_boolean(JxValue value);
bool jx_value_truthy(JxValue value);
double jx_value_number(JxValue value);
char *jx_value_string(JxValue value);
char *jx_value_pasted(JxValue value, const JxExprScope *scope); /* see jx_expr_paste() */
/* Its string in upper case, which is how strings are compared. */
char *jx_value_folded(JxValue value);

typedef enum {
    JX_ORDER_LESS = 1,
    JX_ORDER_EQUAL = 2,
    JX_ORDER_GREATER = 4,
    JX_ORDER_NONE = 8, /* NaN, or different arrays or objects */
} JxOrder;

JxOrder jx_value_compare(JxValue left, JxValue right);

/* What toJSON() gives; NULL once it is longer than `limit`. */
char *jx_value_to_json_text(JxValue value, size_t limit);
/* The same with no blanks, so that a shell takes [64,64] for one word. */
char *jx_value_to_compact_json_text(JxValue value);
/* What fromJSON() gives. */
json_t *jx_value_from_json_text(const char *text, bool as_written, GError **error);
