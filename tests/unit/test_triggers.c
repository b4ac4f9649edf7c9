#include "unit.h"

#include "base/json.h"
#include "workflow/run/filter_pattern.h"
#include "workflow/run/filters.h"
#include "workflow/run/project.h"

static void patterns_follow_the_documented_rules(void **state)
{
    static const struct {
        const char *pattern, *name;
        bool matches;
    } cases[] = {
        {"main", "main", true},
        {"main", "main2", false},
        {"main", "Main", false},
        {"feature/*", "feature/a", true},
        {"feature/*", "feature/a/b", false},
        {"feature/**", "feature/a/b", true},
        {"*", "a/b", false},
        {"**", "a/b", true},
        {"**.py", "a/b/c.py", true},
        {"**/README.md", "README.md", true},
        {"**/README.md", "a/b/README.md", true},
        {"**/README.md", "aREADME.md", false},
        {"docs/**/*.md", "docs/a.md", true},
        {"*.jsx?", "page.js", true},
        {"*.jsx?", "page.jsx", true},
        {"*.jsx?", "page.jsy", false},
        {"v[12].[0-9]+.[0-9]+", "v1.10.1", true},
        {"v[12].[0-9]+.[0-9]+", "v3.0.0", false},
        {"v[0-9]+", "v", false},
        {"a\\*", "a*", true},
        {"a\\*", "ab", false},
        {"café?", "caf", true},
        {"*", "\xff", true},
        {"[", "[", true},
        {"", "", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (jx_pattern_matches(cases[i].pattern, cases[i].name) != cases[i].matches)
            fail_msg("'%s' against '%s'", cases[i].pattern, cases[i].name);
}

static void patterns_agree_with_regular_expressions(void **state)
{
    static const char *const pieces[][2] = {
        {"a", "a"},       {"b", "b"},     {"a?", "a?"},      {"b+", "b+"},        {"a/", "a/"},
        {"*a", "[^/]*a"}, {"**b", ".*b"}, {"**/", "(.*/)?"}, {"[a-b]+", "[ab]+"},
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    int matched = 0;
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) pattern = g_string_new(NULL), expression = g_string_new("^");
        g_autoptr(GString) name = g_string_new(NULL);
        for (int n = g_rand_int_range(random, 0, 5); n > 0; n--) {
            const char *const *piece = pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))];
            g_string_append(pattern, piece[0]);
            g_string_append(expression, piece[1]);
        }
        for (int n = g_rand_int_range(random, 0, 7); n > 0; n--)
            g_string_append_c(name, "ab/"[g_rand_int_range(random, 0, 3)]);
        bool expected =
            g_regex_match_simple(g_string_append_c(expression, '$')->str, name->str, 0, 0);
        if (jx_pattern_matches(pattern->str, name->str) != expected)
            fail_msg("'%s' against '%s'", pattern->str, name->str);
        matched += expected;
    }
    assert_in_range(matched, 100, 4900);
}

static void patterns_do_not_backtrack(void **state)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    for (int i = 0; i < 200; i++)
        g_string_append(pattern, "**a");
    g_autofree char *name = g_strnfill(4000, 'a');
    assert_true(jx_pattern_matches(pattern->str, name));
    assert_false(jx_pattern_matches(g_string_append_c(pattern, 'b')->str, name));
}

static bool push_starts(const char *filters, const char *ref, const char *changed)
{
    g_autofree char *text = g_strdup_printf(
        "on: {push: {%s}}\njobs: {a: {runs-on: any, steps: [run: exit]}}\n", filters);
    g_autoptr(JxProblems) problems = jx_problems_new();
    g_autoptr(JxWorkflow) workflow = jx_workflow_new(
        jx_yaml_parse(text, "ci.yml", &jx_workflow_yaml_rules, NULL), NULL, problems);
    assert_non_null(workflow);
    json_auto_t *github = json_pack("{s:s, s:s, s:s, s:s}", "event_name", "push", "ref_name",
                                    jx_ref_name(ref), "base_ref", "", "ref_type",
                                    g_str_has_prefix(ref, "refs/tags/") ? "tag" : "branch");
    g_auto(GStrv) changes = g_strsplit(changed, " ", 0);
    g_autofree char *why = NULL;
    return jx_filters_pass(workflow, github, (const char *const *)changes, &why);
}

static void filters_combine(void **state)
{
    const char *branch = "refs/heads/release/1", *tag = "refs/tags/v1";
    assert_true(push_starts("", tag, ""));
    assert_true(push_starts("branches: ['**', '!release/*', release/1]", branch, ""));
    assert_false(push_starts("branches: [release/1, '!release/*']", branch, ""));
    assert_false(push_starts("branches-ignore: release/**", branch, ""));
    assert_false(push_starts("branches: ['**']", tag, ""));
    assert_false(push_starts("tags-ignore: [v2]", branch, ""));
    assert_true(push_starts("tags: [v*], paths: [src/**]", tag, "README"));
    assert_false(push_starts("branches: ['**'], paths: [src/**]", branch, "README"));
    assert_true(push_starts("paths-ignore: [docs/**]", branch, "docs/a README"));
    assert_false(push_starts("paths-ignore: [docs/**]", branch, "docs/a docs/b"));
    assert_false(push_starts("paths-ignore: [docs/**]", branch, ""));
}

static void remotes_give_a_name_and_no_credentials(void **state)
{
    static const char *const urls[] = {
        "https://git.example/acme/widgets",
        "https://user:p@ss@git.example/acme/widgets.git/",
        "git@git.example:acme/widgets.git",
        "ssh://git@git.example:2222/group/acme/widgets.git",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++) {
        g_autofree char *server = NULL, *name = NULL;
        assert_true(jx_remote_parse(urls[i], &server, &name));
        assert_string_equal(server, "https://git.example");
        assert_string_equal(name, "acme/widgets");
    }
    assert_false(jx_remote_parse("/srv/acme/widgets.git", NULL, NULL));
    assert_false(jx_remote_parse("file:///srv/acme/widgets.git", NULL, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_follow_the_documented_rules),
        cmocka_unit_test(patterns_agree_with_regular_expressions),
        cmocka_unit_test(patterns_do_not_backtrack),
        cmocka_unit_test(filters_combine),
        cmocka_unit_test(remotes_give_a_name_and_no_credentials),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
