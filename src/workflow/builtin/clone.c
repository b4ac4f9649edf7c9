#include "workflow/builtin/clone.h"

#include "base/files.h"
#include "base/tree.h"

#include <string.h>
#include <unistd.h>

#define PULLS "refs/pull/"
#define SUBMODULE_MODE "160000 "
#define ALL_BRANCHES "+" JX_BRANCHES "*:" JX_ORIGIN_BRANCHES "*"
#define ALL_TAGS "+refs/tags/*:refs/tags/*"

static bool is_local(const char *location)
{
    return g_path_is_absolute(location) || g_str_has_prefix(location, "file://");
}

char *jx_clone_origin(const char *location)
{
    g_autofree char *origin = jx_git_is_working_tree(location)
                                  ? jx_git_line(location, JX_GIT("remote", "get-url", "origin"))
                                  : NULL;
    return origin && !strchr(origin, ':') ? g_canonicalize_filename(origin, location)
                                          : g_steal_pointer(&origin);
}

/* `variables` are shell assignments for the sending side, if that is on this machine. */
static bool run_fetch(const JxClone *clone, const char *folder, const char *variables,
                      const char *const *arguments, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "fetch", "--quiet", "--no-tags", "--update-shallow",
                            "--no-recurse-submodules", "--no-write-fetch-head", NULL);
    g_autofree char *depth = g_strdup_printf("--depth=%u", clone->depth);
    if (clone->depth)
        g_strv_builder_add(builder, depth);
    /* The pack stays on this machine, so compressing it would only cost time. */
    g_autofree char *sender = g_strdup_printf("--upload-pack=%s git -c pack.window=0 -c "
                                              "pack.compression=0 -c maintenance.auto=false "
                                              "-c gc.auto=0 upload-pack",
                                              variables);
    if (is_local(clone->location))
        g_strv_builder_add(builder, sender);
    g_autofree char *address = jx_git_without_login(clone->location);
    g_strv_builder_add_many(builder, "--", address, NULL);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    return jx_git_run(&(JxGitCall){folder, clone->token, clone->location},
                      (const char *const *)words, error);
}

/* The NAME=VALUE that lets git read the objects of a working tree too. */
static char *objects_variable(const char *location)
{
    g_autofree char *objects = jx_git_line(
        location, JX_GIT("rev-parse", "--path-format=absolute", "--git-path", "objects"));
    return jx_git_alternates_variable(objects ? objects : "");
}

/* A partial clone gets the objects that it lacks from its origin while it sends them. They go to a
 * folder of ours, so that the user's repository stays as it is. */
static bool fetch_from_partial(const JxClone *clone, const char *folder,
                               const char *const *refspecs, GError **error)
{
    g_autofree char *lacking = g_build_filename(folder, ".git", "lacking", NULL);
    g_autofree char *quoted = g_shell_quote(lacking);
    g_autofree char *alternates = objects_variable(clone->location);
    g_autofree char *quoted_alternates = g_shell_quote(alternates);
    g_autofree char *variables = g_strdup_printf(
        "env GIT_NO_LAZY_FETCH=0 GIT_OBJECT_DIRECTORY=%s %s", quoted, quoted_alternates);
    return jx_make_folder(lacking, error) && run_fetch(clone, folder, variables, refspecs, error) &&
           jx_remove_tree(lacking, error);
}

static bool fetch(const JxClone *clone, const char *folder, const char *const *refspecs,
                  GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (run_fetch(clone, folder, "", refspecs, &cause))
        return true;
    if (jx_git_is_working_tree(clone->location) &&
        jx_git(clone->location, JX_GIT("config", "--get-regexp", "promisor$|partialclone$"), NULL))
        return fetch_from_partial(clone, folder, refspecs, error);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static bool tag_is_at_commit(const char *repository, const JxRevision *revision)
{
    g_autofree char *peeled = g_strconcat(revision->ref, "^{commit}", NULL);
    g_autofree char *commit = jx_git_line(repository, JX_GIT("rev-parse", "--verify", peeled));
    return g_strcmp0(commit, revision->commit) == 0;
}

/* Copies one commit from a working tree's repository. A fetch would also unpack and hash each
 * object, which takes longer than all the rest. False if an object is lacking, as in a partial
 * clone. */
static bool copy_commit(const JxClone *clone, const char *folder)
{
    g_autofree char *alternates = objects_variable(clone->location);
    g_autofree char *shallow = g_build_filename(folder, ".git", "shallow", NULL);
    g_autoptr(GString) line = g_string_append_c(g_string_new(clone->revision->commit), '\n');
    if (g_file_set_contents_full(shallow, line->str, -1, G_FILE_SET_CONTENTS_NONE, 0666, NULL) &&
        jx_git_run(&(JxGitCall){folder, .input = line, .env = JX_GIT(alternates)},
                   JX_GIT("pack-objects", "--quiet", "--revs", "--window=0", "--compression=0",
                          "--delta-base-offset", ".git/objects/pack/pack"),
                   NULL))
        return true;
    unlink(shallow);
    return false;
}

static bool fetch_history(const JxClone *clone, const char *folder, GError **error)
{
    const JxRevision *revision = clone->revision;
    bool is_working_tree = jx_git_is_working_tree(clone->location);
    if (clone->depth) {
        bool has_tag = g_str_has_prefix(revision->ref, JX_TAGS) &&
                       (!is_working_tree || tag_is_at_commit(clone->location, revision));
        g_autofree char *tag =
            has_tag ? g_strdup_printf("+%s:%s", revision->ref, revision->ref) : NULL;
        bool is_one_commit = clone->depth == 1 && !clone->tags && !has_tag;
        return (is_one_commit && is_working_tree && copy_commit(clone, folder)) ||
               fetch(clone, folder, JX_GIT(revision->commit, clone->tags ? ALL_TAGS : tag), error);
    }
    /* A clone knows branches of its own origin that it never checked out. */
    return fetch(clone, folder, JX_GIT(revision->commit, ALL_BRANCHES, ALL_TAGS), error) &&
           (!is_working_tree ||
            fetch(clone, folder, JX_GIT("+" JX_ORIGIN_BRANCHES "*:" JX_ORIGIN_BRANCHES "*"),
                  error));
}

/* Gets from its origin the history that a shallow clone could not give. */
static bool deepen(const JxClone *clone, const char *folder, GError **error)
{
    g_autofree char *is_shallow =
        clone->depth != 1 && jx_git_is_working_tree(clone->location)
            ? jx_git_line(clone->location, JX_GIT("rev-parse", "--is-shallow-repository"))
            : NULL;
    if (g_strcmp0(is_shallow, "true") != 0)
        return true;
    g_autoptr(GString) listed = jx_git_output(
        folder, JX_GIT("rev-list", "--first-parent", "--reverse", clone->revision->commit, "--"),
        error);
    if (!listed)
        return false;
    guint count = listed->len / (strlen(clone->revision->commit) + 1);
    if (clone->depth && count >= clone->depth)
        return true;
    /* The origin has the oldest of these commits, even if the newer ones are not pushed. git takes
     * its largest depth for all history. */
    const char *oldest = g_strdelimit(listed->str, "\n", '\0');
    g_autofree char *origin = jx_clone_origin(clone->location);
    JxClone rest = {origin, .depth = clone->depth ? clone->depth - count + 1 : G_MAXINT,
                    .token = clone->token};
    g_autoptr(GError) cause = NULL;
    if (origin &&
        fetch(&rest, folder, JX_GIT(oldest, clone->depth ? NULL : ALL_BRANCHES, ALL_TAGS), &cause))
        return true;
    return jx_fail(error, JX_ERROR_FAILED,
                   "%s is a shallow clone with less history than 'fetch-depth' asks for, and the "
                   "rest cannot be fetched: %s; run `git fetch --unshallow` there",
                   clone->location, cause ? cause->message : "it has no origin");
}

/* Makes the ref that GitHub's checkout leaves for a pull request or a tag. An event may name a tag
 * that the user does not have. */
static bool add_ref(const JxRevision *revision, const char *folder, GError **error)
{
    g_autofree char *name = NULL;
    if (g_str_has_prefix(revision->ref, PULLS))
        name = g_strconcat("refs/remotes/pull/", revision->ref + strlen(PULLS), NULL);
    else if (g_str_has_prefix(revision->ref, JX_TAGS) && !tag_is_at_commit(folder, revision))
        name = g_strdup(revision->ref);
    return !name || jx_git(folder, JX_GIT("update-ref", name, revision->commit), error);
}

/* A repository with the revision as its HEAD, and no files yet. */
static bool start(const void *data, const char *folder, GError **error)
{
    const JxClone *clone = data;
    const JxRevision *revision = clone->revision;
    return jx_git_init(folder, revision, clone->location, error) &&
           (!*revision->commit ||
            (fetch_history(clone, folder, error) && deepen(clone, folder, error) &&
             add_ref(revision, folder, error) && jx_git_set_head(folder, revision, error)));
}

/* An address such as ../lib.git starts from the server, not from the user's folder. */
static char *base_address(const JxClone *clone)
{
    char *origin = jx_clone_origin(clone->location);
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

/* A submodule that the user has checked out comes with its uncommitted changes too. */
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
    g_autofree char *origin = jx_clone_origin(source);
    g_autofree char *address = origin ? jx_git_without_login(origin) : NULL;
    return jx_git(target,
                  address ? JX_GIT("remote", "set-url", "--", "origin", address)
                          : JX_GIT("remote", "remove", "origin"),
                  error);
}

static bool add_submodules(const JxClone *clone, JxRunFolders *folders, const JxSnapshot *snapshot,
                           const char *folder, GError **error)
{
    GPtrArray *present = snapshot->submodules;
    for (guint i = 0; i < present->len; i++) {
        if (!add_submodule(clone, folders, folder, present->pdata[i], error))
            return false;
    }
    /* A sparse working tree may lack a submodule's folder, which the job has from the commit. */
    g_autoptr(GString) entries = jx_git_output(folder, JX_GIT("ls-files", "-z", "--stage"), error);
    if (!entries)
        return false;
    for (const char *entry = entries->str; *entry; entry += strlen(entry) + 1) {
        if (!g_str_has_prefix(entry, SUBMODULE_MODE))
            continue;
        const char *name = strchr(entry, '\t') + 1;
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (!g_ptr_array_find_with_equal_func(present, name, g_str_equal, NULL) &&
            g_file_test(path, G_FILE_TEST_IS_DIR) && !update_submodules(clone, folder, name, error))
            return false;
    }
    return true;
}

bool jx_clone_working_tree(const JxClone *clone, JxRunFolders *folders, const char *folder,
                           GError **error)
{
    const JxSnapshot *snapshot =
        jx_run_folders_snapshot(folders, clone->location, JX_SNAPSHOT_FOR_CHECKOUT, error);
    if (!snapshot)
        return false;
    JxClone at_head = *clone;
    if (!clone->revision)
        at_head.revision = snapshot->head;
    if (!jx_snapshot_check_out(snapshot, folder, start, &at_head, error))
        return false;
    /* The user's branch counts as pushed, whatever ref the job has. */
    const JxRevision *head = snapshot->head;
    if (!clone->depth && g_str_has_prefix(head->ref, JX_BRANCHES)) {
        g_autofree char *pushed =
            g_strconcat(JX_ORIGIN_BRANCHES, head->ref + strlen(JX_BRANCHES), NULL);
        if (!jx_git(folder, JX_GIT("update-ref", pushed, head->commit), error))
            return false;
    }
    return !clone->submodules || add_submodules(clone, folders, snapshot, folder, error);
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
