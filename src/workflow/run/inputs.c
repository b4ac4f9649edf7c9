#include "workflow/run/inputs.h"

#include "base/json.h"
#include "base/text.h"
#include "expr/template.h"
#include "yaml/number.h"

#include <math.h>

static json_t *to_boolean(const char *text, GError **error)
{
    if (!*text || g_ascii_strcasecmp(text, "false") == 0)
        return json_false();
    if (g_ascii_strcasecmp(text, "true") == 0)
        return json_true();
    jx_fail(error, JX_ERROR_INVALID, "must be true or false, not '%s'", text);
    return NULL;
}

/* A number that is dispatched stays a string, as it does on GitHub. */
static json_t *to_number(const char *text, bool dispatched, GError **error)
{
    json_auto_t *string = jx_json_text(text);
    double number = jx_expr_to_number(string);
    if (!isfinite(number)) {
        jx_fail(error, JX_ERROR_INVALID, "must be a number, not '%s'", text);
        return NULL;
    }
    return dispatched ? json_incref(string) : jx_json_number(number);
}

/* An option that YAML reads as a number or a boolean may be given as it is written or as its
 * value prints. */
static json_t *to_choice(const char *text, const JxYaml *options, GError **error)
{
    g_autofree const char **written = jx_yaml_texts(options);
    for (size_t i = 0; written[i]; i++) {
        json_auto_t *option = jx_yaml_to_json(options->items[i]);
        g_autofree char *printed = jx_expr_to_string(option);
        if (g_str_equal(text, written[i]) || g_str_equal(text, printed))
            return jx_json_text(printed);
    }
    g_autofree char *list = g_strjoinv(", ", (char **)written);
    jx_fail(error, JX_ERROR_INVALID, "must be one of %s, not '%s'", list, text);
    return NULL;
}

static json_t *convert(const JxYaml *declaration, const json_t *value, bool dispatched,
                       GError **error)
{
    if (json_is_array(value) || json_is_object(value)) {
        jx_fail(error, JX_ERROR_INVALID, "must be a single value; pass it through toJSON()");
        return NULL;
    }
    const char *type = jx_yaml_get_text(declaration, "type");
    g_autofree char *text = jx_expr_to_string(value);
    if (g_strcmp0(type, "boolean") == 0)
        return to_boolean(text, error);
    if (g_strcmp0(type, "number") == 0)
        return to_number(text, dispatched, error);
    if (g_strcmp0(type, "choice") == 0 && *text)
        return to_choice(text, jx_yaml_get(declaration, "options"), error);
    return jx_json_text(text);
}

static bool check_declared(const JxYaml *declared, const char *event, json_t *given, GError **error)
{
    json_auto_t *known = jx_yaml_to_json(declared);
    const char *name;
    json_t *value;
    json_object_foreach(given, name, value) {
        if (jx_expr_member(known, name))
            continue;
        g_autofree const char **names = jx_yaml_texts(declared);
        g_autofree char *suggestion = jx_suggestion(name, names);
        g_autofree char *list = g_strjoinv(", ", (char **)names);
        return jx_fail(error, JX_ERROR_INVALID, "%s has no input '%s' (it has %s)%s", event, name,
                       *list ? list : "none", suggestion);
    }
    return true;
}

static bool check_required(const JxYaml *declared, const json_t *given, GError **error)
{
    g_autoptr(GString) flags = g_string_new(NULL);
    JxPosition first = {0};
    for (size_t i = 0; i < jx_yaml_length(declared); i++) {
        const JxYaml *required = jx_yaml_get(declared->items[i], "required");
        if (!required || !required->boolean || jx_yaml_get(declared->items[i], "default") ||
            jx_expr_member(given, declared->keys[i]->text))
            continue;
        if (!flags->len)
            first = declared->keys[i]->at;
        g_string_append_printf(flags, " --input %s=VALUE", declared->keys[i]->text);
    }
    return !flags->len ||
           jx_fail_at(error, first, "required inputs are missing; add%s", flags->str);
}

json_t *jx_inputs_resolve(const JxWorkflow *workflow, const char *event, json_t *given,
                          const JxExprScope *scope, GError **error)
{
    const JxYaml *declared = jx_workflow_event_key(workflow, event, "inputs");
    if (!check_declared(declared, event, given, error) || !check_required(declared, given, error))
        return NULL;

    bool dispatched = g_str_equal(event, "workflow_dispatch");
    json_auto_t *inputs = json_object();
    for (size_t i = 0; i < jx_yaml_length(declared); i++) {
        const JxYaml *name = declared->keys[i], *declaration = declared->items[i];
        json_auto_t *value = json_incref(jx_expr_member(given, name->text));
        if (!value) {
            const JxYaml *fallback = jx_yaml_get(declaration, "default");
            value =
                dispatched ? jx_yaml_to_json(fallback) : jx_template_expand(fallback, scope, error);
        }
        if (!value)
            return NULL;
        json_t *typed = convert(declaration, value, dispatched, error);
        if (!typed) {
            g_prefix_error(error, "the input '%s' ", name->text);
            jx_prefix_position(error, name->at);
            return NULL;
        }
        json_object_set_new(inputs, name->text, typed);
    }
    return json_incref(inputs);
}
