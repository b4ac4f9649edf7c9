/* The language's functions, from contains() to cancelled(). */
#include "base/text.h"
#include "expr/syntax.h"

#include <string.h>

enum {
    MANY = 255
};

static bool give_boolean(bool truth, JxValue *result)
{
    *result = jx_value_of(json_boolean(truth));
    return true;
}

/* NULL stands for a text that was given up as too long. */
static bool give_text(JxEvaluation *evaluation, const char *text, JxValue *result)
{
    if (!text || strlen(text) > evaluation->text_left)
        return jx_fail(evaluation->error, JX_ERROR_INVALID,
                       "the expression builds more text than the limit allows");
    evaluation->text_left -= strlen(text);
    *result = jx_evaluation_keep(evaluation, json_string(text));
    return true;
}

static void append_value(const JxEvaluation *evaluation, GString *text, JxValue value)
{
    g_autofree char *part = jx_value_pasted(value, evaluation->scope);
    g_string_append(text, part);
}

static bool match_text(JxOperands arguments, gboolean (*matches)(const char *, const char *),
                       JxValue *result)
{
    JxValue whole = arguments.values[0], part = arguments.values[1];
    if (!jx_value_is_primitive(whole) || !jx_value_is_primitive(part))
        return give_boolean(false, result);
    g_autofree char *whole_text = jx_value_folded(whole);
    g_autofree char *part_text = jx_value_folded(part);
    return give_boolean(matches(whole_text, part_text), result);
}

static gboolean has_part(const char *whole, const char *part)
{
    return strstr(whole, part) != NULL;
}

static bool call_contains(JxEvaluation *evaluation, JxOperands arguments, JxValue *result)
{
    size_t index;
    const json_t *item;
    json_array_foreach(arguments.values[0].json, index, item) {
        if (jx_value_compare(jx_value_of(item), arguments.values[1]) == JX_ORDER_EQUAL)
            return give_boolean(true, result);
    }
    return match_text(arguments, has_part, result);
}

static bool call_starts_with(JxEvaluation *evaluation, JxOperands arguments, JxValue *result)
{
    return match_text(arguments, g_str_has_prefix, result);
}

static bool call_ends_with(JxEvaluation *evaluation, JxOperands arguments, JxValue *result)
{
    return match_text(arguments, g_str_has_suffix, result);
}

static bool call_format(JxEvaluation *evaluation, JxOperands arguments, JxValue *result)
{
    g_autofree char *format = jx_value_string(arguments.values[0]);
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *at = format; *at && text->len <= evaluation->text_left; at++) {
        if ((*at != '{' && *at != '}') || at[1] == *at) {
            at += *at == '{' || *at == '}';
            g_string_append_c(text, *at);
            continue;
        }
        size_t digits = strspn(at + 1, G_CSET_DIGITS);
        if (*at == '}' || !digits || at[1 + digits] != '}')
            return jx_fail(evaluation->error, JX_ERROR_INVALID,
                           "format() has a stray '%c' in its first argument; write {0}, {1} and so "
                           "on, or double the brace",
                           *at);
        guint64 index = g_ascii_strtoull(at + 1, NULL, 10);
        if (index >= arguments.count - 1)
            return jx_fail(evaluation->error, JX_ERROR_INVALID, "format() has no argument for %.*s",
                           (int)digits + 2, at);
        append_value(evaluation, text, arguments.values[index + 1]);
        at += digits + 1;
    }
    return give_text(evaluation, text->str, result);
}

static bool call_join(JxEvaluation *evaluation, JxOperands arguments, JxValue *result)
{
    JxValue items = arguments.values[0];
    bool given = arguments.count == 2 && jx_value_is_primitive(arguments.values[1]);
    g_autofree char *separator = given ? jx_value_string(arguments.values[1]) : g_strdup(",");
    g_autoptr(GString) text = g_string_new(NULL);
    if (jx_value_is_primitive(items))
        append_value(evaluation, text, items);
    for (size_t i = 0; i < json_array_size(items.json) && text->len <= evaluation->text_left; i++) {
        g_string_append(text, i ? separator : "");
        append_value(evaluation, text, jx_value_of(json_array_get(items.json, i)));
    }
    return give_text(evaluation, text->str, result);
}

static bool call_to_json(JxEvaluation *evaluation, JxOperands arguments, JxValue *result)
{
    g_autofree char *text = jx_value_to_json_text(arguments.values[0], evaluation->text_left);
    return give_text(evaluation, text, result);
}

static bool call_from_json(JxEvaluation *evaluation, JxOperands arguments, JxValue *result)
{
    g_autofree char *text = jx_value_string(arguments.values[0]);
    /* What it builds is charged as its text. */
    if (!give_text(evaluation, text, result))
        return false;
    json_t *value = jx_value_from_json_text(text, evaluation->scope->as_written, evaluation->error);
    if (value)
        *result = jx_evaluation_keep(evaluation, value);
    return value != NULL;
}

static bool call_hash_files(JxEvaluation *evaluation, JxOperands arguments, JxValue *result)
{
    const JxExprScope *scope = evaluation->scope;
    if (!scope->hash_files)
        return jx_fail(evaluation->error, JX_ERROR_INVALID, "hashFiles() has no workspace here");
    g_auto(GStrv) patterns = g_new0(char *, arguments.count + 1);
    for (size_t i = 0; i < arguments.count; i++)
        patterns[i] = jx_value_string(arguments.values[i]);
    g_autofree char *digest =
        scope->hash_files((const char *const *)patterns, scope->data, evaluation->error);
    return digest && give_text(evaluation, digest, result);
}

static bool call_always(JxEvaluation *evaluation, JxOperands arguments, JxValue *result)
{
    return give_boolean(true, result);
}

/* In a job's `if`, success() and failure() may name some of its needs, and then look only at those.
 */
static size_t count_needs(const JxEvaluation *evaluation, JxOperands jobs, const char *result)
{
    const json_t *needs = jx_expr_member(evaluation->scope->contexts, "needs");
    size_t count = 0;
    for (size_t i = 0; i < jobs.count; i++) {
        g_autofree char *id = jx_value_string(jobs.values[i]);
        const json_t *own = json_object_get(jx_expr_member(needs, id), "result");
        count += g_strcmp0(json_string_value(own), result) == 0;
    }
    return count;
}

static bool call_success(JxEvaluation *evaluation, JxOperands arguments, JxValue *result)
{
    const JxExprScope *scope = evaluation->scope;
    bool of_named = count_needs(evaluation, arguments, "success") == arguments.count;
    return give_boolean(arguments.count ? of_named && !scope->cancelled : scope->success, result);
}

static bool call_failure(JxEvaluation *evaluation, JxOperands arguments, JxValue *result)
{
    bool of_named = count_needs(evaluation, arguments, "failure") > 0;
    return give_boolean(arguments.count ? of_named : evaluation->scope->failure, result);
}

static bool call_cancelled(JxEvaluation *evaluation, JxOperands arguments, JxValue *result)
{
    return give_boolean(evaluation->scope->cancelled, result);
}

static const JxFunction functions[] = {
    {"contains", 2, 2, call_contains},
    {"startsWith", 2, 2, call_starts_with},
    {"endsWith", 2, 2, call_ends_with},
    {"format", 1, MANY, call_format},
    {"join", 1, 2, call_join},
    {"toJSON", 1, 1, call_to_json},
    {"fromJSON", 1, 1, call_from_json},
    {"case", 3, MANY, NULL},
    {"hashFiles", 1, MANY, call_hash_files, JX_FUNCTION_FILES},
    {"always", 0, 0, call_always, JX_FUNCTION_STATUS},
    {"success", 0, MANY, call_success, JX_FUNCTION_STATUS},
    {"failure", 0, MANY, call_failure, JX_FUNCTION_STATUS},
    {"cancelled", 0, 0, call_cancelled, JX_FUNCTION_STATUS},
};

const JxFunction *jx_function_find(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(functions) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        if (g_ascii_strcasecmp(name, functions[i].name) == 0)
            return &functions[i];
        names[i] = functions[i].name;
    }
    g_autofree char *suggestion = jx_suggestion(name, names);
    jx_fail(error, JX_ERROR_INVALID, "unknown function '%s'%s", name, suggestion);
    return NULL;
}
