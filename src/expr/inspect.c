/* What can be said of an expression without evaluating it. */
#include "base/text.h"
#include "expr/syntax.h"

#include <string.h>

static bool is_listed(const char *name, const char *names)
{
    size_t wanted = strlen(name);
    while (*names) {
        size_t length = strcspn(names, " ");
        if (length == wanted && g_ascii_strncasecmp(names, name, length) == 0)
            return true;
        names += length + (names[length] == ' ');
    }
    return false;
}

static bool is_placed_function(const char *name)
{
    return is_listed(name, JX_EXPR_STATUS_FUNCTIONS " hashFiles");
}

static bool fail_context(const char *name, const char *names, GError **error)
{
    g_auto(GStrv) words = g_strsplit(names, " ", -1);
    g_autoptr(GPtrArray) contexts = g_ptr_array_new();
    for (char **word = words; *word; word++) {
        if (**word && !is_placed_function(*word))
            g_ptr_array_add(contexts, *word);
    }
    g_ptr_array_add(contexts, NULL);
    g_autofree char *listing = g_strjoinv(", ", (char **)contexts->pdata);
    g_autofree char *suggestion = jx_suggestion(name, (const char *const *)contexts->pdata);
    return jx_fail(error, JX_ERROR_INVALID, "the context '%s' is not available here (%s%s)%s", name,
                   *listing ? "only " : "none is", listing, suggestion);
}

static bool names_needs(const JxExpr *expr)
{
    return expr->kind == JX_EXPR_CALL && expr->function->kind == JX_FUNCTION_STATUS &&
           expr->operands->len;
}

static bool check_node(const JxExpr *expr, const char *names, GError **error)
{
    if (names_needs(expr) && (!is_listed("needs", names) || is_listed("steps", names)))
        return jx_fail(error, JX_ERROR_INVALID, "%s() takes arguments only in a job's 'if'",
                       expr->function->name);
    if (expr->kind == JX_EXPR_CALL && expr->function->kind != JX_FUNCTION_PURE)
        return is_listed(expr->function->name, names) ||
               jx_fail(error, JX_ERROR_INVALID, "%s() is not available here; it belongs in %s",
                       expr->function->name,
                       expr->function->kind == JX_FUNCTION_STATUS ? "an 'if'" : "a step");
    if (expr->kind != JX_EXPR_CONTEXT)
        return true;
    const char *name = json_string_value(expr->value.json);
    if (is_placed_function(name))
        return jx_fail(error, JX_ERROR_INVALID, "'%s' is a function; write %s()", name, name);
    return is_listed(name, names) || fail_context(name, names, error);
}

bool jx_expr_check(const JxExpr *expr, const char *names, size_t *fault, GError **error)
{
    if (!check_node(expr, names, error)) {
        if (fault)
            *fault = expr->offset;
        return false;
    }
    for (guint i = 0; i < expr->operands->len; i++) {
        if (!jx_expr_check(jx_expr_operand(expr, i), names, fault, error))
            return false;
    }
    return true;
}

bool jx_expr_calls_status(const JxExpr *expr)
{
    if (expr->kind == JX_EXPR_CALL && expr->function->kind == JX_FUNCTION_STATUS)
        return true;
    for (guint i = 0; i < expr->operands->len; i++) {
        if (jx_expr_calls_status(jx_expr_operand(expr, i)))
            return true;
    }
    return false;
}

static const char *literal_key(const JxExpr *expr)
{
    const JxExpr *key = expr->kind == JX_EXPR_INDEX ? jx_expr_operand(expr, 1) : NULL;
    return key && key->kind == JX_EXPR_LITERAL ? json_string_value(key->value.json) : NULL;
}

void jx_expr_each_path(const JxExpr *expr, JxExprPathVisitor visit, void *data)
{
    /* The tree holds the last key on top, so the path is filled from its end. */
    const char *path[JX_EXPR_MAX_DEPTH + 1];
    size_t first = JX_EXPR_MAX_DEPTH;
    path[first] = NULL;
    for (; literal_key(expr); expr = jx_expr_operand(expr, 0))
        path[--first] = literal_key(expr);
    if (expr->kind == JX_EXPR_CONTEXT) {
        path[--first] = json_string_value(expr->value.json);
        visit(path + first, expr->offset, data);
    }
    for (guint i = 0; i < expr->operands->len; i++) {
        const JxExpr *operand = jx_expr_operand(expr, i);
        const char *id =
            operand->kind == JX_EXPR_LITERAL ? json_string_value(operand->value.json) : NULL;
        if (names_needs(expr))
            visit((const char *[]){"needs", id, NULL}, operand->offset, data);
        jx_expr_each_path(operand, visit, data);
    }
}
