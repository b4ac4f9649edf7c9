/* Fetched repositories are kept by commit. Beside them, a note for each ref that was asked for
 * holds the commit that it gave, and the run that asked. */
#include "workflow/builtin/fetch.h"

#include "base/files.h"
#include "base/scratch.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/worker.h"
#include "workflow/builtin/clone.h"
#include "workflow/builtin/copy.h"
#include "workflow/builtin/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define SERVER_URL "https://github.com"

enum {
    LOCK_POLL_MS = 10
};

typedef struct {
    const JxRunFolders *folders;
    const char *repository, *ref;
    const char *location, *store;
} Request;

/* NULL if the store lacks that commit. */
static char *kept_folder(const char *store, const char *commit)
{
    g_autofree char *folder = g_build_filename(store, commit, NULL);
    bool is_kept = jx_git_is_commit_id(commit) && g_file_test(folder, G_FILE_TEST_IS_DIR);
    return is_kept ? g_steal_pointer(&folder) : NULL;
}

static char *keep(const char *store, const JxClone *clone, GError **error)
{
    g_autofree char *folder = g_build_filename(store, clone->revision->commit, NULL);
    if (g_file_test(folder, G_FILE_TEST_IS_DIR))
        return g_steal_pointer(&folder);
    g_autoptr(JxStaging) staging = jx_staging_new(store, error);
    if (!staging || !jx_clone_commit(clone, staging->path, error))
        return NULL;
    g_autofree char *git = g_build_filename(staging->path, ".git", NULL);
    /* Another run may have fetched the same commit meanwhile. */
    bool is_kept = jx_remove_tree(git, error) && (jx_staging_publish(staging, folder, NULL) ||
                                                  g_file_test(folder, G_FILE_TEST_IS_DIR) ||
                                                  jx_staging_publish(staging, folder, error));
    return is_kept ? g_steal_pointer(&folder) : NULL;
}

/* Others who want this ref wait for our fetch while we hold the note's lock. The wait polls, since
 * a cancel cannot end a blocking flock(). */
static int lock_note(const Request *request, GError **error)
{
    g_autofree char *both = g_strconcat(request->location, "\n", request->ref, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    g_autofree char *path = g_strdup_printf("%s/ref-%s", request->store, digest);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno == EWOULDBLOCK && jx_worker_check(NULL))
            g_usleep(LOCK_POLL_MS * 1000L);
        else
            jx_close(&fd);
    }
    if (fd < 0)
        jx_fail_errno(error, "cannot write in %s", request->store);
    return fd;
}

static char *fetch_ref(const Request *request, char **warning, GError **error)
{
    const char *store = request->store, *attempt = request->folders->attempt_id;
    JX_AUTO_FD int note = lock_note(request, error);
    if (note < 0)
        return NULL;
    char line[128] = "", *asker = line;
    if (read(note, line, sizeof line - 1) < 0) {
        jx_fail_errno(error, "cannot read in %s", store);
        return NULL;
    }
    const char *last = strsep(&asker, " ");
    g_autofree char *folder = kept_folder(store, last);
    if (folder && g_strcmp0(asker, attempt) == 0)
        return g_steal_pointer(&folder);

    g_autoptr(GError) cause = NULL;
    g_autoptr(JxRevision) revision = jx_git_resolve(request->location, request->ref, NULL, &cause);
    if (revision) {
        g_free(folder);
        if (!(folder = keep(store, &(JxClone){request->location, revision, .depth = 1}, error)))
            return NULL;
    } else if (folder && cause->code == JX_ERROR_UNREACHABLE && jx_worker_check(NULL)) {
        g_autofree char *text =
            g_strdup_printf("%s@%s cannot be looked up, so it is %.12s, as it was last time: %s",
                            request->repository, request->ref, last, cause->message);
        *warning = jx_printable(text);
    } else {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
    g_autofree char *text = g_strconcat(revision ? revision->commit : last, " ", attempt, NULL);
    if (pwrite(note, text, strlen(text) + 1, 0) >= 0)
        return g_steal_pointer(&folder);
    jx_fail_errno(error, "cannot write in %s", store);
    return NULL;
}

static char *fetch(const JxRunFolders *folders, const char *repository, const char *ref,
                   char **warning, GError **error)
{
    const char *override = jx_run_folders_override(folders, repository);
    g_autofree char *url = g_strconcat(SERVER_URL "/", repository, NULL);
    g_autoptr(GError) cause = NULL;
    g_autofree char *store = jx_cache_folder("repositories-v1", &cause);
    const Request request = {folders, repository, ref, override ? override : url, store};
    char *folder = store ? fetch_ref(&request, warning, &cause) : NULL;
    if (!folder && override)
        jx_fail(error, JX_ERROR_FAILED, "cannot fetch %s@%s from its --repository: %s", repository,
                ref, cause->message);
    else if (!folder)
        jx_fail(error, JX_ERROR_FAILED,
                "cannot fetch %s@%s: %s; a local copy can stand in, with --repository %s=DIR",
                repository, ref, cause->message, repository);
    return folder;
}

/* Sets *folder to the override if its present files are what `ref` means, and else to NULL. */
static bool find_present_files(JxRunFolders *folders, const char *repository, const char *ref,
                               const char **folder, GError **error)
{
    const char *override = jx_run_folders_override(folders, repository);
    *folder = NULL;
    if (!override || !jx_git_has_files(override))
        return true;
    const JxSnapshot *start =
        jx_run_folders_snapshot(folders, override, JX_SNAPSHOT_OF_HEAD, error);
    if (start && (!start->head || !*start->head->commit ||
                  (!jx_git_is_commit_id(ref) && jx_revision_is(start->head, ref))))
        *folder = override;
    return start != NULL;
}

char *jx_fetch_repository(JxRunFolders *folders, const char *repository, const char *ref,
                          char **warning, GError **error)
{
    const char *folder;
    if (!find_present_files(folders, repository, ref, &folder, error))
        return NULL;
    return folder ? g_strdup(folder) : fetch(folders, repository, ref, warning, error);
}

void jx_fetch_prepare(JxRunFolders *folders, const char *repository, const char *ref)
{
    const char *folder;
    if (find_present_files(folders, repository, ref, &folder, NULL) && folder)
        jx_run_folders_snapshot(folders, folder, JX_SNAPSHOT_FOR_ACTION, NULL);
}

bool jx_fetch_action(JxRunFolders *folders, const char *repository, const char *ref,
                     const char *target, char **warning, GError **error)
{
    const char *folder;
    if (!find_present_files(folders, repository, ref, &folder, error))
        return false;
    if (folder) {
        const JxSnapshot *snapshot =
            jx_run_folders_snapshot(folders, folder, JX_SNAPSHOT_FOR_ACTION, error);
        return snapshot && jx_snapshot_write(snapshot, target, error);
    }
    g_autofree char *fetched = fetch(folders, repository, ref, warning, error);
    return fetched && jx_copy_folder(fetched, target, NULL, error);
}
