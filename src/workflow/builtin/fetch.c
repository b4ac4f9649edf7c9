/* Repositories that `uses` names, kept by commit. Beside them, a note for each ref that was asked
 * for holds the commit that it gave, and the run that asked. */
#include "base/files.h"
#include "base/text.h"
#include "workflow/builtin/invocation.h"
#include "workflow/builtin/repository.h"
#include "workflow/builtin/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define SERVER_URL "https://github.com"

typedef struct {
    const JxBuiltins *builtins;
    const char *repository, *ref;
    const char *store;
} Request;

static bool give(const JxWork *work, const char *folder)
{
    jx_json_set(work->result, "folder", jx_json_text(folder));
    return true;
}

static bool give_if_kept(const JxWork *work, const char *store, const char *commit)
{
    g_autofree char *folder = g_build_filename(store, commit, NULL);
    return jx_git_is_commit_id(commit) && g_file_test(folder, G_FILE_TEST_IS_DIR) &&
           give(work, folder);
}

static bool keep(const JxWork *work, const char *store, const JxClone *clone, GError **error)
{
    const char *commit = clone->revision->commit;
    if (give_if_kept(work, store, commit))
        return true;
    g_autoptr(JxStaging) staging = jx_staging_new(store, error);
    if (!staging || !jx_clone_commit(clone, staging->path, error))
        return false;
    g_autofree char *git = g_build_filename(staging->path, ".git", NULL);
    g_autofree char *folder = g_build_filename(store, commit, NULL);
    /* Another run may have fetched the same commit meanwhile. */
    return jx_remove_tree(git, error) &&
           (jx_staging_publish(staging, folder, NULL) || give_if_kept(work, store, commit) ||
            jx_staging_publish(staging, folder, error)) &&
           give(work, folder);
}

/* Holding it makes others who want this ref wait for our fetch. */
static int lock_note(const Request *request, const char *location, GError **error)
{
    const char *store = request->store;
    g_autofree char *both = g_strconcat(location, "\n", request->ref, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    g_autofree char *path = g_strdup_printf("%s/ref-%s", store, digest);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || flock(fd, LOCK_EX) != 0) {
        jx_fail_errno(error, "cannot write in %s", store);
        jx_close(&fd);
    }
    return fd;
}

static void warn_of_age(const JxWork *work, const Request *request, const char *commit,
                        const GError *cause)
{
    g_autofree char *text =
        g_strdup_printf("%s@%s cannot be looked up, so it is %.12s, as it was last time: %s",
                        request->repository, request->ref, commit, cause->message);
    g_autofree char *printable = jx_printable(text);
    jx_json_set(work->result, "warning", json_string(printable));
}

static bool fetch_ref(const JxWork *work, const Request *request, const char *location,
                      GError **error)
{
    const char *store = request->store, *attempt = request->builtins->attempt;
    JX_AUTO_FD int note = lock_note(request, location, error);
    if (note < 0)
        return false;
    char line[128] = "", *asker = line;
    if (read(note, line, sizeof line - 1) < 0)
        return jx_fail_errno(error, "cannot read in %s", store);
    const char *last = strsep(&asker, " ");
    if (g_strcmp0(asker, attempt) == 0 && give_if_kept(work, store, last))
        return true;

    g_autoptr(GError) cause = NULL;
    g_autoptr(JxRevision) revision = jx_git_resolve(location, request->ref, &cause);
    /* Without a network, what the ref last gave still serves. */
    if (!revision && !(cause->code == JX_ERROR_UNREACHABLE && give_if_kept(work, store, last))) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    if (!revision)
        warn_of_age(work, request, last, cause);
    else if (!keep(work, store, &(JxClone){location, revision, .depth = 1}, error))
        return false;
    g_autofree char *text = g_strconcat(revision ? revision->commit : last, " ", attempt, NULL);
    return pwrite(note, text, strlen(text) + 1, 0) >= 0 ||
           jx_fail_errno(error, "cannot write in %s", store);
}

static bool is_on_branch(const char *location, const char *ref)
{
    g_autoptr(JxRevision) head =
        jx_git_is_working_tree(location) ? jx_git_head(location, NULL) : NULL;
    return head && (!*head->commit || (!jx_git_is_commit_id(ref) && jx_revision_is(head, ref)));
}

static bool fetch(JxWork *work, void *data, GError **error)
{
    Request *request = data;
    const char *stand_in = jx_builtins_stand_in(request->builtins, request->repository);
    g_autofree char *url = g_strconcat(SERVER_URL "/", request->repository, NULL);
    jx_git_prepare(SERVER_URL, NULL);
    if (stand_in && (jx_git_is_plain_folder(stand_in) || is_on_branch(stand_in, request->ref)))
        return give(work, stand_in);
    g_autoptr(GError) cause = NULL;
    g_autofree char *store = jx_lasting_folder("repositories-v1", &cause);
    request->store = store;
    if (store && fetch_ref(work, request, stand_in ? stand_in : url, &cause))
        return true;
    if (stand_in)
        return jx_fail(error, JX_ERROR_FAILED, "cannot fetch %s@%s from its --repository: %s",
                       request->repository, request->ref, cause->message);
    return jx_fail(error, JX_ERROR_FAILED,
                   "cannot fetch %s@%s: %s; a local copy can stand in, with --repository %s=DIR",
                   request->repository, request->ref, cause->message, request->repository);
}

typedef struct {
    JxFetchDone done;
    void *data;
} Caller;

static void on_done(const json_t *result, const GError *error, void *data)
{
    const Caller *caller = data;
    const json_t *found = error ? NULL : result;
    caller->done(jx_json_string(found, "folder"), jx_json_string(found, "warning"), error,
                 caller->data);
}

void jx_builtins_fetch(JxChild **slot, JxBuiltins *builtins, const char *repository,
                       const char *ref, JxFetchDone done, void *data)
{
    jx_child_start(slot, fetch, &(Request){builtins, repository, ref},
                   &(JxChildEvents){.done = on_done, .release = g_free},
                   g_memdup2(&(Caller){done, data}, sizeof(Caller)));
}
