#include "seccomp/seccomp.h"

#include "base/text.h"
#include "seccomp/base_profile.h"
#include "seccomp/check.h"
#include "seccomp/compile.h"

#include <errno.h>
#include <seccomp.h>

#define PROFILE_LIMIT ((size_t)512 * 1024)

/* The filter also applies to the supervisor, which needs these calls beyond those of any start. */
static const char *const supervisor_calls[] = {
    "clone",           "connect", "dup2",      "fchownat",     "fcntl",
    "getdents64",      "ioctl",   "kill",      "pipe2",        "poll",
    "ppoll",           "readv",   "recvmsg",   "rt_sigaction", "rt_sigprocmask",
    "rt_sigtimedwait", "setsid",  "signalfd4", "socket",       "statx",
    "wait4",           "waitid",  NULL,
};

struct JxSeccompCache {
    GHashTable *options; /* what make_option() gave, by all that it depends on */
};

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

static void release_json(void *value)
{
    json_decref(value);
}

JxSeccompCache *jx_seccomp_cache_new(void)
{
    JxSeccompCache *cache = g_new0(JxSeccompCache, 1);
    cache->options = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release_json);
    return cache;
}

void jx_seccomp_cache_free(JxSeccompCache *cache)
{
    if (cache)
        g_hash_table_unref(cache->options);
    g_free(cache);
}

static bool is_empty(const char *const *names)
{
    return !names || !*names;
}

static void remove_from_rules(json_t *rules, const char *const *calls)
{
    for (size_t i = json_array_size(rules); !is_empty(calls) && i-- > 0;) {
        json_t *rule = json_array_get(rules, i);
        g_auto(GStrv) names = jx_rule_names(rule);
        json_auto_t *kept = json_array();
        for (char **name = names; *name; name++) {
            if (!g_strv_contains(calls, *name))
                json_array_append_new(kept, json_string(*name));
        }
        if (!json_array_size(kept))
            json_array_remove(rules, i);
        else if (json_array_size(kept) < g_strv_length(names))
            json_object_set(rule, "names", kept);
    }
}

/* A rule that repeats the default is left out, since older runtimes fail on one. */
static void add_rule(json_t *root, const char *call, const char *action, int error_number)
{
    gint64 default_number = jx_json_integer(root, "defaultErrnoRet");
    if (g_str_equal(jx_json_string(root, "defaultAction"), action) &&
        (!error_number || error_number == (default_number ? default_number : EPERM)))
        return;
    json_t *rule = json_pack("{s[s] ss}", "names", call, "action", action);
    if (error_number)
        jx_json_set(rule, "errnoRet", json_integer(error_number));
    jx_json_append(root, "syscalls", rule);
}

static void change(json_t *root, const JxSeccompOptions *options)
{
    remove_from_rules(json_object_get(root, "syscalls"), options->allow);
    remove_from_rules(json_object_get(root, "syscalls"), options->deny);
    for (const char *const *call = options->allow; !is_empty(call); call++)
        add_rule(root, *call, JX_ACT_ALLOW, 0);
    /* Any answer to clone3 but ENOSYS would keep libc from starting a thread with clone. */
    for (const char *const *call = options->deny; !is_empty(call); call++)
        add_rule(root, *call, JX_ACT_ERRNO, g_str_equal(*call, "clone3") ? ENOSYS : EPERM);
}

static bool filters_something(const json_t *root)
{
    size_t index;
    const json_t *rule;
    json_array_foreach(json_object_get(root, "syscalls"), index, rule) {
        g_auto(GStrv) names = jx_rule_names(rule);
        if (*names && !g_str_equal(jx_json_string(rule, "action"), JX_ACT_ALLOW))
            return true;
    }
    return !g_str_equal(jx_json_string(root, "defaultAction"), JX_ACT_ALLOW);
}

static bool check_lists(const JxSeccompOptions *options, GError **error)
{
    for (const char *const *call = options->allow; !is_empty(call); call++) {
        if (!jx_seccomp_check_call(*call, error))
            return false;
    }
    for (const char *const *call = options->deny; !is_empty(call); call++) {
        if (!jx_seccomp_check_call(*call, error))
            return false;
        if (options->allow && g_strv_contains(options->allow, *call))
            return jx_fail(error, JX_ERROR_INVALID,
                           "%s is in both --seccomp-allow and --seccomp-deny; choose one", *call);
    }
    return true;
}

static bool names_file(const char *profile)
{
    return profile && !g_str_equal(profile, "unconfined") && !g_str_equal(profile, "builtin");
}

static bool starts_unfiltered(const JxSeccompOptions *options, const json_t *request)
{
    return options->profile ? g_str_equal(options->profile, "unconfined")
                            : jx_json_true(request, "HostConfig.Privileged");
}

static JxProfile *load(const JxSeccompOptions *options, const json_t *request, GError **error)
{
    if (names_file(options->profile)) {
        g_autofree char *text = jx_read_text(options->profile, PROFILE_LIMIT, error);
        return text ? jx_profile_parse(options->profile, text, error) : NULL;
    }
    JxProfile *base = jx_profile_parse("the base profile", JX_BASE_PROFILE, error);
    /* The list of architectures stays: a program of one that is not listed would be killed. */
    if (base && starts_unfiltered(options, request)) {
        jx_json_set(base->root, "defaultAction", json_string(JX_ACT_ALLOW));
        json_object_del(base->root, "defaultErrnoRet");
        json_object_del(base->root, "syscalls");
    }
    return base;
}

/* {"entry": that of SecurityOpt, "blocks": one of the supervisor's calls, if any} */
static json_t *make_option(const JxSeccompOptions *options, const json_t *request, GError **error)
{
    g_autoptr(JxProfile) profile = load(options, request, error);
    if (!profile || !jx_profile_check(profile, error))
        return NULL;
    /* Compile a user's file before it is changed too, so that an error has the right position. */
    bool changed = !is_empty(options->allow) || !is_empty(options->deny);
    if (changed && names_file(options->profile) && !jx_profile_compile(profile, request, error))
        return NULL;
    change(profile->root, options);
    if (!filters_something(profile->root)) {
        jx_profile_fail(profile, profile->root, error,
                        "the profile allows every call, and so filters nothing; say "
                        "seccomp=unconfined if that is meant");
        return NULL;
    }
    if (!jx_profile_compile(profile, request, error))
        return NULL;
    g_autofree char *text = jx_profile_dump(profile);
    const char *const *call = supervisor_calls;
    while (*call && !jx_profile_blocks(profile, request, *call))
        call++;
    return json_pack("{so ss*}", "entry", json_sprintf("seccomp=%s", text), "blocks", *call);
}

static char *cache_key(const JxSeccompOptions *options, const json_t *request)
{
    json_auto_t *inputs = json_pack(
        "[o o O? O? O?]", jx_json_from_strv(options->allow), jx_json_from_strv(options->deny),
        jx_json_at(request, "HostConfig.Privileged"), jx_json_at(request, "HostConfig.CapAdd"),
        jx_json_at(request, "HostConfig.CapDrop"));
    g_autofree char *text = jx_json_dump(inputs, JSON_COMPACT);
    return g_strconcat(text, options->profile, NULL);
}

bool jx_seccomp_apply(const JxSeccompOptions *options, JxSeccompCache *cache, json_t *request,
                      GError **error)
{
    if (!check_lists(options, error))
        return false;
    /* Where all is allowed already, allowing more changes nothing. */
    if (!names_file(options->profile) && is_empty(options->deny) &&
        (is_empty(options->allow) || starts_unfiltered(options, request))) {
        if (options->profile)
            jx_json_append(request, "HostConfig.SecurityOpt",
                           json_sprintf("seccomp=%s", options->profile));
        return true;
    }

    g_autofree char *key = cache_key(options, request);
    json_auto_t *option = cache ? json_incref(g_hash_table_lookup(cache->options, key)) : NULL;
    if (!option && !(option = make_option(options, request, error)))
        return false;
    if (cache)
        g_hash_table_replace(cache->options, g_steal_pointer(&key), json_incref(option));
    const char *blocked = jx_json_string(option, "blocks");
    if (blocked && options->needs_supervisor)
        return jx_fail(error, JX_ERROR_INVALID,
                       "the seccomp profile denies %s, which jobexec's init needs; allow that "
                       "call, or do without secrets and --init",
                       blocked);
    if (blocked)
        jx_json_set(request, "HostConfig.Init", json_false());
    jx_json_append(request, "HostConfig.SecurityOpt", json_incref(jx_json_at(option, "entry")));
    return true;
}
