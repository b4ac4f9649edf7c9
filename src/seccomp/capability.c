#include "seccomp/capability.h"

#include <string.h>

static const char *const defaults[] = {
    "AUDIT_WRITE", "CHOWN",   "DAC_OVERRIDE",     "FOWNER",     "FSETID",
    "KILL",        "MKNOD",   "NET_BIND_SERVICE", "NET_RAW",    "SETFCAP",
    "SETGID",      "SETPCAP", "SETUID",           "SYS_CHROOT", NULL,
};

bool jx_lists_capability(const json_t *request, const char *path, const char *name)
{
    g_auto(GStrv) words = jx_json_to_strv(jx_json_at(request, path));
    for (char **word = words; *word; word++) {
        bool prefixed = g_ascii_strncasecmp(*word, "CAP_", strlen("CAP_")) == 0;
        if (g_ascii_strcasecmp(*word + (prefixed ? strlen("CAP_") : 0), name) == 0)
            return true;
    }
    return false;
}

bool jx_holds_capability(const json_t *request, const char *name)
{
    bool dropped = jx_lists_capability(request, "HostConfig.CapDrop", name);
    if (jx_json_true(request, "HostConfig.Privileged"))
        return true;
    if (jx_lists_capability(request, "HostConfig.CapAdd", "ALL"))
        return !dropped;
    return jx_lists_capability(request, "HostConfig.CapAdd", name) ||
           (g_strv_contains(defaults, name) && !dropped &&
            !jx_lists_capability(request, "HostConfig.CapDrop", "ALL"));
}
