#include "expr/value.h"

#include "base/text.h"
#include "expr/spelling.h"
#include "yaml/number.h"

#include <math.h>
#include <string.h>

JxValue jx_value_of(const json_t *json)
{
    return (JxValue){.json = json ? (json_t *)json : json_null()};
}

bool jx_value_is_primitive(JxValue value)
{
    return !json_is_array(value.json) && !json_is_object(value.json);
}

static bool is_string(JxValue value)
{
    return json_is_string(value.json) && !jx_spelling_meaning(value.json);
}

bool jx_value_is_boolean(JxValue value)
{
    const char *meaning = jx_spelling_meaning(value.json);
    return meaning ? g_ascii_isalpha(*meaning) : json_is_boolean(value.json);
}

bool jx_value_truthy(JxValue value)
{
    if (is_string(value))
        return json_string_length(value.json) > 0;
    if (!jx_value_is_primitive(value))
        return true;
    double number = jx_value_number(value);
    return number != 0 && !isnan(number);
}

static double string_to_number(const char *text)
{
    g_autofree char *bare = g_strstrip(g_strdup(text));
    double number = 0;
    if (!*bare || jx_parse_number(bare, &number))
        return number;
    if (g_str_equal(bare + (*bare == '-' || *bare == '+'), "Infinity"))
        return *bare == '-' ? -INFINITY : INFINITY;
    return NAN;
}

double jx_value_number(JxValue value)
{
    if (!value.json)
        return value.beyond;
    const char *meaning = jx_spelling_meaning(value.json);
    if (meaning)
        return jx_value_is_boolean(value) ? g_str_equal(meaning, "true")
                                          : string_to_number(meaning);
    if (json_is_string(value.json))
        return string_to_number(json_string_value(value.json));
    if (json_is_true(value.json))
        return 1;
    return jx_value_is_primitive(value) ? json_number_value(value.json) : NAN;
}

static char *number_to_string(double number)
{
    if (isnan(number))
        return g_strdup("NaN");
    if (isinf(number))
        return g_strdup(number < 0 ? "-Infinity" : "Infinity");
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    /* Adding zero turns -0 into 0. */
    return g_strdup(g_ascii_formatd(text, sizeof text, "%.15G", number + 0.0));
}

char *jx_value_string(JxValue value)
{
    switch (value.json ? json_typeof(value.json) : JSON_REAL) {
    case JSON_STRING:
        return g_strdup(json_string_value(value.json));
    case JSON_INTEGER:
        return g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value.json));
    case JSON_REAL:
        return number_to_string(jx_value_number(value));
    case JSON_TRUE:
        return g_strdup("true");
    case JSON_FALSE:
        return g_strdup("false");
    case JSON_ARRAY:
        return g_strdup("Array");
    case JSON_OBJECT:
        return g_strdup("Object");
    default:
        return g_strdup("");
    }
}

char *jx_value_pasted(JxValue value, const JxExprScope *scope)
{
    bool as_json = scope->as_written && !jx_value_is_primitive(value);
    return as_json ? jx_value_to_compact_json_text(value) : jx_value_string(value);
}

/* One character for one, and never from outside ASCII into it: the dotless i is not an I. */
static gunichar fold(gunichar character)
{
    if (character < 0x80)
        return (gunichar)g_ascii_toupper((char)character);
    gunichar upper = g_unichar_toupper(character);
    return upper < 0x80 ? character : upper;
}

char *jx_value_folded(JxValue value)
{
    g_autofree char *text = jx_value_string(value);
    GString *folded = g_string_new(NULL);
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        g_string_append_unichar(folded, fold(g_utf8_get_char(at)));
    return g_string_free(folded, FALSE);
}

static JxOrder order_of(double left, double right)
{
    if (left == right)
        return JX_ORDER_EQUAL;
    if (left < right)
        return JX_ORDER_LESS;
    return left > right ? JX_ORDER_GREATER : JX_ORDER_NONE;
}

static JxOrder compare_strings(const char *left, const char *right)
{
    for (;; left = g_utf8_next_char(left), right = g_utf8_next_char(right)) {
        JxOrder order = order_of(fold(g_utf8_get_char(left)), fold(g_utf8_get_char(right)));
        if (order != JX_ORDER_EQUAL || !*left)
            return order;
    }
}

JxOrder jx_value_compare(JxValue left, JxValue right)
{
    if (is_string(left) && is_string(right))
        return compare_strings(json_string_value(left.json), json_string_value(right.json));
    if (!jx_value_is_primitive(left) && left.json == right.json)
        return JX_ORDER_EQUAL;
    return order_of(jx_value_number(left), jx_value_number(right));
}

bool jx_expr_truthy(const json_t *value)
{
    return jx_value_truthy(jx_value_of(value));
}

bool jx_expr_equal(const json_t *left, const json_t *right)
{
    return jx_value_compare(jx_value_of(left), jx_value_of(right)) == JX_ORDER_EQUAL;
}

char *jx_expr_to_string(const json_t *value)
{
    return jx_value_string(jx_value_of(value));
}

char *jx_expr_paste(const json_t *value, const JxExprScope *scope)
{
    return jx_value_pasted(jx_value_of(value), scope);
}

double jx_expr_to_number(const json_t *value)
{
    return jx_value_number(jx_value_of(value));
}

json_t *jx_expr_member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    if (value)
        return value;
    const char *name;
    json_object_foreach((json_t *)object, name, value) {
        if (compare_strings(name, key) == JX_ORDER_EQUAL)
            return value;
    }
    return NULL;
}

char *jx_expr_suggest_member(const json_t *object, const char *key)
{
    enum {
        MOST_CANDIDATES = 100
    };
    const char *candidates[MOST_CANDIDATES + 1] = {NULL};
    void *entry = json_object_iter((json_t *)object);
    for (size_t i = 0; entry && i < MOST_CANDIDATES; i++) {
        candidates[i] = json_object_iter_key(entry);
        entry = json_object_iter_next((json_t *)object, entry);
    }
    return jx_suggestion(key, candidates);
}
