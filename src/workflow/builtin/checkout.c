/* actions/checkout. The checkout is made in a private folder and then moved into the workspace, so
 * git never runs on this machine in a repository that a job has touched. */
#include "base/files.h"
#include "workflow/builtin/copy.h"
#include "workflow/builtin/invocation.h"
#include "workflow/builtin/repository.h"
#include "workflow/builtin/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const JxInvocation *invocation;
    const char *folder;
    const char *repository, *server_url, *token;
    const char *url; /* on the server */
    bool is_own;
    JxClone clone;
} Checkout;

static const char *input_or(const JxInvocation *invocation, const char *name, const char *other)
{
    return *jx_input(invocation, name) ? jx_input(invocation, name) : other;
}

static bool means_working_tree(const Checkout *checkout, const JxRevision *head)
{
    const JxInvocation *invocation = checkout->invocation;
    const char *ref = jx_input(invocation, "ref");
    return !*ref || jx_revision_is(head, ref) ||
           (checkout->is_own && (g_str_equal(ref, jx_github(invocation, "ref")) ||
                                 g_str_equal(ref, jx_github(invocation, "sha"))));
}

static bool make_sparse(const Checkout *checkout, GError **error)
{
    const JxInvocation *invocation = checkout->invocation;
    g_auto(GStrv) lines = jx_input_lines(invocation, "sparse-checkout");
    if (!*lines)
        return true;
    g_autofree char *patterns = g_strjoinv("\n", lines);
    bool cone = jx_input_is(invocation, "sparse-checkout-cone-mode", "true");
    g_autoptr(GString) output =
        jx_git_output(checkout->folder,
                      JX_GIT("sparse-checkout", "set", cone ? "--cone" : "--no-cone", "--stdin"),
                      patterns, error);
    return output != NULL;
}

/* The origin is never a folder of the user's, so that no push from a job can change one. */
static bool set_origin(const Checkout *checkout, GError **error)
{
    if (g_path_is_absolute(checkout->clone.location) &&
        !jx_git(checkout->folder, JX_GIT("remote", "set-url", "--", "origin", checkout->url),
                error))
        return false;
    if (!*checkout->token || !jx_input_is(checkout->invocation, "persist-credentials", "true"))
        return true;
    g_autofree char *text = jx_git_token_config(checkout->server_url, checkout->token);
    return jx_git_add_config(checkout->folder, text, error);
}

/* A fetched commit has only pointers to its large files. */
static bool check_large_files(const Checkout *checkout, GError **error)
{
    if (!jx_input_is(checkout->invocation, "lfs", "true"))
        return true;
    g_autoptr(GString) names = jx_git_output(
        checkout->folder, JX_GIT("ls-files", "--", ":(attr:filter=lfs)"), NULL, error);
    return names && (!names->len ||
                     jx_fail(error, JX_ERROR_INVALID,
                             "the input 'lfs' is supported only for a working tree as it stands, "
                             "and this commit keeps %.*s in LFS; leave 'lfs' out, and run `git lfs "
                             "pull` in a step",
                             (int)strcspn(names->str, "\n"), names->str));
}

static bool clone_repository(Checkout *checkout, GError **error)
{
    const JxInvocation *invocation = checkout->invocation;
    JxClone clone = checkout->clone;
    g_autoptr(JxRevision) revision = NULL;
    if (jx_git_is_working_tree(clone.location) && !(revision = jx_git_head(clone.location, error)))
        return false;
    bool as_it_stands = revision && means_working_tree(checkout, revision);
    if (!as_it_stands) {
        g_clear_pointer(&revision, jx_revision_free);
        revision = jx_git_resolve(clone.location, jx_input(invocation, "ref"), error);
    }
    clone.revision = revision;
    if (!revision ||
        !(as_it_stands ? jx_clone_working_tree : jx_clone_commit)(&clone, checkout->folder,
                                                                  error) ||
        !(as_it_stands || check_large_files(checkout, error)) || !make_sparse(checkout, error) ||
        !set_origin(checkout, error))
        return false;
    jx_set_output(invocation, "ref", input_or(invocation, "ref", revision->ref));
    jx_set_output(invocation, "commit", revision->commit);
    jx_work_log(invocation->work, "Checked out %s at %.12s%s%s", checkout->repository,
                *revision->commit ? revision->commit : "no commit",
                as_it_stands ? ", with the uncommitted changes in " : "",
                as_it_stands ? clone.location : "");
    return true;
}

static bool copy_folder(const Checkout *checkout, GError **error)
{
    static const char *const idle[] = {"ref", "sparse-checkout"};
    const JxInvocation *invocation = checkout->invocation;
    for (size_t i = 0; i < G_N_ELEMENTS(idle); i++) {
        if (*jx_input(invocation, idle[i]))
            jx_work_log(invocation->work, "The input '%s' has no effect on a plain folder",
                        idle[i]);
    }
    jx_work_log(invocation->work, "Copying %s from the plain folder %s", checkout->repository,
                checkout->clone.location);
    return jx_copy_tree(checkout->clone.location, checkout->folder, checkout->clone.left_out,
                        error);
}

/* Removes what is there: all of it, or without `clean` only an earlier checkout's .git. */
static bool clear_target(const JxInvocation *invocation, const char *target, GError **error)
{
    JX_AUTO_FD int folder = jx_disk_open(invocation->disk, target, O_PATH | O_DIRECTORY);
    if (folder < 0)
        return errno == ENOENT || jx_fail_errno(error, "cannot use %s", target);
    g_autoptr(GPtrArray) names = jx_list_folder((JxFileAt){folder, "."});
    if (!names)
        return jx_fail_errno(error, "cannot read %s", target);
    bool all = jx_input_is(invocation, "clean", "true");
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/%s", folder, name);
        if ((all || g_str_equal(name, ".git")) && !jx_remove_tree(path, NULL))
            return jx_fail_errno(error, "cannot remove %s/%s", target, name);
    }
    return true;
}

static char *find_target(const JxInvocation *invocation, GError **error)
{
    const JxView *view = &invocation->call->view;
    g_autofree char *path = jx_view_absolute(view, jx_input(invocation, "path"));
    g_autofree char *workspace = jx_disk_resolve(invocation->disk, view->workspace, error);
    g_autofree char *target = workspace ? jx_disk_resolve(invocation->disk, path, error) : NULL;
    if (!target || jx_path_within(target, workspace))
        return g_steal_pointer(&target);
    jx_fail(error, JX_ERROR_INVALID, "the input 'path' leads to %s, outside the workspace", target);
    return NULL;
}

static bool read_settings(Checkout *checkout, GError **error)
{
    const JxInvocation *invocation = checkout->invocation;
    const JxBuiltins *builtins = invocation->builtins;
    if (*jx_input(invocation, "repository") && !jx_is_repository_name(checkout->repository))
        return jx_fail(error, JX_ERROR_INVALID,
                       "the input 'repository' must be OWNER/REPO, not '%s'", checkout->repository);
    guint64 depth;
    if (!g_ascii_string_to_unsigned(jx_input(invocation, "fetch-depth"), 10, 0, G_MAXINT, &depth,
                                    NULL))
        return jx_fail(error, JX_ERROR_INVALID,
                       "the input 'fetch-depth' must be a number of commits, or 0 for all");
    const char *stand_in = jx_builtins_stand_in(builtins, checkout->repository);
    checkout->is_own = g_ascii_strcasecmp(checkout->repository, builtins->repository) == 0;
    checkout->clone = (JxClone){
        .location = stand_in           ? stand_in
                    : checkout->is_own ? builtins->source
                                       : checkout->url,
        .depth = (guint)depth,
        .tags = jx_input_is(invocation, "fetch-tags", "true"),
        .submodules = jx_input_is(invocation, "submodules", "recursive") ? JX_SUBMODULES_ALL
                      : jx_input_is(invocation, "submodules", "true")    ? JX_SUBMODULES_TOP
                                                                         : JX_SUBMODULES_NONE,
    };
    return true;
}

static bool run_checkout(const JxInvocation *invocation, GError **error)
{
    g_autofree char *target = find_target(invocation, error);
    g_autoptr(JxStaging) staging = target ? jx_staging_new(NULL, error) : NULL;
    if (!staging)
        return false;
    g_autofree char *folder = g_build_filename(staging->path, "checkout", NULL);
    Checkout checkout = {
        .invocation = invocation,
        .folder = folder,
        .repository = input_or(invocation, "repository", invocation->builtins->repository),
        .server_url =
            input_or(invocation, "github-server-url", jx_github(invocation, "server_url")),
        .token = input_or(invocation, "token", jx_github(invocation, "token")),
    };
    g_autofree char *url = g_strconcat(checkout.server_url, "/", checkout.repository, NULL);
    checkout.url = url;
    if (!read_settings(&checkout, error) || !jx_make_folder(folder, error))
        return false;
    const char *given_out = invocation->builtins->out;
    g_autofree char *out = given_out ? realpath(given_out, NULL) : NULL;
    checkout.clone.left_out = out;
    jx_git_prepare(checkout.server_url, checkout.token);
    if (jx_git_is_plain_folder(checkout.clone.location) ? !copy_folder(&checkout, error)
                                                        : !clone_repository(&checkout, error)) {
        g_prefix_error(error, "cannot check out %s: ", checkout.repository);
        return false;
    }
    return clear_target(invocation, target, error) &&
           jx_copy_all(&(JxCopy){.move = true}, (JxFileAt){AT_FDCWD, folder},
                       jx_disk_locate(invocation->disk, target, true), target, error);
}

static const JxInput inputs[] = {
    {"repository"},
    {"ref"},
    {"path"},
    {"token"},
    {"github-server-url"},
    {"persist-credentials", "true", JX_SWITCH},
    {"clean", "true", JX_SWITCH},
    {"fetch-depth", "1"},
    {"fetch-tags", "false", JX_SWITCH},
    {"submodules", "false", JX_SWITCH "|recursive"},
    {"lfs", "false", JX_SWITCH},
    {"sparse-checkout"},
    {"sparse-checkout-cone-mode", "true", JX_SWITCH},
    {"filter", .use = JX_INPUT_IDLE},
    {"show-progress", "false", JX_SWITCH, JX_INPUT_IDLE},
    {"set-safe-directory", "true", JX_SWITCH, JX_INPUT_IDLE},
    {"allow-unsafe-pr-checkout", "false", JX_SWITCH, JX_INPUT_IDLE},
    {"ssh-key", .use = JX_INPUT_REFUSED},
    {"ssh-known-hosts", .use = JX_INPUT_REFUSED},
    {"ssh-strict", "true", JX_SWITCH, JX_INPUT_REFUSED},
    {"ssh-user", "git", .use = JX_INPUT_REFUSED},
    {NULL},
};

const JxBuiltin jx_builtin_checkout = {"actions/checkout", "", inputs, run_checkout};
