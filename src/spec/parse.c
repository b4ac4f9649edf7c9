#include "spec/parse.h"

#include "base/text.h"
#include "spec/draft.h"
#include "spec/options.h"
#include "spec/process.h"

static bool apply(JxSpec *spec, const JxOption *option, const char *value, GError **error)
{
    if (option->kind == JX_OPTION_SWITCH) {
        bool on;
        if (!jx_parse_switch(value, &on, error))
            return false;
        value = on ? "true" : "false";
    }
    if (!jx_check_utf8(value, error) || (option->set && !option->set(spec, option, value, error)))
        return false;
    JxGivenOption given = {option, g_ref_string_new(value), spec->draft->layer};
    g_array_append_val(spec->draft->given, given);
    return true;
}

static bool set_option(JxSpec *spec, const JxOption *option, const char *value, GError **error)
{
    if (apply(spec, option, value, error))
        return true;
    g_prefix_error(error, "--%s: ", option->flag.name);
    return false;
}

bool jx_spec_set(JxSpec *spec, const char *name, const char *value, GError **error)
{
    const JxOption *option = jx_option_find(name);
    if (option)
        return set_option(spec, option, value, error);
    g_autofree const char **names = jx_option_names();
    g_autofree char *hint = jx_suggestion(name, names);
    g_autofree char *shown = jx_printable(name);
    return jx_fail(error, JX_ERROR_INVALID, "unknown option '%s'%s", shown, hint);
}

bool jx_spec_set_options(JxSpec *spec, const GArray *options, GError **error)
{
    for (guint i = 0; i < options->len; i++) {
        const JxGivenFlag *given = &g_array_index(options, JxGivenFlag, i);
        if (!set_option(spec, (const JxOption *)given->flag, given->value, error))
            return false;
    }
    return true;
}

bool jx_spec_set_command(JxSpec *spec, const char *const *words, GError **error)
{
    if (!jx_check_command_utf8(words, error))
        return false;
    if (words[0])
        json_object_set_new(spec->request, "Cmd", jx_json_from_strv(words));
    else
        json_object_del(spec->request, "Cmd");
    return true;
}

bool jx_spec_set_operands(JxSpec *spec, const char *const *operands, GError **error)
{
    if (!spec->job_form && operands[0] && !jx_spec_name_image(spec, *operands++, error))
        return false;
    return jx_spec_set_command(spec, operands, error);
}

/* Gives false, as jx_fail() does. */
static bool hide_unsure_words(const JxArguments *arguments, GError **error)
{
    g_autofree char *message = error ? (*error)->message : NULL;
    if (message)
        (*error)->message = jx_hide_unsure_words(message, arguments->unsure_words);
    return false;
}

bool jx_spec_parse_options(JxSpec *spec, const char *const *words, GError **error)
{
    g_autoptr(JxArguments) arguments = jx_options_parse(words, (JxSyntax){0}, error);
    if (!arguments)
        return false;
    if (arguments->operands[0]) {
        g_autofree char *shown = jx_printable(arguments->operands[0]);
        jx_fail(error, JX_ERROR_INVALID,
                "'%s' is neither an option nor the value of one; quote a value with spaces", shown);
    }
    return (!arguments->operands[0] && jx_spec_set_options(spec, arguments->job_options, error)) ||
           hide_unsure_words(arguments, error);
}

bool jx_spec_parse(JxSpec *spec, const char *const *words, GError **error)
{
    g_autoptr(JxArguments) arguments =
        jx_options_parse(words, (JxSyntax){.flags_end_at_operand = true}, error);
    if (!arguments)
        return false;
    return (jx_spec_set_options(spec, arguments->job_options, error) &&
            jx_spec_set_operands(spec, (const char *const *)arguments->operands, error)) ||
           hide_unsure_words(arguments, error);
}

JxSpec *jx_spec_copy_for_host(const JxSpec *spec)
{
    /* Their values are copied, since a file may be a pipe that cannot be read twice. */
    static const char *const variables[] = {"env", "env-file", "secret", "secret-file", NULL};
    g_autoptr(JxSpec) own = spec->draft->lint ? jx_spec_new_lint() : jx_spec_new();
    own->on_host = true;
    json_object_update(own->draft->variables, spec->draft->variables);
    for (guint i = 0; i < spec->secrets->len; i++)
        g_ptr_array_add(own->secrets, g_strdup(spec->secrets->pdata[i]));
    for (guint i = 0; i < spec->draft->given->len; i++) {
        const JxGivenOption *given = &g_array_index(spec->draft->given, JxGivenOption, i);
        const char *name = given->option->flag.name;
        if (jx_option_suits_host(name) && !g_strv_contains(variables, name))
            apply(own, given->option, given->value, NULL);
    }
    return jx_spec_copy(own);
}
