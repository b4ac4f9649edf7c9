#include "workflow/builtin/repository.h"

#include "base/files.h"
#include "workflow/builtin/copy.h"
#include "workflow/builtin/shares.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BRANCHES "refs/heads/"
#define ORIGIN "refs/remotes/origin/"
#define ALL_TAGS "+refs/tags/*:refs/tags/*"
/* The files are moved and may get another owner, which `git diff-index` would take for changes. */
#define STAT_SETTINGS "[core]\n\ttrustctime = false\n\tcheckStat = minimal\n"

enum {
    FILES_WORTH_A_PROCESS = 1000
};

static bool is_local(const char *location)
{
    return g_path_is_absolute(location) || g_str_has_prefix(location, "file://");
}

static bool fetch(const JxClone *clone, const char *folder, const char *const *refspecs,
                  GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "fetch", "--quiet", "--no-tags", "--update-shallow",
                            "--no-recurse-submodules", "--no-write-fetch-head", NULL);
    g_autofree char *depth = g_strdup_printf("--depth=%u", clone->depth);
    if (clone->depth)
        g_strv_builder_add(builder, depth);
    /* The pack goes no further than this disk, so time spent on shrinking it is lost. */
    if (is_local(clone->location))
        g_strv_builder_add(builder,
                           "--upload-pack=git -c pack.window=0 -c pack.compression=0 upload-pack");
    g_strv_builder_add(builder, "origin");
    g_strv_builder_addv(builder, (const char **)refspecs);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    return jx_git(folder, (const char *const *)words, error);
}

static bool fetch_history(const JxClone *clone, const char *folder, GError **error)
{
    const JxRevision *revision = clone->revision;
    if (clone->depth) {
        g_autofree char *tag = g_strdup_printf("+%s:%s", revision->ref, revision->ref);
        const char *tags = g_str_has_prefix(revision->ref, "refs/tags/") ? tag : NULL;
        return fetch(clone, folder, JX_GIT(revision->commit, clone->tags ? ALL_TAGS : tags), error);
    }
    /* A clone knows branches of its own origin that it never checked out. */
    return fetch(clone, folder, JX_GIT(revision->commit, "+" BRANCHES "*:" ORIGIN "*", ALL_TAGS),
                 error) &&
           (!jx_git_is_working_tree(clone->location) ||
            fetch(clone, folder, JX_GIT("+" ORIGIN "*:" ORIGIN "*"), error));
}

/* As after a push: the branch and its origin are both at the commit. */
static bool set_head(const JxRevision *revision, const char *folder, GError **error)
{
    if (!g_str_has_prefix(revision->ref, BRANCHES))
        return jx_git(folder, JX_GIT("update-ref", "--no-deref", "HEAD", revision->commit), error);
    const char *branch = revision->ref + strlen(BRANCHES);
    g_autofree char *remote = g_strconcat(ORIGIN, branch, NULL);
    return jx_git(folder, JX_GIT("update-ref", remote, revision->commit), error) &&
           jx_git(folder, JX_GIT("branch", "--quiet", "--track", "--", branch, remote), error);
}

/* A repository with the revision as its HEAD, and no files yet. */
static bool start(const JxClone *clone, const char *folder, GError **error)
{
    const JxRevision *revision = clone->revision;
    bool on_branch = g_str_has_prefix(revision->ref, BRANCHES);
    const char *branch = on_branch ? revision->ref + strlen(BRANCHES) : "main";
    const char *format = strlen(revision->commit) == 64 ? "sha256" : "sha1";
    g_autofree char *hooks = g_build_filename(folder, ".git", "hooks", NULL);
    g_autofree char *info = g_build_filename(folder, ".git", "info", NULL);
    return jx_git(folder,
                  JX_GIT("init", "--quiet", "--template=", "--object-format", format,
                         "--initial-branch", branch),
                  error) &&
           jx_make_folder(hooks, error) && jx_make_folder(info, error) &&
           jx_git_add_config(folder, STAT_SETTINGS, error) &&
           jx_git(folder, JX_GIT("remote", "add", "--", "origin", clone->location), error) &&
           (!*revision->commit ||
            (fetch_history(clone, folder, error) && set_head(revision, folder, error)));
}

/* Of a working tree; else NULL. */
static char *origin_of(const char *location)
{
    return jx_git_is_working_tree(location)
               ? jx_git_line(location, JX_GIT("remote", "get-url", "origin"))
               : NULL;
}

/* An address such as ../lib.git starts from the server, not from the user's folder. */
static bool register_submodules(const JxClone *clone, const char *folder, const char *path,
                                GError **error)
{
    g_autofree char *origin = origin_of(clone->location);
    g_autofree char *setting =
        g_strconcat("remote.origin.url=", origin ? origin : clone->location, NULL);
    return jx_git(folder,
                  JX_GIT("-c", setting, "--literal-pathspecs", "submodule", "init", "--", path),
                  error);
}

/* Those at `path`, or all with NULL, from the addresses in .gitmodules. */
static bool update_submodules(const JxClone *clone, const char *folder, const char *path,
                              GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    /* Only a repository that is on this machine may name others that are. */
    if (is_local(clone->location))
        g_strv_builder_add_many(builder, "-c", "protocol.file.allow=always", NULL);
    g_strv_builder_add_many(builder, "--literal-pathspecs", "submodule", "--quiet", "update",
                            "--init", NULL);
    g_autofree char *depth = g_strdup_printf("--depth=%u", clone->depth);
    if (clone->depth)
        g_strv_builder_add(builder, depth);
    if (clone->submodules == JX_SUBMODULES_ALL)
        g_strv_builder_add(builder, "--recursive");
    g_strv_builder_add_many(builder, "--", path, NULL);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    return register_submodules(clone, folder, path, error) &&
           jx_git(folder, (const char *const *)words, error);
}

bool jx_clone_commit(const JxClone *clone, const char *folder, GError **error)
{
    return start(clone, folder, error) &&
           jx_git(folder, JX_GIT("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"),
                  error) &&
           (!clone->submodules || update_submodules(clone, folder, NULL, error));
}

typedef struct {
    const GPtrArray *names;
    const char *source, *folder;
} Listing;

/* Deleted and not committed yet, or a temporary file that went while we were copying. */
static bool is_gone(JxDisk *disk, const char *path, struct stat *status)
{
    return !jx_disk_stat(disk, path, status) && (errno == ENOENT || errno == ENOTDIR);
}

/* The results are the places of the names that are folders: only submodules are listed so. */
static bool copy_listed(size_t first, size_t end, json_t *results, void *data, GError **error)
{
    const Listing *listing = data;
    g_autoptr(JxDisk) from = jx_disk_new(NULL);
    g_autoptr(JxDisk) to = jx_disk_new(NULL);
    for (size_t i = first; i < end; i++) {
        g_autofree char *path = g_build_filename(listing->source, listing->names->pdata[i], NULL);
        g_autofree char *target = g_build_filename(listing->folder, listing->names->pdata[i], NULL);
        struct stat status = {0};
        if (is_gone(from, path, &status))
            continue;
        g_autoptr(GError) cause = NULL;
        if (!jx_copy_one(&(JxCopy){0}, jx_disk_locate(from, path, false),
                         jx_disk_locate(to, target, true), path, &cause) &&
            !is_gone(from, path, &status)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        if (S_ISDIR(status.st_mode))
            json_array_append_new(results, json_integer((json_int_t)i));
    }
    return true;
}

/* The names in the output of ls-files, which they point into. */
static GPtrArray *split_names(const GString *list)
{
    GPtrArray *names = g_ptr_array_new();
    for (char *name = list->str; name < list->str + list->len; name += strlen(name) + 1) {
        /* A file in conflict is listed for each side. A '/' marks a repository that merely lies
         * inside this one. */
        bool again = names->len && g_str_equal(name, names->pdata[names->len - 1]);
        if (!again && !g_str_has_suffix(name, "/"))
            g_ptr_array_add(names, name);
    }
    return names;
}

/* One that the user has checked out is taken as it stands, too. */
static bool add_submodule(const JxClone *outer, const char *folder, const char *name,
                          GError **error)
{
    g_autofree char *source = g_build_filename(outer->location, name, NULL);
    if (!jx_git_is_working_tree(source)) {
        /* A file that the user has replaced by a folder is listed in the same way. */
        g_autofree char *entry = g_strconcat("HEAD:", name, NULL);
        g_autofree char *type = jx_git_line(folder, JX_GIT("cat-file", "-t", entry));
        return g_strcmp0(type, "blob") == 0 || update_submodules(outer, folder, name, error);
    }
    g_autoptr(JxRevision) head = jx_git_head(source, error);
    JxClone inner = {source, head, outer->depth,
                     .submodules = outer->submodules == JX_SUBMODULES_ALL ? JX_SUBMODULES_ALL
                                                                          : JX_SUBMODULES_NONE};
    g_autofree char *target = g_build_filename(folder, name, NULL);
    if (!head || !jx_clone_working_tree(&inner, target, error))
        return false;
    /* This fails for one that is not committed yet, which needs no registering. */
    register_submodules(outer, folder, name, NULL);
    /* No push from the job may land in the user's own folder. */
    g_autofree char *origin = origin_of(source);
    return jx_git(target,
                  origin ? JX_GIT("remote", "set-url", "--", "origin", origin)
                         : JX_GIT("remote", "remove", "origin"),
                  error);
}

/* The option of ls-files that ignores `folder`, or NULL if that is not below `top`. */
static char *exclusion_of(const char *folder, const char *top)
{
    if (!folder || !jx_path_within(folder, top) || g_str_equal(folder, top))
        return NULL;
    GString *option = g_string_new("--exclude=/");
    for (const char *at = jx_path_below(folder, top); *at; at++)
        g_string_append_printf(option, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    return g_string_free(option, FALSE);
}

bool jx_clone_working_tree(const JxClone *clone, const char *folder, GError **error)
{
    g_autofree char *source = realpath(clone->location, NULL);
    if (!source)
        return jx_fail_errno(error, "cannot read %s", clone->location);
    g_autofree char *exclusion = exclusion_of(clone->left_out, source);
    g_autoptr(GString) list = jx_git_output(
        source, JX_GIT("ls-files", "-z", "--cached", "--others", "--exclude-standard", exclusion),
        NULL, error);
    if (!list || !start(clone, folder, error))
        return false;
    g_autoptr(GPtrArray) names = split_names(list);
    json_auto_t *folders = jx_share_out(names->len, FILES_WORTH_A_PROCESS, copy_listed,
                                        &(Listing){names, source, folder}, error);
    if (!folders)
        return false;
    /* With a fresh index, git sees as changed only what the user has not committed. */
    if (*clone->revision->commit &&
        !(jx_git(folder, JX_GIT("read-tree", "HEAD"), error) &&
          jx_git(folder, JX_GIT("update-index", "-q", "--refresh"), error)))
        return false;
    for (size_t i = 0; clone->submodules && i < json_array_size(folders); i++) {
        const char *name = names->pdata[json_integer_value(json_array_get(folders, i))];
        if (!add_submodule(clone, folder, name, error))
            return false;
    }
    return true;
}
