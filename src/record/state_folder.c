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
    LONGEST_DELAY_US = 2 * G_USEC_PER_SEC,
    /* An abandoned record that nobody could undo for this long names an engine that is gone. */
    LONGEST_LIFE_S = 30 * 24 * 3600,
};

typedef struct {
    JxCallback work; /* NULL ends the thread */
    void *data;
} Task;

/* Counted with g_atomic_rc_box, since a thread that is stuck outlives its owner. */
struct JxStateFolder {
    GThread *thread;
    GMutex mutex;
    GCond changed;
    GQueue tasks;    /* the first stays here while it is being done */
    bool is_stalled; /* a wait for the first has run out */
};

struct JxRecordFile {
    JxStateFolder *folder;
    char *path;
    int fd;
    bool is_to_be_removed;
};

typedef struct {
    JxRecordFile *file;
    char *text;
} Line;

/* The thread */

static void *serve(void *data)
{
    JxStateFolder *folder = data;
    g_mutex_lock(&folder->mutex);
    for (bool has_ended = false; !has_ended;) {
        while (!folder->tasks.length)
            g_cond_wait(&folder->changed, &folder->mutex);
        const Task *task = g_queue_peek_head(&folder->tasks);
        g_mutex_unlock(&folder->mutex);
        has_ended = !task->work;
        if (task->work)
            task->work(task->data);
        g_mutex_lock(&folder->mutex);
        g_free(g_queue_pop_head(&folder->tasks));
        folder->is_stalled = false;
        g_cond_broadcast(&folder->changed);
    }
    g_mutex_unlock(&folder->mutex);
    g_atomic_rc_box_release(folder);
    return NULL;
}

static void push(JxStateFolder *folder, JxCallback work, void *data)
{
    Task task = {work, data};
    g_mutex_lock(&folder->mutex);
    g_queue_push_tail(&folder->tasks, g_memdup2(&task, sizeof task));
    g_mutex_unlock(&folder->mutex);
    g_cond_broadcast(&folder->changed);
}

void jx_state_folder_run(JxStateFolder *folder, JxCallback work, void *data)
{
    if (!folder->thread) {
        folder->thread = jx_thread_start("records", serve, g_atomic_rc_box_acquire(folder), NULL);
        if (!folder->thread)
            g_atomic_rc_box_release(folder);
    }
    if (folder->thread)
        push(folder, work, data);
    else
        work(data);
}

bool jx_state_folder_wait(JxStateFolder *folder)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&folder->mutex);
    gint64 deadline = g_get_monotonic_time() + LONGEST_DELAY_US;
    while (folder->tasks.length && !folder->is_stalled)
        folder->is_stalled =
            !g_cond_wait_until(&folder->changed, &folder->mutex, deadline) && folder->tasks.length;
    return !folder->tasks.length;
}

JxStateFolder *jx_state_folder_new(void)
{
    return g_atomic_rc_box_new0(JxStateFolder);
}

void jx_state_folder_free(JxStateFolder *folder)
{
    if (folder->thread) {
        push(folder, NULL, NULL);
        if (jx_state_folder_wait(folder))
            g_thread_join(folder->thread);
    }
    g_atomic_rc_box_release(folder);
}

/* The records' files */

/* `id` may be NULL. */
static char *path_of(const char *id)
{
    return JX_STATE_PATH("active", id);
}

int jx_open_to_append(const char *path, int flags)
{
    g_autofree char *parent = g_path_get_dirname(path);
    flags |= O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC;
    int fd = open(path, flags, 0600);
    return fd < 0 && g_mkdir_with_parents(parent, 0700) == 0 ? open(path, flags, 0600) : fd;
}

static void open_file(void *data)
{
    JxRecordFile *file = data;
    file->fd = jx_open_to_append(file->path, 0);
    if (flock(file->fd, LOCK_SH) != 0 && file->fd >= 0) {
        /* Without locks, the record would look abandoned. */
        unlink(file->path);
        jx_close(&file->fd);
    }
}

static void write_line(void *data)
{
    g_autofree Line *line = data;
    JxRecordFile *file = line->file;
    /* An outdated record could have a kept container removed. */
    if (file->fd >= 0 && !jx_write_all(file->fd, line->text, strlen(line->text), "", NULL)) {
        unlink(file->path);
        jx_close(&file->fd);
    }
    g_free(line->text);
}

static void close_file(void *data)
{
    g_autofree JxRecordFile *file = data;
    if (file->is_to_be_removed)
        unlink(file->path);
    jx_close(&file->fd);
    g_free(file->path);
}

JxRecordFile *jx_record_file_open(JxStateFolder *folder, const char *id)
{
    JxRecordFile *file = g_memdup2(&(JxRecordFile){folder, path_of(id), -1}, sizeof *file);
    jx_state_folder_run(folder, open_file, file);
    return file;
}

void jx_record_file_write(JxRecordFile *file, const char *line)
{
    jx_state_folder_run(file->folder, write_line,
                        g_memdup2(&(Line){file, g_strconcat(line, "\n", NULL)}, sizeof(Line)));
}

void jx_record_file_close(JxRecordFile *file, bool remove)
{
    file->is_to_be_removed = remove;
    jx_state_folder_run(file->folder, close_file, file);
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

/* Takes over a reference to the queue, and puts the records in it. */
static void *find_abandoned(void *answers)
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
    g_async_queue_push(answers, found);
    g_async_queue_unref(answers);
    return NULL;
}

static void free_json(void *value)
{
    json_decref(value);
}

json_t *jx_abandoned_records(void)
{
    g_autoptr(GAsyncQueue) answers = g_async_queue_new_full(free_json);
    GThread *thread = jx_thread_start("purge", find_abandoned, g_async_queue_ref(answers), NULL);
    if (!thread)
        find_abandoned(answers);
    json_t *found = g_async_queue_timeout_pop(answers, LONGEST_DELAY_US);
    if (thread && found)
        g_thread_join(thread);
    else if (thread)
        g_thread_unref(thread);
    return found;
}

bool jx_record_is_abandoned(const char *id)
{
    json_auto_t *stored = strchr(id, '/') ? NULL : read_if_abandoned(id);
    return stored != NULL;
}
