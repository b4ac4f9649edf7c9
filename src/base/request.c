#include "base/request.h"

#include <string.h>

bool jx_check_utf8(const char *text, GError **error)
{
    return g_utf8_validate(text, -1, NULL) ||
           jx_fail(error, JX_ERROR_INVALID,
                   "not UTF-8 text, which is all that a job's settings can hold");
}

bool jx_check_command_utf8(const char *const *words, GError **error)
{
    for (size_t i = 0; words[i]; i++) {
        if (!jx_check_utf8(words[i], error)) {
            g_prefix_error(error, "word %zu of the command: ", i + 1);
            return false;
        }
    }
    return true;
}

const char *jx_request_variable(const json_t *request, const char *name)
{
    size_t length = strlen(name), i;
    const json_t *variables = json_object_get(request, "Env"), *variable;
    json_array_foreach(variables, i, variable) {
        const char *text = json_string_value(variable);
        if (text && g_str_has_prefix(text, name) && strchr("=", text[length]))
            return text + length + (text[length] == '=');
    }
    return NULL;
}

void jx_request_default_variable(json_t *request, const char *name, const char *value)
{
    if (jx_request_variable(request, name))
        return;
    g_autofree char *variable = g_strconcat(name, "=", value, NULL);
    jx_json_append(request, "Env", jx_json_text(variable));
}

bool jx_lists_capability(const json_t *request, const char *path, const char *name)
{
    g_auto(GStrv) words = jx_json_to_strv(jx_json_at(request, path));
    for (char **word = words; *word; word++) {
        bool prefixed = g_ascii_strncasecmp(*word, "CAP_", strlen("CAP_")) == 0;
        if (g_ascii_strcasecmp(*word + (prefixed ? strlen("CAP_") : 0), name) == 0)
            return true;
    }
    return false;
}
