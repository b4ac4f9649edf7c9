#include "workflow/run/project.h"

#include "base/environment.h"
#include "base/git.h"
#include "base/worktree.h"

#include <string.h>
#include <unistd.h>

/* The output of git, cut at each `separator`. */
static char **git(const JxProject *project, char separator, GError **error,
                  const char *const *words)
{
    g_autoptr(GString) output = jx_git_output(project->root, words, error);
    if (!output)
        return NULL;
    g_autoptr(GStrvBuilder) fields = g_strv_builder_new();
    for (char *at = output->str, *end; at < output->str + output->len; at = end + 1) {
        end = strchrnul(at, separator);
        *end = '\0';
        g_strv_builder_add(fields, at);
    }
    return g_strv_builder_end(fields);
}

static void replace(char **fact, const char *value)
{
    char *copy = g_utf8_make_valid(value, -1);
    g_free(*fact);
    *fact = copy;
}

const char *jx_ref_name(const char *ref)
{
    const char *slash = g_str_has_prefix(ref, "refs/") ? strchr(ref + strlen("refs/"), '/') : NULL;
    return slash ? slash + 1 : ref;
}

bool jx_remote_parse(const char *url, char **server_url, char **name)
{
    /* SCHEME://[USER@]HOST[:PORT]/PATH, or [USER@]HOST:PATH. The user's part may hold a token. */
    g_autoptr(GRegex) form = g_regex_new("^(?:[a-z+]+://(?:[^/]*@)?([^/:@]+)(?::\\d+)?/"
                                         "|(?:[^/:]*@)?([^/:@]+):(?!//)/?)"
                                         "(?:.*/)?([^/]+/[^/]+?)(?:\\.git)?/?$",
                                         G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, url, 0, &match))
        return false;
    *server_url = g_match_info_expand_references(match, "https://\\1\\2", NULL);
    *name = g_match_info_fetch(match, 3);
    return true;
}

static void take_remote(JxProject *project, const char *url)
{
    g_autofree char *server_url = NULL, *name = NULL;
    if (!jx_remote_parse(url, &server_url, &name))
        return;
    project->has_remote = true;
    replace(&project->name, name);
    /* A host with no dot is an alias from the user's ssh configuration. */
    if (strchr(server_url, '.'))
        replace(&project->server_url, server_url);
}

static bool read_config(JxProject *project, GError **error)
{
    g_auto(GStrv) entries = git(project, '\0', error, JX_GIT("config", "--list", "-z"));
    for (char **entry = entries; entry && *entry; entry++) {
        char *value = *entry;
        const char *key = strsep(&value, "\n");
        if (!value)
            continue;
        if (g_str_equal(key, "github.user"))
            replace(&project->actor, value);
        else if (g_str_equal(key, "remote.origin.url") ||
                 (!project->has_remote && g_pattern_match_simple("remote.*.url", key)))
            take_remote(project, value);
    }
    return entries != NULL;
}

/* `decorations` is like "HEAD -> refs/heads/main, tag: refs/tags/v1". A detached HEAD is at a tag,
 * or at a branch, if one points there. */
static void take_ref(JxProject *project, const char *decorations)
{
    static const char *const by_preference[] = {"HEAD -> " JX_BRANCHES, "tag: " JX_TAGS,
                                                JX_BRANCHES};
    for (size_t i = 0; i < G_N_ELEMENTS(by_preference); i++) {
        const char *found = strstr(decorations, by_preference[i]);
        if (found) {
            g_auto(GStrv) names = g_strsplit(strstr(found, "refs/"), ", ", 2);
            replace(&project->ref, names[0]);
            return;
        }
    }
    replace(&project->ref, JX_BRANCHES "HEAD");
}

static bool read_head(JxProject *project, GError **error)
{
    enum {
        SHA,
        PARENTS,
        DECORATIONS,
        NAME,
        EMAIL,
        TIME,
        MESSAGE,
        FIELDS
    };
    g_auto(GStrv) commit =
        git(project, '\0', NULL,
            JX_GIT("log", "-1", "--no-show-signature", "--decorate=full",
                   "--format=%H%x00%P%x00%D%x00%an%x00%ae%x00%cI%x00%B", "HEAD", "--"));
    if (!commit || g_strv_length(commit) < FIELDS) {
        /* No commit yet. If the repository is unreadable instead, this call says so. */
        g_auto(GStrv) ref = git(project, '\n', error, JX_GIT("symbolic-ref", "HEAD"));
        if (ref && ref[0])
            replace(&project->ref, ref[0]);
        return ref != NULL;
    }
    replace(&project->sha, commit[SHA]);
    if (*commit[PARENTS])
        replace(&project->parent, g_strdelimit(commit[PARENTS], " ", '\0'));
    take_ref(project, commit[DECORATIONS]);
    replace(&project->author_name, commit[NAME]);
    replace(&project->author_email, commit[EMAIL]);
    replace(&project->timestamp, commit[TIME]);
    replace(&project->message, g_strchomp(commit[MESSAGE]));
    return true;
}

static bool read_default_branch(JxProject *project, GError **error)
{
    g_auto(GStrv) refs =
        git(project, '\n', error,
            JX_GIT("for-each-ref", "--format=%(if)%(symref)%(then)%(symref)%(else)%(refname)%(end)",
                   JX_BRANCHES "main", JX_BRANCHES "master", JX_ORIGIN_BRANCHES "HEAD"));
    if (!refs)
        return false;
    guint count = g_strv_length(refs);
    if (count && g_str_has_prefix(refs[count - 1], JX_ORIGIN_BRANCHES))
        replace(&project->default_branch, refs[count - 1] + strlen(JX_ORIGIN_BRANCHES));
    else if (count || g_str_has_prefix(project->ref, JX_BRANCHES))
        replace(&project->default_branch, jx_ref_name(count ? refs[0] : project->ref));
    return true;
}

char *jx_project_root(const char *workflow_path)
{
    g_autofree char *absolute = g_canonicalize_filename(workflow_path, NULL);
    const char *usual_place = g_strrstr(absolute, "/.github/workflows/");
    if (usual_place)
        return g_strndup(absolute, MAX(usual_place - absolute, 1));

    g_autofree char *current = g_get_current_dir();
    g_autofree char *folder = g_strdup(current);
    for (; *folder == '/'; *strrchr(folder, '/') = '\0')
        if (jx_git_is_working_tree(folder))
            return g_steal_pointer(&folder);
    return g_steal_pointer(&current);
}

JxProject *jx_project_find(const char *workflow_path, GError **error)
{
    char *root = jx_project_root(workflow_path);
    g_autofree char *folder_name = g_filename_display_basename(root);
    g_autoptr(JxProject) project = g_new(JxProject, 1);
    *project = (JxProject){
        .root = root,
        .is_git = jx_git_is_working_tree(root),
        .name = g_strconcat("local/", g_strdelimit(folder_name, " /:", '-'), NULL),
        .server_url = g_strdup("https://github.com"),
        .ref = g_strdup(JX_BRANCHES "main"),
        .sha = g_strdup(JX_NO_COMMIT),
        .parent = g_strdup(JX_NO_COMMIT),
        .default_branch = g_strdup("main"),
        .actor = jx_user_name(getuid()),
        .message = g_strdup(""),
        .author_name = g_strdup(""),
        .author_email = g_strdup(""),
        .timestamp = g_strdup(""),
    };
    if (project->is_git && !(read_head(project, error) && read_config(project, error) &&
                             read_default_branch(project, error))) {
        g_prefix_error(error, "cannot read the repository in %s: ", root);
        return NULL;
    }
    return g_steal_pointer(&project);
}

void jx_project_free(JxProject *project)
{
    if (!project)
        return;
    char *facts[] = {
        project->root,    project->name,        project->server_url,   project->ref,
        project->sha,     project->parent,      project->actor,        project->default_branch,
        project->message, project->author_name, project->author_email, project->timestamp};
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        g_free(facts[i]);
    g_free(project);
}

static const char *branch_of(const JxProject *project, const char *ref)
{
    if (ref && g_str_has_prefix(ref, JX_BRANCHES))
        return jx_ref_name(ref);
    const char *after_remote =
        ref && g_str_has_prefix(ref, "refs/remotes/") ? strchr(jx_ref_name(ref), '/') : NULL;
    return after_remote ? after_remote + 1 : project->default_branch;
}

JxBase *jx_project_base(const JxProject *project, const char *revision, GError **error)
{
    if (!project->is_git) {
        jx_fail(error, JX_ERROR_INVALID, "--base needs a git repository, and %s is none",
                project->root);
        return NULL;
    }
    g_autofree char *commit = g_strconcat(revision, "^{commit}", NULL);
    g_auto(GStrv) lines = NULL;
    if (revision[0] != '-')
        lines =
            git(project, '\n', NULL,
                JX_GIT("rev-parse", "--revs-only", commit, "--symbolic-full-name", revision, "--"));
    if (!lines || !lines[0] || !g_ascii_isxdigit(lines[0][0])) {
        jx_fail(error, JX_ERROR_INVALID, "--base %s: %s has no such branch, tag or commit",
                revision, project->root);
        return NULL;
    }
    JxBase *base = g_new(JxBase, 1);
    *base = (JxBase){g_strdup(lines[0]), g_utf8_make_valid(branch_of(project, lines[1]), -1)};
    return base;
}

void jx_base_free(JxBase *base)
{
    if (!base)
        return;
    g_free(base->sha);
    g_free(base->branch);
    g_free(base);
}

char **jx_project_changes(const JxProject *project, const JxBase *base, bool from_fork,
                          const char *out, GError **error)
{
    g_auto(GStrv) fork = NULL;
    if (from_fork && !(fork = git(project, '\n', NULL, JX_GIT("merge-base", base->sha, "HEAD")))) {
        jx_fail(error, JX_ERROR_INVALID,
                "--base has no commit in common with HEAD; in a shallow clone, fetch more history");
        return NULL;
    }
    g_auto(GStrv) changed = git(project, '\0', error,
                                JX_GIT("-c", "diff.autoRefreshIndex=true", "diff", "--name-only",
                                       "--no-renames", "-z", fork ? fork[0] : base->sha, "--"));
    if (!changed)
        return NULL;
    g_auto(GStrv) added =
        git(project, '\0', error, JX_GIT("ls-files", "--others", "--exclude-standard", "-z"));
    if (!added)
        return NULL;
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    g_strv_builder_addv(paths, (const char **)changed);
    for (char **path = added; *path; path++)
        if (!jx_worktree_leaves_out(project->root, *path, out))
            g_strv_builder_add(paths, *path);
    return g_strv_builder_end(paths);
}
