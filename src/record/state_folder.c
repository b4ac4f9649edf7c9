#include "record/state_folder.h"

#include "base/files.h"
#include "base/owner.h"
#include "base/thread.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LAST_WAIT_US = 2 * G_USEC_PER_SEC,
    /* An abandoned record that nobody could undo for this long names an engine that is gone. */
    LONGEST_LIFE_S = 30 * 24 * 3600,
};

typedef enum {
    OPEN,
    WRITE,
    CLOSE,
    REMOVE,
    END_THREAD,
} Action;

typedef struct {
    Action action;
    JxRecordFile *file;
    char *line;
} Task;

/* Counted with g_atomic_rc_box, since a thread that is stuck outlives its owner. */
struct JxStateFolder {
    GAsyncQueue *tasks, *ended;
    GThread *thread;
};

struct JxRecordFile {
    JxStateFolder *folder;
    char *path;
    int fd;
};

/* `id` may be NULL. */
static char *path_of(const char *id)
{
    return g_build_filename(g_get_user_state_dir(), "jobexec", "active", id, NULL);
}

static void perform(const Task *task)
{
    JxRecordFile *file = task->file;
    if (task->action == OPEN) {
        g_autofree char *parent = g_path_get_dirname(file->path);
        g_mkdir_with_parents(parent, 0700);
        file->fd = open(file->path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (flock(file->fd, LOCK_SH) != 0 && file->fd >= 0) {
            /* Without locks, the record would look abandoned. */
            unlink(file->path);
            jx_close(&file->fd);
        }
    } else if (task->action == WRITE) {
        /* An outdated record could have a kept container removed. */
        if (file->fd >= 0 && !jx_write_all(file->fd, task->line, strlen(task->line), "", NULL)) {
            unlink(file->path);
            jx_close(&file->fd);
        }
    } else {
        if (task->action == REMOVE)
            unlink(file->path);
        jx_close(&file->fd);
        g_free(file->path);
        g_free(file);
    }
}

static void folder_clear(void *data)
{
    const JxStateFolder *folder = data;
    g_async_queue_unref(folder->tasks);
    g_async_queue_unref(folder->ended);
}

static void *serve(void *data)
{
    JxStateFolder *folder = data;
    for (bool has_ended = false; !has_ended;) {
        g_autofree Task *task = g_async_queue_pop(folder->tasks);
        has_ended = task->action == END_THREAD;
        if (!has_ended)
            perform(task);
        g_free(task->line);
    }
    g_async_queue_push(folder->ended, folder);
    g_atomic_rc_box_release_full(folder, folder_clear);
    return NULL;
}

static void push(JxStateFolder *folder, Task task)
{
    if (folder->thread)
        g_async_queue_push(folder->tasks, g_memdup2(&task, sizeof task));
    else if (task.file)
        perform(&task);
    if (!folder->thread)
        g_free(task.line);
}

JxStateFolder *jx_state_folder_new(void)
{
    JxStateFolder *folder = g_atomic_rc_box_new(JxStateFolder);
    *folder = (JxStateFolder){g_async_queue_new(), g_async_queue_new()};
    return folder;
}

void jx_state_folder_free(JxStateFolder *folder)
{
    push(folder, (Task){END_THREAD});
    if (folder->thread && g_async_queue_timeout_pop(folder->ended, LAST_WAIT_US))
        g_thread_join(folder->thread);
    g_atomic_rc_box_release_full(folder, folder_clear);
}

JxRecordFile *jx_record_file_open(JxStateFolder *folder, const char *id)
{
    if (!folder->thread) {
        folder->thread = jx_thread_start("records", serve, g_atomic_rc_box_acquire(folder), NULL);
        if (!folder->thread)
            g_atomic_rc_box_release(folder);
    }
    JxRecordFile *file = g_memdup2(&(JxRecordFile){folder, path_of(id), -1}, sizeof *file);
    push(folder, (Task){OPEN, file});
    return file;
}

void jx_record_file_write(JxRecordFile *file, const char *line)
{
    push(file->folder, (Task){WRITE, file, g_strconcat(line, "\n", NULL)});
}

void jx_record_file_close(JxRecordFile *file, bool remove)
{
    push(file->folder, (Task){remove ? REMOVE : CLOSE, file});
}

/* The last whole line of an abandoned file, or NULL. */
static json_t *read_if_abandoned(const char *id)
{
    g_autofree char *path = path_of(id);
    JX_AUTO_FD int fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    g_autofree char *text = NULL;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        !g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    if (g_get_real_time() / G_USEC_PER_SEC - status.st_mtime > LONGEST_LIFE_S)
        unlink(path);
    char *end = strrchr(text, '\n');
    if (!end)
        return NULL;
    *end = '\0';
    const char *start = strrchr(text, '\n');
    return json_loads(start ? start : text, 0, NULL);
}

json_t *jx_abandoned_records(void)
{
    json_t *found = json_array();
    g_autofree char *path = path_of(NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *id; folder && (id = g_dir_read_name(folder));) {
        json_auto_t *stored = read_if_abandoned(id);
        const char *owner = jx_json_string(stored, "owner");
        /* Machines may share a home folder. */
        if (owner && jx_json_is(stored, "id", id) && jx_owner_is_on_this_machine(owner))
            json_array_append(found, stored);
    }
    return found;
}

bool jx_record_is_abandoned(const char *id)
{
    json_auto_t *stored = strchr(id, '/') ? NULL : read_if_abandoned(id);
    return stored != NULL;
}
