#include "spec/draft.h"

void jx_mount_clear(void *data)
{
    JxMount *mount = data;
    g_free(mount->host_path);
    g_free(mount->target);
    json_decref(mount->value);
}

static void release_mount(void *mount)
{
    g_rc_box_release_full(mount, jx_mount_clear);
}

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
    draft->mounts = g_ptr_array_new_with_free_func(release_mount);
    draft->named_by_env = json_object();
    return draft;
}

JxDraft *jx_draft_new(bool lint)
{
    JxDraft *draft = draft_new(lint);
    draft->variables = json_object();
    draft->profiles = g_rc_box_new(JxSeccompCache *);
    *draft->profiles = jx_seccomp_cache_new();
    return draft;
}

JxDraft *jx_draft_copy(const JxDraft *draft)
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

void jx_draft_free(JxDraft *draft)
{
    g_clear_pointer(&draft->folder, g_ref_string_release);
    g_array_unref(draft->given);
    g_ptr_array_unref(draft->mounts);
    json_decref(draft->variables);
    json_decref(draft->named_by_env);
    g_rc_box_release_full(draft->profiles, clear_profiles);
    g_free(draft);
}

const JxGivenOption *jx_draft_last(const JxDraft *draft, const char *name)
{
    for (guint i = draft->given->len; i-- > 0;) {
        const JxGivenOption *given = &g_array_index(draft->given, JxGivenOption, i);
        if (g_str_equal(given->option->flag.name, name))
            return given;
    }
    return NULL;
}

static const char **values_from_layer(const JxDraft *draft, const char *name, unsigned layer)
{
    const GArray *all = draft->given;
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

const char **jx_draft_values(const JxDraft *draft, const char *name)
{
    return values_from_layer(draft, name, 0);
}

const char **jx_draft_top_values(const JxDraft *draft, const char *name)
{
    const JxGivenOption *last = jx_draft_last(draft, name);
    return values_from_layer(draft, name, last ? last->layer : 0);
}

bool jx_draft_prevails(const JxDraft *draft, const char *name, const char *rival)
{
    return jx_draft_has(draft, name) &&
           !(jx_draft_has(draft, rival) &&
             jx_draft_last(draft, rival)->layer > jx_draft_last(draft, name)->layer);
}

bool jx_draft_has(const JxDraft *draft, const char *name)
{
    const JxGivenOption *last = jx_draft_last(draft, name);
    return last && (last->option->kind != JX_OPTION_SWITCH || g_str_equal(last->value, "true") ||
                    g_str_equal(name, "init"));
}
