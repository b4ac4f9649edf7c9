#include "expr/spelling.h"

#include "base/json.h"
#include "expr/expr.h"

#include <string.h>

json_t *jx_spelling_keep(json_t *value, const char *spelling)
{
    if (!json_is_number(value) && !json_is_boolean(value))
        return value;
    g_autofree char *printed = jx_expr_to_string(value);
    if (g_str_equal(printed, spelling))
        return value;
    g_autofree char *meaning = jx_json_dump(value, 0);
    json_decref(value);
    g_autoptr(GString) both = g_string_new(spelling);
    g_string_append(g_string_append_c(both, '\0'), meaning);
    return json_stringn(both->str, both->len);
}

const char *jx_spelling_meaning(const json_t *value)
{
    if (!json_is_string(value))
        return NULL;
    const char *nul = memchr(json_string_value(value), '\0', json_string_length(value));
    return nul ? nul + 1 : NULL;
}

json_t *jx_spelling_drop(const json_t *value)
{
    const char *meaning = jx_spelling_meaning(value);
    if (meaning)
        return json_loads(meaning, JSON_DECODE_ANY, NULL);
    json_t *copy = NULL, *part;
    size_t index;
    const char *key;
    json_array_foreach(value, index, part) {
        json_auto_t *plain = jx_spelling_drop(part);
        if (plain != part && !copy)
            copy = json_copy((json_t *)value);
        if (plain != part)
            json_array_set(copy, index, plain);
    }
    json_object_foreach((json_t *)value, key, part) {
        json_auto_t *plain = jx_spelling_drop(part);
        if (plain != part && !copy)
            copy = json_copy((json_t *)value);
        if (plain != part)
            json_object_set(copy, key, plain);
    }
    return copy ? copy : json_incref((json_t *)value);
}
