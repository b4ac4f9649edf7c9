#include "base/owner.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ID_LENGTH = 64,
    DIGEST_SIZE = 8 + 1,
};

/* An owner is these parts, joined by dots. */
enum {
    MACHINE,
    BOOT,
    PID_NAMESPACE,
    PID,
    START_TIME,
    PART_COUNT
};

static void digest_file(const char *path, const char *salt, char digest[DIGEST_SIZE])
{
    g_autofree char *content = NULL;
    g_file_get_contents(path, &content, NULL, NULL);
    g_autofree char *salted = g_strconcat(salt, content, NULL);
    g_autofree char *whole = g_compute_checksum_for_string(G_CHECKSUM_SHA256, salted, -1);
    g_strlcpy(digest, whole, DIGEST_SIZE);
}

/* The clock tick at which the process started; "" once it has ended; NULL if /proc hides it. */
static char *start_time_of(const char *pid)
{
    g_autofree char *path = g_build_filename("/proc", pid, "stat", NULL);
    g_autofree char *status = NULL;
    if (!g_file_get_contents(path, &status, NULL, NULL) || !strrchr(status, ')'))
        return NULL;
    g_auto(GStrv) fields = g_strsplit(strrchr(status, ')') + 2, " ", 0);
    if (g_strv_length(fields) < 20)
        return NULL;
    return g_strdup(strchr("ZX", fields[0][0]) ? "" : fields[19]);
}

char *jx_owner_of(pid_t pid)
{
    static _Thread_local char machine[DIGEST_SIZE], boot[DIGEST_SIZE];
    if (!*machine) {
        /* Images and cloned disks share a machine id, so the host name is part of it. */
        digest_file("/etc/machine-id", g_get_host_name(), machine);
        digest_file("/proc/sys/kernel/random/boot_id", "", boot);
    }
    g_autofree char *number = g_strdup_printf("%d", pid);
    g_autofree char *started = start_time_of(pid == getpid() ? "self" : number);
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    return g_strdup_printf("%s.%s.%lu.%s.%s", machine, boot, (unsigned long)namespace.st_ino,
                           number, started ? started : "0");
}

const char *jx_owner_self(void)
{
    static _Thread_local char self[96];
    static _Thread_local pid_t named; /* a forked copy is another owner */
    if (named != getpid()) {
        named = getpid();
        g_autofree char *name = jx_owner_of(named);
        g_strlcpy(self, name, sizeof self);
    }
    return self;
}

typedef enum {
    OUT_OF_SIGHT,
    ALIVE,
    DEAD,
} Life;

static Life look_for(const char *owner, gint64 *pid)
{
    g_autofree char *name = g_strndup(owner, strcspn(owner, "-"));
    g_auto(GStrv) theirs = g_strsplit(name, ".", 0);
    g_auto(GStrv) ours = g_strsplit(jx_owner_self(), ".", 0);
    if (g_strv_length(theirs) != PART_COUNT ||
        !g_ascii_string_to_signed(theirs[PID], 10, 1, G_MAXINT, pid, NULL))
        return OUT_OF_SIGHT;
    if (!g_str_equal(theirs[BOOT], ours[BOOT]))
        return jx_owner_is_on_this_machine(owner) ? DEAD : OUT_OF_SIGHT;
    if (!g_str_equal(theirs[PID_NAMESPACE], ours[PID_NAMESPACE]))
        return OUT_OF_SIGHT;
    if (kill((pid_t)*pid, 0) != 0 && errno == ESRCH)
        return DEAD;
    g_autofree char *started = start_time_of(theirs[PID]);
    if (!started)
        return OUT_OF_SIGHT;
    return g_str_equal(started, theirs[START_TIME]) ? ALIVE : DEAD;
}

bool jx_owner_is_on_this_machine(const char *owner)
{
    return strncmp(owner, jx_owner_self(), strcspn(jx_owner_self(), ".") + 1) == 0;
}

bool jx_owner_is_of_earlier_boot(const char *owner)
{
    const char *self = jx_owner_self();
    const char *after_boot = strchr(strchr(self, '.') + 1, '.');
    return jx_owner_is_on_this_machine(owner) && strncmp(owner, self, after_boot - self) != 0;
}

pid_t jx_owner_pid(const char *owner)
{
    gint64 pid;
    return look_for(owner, &pid) == ALIVE ? (pid_t)pid : 0;
}

bool jx_owner_is_dead(const char *owner)
{
    gint64 pid;
    return look_for(owner, &pid) == DEAD;
}

char *jx_own_container(void)
{
    return jx_container_of(getpid());
}

char *jx_container_of(pid_t pid)
{
    /* Docker and Podman both mount /etc/hostname from a folder named after the container. */
    g_autofree char *mounts = NULL;
    g_autofree char *path = pid == getpid() ? g_strdup("/proc/self/mountinfo")
                                            : g_strdup_printf("/proc/%d/mountinfo", pid);
    g_file_get_contents(path, &mounts, NULL, NULL);
    const char *end = mounts ? strstr(mounts, "/hostname /etc/hostname ") : NULL;
    if (!end)
        return NULL;
    g_autofree char *before = g_strndup(mounts, end - mounts);
    g_auto(GStrv) parts = g_strsplit(strrchr(before, ' '), "/", 0);
    for (guint i = g_strv_length(parts); i > 0; i--) {
        const char *part = parts[i - 1];
        if (strlen(part) == ID_LENGTH && strspn(part, "0123456789abcdef") == ID_LENGTH)
            return g_strdup(part);
    }
    return NULL;
}
