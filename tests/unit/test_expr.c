#include "unit.h"

#include "base/json.h"
#include "expr/template.h"

#include <string.h>

static const JxYamlRules rules = {.max_bytes = 1 << 20, .max_nodes = 1000};

static int make_scope(void **state)
{
    json_t *contexts = json_loads("{\"env\": {\"Key\": \"v\"}, \"big\": 9007199254740993,"
                                  " \"m\": {\"n\": 2, \"list\": [1, 2], \"map\": {\"a\": true}}}",
                                  0, NULL);
    *state = g_memdup2(&(JxExprScope){contexts, .success = true, .env_keeps_case = true},
                       sizeof(JxExprScope));
    return 0;
}

static int free_scope(void **state)
{
    json_decref(((JxExprScope *)*state)->contexts);
    g_free(*state);
    return 0;
}

/* Takes over both; an error is matched as a pattern. */
static void expect_outcome(const char *text, json_t *value, GError *error, const char *wanted)
{
    g_autofree char *got = value ? jx_json_dump(value, JSON_COMPACT | JSON_REAL_PRECISION(15))
                                 : g_strconcat("error: ", error->message, NULL);
    if (value ? !g_str_equal(got, wanted) : !g_pattern_match_simple(wanted, got))
        fail_msg("%.200s\n gave %s\n  not %s", text, got, wanted);
    json_decref(value);
    g_clear_error(&error);
}

static void expect(const JxExprScope *scope, const char *text, const char *wanted)
{
    GError *error = NULL;
    g_autoptr(JxExpr) expr = jx_expr_parse(text, strlen(text), NULL, &error);
    json_t *value = expr ? jx_expr_evaluate(expr, scope, &error) : NULL;
    expect_outcome(text, value, error, wanted);
}

static void operators_and_functions(void **state)
{
    static const char *const cases[][2] = {
        {"0 || '' || 'x' || fromJSON('')", "\"x\""},
        {"false || null", "null"},
        {"1 || 0 && 0", "1"},
        {"!0 == true", "true"},
        {"1 < 2 == 2 > 1", "true"},
        {"3 > 2 > 1", "false"},
        {"NaN != NaN", "true"},
        {"NaN >= NaN || NaN <= NaN", "false"},
        {"null >= null && '10' >= 9 && '10' <= '9'", "true"},
        {"m.list >= m.list && m.list != fromJSON('[1,2]')", "true"},
        {"endsWith('abÜ', 'Bü') && endsWith(123, 3) && endsWith('a', null)", "true"},
        {"endsWith(m.list, 'ray') || contains(m.map, 'a') || contains('Array', m.list)", "false"},
        {"m.list[1.9]", "2"},
        {"M.MAP.A", "true"},
        {"env.key || env.Key", "\"v\""},
        {"env.key", "null"},
        {"format('{0} {1} {2} {3}', 1e15, 0.00001, 0.1234567890123456789, big)",
         "\"1E+15 1E-05 0.123456789012346 9007199254740993\""},
        {"toJSON(-Infinity)", "\"-Infinity\""},
        {"case(true, 1, fromJSON(''), 2, 3)", "1"},
        {"fromJSON('[''a\"'', {b: ''c\\'''',},]')", "[\"a\\\"\",{\"b\":\"c'\"}]"},
        {"fromJSON('[1e2, 99999999999999999999]')", "[100.0,1e20]"},
        {"fromJSON('[1, /* it''s */ \"a//\tb\", // c\n]')", "[1,\"a//\\tb\"]"},
        {"fromJSON('{\"a\": 1} {\"a\": 2}').a", "1"},
        {"fromJSON('1.2.3')", "error: *not JSON*"},
        {"fromJSON('[hunter2]')", "error: *not JSON: invalid token on line 1"},
        {"fromJSON(' ')", "error: *empty string*"},
        {"format('{99999999999999999999}', 1)", "error: *no argument*"},
        {"hashFiles('x')", "error: *no workspace*"},
        {"a == \"x\"", "error: *single quotes"},
        {"'a'.b", "error: unexpected*"},
        {"starts_with(1, 2)", "error: *did you mean 'startsWith'?"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect(*state, cases[i][0], cases[i][1]);
}

static void limits_hold(void **state)
{
    g_autofree char *brackets = g_strnfill(20000, '(');
    expect(*state, brackets, "error: *limit of 50");
    g_autofree char *digits = g_strnfill(JX_EXPR_MAX_LENGTH + 1, '1');
    expect(*state, digits, "error: *limit of 21000*");
    g_autoptr(GString) growing = g_string_new("'x'");
    for (int i = 0; i < 20; i++)
        g_string_append_c(g_string_prepend(growing, "format('{0}{0}{0}{0}{0}{0}{0}{0}', "), ')');
    expect(*state, growing->str, "error: *more text than the limit*");
}

/* Appends a random formula with no more brackets than precedence needs, and gives its value. */
static int append_formula(GString *text, GRand *random, int level, int depth)
{
    static const char *const symbols[] = {" || ", "&&", " != ", "<="};
    if (level == G_N_ELEMENTS(symbols)) {
        int choice = g_rand_int_range(random, 0, depth ? 5 : 3), value = choice;
        g_string_append_c(text, "012!("[choice]);
        if (choice == 3)
            value = !append_formula(text, random, level, depth - 1);
        if (choice == 4) {
            value = append_formula(text, random, 0, depth - 1);
            g_string_append_c(text, ')');
        }
        return value;
    }
    int left = append_formula(text, random, level + 1, depth);
    while (g_rand_int_range(random, 0, 4) == 0) {
        g_string_append(text, symbols[level]);
        int right = append_formula(text, random, level + 1, depth);
        left =
            (int[]){left ? left : right, left ? right : left, left != right, left <= right}[level];
    }
    return left;
}

static void random_formulas_agree_with_c(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        int wanted = append_formula(text, random, 0, 3);
        g_autoptr(JxExpr) expr = jx_expr_parse(text->str, text->len, NULL, NULL);
        assert_non_null(expr);
        json_auto_t *value = jx_expr_evaluate(expr, *state, NULL);
        if (jx_expr_to_number(value) != wanted)
            fail_msg("%s is not %d", text->str, wanted);
    }
}

static void templates_expand(void **state)
{
    static const char *const cases[][2] = {
        {"${{ m.list }}", "[1,2]"},
        {"' ${{ m.n }}'", "\" 2\""},
        {"a${{ '}}' }}${{ m.none }}b}}", "\"a}}b}}\""},
        {"${{ '${{ m.n }}' }}", "\"${{ m.n }}\""},
        {"- 0\n- ${{ m.list }}\n- [3]", "[0,1,2,[3]]"},
        {"k${{ m.n }}: 3.10\n${{ insert }}: ${{ m.map }}", "{\"k2\":3.1,\"a\":true}"},
        {"a: |\n  x\n  y ${{ m.n + 1 }}", "error: f:3:13: unexpected '+'*"},
        {"a: b ${{ fromJSON('') }}", "error: f:1:6: fromJSON*"},
        {"a: b ${{ 'x }}", "error: f:1:6: *no closing*"},
        {"a: ${{ }}", "error: f:1:4: *no expression*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        g_autoptr(JxYamlFile) file = jx_yaml_parse(cases[i][0], "f", &rules, NULL);
        json_t *value = jx_template_expand(jx_yaml_root(file), *state, &error);
        expect_outcome(cases[i][0], value, error, cases[i][1]);
    }
}

static void conditions_imply_success(void **state)
{
    static const struct {
        const char *text;
        bool after_success, after_failure;
    } cases[] = {
        {"", true, false},
        {"False", false, false},
        {"m.n == 2", true, false},
        {"${{ NaN }}", false, false},
        {"${{ 'false' }}", true, false},
        {"contains('always()', 'w')", true, false},
        {"m.n && ALWAYS()", true, true},
        {"${{ !success() }}", false, true},
        {"${{ false }} && false", true, false},
        {"${{ failure() }} x", true, true},
    };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
        JxExprScope scope = *(JxExprScope *)*state;
        scope.failure = i % 2;
        scope.success = !scope.failure;
        g_autoptr(JxYamlFile) file = jx_yaml_parse(cases[i / 2].text, "f", &rules, NULL);
        bool truth;
        assert_true(jx_condition_test(jx_yaml_root(file), &scope, &truth, NULL));
        if (truth != (scope.success ? cases[i / 2].after_success : cases[i / 2].after_failure))
            fail_msg("'%s' with success() %d", cases[i / 2].text, scope.success);
    }
}

static void note_use(const JxContextUse *use, void *seen)
{
    g_autofree char *path = g_strjoinv("/", (char **)use->path);
    g_string_append_printf(seen, "%s@%d ", path,
                           jx_yaml_position_in(use->scalar, use->offset).column);
}

static void checks_list_paths_and_refuse_other_contexts(void **state)
{
    g_autoptr(JxYamlFile) file = jx_yaml_parse(
        "- ${{ a.b['c'][a.i].d || A.*.e }}\n- ${{ 1 && b }} ${{ always() }}", "f", &rules, NULL);
    g_autoptr(GString) seen = g_string_new(NULL);
    g_autoptr(JxProblems) problems = jx_problems_new();
    assert_false(
        jx_template_check(jx_yaml_root(file), &(JxTemplateCheck){"a", problems, note_use, seen}));
    assert_string_equal(seen->str, "a/b/c@7 a/i@16 A@26 ");
    g_autofree char *text = jx_problems_format(problems, JX_PROBLEM_ERROR);
    assert_true(g_pattern_match_simple("f:2:12: the context 'b' *\nf:2:21: always() *\n", text));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_and_functions),
        cmocka_unit_test(limits_hold),
        cmocka_unit_test(random_formulas_agree_with_c),
        cmocka_unit_test(templates_expand),
        cmocka_unit_test(conditions_imply_success),
        cmocka_unit_test(checks_list_paths_and_refuse_other_contexts),
    };
    return cmocka_run_group_tests(tests, make_scope, free_scope);
}
