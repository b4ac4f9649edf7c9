#include "workflow/model/uses.h"

#include <string.h>

void jx_uses_free(JxUses *uses)
{
    if (!uses)
        return;
    g_free(uses->repository);
    g_free(uses->ref);
    g_free(uses->path);
    g_free(uses);
}

static bool is_name(const char *text, size_t length)
{
    return length && length <= strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.-") &&
           strspn(text, ".") < length;
}

bool jx_is_repository_name(const char *text)
{
    const char *slash = strchr(text, '/');
    return slash && is_name(text, slash - text) && is_name(slash + 1, strlen(slash + 1));
}

static bool parse_remote(const char *text, JxUses *uses)
{
    const char *at = strchr(text, '@');
    if (!at || !at[1])
        return false;
    g_autofree char *location = g_strndup(text, at - text);
    g_auto(GStrv) parts = g_strsplit(location, "/", -1);
    if (g_strv_length(parts) < 2 || g_strv_contains((const char *const *)parts, ".."))
        return false;
    uses->repository = g_strjoin("/", parts[0], parts[1], NULL);
    uses->path = g_build_filenamev(parts + 2);
    uses->ref = g_strdup(at + 1);
    return jx_is_repository_name(uses->repository);
}

JxUses *jx_uses_parse(const char *text, GError **error)
{
    static const struct {
        const char *prefix;
        JxUsesKind kind;
    } prefixes[] = {{"./", JX_USES_LOCAL}, {"$/", JX_USES_SELF}, {"docker://", JX_USES_IMAGE}};

    g_autoptr(JxUses) uses = g_new0(JxUses, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(text, prefixes[i].prefix)) {
            const char *rest = text + strlen(prefixes[i].prefix);
            uses->kind = prefixes[i].kind;
            uses->path = g_strdup(rest + strspn(rest, "/"));
            return g_steal_pointer(&uses);
        }
    }
    uses->kind = JX_USES_REMOTE;
    if (parse_remote(text, uses))
        return g_steal_pointer(&uses);
    jx_fail(error, JX_ERROR_INVALID,
            "'%s' is not valid for 'uses'; write OWNER/REPO[/PATH]@REF, ./PATH or docker://IMAGE",
            text);
    return NULL;
}

const char *jx_without_docker_scheme(const char *text)
{
    size_t length = strlen("docker://");
    return g_ascii_strncasecmp(text, "docker://", length) ? text : text + length;
}
