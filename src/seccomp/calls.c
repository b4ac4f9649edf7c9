#include "seccomp/seccomp.h"

#include "base/text.h"

#include <seccomp.h>

/* Above every architecture's own numbers, x32 and MIPS aside. */
#define CALL_NUMBERS 1024

/* Real calls that the libseccomp of a long-lived distribution does not know. */
static const char *const recent_calls[] = {
    "cachestat",        "fchmodat2",         "file_getattr",     "file_setattr",
    "futex_requeue",    "futex_wait",        "futex_waitv",      "futex_wake",
    "getxattrat",       "listmount",         "listxattrat",      "lsm_get_self_attr",
    "lsm_list_modules", "lsm_set_self_attr", "map_shadow_stack", "mseal",
    "open_tree_attr",   "removexattrat",     "riscv_hwprobe",    "set_mempolicy_home_node",
    "setxattrat",       "statmount",         "uretprobe",        NULL,
};

bool jx_seccomp_check_call(const char *name, GError **error)
{
    if (seccomp_syscall_resolve_name(name) != __NR_SCMP_ERROR ||
        g_strv_contains(recent_calls, name))
        return true;

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)recent_calls);
    for (int number = 0; number < CALL_NUMBERS; number++) {
        g_autofree char *known = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
        if (known)
            g_strv_builder_add(builder, known);
    }
    g_auto(GStrv) candidates = g_strv_builder_end(builder);
    g_autofree char *suggestion = jx_suggestion(name, (const char *const *)candidates);
    g_autofree char *shown = jx_printable(name);
    return jx_fail(error, JX_ERROR_INVALID, "'%s' is not a system call%s", shown, suggestion);
}
