#include "expr/template.h"

#include "expr/spelling.h"

#include <math.h>
#include <string.h>

#define OPEN "${{"
#define CLOSE "}}"
#define BLANKS " \t\r\n"

enum {
    MAX_EXPANDED_BYTES = 10 << 20
};

/* One expression in a scalar. */
typedef struct {
    size_t start, end; /* with its braces */
    size_t inside;     /* where its own text starts */
    JxExpr *expr;
} Piece;

static void piece_clear(void *piece)
{
    jx_expr_free(((Piece *)piece)->expr);
}

static const char *find_close(const char *at)
{
    for (bool quoted = false; *at; at++) {
        quoted ^= *at == '\'';
        if (!quoted && at[0] == '}' && at[1] == '}')
            return at;
    }
    return NULL;
}

static bool add_piece(GArray *pieces, const char *text, Piece piece, size_t length, size_t *fault,
                      GError **error)
{
    piece.expr = jx_expr_parse(text + piece.inside, length, fault, error);
    if (!piece.expr) {
        *fault += piece.inside;
        return false;
    }
    g_array_append_val(pieces, piece);
    return true;
}

/* The expressions of a string. In a condition, text with no braces at all is one. */
static GArray *split(const char *text, bool condition, size_t *fault, GError **error)
{
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    g_array_set_clear_func(pieces, piece_clear);
    const char *open = strstr(text, OPEN);
    size_t length = strlen(text);
    if (!open && condition && !add_piece(pieces, text, (Piece){0, length}, length, fault, error))
        return NULL;
    while (open) {
        const char *inside = open + strlen(OPEN), *close = find_close(inside);
        if (!close || inside + strspn(inside, BLANKS) == close) {
            *fault = open - text;
            jx_fail(error, JX_ERROR_INVALID,
                    close
                        ? "there is no expression inside this ${{ }}"
                        : "this ${{ has no closing }}, or a string inside it has no closing quote");
            return NULL;
        }
        Piece piece = {open - text, close + strlen(CLOSE) - text, inside - text};
        if (!add_piece(pieces, text, piece, close - inside, fault, error))
            return NULL;
        open = strstr(text + piece.end, OPEN);
    }
    return g_steal_pointer(&pieces);
}

static GArray *split_node(const JxYaml *node, bool condition, GError **error)
{
    size_t fault = 0;
    GArray *pieces = split(node->text, condition, &fault, error);
    if (!pieces)
        jx_prefix_position(error, jx_yaml_position_in(node, fault));
    return pieces;
}

/* The expression that is all of the text, or NULL. */
static const Piece *lone_piece(const GArray *pieces, const char *text)
{
    const Piece *piece = pieces->len == 1 ? &g_array_index(pieces, Piece, 0) : NULL;
    return piece && piece->start == 0 && !text[piece->end] ? piece : NULL;
}

static json_t *evaluate_piece(const JxYaml *node, const Piece *piece, const JxExprScope *scope,
                              GError **error)
{
    json_t *value = jx_expr_evaluate(piece->expr, scope, error);
    if (!value)
        jx_prefix_position(error, jx_yaml_position_in(node, piece->start));
    return value;
}

static json_t *join_pieces(const JxYaml *node, const GArray *pieces, const JxExprScope *scope,
                           GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    size_t done = 0;
    for (guint i = 0; i < pieces->len; i++) {
        const Piece *piece = &g_array_index(pieces, Piece, i);
        json_auto_t *value = evaluate_piece(node, piece, scope, error);
        if (!value)
            return NULL;
        g_autofree char *part = jx_expr_paste(value, scope);
        g_string_append_len(text, node->text + done, (gssize)(piece->start - done));
        g_string_append(text, part);
        done = piece->end;
        if (text->len > MAX_EXPANDED_BYTES) {
            jx_fail_at(error, node->at, "this expands to more than the limit of %d MiB",
                       MAX_EXPANDED_BYTES >> 20);
            return NULL;
        }
    }
    g_string_append(text, node->text + done);
    return json_stringn(text->str, text->len);
}

static json_t *expand_string(const JxYaml *node, const JxExprScope *scope, GError **error)
{
    g_autoptr(GArray) pieces = split_node(node, false, error);
    if (!pieces)
        return NULL;
    const Piece *lone = lone_piece(pieces, node->text);
    return lone ? evaluate_piece(node, lone, scope, error)
                : join_pieces(node, pieces, scope, error);
}

static json_t *expand_list(const JxYaml *node, const JxExprScope *scope, GError **error)
{
    json_auto_t *list = json_array();
    for (size_t i = 0; i < node->count; i++) {
        json_auto_t *item = jx_template_expand(node->items[i], scope, error);
        if (!item)
            return NULL;
        if (json_is_array(item) && node->items[i]->text)
            json_array_extend(list, item);
        else
            json_array_append(list, item);
    }
    return json_incref(list);
}

/* GitHub's `${{ insert }}: MAP` adds the entries of another map. */
static bool is_insert(const JxYaml *key)
{
    if (!g_str_has_prefix(key->text, OPEN))
        return false;
    g_autofree char *inside = g_strchug(g_strdup(key->text + strlen(OPEN)));
    return g_str_has_prefix(inside, "insert") &&
           g_str_equal(g_strchug(inside + strlen("insert")), CLOSE);
}

static json_t *expand_map(const JxYaml *node, const JxExprScope *scope, GError **error)
{
    json_auto_t *map = json_object();
    for (size_t i = 0; i < node->count; i++) {
        const JxYaml *key = node->keys[i];
        json_auto_t *value = jx_template_expand(node->items[i], scope, error);
        if (!value)
            return NULL;
        if (is_insert(key)) {
            if (json_object_update(map, value) == 0)
                continue;
            jx_fail_at(error, node->items[i]->at, "${{ insert }} needs a map");
            return NULL;
        }
        g_autofree char *name = jx_template_is_dynamic(key) ? jx_template_string(key, scope, error)
                                                            : g_strdup(key->text);
        if (!name)
            return NULL;
        json_object_set(map, name, value);
    }
    return json_incref(map);
}

bool jx_template_is_dynamic(const JxYaml *node)
{
    if (!node)
        return false;
    for (size_t i = 0; i < node->count; i++) {
        if (jx_template_is_dynamic(node->items[i]) ||
            (node->keys && jx_template_is_dynamic(node->keys[i])))
            return true;
    }
    return node->text && strstr(node->text, OPEN);
}

json_t *jx_template_expand(const JxYaml *node, const JxExprScope *scope, GError **error)
{
    if (jx_yaml_is(node, JX_YAML_LIST))
        return expand_list(node, scope, error);
    if (jx_yaml_is(node, JX_YAML_MAP))
        return expand_map(node, scope, error);
    if (jx_template_is_dynamic(node))
        return expand_string(node, scope, error);
    json_t *value = jx_yaml_to_json(node);
    return node && scope->as_written ? jx_spelling_keep(value, node->text) : value;
}

static char *scalar_to_string(const json_t *value, const JxYaml *node, GError **error)
{
    if (!json_is_array(value) && !json_is_object(value))
        return jx_expr_to_string(value);
    jx_fail_at(error, node->at, "this gives %s where a string is needed; use toJSON() or join()",
               json_is_array(value) ? "a list" : "a map");
    return NULL;
}

char *jx_template_string(const JxYaml *node, const JxExprScope *scope, GError **error)
{
    json_auto_t *value = jx_template_expand(node, scope, error);
    return value ? scalar_to_string(value, node, error) : NULL;
}

json_t *jx_template_string_map(const JxYaml *node, const JxExprScope *scope, GError **error)
{
    json_auto_t *map = jx_template_expand(node, scope, error);
    if (!map)
        return NULL;
    if (!json_is_object(map) && !json_is_null(map)) {
        jx_fail_at(error, node->at, "this must give a map of names to values");
        return NULL;
    }
    json_auto_t *strings = json_object();
    const char *name;
    const json_t *value;
    json_object_foreach(map, name, value) {
        const JxYaml *source = jx_yaml_get(node, name);
        g_autofree char *text = scalar_to_string(value, source ? source : node, error);
        if (!text)
            return NULL;
        json_object_set_new(strings, name, json_string(text));
    }
    return json_incref(strings);
}

bool jx_template_boolean(const JxYaml *node, const JxExprScope *scope, bool *value, GError **error)
{
    g_autofree char *text = jx_template_string(node, scope, error);
    if (!text || !*text)
        return text != NULL;
    bool truth = g_ascii_strcasecmp(text, "true") == 0;
    if (!truth && g_ascii_strcasecmp(text, "false") != 0)
        return jx_fail_at(error, node->at, "this must give true or false, not '%s'", text);
    *value = truth;
    return true;
}

bool jx_template_number(const JxYaml *node, const JxExprScope *scope, double *value, GError **error)
{
    g_autofree char *text = jx_template_string(node, scope, error);
    if (!text || !*text)
        return text != NULL;
    json_auto_t *string = json_string(text);
    double number = jx_expr_to_number(string);
    if (!isfinite(number))
        return jx_fail_at(error, node->at, "this must give a number, not '%s'", text);
    *value = number;
    return true;
}

void jx_template_each_paste(const JxYaml *node, const JxExprScope *scope, JxPasteVisitor visit,
                            void *data)
{
    for (size_t i = 0; node && i < node->count; i++) {
        jx_template_each_paste(node->keys ? node->keys[i] : NULL, scope, visit, data);
        jx_template_each_paste(node->items[i], scope, visit, data);
    }
    size_t fault = 0;
    g_autoptr(GArray) pieces = node && node->text ? split(node->text, false, &fault, NULL) : NULL;
    for (guint i = 0; pieces && i < pieces->len; i++) {
        const Piece *piece = &g_array_index(pieces, Piece, i);
        json_auto_t *value = jx_expr_evaluate(piece->expr, scope, NULL);
        g_autofree char *text = value ? jx_expr_paste(value, scope) : NULL;
        if (text)
            visit(text, node, piece->start, data);
    }
}

static bool is_blank(const JxYaml *node)
{
    const char *text = jx_yaml_text(node);
    return !text || !text[strspn(text, BLANKS)];
}

static bool calls_status(const GArray *pieces)
{
    for (guint i = 0; i < pieces->len; i++) {
        if (jx_expr_calls_status(g_array_index(pieces, Piece, i).expr))
            return true;
    }
    return false;
}

bool jx_condition_calls_status(const JxYaml *node)
{
    g_autoptr(GArray) pieces = is_blank(node) ? NULL : split_node(node, true, NULL);
    return pieces && calls_status(pieces);
}

bool jx_condition_test(const JxYaml *node, const JxExprScope *scope, bool *truth, GError **error)
{
    *truth = scope->success;
    if (is_blank(node))
        return true;
    if (node->kind == JX_YAML_BOOLEAN) {
        *truth = scope->success && node->boolean;
        return true;
    }
    g_autoptr(GArray) pieces = split_node(node, true, error);
    if (!pieces || (!scope->success && !calls_status(pieces)))
        return pieces != NULL;
    const Piece *lone = lone_piece(pieces, node->text);
    if (lone)
        return jx_expr_test(lone->expr, scope, truth, error) || jx_prefix_position(error, node->at);
    json_auto_t *text = join_pieces(node, pieces, scope, error);
    *truth = jx_expr_truthy(text);
    return text != NULL;
}

typedef struct {
    const JxTemplateCheck *check;
    const JxYaml *scalar;
    size_t inside;
} Visit;

static void visit_path(const char *const *path, size_t offset, void *data)
{
    const Visit *visit = data;
    JxContextUse reference = {path, visit->scalar, visit->inside + offset};
    visit->check->reference(&reference, visit->check->data);
}

static bool report(const JxTemplateCheck *check, const JxYaml *node, size_t offset,
                   const GError *error)
{
    if (check->problems)
        jx_problems_add_in(check->problems, JX_PROBLEM_ERROR, node, offset, "%s", error->message);
    return false;
}

static bool check_scalar(const JxYaml *node, bool condition, const JxTemplateCheck *check)
{
    g_autoptr(GError) error = NULL;
    size_t fault = 0;
    g_autoptr(GArray) pieces = split(node->text, condition, &fault, &error);
    if (!pieces)
        return report(check, node, fault, error);
    bool valid = true;
    for (guint i = 0; i < pieces->len; i++) {
        const Piece *piece = &g_array_index(pieces, Piece, i);
        if (check->names && !jx_expr_check(piece->expr, check->names, &fault, &error)) {
            valid = report(check, node, piece->inside + fault, error);
            g_clear_error(&error);
        } else if (check->reference) {
            jx_expr_each_path(piece->expr, visit_path, &(Visit){check, node, piece->inside});
        }
    }
    if (condition && check->problems && !lone_piece(pieces, node->text))
        jx_problems_add(check->problems, check->text_in_condition, node->at,
                        "text around ${{ }} (even a final newline) makes this condition a string, "
                        "which counts as true; leave out the ${{ }}");
    return valid;
}

bool jx_template_check(const JxYaml *node, const JxTemplateCheck *check)
{
    if (!node)
        return true;
    if (node->text)
        return !jx_template_is_dynamic(node) || check_scalar(node, false, check);
    bool valid = true;
    for (size_t i = 0; i < node->count; i++) {
        if (node->keys && !is_insert(node->keys[i]))
            valid &= jx_template_check(node->keys[i], check);
        valid &= jx_template_check(node->items[i], check);
    }
    return valid;
}

bool jx_condition_check(const JxYaml *node, const JxTemplateCheck *check)
{
    if (node && !node->text) {
        if (check->problems)
            jx_problems_error(check->problems, node, "a condition cannot be %s",
                              jx_yaml_kind_name(node->kind));
        return false;
    }
    return is_blank(node) || node->kind == JX_YAML_BOOLEAN || check_scalar(node, true, check);
}
