/* From an expression's text to its tree, by recursive descent. */
#include "expr/spelling.h"
#include "expr/syntax.h"
#include "yaml/number.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

#define BLANKS " \t\r\n\f\v"
#define WORD_ENDS BLANKS "()[],!<>=&|"

enum {
    /* Brackets add no level to the tree, but they do to the parser's stack. */
    MAX_NESTING = 4 * JX_EXPR_MAX_DEPTH,
    UNARY_LEVEL = 4,
};

/* By rising precedence; of two that start alike, the longer comes first. */
static const struct {
    const char *text;
    int level;
    JxExprKind kind;
    unsigned orders;
} operators[] = {
    {"||", 0, JX_EXPR_OR},
    {"&&", 1, JX_EXPR_AND},
    {"==", 2, JX_EXPR_COMPARE, JX_ORDER_EQUAL},
    {"!=", 2, JX_EXPR_COMPARE, JX_ORDER_LESS | JX_ORDER_GREATER | JX_ORDER_NONE},
    {"<=", 3, JX_EXPR_COMPARE, JX_ORDER_LESS | JX_ORDER_EQUAL},
    {">=", 3, JX_EXPR_COMPARE, JX_ORDER_GREATER | JX_ORDER_EQUAL},
    {"<", 3, JX_EXPR_COMPARE, JX_ORDER_LESS},
    {">", 3, JX_EXPR_COMPARE, JX_ORDER_GREATER},
};

typedef struct {
    const char *text;
    const char *at; /* never on a blank; after a failure, on the fault */
    int nesting;
    GError **error;
} Parser;

void jx_expr_free(JxExpr *expr)
{
    if (!expr)
        return;
    json_decref(expr->value.json);
    json_decref(expr->spelled);
    g_ptr_array_unref(expr->operands);
    g_free(expr);
}

static JxExpr *expr_new(const Parser *parser, JxExprKind kind, json_t *value)
{
    JxExpr *expr = g_new(JxExpr, 1);
    *expr = (JxExpr){
        .kind = kind,
        .offset = parser->at - parser->text,
        .height = 1,
        .value.json = value,
        .operands = g_ptr_array_new_with_free_func((GDestroyNotify)jx_expr_free),
    };
    return expr;
}

static void pass(Parser *parser, size_t length)
{
    parser->at += length;
    parser->at += strspn(parser->at, BLANKS);
}

static bool accept(Parser *parser, const char *symbol)
{
    if (strncmp(parser->at, symbol, strlen(symbol)) != 0)
        return false;
    pass(parser, strlen(symbol));
    return true;
}

static bool fail_expected(const Parser *parser, const char *expected)
{
    const char *at = parser->at;
    if (!*at)
        return jx_fail(parser->error, JX_ERROR_INVALID, "the expression ends where %s is expected",
                       expected);
    const char *hint = *at == '"'                    ? "; strings take single quotes"
                       : *at == '='                  ? "; compare with '=='"
                       : g_str_has_prefix(at, "${{") ? "; an expression cannot hold another ${{ }}"
                                                     : "";
    return jx_fail(parser->error, JX_ERROR_INVALID, "unexpected '%.*s' where %s is expected%s",
                   (int)MAX(strcspn(at, WORD_ENDS), 1), at, expected, hint);
}

static bool expect(Parser *parser, const char *symbol, const char *expected)
{
    return accept(parser, symbol) || fail_expected(parser, expected);
}

static bool fail_depth(const Parser *parser)
{
    return jx_fail(parser->error, JX_ERROR_INVALID,
                   "the expression is nested deeper than the limit of %d", JX_EXPR_MAX_DEPTH);
}

/* Takes over `operand`, which is NULL if it failed to parse. */
static bool add_operand(const Parser *parser, JxExpr *expr, JxExpr *operand)
{
    if (!operand)
        return false;
    if (operand->kind == expr->kind && (expr->kind == JX_EXPR_AND || expr->kind == JX_EXPR_OR)) {
        expr->height = MAX(expr->height, operand->height);
        while (operand->operands->len)
            g_ptr_array_add(expr->operands, g_ptr_array_steal_index(operand->operands, 0));
        jx_expr_free(operand);
        return true;
    }
    expr->height = MAX(expr->height, operand->height + 1);
    g_ptr_array_add(expr->operands, operand);
    return expr->height <= JX_EXPR_MAX_DEPTH || fail_depth(parser);
}

/* Puts a new node above *expr. */
static bool wrap(const Parser *parser, JxExpr **expr, JxExprKind kind)
{
    JxExpr *operand = *expr;
    *expr = expr_new(parser, kind, NULL);
    return add_operand(parser, *expr, operand);
}

/* The length of the name at the cursor, or 0 if what stands there is none. */
static size_t name_length(const Parser *parser)
{
    const char *at = parser->at;
    /* strspn() would build a table for each name. */
    size_t length = 0;
    while (g_ascii_isalnum(at[length]) || at[length] == '_' || at[length] == '-')
        length++;
    bool valid = (g_ascii_isalpha(*at) || *at == '_') && strchr(WORD_ENDS ".", at[length]);
    return valid ? length : 0;
}

static JxExpr *parse_string(Parser *parser)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char *at = parser->at + 1;
    for (; *at != '\'' || *++at == '\''; at++) {
        if (!*at) {
            jx_fail(parser->error, JX_ERROR_INVALID, "this string has no closing quote");
            return NULL;
        }
        g_string_append_c(text, *at);
    }
    JxExpr *expr = expr_new(parser, JX_EXPR_LITERAL, json_string(text->str));
    pass(parser, at - parser->at);
    return expr;
}

static JxExpr *number_new(const Parser *parser, double number)
{
    JxExpr *expr = expr_new(parser, JX_EXPR_LITERAL, jx_json_number(number));
    expr->value.beyond = number;
    return expr;
}

static JxExpr *parse_number(Parser *parser)
{
    json_auto_t *word = json_stringn(parser->at, strcspn(parser->at, WORD_ENDS));
    double number = jx_expr_to_number(word);
    if (!json_string_length(word) || isnan(number)) {
        fail_expected(parser, "a value");
        return NULL;
    }
    JxExpr *expr = number_new(parser, number);
    expr->spelled = jx_spelling_keep(json_incref(expr->value.json), json_string_value(word));
    pass(parser, json_string_length(word));
    return expr;
}

static JxExpr *parse_level(Parser *parser, int level);

static bool check_argument_count(const Parser *parser, const JxExpr *call)
{
    const JxFunction *function = call->function;
    size_t count = call->operands->len;
    if (count < function->least || count > function->most) {
        bool few = count < function->least;
        size_t bound = few ? function->least : function->most;
        const char *side = few ? "at least " : "at most ";
        return jx_fail(parser->error, JX_ERROR_INVALID, "%s() takes %s%zu argument%s, not %zu",
                       function->name, function->least == function->most ? "" : side, bound,
                       jx_plural(bound), count);
    }
    return function->call || count % 2 == 1 ||
           jx_fail(parser->error, JX_ERROR_INVALID,
                   "case() takes pairs of a condition and a value, and then a default");
}

static JxExpr *parse_call(Parser *parser, const char *name)
{
    g_autoptr(JxExpr) call = expr_new(parser, JX_EXPR_CALL, NULL);
    call->function = jx_function_find(name, parser->error);
    if (!call->function)
        return NULL;
    pass(parser, strlen(name));
    pass(parser, 1);
    if (!accept(parser, ")")) {
        do {
            if (!add_operand(parser, call, parse_level(parser, 0)))
                return NULL;
        } while (accept(parser, ","));
        if (!expect(parser, ")", "',' or ')'"))
            return NULL;
    }
    if (check_argument_count(parser, call))
        return g_steal_pointer(&call);
    parser->at = parser->text + call->offset;
    return NULL;
}

static JxExpr *parse_name(Parser *parser, size_t length)
{
    g_autofree char *name = g_strndup(parser->at, length);
    const char *after = parser->at + length;
    if (after[strspn(after, BLANKS)] == '(')
        return parse_call(parser, name);
    JxExpr *expr;
    if (g_str_equal(name, "null"))
        expr = expr_new(parser, JX_EXPR_LITERAL, json_null());
    else if (g_str_equal(name, "true") || g_str_equal(name, "false"))
        expr = expr_new(parser, JX_EXPR_LITERAL, json_boolean(*name == 't'));
    else if (g_str_equal(name, "NaN") || g_str_equal(name, "Infinity"))
        expr = number_new(parser, *name == 'N' ? NAN : INFINITY);
    else
        expr = expr_new(parser, JX_EXPR_CONTEXT, json_string(name));
    pass(parser, length);
    return expr;
}

/* After a '.' or a '['. */
static bool parse_index(Parser *parser, JxExpr **expr, bool bracket)
{
    if (accept(parser, "*"))
        return wrap(parser, expr, JX_EXPR_FILTER);
    if (!wrap(parser, expr, JX_EXPR_INDEX))
        return false;
    if (bracket)
        return add_operand(parser, *expr, parse_level(parser, 0));
    size_t length = name_length(parser);
    if (!length)
        return fail_expected(parser, "a property's name");
    JxExpr *key = expr_new(parser, JX_EXPR_LITERAL, json_stringn(parser->at, length));
    pass(parser, length);
    return add_operand(parser, *expr, key);
}

static JxExpr *parse_postfix(Parser *parser)
{
    g_autoptr(JxExpr) expr = NULL;
    size_t length = name_length(parser);
    if (accept(parser, "(")) {
        expr = parse_level(parser, 0);
        if (!expr || !expect(parser, ")", "an operator or ')'"))
            return NULL;
    } else if (length) {
        expr = parse_name(parser, length);
        if (!expr || expr->kind == JX_EXPR_LITERAL)
            return g_steal_pointer(&expr);
    } else {
        return *parser->at == '\'' ? parse_string(parser) : parse_number(parser);
    }
    for (;;) {
        bool bracket = accept(parser, "[");
        if (!bracket && !accept(parser, "."))
            return g_steal_pointer(&expr);
        if (!parse_index(parser, &expr, bracket) || (bracket && !expect(parser, "]", "']'")))
            return NULL;
    }
}

static JxExpr *parse_unary(Parser *parser)
{
    if (parser->nesting == MAX_NESTING) {
        fail_depth(parser);
        return NULL;
    }
    parser->nesting++;
    JxExpr *expr;
    if (accept(parser, "!")) {
        expr = parse_unary(parser);
        if (expr && !wrap(parser, &expr, JX_EXPR_NOT))
            g_clear_pointer(&expr, jx_expr_free);
    } else {
        expr = parse_postfix(parser);
    }
    parser->nesting--;
    return expr;
}

static JxExpr *parse_level(Parser *parser, int level)
{
    if (level == UNARY_LEVEL)
        return parse_unary(parser);
    g_autoptr(JxExpr) expr = parse_level(parser, level + 1);
    for (size_t i = 0; expr && i < G_N_ELEMENTS(operators);) {
        if (operators[i].level != level || !accept(parser, operators[i].text)) {
            i++;
            continue;
        }
        JxExprKind kind = operators[i].kind;
        bool extends = expr->kind == kind && kind != JX_EXPR_COMPARE;
        if ((!extends && !wrap(parser, &expr, kind)) ||
            !add_operand(parser, expr, parse_level(parser, level + 1)))
            return NULL;
        expr->orders = operators[i].orders;
        i = 0;
    }
    return g_steal_pointer(&expr);
}

static JxExpr *parse_all(Parser *parser)
{
    pass(parser, 0);
    if (!*parser->at)
        return expr_new(parser, JX_EXPR_LITERAL, json_null());
    JxExpr *expr = parse_level(parser, 0);
    if (expr && *parser->at) {
        fail_expected(parser, "an operator or the end");
        g_clear_pointer(&expr, jx_expr_free);
    }
    return expr;
}

JxExpr *jx_expr_parse(const char *text, size_t length, size_t *fault, GError **error)
{
    g_autofree char *copy = g_strndup(text, length);
    Parser parser = {.text = copy, .at = copy, .error = error};
    JxExpr *expr = NULL;
    if (!g_utf8_validate(copy, -1, NULL))
        jx_fail(error, JX_ERROR_INVALID, "the expression is not UTF-8 text");
    else if (g_utf8_strlen(copy, -1) > JX_EXPR_MAX_LENGTH)
        jx_fail(error, JX_ERROR_INVALID, "the expression is longer than the limit of %d characters",
                JX_EXPR_MAX_LENGTH);
    else
        expr = parse_all(&parser);
    if (!expr && fault)
        *fault = parser.at - copy;
    return expr;
}
