#include "lockqueue/bell.h"

#include "base/files.h"
#include "base/text.h"
#include "lockqueue/runtime_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PREFIX "jobexec-bell."
#define FLAGS (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

enum {
    NAME_DIGITS = 16,
    YOUNG_S = 10, /* a new bell has no reader until its owner has opened it */
};

struct JxBell {
    char *name;
    int fd;
    JxSource *source;
    void (*rung)(unsigned points, void *data);
    void *data;
};

static char *path_of(const char *name)
{
    return g_strconcat(jx_runtime_folder(), "/" PREFIX, name, NULL);
}

static void read_rings(void *data)
{
    const JxBell *bell = data;
    char rings[256];
    unsigned points = 0;
    for (ssize_t i = read(bell->fd, rings, sizeof rings); i-- > 0;)
        points += rings[i] != 0;
    bell->rung(points, bell->data);
}

JxBell *jx_bell_new(void (*rung)(unsigned points, void *data), void *data)
{
    JxBell *bell = g_new(JxBell, 1);
    *bell = (JxBell){jx_random_hex(NAME_DIGITS), -1, .rung = rung, .data = data};
    g_autofree char *path = path_of(bell->name);
    if (mkfifo(path, 0600) != 0 || (bell->fd = open(path, O_RDWR | FLAGS)) < 0 ||
        fchmod(bell->fd, 0666) != 0)
        g_clear_pointer(&bell, jx_bell_free);
    else
        jx_when_readable(&bell->source, bell->fd, read_rings, bell);
    return bell;
}

void jx_bell_free(JxBell *bell)
{
    if (!bell)
        return;
    g_autofree char *path = path_of(bell->name);
    unlink(path);
    jx_source_clear(&bell->source);
    jx_close(&bell->fd);
    g_free(bell->name);
    g_free(bell);
}

const char *jx_bell_name(const JxBell *bell)
{
    return bell->name;
}

bool jx_bell_is_lost(const JxBell *bell)
{
    g_autofree char *path = bell ? path_of(bell->name) : NULL;
    return path && access(path, F_OK) != 0 && errno == ENOENT;
}

static int open_bell(const char *name, uid_t user, int access, struct stat *status)
{
    if (!name || strlen(name) != NAME_DIGITS || strspn(name, "0123456789abcdef") != NAME_DIGITS)
        return -1;
    g_autofree char *path = path_of(name);
    int fd = open(path, access | FLAGS);
    if (fd >= 0 && (fstat(fd, status) != 0 || !S_ISFIFO(status->st_mode) || status->st_uid != user))
        jx_close(&fd);
    return fd;
}

static bool is_unanswered(int fd)
{
    int unread = 0;
    return ioctl(fd, FIONREAD, &unread) == 0 && unread > 0;
}

/* A pipe's time of change is thus that of its first unanswered ring. */
void jx_bell_ring(const char *name, uid_t user, bool with_point)
{
    struct stat status;
    /* As a reader too, we get no SIGPIPE if the owner dies now. */
    JX_AUTO_FD int fd = open_bell(name, user, O_RDWR, &status);
    if (fd >= 0 && (with_point || !is_unanswered(fd)) && futimens(fd, NULL) == 0)
        jx_write_all(fd, with_point ? "\1" : "", 1, name, NULL);
}

bool jx_bell_is_ignored(const char *name, uid_t user, gint64 for_us)
{
    struct stat status;
    JX_AUTO_FD int fd = open_bell(name, user, O_WRONLY, &status);
    return fd >= 0 && is_unanswered(fd) && g_get_real_time() - jx_changed_us(&status) > for_us;
}

int jx_bell_follow(const char *name, uid_t user)
{
    struct stat status;
    return open_bell(name, user, O_WRONLY, &status);
}

void jx_bell_tidy(const char *file)
{
    if (!g_str_has_prefix(file, PREFIX))
        return;
    g_autofree char *path = path_of(file + strlen(PREFIX));
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISFIFO(status.st_mode) ||
        g_get_real_time() - jx_changed_us(&status) < (gint64)YOUNG_S * G_USEC_PER_SEC)
        return;
    JX_AUTO_FD int fd = open(path, O_WRONLY | FLAGS);
    if (fd < 0 && errno == ENXIO)
        unlink(path);
}
