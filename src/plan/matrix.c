#include "plan/matrix.h"

#include "expr/expr.h"

#include <string.h>

enum {
    /* Combinations that are looked at before `exclude` has thinned them out. */
    MAX_PRODUCT = 100000,
    /* Combinations times entries of `include` and `exclude`. */
    MAX_COMPARISONS = 10000000,
    MAX_NAME_LENGTH = 100,
};

/* How a value in an entry of `include` or `exclude` is compared with a leg's. */
typedef enum {
    EQUAL,        /* by ==, as on GitHub */
    SAME_VERSION, /* by ==, except that 3.10 is not 3.1 */
    SAME_TEXT,
} Comparison;

typedef struct {
    bool as_written;
    json_t *lists; /* the matrix without include and exclude */
    const json_t *include, *exclude;
    size_t product, limit;
    json_t *legs;
    JxMatrixFault fault;
} Expansion;

static bool looks_like_version(const char *text)
{
    return strchr(text, '.') && !text[strspn(text, G_CSET_DIGITS ".")];
}

static bool is_equal(const json_t *pattern, const json_t *value, Comparison comparison)
{
    bool equal = jx_expr_equal(pattern, value);
    if (!equal || comparison == EQUAL)
        return equal;
    g_autofree char *wanted = jx_expr_to_string(pattern), *found = jx_expr_to_string(value);
    return g_str_equal(wanted, found) ||
           (comparison == SAME_VERSION &&
            !(looks_like_version(wanted) && looks_like_version(found)));
}

/* Leaf by leaf: what the pattern does not mention may be anything. */
static bool matches(const json_t *pattern, const json_t *value, Comparison comparison)
{
    const char *key;
    size_t index;
    json_t *part;
    if (json_is_object(pattern)) {
        json_object_foreach((json_t *)pattern, key, part) {
            if (!matches(part, jx_expr_member(value, key), comparison))
                return false;
        }
        return true;
    }
    if (json_is_array(pattern)) {
        json_array_foreach(pattern, index, part) {
            if (!matches(part, json_array_get(value, index), comparison))
                return false;
        }
        return true;
    }
    return is_equal(pattern, value, comparison);
}

/* In a batch, an entry means the values that are written as its own are. Only where the lists have
 * no such value does 1e-5 stand for 0.00001. */
static Comparison comparison_for(const Expansion *expansion, json_t *entry)
{
    if (!expansion->as_written)
        return EQUAL;
    const char *key;
    json_t *pattern;
    json_object_foreach(entry, key, pattern) {
        const json_t *list = jx_expr_member(expansion->lists, key);
        bool found = false;
        for (size_t i = 0; i < json_array_size(list) && !found; i++)
            found = matches(pattern, json_array_get(list, i), SAME_TEXT);
        if (list && !found)
            return SAME_VERSION;
    }
    return SAME_TEXT;
}

static void append_leaves(GString *label, const json_t *value)
{
    const char *key;
    size_t index;
    json_t *part;
    /* No more than this can be part of a name. */
    if (label->len > MAX_NAME_LENGTH * 4)
        return;
    json_object_foreach((json_t *)value, key, part)
        append_leaves(label, part);
    json_array_foreach(value, index, part)
        append_leaves(label, part);
    if (json_is_object(value) || json_is_array(value))
        return;
    g_autofree char *text = jx_expr_to_string(value);
    if (*text)
        g_string_append_printf(label, "%s%.*s", label->len ? ", " : "", MAX_NAME_LENGTH * 4, text);
}

json_t *jx_matrix_leg_new(json_t *values)
{
    g_autoptr(GString) label = g_string_new(NULL);
    append_leaves(label, values);
    return json_pack("{soso}", "values", values, "label", jx_json_text(label->str));
}

/* Takes over `values`. */
static bool add_leg(Expansion *expansion, json_t *values, GError **error)
{
    json_array_append_new(expansion->legs, jx_matrix_leg_new(values));
    return json_array_size(expansion->legs) <= expansion->limit ||
           jx_fail(error, JX_ERROR_DENIED, "the matrix makes more than %zu jobs", expansion->limit);
}

static bool read_lists(Expansion *expansion, const json_t *matrix, GError **error)
{
    const char *key;
    json_t *list;
    double product = 1;
    json_object_foreach((json_t *)matrix, key, list) {
        expansion->fault.key = key;
        if (!json_is_array(list))
            return jx_fail(error, JX_ERROR_INVALID, "'%s' of the matrix must be a list", key);
        if (g_str_equal(key, "include")) {
            expansion->include = list;
        } else if (g_str_equal(key, "exclude")) {
            expansion->exclude = list;
        } else if (json_array_size(list) == 0) {
            return jx_fail(error, JX_ERROR_INVALID, "'%s' of the matrix has no values", key);
        } else {
            json_object_set(expansion->lists, key, list);
            product *= (double)json_array_size(list);
        }
    }
    expansion->fault.key = NULL;

    size_t excludes = json_array_size(expansion->exclude);
    if (product > (double)MAX(expansion->limit, excludes ? MAX_PRODUCT : 0))
        return jx_fail(error, JX_ERROR_DENIED, "the matrix makes %.15g jobs; the limit is %zu",
                       product, expansion->limit);
    if (product * (double)(excludes + json_array_size(expansion->include)) > MAX_COMPARISONS)
        return jx_fail(error, JX_ERROR_DENIED,
                       "the matrix has too many include and exclude entries for its size");
    expansion->product = json_object_size(expansion->lists) ? (size_t)product : 0;
    return true;
}

static bool check_exclude_keys(const Expansion *expansion, json_t *entry, GError **error)
{
    const char *key;
    json_t *value;
    json_object_foreach(entry, key, value) {
        if (jx_expr_member(expansion->lists, key))
            continue;
        g_autofree char *hint = jx_expr_suggest_member(expansion->lists, key);
        return jx_fail(error, JX_ERROR_INVALID, "exclude names '%s', which is not in the matrix%s",
                       key, hint);
    }
    return true;
}

static bool check_entries(Expansion *expansion, const char *name, const json_t *list,
                          GError **error)
{
    size_t index;
    json_t *entry;
    json_array_foreach(list, index, entry) {
        expansion->fault = (JxMatrixFault){name, (int)index};
        if (json_object_size(entry) == 0)
            return jx_fail(error, JX_ERROR_INVALID,
                           "each entry of %s must be a mapping with at least one key", name);
        if (list == expansion->exclude && !check_exclude_keys(expansion, entry, error))
            return false;
    }
    expansion->fault = (JxMatrixFault){NULL, -1};
    return true;
}

/* The first key changes slowest. */
static json_t *combination(const Expansion *expansion, size_t number)
{
    json_t *values = json_object(), *list;
    const char *key;
    size_t stride = expansion->product;
    json_object_foreach(expansion->lists, key, list) {
        stride /= json_array_size(list);
        json_object_set(values, key, json_array_get(list, number / stride));
        number %= stride;
    }
    return values;
}

static bool add_combinations(Expansion *expansion, GError **error)
{
    size_t excludes = json_array_size(expansion->exclude);
    g_autofree Comparison *comparisons = g_new(Comparison, excludes);
    for (size_t i = 0; i < excludes; i++)
        comparisons[i] = comparison_for(expansion, json_array_get(expansion->exclude, i));
    for (size_t number = 0; number < expansion->product; number++) {
        json_t *values = combination(expansion, number);
        bool excluded = false;
        for (size_t i = 0; i < excludes && !excluded; i++)
            excluded = matches(json_array_get(expansion->exclude, i), values, comparisons[i]);
        if (excluded)
            json_decref(values);
        else if (!add_leg(expansion, values, error))
            return false;
    }
    return true;
}

/* Gives the entry's extras to the first `count` legs that it matches. False if there is none. */
static bool extend_legs(const Expansion *expansion, json_t *entry, size_t count)
{
    json_t *filter = json_object(), *extras = json_object(), *value;
    const char *key;
    json_object_foreach(entry, key, value)
        json_object_set(jx_expr_member(expansion->lists, key) ? filter : extras, key, value);

    Comparison comparison = comparison_for(expansion, filter);
    bool matched = false;
    for (size_t i = 0; i < count; i++) {
        json_t *values = json_object_get(json_array_get(expansion->legs, i), "values");
        if (matches(filter, values, comparison)) {
            json_object_update(values, extras);
            matched = true;
        }
    }
    json_decref(filter);
    json_decref(extras);
    return matched;
}

static bool expand(Expansion *expansion, const json_t *matrix, GError **error)
{
    if (!json_is_object(matrix))
        return jx_fail(error, JX_ERROR_INVALID, "a matrix must be a mapping of names to lists");
    if (!read_lists(expansion, matrix, error) ||
        !check_entries(expansion, "exclude", expansion->exclude, error) ||
        !check_entries(expansion, "include", expansion->include, error) ||
        !add_combinations(expansion, error))
        return false;

    size_t combinations = json_array_size(expansion->legs), index;
    json_t *entry;
    json_array_foreach(expansion->include, index, entry) {
        if (!extend_legs(expansion, entry, combinations) &&
            !add_leg(expansion, json_copy(entry), error))
            return false;
    }
    return json_array_size(expansion->legs) > 0 ||
           (!expansion->as_written && json_object_size(expansion->lists)) ||
           jx_fail(error, JX_ERROR_INVALID, "the matrix makes no job");
}

static json_t *legs_of(const json_t *matrix, size_t limit, bool as_written, JxMatrixFault *fault,
                       GError **error)
{
    Expansion expansion = {.as_written = as_written,
                           .lists = json_object(),
                           .limit = limit,
                           .legs = json_array(),
                           .fault = {NULL, -1}};
    if (!expand(&expansion, matrix, error))
        g_clear_pointer(&expansion.legs, json_decref);
    if (fault)
        *fault = expansion.fault;
    json_decref(expansion.lists);
    return expansion.legs;
}

json_t *jx_matrix_expand(const json_t *matrix, size_t limit, JxMatrixFault *fault, GError **error)
{
    return legs_of(matrix, limit, false, fault, error);
}

json_t *jx_matrix_expand_as_written(const json_t *matrix, size_t limit, JxMatrixFault *fault,
                                    GError **error)
{
    return legs_of(matrix, limit, true, fault, error);
}

char *jx_matrix_leg_name(const char *job_name, const json_t *leg)
{
    const char *label = json_string_value(json_object_get(leg, "label"));
    char *name = *label ? g_strdup_printf("%s (%s)", job_name, label) : g_strdup(job_name);
    if (g_utf8_strlen(name, -1) > MAX_NAME_LENGTH)
        memcpy(g_utf8_offset_to_pointer(name, MAX_NAME_LENGTH - 3), "...", sizeof "...");
    return name;
}

const JxYaml *jx_matrix_fault_node(const JxYaml *matrix, const JxMatrixFault *fault)
{
    const JxYaml *list = fault->key ? jx_yaml_get(matrix, fault->key) : NULL;
    const JxYaml *item = fault->index >= 0 ? jx_yaml_item(list, fault->index) : NULL;
    return item ? item : list ? list : matrix;
}
