#include "unit.h"

#include "base/json.h"
#include "yaml/problems.h"

#include <string.h>

static const JxYamlRules strict = {.max_bytes = 1 << 20, .max_nodes = 100000, .fold_keys = true};
static const JxYamlRules merging = {.max_bytes = 1 << 20, .max_nodes = 100000, .merge_keys = true};

/* The document as compact JSON, or the error. */
static void expect(const JxYamlRules *rules, const char *text, const char *wanted)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(JxYamlFile) file = jx_yaml_parse(text, "f", rules, &error);
    json_auto_t *value = file ? jx_yaml_to_json(jx_yaml_root(file)) : NULL;
    g_autofree char *got = file ? jx_json_dump(value, JSON_COMPACT | JSON_REAL_PRECISION(15))
                                : g_strdup(error->message);
    if (file ? !g_str_equal(got, wanted) : !g_pattern_match_simple(wanted, got))
        fail_msg("%.200s\n gave %s\n  not %s", text, got, wanted);
}

static void types_follow_the_core_schema(void **state)
{
    expect(&strict, "[on, yes, off, 2001-01-01, tRUE, 1_000, 0b1, 1e, -, ., 0x]",
           "[\"on\",\"yes\",\"off\",\"2001-01-01\",\"tRUE\",\"1_000\",\"0b1\",\"1e\",\"-\",\".\","
           "\"0x\"]");
    expect(&strict, "[true, True, FALSE, ~, Null, 3.10, 010, 0x1F, 0o17, 1e3, +5, .5, 1.]",
           "[true,true,false,null,null,3.1,10,31,15,1000,5,0.5,1]");
    expect(&strict, "['1', \"true\", !!str 2, !!int '3', ! 4, 9007199254740993, -.inf]",
           "[\"1\",\"true\",\"2\",3,\"4\",9007199254740993,\"-.inf\"]");
    expect(&strict, "# nothing\n", "null");
    expect(&strict, "a: |\r\n  x\r\n  y\r\nb:\r\n", "{\"a\":\"x\\ny\\n\",\"b\":null}");
}

static void faults_have_a_place(void **state)
{
    expect(&strict, "a: 1\nA: 2", "f:2:1: duplicate key 'A'; the first is on line 1");
    expect(&merging, "a: 1\nA: 2", "{\"a\":1,\"A\":2}");
    expect(&strict, "a: 1\n---\nb: 2", "f:2:1: a second YAML document*");
    expect(&strict, "a: [1\nb: 2", "f:2:2: not valid YAML*");
    expect(&strict, "é: 1\nb: \x01", "f:2:4: not valid YAML: control characters*");
    expect(&strict, "a: &x [*x]", "f:1:8: no anchor '&x'*");
    expect(&strict, "if: !cancelled()", "f:1:5: unknown tag*quotes");
    expect(&strict, "a: !!int x", "f:1:4: the tag asks for a number*");
    expect(&strict, "a: {{ b }}", "f:1:5: a key cannot be a map*");
    expect(&strict, "a: \"x\\0\"", "f:1:4: *NUL*");
}

static void merging_is_the_callers_choice(void **state)
{
    const char *text = "- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {<<: [*a, *b], x: 3}";
    expect(&merging, text, "[{\"x\":1,\"y\":1},{\"y\":2,\"z\":2},{\"y\":1,\"z\":2,\"x\":3}]");
    expect(&strict, "{<<: {a: 1}}", "{\"<<\":{\"a\":1}}");
    expect(&merging, "{'<<': 1}", "{\"<<\":1}");
    expect(&merging, "{<<: 1}", "f:1:6: '<<' merges a map*");
}

static void limits_count_what_aliases_stand_for(void **state)
{
    g_autoptr(GString) bomb = g_string_new("a0: &a0 [x, x]\n");
    g_autoptr(GString) tower = g_string_new("a0: &a0 x\n");
    for (int i = 1; i < 60; i++) {
        g_string_append_printf(bomb, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
        g_string_append_printf(tower, "a%d: &a%d [*a%d]\n", i, i, i - 1);
    }
    expect(&strict, bomb->str, "f:*limit of 100000 values*");
    expect(&strict, tower->str, "f:51:*limit of 50 levels");
    g_autofree char *brackets = g_strnfill(500000, '[');
    expect(&strict, brackets, "f:1:52: *limit of 50 levels");

    g_autofree char *word = g_strnfill(100000, 'x');
    g_string_printf(bomb, "- &a %s\n", word);
    for (int i = 0; i < 200; i++)
        g_string_append(bomb, "- *a\n");
    expect(&strict, bomb->str, "f:*bytes of text*");
}

static void large_and_small_maps_find_their_keys(void **state)
{
    for (int count = 1; count <= 10000; count *= 10) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int i = 0; i < count; i++)
            g_string_append_printf(text, "k%d: %d\n", i, i);
        g_autoptr(JxYamlFile) file = jx_yaml_parse(text->str, "f", &strict, NULL);
        for (int i = 0; i < count; i++) {
            g_autofree char *key = g_strdup_printf("k%d", i);
            assert_int_equal(jx_yaml_get(jx_yaml_root(file), key)->number, i);
            assert_int_equal(jx_yaml_key(jx_yaml_root(file), key)->at.line, i + 1);
        }
        assert_null(jx_yaml_get(jx_yaml_root(file), "K0"));
    }
}

/* Whatever the style and the words before it, the mark is found where it stands in the file. */
static void offsets_lead_back_to_the_source(void **state)
{
    static const struct {
        const char *open, *close, *own_word;
    } styles[] = {
        {"w ", "", "it's"},
        {"&x !!str '", "'", "it''s"},
        {"\"", "\"", "\\\"\\n\\x41\\u00e9"},
        {"|\n  w", "", "# \\"},
        {">- # note\n  w", "", "'a' \"b"},
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 1000; round++) {
        size_t style = round % G_N_ELEMENTS(styles);
        const char *words[] = {" x", " 日本", "  é", "\n  y", "\r\n\n   z", styles[style].own_word};
        g_autoptr(GString) text = g_string_new("é: 1\nkey: ");
        g_string_append(text, styles[style].open);
        for (int i = g_rand_int_range(random, 0, 12); i > 0; i--)
            g_string_append(text, words[g_rand_int_range(random, 0, G_N_ELEMENTS(words))]);
        g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
        g_string_append_printf(text, " MARK end%s\n", styles[style].close);

        g_autoptr(JxYamlFile) file = jx_yaml_parse(text->str, "f", &strict, NULL);
        const JxYaml *node = jx_yaml_get(jx_yaml_root(file), "key");
        JxPosition at = jx_yaml_position_in(node, strstr(node->text, "MARK") - node->text);
        assert_int_equal(at.line, g_strv_length(lines));
        assert_int_equal(at.column, g_utf8_strlen(lines[at.line - 1], -1) + 2);
    }
}

static void problems_are_sorted_and_bounded(void **state)
{
    g_autoptr(JxProblems) problems = jx_problems_new();
    jx_problems_add(problems, JX_PROBLEM_ERROR, (JxPosition){"f", 10, 1}, "late\x1b");
    jx_problems_add(problems, JX_PROBLEM_SCRIPT, (JxPosition){"f", 2, 3}, "script");
    for (int i = 0; i < JX_PROBLEMS_MOST_SHOWN + 5; i++)
        jx_problems_add(problems, JX_PROBLEM_WARNING, (JxPosition){"f", 2, 1}, "again");
    g_autofree char *text = jx_problems_format(problems, JX_PROBLEM_ERROR);
    assert_string_equal(text, "f:2:1: warning: again\nf:2:3: warning: script\nf:10:1: late \n"
                              "... and 5 more\n");
    assert_int_equal(jx_problems_count(problems, JX_PROBLEM_SCRIPT), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_follow_the_core_schema),
        cmocka_unit_test(faults_have_a_place),
        cmocka_unit_test(merging_is_the_callers_choice),
        cmocka_unit_test(limits_count_what_aliases_stand_for),
        cmocka_unit_test(large_and_small_maps_find_their_keys),
        cmocka_unit_test(offsets_lead_back_to_the_source),
        cmocka_unit_test(problems_are_sorted_and_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
