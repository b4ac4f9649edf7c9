#include "spec/spec.h"

#include "base/pull_progress.h"
#include "spec/draft.h"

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
    offsetof(JxSpec, cluster.pod_template),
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
    spec->draft = jx_draft_new(lint);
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
    copy->draft = jx_draft_copy(spec->draft);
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
    jx_draft_free(spec->draft);
    g_free(spec);
}

bool jx_spec_given(const JxSpec *spec, const char *name)
{
    return jx_draft_has(spec->draft, name);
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
