#include "unit.h"

#include "seccomp/profile.h"
#include "seccomp/seccomp.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define WITH_RULES(rules) "{'defaultAction': 'SCMP_ACT_ALLOW', 'syscalls': [\n" rules "]}"

/* Gives the SecurityOpt entry, "" for none, or the error's message. ' stands for " in `text`. */
static char *outcome(const char *text, JxSeccompOptions options)
{
    g_autofree char *path = NULL;
    if (text) {
        g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
        close(g_file_open_tmp(NULL, &path, NULL));
        assert_true(g_file_set_contents_full(path, json, -1, 0, 0600, NULL));
        options.profile = path;
    }
    g_autoptr(GError) error = NULL;
    json_auto_t *request = json_object();
    jx_seccomp_apply(&options, NULL, request, &error);
    if (path)
        g_unlink(path);
    if (error)
        return g_strdup(error->message + (path ? strlen(path) : 0));
    g_auto(GStrv) entries = jx_json_to_strv(jx_json_at(request, "HostConfig.SecurityOpt"));
    return g_strjoinv(" ", entries);
}

static void expect(const char *text, JxSeccompOptions options, const char *start)
{
    g_autofree char *result = outcome(text, options);
    if (!g_str_has_prefix(result, start) || (!*start && *result))
        fail_msg("expected \"%s\", got \"%s\"", start, result);
}

static void faults_have_their_place(void **state)
{
    static const char *const cases[][2] = {
        {"{}", ":1:1: the profile is empty and filters nothing"},
        {"[]", ":1:1: this must be an object"},
        {"{'syscalls': []}", ":1:1: 'defaultAction' is missing"},
        {"{'defaultAction': 'SCMP_ACT_ALLOW'}", ":1:1: the profile allows every call"},
        {"{'defaultAction': 'SCMP_ACT_NOTIFY'}", ":1:19: defaultAction: this action cannot"},
        {"{'defaultAction':\n 'SCMP_ACT_ERNO'}",
         ":2:2: defaultAction: unknown value 'SCMP_ACT_ERNO'; did you mean 'SCMP_ACT_ERRNO'?"},
        {"{'defaultAction': 1,}", ":1:21: not valid JSON"},
        {WITH_RULES("{'action': 'SCMP_ACT_KILL'}"), ":2:1: syscalls[0]: 'names' is missing"},
        {WITH_RULES("{'name': 'a', 'names': ['b'], 'action': 'SCMP_ACT_KILL'}"),
         ":2:1: syscalls[0]: give 'names' or 'name'"},
        {WITH_RULES("{'name': 'kill', 'action': 'SCMP_ACT_KILL', 'include': {}}"),
         ":2:1: syscalls[0]: unknown key 'include'; did you mean 'includes'?"},
        {WITH_RULES("{'name': 'é', 'action': 'SCMP_ACT_KILL', 'args': [{'index': 6}]}"),
         ":2:61: syscalls[0].args[0].index: this must be a whole number from 0 to 5"},
        {WITH_RULES("{'name': 'kill', 'action': 'SCMP_ACT_KILL',\n"
                    "'args': [{'op': 'SCMP_CMP_EQ', 'value': -1}]}"),
         ":3:41: syscalls[0].args[0].value: this must be a whole number"},
        {WITH_RULES("{'name': 'kill', 'action': 'SCMP_ACT_KILL',\n"
                    "'includes': {'caps': ['sys_admin']}}"),
         ":3:23: syscalls[0].includes.caps[0]: this must be of the form"},
        {WITH_RULES(
             "{'name': 'kill', 'action': 'SCMP_ACT_KILL', 'args': [{'op': 'SCMP_CMP_EQ'}]},\n"
             "{'name': 'kill', 'action': 'SCMP_ACT_TRAP', 'args': [{'op': 'SCMP_CMP_EQ'}]}"),
         ":3:1: syscalls[1]: libseccomp refuses the rule for kill: it contradicts"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect(cases[i][0], (JxSeccompOptions){0}, cases[i][1]);
}

static void options_without_a_file(void **state)
{
    expect(NULL, (JxSeccompOptions){0}, "");
    expect(NULL, (JxSeccompOptions){"builtin"}, "seccomp=builtin");
    expect(NULL, (JxSeccompOptions){"unconfined", .allow = NAMES("bpf")}, "seccomp=unconfined");
    expect(NULL, (JxSeccompOptions){.allow = NAMES("mseal")}, "seccomp={\"defaultAction\"");
    expect(NULL, (JxSeccompOptions){.allow = NAMES("move_page")},
           "'move_page' is not a system call; did you mean 'move_pages'?");
    expect(NULL, (JxSeccompOptions){.allow = NAMES("bpf"), .deny = NAMES("bpf")}, "bpf is in both");
}

static void a_file_passes_unchanged(void **state)
{
    const char *text =
        "{'defaultAction':'SCMP_ACT_ERRNO','vendor':true,'archMap':[{'architecture':"
        "'SCMP_ARCH_FUTURE','subArchitectures':null}],'syscalls':[{'names':['new_call','kill'],"
        "'action':'SCMP_ACT_ALLOW','comment':'18446744073709551615','includes':{},'args':["
        "{'op':'SCMP_CMP_EQ','value':18446744073709551615},{'op':'SCMP_CMP_EQ','value':1}]}]}";
    g_autofree char *entry = g_strdelimit(g_strconcat("seccomp=", text, NULL), "'", '"');
    expect(text, (JxSeccompOptions){0}, entry);
}

static void the_cache_tells_jobs_apart(void **state)
{
    g_autoptr(JxSeccompCache) cache = jx_seccomp_cache_new();
    json_auto_t *requests = json_pack("[{} {} {} {s{sb}}]", "HostConfig", "Privileged", true);
    const json_t *entries[4];
    for (size_t i = 0; i < 4; i++) {
        JxSeccompOptions options = {.deny = NAMES(i == 2 ? "link" : "chmod")};
        json_t *request = json_array_get(requests, i);
        assert_true(jx_seccomp_apply(&options, cache, request, NULL));
        entries[i] = json_array_get(jx_json_at(request, "HostConfig.SecurityOpt"), 0);
    }
    assert_ptr_equal(entries[0], entries[1]);
    assert_false(json_equal(entries[0], entries[2]));
    assert_non_null(strstr(json_string_value(entries[3]), "\"defaultAction\":\"" JX_ACT_ALLOW));
}

static void a_filter_too_long_for_the_kernel_is_refused(void **state)
{
    g_autoptr(GString) text = g_string_new("{'defaultAction':'SCMP_ACT_ERRNO','syscalls':[");
    for (int i = 0; i < 4200; i++)
        g_string_append_printf(text,
                               "%s{'name':'ioctl','action':'SCMP_ACT_ALLOW',"
                               "'args':[{'op':'SCMP_CMP_EQ','value':%d}]}",
                               i ? "," : "", i);
    expect(g_string_append(text, "]}")->str, (JxSeccompOptions){0}, ": its filter has 42");
}

static void any_number_survives(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int i = 0; i < 1000; i++) {
        guint64 written = (guint64)g_rand_int(random) << 32 | g_rand_int(random), read;
        g_autofree char *text = g_strdup_printf("[%" G_GUINT64_FORMAT "]", written);
        g_autoptr(JxProfile) profile = jx_profile_parse("numbers", text, NULL);
        assert_true(jx_profile_number(json_array_get(profile->root, 0), &read));
        assert_true(read == written);
        g_autofree char *dumped = jx_profile_dump(profile);
        assert_string_equal(dumped, text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_have_their_place),
        cmocka_unit_test(options_without_a_file),
        cmocka_unit_test(a_file_passes_unchanged),
        cmocka_unit_test(any_number_survives),
        cmocka_unit_test(the_cache_tells_jobs_apart),
        cmocka_unit_test(a_filter_too_long_for_the_kernel_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
