#include "workflow/builtin/invocation.h"

#include "base/worker.h"
#include "expr/expr.h"

const char *jx_input(const JxInvocation *invocation, const char *name)
{
    return jx_json_string(invocation->inputs, name);
}

bool jx_input_is(const JxInvocation *invocation, const char *name, const char *word)
{
    return g_ascii_strcasecmp(jx_input(invocation, name), word) == 0;
}

char **jx_input_lines(const JxInvocation *invocation, const char *name)
{
    g_auto(GStrv) all = g_strsplit(jx_input(invocation, name), "\n", -1);
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    for (char **line = all; *line; line++) {
        if (*g_strstrip(*line))
            g_strv_builder_add(lines, *line);
    }
    return g_strv_builder_end(lines);
}

const char *jx_github(const JxInvocation *invocation, const char *key)
{
    const char *value = jx_json_string(invocation->github, key);
    return value ? value : "";
}

void jx_set_output(const JxInvocation *invocation, const char *name, const char *value)
{
    json_object_set_new(invocation->outputs, name, jx_json_text(value));
}

static bool is_among(const char *value, const char *words)
{
    g_autofree char *lower = g_ascii_strdown(value, -1);
    g_auto(GStrv) list = g_strsplit(words, "|", -1);
    return g_strv_contains((const char *const *)list, lower);
}

char *jx_input_as_given(const JxInvocation *invocation, const char *name)
{
    const json_t *value = jx_expr_member(invocation->with, name);
    return value ? g_strstrip(jx_expr_to_string(value)) : NULL;
}

static bool read_input(const JxInvocation *invocation, const JxInput *input, GError **error)
{
    g_autofree char *given = jx_input_as_given(invocation, input->name);
    const char *value = input->default_value ? input->default_value : "";
    bool is_default = !given || !*given || g_ascii_strcasecmp(given, value) == 0;
    g_autofree char *remark = NULL;
    if (is_default) {
        if (input->use == JX_INPUT_REQUIRED && !*value)
            return jx_fail(error, JX_ERROR_INVALID, "the input '%s' is required", input->name);
    } else if (invocation->version < input->since) {
        remark = g_strdup_printf("Warning: the input '%s' is ignored, as on GitHub, since the "
                                 "action has it only from v%d.%d.%d on",
                                 input->name, input->since / 1000000, input->since / 1000 % 1000,
                                 input->since % 1000);
    } else if (input->use == JX_INPUT_REFUSED) {
        return jx_fail(error, JX_ERROR_INVALID,
                       "the built-in action does not support the input '%s'", input->name);
    } else if (input->use == JX_INPUT_NO_EFFECT) {
        remark = g_strdup_printf("The input '%s' has no effect here", input->name);
    } else if (!input->words || is_among(given, input->words)) {
        value = given;
    } else if (input->use == JX_INPUT_LENIENT) {
        value = "false";
        remark = g_strdup_printf("Warning: the input '%s' is '%s', which counts as false",
                                 input->name, given);
    } else {
        return jx_fail(error, JX_ERROR_INVALID, "the input '%s' must be %s, not '%s'", input->name,
                       input->words, given);
    }
    if (remark && !invocation->post)
        jx_worker_log("%s", remark);
    jx_json_set(invocation->inputs, input->name, json_string(value));
    return true;
}

bool jx_read_inputs(const JxInvocation *invocation, const JxInput *table, GError **error)
{
    for (const JxInput *input = table; input->name; input++) {
        if (!read_input(invocation, input, error))
            return false;
    }
    return true;
}
