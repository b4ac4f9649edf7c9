#include "plan/matrix.h"

#include "unit.h"

#include <string.h>

/* JSON with single quotes. */
static json_t *parse(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    json_t *value = json_loads(quoted, JSON_DECODE_ANY, NULL);
    assert_non_null(value);
    return value;
}

static void assert_legs(const char *matrix_text, const char *expected_text)
{
    json_auto_t *matrix = parse(matrix_text), *expected = parse(expected_text);
    json_auto_t *legs = jx_matrix_expand(matrix, 256, NULL, NULL), *values = json_array();
    for (size_t i = 0; i < json_array_size(legs); i++)
        json_array_append(values, json_object_get(json_array_get(legs, i), "values"));
    g_autofree char *got = jx_json_dump(values, 0), *wanted = jx_json_dump(expected, 0);
    assert_string_equal(got, wanted);
}

static void assert_refused(const char *matrix_text, const char *words, const char *key, int index)
{
    json_auto_t *matrix = parse(matrix_text);
    g_autoptr(GError) error = NULL;
    JxMatrixFault fault;
    assert_null(jx_matrix_expand(matrix, 4, &fault, &error));
    assert_non_null(strstr(error->message, words));
    assert_int_equal(g_strcmp0(fault.key, key), 0);
    assert_int_equal(fault.index, index);
}

static void first_key_changes_slowest(void **state)
{
    assert_legs("{'b':[1,2],'a':['x','y']}",
                "[{'b':1,'a':'x'},{'b':1,'a':'y'},{'b':2,'a':'x'},{'b':2,'a':'y'}]");
}

static void exclude_matches_loosely_and_in_part(void **state)
{
    assert_legs("{'n':[1,2],'os':['Linux','mac'],'exclude':[{'n':'1','os':'LINUX'},{'n':2}]}",
                "[{'n':1,'os':'mac'}]");
    assert_legs("{'c':[{'v':1,'w':1},{'v':2,'w':1}],'exclude':[{'c':{'v':2}}]}",
                "[{'c':{'v':1,'w':1}}]");
}

static void include_extends_or_appends(void **state)
{
    assert_legs("{'m':['s','l'],'include':[{'cards':1},{'m':'l','cards':8},{'m':'xl'},"
                "{'m':'xl','cards':16}]}",
                "[{'m':'s','cards':1},{'m':'l','cards':8},{'m':'xl'},{'m':'xl','cards':16}]");
    assert_legs("{'include':[{'a':1},{'b':2}]}", "[{'a':1},{'b':2}]");
    assert_legs("{'a':[1,2],'exclude':[{'a':1}],'include':[{'a':1,'b':1}]}",
                "[{'a':2},{'a':1,'b':1}]");
}

static void names_have_the_leaves_but_no_extras(void **state)
{
    g_autofree char *long_text = g_strnfill(200, 'x');
    g_autofree char *text = g_strdup_printf(
        "{'a':[{'p':0.5,'q':[true]}],'include':[{'extra':1},{'a':'é%s'}]}", long_text);
    json_auto_t *matrix = parse(text), *legs = jx_matrix_expand(matrix, 4, NULL, NULL);
    g_autofree char *first = jx_matrix_leg_name("job", json_array_get(legs, 0));
    g_autofree char *second = jx_matrix_leg_name("job", json_array_get(legs, 1));
    assert_string_equal(first, "job (0.5, true)");
    assert_int_equal(g_utf8_strlen(second, -1), 100);
    assert_true(g_str_has_suffix(second, "xx..."));
}

static void faults_have_a_place(void **state)
{
    assert_refused("[]", "mapping", NULL, -1);
    assert_refused("{}", "no job", NULL, -1);
    assert_refused("{'a':1}", "must be a list", "a", -1);
    assert_refused("{'a':[]}", "no values", "a", -1);
    assert_refused("{'a':[1],'include':[{'b':1},{}]}", "at least one key", "include", 1);
    assert_refused("{'seed':[1],'exclude':[{'sead':1}]}", "did you mean 'seed'", "exclude", 0);
    assert_refused("{'a':[1,2,3],'b':[1,2]}", "6 jobs", NULL, -1);
    assert_refused("{'a':[1,2,3,4],'include':[{'a':5}]}", "more than 4", NULL, -1);
}

static void a_product_past_any_integer_is_refused(void **state)
{
    json_auto_t *matrix = parse("{'exclude':[{'k0':1}]}");
    for (int i = 0; i < 64; i++) {
        g_autofree char *key = g_strdup_printf("k%d", i);
        json_object_set_new(matrix, key, parse("[1,2]"));
    }
    g_autoptr(GError) error = NULL;
    assert_null(jx_matrix_expand(matrix, 256, NULL, &error));
    assert_non_null(strstr(error->message, "the limit is 256"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_key_changes_slowest),
        cmocka_unit_test(exclude_matches_loosely_and_in_part),
        cmocka_unit_test(include_extends_or_appends),
        cmocka_unit_test(names_have_the_leaves_but_no_extras),
        cmocka_unit_test(faults_have_a_place),
        cmocka_unit_test(a_product_past_any_integer_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
