#include "seccomp/capability.h"

#include "base/request.h"

static const char *const defaults[] = {
    "AUDIT_WRITE", "CHOWN",   "DAC_OVERRIDE",     "FOWNER",     "FSETID",
    "KILL",        "MKNOD",   "NET_BIND_SERVICE", "NET_RAW",    "SETFCAP",
    "SETGID",      "SETPCAP", "SETUID",           "SYS_CHROOT", NULL,
};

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
