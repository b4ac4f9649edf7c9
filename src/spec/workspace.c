/* Which folder is the workspace, and where the job finds it. */
#include "spec/workspace.h"

#include "base/caller.h"
#include "base/files.h"
#include "spec/draft.h"
#include "spec/mounts.h"
#include "spec/values.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_TARGET "/workspace"

/* Splits DIR[:DEST]. A colon that no slash follows belongs to the folder's name. */
static char *split_workspace(const char *text, char **target, GError **error)
{
    const char *colon = g_strrstr(text, ":/");
    if (!*text || colon == text) {
        jx_invalid(error, text, "DIR[:DEST]: the folder is empty; is a variable unset?");
        return NULL;
    }
    *target = jx_mount_target(colon ? colon + 1 : DEFAULT_TARGET, error);
    return *target ? g_strndup(text, colon ? (size_t)(colon - text) : strlen(text)) : NULL;
}

/* Its path with no symlink in it. */
static char *find_folder(const char *path, GError **error)
{
    g_autofree char *real = realpath(path, NULL);
    if (!real)
        jx_fail_errno(error, "cannot use the folder %s", path);
    else if (!g_file_test(real, G_FILE_TEST_IS_DIR))
        jx_invalid(error, path, "a folder");
    else
        return g_steal_pointer(&real);
    return NULL;
}

static bool read_workspace(const JxSpec *spec, const char *text, char **source, char **target,
                           GError **error)
{
    g_autofree char *folder = split_workspace(text, target, error);
    if (folder)
        *source = spec->draft->lint ? g_strdup(folder) : find_folder(folder, error);
    return *source != NULL;
}

JX_SETTER(jx_check_workspace)
{
    g_autofree char *source = NULL;
    g_autofree char *target = NULL;
    return read_workspace(spec, value, &source, &target, error);
}

/* The home folder, and those above it. */
static bool is_too_wide(const char *folder)
{
    /* A remote caller that has sent no workspace was in such a folder, or wants none. */
    if (jx_caller_is_remote())
        return !jx_caller_value(JX_CALLER_FOLDER, "");
    g_autofree char *home = realpath(g_get_home_dir(), NULL);
    return g_str_equal(folder, "/") || (home && jx_path_within(home, folder));
}

static const JxMount *mount_at(const JxSpec *spec, const char *target)
{
    for (guint i = 0; i < spec->draft->mounts->len; i++) {
        const JxMount *mount = spec->draft->mounts->pdata[i];
        if (g_str_equal(mount->target, target))
            return mount;
    }
    return NULL;
}

/* A relative --workdir lies in the workspace. */
static void start_in(JxSpec *spec, const char *target)
{
    const char *given = jx_json_string(spec->request, "WorkingDir");
    if (given && *given == '/')
        return;
    g_autofree char *folder = g_canonicalize_filename(given ? given : "", target);
    json_object_set_new(spec->request, "WorkingDir", json_string(folder));
}

static bool mount_workspace(JxSpec *spec, GError **error)
{
    if (!jx_check_utf8(spec->workspace_source, error)) {
        g_prefix_error(error, "the workspace's path: ");
        return false;
    }
    /* Unlike -v, this fails when the engine has no such folder. */
    jx_json_append(spec->request, "HostConfig.Mounts",
                   json_pack("{ssssss}", "Type", "bind", "Source", spec->workspace_source, "Target",
                             spec->workspace_target));
    start_in(spec, spec->workspace_target);
    return true;
}

static bool use_named_folder(JxSpec *spec, GError **error)
{
    if (!read_workspace(spec, jx_draft_last(spec->draft, "workspace")->value,
                        &spec->workspace_source, &spec->workspace_target, error))
        return false;
    if (mount_at(spec, spec->workspace_target))
        return jx_fail(error, JX_ERROR_INVALID,
                       "--workspace: something else is mounted at %s already",
                       spec->workspace_target);
    return mount_workspace(spec, error);
}

typedef enum {
    UNRELATED,
    LIES_IN_IT,
    HOLDS_IT,
    IS_IT,
} Relation;

static Relation relate(const JxMount *mount, const char *real, const char *current)
{
    if (g_str_equal(real, current))
        return IS_IT;
    if (mount->read_only)
        return UNRELATED;
    if (jx_path_within(current, real))
        return is_too_wide(current) ? UNRELATED : HOLDS_IT;
    bool inside = jx_path_within(real, current) && g_file_test(real, G_FILE_TEST_IS_DIR);
    return inside && !is_too_wide(current) ? LIES_IN_IT : UNRELATED;
}

/* Of a folder that holds the current directory, only that directory counts: the rest may be huge,
 * and others may be writing there. */
static void adopt_bind(JxSpec *spec)
{
    const char *current = spec->draft->folder;
    Relation best = UNRELATED;
    for (guint i = 0; current && i < spec->draft->mounts->len; i++) {
        const JxMount *mount = spec->draft->mounts->pdata[i];
        g_autofree char *real = mount->host_path ? realpath(mount->host_path, NULL) : NULL;
        Relation relation = real ? relate(mount, real, current) : UNRELATED;
        if (relation <= best)
            continue;
        best = relation;
        g_free(spec->workspace_source);
        g_free(spec->workspace_target);
        spec->workspace_source = g_strdup(relation == HOLDS_IT ? current : real);
        spec->workspace_target =
            g_build_filename(mount->target, spec->workspace_source + strlen(real), NULL);
    }
}

static bool use_current_folder(JxSpec *spec, GError **error)
{
    const char *current = spec->draft->folder;
    if (spec->draft->lint || mount_at(spec, DEFAULT_TARGET)) {
        start_in(spec, DEFAULT_TARGET);
    } else if (!current) {
        return jx_fail(error, JX_ERROR_INVALID,
                       "the current directory no longer exists; give --workspace or "
                       "--no-workspace");
    } else if (is_too_wide(current)) {
        g_ptr_array_add(spec->notices,
                        g_strdup_printf("the job has no workspace: %s is never mounted unasked; "
                                        "give '--workspace .' to mount it",
                                        current));
    } else {
        spec->workspace_source = g_strdup(current);
        spec->workspace_target = g_strdup(DEFAULT_TARGET);
        return mount_workspace(spec, error);
    }
    adopt_bind(spec);
    return true;
}

static bool choose_workspace(JxSpec *spec, GError **error)
{
    bool named = jx_draft_prevails(spec->draft, "workspace", "no-workspace");
    bool claimed = jx_draft_prevails(spec->draft, "workspace-claim", "no-workspace");
    spec->no_workspace = jx_draft_prevails(spec->draft, "no-workspace", "workspace") &&
                         jx_draft_prevails(spec->draft, "no-workspace", "workspace-claim");
    if (spec->no_workspace && (named || claimed))
        return jx_fail(error, JX_ERROR_INVALID, "give --%s or --no-workspace, not both",
                       named ? "workspace" : "workspace-claim");
    g_autofree const char **claims = jx_draft_top_values(spec->draft, "workspace-claim");
    if (claims[0] && claims[1])
        return jx_fail(error, JX_ERROR_INVALID,
                       "--workspace-claim is given twice, but a job has one workspace");
    if (!claimed)
        g_clear_pointer(&spec->cluster.workspace_claim, g_free);
    if (claimed && named)
        return jx_fail(error, JX_ERROR_INVALID, "give --workspace or --workspace-claim, not both");
    if (claimed && spec->cluster.context) {
        start_in(spec, DEFAULT_TARGET);
        return true;
    }
    if (named)
        return use_named_folder(spec, error);
    if (spec->job_form && !spec->no_workspace)
        return use_current_folder(spec, error);
    adopt_bind(spec);
    return true;
}

bool jx_finish_workspace(JxSpec *spec, GError **error)
{
    if (!choose_workspace(spec, error))
        return false;
    const char *start = jx_json_string(spec->request, "WorkingDir");
    bool form_is_known = spec->image != NULL; /* not so for a lint spec that lacks one */
    if (form_is_known && start && *start && *start != '/') {
        jx_invalid(error, start, "an absolute path, and there is no workspace for it to lie in");
        g_prefix_error(error, "--workdir: ");
        return false;
    }
    return true;
}
