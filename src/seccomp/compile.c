#include "seccomp/compile.h"

#include "base/files.h"
#include "seccomp/capability.h"

#include <errno.h>
#include <linux/filter.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#define ARGUMENT_COUNT 6

const char *const jx_seccomp_actions[] = {
    JX_ACT_ALLOW,           JX_ACT_ERRNO,
    "SCMP_ACT_LOG",         "SCMP_ACT_KILL",
    "SCMP_ACT_KILL_THREAD", "SCMP_ACT_KILL_PROCESS",
    "SCMP_ACT_TRAP",        "SCMP_ACT_TRACE",
    "SCMP_ACT_NOTIFY",      NULL,
};

/* In the order of enum scmp_compare. */
const char *const jx_seccomp_operators[] = {
    "SCMP_CMP_NE", "SCMP_CMP_LT", "SCMP_CMP_LE",        "SCMP_CMP_EQ",
    "SCMP_CMP_GE", "SCMP_CMP_GT", "SCMP_CMP_MASKED_EQ", NULL,
};

typedef struct {
    const JxProfile *profile;
    const json_t *request;
    scmp_filter_ctx filter;
    uint32_t default_action;
} Compiler;

static size_t position_in(const char *const *words, const char *word)
{
    size_t position = 0;
    while (!g_str_equal(words[position], word))
        position++;
    return position;
}

static uint32_t action_of(const json_t *object, const char *action_key, const char *errno_key)
{
    const json_t *given = json_object_get(object, errno_key);
    uint32_t number = json_is_integer(given) ? (uint32_t)json_integer_value(given) : EPERM;
    /* libseccomp refuses the largest number, which the kernel takes. */
    number = MIN(number, 4094);
    const uint32_t codes[] = {
        SCMP_ACT_ALLOW, SCMP_ACT_ERRNO(number), SCMP_ACT_LOG,
        SCMP_ACT_KILL,  SCMP_ACT_KILL_THREAD,   SCMP_ACT_KILL_PROCESS,
        SCMP_ACT_TRAP,  SCMP_ACT_TRACE(number), SCMP_ACT_NOTIFY,
    };
    return codes[position_in(jx_seccomp_actions, jx_json_string(object, action_key))];
}

/* Returns 0 for an architecture that our libseccomp does not know. */
static uint32_t architecture_of(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name + strlen("SCMP_ARCH_"), -1);
    return seccomp_arch_resolve_name(lower);
}

static void add_architectures(Compiler *compiler, const json_t *list)
{
    g_auto(GStrv) names = jx_json_to_strv(list);
    for (char **name = names; *name; name++)
        seccomp_arch_add(compiler->filter, architecture_of(*name));
}

static bool is_native(const Compiler *compiler, const char *short_name)
{
    if (g_str_equal(short_name, "amd64"))
        return seccomp_arch_native() == SCMP_ARCH_X86_64;
    if (g_str_equal(short_name, "arm64"))
        return seccomp_arch_native() == SCMP_ARCH_AARCH64;
    return seccomp_arch_native() == seccomp_arch_resolve_name(short_name);
}

static bool is_held(const Compiler *compiler, const char *capability)
{
    return jx_holds_capability(compiler->request, capability + strlen("CAP_"));
}

static size_t count_where(const Compiler *compiler, const json_t *rule, const char *path,
                          bool (*holds)(const Compiler *compiler, const char *word))
{
    g_auto(GStrv) words = jx_json_to_strv(jx_json_at(rule, path));
    size_t count = 0;
    for (char **word = words; *word; word++)
        count += holds(compiler, *word);
    return count;
}

static bool kernel_is_at_least(const json_t *rule, const char *path, bool when_unset)
{
    const char *version = jx_json_string(rule, path);
    struct utsname system;
    if (!version || !*version || uname(&system) != 0)
        return when_unset;
    return strverscmp(system.release, version) >= 0;
}

static bool applies(const Compiler *compiler, const json_t *rule)
{
    if (count_where(compiler, rule, "excludes.caps", is_held) ||
        count_where(compiler, rule, "excludes.arches", is_native) ||
        kernel_is_at_least(rule, "excludes.minKernel", false))
        return false;
    return count_where(compiler, rule, "includes.caps", is_held) ==
               json_array_size(jx_json_at(rule, "includes.caps")) &&
           (count_where(compiler, rule, "includes.arches", is_native) ||
            !json_array_size(jx_json_at(rule, "includes.arches"))) &&
           kernel_is_at_least(rule, "includes.minKernel", true);
}

static struct scmp_arg_cmp comparison_of(const json_t *argument)
{
    guint64 value, second;
    jx_profile_number(json_object_get(argument, "value"), &value);
    jx_profile_number(json_object_get(argument, "valueTwo"), &second);
    size_t operator_at = position_in(jx_seccomp_operators, jx_json_string(argument, "op"));
    return (struct scmp_arg_cmp){
        .arg = (unsigned)jx_json_integer(argument, "index"),
        .op = (enum scmp_compare)(SCMP_CMP_NE + operator_at),
        .datum_a = value,
        .datum_b = second,
    };
}

/* All comparisons must hold; but when two are about one argument, runc makes a rule of each. */
static int add_call(Compiler *compiler, uint32_t action, int call, const json_t *arguments)
{
    struct scmp_arg_cmp comparisons[ARGUMENT_COUNT];
    unsigned seen = 0;
    size_t count = 0, total = json_array_size(arguments);
    for (; count < total; count++) {
        struct scmp_arg_cmp comparison = comparison_of(json_array_get(arguments, count));
        if (seen & 1U << comparison.arg)
            break;
        seen |= 1U << comparison.arg;
        comparisons[count] = comparison;
    }
    if (count == total)
        return seccomp_rule_add_array(compiler->filter, action, call, (unsigned)count, comparisons);
    int result = 0;
    for (size_t i = 0; result == 0 && i < total; i++) {
        comparisons[0] = comparison_of(json_array_get(arguments, i));
        result = seccomp_rule_add_array(compiler->filter, action, call, 1, comparisons);
    }
    return result;
}

char **jx_rule_names(const json_t *rule)
{
    const char *single[] = {jx_json_string(rule, "name"), NULL};
    return single[0] && *single[0] ? g_strdupv((char **)single)
                                   : jx_json_to_strv(json_object_get(rule, "names"));
}

static bool add_rule(Compiler *compiler, const json_t *rule, GError **error)
{
    uint32_t action = action_of(rule, "action", "errnoRet");
    if (action == compiler->default_action || !applies(compiler, rule))
        return true;
    if (action == SCMP_ACT_NOTIFY && !jx_json_string(compiler->profile->root, "listenerPath"))
        return jx_profile_fail(compiler->profile, rule, error,
                               "SCMP_ACT_NOTIFY needs the profile's 'listenerPath'");
    g_auto(GStrv) names = jx_rule_names(rule);
    for (char **name = names; *name; name++) {
        int call = seccomp_syscall_resolve_name(*name);
        if (call == __NR_SCMP_ERROR)
            continue; /* newer than our libseccomp: the engine's may know it */
        int result = add_call(compiler, action, call, json_object_get(rule, "args"));
        if (result != 0)
            return jx_profile_fail(
                compiler->profile, rule, error, "libseccomp refuses the rule for %s: %s", *name,
                result == -EEXIST ? "it contradicts an earlier one" : g_strerror(-result));
    }
    return true;
}

static bool generate(Compiler *compiler, GError **error)
{
    JX_AUTO_FD int program = memfd_create("seccomp", MFD_CLOEXEC);
    if (program < 0)
        return jx_fail_errno(error, "cannot compile %s", compiler->profile->name);
    int result = seccomp_export_bpf(compiler->filter, program);
    if (result != 0)
        return jx_fail(error, JX_ERROR_INVALID, "%s: libseccomp cannot compile it: %s",
                       compiler->profile->name, g_strerror(-result));
    size_t length = (size_t)lseek(program, 0, SEEK_END) / sizeof(struct sock_filter);
    return length <= BPF_MAXINSNS ||
           jx_fail(error, JX_ERROR_INVALID,
                   "%s: its filter has %zu instructions, and the kernel takes %d at most",
                   compiler->profile->name, length, BPF_MAXINSNS);
}

static bool build(Compiler *compiler, GError **error)
{
    const json_t *root = compiler->profile->root, *item;
    size_t index;
    add_architectures(compiler, json_object_get(root, "architectures"));
    json_array_foreach(json_object_get(root, "archMap"), index, item) {
        if (architecture_of(jx_json_string(item, "architecture")) == seccomp_arch_native())
            add_architectures(compiler, json_object_get(item, "subArchitectures"));
    }
    json_array_foreach(json_object_get(root, "syscalls"), index, item) {
        if (!add_rule(compiler, item, error))
            return false;
    }
    return generate(compiler, error);
}

bool jx_profile_compile(const JxProfile *profile, const json_t *request, GError **error)
{
    Compiler compiler = {.profile = profile, .request = request};
    compiler.default_action = action_of(profile->root, "defaultAction", "defaultErrnoRet");
    if (compiler.default_action != SCMP_ACT_NOTIFY)
        compiler.filter = seccomp_init(compiler.default_action);
    if (!compiler.filter)
        return jx_profile_fail(profile, json_object_get(profile->root, "defaultAction"), error,
                               "this action cannot be the default");
    bool built = build(&compiler, error);
    seccomp_release(compiler.filter);
    return built;
}

static bool lets_through(uint32_t action)
{
    return action == SCMP_ACT_ALLOW || action == SCMP_ACT_LOG;
}

bool jx_profile_blocks(const JxProfile *profile, const json_t *request, const char *call)
{
    const Compiler compiler = {.profile = profile, .request = request};
    size_t index;
    const json_t *rule;
    if (seccomp_syscall_resolve_name(call) < 0)
        return false; /* not one of this architecture's */
    json_array_foreach(json_object_get(profile->root, "syscalls"), index, rule) {
        g_auto(GStrv) names = jx_rule_names(rule);
        bool passes = lets_through(action_of(rule, "action", "errnoRet"));
        if (g_strv_contains((const char *const *)names, call) && applies(&compiler, rule) &&
            (passes || !json_array_size(json_object_get(rule, "args"))))
            return !passes;
    }
    return !lets_through(action_of(profile->root, "defaultAction", "defaultErrnoRet"));
}
