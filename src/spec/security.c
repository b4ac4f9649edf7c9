/* Namespaces, kernel parameters, security options and seccomp. */
#include "spec/security.h"

#include "spec/draft.h"
#include "spec/values.h"

#include <string.h>

JX_SETTER(jx_set_namespace)
{
    const char *modes =
        g_str_equal(option->flag.name, "ipc") ? "|host|private|shareable|none" : "|host";
    bool joins = g_str_has_prefix(value, "container:") && value[strlen("container:")];
    if (!joins && !jx_is_one_of(value, modes))
        return jx_invalid(error, value, option->flag.help);
    return jx_set_text(spec, option, value, error);
}

JX_SETTER(jx_add_sysctl)
{
    g_autofree char *name = g_strdup(value);
    if (!jx_cut(name, '='))
        return jx_invalid(error, value, option->flag.value);
    if (!g_str_has_prefix(name, "net.") && !g_str_has_prefix(name, "fs.mqueue.") &&
        !jx_is_one_of(name, "kernel.msgmax|kernel.msgmnb|kernel.msgmni|kernel.sem|kernel.shmall|"
                            "kernel.shmmax|kernel.shmmni|kernel.shm_rmid_forced"))
        return jx_invalid(error, name, "a parameter that a container has for itself");
    return jx_add_pair(spec, option, value, error);
}

/* What follows "seccomp=", or the older "seccomp:"; else NULL. */
static const char *seccomp_profile(const char *text)
{
    bool is_seccomp = g_str_has_prefix(text, "seccomp=") || g_str_has_prefix(text, "seccomp:");
    return is_seccomp ? text + strlen("seccomp=") : NULL;
}

JX_SETTER(jx_add_security_option)
{
    const char *separator = strpbrk(value, "=:");
    if (!g_str_equal(value, "no-new-privileges") && !(separator && separator[1]))
        return jx_invalid(error, value, "NAME=VALUE or no-new-privileges");
    if (g_str_equal(value, "systempaths=unconfined")) {
        jx_json_set(spec->request, "HostConfig.MaskedPaths", json_array());
        jx_json_set(spec->request, "HostConfig.ReadonlyPaths", json_array());
        return true;
    }
    return seccomp_profile(value) || jx_add_text(spec, option, value, error);
}

JX_SETTER(jx_check_calls)
{
    if (!*value)
        return jx_invalid(error, value, "a list of system calls");
    g_auto(GStrv) calls = g_strsplit(value, ",", -1);
    for (char **call = calls; *call; call++) {
        if (!jx_seccomp_check_call(g_strstrip(*call), error))
            return false;
    }
    return true;
}

/* The calls of all the values of one option, or NULL. */
static char **gather_calls(const JxSpec *spec, const char *name)
{
    g_autofree const char **values = jx_draft_values(spec->draft, name);
    if (!*values)
        return NULL;
    g_autofree char *all = g_strjoinv(",", (char **)values);
    char **calls = g_strsplit(all, ",", -1);
    for (char **call = calls; *call; call++)
        g_strstrip(*call);
    return calls;
}

const char *jx_spec_seccomp_profile(const JxSpec *spec)
{
    const char *profile = NULL;
    g_autofree const char **values = jx_draft_values(spec->draft, "security-opt");
    for (const char **value = values; *value; value++) {
        if (seccomp_profile(*value))
            profile = seccomp_profile(*value);
    }
    return profile;
}

bool jx_finish_seccomp(JxSpec *spec, GError **error)
{
    if (spec->draft->lint)
        return true;
    g_auto(GStrv) allow = gather_calls(spec, "seccomp-allow");
    g_auto(GStrv) deny = gather_calls(spec, "seccomp-deny");
    JxSeccompOptions options = {
        .profile = jx_spec_seccomp_profile(spec),
        .allow = (const char *const *)allow,
        .deny = (const char *const *)deny,
        .needs_supervisor = spec->secrets->len || jx_json_true(spec->request, "HostConfig.Init"),
    };
    return jx_seccomp_apply(&options, *spec->draft->profiles, spec->request, error);
}
