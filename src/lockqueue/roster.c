/* Any user can put anything into the folder. So a name there is never followed, a file that we did
 * not create is never written, and only a write lock, which needs the owner's rights, shows life.
 */
#include "lockqueue/roster.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/text.h"
#include "lockqueue/names.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ADVICE "(JOBEXEC_RUNTIME_DIR chooses the place)"
/* An entry has this name until it is locked and complete. */
#define DRAFT_PREFIX "jobexec-draft."

enum {
    ARRIVAL_DIGITS = 18,
    RANDOM_DIGITS = 12,
    JOIN_ATTEMPTS = 1000,
    DRAFT_LIFE_S = 3600,
};

struct JxRoster {
    char *path;
    char *prefix; /* of its files' names */
    DIR *folder;
};

struct JxSeat {
    char *path;
    char *id;
    int fd;
};

const char *jx_runtime_folder(void)
{
    const char *chosen = jx_getenv("JOBEXEC_RUNTIME_DIR");
    if (chosen)
        return chosen;
    /* No folder of our own below these: its maker could remove everybody's entries. The mode
     * decides, not our rights, so that root chooses as the others do. */
    struct stat status;
    return stat("/run/lock", &status) == 0 && (status.st_mode & S_IWOTH) ? "/run/lock" : "/var/tmp";
}

static bool make_shared_folder(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (!jx_make_folder(parent, error))
        return false;
    if (mkdir(path, 01777) != 0)
        return errno == EEXIST || jx_fail_errno(error, "cannot make the folder %s " ADVICE, path);
    JX_AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return (fd >= 0 && fchmod(fd, 01777) == 0) || jx_fail_errno(error, "cannot share %s", path);
}

static DIR *open_folder(const char *path, GError **error)
{
    struct stat status;
    if (lstat(path, &status) != 0) {
        if (!make_shared_folder(path, error))
            return NULL;
    } else if (S_ISLNK(status.st_mode) && status.st_uid != 0 && status.st_uid != geteuid()) {
        jx_fail(error, JX_ERROR_DENIED, "%s is another user's symbolic link " ADVICE, path);
        return NULL;
    }
    DIR *folder = opendir(path);
    if (!folder)
        jx_fail_errno(error, "cannot open the folder %s " ADVICE, path);
    return folder;
}

/* Gives a descriptor of a live entry; or -1, with errno 0 when there is no such entry. A dead one
 * is removed if the folder lets us. */
static int open_live(int folder, const char *name, struct stat *status)
{
    JX_AUTO_FD int fd =
        openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) {
        /* None of these happens to a file that jobexec made and holds. */
        if (errno == ENOENT || errno == ELOOP || errno == EACCES || errno == ENXIO ||
            errno == EWOULDBLOCK)
            errno = 0;
        return -1;
    }
    struct flock lock = {.l_type = F_RDLCK};
    if (fstat(fd, status) != 0 || fcntl(fd, F_OFD_GETLK, &lock) != 0)
        return -1;
    if (lock.l_type != F_UNLCK)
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
    return g_str_has_prefix(name, JX_ENTRY_PREFIX) && is_id(strrchr(name, '.') + 1);
}

/* Of every roster: some are never listed again, and /run/lock is small. */
static void tidy(DIR *folder)
{
    for (const struct dirent *file; (file = readdir(folder));) {
        const char *name = file->d_name;
        if (may_be_file(file) && (is_entry_name(name) || is_old_draft(dirfd(folder), name)))
            remove_if_dead(dirfd(folder), name);
    }
}

JxRoster *jx_roster_open(const char *name, GError **error)
{
    g_autofree char *path = g_canonicalize_filename(jx_runtime_folder(), NULL);
    DIR *folder = open_folder(path, error);
    if (!folder)
        return NULL;
    tidy(folder);
    JxRoster *roster = g_new0(JxRoster, 1);
    roster->path = g_steal_pointer(&path);
    roster->prefix = g_strconcat(JX_ENTRY_PREFIX, name, ".", NULL);
    roster->folder = folder;
    return roster;
}

void jx_roster_close(JxRoster *roster)
{
    if (!roster)
        return;
    closedir(roster->folder);
    g_free(roster->path);
    g_free(roster->prefix);
    g_free(roster);
}

/* In order, dead ones included. */
static GPtrArray *read_ids(JxRoster *roster, GError **error)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    size_t length = strlen(roster->prefix);
    rewinddir(roster->folder);
    for (const struct dirent *file; errno = 0, file = readdir(roster->folder);) {
        if (may_be_file(file) && g_str_has_prefix(file->d_name, roster->prefix) &&
            is_id(file->d_name + length))
            g_ptr_array_add(ids, g_strdup(file->d_name + length));
    }
    if (errno) {
        jx_fail_errno(error, "cannot list %s", roster->path);
        return NULL;
    }
    jx_sort_strings(ids);
    return g_steal_pointer(&ids);
}

/* Leaves entry->record NULL when it is not a live entry. */
static bool read_entry(JxRoster *roster, JxRosterEntry *entry, GError **error)
{
    g_autofree char *name = g_strconcat(roster->prefix, entry->id, NULL);
    struct stat status;
    JX_AUTO_FD int fd = open_live(dirfd(roster->folder), name, &status);
    char text[JX_ROSTER_RECORD_LIMIT];
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text);
    if (length < 0)
        return errno == 0 || jx_fail_errno(error, "cannot read %s/%s", roster->path, name);
    entry->user = status.st_uid;
    entry->since_us = g_ascii_strtoll(entry->id, NULL, 10);
    entry->touched_us = CLAMP(status.st_mtim.tv_sec, 0, G_MAXUINT32) * G_USEC_PER_SEC +
                        status.st_mtim.tv_nsec / 1000;
    entry->record = json_loadb(text, (size_t)length, 0, NULL);
    return true;
}

/* Visits the entries whose id is above `after`. */
static bool walk_after(JxRoster *roster, const char *after,
                       bool (*visit)(const JxRosterEntry *entry, void *data), void *data,
                       GError **error)
{
    g_autoptr(GPtrArray) ids = read_ids(roster, error);
    if (!ids)
        return false;
    bool more = true;
    for (guint i = 0; more && i < ids->len; i++) {
        JxRosterEntry entry = {.id = ids->pdata[i]};
        if (strcmp(entry.id, after) <= 0)
            continue;
        if (!read_entry(roster, &entry, error))
            return false;
        more = !entry.record || visit(&entry, data);
        json_decref(entry.record);
    }
    return true;
}

bool jx_roster_walk(JxRoster *roster, bool (*visit)(const JxRosterEntry *entry, void *data),
                    void *data, GError **error)
{
    return walk_after(roster, "", visit, data, error);
}

static void free_entry(void *data)
{
    JxRosterEntry *entry = data;
    json_decref(entry->record);
    g_free(entry->id);
    g_free(entry);
}

static bool collect(const JxRosterEntry *entry, void *entries)
{
    JxRosterEntry *copy = g_memdup2(entry, sizeof *entry);
    copy->id = g_strdup(entry->id);
    json_incref(copy->record);
    g_ptr_array_add(entries, copy);
    return true;
}

GPtrArray *jx_roster_list(JxRoster *roster, GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(free_entry);
    return jx_roster_walk(roster, collect, entries, error) ? g_steal_pointer(&entries) : NULL;
}

static bool write_draft(JxRoster *roster, JxSeat *seat, const char *text, GError **error)
{
    g_autofree char *random = jx_random_hex(RANDOM_DIGITS);
    seat->path = g_strconcat(roster->path, "/" DRAFT_PREFIX, random, NULL);
    /* Private until it is locked, so that nobody gets a lock in first. */
    seat->fd = open(seat->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct flock lock = {.l_type = F_WRLCK};
    if (seat->fd < 0 || fcntl(seat->fd, F_OFD_SETLK, &lock) != 0 || fchmod(seat->fd, 0644) != 0)
        return jx_fail_errno(error, "cannot make a file in %s " ADVICE, roster->path);
    return jx_write_all(seat->fd, text, strlen(text), seat->path, error);
}

static bool move_seat(JxRoster *roster, JxSeat *seat, gint64 arrival, GError **error)
{
    g_autofree char *random = jx_random_hex(RANDOM_DIGITS);
    g_free(seat->id);
    seat->id = g_strdup_printf("%0*" G_GINT64_FORMAT "-%s", ARRIVAL_DIGITS, arrival, random);
    g_autofree char *path = g_strconcat(roster->path, "/", roster->prefix, seat->id, NULL);
    if (!is_id(seat->id))
        return jx_fail(error, JX_ERROR_FAILED, "an entry in %s has an impossible time of arrival",
                       roster->path);
    if (rename(seat->path, path) != 0)
        return jx_fail_errno(error, "cannot make the file %s", path);
    g_free(seat->path);
    seat->path = g_steal_pointer(&path);
    return true;
}

static bool note_arrival(const JxRosterEntry *entry, void *latest)
{
    *(gint64 *)latest = entry->since_us;
    return true;
}

/* Somebody who arrived between our look at the clock and our rename may have listed the roster
 * without us, and taken the turn. So the seat moves back until it has seen nobody behind it. */
static bool take_last_place(JxRoster *roster, JxSeat *seat, GError **error)
{
    gint64 latest = 0;
    for (int attempt = 0; attempt < JOIN_ATTEMPTS; attempt++) {
        gint64 now = g_get_real_time();
        gint64 arrival = MAX(now, latest + 1);
        latest = 0;
        if (!move_seat(roster, seat, arrival, error) ||
            !walk_after(roster, seat->id, note_arrival, &latest, error))
            return false;
        if (!latest)
            return true;
    }
    return jx_fail(error, JX_ERROR_FAILED, "%s changes too fast to join it", roster->path);
}

JxSeat *jx_roster_join(JxRoster *roster, const json_t *record, GError **error)
{
    g_autofree char *text = jx_json_dump(record, JSON_COMPACT);
    if (strlen(text) > JX_ROSTER_RECORD_LIMIT) {
        jx_fail(error, JX_ERROR_INVALID, "an entry in %s may have %d bytes at most", roster->path,
                JX_ROSTER_RECORD_LIMIT);
        return NULL;
    }
    JxSeat *seat = g_new0(JxSeat, 1);
    if (!write_draft(roster, seat, text, error) || !take_last_place(roster, seat, error))
        g_clear_pointer(&seat, jx_seat_leave);
    return seat;
}

const char *jx_seat_id(const JxSeat *seat)
{
    return seat->id;
}

int jx_seat_descriptor(const JxSeat *seat)
{
    return seat->fd;
}

void jx_seat_touch(const JxSeat *seat)
{
    futimens(seat->fd, NULL);
}

void jx_seat_leave(JxSeat *seat)
{
    if (!seat)
        return;
    if (seat->fd >= 0) {
        close(seat->fd);
        remove_if_dead(AT_FDCWD, seat->path);
    }
    g_free(seat->path);
    g_free(seat->id);
    g_free(seat);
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
