/* Any user can put anything into the folder. So a name there is never followed, a file that we did
 * not create is never written, and only a write lock, which needs the owner's rights, shows life.
 */
#include "lockqueue/lock_queue.h"

#include "base/files.h"
#include "base/text.h"
#include "lockqueue/bell.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

/* An entry's file is "jobexec.QUEUE.ARRIVAL-RANDOM". Other programs use the default folder too. */
#define ENTRY_PREFIX "jobexec."
/* An entry has this name until it is locked and complete. */
#define DRAFT_PREFIX "jobexec-draft."

enum {
    ARRIVAL_DIGITS = 18,
    RANDOM_DIGITS = 12,
    JOIN_ATTEMPTS = 1000,
    DRAFT_LIFE_S = 3600,
    TIDIED_FILES = 32,
};

struct JxLockQueue {
    char *path;
    char *prefix; /* of its files' names */
    DIR *folder;
};

struct JxLock {
    char *path;
    char *id;
    int fd;
};

/* Gives a descriptor of a live entry; or -1, with errno 0 when there is no such entry. A dead one
 * is removed if the folder lets us. */
static int open_live(int folder, const char *name, struct stat *status)
{
    JX_AUTO_FD int fd =
        openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) {
        /* None of these errors happens to a live entry. */
        if (errno == ENOENT || errno == ELOOP || errno == EACCES || errno == ENXIO ||
            errno == EWOULDBLOCK)
            errno = 0;
        return -1;
    }
    struct flock request = {.l_type = F_RDLCK};
    if (fstat(fd, status) != 0 || fcntl(fd, F_OFD_GETLK, &request) != 0)
        return -1;
    if (request.l_type != F_UNLCK)
        return g_steal_fd(&fd);
    unlinkat(folder, name, 0);
    errno = 0;
    return -1;
}

static void remove_if_dead(int folder, const char *name)
{
    struct stat status;
    int fd = open_live(folder, name, &status);
    jx_close(&fd);
}

static bool is_id(const char *text)
{
    return strspn(text, "0123456789") == ARRIVAL_DIGITS && text[ARRIVAL_DIGITS] == '-' &&
           strlen(text) == ARRIVAL_DIGITS + 1 + RANDOM_DIGITS;
}

static bool may_be_file(const struct dirent *file)
{
    return file->d_type == DT_REG || file->d_type == DT_UNKNOWN;
}

static bool is_old_draft(int folder, const char *name)
{
    struct stat status;
    return g_str_has_prefix(name, DRAFT_PREFIX) &&
           fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           g_get_real_time() / G_USEC_PER_SEC - status.st_mtime > DRAFT_LIFE_S;
}

static bool is_entry_name(const char *name)
{
    return g_str_has_prefix(name, ENTRY_PREFIX) && is_id(strrchr(name, '.') + 1);
}

/* Removes the dead entries of every queue, since some are never listed again, and /run/lock is
 * small. Of many files it takes a random few, or a long queue would slow every start. */
static void tidy(DIR *folder)
{
    gint32 count = 0;
    for (const struct dirent *file; (file = readdir(folder));) {
        const char *name = file->d_name;
        if (!g_str_has_prefix(name, "jobexec") || g_random_int_range(0, ++count) >= TIDIED_FILES)
            continue;
        jx_bell_tidy(name);
        if (may_be_file(file) && (is_entry_name(name) || is_old_draft(dirfd(folder), name)))
            remove_if_dead(dirfd(folder), name);
    }
}

JxLockQueue *jx_lock_queue_open(const char *name, GError **error)
{
    g_autofree char *path = g_canonicalize_filename(jx_runtime_folder(), NULL);
    DIR *folder = jx_runtime_folder_open(path, error);
    if (!folder)
        return NULL;
    tidy(folder);
    JxLockQueue *queue = g_new0(JxLockQueue, 1);
    queue->path = g_steal_pointer(&path);
    queue->prefix = g_strconcat(ENTRY_PREFIX, name, ".", NULL);
    queue->folder = folder;
    return queue;
}

void jx_lock_queue_close(JxLockQueue *queue)
{
    if (!queue)
        return;
    closedir(queue->folder);
    g_free(queue->path);
    g_free(queue->prefix);
    g_free(queue);
}

/* A clean-up may have removed the folder, and another process may have made it again. */
static bool follow_folder(JxLockQueue *queue, GError **error)
{
    struct stat named, opened;
    if (stat(queue->path, &named) == 0 && fstat(dirfd(queue->folder), &opened) == 0 &&
        named.st_ino == opened.st_ino && named.st_dev == opened.st_dev)
        return true;
    DIR *folder = jx_runtime_folder_open(queue->path, error);
    if (!folder)
        return false;
    closedir(queue->folder);
    queue->folder = folder;
    return true;
}

GPtrArray *jx_lock_queue_ids(JxLockQueue *queue, GError **error)
{
    if (!follow_folder(queue, error))
        return NULL;
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    size_t length = strlen(queue->prefix);
    rewinddir(queue->folder);
    for (const struct dirent *file; errno = 0, file = readdir(queue->folder);) {
        if (may_be_file(file) && g_str_has_prefix(file->d_name, queue->prefix) &&
            is_id(file->d_name + length))
            g_ptr_array_add(ids, g_strdup(file->d_name + length));
    }
    if (errno) {
        jx_fail_errno(error, "cannot list %s", queue->path);
        return NULL;
    }
    jx_sort_strings(ids);
    return g_steal_pointer(&ids);
}

bool jx_lock_queue_read(JxLockQueue *queue, JxLockEntry *entry, GError **error)
{
    g_autofree char *name = g_strconcat(queue->prefix, entry->id, NULL);
    struct stat status;
    JX_AUTO_FD int fd = open_live(dirfd(queue->folder), name, &status);
    char text[JX_LOCK_RECORD_LIMIT];
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text);
    if (length < 0)
        return errno == 0 || jx_fail_errno(error, "cannot read %s/%s", queue->path, name);
    entry->user = status.st_uid;
    entry->since_us = g_ascii_strtoll(entry->id, NULL, 10);
    entry->touched_us = jx_changed_us(&status);
    entry->record = json_loadb(text, (size_t)length, 0, NULL);
    return true;
}

/* Visits the entries whose id is above `after`. */
static bool walk_after(JxLockQueue *queue, const char *after,
                       bool (*visit)(const JxLockEntry *entry, void *data), void *data,
                       GError **error)
{
    g_autoptr(GPtrArray) ids = jx_lock_queue_ids(queue, error);
    if (!ids)
        return false;
    bool more = true;
    for (guint i = 0; more && i < ids->len; i++) {
        JxLockEntry entry = {.id = ids->pdata[i]};
        if (strcmp(entry.id, after) <= 0)
            continue;
        if (!jx_lock_queue_read(queue, &entry, error))
            return false;
        more = !entry.record || visit(&entry, data);
        json_decref(entry.record);
    }
    return true;
}

bool jx_lock_queue_walk(JxLockQueue *queue, bool (*visit)(const JxLockEntry *entry, void *data),
                        void *data, GError **error)
{
    return walk_after(queue, "", visit, data, error);
}

static void free_entry(void *data)
{
    JxLockEntry *entry = data;
    json_decref(entry->record);
    g_free(entry->id);
    g_free(entry);
}

static bool collect(const JxLockEntry *entry, void *entries)
{
    JxLockEntry *copy = g_memdup2(entry, sizeof *entry);
    copy->id = g_strdup(entry->id);
    json_incref(copy->record);
    g_ptr_array_add(entries, copy);
    return true;
}

GPtrArray *jx_lock_queue_list(JxLockQueue *queue, GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(free_entry);
    return jx_lock_queue_walk(queue, collect, entries, error) ? g_steal_pointer(&entries) : NULL;
}

static bool write_draft(JxLockQueue *queue, JxLock *lock, const json_t *record, GError **error)
{
    g_autofree char *text = jx_json_dump(record, JSON_COMPACT);
    lock->fd = -1;
    if (strlen(text) > JX_LOCK_RECORD_LIMIT)
        return jx_fail(error, JX_ERROR_INVALID, "an entry in %s may have %d bytes at most",
                       queue->path, JX_LOCK_RECORD_LIMIT);
    if (!follow_folder(queue, error))
        return false;
    g_autofree char *random = jx_random_hex(RANDOM_DIGITS);
    lock->path = g_strconcat(queue->path, "/" DRAFT_PREFIX, random, NULL);
    /* The file is private until it is locked, so that no other user can lock it first. */
    lock->fd = open(lock->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct flock request = {.l_type = F_WRLCK};
    if (lock->fd < 0 || fcntl(lock->fd, F_OFD_SETLK, &request) != 0 || fchmod(lock->fd, 0644) != 0)
        return jx_fail_errno(error, "cannot make a file in %s " JX_RUNTIME_ADVICE, queue->path);
    return jx_write_all(lock->fd, text, strlen(text), lock->path, error);
}

/* Takes over `id`. */
static bool move_entry(JxLockQueue *queue, JxLock *lock, char *id, GError **error)
{
    g_free(lock->id);
    lock->id = id;
    g_autofree char *path = g_strconcat(queue->path, "/", queue->prefix, lock->id, NULL);
    if (!is_id(lock->id))
        return jx_fail(error, JX_ERROR_FAILED, "an entry in %s has an impossible time of arrival",
                       queue->path);
    if (rename(lock->path, path) != 0)
        return jx_fail_errno(error, "cannot make the file %s", path);
    g_free(lock->path);
    lock->path = g_steal_pointer(&path);
    return true;
}

static bool note_arrival(const JxLockEntry *entry, void *latest)
{
    *(gint64 *)latest = entry->since_us;
    return true;
}

/* A process that joined between our look at the clock and our rename may have listed the queue
 * without us, and found itself first. So our entry moves back until it sees no entry behind it. */
static bool take_last_place(JxLockQueue *queue, JxLock *lock, GError **error)
{
    gint64 latest = 0;
    for (int attempt = 0; attempt < JOIN_ATTEMPTS; attempt++) {
        gint64 now = g_get_real_time();
        g_autofree char *random = jx_random_hex(RANDOM_DIGITS);
        char *id = g_strdup_printf("%0*" G_GINT64_FORMAT "-%s", ARRIVAL_DIGITS,
                                   MAX(now, latest + 1), random);
        latest = 0;
        if (!move_entry(queue, lock, id, error) ||
            !walk_after(queue, lock->id, note_arrival, &latest, error))
            return false;
        if (!latest)
            return true;
    }
    return jx_fail(error, JX_ERROR_FAILED, "%s changes too fast to join it", queue->path);
}

JxLock *jx_lock_queue_join(JxLockQueue *queue, const json_t *record, GError **error)
{
    JxLock *lock = g_new0(JxLock, 1);
    if (!write_draft(queue, lock, record, error) || !take_last_place(queue, lock, error))
        g_clear_pointer(&lock, jx_lock_free);
    return lock;
}

JxLock *jx_lock_queue_rewrite(JxLockQueue *queue, const JxLock *old, const json_t *record,
                              GError **error)
{
    JxLock *lock = g_new0(JxLock, 1);
    if (!write_draft(queue, lock, record, error) ||
        !move_entry(queue, lock, g_strdup(old->id), error))
        g_clear_pointer(&lock, jx_lock_free);
    return lock;
}

bool jx_lock_is_held(const JxLock *lock)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", lock->fd);
    JX_AUTO_FD int fd = open(link, O_RDONLY | O_CLOEXEC);
    struct flock request = {.l_type = F_RDLCK};
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &request) == 0 && request.l_type != F_UNLCK;
}

bool jx_lock_is_lost(const JxLock *lock)
{
    return access(lock->path, F_OK) != 0 && errno == ENOENT;
}

const char *jx_lock_id(const JxLock *lock)
{
    return lock->id;
}

int jx_lock_descriptor(const JxLock *lock)
{
    return lock->fd;
}

void jx_lock_touch(const JxLock *lock)
{
    futimens(lock->fd, NULL);
}

void jx_lock_touch_ahead(const JxLock *lock)
{
    futimens(lock->fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = G_MAXINT32}});
}

void jx_lock_free(JxLock *lock)
{
    if (!lock)
        return;
    if (lock->fd >= 0) {
        close(lock->fd);
        remove_if_dead(AT_FDCWD, lock->path);
    }
    g_free(lock->path);
    g_free(lock->id);
    g_free(lock);
}

void jx_lock_release(int fd)
{
    /* The lock belongs to the open file, which all copies share. */
    if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}) != 0)
        return;
    /* inotify reports no unlock, but it does report the removal. */
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    const char *slash = path ? strrchr(path, '/') : NULL;
    if (slash && is_entry_name(slash + 1))
        remove_if_dead(AT_FDCWD, path);
}

/* The kernel reports the last close of an entry, so a killed process wakes a watch like any other.
 */

enum {
    GATHER_MS = 1, /* a leave is two events, and a hand-over several */
    /* A close is reported just before its lock is dropped, so one look may come too early. */
    SECOND_LOOK_MS = 20,
    WITHOUT_INOTIFY_MS = 50,
};

struct JxLockWatch {
    char *prefix;
    int fd;
    JxSource *events, *timer;
    gint64 next_look_ms;
    bool gathering;
    JxCallback changed;
    void *data;
};

static bool watch_folder(const JxLockWatch *watch)
{
    const uint32_t events = IN_MOVED_TO | IN_CLOSE_WRITE | IN_DELETE;
    return watch->fd >= 0 && inotify_add_watch(watch->fd, jx_runtime_folder(), events) >= 0;
}

static void look(void *data)
{
    JxLockWatch *watch = data;
    watch_folder(watch); /* it may have been removed and made again */
    watch->gathering = false;
    jx_after(&watch->timer, watch->next_look_ms, look, watch);
    if (watch->events)
        watch->next_look_ms = MIN(watch->next_look_ms * 3, JX_LOCK_WATCH_MS);
    watch->changed(watch->data);
}

static void read_events(void *data)
{
    JxLockWatch *watch = data;
    alignas(struct inotify_event) char buffer[16384];
    ssize_t length = read(watch->fd, buffer, sizeof buffer);
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(buffer + at);
        at += (ssize_t)(sizeof *event + event->len);
        /* An event with no name is an overflow, which may hide anything. */
        if (event->len && !g_str_has_prefix(event->name, watch->prefix))
            continue;
        watch->next_look_ms = SECOND_LOOK_MS;
        if (!watch->gathering)
            jx_after(&watch->timer, GATHER_MS, look, watch);
        watch->gathering = true;
    }
}

JxLockWatch *jx_lock_watch_new(const char *prefix, JxCallback changed, void *data)
{
    JxLockWatch *watch = g_new0(JxLockWatch, 1);
    watch->prefix = g_strconcat(ENTRY_PREFIX, prefix, NULL);
    watch->changed = changed;
    watch->data = data;
    watch->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watch_folder(watch))
        jx_when_readable(&watch->events, watch->fd, read_events, watch);
    watch->next_look_ms = watch->events ? SECOND_LOOK_MS : WITHOUT_INOTIFY_MS;
    jx_after(&watch->timer, watch->next_look_ms, look, watch);
    return watch;
}

void jx_lock_watch_free(JxLockWatch *watch)
{
    if (!watch)
        return;
    jx_source_clear(&watch->events);
    jx_source_clear(&watch->timer);
    jx_close(&watch->fd);
    g_free(watch->prefix);
    g_free(watch);
}
