#include "spec/draft.h"

#include "base/pull_progress.h"
#include "base/text.h"

#include <unistd.h>

enum {
    DEFAULT_STOP_TIMEOUT_MS = 10 * 1000
};

/* The members that a spec owns, by type. */
static const size_t text_members[] = {
    offsetof(JxSpec, image),
    offsetof(JxSpec, name),
    offsetof(JxSpec, cidfile),
    offsetof(JxSpec, platform),
    offsetof(JxSpec, workspace_source),
    offsetof(JxSpec, workspace_target),
    offsetof(JxSpec, accel),
    offsetof(JxSpec, cluster.context),
    offsetof(JxSpec, cluster.namespace),
    offsetof(JxSpec, cluster.runtime_class),
    offsetof(JxSpec, cluster.workspace_claim),
    offsetof(JxSpec, reserved_while),
    offsetof(JxSpec, title),
    offsetof(JxSpec, resume_key),
    offsetof(JxSpec, registry_user),
    offsetof(JxSpec, registry_password),
};
static const size_t list_members[] = {
    offsetof(JxSpec, secrets),
    offsetof(JxSpec, cluster.node_selectors),
    offsetof(JxSpec, cluster.tolerations),
    offsetof(JxSpec, cluster.pull_secrets),
    offsetof(JxSpec, notices),
};

static void clear_given(void *given)
{
    g_ref_string_release(((JxGivenOption *)given)->value);
}

static JxDraft *draft_new(bool lint)
{
    JxDraft *draft = g_new0(JxDraft, 1);
    draft->lint = lint;
    draft->given = g_array_new(FALSE, FALSE, sizeof(JxGivenOption));
    g_array_set_clear_func(draft->given, clear_given);
    draft->mounts = g_ptr_array_new_with_free_func(jx_mount_release);
    draft->named_by_env = json_object();
    return draft;
}

static JxDraft *draft_copy(const JxDraft *draft)
{
    JxDraft *copy = draft_new(draft->lint);
    copy->layer = draft->layer + 1;
    copy->folder = draft->folder ? g_ref_string_acquire(draft->folder) : NULL;
    g_array_append_vals(copy->given, draft->given->data, draft->given->len);
    for (guint i = 0; i < copy->given->len; i++)
        g_ref_string_acquire(g_array_index(copy->given, JxGivenOption, i).value);
    for (guint i = 0; i < draft->mounts->len; i++)
        g_ptr_array_add(copy->mounts, g_rc_box_acquire(draft->mounts->pdata[i]));
    copy->variables = json_copy(draft->variables);
    copy->profiles = g_rc_box_acquire(draft->profiles);
    return copy;
}

static void clear_profiles(void *profiles)
{
    jx_seccomp_cache_free(*(JxSeccompCache **)profiles);
}

static void draft_free(JxDraft *draft)
{
    g_clear_pointer(&draft->folder, g_ref_string_release);
    g_array_unref(draft->given);
    g_ptr_array_unref(draft->mounts);
    json_decref(draft->variables);
    json_decref(draft->named_by_env);
    g_rc_box_release_full(draft->profiles, clear_profiles);
    g_free(draft);
}

static JxSpec *spec_new(bool lint)
{
    JxSpec *spec = g_new0(JxSpec, 1);
    spec->request = json_pack("{s{}}", "HostConfig");
    spec->stop_timeout_ms = DEFAULT_STOP_TIMEOUT_MS;
    spec->pull_stall_ms = JX_PULL_STALL_MS;
    spec->accel_wait_ms = -1;
    for (size_t i = 0; i < G_N_ELEMENTS(list_members); i++)
        G_STRUCT_MEMBER(GPtrArray *, spec, list_members[i]) =
            g_ptr_array_new_with_free_func(g_free);
    spec->draft = draft_new(lint);
    spec->draft->variables = json_object();
    spec->draft->profiles = g_rc_box_new(JxSeccompCache *);
    *spec->draft->profiles = jx_seccomp_cache_new();
    return spec;
}

JxSpec *jx_spec_new(void)
{
    JxSpec *spec = spec_new(false);
    g_autofree char *folder = getcwd(NULL, 0);
    spec->draft->folder = folder ? g_ref_string_new(folder) : NULL;
    return spec;
}

JxSpec *jx_spec_new_on_host(void)
{
    JxSpec *spec = jx_spec_new();
    spec->on_host = true;
    return spec;
}

JxSpec *jx_spec_new_lint(void)
{
    return spec_new(true);
}

static void *copy_text(const void *text, void *unused)
{
    return g_strdup(text);
}

JxSpec *jx_spec_copy(const JxSpec *spec)
{
    JxSpec *copy = g_memdup2(spec, sizeof *spec);
    copy->request = json_deep_copy(spec->request);
    for (size_t i = 0; i < G_N_ELEMENTS(text_members); i++) {
        char **text = G_STRUCT_MEMBER_P(copy, text_members[i]);
        *text = g_strdup(*text);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(list_members); i++) {
        GPtrArray **list = G_STRUCT_MEMBER_P(copy, list_members[i]);
        *list = g_ptr_array_copy(*list, copy_text, NULL);
    }
    copy->draft = draft_copy(spec->draft);
    return copy;
}

void jx_spec_free(JxSpec *spec)
{
    if (!spec)
        return;
    json_decref(spec->request);
    for (size_t i = 0; i < G_N_ELEMENTS(text_members); i++)
        g_free(G_STRUCT_MEMBER(char *, spec, text_members[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(list_members); i++)
        g_ptr_array_unref(G_STRUCT_MEMBER(GPtrArray *, spec, list_members[i]));
    draft_free(spec->draft);
    g_free(spec);
}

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

bool jx_spec_parse_options(JxSpec *spec, const char *const *words, GError **error)
{
    g_autoptr(JxArguments) arguments = jx_options_parse(words, (JxSyntax){0}, error);
    if (!arguments)
        return false;
    if (arguments->operands[0]) {
        g_autofree char *shown = jx_printable(arguments->operands[0]);
        return jx_fail(error, JX_ERROR_INVALID,
                       "'%s' is neither an option nor the value of one; quote a value with spaces",
                       shown);
    }
    return jx_spec_set_options(spec, arguments->job_options, error);
}

bool jx_spec_parse(JxSpec *spec, const char *const *words, GError **error)
{
    g_autoptr(JxArguments) arguments =
        jx_options_parse(words, (JxSyntax){.flags_end_at_operand = true}, error);
    return arguments && jx_spec_set_options(spec, arguments->job_options, error) &&
           jx_spec_set_operands(spec, (const char *const *)arguments->operands, error);
}

const JxGivenOption *jx_draft_last(const JxSpec *spec, const char *name)
{
    for (guint i = spec->draft->given->len; i-- > 0;) {
        const JxGivenOption *given = &g_array_index(spec->draft->given, JxGivenOption, i);
        if (g_str_equal(given->option->flag.name, name))
            return given;
    }
    return NULL;
}

static const char **values_from_layer(const JxSpec *spec, const char *name, unsigned layer)
{
    const GArray *all = spec->draft->given;
    const char **values = g_new(const char *, all->len + 1);
    size_t count = 0;
    for (guint i = 0; i < all->len; i++) {
        const JxGivenOption *given = &g_array_index(all, JxGivenOption, i);
        if (given->layer >= layer && g_str_equal(given->option->flag.name, name))
            values[count++] = given->value;
    }
    values[count] = NULL;
    return values;
}

const char **jx_draft_values(const JxSpec *spec, const char *name)
{
    return values_from_layer(spec, name, 0);
}

const char **jx_draft_top_values(const JxSpec *spec, const char *name)
{
    const JxGivenOption *last = jx_draft_last(spec, name);
    return values_from_layer(spec, name, last ? last->layer : 0);
}

bool jx_draft_prevails(const JxSpec *spec, const char *name, const char *rival)
{
    return jx_spec_given(spec, name) &&
           !(jx_spec_given(spec, rival) &&
             jx_draft_last(spec, rival)->layer > jx_draft_last(spec, name)->layer);
}

bool jx_spec_given(const JxSpec *spec, const char *name)
{
    const JxGivenOption *last = jx_draft_last(spec, name);
    return last && (last->option->kind != JX_OPTION_SWITCH || g_str_equal(last->value, "true") ||
                    g_str_equal(name, "init"));
}

const char **jx_spec_given_names(const JxSpec *spec)
{
    GPtrArray *names = g_ptr_array_new();
    for (guint i = 0; i < spec->draft->given->len; i++) {
        const char *name = g_array_index(spec->draft->given, JxGivenOption, i).option->flag.name;
        if (!g_ptr_array_find(names, name, NULL) && jx_spec_given(spec, name))
            g_ptr_array_add(names, (char *)name);
    }
    g_ptr_array_add(names, NULL);
    return (const char **)g_ptr_array_free(names, FALSE);
}
