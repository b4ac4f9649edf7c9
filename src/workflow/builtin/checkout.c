/* The checkout is made in a private folder and then moved into the workspace, so git never runs on
 * this machine in a repository that a job has touched. */
#include "workflow/builtin/checkout.h"

#include "base/files.h"
#include "base/worker.h"
#include "expr/template.h"
#include "workflow/builtin/clone.h"
#include "workflow/builtin/move_checkout.h"
#include "workflow/builtin/store.h"
#include "workflow/model/uses.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define LFS_POINTER "version https://git-lfs."

typedef struct {
    const JxInvocation *invocation;
    const char *folder; /* the private one */
    const char *target; /* the real path in the job */
    const char *repository;
    const char *url; /* on the server */
    JxGitToken token;
    bool is_own;
    JxClone clone;
} Checkout;

static const char *input_or(const JxInvocation *invocation, const char *name, const char *other)
{
    return *jx_input(invocation, name) ? jx_input(invocation, name) : other;
}

/* Whether `ref` is refs/pull/N/head, where the event's ref is refs/pull/N/merge. */
static bool is_head_of_request(const char *ref, const char *event_ref)
{
    return g_str_has_prefix(event_ref, "refs/pull/") && g_str_has_suffix(ref, "/head") &&
           strncmp(ref, event_ref, strlen(ref) - strlen("head")) == 0 &&
           g_str_equal(event_ref + strlen(ref) - strlen("head"), "merge");
}

/* The working tree stands for its own branch and commit, and for those of the event. Gives the
 * full ref that the job gets it under, "" for a bare commit, or NULL if `ref` is another one. */
static char *working_tree_ref(const Checkout *checkout, const JxRevision *head)
{
    const JxInvocation *invocation = checkout->invocation;
    const char *ref = jx_input(invocation, "ref"), *event_ref = jx_github(invocation, "ref");
    if (checkout->is_own && *head->commit) {
        if (!*ref || g_str_equal(ref, event_ref) ||
            (g_str_has_prefix(event_ref, "refs/tags/") &&
             g_str_equal(ref, jx_github(invocation, "ref_name"))))
            return g_strdup(event_ref);
        if (is_head_of_request(ref, event_ref))
            return g_strdup(ref);
        if (g_str_equal(ref, jx_github(invocation, "head_ref")))
            return g_strconcat("refs/heads/", ref, NULL);
    }
    if (*ref && (g_ascii_strcasecmp(ref, head->commit) == 0 ||
                 (checkout->is_own && g_str_equal(ref, jx_github(invocation, "sha")))))
        return g_strdup("");
    bool is_head =
        !*ref || jx_revision_is(head, ref) || (checkout->is_own && g_str_equal(ref, event_ref));
    return is_head ? g_strdup(head->ref) : NULL;
}

static bool make_sparse(const Checkout *checkout, GError **error)
{
    const JxInvocation *invocation = checkout->invocation;
    g_auto(GStrv) lines = jx_input_lines(invocation, "sparse-checkout");
    if (!*lines)
        return true;
    g_autofree char *joined = g_strjoinv("\n", lines);
    g_autoptr(GString) patterns = g_string_new(joined);
    bool cone = jx_input_is(invocation, "sparse-checkout-cone-mode", "true");
    return jx_git_run(&(JxGitCall){checkout->folder, .input = patterns},
                      JX_GIT("sparse-checkout", "set", cone ? "--cone" : "--no-cone", "--stdin"),
                      error);
}

/* The origin is never a folder of the user's, so that no push from a job can change one. */
static bool set_origin(const Checkout *checkout, GError **error)
{
    if (g_path_is_absolute(checkout->clone.location) &&
        !jx_git(checkout->folder, JX_GIT("remote", "set-url", "--", "origin", checkout->url),
                error))
        return false;
    /* GitHub's action takes an empty value of this one input for false, and not for the default. */
    g_autofree char *given = jx_input_as_given(checkout->invocation, "persist-credentials");
    if (!*checkout->token.token || (given && !*given) ||
        !jx_input_is(checkout->invocation, "persist-credentials", "true"))
        return true;
    if (jx_file_reader_volume(checkout->invocation->reader, checkout->target)) {
        jx_worker_log("The token is not stored in .git/config, since a volume outlasts the job");
        return true;
    }
    g_autofree char *text = jx_git_token_config(&checkout->token);
    return jx_git_add_config(checkout->folder, text, error);
}

/* Nothing here fetches large files, so a job that asks for them must not get pointers. */
static bool check_large_files(const Checkout *checkout, GError **error)
{
    if (!jx_input_is(checkout->invocation, "lfs", "true"))
        return true;
    g_autoptr(GString) names = jx_git_output(
        checkout->folder, JX_GIT("ls-files", "-z", "--", ":(attr:filter=lfs)"), error);
    if (!names)
        return false;
    g_auto(JxLocator) locator = {0};
    for (const char *name = names->str; *name; name += strlen(name) + 1) {
        JX_AUTO_FD int fd =
            jx_open_at(jx_locate(&locator, checkout->folder, name, JX_DO_NOT_MAKE), O_RDONLY);
        char start[sizeof LFS_POINTER] = "";
        if (fd >= 0 && read(fd, start, sizeof start - 1) > 0 && g_str_equal(start, LFS_POINTER))
            return jx_fail(error, JX_ERROR_INVALID,
                           "the input 'lfs' is supported only for a working tree that has its "
                           "large files, and %s is a pointer; run `git lfs pull` there, or leave "
                           "'lfs' out and run that in a step",
                           name);
    }
    return true;
}

/* Only a snapshot that was taken after the run's start can be of another commit than the run's. */
static bool has_moved(const Checkout *checkout, const JxRevision *head)
{
    const JxRunFolders *folders = checkout->invocation->folders;
    return g_str_equal(checkout->clone.location, folders->source) && *folders->head.commit &&
           !g_str_equal(head->commit, folders->head.commit);
}

/* `with_changes` says that the files are those of the working tree's snapshot. */
static bool clone_revision(const Checkout *checkout, const JxClone *clone, bool with_changes,
                           GError **error)
{
    const JxInvocation *invocation = checkout->invocation;
    if (!(with_changes ? jx_clone_working_tree(clone, invocation->folders, checkout->folder, error)
                       : jx_clone_commit(clone, checkout->folder, error)) ||
        !make_sparse(checkout, error) || !check_large_files(checkout, error) ||
        !set_origin(checkout, error))
        return false;
    const char *commit = clone->revision->commit;
    const char *ref = input_or(invocation, "ref", clone->revision->ref);
    jx_set_output(invocation, "ref", jx_git_is_commit_id(ref) ? "" : ref);
    jx_set_output(invocation, "commit", commit);
    jx_worker_log("Checked out %s at %.12s%s%s", checkout->repository,
                  *commit ? commit : "no commit",
                  with_changes ? ", with the uncommitted changes in " : "",
                  with_changes ? clone->location : "");
    return true;
}

static bool lacks_commit(const char *location, const char *commit)
{
    JxGitCall call = {location, .env = JX_GIT("GIT_NO_LAZY_FETCH=1")};
    return jx_git_is_working_tree(location) &&
           !jx_git_run(&call, JX_GIT("cat-file", "-e", commit), NULL);
}

/* A clone may lack a ref that its origin has, such as that of another pull request. */
static bool clone_ref(const Checkout *checkout, GError **error)
{
    const char *ref = jx_input(checkout->invocation, "ref");
    JxClone clone = checkout->clone;
    g_autoptr(GError) cause = NULL;
    g_autoptr(JxRevision) revision = jx_git_resolve(clone.location, ref, clone.token, &cause);
    bool is_lacking = revision ? jx_git_is_commit_id(ref) && lacks_commit(clone.location, ref)
                               : cause->code == JX_ERROR_NOT_FOUND;
    g_autofree char *origin = is_lacking ? jx_clone_origin(clone.location) : NULL;
    if (origin) {
        jx_worker_log("%s has no '%s', so its origin is asked", clone.location, ref);
        clone.location = origin;
        g_clear_error(&cause);
        if (!revision)
            revision = jx_git_resolve(origin, ref, clone.token, &cause);
    }
    if (!revision) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    clone.revision = revision;
    return clone_revision(checkout, &clone, false, error);
}

/* `head` is that of the working tree's snapshot. */
static bool clone_working_tree(const Checkout *checkout, const JxRevision *head, GError **error)
{
    bool moved = has_moved(checkout, head);
    if (moved)
        head = &checkout->invocation->folders->head;
    g_autofree char *ref = working_tree_ref(checkout, head);
    if (!ref)
        return clone_ref(checkout, error);
    if (moved)
        jx_worker_log("Warning: HEAD has moved since the run started, so the job gets the run's "
                      "commit without uncommitted changes");
    JxClone clone = checkout->clone;
    /* The github context gives a detached HEAD this name, which no branch may have. */
    clone.revision = &(JxRevision){head->commit, g_str_equal(ref, "refs/heads/HEAD") ? "" : ref};
    return clone_revision(checkout, &clone, !moved, error);
}

static bool fill_folder(const Checkout *checkout, GError **error)
{
    const JxInvocation *invocation = checkout->invocation;
    const char *location = checkout->clone.location;
    if (!jx_git_has_files(location))
        return clone_ref(checkout, error);
    const JxSnapshot *snapshot =
        jx_run_folders_snapshot(invocation->folders, location, JX_SNAPSHOT_FOR_CHECKOUT, error);
    if (!snapshot || snapshot->head)
        return snapshot && clone_working_tree(checkout, snapshot->head, error);

    static const char *const for_git[] = {"ref", "sparse-checkout"};
    for (size_t i = 0; i < G_N_ELEMENTS(for_git); i++) {
        if (*jx_input(invocation, for_git[i]))
            jx_worker_log("The input '%s' has no effect on a plain folder", for_git[i]);
    }
    jx_worker_log("Copying %s from the plain folder %s", checkout->repository, location);
    return jx_snapshot_write(snapshot, checkout->folder, error);
}

static char *find_target(const JxInvocation *invocation, GError **error)
{
    JxFileReader *reader = invocation->reader;
    g_autofree char *path = jx_file_reader_absolute(reader, jx_input(invocation, "path"));
    g_autofree char *workspace = jx_file_reader_resolve(reader, reader->workspace, error);
    g_autofree char *target = workspace ? jx_file_reader_resolve(reader, path, error) : NULL;
    if (!target || jx_path_within(target, workspace))
        return g_steal_pointer(&target);
    jx_fail(error, JX_ERROR_INVALID, "the input 'path' leads to %s, outside the workspace", target);
    return NULL;
}

/* The folder or the URL that the user has for a repository, or NULL for the server's. */
static const char *local_location(const JxRunFolders *folders, const char *repository)
{
    const char *override = jx_run_folders_override(folders, repository);
    bool is_own = g_ascii_strcasecmp(repository, folders->repository) == 0;
    return override ? override : is_own ? folders->source : NULL;
}

static JxSubmodules submodules_of(const char *input)
{
    if (!input || !*input || g_ascii_strcasecmp(input, "false") == 0)
        return JX_SUBMODULES_NONE;
    return g_ascii_strcasecmp(input, "true") == 0 ? JX_SUBMODULES_TOP : JX_SUBMODULES_ALL;
}

/* An input with an expression is not known yet, so it counts as the project, with all submodules.
 */
static void prepare_checkout(JxRunFolders *folders, const JxYaml *with)
{
    const char *repository = jx_yaml_get_text(with, "repository");
    if (!repository || !*repository || jx_template_is_dynamic(jx_yaml_get(with, "repository")))
        repository = folders->repository;
    const char *location = local_location(folders, repository);
    if (location && jx_git_has_files(location))
        jx_clone_prepare(folders, location, submodules_of(jx_yaml_get_text(with, "submodules")));
}

/* As on GitHub, what is not a positive number asks for all history. */
static guint read_depth(const JxInvocation *invocation)
{
    const char *usual = invocation->version < JX_VERSION_OF(2, 0, 0) ? "0" : "1";
    const char *text = input_or(invocation, "fetch-depth", usual);
    char *end;
    double depth = g_ascii_strtod(text, &end);
    if (*end)
        jx_worker_log("Warning: the input 'fetch-depth' is '%s', which counts as 0", text);
    return !*end && depth >= 1 && depth < G_MAXINT ? (guint)depth : 0;
}

static bool read_settings(Checkout *checkout, GError **error)
{
    const JxInvocation *invocation = checkout->invocation;
    const JxRunFolders *folders = invocation->folders;
    if (*jx_input(invocation, "repository") && !jx_is_repository_name(checkout->repository))
        return jx_fail(error, JX_ERROR_INVALID,
                       "the input 'repository' must be OWNER/REPO, not '%s'", checkout->repository);
    const char *location = local_location(folders, checkout->repository);
    checkout->is_own = g_ascii_strcasecmp(checkout->repository, folders->repository) == 0;
    checkout->clone = (JxClone){
        .location = location ? location : checkout->url,
        .depth = read_depth(invocation),
        .tags = jx_input_is(invocation, "fetch-tags", "true"),
        .submodules = submodules_of(jx_input(invocation, "submodules")),
        .token = &checkout->token,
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
        .repository = input_or(invocation, "repository", invocation->folders->repository),
        .target = target,
        .token = {input_or(invocation, "github-server-url", jx_github(invocation, "server_url")),
                  input_or(invocation, "token", jx_github(invocation, "token"))},
    };
    g_autofree char *url = g_strconcat(checkout.token.server_url, "/", checkout.repository, NULL);
    checkout.url = url;
    if (!read_settings(&checkout, error) || !jx_make_folder(folder, error))
        return false;
    if (!fill_folder(&checkout, error)) {
        g_prefix_error(error, "cannot check out %s: ", checkout.repository);
        return false;
    }
    const char *commit = jx_json_string(invocation->outputs, "commit");
    return jx_move_checkout(invocation->reader, folder, commit ? commit : "", target,
                            jx_input_is(invocation, "clean", "true"), error);
}

static const JxInput inputs[] = {
    {"repository"},
    {"ref"},
    {"path"},
    {"token"},
    {"github-server-url"},
    {"persist-credentials", "true", JX_SWITCH, JX_INPUT_LENIENT},
    {"clean", "true", JX_SWITCH, JX_INPUT_LENIENT},
    {"fetch-depth"},
    {"fetch-tags", "false", JX_SWITCH, JX_INPUT_LENIENT, JX_VERSION_OF(3, 6, 0)},
    {"submodules", "false", JX_SWITCH "|recursive", JX_INPUT_LENIENT},
    {"lfs", "false", JX_SWITCH, JX_INPUT_LENIENT},
    {"sparse-checkout", .since = JX_VERSION_OF(3, 5, 3)},
    {"sparse-checkout-cone-mode", "true", JX_SWITCH, JX_INPUT_LENIENT, JX_VERSION_OF(3, 5, 3)},
    {"filter", .use = JX_INPUT_NO_EFFECT},
    {"show-progress", "false", .use = JX_INPUT_NO_EFFECT},
    {"set-safe-directory", "true", .use = JX_INPUT_NO_EFFECT},
    {"allow-unsafe-pr-checkout", "false", .use = JX_INPUT_NO_EFFECT},
    {"ssh-key", .use = JX_INPUT_REFUSED},
    /* GitHub's action uses these three only with a key. */
    {"ssh-known-hosts", .use = JX_INPUT_NO_EFFECT},
    {"ssh-strict", "true", .use = JX_INPUT_NO_EFFECT},
    {"ssh-user", "git", .use = JX_INPUT_NO_EFFECT},
    {NULL},
};

const JxBuiltin jx_builtin_checkout = {"actions/checkout", "", inputs, run_checkout,
                                       .prepare = prepare_checkout};
