/* The parsers that a workflow's steps rest on. */
#include "unit.h"

#include "base/assignments.h"
#include "target/docker/dockerignore.h"
#include "workflow/model/command_line.h"
#include "workflow/model/step_shell.h"
#include "workflow/steps/command_scanner.h"
#include "workflow/steps/ports.h"

#include <string.h>

static void check_assignments(const char *text, const char *expected, const char *fault)
{
    json_auto_t *values = json_object();
    g_autoptr(GError) error = NULL;
    assert_int_equal(jx_assignments_parse(text, values, &error), fault == NULL);
    g_autofree char *dump = jx_json_dump(values, JSON_COMPACT);
    assert_string_equal(g_strdelimit(dump, "\"", '\''), expected);
    if (fault)
        assert_true(g_str_has_prefix(error->message, fault));
}

static void assignments_are_taken_literally(void **state)
{
    check_assignments("a=1\n\nb= x=y # z\na=2", "{'b':' x=y # z','a':'2'}", NULL);
    check_assignments("a=1\r\n b =", "{'a':'1\\r',' b ':''}", NULL);
    check_assignments("=1\n", "{'':'1'}", NULL);
    check_assignments("a=b<<c\n", "{'a':'b<<c'}", NULL);
    check_assignments("a<<b=c\nx\nb=c\n", "{'a':'x'}", NULL);
    check_assignments("a<<E\n\n E\nEE\n\nE\nb<<E\nE", "{'a':'\\n E\\nEE\\n','b':''}", NULL);
}

static void assignments_before_a_fault_are_kept(void **state)
{
    check_assignments("a=1\njunk\nb=2\n", "{'a':'1'}", "line 2: expected name=value");
    check_assignments("a=1\nb<<E\nx\nE\r\n", "{'a':'1'}", "line 2: the delimiter is never closed");
    check_assignments("<<E\nE\n", "{}", "line 1: name<<DELIMITER needs");
    check_assignments("a<<\n\n", "{}", "line 1: name<<DELIMITER needs");
}

static void keep_text(const char *bytes, size_t length, void *data)
{
    g_string_append_len(data, bytes, (gssize)length);
}

/* Only "c" is a command. It is written down as <PROPERTIES|DATA>. */
static bool keep_command(const JxStepCommand *command, void *data)
{
    if (!g_str_equal(command->name, "c"))
        return false;
    g_autofree char *properties = jx_json_dump(command->properties, JSON_COMPACT);
    g_string_append_printf(data, "<%s|%s>", g_strdelimit(properties, "\"", '\''),
                           command->data ? command->data : "too long");
    return true;
}

static const JxScannerEvents KEEP = {keep_text, keep_command};

static char *scan(const char *text, size_t piece)
{
    GString *seen = g_string_new(NULL);
    JxScanner *scanner = jx_scanner_new(&KEEP, seen);
    for (size_t at = 0, length = strlen(text); at < length; at += piece)
        jx_scanner_write(scanner, text + at, MIN(piece, length - at));
    jx_scanner_finish(scanner);
    jx_scanner_free(scanner);
    return g_string_free(seen, FALSE);
}

static void commands_are_found_and_decoded(void **state)
{
    static const char *const CASES[][2] = {
        {"a\n::c::x\nb\n", "a\n<{}|x>b\n"},
        {" \t::c K=1, l=a=b,m=,n::x::y\r\nb", "<{'k':'1','l':'a=b'}|x::y>b"},
        {"::c k=%3A%2C%0A%3B::%0D%0A%250A%3A%0a", "<{'k':':,\\n%3B'}|\r\n%0A%3A%0a>"},
        {"50%\r::c::x\n", "50%\r<{}|x>"},
        {"a ::c::x\n::other::y\n::c\n:\n", "a ::c::x\n::other::y\n::c\n:\n"},
        {"a ###[c k=%3B%5D;l=2;]x%0A\nb", "a #<{'k':';]','l':'2'}|x\n>\nb"},
        {"##[c]x\n##[other]y\n##", "<{}|x>##[other]y\n##"},
        {"::c::\xff\n", "<{}|\xef\xbf\xbd>"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        for (size_t piece = 1; piece <= strlen(CASES[i][0]); piece++) {
            g_autofree char *seen = scan(CASES[i][0], piece);
            assert_string_equal(seen, CASES[i][1]);
        }
    }
}

static void the_cut_of_the_output_changes_nothing(void **state)
{
    static const char *const PARTS[] = {"::", ":", "c", " ", "\n", "\r", "#", "##[", "]", "k=v"};
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int i = 0; i < 20; i++)
            g_string_append(text, PARTS[g_rand_int_range(random, 0, G_N_ELEMENTS(PARTS))]);
        g_autofree char *whole = scan(text->str, text->len);
        g_autofree char *cut = scan(text->str, g_rand_int_range(random, 1, 8));
        assert_string_equal(cut, whole);
    }
}

static void an_open_line_is_not_held_back(void **state)
{
    g_autoptr(GString) seen = g_string_new(NULL);
    JxScanner *scanner = jx_scanner_new(&KEEP, seen);
    jx_scanner_write(scanner, "loading ::", 10);
    assert_string_equal(seen->str, "loading ::");
    jx_scanner_write(scanner, "#####", 5);
    assert_string_equal(seen->str, "loading ::###");
    jx_scanner_free(scanner);
}

static void a_command_that_is_too_long_is_never_shown(void **state)
{
    g_autofree char *filler = g_strnfill(JX_COMMAND_MAX_LENGTH + 200000, 'x');
    g_autofree char *command = g_strconcat("::c::", filler, "\nnext", NULL);
    g_autofree char *dropped = scan(command, 65536);
    assert_string_equal(dropped, "<{}|too long>next");
    g_autofree char *plain = g_strconcat("::d::", filler, "\nnext", NULL);
    g_autofree char *kept = scan(plain, 65536);
    assert_true(g_str_equal(kept, plain));
}

static void shells_give_githubs_commands(void **state)
{
    static const char *const CASES[][3] = {
        {"bash", "bash|--noprofile|--norc|-e|-o|pipefail|/a b", ".sh"},
        {"sh", "sh|-e|/a b", ".sh"},
        {"python", "python|/a b", ".py"},
        {"pwsh", "pwsh|-command|. '/a b'", ".ps1"},
        {"bash -x  -e {0}", "bash|-x|-e|/a b", ".sh"},
        {"sh -c \"{{ . {0}; }}\"", "sh|-c|{ . /a b; }", ".sh"},
        {"/bin/bash {0}", "/bin/bash|/a b", ""},
        {"sh -c \"cat {0} \\\"\\$x\" '{0} 2' it's \"\"", "sh|-c|cat /a b \"\\$x|'/a b|2'|it's|",
         ".sh"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(JxStepShell) shell = jx_step_shell_parse(CASES[i][0], NULL);
        g_auto(GStrv) words = jx_step_shell_command(shell, "/a b");
        g_autofree char *joined = g_strjoinv("|", words);
        assert_string_equal(joined, CASES[i][1]);
        assert_string_equal(jx_step_shell_suffix(shell), CASES[i][2]);
    }
    assert_null(jx_step_shell_parse("perl", NULL));
    assert_null(jx_step_shell_parse("bash -x", NULL));
    assert_null(jx_step_shell_parse(" ", NULL));
    assert_null(jx_step_shell_parse("sh {0} {1}", NULL));
}

static void command_lines_are_split_as_dotnet_does(void **state)
{
    static const char *const CASES[][2] = {
        {" a\tb  ", "a|b"},
        {"\"a b c\" d", "a b c|d"},
        {"'a b' #c $d", "'a|b'|#c|$d"},
        {"a\nb\r\n", "a\nb\r\n"},
        {"\"ab\\\"c\" \"\\\\\" d", "ab\"c|\\|d"},
        {"a\\\\\\b d\"e f\"g h", "a\\\\\\b|de fg|h"},
        {"a\\\\\\\"b c", "a\\\"b|c"},
        {"a\\\\\\\\\"b c\" d", "a\\\\b c|d"},
        {"\"p\"\"q r\" \"\" s", "p\"q r||s"},
        {"\"never closed", "never closed"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_auto(GStrv) words = jx_split_command_line(CASES[i][0]);
        g_autofree char *joined = g_strjoinv("|", words);
        assert_string_equal(joined, CASES[i][1]);
    }
}

static void dockerignore_follows_dockers_rules(void **state)
{
    g_autoptr(JxDockerignore) rules = jx_dockerignore_parse(
        "# note\r\n/secret/\r\n*.md\n!README.md\n**/*.log\n a/**/z \n./b/../c\n**.tmp\nd/**\n"
        "!secret/ok\nt?[0-9]\n",
        NULL);
    const char *excluded[] = {"secret",    "secret/key", "x.md",    "x.log", "p/q/x.log", "a/z",
                              "a/1/2/z/f", "c",          "p/x.tmp", "d/x",   "tx1"};
    const char *kept[] = {"# note", "README.md", "p/x.md", "p/secret", "secret/ok/f",
                          "a",      "b",         "d",      "txx"};
    for (size_t i = 0; i < G_N_ELEMENTS(excluded); i++)
        assert_true(jx_dockerignore_excludes(rules, excluded[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        assert_false(jx_dockerignore_excludes(rules, kept[i]));
    assert_null(jx_dockerignore_parse("a\n!\n", NULL));
}

static void a_port_has_one_holder(void **state)
{
    int port = g_random_int_range(20000, 60000);
    json_auto_t *binding = json_pack("{so}", "HostPort", json_sprintf("%d", port));
    json_auto_t *request =
        json_pack("{s{s{s[OO]}}}", "HostConfig", "PortBindings", "80/tcp", binding, binding);
    JxPorts *first = jx_ports_new(), *second = jx_ports_new();
    assert_int_equal(jx_ports_reserve(first, request, false), 0);
    assert_int_equal(jx_ports_reserve(second, request, false), port);
    jx_ports_release(first);
    assert_int_equal(jx_ports_reserve(second, request, false), 0);
    assert_int_equal(jx_ports_reserve(first, request, true), port);
    assert_string_equal(jx_json_string(binding, "HostPort"), "");
    jx_ports_free(first);
    jx_ports_free(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(assignments_are_taken_literally),
        cmocka_unit_test(assignments_before_a_fault_are_kept),
        cmocka_unit_test(commands_are_found_and_decoded),
        cmocka_unit_test(the_cut_of_the_output_changes_nothing),
        cmocka_unit_test(an_open_line_is_not_held_back),
        cmocka_unit_test(a_command_that_is_too_long_is_never_shown),
        cmocka_unit_test(shells_give_githubs_commands),
        cmocka_unit_test(command_lines_are_split_as_dotnet_does),
        cmocka_unit_test(dockerignore_follows_dockers_rules),
        cmocka_unit_test(a_port_has_one_holder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
