#include "workflow/builtin/clone.h"

#include "base/files.h"

#include <string.h>

#define BRANCHES "refs/heads/"
#define ORIGIN "refs/remotes/origin/"
#define ALL_TAGS "+refs/tags/*:refs/tags/*"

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
    /* The pack stays on this machine, so compressing it would only cost time. */
    if (is_local(clone->location))
        g_strv_builder_add(builder,
                           "--upload-pack=git -c pack.window=0 -c pack.compression=0 upload-pack");
    g_strv_builder_add(builder, "origin");
    g_strv_builder_addv(builder, (const char **)refspecs);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    return jx_git_run(&(JxGitCall){folder, clone->token, clone->location},
                      (const char *const *)words, error);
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

/* A repository with the revision as its HEAD, and no files yet. */
static bool start(const JxClone *clone, const char *folder, GError **error)
{
    const JxRevision *revision = clone->revision;
    return jx_git_init(folder, revision, clone->location, error) &&
           (!*revision->commit ||
            (fetch_history(clone, folder, error) && jx_git_set_head(folder, revision, error)));
}

/* The URL of a working tree's origin; NULL for any other location. */
static char *origin_of(const char *location)
{
    return jx_git_is_working_tree(location)
               ? jx_git_line(location, JX_GIT("remote", "get-url", "origin"))
               : NULL;
}

/* An address such as ../lib.git starts from the server, not from the user's folder. */
static char *base_address(const JxClone *clone)
{
    char *origin = origin_of(clone->location);
    return origin ? origin : g_strdup(clone->location);
}

static bool register_submodules(const JxClone *clone, const char *folder, const char *path,
                                GError **error)
{
    g_autofree char *base = base_address(clone);
    g_autofree char *address = jx_git_without_login(base);
    g_autofree char *setting = g_strconcat("remote.origin.url=", address, NULL);
    return jx_git(folder,
                  JX_GIT("-c", setting, "--literal-pathspecs", "submodule", "init", "--", path),
                  error);
}

/* Fetches the submodule at `path`, or all with NULL, from the addresses in .gitmodules. */
static bool update_submodules(const JxClone *clone, const char *folder, const char *path,
                              GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    /* A repository from a server must not name this machine's folders as submodules. */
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
    g_autofree char *base = base_address(clone);
    return register_submodules(clone, folder, path, error) &&
           jx_git_run(&(JxGitCall){folder, clone->token, base}, (const char *const *)words, error);
}

bool jx_clone_commit(const JxClone *clone, const char *folder, GError **error)
{
    return start(clone, folder, error) &&
           jx_git(folder, JX_GIT("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"),
                  error) &&
           (!clone->submodules || update_submodules(clone, folder, NULL, error));
}

static JxSubmodules one_level_down(JxSubmodules submodules)
{
    return submodules == JX_SUBMODULES_ALL ? JX_SUBMODULES_ALL : JX_SUBMODULES_NONE;
}

/* A submodule that the user has checked out is taken as it stands, too. */
static bool add_submodule(const JxClone *outer, JxRunFolders *folders, const char *folder,
                          const char *name, GError **error)
{
    g_autofree char *source = g_build_filename(outer->location, name, NULL);
    if (!jx_git_is_working_tree(source)) {
        /* A file that the user has replaced by a folder is listed in the same way. */
        g_autofree char *entry = g_strconcat("HEAD:", name, NULL);
        g_autofree char *type = jx_git_line(folder, JX_GIT("cat-file", "-t", entry));
        return g_strcmp0(type, "blob") == 0 || update_submodules(outer, folder, name, error);
    }
    JxClone inner = {source, .depth = outer->depth, .submodules = one_level_down(outer->submodules),
                     .token = outer->token};
    g_autofree char *target = g_build_filename(folder, name, NULL);
    if (!jx_clone_working_tree(&inner, folders, target, error))
        return false;
    /* This fails for a submodule that is not committed yet, which needs no registering. */
    register_submodules(outer, folder, name, NULL);
    /* No push from the job may land in the user's own folder. */
    g_autofree char *origin = origin_of(source);
    g_autofree char *address = origin ? jx_git_without_login(origin) : NULL;
    return jx_git(target,
                  address ? JX_GIT("remote", "set-url", "--", "origin", address)
                          : JX_GIT("remote", "remove", "origin"),
                  error);
}

bool jx_clone_working_tree(const JxClone *clone, JxRunFolders *folders, const char *folder,
                           GError **error)
{
    const JxSnapshot *snapshot =
        jx_run_folders_snapshot(folders, clone->location, JX_SNAPSHOT_FOR_CHECKOUT, error);
    if (!snapshot)
        return false;
    JxClone at_head = *clone;
    at_head.revision = snapshot->head;
    if (!start(&at_head, folder, error) || !jx_snapshot_write(snapshot, folder, error))
        return false;
    /* With a fresh index, git sees as changed only what the user has not committed. */
    if (*snapshot->head->commit &&
        !(jx_git(folder, JX_GIT("read-tree", "HEAD"), error) &&
          jx_git(folder, JX_GIT("update-index", "-q", "--refresh"), error)))
        return false;
    for (guint i = 0; clone->submodules && i < snapshot->submodules->len; i++) {
        if (!add_submodule(clone, folders, folder, snapshot->submodules->pdata[i], error))
            return false;
    }
    return true;
}

void jx_clone_prepare(JxRunFolders *folders, const char *location, JxSubmodules submodules)
{
    const JxSnapshot *snapshot =
        jx_run_folders_snapshot(folders, location, JX_SNAPSHOT_FOR_CHECKOUT, NULL);
    for (guint i = 0; snapshot && submodules && i < snapshot->submodules->len; i++) {
        g_autofree char *inner = g_build_filename(location, snapshot->submodules->pdata[i], NULL);
        if (jx_git_is_working_tree(inner))
            jx_clone_prepare(folders, inner, one_level_down(submodules));
    }
}
