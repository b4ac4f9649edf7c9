#include "unit.h"

#include "args/args.h"

static const JxFlag own[] = {
    {"detach", 'd', NULL, ""},
    {"tty", 't', NULL, ""},
    {"env", 'e', "VALUE", ""},
    {"network", 0, "NAME", "", "net"},
    {"cluster", 0, "CONTEXT", "", .value_optional = true},
    {0},
};
static const JxFlag hidden = {"env", 'E', "VALUE", ""}, hostname = {"hostname", 'h', "NAME", ""};

static void describe(GString *text, const GArray *flags, const char *mark)
{
    for (guint i = 0; i < flags->len; i++) {
        const JxGivenFlag *given = &g_array_index(flags, JxGivenFlag, i);
        g_string_append_printf(text, "%s%s=%s ", mark, given->flag->name, given->value);
    }
}

static void assert_scans(const char *line, bool stops, const char *expected)
{
    JxSyntax syntax = {own, (const JxFlag *[]){&hidden, &hostname, NULL},
                       (const char *[]){"--link", NULL}, stops, true};
    g_auto(GStrv) words = NULL;
    assert_true(g_shell_parse_argv(line, NULL, &words, NULL));
    g_autoptr(GError) error = NULL;
    g_autoptr(JxArguments) arguments =
        jx_arguments_parse((const char *const *)words, &syntax, &error);
    g_autoptr(GString) text = g_string_new(error ? error->message : "");
    if (arguments) {
        describe(text, arguments->flags, "");
        describe(text, arguments->job_options, "job:");
        g_autofree char *operands = g_strjoinv(",", arguments->operands);
        g_string_append_printf(text, "[%s]%s", operands, arguments->wants_help ? " help" : "");
    }
    assert_string_equal(text->str, expected);
}

static void reads_dockers_spellings(void **state)
{
    assert_scans("-dt x", true, "detach=true tty=true [x]");
    assert_scans("-dteA=1 -e=B -e -d", true, "detach=true tty=true env=A=1 env=B env=-d []");
    assert_scans("-dt=false --tty=1", true, "detach=true tty=false tty=true []");
    assert_scans("--net host --network=none --env= -", true, "network=host network=none env= [-]");
    assert_scans("--cluster x", true, "cluster= [x]");
    assert_scans("--cluster=c -h name", true, "cluster=c job:hostname=name []");
}

static void knows_where_flags_end(void **state)
{
    assert_scans("x -d -- y", true, "[x,-d,--,y]");
    assert_scans("x -d -- -t", false, "detach=true [x,-t]");
    assert_scans("x --help", true, "[x,--help]");
    assert_scans("x --help --nonsense", false, "[x] help");
    assert_scans("-h", true, "[] help");
}

static void refuses_by_name_and_quotes_no_value(void **state)
{
    assert_scans("--netwrok=hunter2", true,
                 "unknown option '--netwrok'; did you mean '--network'?");
    assert_scans("--link db", true, "Docker's option '--link' is not supported");
    assert_scans("-network=x", true, "unknown option '-network'; did you mean '--network'?");
    assert_scans("-dx", true, "unknown option '-x'");
    assert_scans("-E x", true, "unknown option '-E'");
    assert_scans("-de", true, "--env needs a value: VALUE");
    assert_scans("--tty=maybe", true, "--tty: the value must be true or false");
}

static void finds_values(void **state)
{
    g_autoptr(JxArguments) arguments = jx_arguments_parse(
        (const char *[]){"-eA", "-d", "-eB", "-t", "-t=0", NULL}, &(JxSyntax){own}, NULL);
    g_autofree const char **values = jx_arguments_values(arguments, "env");
    assert_true(g_strv_equal(values, (const char *[]){"A", "B", NULL}));
    assert_string_equal(jx_arguments_value(arguments, "env"), "B");
    assert_null(jx_arguments_value(arguments, "network"));
    assert_true(jx_arguments_switch(arguments, "detach"));
    assert_false(jx_arguments_switch(arguments, "tty"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_dockers_spellings),
        cmocka_unit_test(knows_where_flags_end),
        cmocka_unit_test(refuses_by_name_and_quotes_no_value),
        cmocka_unit_test(finds_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
