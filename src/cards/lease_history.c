/* A file is "jobexec-history.UID.YYYY-MM.N", with a JSON object on each line. Any user can put
 * anything into the folder, so no link is followed, only a file of our own is written, and a line
 * counts for the owner of its file. */
#include "cards/lease_history.h"

#include "base/files.h"
#include "base/text.h"
#include "cards/holder.h"
#include "cards/sysroot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "jobexec-history."
#define FOLDER "/var/tmp" /* every user can write there, and it lasts over a reboot */
#define OPEN_FLAGS (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

enum {
    NAMES_TO_TRY = 100, /* another user may have taken our file's name */
    LINE_LIMIT = 2 * JX_LOCK_RECORD_LIMIT,
    FILE_LIMIT = 64 << 20,
};

/* A simulated machine, or a client in a container, may have no /var/tmp below JOBEXEC_SYSROOT. */
static char *history_folder(void)
{
    return jx_sysroot_has(FOLDER) ? jx_sysroot_path(FOLDER) : g_strdup(jx_runtime_folder());
}

/* The paths of the files whose names start with `prefix`: each user's in order of time. */
static GPtrArray *list_files(const char *folder, const char *prefix)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (g_str_has_prefix(name, prefix))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    }
    jx_sort_strings(paths);
    return paths;
}

static void remove_old_files(const char *folder, const char *prefix)
{
    g_autoptr(GPtrArray) paths = list_files(folder, prefix);
    gint64 oldest = (g_get_real_time() - JX_LEASE_HISTORY_DAYS * G_TIME_SPAN_DAY) / G_USEC_PER_SEC;
    struct stat status;
    for (guint i = 0; i < paths->len; i++) {
        if (lstat(paths->pdata[i], &status) == 0 && status.st_mtime < oldest)
            unlink(paths->pdata[i]);
    }
}

static int open_own_file(void)
{
    g_autofree char *folder = history_folder();
    g_autofree char *prefix = g_strdup_printf(PREFIX "%u.", geteuid());
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *month = g_date_time_format(now, "%Y-%m");
    for (int number = 0; number < NAMES_TO_TRY; number++) {
        g_autofree char *path = g_strdup_printf("%s/%s%s.%02d", folder, prefix, month, number);
        JX_AUTO_FD int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | OPEN_FLAGS, 0644);
        struct stat status;
        if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
            status.st_uid != geteuid() || status.st_nlink != 1 ||
            status.st_size > FILE_LIMIT - LINE_LIMIT)
            continue;
        if (!status.st_size && fchmod(fd, 0644) == 0)
            remove_old_files(folder, prefix);
        return g_steal_fd(&fd);
    }
    return -1;
}

/* Takes over `line`. It starts with a line break, since a crash may have cut the last one short. */
static void append(json_t *line)
{
    g_autofree char *json = jx_json_dump(line, JSON_COMPACT);
    g_autofree char *text = g_strconcat("\n", json, NULL);
    JX_AUTO_FD int fd = open_own_file();
    if (fd >= 0)
        jx_write_all(fd, text, strlen(text), "", NULL);
    json_decref(line);
}

void jx_lease_history_begin(const JxLock *holder, const char *const *devices,
                            const json_t *description)
{
    if (holder)
        append(json_pack("{ss sI so ss* ss*}", "entry", jx_lock_id(holder), "began",
                         (json_int_t)g_get_real_time(), "devices", jx_json_from_strv(devices),
                         "title", jx_json_string(description, "title"), "pipeline",
                         jx_json_string(description, "pipeline_title")));
}

/* NULL for a lease that has ended, since its entry's file is then removed. */
static char *entry_path(int lease)
{
    struct stat status;
    if (lease < 0 || fstat(lease, &status) != 0 || !status.st_nlink)
        return NULL;
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", lease);
    return g_file_read_link(link, NULL);
}

static void append_end(const char *path)
{
    const char *dot = strrchr(path, '.');
    if (dot)
        append(json_pack("{so sI}", "entry", jx_json_text(dot + 1), "ended",
                         (json_int_t)g_get_real_time()));
}

void jx_lease_history_end(int lease)
{
    g_autofree char *path = entry_path(lease);
    if (path)
        append_end(path);
}

void jx_lease_history_free_lock(JxLock *holder)
{
    g_autofree char *path = holder ? entry_path(jx_lock_descriptor(holder)) : NULL;
    jx_lock_free(holder);
    if (path && access(path, F_OK) != 0 && errno == ENOENT)
        append_end(path);
}

/* Reading. */

typedef struct {
    gint64 since_us;
    GHashTable *unended; /* of JxPastLease, by user and entry */
    GPtrArray *leases;
} Reading;

static void free_lease(void *data)
{
    g_autofree JxPastLease *lease = data;
    g_free(lease->entry);
    g_free(lease->title);
    g_free(lease->pipeline);
    g_strfreev(lease->devices);
}

static JxPastLease *lease_of(const json_t *line, uid_t user)
{
    JxPastLease *lease = g_new(JxPastLease, 1);
    *lease = (JxPastLease){
        .entry = g_strdup(jx_json_string(line, "entry")),
        .user = user,
        .title = jx_holder_text(jx_json_string(line, "title")),
        .pipeline = jx_holder_text(jx_json_string(line, "pipeline")),
        .devices = jx_json_to_strv(json_object_get(line, "devices")),
        .began_us = jx_json_integer(line, "began"),
    };
    for (char **device = lease->devices; *device; device++) {
        g_autofree char *given = *device;
        *device = jx_holder_text(given);
    }
    return lease;
}

static void read_line(Reading *reading, const char *text, uid_t user)
{
    json_auto_t *line = json_loads(text, 0, NULL);
    const char *entry = jx_json_string(line, "entry");
    if (!entry)
        return;
    g_autofree char *key = g_strdup_printf("%u %s", user, entry);
    gint64 ended = jx_json_integer(line, "ended");
    JxPastLease *lease = g_hash_table_lookup(reading->unended, key);
    if (jx_json_integer(line, "began") > 0 && jx_json_string(line, "title")) {
        g_hash_table_insert(reading->unended, g_steal_pointer(&key), lease_of(line, user));
    } else if (lease && ended < reading->since_us) {
        g_hash_table_remove(reading->unended, key);
    } else if (lease) {
        g_autofree void *own_key = NULL;
        g_hash_table_steal_extended(reading->unended, key, &own_key, NULL);
        lease->ended_us = MAX(ended, lease->began_us); /* the clock may have been set back */
        g_ptr_array_add(reading->leases, lease);
    }
}

static void read_file(Reading *reading, const char *path)
{
    JX_AUTO_FD int fd = open(path, O_RDONLY | OPEN_FLAGS);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size > (off_t)2 * FILE_LIMIT)
        return;
    FILE *file = fdopen(fd, "r");
    if (!file)
        return;
    fd = -1;
    for (char text[LINE_LIMIT]; fgets(text, sizeof text, file);)
        read_line(reading, text, status.st_uid);
    fclose(file);
}

static gboolean take_lease(void *key, void *lease, void *leases)
{
    g_free(key);
    g_ptr_array_add(leases, lease);
    return TRUE;
}

static int compare_leases(const void *first, const void *second)
{
    const JxPastLease *a = *(JxPastLease *const *)first, *b = *(JxPastLease *const *)second;
    return (a->began_us > b->began_us) - (a->began_us < b->began_us);
}

GPtrArray *jx_lease_history_read(gint64 since_us)
{
    g_autoptr(GHashTable) unended =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_lease);
    Reading reading = {since_us, unended, g_ptr_array_new_with_free_func(free_lease)};
    g_autofree char *folder = history_folder();
    g_autoptr(GPtrArray) paths = list_files(folder, PREFIX);
    for (guint i = 0; i < paths->len; i++)
        read_file(&reading, paths->pdata[i]);
    g_hash_table_foreach_steal(unended, take_lease, reading.leases);
    g_ptr_array_sort(reading.leases, compare_leases);
    return reading.leases;
}
