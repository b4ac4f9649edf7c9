#include "transfer/transfer.h"

#include "base/files.h"
#include "base/git.h"
#include "base/sink.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "transfer/file_list.h"
#include "transfer/results.h"
#include "transfer/small_git.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    /* A changed file up to this size goes without asking whether the far end lacks it. */
    SMALL_FILE = 256 * 1024,
    MOST_ROUNDS = 3,
    FIRST_PROGRESS_MS = 2000,
    PROGRESS_MS = 5000,
    LONGEST_COMPLAINT = 5000,
    KEY_LENGTH = 16,
};

/* What the workers use. It is counted, since a cancelled one may outlive the transfer. */
typedef struct {
    JxWire wire;        /* first, for on_moved() */
    GPtrArray *folders; /* the workspace first, and its .git last */
    JxReturned *returned;
    char *workspace, *key, *id;
    bool mirrors, with_history;
    bool has_found_repository;
    char *copy;
    gint64 listed_at;
    bool has_ordered; /* the FETCH has been sent ahead */

    const char *activity;
    guint64 total;
    gint64 progress_at;
    JxTransfer *transfer; /* for the loop alone */
} Near;

struct JxTransfer {
    Near *near;
    JxWorker *worker;
    JxDone done;
    void *done_data;
    void (*notice)(const char *text, void *data);
    void *data;

    /* The far end's streams are relayed to a socket, whose other end is the wire. */
    JxProcess *process;
    int socket;
    JxSink *sink;
    GString *complaint; /* its stderr, or why it was lost */
    bool lacks_copy;
};

/* On a worker */

static void start_progress(Near *near, const char *activity)
{
    near->activity = activity;
    near->wire.content_bytes = near->total = 0;
    near->progress_at = jx_now() + FIRST_PROGRESS_MS;
}

static void on_moved(JxWire *wire)
{
    Near *near = (Near *)wire;
    if (jx_now() < near->progress_at)
        return;
    near->progress_at = jx_now() + PROGRESS_MS;
    g_autofree char *moved = jx_format_size((gint64)wire->content_bytes);
    g_autofree char *total = jx_format_size((gint64)MAX(near->total, wire->content_bytes));
    jx_worker_log("%s: %s of %s", near->activity, moved, total);
}

/* A .git that is a file or a link may lead to a folder of another name in the workspace. Like any
 * .git, that folder neither goes nor returns. */
static void leave_out_repository(Near *near)
{
    if (near->has_found_repository || !near->workspace || near->mirrors)
        return;
    near->has_found_repository = true;
    g_autofree char *git = g_build_filename(near->workspace, ".git", NULL);
    struct stat status;
    if (lstat(git, &status) != 0 || S_ISDIR(status.st_mode))
        return;
    g_autofree char *line = jx_git_line(near->workspace, JX_GIT("rev-parse", "--git-common-dir"));
    g_autofree char *path = g_canonicalize_filename(line ? line : git, near->workspace);
    g_autofree char *real = realpath(path, NULL);
    if (!real || !jx_path_within(real, near->workspace))
        return;
    g_autofree char *top = jx_workspace_name(near->workspace);
    g_autofree char *name = g_build_filename(top, jx_path_below(real, near->workspace), NULL);
    if (!jx_path_is_in_git(name))
        jx_folders_add(near->folders, name, real, 0);
}

static bool list_files(Near *near, JxFileList *list, int *lock, GError **error)
{
    leave_out_repository(near);
    GPtrArray *folders = near->folders;
    g_autofree char *name = near->workspace ? jx_workspace_name(near->workspace) : NULL;
    g_autofree char *git_name = g_strconcat(name, "/.git", NULL);
    const JxSentFolder *last = folders->pdata[folders->len - 1];
    if (g_strcmp0(last->name, git_name) == 0)
        g_ptr_array_set_size(folders, (int)folders->len - 1);
    for (guint i = 0; i < folders->len; i++) {
        if (!jx_file_list_add(list, folders, folders->pdata[i], error))
            return false;
    }
    JxListed work = {JX_WORK_FOLDER, S_IFDIR | 0755};
    g_array_append_val(list->files, work);
    if (near->mirrors)
        return true;
    g_auto(GStrv) returned =
        near->returned ? jx_returned_in(near->returned, near->workspace) : NULL;
    if (!jx_file_list_check_size(list, folders, error) ||
        (returned && !jx_file_list_add_paths(list, folders, folders->pdata[0], returned, error)))
        return false;
    if (!name || !jx_git_is_working_tree(near->workspace))
        return true;
    g_autofree char *git =
        jx_small_git(near->workspace, near->key, near->with_history, lock, error);
    if (git)
        jx_folders_add(folders, git_name, git, JX_FILES_GO);
    return git && jx_file_list_add(list, folders, folders->pdata[folders->len - 1], error);
}

/* `files` is of JxListed. One that has gone by now, as an editor's temporary one may, is left out.
 */
static bool send_files(Near *near, const GPtrArray *files, GError **error)
{
    g_auto(JxLocator) locator = {0};
    for (guint i = 0; i < files->len; i++)
        near->total += ((const JxListed *)files->pdata[i])->size;
    for (guint i = 0; i < files->len && !near->wire.is_broken; i++) {
        const JxListed *file = files->pdata[i];
        JxEntry entry = {file->version, .mode = file->version, .path = file->path};
        const char *rest;
        const JxSentFolder *folder = jx_folders_find(near->folders, file->path, &rest);
        if (!folder) {
            jx_wire_write_entry(&near->wire, JX_FRAME_ENTRY, &entry);
            continue;
        }
        JxFileAt at = jx_locate(&locator, folder->path, rest, JX_DO_NOT_MAKE);
        if ((at.folder < 0 ||
             !jx_wire_send(&near->wire, at.folder, at.name, entry, &(struct stat){0})) &&
            errno != ENOENT && errno != ENOTDIR)
            return jx_fail_errno(error, "cannot read %s/%s", folder->path, rest);
    }
    jx_wire_write(&near->wire, JX_FRAME_DONE, NULL, 0);
    return true;
}

static bool read_state(Near *near, JxStateFrame *state, GError **error)
{
    JxWire *wire = &near->wire;
    if (jx_wire_read(wire) != JX_FRAME_STATE || wire->length <= sizeof *state)
        return jx_fail_broken(error);
    memcpy(state, wire->payload, sizeof *state);
    if (!near->copy)
        near->copy = g_strndup(wire->payload + sizeof *state, wire->length - sizeof *state);
    return true;
}

/* Of the buckets that differ, each file is either sent or named. The far end asks for a named one
 * that it lacks, which costs a round trip. */
static void choose_files(Near *near, const JxFileList *list, const JxStateFrame *far,
                         gint64 sends_since, GPtrArray *chosen)
{
    const JxListed *files = (const JxListed *)list->files->data;
    guint64 digests[JX_BUCKETS] = {0};
    for (guint i = 0; i < list->files->len; i++)
        jx_digest_add(digests, files[i].path, files[i].version);
    JxBeginFrame begin = {near->listed_at};
    for (size_t i = 0; i < JX_BUCKETS; i++)
        begin.differs[i] = digests[i] != far->digests[i];
    jx_wire_write(&near->wire, JX_FRAME_BEGIN, &begin, sizeof begin);

    for (const JxListed *file = files; file < files + list->files->len; file++) {
        size_t bucket = jx_hash_of_path(file->path) % JX_BUCKETS;
        if (!begin.differs[bucket])
            continue;
        bool is_folder = jx_version_is_of_folder(file->version);
        bool is_sent = !far->digests[bucket] || is_folder ||
                       (file->changed > sends_since && file->size <= SMALL_FILE);
        if (is_sent)
            g_ptr_array_add(chosen, (void *)file);
        if (!is_sent || is_folder)
            jx_wire_write_entry(&near->wire, JX_FRAME_KEEP,
                                &(JxEntry){file->version, .path = file->path});
    }
    jx_wire_write(&near->wire, JX_FRAME_KEPT, NULL, 0);
}

static int by_address(const void *first, const void *second)
{
    const char *one = *(char *const *)first, *other = *(char *const *)second;
    return (one > other) - (one < other);
}

static bool send_workspace(void *task, GError **error)
{
    Near *near = task;
    JxWire *wire = &near->wire;
    bool is_first = !near->copy;
    if (!is_first)
        jx_wire_write(wire, JX_FRAME_ASK, NULL, 0);
    jx_wire_flush(wire);
    g_autoptr(JxFileList) list = jx_file_list_new();
    JX_AUTO_FD int lock = -1;
    if (!list_files(near, list, &lock, error))
        return false;
    jx_file_list_sort(list);
    near->listed_at = jx_await_file_clock();

    JxStateFrame far;
    if (!read_state(near, &far, error))
        return false;
    start_progress(near, "sending the workspace");
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    /* Later, a file that was sent for nothing could replace one that the job has open. */
    choose_files(near, list, &far, is_first ? far.listed_at : G_MAXINT64, chosen);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        if (!send_files(near, chosen, error))
            return false;
        g_ptr_array_set_size(chosen, 0);
        guint missing = 0;
        JxFrameType type;
        for (JxEntry entry; (type = jx_wire_read(wire)) == JX_FRAME_MISSING &&
                            jx_wire_entry(wire, &entry) && missing++ < list->files->len;) {
            const JxListed *file = jx_file_list_find(list, entry.path);
            if (file)
                g_ptr_array_add(chosen, (void *)file);
        }
        if (type != JX_FRAME_DONE)
            break;
        if (!missing)
            return true;
        g_ptr_array_sort(chosen, by_address);
    }
    return jx_fail_broken(error);
}

static bool fetch_results(void *task, GError **error)
{
    Near *near = task;
    leave_out_repository(near);
    start_progress(near, "fetching the results");
    if (!near->has_ordered)
        jx_wire_write(&near->wire, JX_FRAME_FETCH, NULL, 0);
    near->has_ordered = false;
    g_autoptr(JxEarlierResults) earlier =
        near->mirrors ? NULL : jx_earlier_results_open(near->key, near->id);
    JxResultRules rules = {near->folders, near->mirrors,  near->listed_at, near->id,
                           &near->total,  near->returned, earlier};
    return jx_results_receive(&near->wire, &rules, error);
}

static bool release_copy(void *task, GError **error)
{
    Near *near = task;
    jx_wire_write(&near->wire, JX_FRAME_RELEASE, NULL, 0);
    return jx_wire_read(&near->wire) == JX_FRAME_DONE || jx_fail_broken(error);
}

static void clear_near(void *data)
{
    Near *near = data;
    jx_close(&near->wire.in);
    g_ptr_array_unref(near->folders);
    g_clear_pointer(&near->returned, jx_returned_unref);
    g_free(near->workspace);
    g_free(near->key);
    g_free(near->id);
    g_free(near->copy);
}

static void release_near(void *near)
{
    g_atomic_rc_box_release_full(near, clear_near);
}

/* On the loop */

static void on_log(const char *line, void *task)
{
    const JxTransfer *transfer = ((Near *)task)->transfer;
    transfer->notice(line, transfer->data);
}

static void on_work_done(const GError *error, void *task)
{
    const JxTransfer *transfer = ((Near *)task)->transfer;
    g_autoptr(GError) far_error = NULL;
    g_autofree char *complaint = jx_printable(transfer->complaint->str);
    if (g_error_matches(error, JX_ERROR, JX_ERROR_UNREACHABLE) && *complaint)
        jx_fail(&far_error, JX_ERROR_FAILED, "%s", complaint);
    transfer->done(far_error ? far_error : error, transfer->done_data);
}

static void start(JxTransfer *transfer, bool (*work)(void *task, GError **error), JxDone done,
                  void *data)
{
    transfer->done = done;
    transfer->done_data = data;
    jx_worker_start(&transfer->worker, &(JxWorkerType){work, on_log, on_work_done, release_near},
                    g_atomic_rc_box_acquire(transfer->near));
}

void jx_transfer_send(JxTransfer *transfer, JxDone done, void *data)
{
    start(transfer, send_workspace, done, data);
}

void jx_transfer_fetch(JxTransfer *transfer, JxDone done, void *data)
{
    start(transfer, fetch_results, done, data);
}

void jx_transfer_order_results(JxTransfer *transfer, const JxProcess *process)
{
    if (!transfer->process)
        return;
    jx_process_hold_input(transfer->process, process);
    /* The socket is empty, so this does not block. */
    jx_wire_write(&transfer->near->wire, JX_FRAME_FETCH, NULL, 0);
    transfer->near->has_ordered = jx_wire_flush(&transfer->near->wire);
}

void jx_transfer_release(JxTransfer *transfer, JxDone done, void *data)
{
    start(transfer, release_copy, done, data);
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    JxTransfer *transfer = data;
    if (stream == JX_STDOUT) {
        jx_sink_write(transfer->sink, bytes, length);
        jx_process_pause(transfer->process, jx_sink_is_full(transfer->sink));
    } else if (transfer->complaint->len < LONGEST_COMPLAINT) {
        if (!transfer->complaint->len)
            g_string_append(transfer->complaint, "over there: ");
        g_string_append_len(transfer->complaint, bytes, (gssize)MIN(length, LONGEST_COMPLAINT));
    }
}

static void on_drained(void *data)
{
    const JxTransfer *transfer = data;
    if (transfer->process)
        jx_process_pause(transfer->process, false);
}

static void on_ended(const JxProcessEnd *end, void *data)
{
    JxTransfer *transfer = data;
    transfer->process = NULL;
    transfer->lacks_copy = end->code == JX_EXIT_NO_COPY;
    if (!transfer->complaint->len && end->failure)
        g_string_assign(transfer->complaint, end->failure);
    else if (!transfer->complaint->len)
        g_string_printf(transfer->complaint, "the other side ended with code %d", end->code);
    shutdown(transfer->socket, SHUT_RDWR);
}

char *jx_workspace_name(const char *workspace)
{
    const char *name = strrchr(workspace, '/') + 1;
    bool is_usable = *name && !jx_path_is_in_git(name) && g_utf8_validate(name, -1, NULL);
    return g_strconcat(JX_WORK_FOLDER "/", is_usable ? name : "workspace", NULL);
}

/* Versions mean nothing on another machine, but there they only differ, and the files are sent. */
static char *key_of(const JxTransferPlan *plan)
{
    g_autofree char *text = g_strdup_printf(
        "%u %s", getuid(), plan->mirrors || !plan->workspace ? "" : plan->workspace);
    char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    key[KEY_LENGTH] = '\0';
    return key;
}

JxTransfer *jx_transfer_new(JxSession *session, const JxTransferPlan *plan, void *data)
{
    int ends[2] = {-1, -1};
    JxTransfer *transfer = g_new0(JxTransfer, 1);
    transfer->complaint = g_string_new(NULL);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        g_string_printf(transfer->complaint, "cannot make a socket: %s", g_strerror(errno));
    Near *near = transfer->near = g_atomic_rc_box_new0(Near);
    near->wire.in = near->wire.out = ends[0];
    near->wire.moved = on_moved;
    near->transfer = transfer;
    near->workspace = g_strdup(plan->workspace);
    near->key = key_of(plan);
    near->id = g_strdup(plan->id);
    near->mirrors = plan->mirrors;
    near->returned = plan->returned && !plan->mirrors ? jx_returned_ref(plan->returned) : NULL;
    near->with_history = plan->with_history;
    near->listed_at = plan->listed_at;
    near->folders = jx_folders_new();
    g_autofree char *name = plan->workspace ? jx_workspace_name(plan->workspace) : NULL;
    if (name)
        jx_folders_add(near->folders, name, plan->workspace,
                       (plan->mirrors ? JX_FILES_GO : JX_FILES_OF_GIT) | JX_FILES_RETURN);
    for (guint i = 0; plan->more && i < plan->more->len; i++) {
        const JxSentFolder *folder = plan->more->pdata[i];
        jx_folders_add(near->folders, folder->name, folder->path, folder->flags);
    }

    transfer->notice = plan->notice;
    transfer->data = data;
    transfer->socket = ends[1];
    transfer->sink = jx_sink_new(ends[1], &(JxSinkEvents){on_drained}, transfer);
    const char *use = plan->mirrors ? JX_USE_MIRROR : JX_USE_WORKSPACE;
    const char *argv[] = {"/proc/self/exe",
                          JX_MODE_FILES,
                          plan->store,
                          plan->in_place ? "" : near->key,
                          plan->id,
                          plan->listed_at ? JX_USE_RESULTS : use,
                          plan->owner ? plan->owner : "",
                          NULL};
    JxSpawn spawn = {argv, .has_input = true, .input_fd = ends[1], .bulk = true};
    transfer->process =
        jx_process_spawn(session, &spawn, &(JxProcessEvents){on_output, on_ended}, transfer);
    return transfer;
}

void jx_transfer_abandon(JxTransfer *transfer)
{
    shutdown(transfer->socket, SHUT_RDWR);
    jx_worker_cancel(&transfer->worker);
}

void jx_transfer_free(JxTransfer *transfer)
{
    if (!transfer)
        return;
    jx_transfer_abandon(transfer);
    release_near(transfer->near);
    jx_sink_free(transfer->sink);
    jx_close(&transfer->socket);
    g_string_free(transfer->complaint, TRUE);
    g_free(transfer);
}

const char *jx_transfer_copy(const JxTransfer *transfer)
{
    return transfer->near->copy;
}

bool jx_transfer_has_copy(const JxTransfer *transfer)
{
    return !transfer->lacks_copy;
}

gint64 jx_transfer_listed_at(const JxTransfer *transfer)
{
    return transfer->near->listed_at;
}
