#include "job/slot.h"

#include "base/files.h"
#include "base/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The lock's file stands beside the folder, and holds the folder's scratch name. */
#define LOCK_SUFFIX ".slot"

/* -1 with EWOULDBLOCK if the slot is taken. */
static int try_lock(const char *path)
{
    g_autofree char *file = g_strconcat(path, LOCK_SUFFIX, NULL);
    for (;;) {
        int fd = open(file, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        struct stat status;
        if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &status) != 0) {
            jx_close(&fd);
            return -1;
        }
        /* Its last holder may have removed the file since we opened it. */
        if (status.st_nlink)
            return fd;
        close(fd);
    }
}

/* True if the path is free afterwards. */
static bool move_out(const JxSlot *slot)
{
    char name[NAME_MAX + 1] = "";
    if (pread(slot->lock, name, NAME_MAX, 0) > 0) {
        g_autofree char *parent = g_path_get_dirname(slot->path);
        g_autofree char *scratch = g_build_filename(parent, name, NULL);
        if (rename(slot->path, scratch) == 0)
            return true;
    }
    return jx_remove_tree(slot->path, NULL);
}

static bool move_in(const JxSlot *slot, const char *scratch)
{
    const char *name = strrchr(scratch, '/') + 1;
    return pwrite(slot->lock, name, strlen(name) + 1, 0) > 0 && rename(scratch, slot->path) == 0;
}

static void release(JxSlot *slot)
{
    jx_close(&slot->lock);
    g_clear_pointer(&slot->path, g_free);
}

JxSlot jx_slot_take(const char *scratch, const char *name)
{
    g_autofree char *parent = g_path_get_dirname(scratch);
    for (unsigned number = 1;; number++) {
        JxSlot slot = {g_strdup_printf("%s/%s-%u", parent, name, number)};
        slot.lock = try_lock(slot.path);
        bool is_taken = slot.lock < 0 ? errno == EWOULDBLOCK : !move_out(&slot);
        if (is_taken || slot.lock < 0 || !move_in(&slot, scratch))
            release(&slot);
        if (!is_taken)
            return slot;
    }
}

void jx_slot_leave(JxSlot *slot)
{
    if (slot->lock >= 0 && move_out(slot)) {
        g_autofree char *file = g_strconcat(slot->path, LOCK_SUFFIX, NULL);
        unlink(file);
    }
    release(slot);
}

void jx_slots_vacate(void)
{
    g_autofree char *parent = jx_user_folder(NULL);
    g_autoptr(GDir) folder = parent ? g_dir_open(parent, 0, NULL) : NULL;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (!g_str_has_suffix(name, LOCK_SUFFIX))
            continue;
        int length = (int)(strlen(name) - strlen(LOCK_SUFFIX));
        JxSlot slot = {g_strdup_printf("%s/%.*s", parent, length, name)};
        slot.lock = try_lock(slot.path);
        jx_slot_leave(&slot);
    }
}
