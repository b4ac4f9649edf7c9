/* From an expression's tree to its value. */
#include "expr/syntax.h"

enum {
    DEFAULT_MAX_TEXT = 10 << 20
};

static bool evaluate(JxEvaluation *evaluation, const JxExpr *expr, JxValue *result);

static void release(void *json)
{
    json_decref(json);
}

JxValue jx_evaluation_keep(JxEvaluation *evaluation, json_t *json)
{
    g_ptr_array_add(evaluation->made, json);
    return jx_value_of(json);
}

static json_t *look_up(const JxEvaluation *evaluation, const json_t *container, JxValue key)
{
    if (json_is_array(container)) {
        double index = jx_value_number(key);
        bool inside = index >= 0 && index < (double)json_array_size(container);
        return inside ? json_array_get(container, (size_t)index) : NULL;
    }
    if (!json_is_object(container) || !jx_value_is_primitive(key))
        return NULL;
    const JxExprScope *scope = evaluation->scope;
    g_autofree char *name = jx_value_string(key);
    if (scope->env_keeps_case && container == json_object_get(scope->contexts, "env"))
        return json_object_get(container, name);
    return jx_expr_member(container, name);
}

/* Adds what `key` picks in a container, or without a key all that it holds. */
static void pick(const JxEvaluation *evaluation, json_t *container, const JxValue *key,
                 json_t *picked)
{
    if (key) {
        json_t *item = look_up(evaluation, container, *key);
        if (item)
            json_array_append(picked, item);
    } else if (json_is_array(container)) {
        json_array_extend(picked, container);
    } else {
        const char *name;
        json_t *item;
        json_object_foreach(container, name, item)
            json_array_append(picked, item);
    }
}

static JxValue select_items(JxEvaluation *evaluation, JxValue from, const JxValue *key)
{
    if (key && !from.filtered)
        return jx_value_of(look_up(evaluation, from.json, *key));
    JxValue picked = jx_evaluation_keep(evaluation, json_array());
    picked.filtered = true;
    if (!from.filtered)
        pick(evaluation, from.json, key, picked.json);
    for (size_t i = 0; from.filtered && i < json_array_size(from.json); i++)
        pick(evaluation, json_array_get(from.json, i), key, picked.json);
    return picked;
}

/* The value is that of the operand that decides. */
static bool evaluate_logic(JxEvaluation *evaluation, const JxExpr *expr, JxValue *result)
{
    for (guint i = 0; i < expr->operands->len; i++) {
        if (!evaluate(evaluation, jx_expr_operand(expr, i), result))
            return false;
        if (jx_value_truthy(*result) == (expr->kind == JX_EXPR_OR))
            break;
    }
    return true;
}

static bool evaluate_case(JxEvaluation *evaluation, const JxExpr *expr, JxValue *result)
{
    guint chosen = 0;
    for (; chosen + 1 < expr->operands->len; chosen += 2) {
        if (!evaluate(evaluation, jx_expr_operand(expr, chosen), result))
            return false;
        if (!jx_value_is_boolean(*result))
            return jx_fail(evaluation->error, JX_ERROR_INVALID,
                           "argument %u of case() must be true or false", chosen + 1);
        if (jx_value_truthy(*result))
            return evaluate(evaluation, jx_expr_operand(expr, chosen + 1), result);
    }
    return evaluate(evaluation, jx_expr_operand(expr, chosen), result);
}

/* For the kinds that need all of their operands. */
static bool apply(JxEvaluation *evaluation, const JxExpr *expr, JxValue *result)
{
    size_t count = expr->operands->len;
    g_autofree JxValue *values = g_new0(JxValue, MAX(count, 2));
    for (size_t i = 0; i < count; i++) {
        if (!evaluate(evaluation, jx_expr_operand(expr, i), &values[i]))
            return false;
    }
    if (expr->kind == JX_EXPR_CALL)
        return expr->function->call(evaluation, (JxOperands){values, count}, result);
    if (expr->kind == JX_EXPR_NOT)
        *result = jx_value_of(json_boolean(!jx_value_truthy(values[0])));
    else if (expr->kind == JX_EXPR_COMPARE)
        *result = jx_value_of(json_boolean(jx_value_compare(values[0], values[1]) & expr->orders));
    else
        *result = select_items(evaluation, values[0], count == 2 ? &values[1] : NULL);
    return true;
}

static bool evaluate(JxEvaluation *evaluation, const JxExpr *expr, JxValue *result)
{
    switch (expr->kind) {
    case JX_EXPR_LITERAL:
        *result = evaluation->scope->as_written && expr->spelled ? jx_value_of(expr->spelled)
                                                                 : expr->value;
        return true;
    case JX_EXPR_CONTEXT:
        *result = jx_value_of(look_up(evaluation, evaluation->scope->contexts, expr->value));
        return true;
    case JX_EXPR_AND:
    case JX_EXPR_OR:
        return evaluate_logic(evaluation, expr, result);
    default:
        if (expr->function && !expr->function->call)
            return evaluate_case(evaluation, expr, result);
        return apply(evaluation, expr, result);
    }
}

/* The caller owns result->json. */
static bool evaluate_whole(const JxExpr *expr, const JxExprScope *scope, JxValue *result,
                           GError **error)
{
    g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func(release);
    JxEvaluation evaluation = {scope, made, scope->max_text ? scope->max_text : DEFAULT_MAX_TEXT,
                               error};
    if (!evaluate(&evaluation, expr, result))
        return false;
    json_incref(result->json);
    return true;
}

json_t *jx_expr_evaluate(const JxExpr *expr, const JxExprScope *scope, GError **error)
{
    JxValue value = {0};
    if (!evaluate_whole(expr, scope, &value, error))
        return NULL;
    if (value.json)
        return value.json;
    g_autofree char *name = jx_value_string(value);
    return json_string(name);
}

bool jx_expr_test(const JxExpr *expr, const JxExprScope *scope, bool *truth, GError **error)
{
    JxValue value = {0};
    if (!evaluate_whole(expr, scope, &value, error))
        return false;
    *truth = jx_value_truthy(value);
    json_decref(value.json);
    return true;
}
