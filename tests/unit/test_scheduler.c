#include "plan/scheduler.h"

#include "plan/matrix.h"
#include "unit.h"

#include <string.h>

typedef struct {
    JxNode *root;
    JxScheduler *scheduler;
    GString *trace;     /* "+a" a start, "-a" a stop, "!a" a forced one, ">a" a proceed */
    GPtrArray *running; /* of JxNode */
} Bench;

static bool condition(JxNode *node, JxAncestry ancestry, bool *holds, void *data, GError **error)
{
    const char *text = node->condition;
    *holds = g_str_equal(text, "always") || (g_str_equal(text, "failure") && ancestry.failure) ||
             (g_str_equal(text, "cancelled") && ancestry.cancelled);
    return !g_str_equal(text, "broken") || jx_fail(error, JX_ERROR_INVALID, "a broken condition");
}

static JxNode *add(JxNode *group, const char *key, const char *needs, const char *when)
{
    JxNode *node = jx_node_add(group, key);
    node->condition = g_strdup(when);
    for (; needs && *needs; needs++)
        jx_node_need(node, jx_node_find(group, (char[]){*needs, '\0'}));
    return node;
}

static void add_legs(JxNode *node, int count)
{
    json_auto_t *matrix = json_pack("{s[]}", "n");
    for (int i = 0; i < count; i++)
        jx_json_append(matrix, "n", json_integer(i));
    json_auto_t *legs = jx_matrix_expand(matrix, 1000, NULL, NULL);
    jx_node_add_legs(node, legs);
}

/* "calls" gets two legs only now, and each of them a graph of its own. */
static bool prepare(JxNode *node, void *data, GError **error)
{
    if (g_str_equal(node->key, "calls"))
        add_legs(node, 2);
    if (node->matrix && g_str_equal(node->parent->key, "calls")) {
        add(node, "x", NULL, NULL);
        add(node, "y", "x", "always");
    }
    return true;
}

static void trace(Bench *bench, char sign, const JxNode *job)
{
    g_string_append_printf(bench->trace, "%s%c%s", bench->trace->len ? " " : "", sign, job->id);
}

static bool keep(JxNode *job, void *data)
{
    return false;
}

static void start(JxNode *job, void *data)
{
    trace(data, '+', job);
    g_ptr_array_add(((Bench *)data)->running, job);
}

static void stop(JxNode *job, bool force, void *data)
{
    trace(data, force ? '!' : '-', job);
}

static void proceed(JxNode *job, void *data)
{
    trace(data, '>', job);
}

static void ended(JxNode *node, void *data)
{
    if (!node->parent)
        trace(data, '.', node);
}

static Bench *bench_new(guint limit)
{
    static const JxRules rules = {.condition = condition, .prepare = prepare};
    static const JxSchedulerEvents events = {keep, start, stop, proceed, ended};
    Bench *bench = g_new(Bench, 1);
    *bench = (Bench){jx_graph_new(), NULL, g_string_new(NULL), g_ptr_array_new()};
    bench->scheduler = jx_scheduler_new(bench->root, limit, &rules, NULL, &events, bench);
    jx_scheduler_begin(bench->scheduler);
    return bench;
}

static void bench_free(Bench *bench)
{
    jx_scheduler_free(bench->scheduler);
    jx_graph_free(bench->root);
    g_string_free(bench->trace, TRUE);
    g_ptr_array_unref(bench->running);
    g_free(bench);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bench, bench_free)

static void expect(Bench *bench, const char *events)
{
    jx_scheduler_advance(bench->scheduler);
    assert_string_equal(bench->trace->str, events);
    g_string_truncate(bench->trace, 0);
}

static JxNode *node_at(const Bench *bench, const char *id)
{
    g_auto(GStrv) keys = g_strsplit(id, "/", -1);
    JxNode *node = bench->root;
    for (char **key = keys; *key; key++)
        node = jx_node_find(node, *key);
    return node;
}

static void finish(Bench *bench, const char *id, JxResult result, const char *events)
{
    jx_scheduler_finish(bench->scheduler, node_at(bench, id), result, NULL);
    expect(bench, events);
}

static void a_job_waits_for_its_own_needs_alone(void **state)
{
    g_autoptr(Bench) bench = bench_new(0);
    add(bench->root, "a", NULL, NULL);
    add(bench->root, "b", NULL, NULL);
    add(bench->root, "c", "a", NULL);
    add(bench->root, "d", "bc", NULL);
    expect(bench, "+a +b");
    finish(bench, "a", JX_RESULT_SUCCESS, "+c");
    finish(bench, "c", JX_RESULT_SUCCESS, "");
    finish(bench, "b", JX_RESULT_SUCCESS, "+d");
    finish(bench, "d", JX_RESULT_SUCCESS, ".");
    assert_int_equal(bench->root->result, JX_RESULT_SUCCESS);
}

static void status_looks_at_every_ancestor(void **state)
{
    g_autoptr(Bench) bench = bench_new(0);
    add(bench->root, "a", NULL, NULL);
    add(bench->root, "b", "a", "always");
    JxNode *plain = add(bench->root, "c", "b", NULL);
    add(bench->root, "d", "c", "failure");
    JxNode *unmet = add(bench->root, "e", "b", "cancelled");
    expect(bench, "+a");
    finish(bench, "a", JX_RESULT_FAILURE, "+b");
    finish(bench, "b", JX_RESULT_SUCCESS, "+d");
    assert_string_equal(plain->reason, "it depends on 'a', which failed");
    assert_string_equal(
        unmet->reason,
        "it depends on 'a', which failed, and its condition does not overrule that: cancelled");
}

static void a_skip_is_neither_success_nor_failure(void **state)
{
    g_autoptr(Bench) bench = bench_new(0);
    add(bench->root, "a", NULL, "never");
    add(bench->root, "b", "a", "always");
    JxNode *plain = add(bench->root, "c", "b", NULL);
    add(bench->root, "d", "a", "failure");
    expect(bench, "+b");
    finish(bench, "b", JX_RESULT_SUCCESS, ".");
    assert_string_equal(plain->reason, "it depends on 'a', which was skipped");
    assert_int_equal(bench->root->result, JX_RESULT_SUCCESS);
}

static void an_error_in_a_condition_fails_the_job(void **state)
{
    g_autoptr(Bench) bench = bench_new(0);
    add_legs(add(bench->root, "a", NULL, "broken"), 2);
    expect(bench, ".");
    assert_string_equal(node_at(bench, "a/2")->reason, "a broken condition");
    assert_int_equal(bench->root->result, JX_RESULT_FAILURE);
}

static void fail_fast_spares_an_allowed_failure(void **state)
{
    g_autoptr(Bench) bench = bench_new(0);
    JxNode *matrix = add(bench->root, "m", NULL, NULL);
    add_legs(matrix, 5);
    matrix->fail_fast = true;
    matrix->max_parallel = 2;
    node_at(bench, "m/1")->continue_on_error = true;
    add(bench->root, "other", NULL, NULL);
    expect(bench, "+m/1 +m/2 +other");
    finish(bench, "m/1", JX_RESULT_FAILURE, "+m/3");
    finish(bench, "m/2", JX_RESULT_FAILURE, "-m/3");
    finish(bench, "m/3", JX_RESULT_CANCELLED, "");
    assert_int_equal(node_at(bench, "m/5")->result, JX_RESULT_CANCELLED);
    assert_string_equal(node_at(bench, "m/3")->reason, "fail-fast: 'm/2' failed");
    assert_int_equal(matrix->result, JX_RESULT_FAILURE);
}

static void legs_share_their_outputs(void **state)
{
    g_autoptr(Bench) bench = bench_new(0);
    add_legs(add(bench->root, "m", NULL, NULL), 2);
    JxNode *after = add(bench->root, "z", "m", NULL);
    expect(bench, "+m/1 +m/2");
    node_at(bench, "m/2")->outputs = json_pack("{ssss}", "a", "early", "b", "early");
    node_at(bench, "m/1")->outputs = json_pack("{ssss}", "a", "", "b", "late");
    finish(bench, "m/2", JX_RESULT_SUCCESS, "");
    finish(bench, "m/1", JX_RESULT_SUCCESS, "+z");
    json_auto_t *needs = jx_nodes_context(after->needs);
    assert_string_equal(jx_json_string(needs, "m.outputs.a"), "early");
    assert_string_equal(jx_json_string(needs, "m.outputs.b"), "late");
}

static void a_heavy_job_holds_up_no_light_one(void **state)
{
    g_autoptr(Bench) bench = bench_new(0);
    const guint weights[] = {3, 4, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(weights); i++) {
        JxNode *node = add(bench->root, (char[]){(char)('a' + i), '\0'}, NULL, NULL);
        node->quota = jx_scheduler_quota(bench->scheduler, "cards", 4);
        node->weight = weights[i];
    }
    expect(bench, "+a +c");
    finish(bench, "a", JX_RESULT_SUCCESS, "");
    finish(bench, "c", JX_RESULT_SUCCESS, "+b");
}

static void a_higher_priority_goes_first_but_behind_started_jobs(void **state)
{
    g_autoptr(Bench) bench = bench_new(1);
    JxNode *started = add(bench->root, "a", NULL, NULL);
    add(bench->root, "b", NULL, NULL);
    add(bench->root, "c", NULL, NULL);
    add(bench->root, "d", "b", NULL)->priority = 1;
    expect(bench, "+a");
    jx_scheduler_release_place(bench->scheduler, started, true);
    expect(bench, "+b");
    jx_scheduler_request_place(bench->scheduler, started);
    finish(bench, "b", JX_RESULT_SUCCESS, ">a");
    finish(bench, "a", JX_RESULT_SUCCESS, "+d");
    finish(bench, "d", JX_RESULT_SUCCESS, "+c");
}

static void a_waiting_job_lends_its_place(void **state)
{
    g_autoptr(Bench) bench = bench_new(1);
    JxNode *waiter = add(bench->root, "a", NULL, NULL);
    waiter->quota = jx_scheduler_quota(bench->scheduler, "cards", 1);
    add(bench->root, "b", NULL, NULL)->quota = waiter->quota;
    add(bench->root, "c", NULL, NULL);
    add(bench->root, "d", NULL, NULL);
    expect(bench, "+a");
    jx_scheduler_release_place(bench->scheduler, waiter, true);
    expect(bench, "+c");
    jx_scheduler_request_place(bench->scheduler, waiter);
    expect(bench, "");
    finish(bench, "c", JX_RESULT_SUCCESS, ">a");
    jx_scheduler_release_place(bench->scheduler, waiter, false);
    expect(bench, "+b");
}

static void always_outlasts_a_cancel_but_not_force(void **state)
{
    g_autoptr(Bench) bench = bench_new(2);
    add(bench->root, "a", NULL, NULL);
    add(bench->root, "b", NULL, "always");
    JxNode *queued = add(bench->root, "c", NULL, NULL);
    JxNode *pending = add(bench->root, "d", "a", NULL);
    add(bench->root, "e", "a", "cancelled");
    JxNode *last = add(bench->root, "f", "e", "always");
    expect(bench, "+a +b");
    jx_scheduler_cancel(bench->scheduler, bench->root, false, "why");
    expect(bench, "-a");
    finish(bench, "a", JX_RESULT_CANCELLED, "+e");
    jx_scheduler_cancel(bench->scheduler, bench->root, true, "now");
    expect(bench, "!b !e");
    finish(bench, "b", JX_RESULT_CANCELLED, "");
    finish(bench, "e", JX_RESULT_CANCELLED, ".");
    assert_int_equal(queued->result, JX_RESULT_CANCELLED);
    assert_int_equal(pending->result, JX_RESULT_SKIPPED);
    assert_string_equal(last->reason, "why");
    assert_int_equal(bench->root->result, JX_RESULT_CANCELLED);
}

static void calls_expand_late_and_cancel_alone(void **state)
{
    g_autoptr(Bench) bench = bench_new(0);
    add(bench->root, "a", NULL, NULL);
    JxNode *calls = add(bench->root, "calls", "a", NULL);
    expect(bench, "+a");
    finish(bench, "a", JX_RESULT_SUCCESS, "+calls/1/x +calls/2/x");
    jx_scheduler_cancel(bench->scheduler, node_at(bench, "calls/2"), false, "why");
    expect(bench, "-calls/2/x");
    finish(bench, "calls/2/x", JX_RESULT_CANCELLED, "+calls/2/y");
    finish(bench, "calls/2/y", JX_RESULT_SUCCESS, "");
    finish(bench, "calls/1/x", JX_RESULT_SUCCESS, "+calls/1/y");
    finish(bench, "calls/1/y", JX_RESULT_SUCCESS, ".");
    assert_int_equal(calls->result, JX_RESULT_CANCELLED);
}

static void selection_keeps_the_needs(void **state)
{
    g_autoptr(Bench) bench = bench_new(0);
    add_legs(add(bench->root, "a", NULL, NULL), 2);
    add_legs(add(bench->root, "b", "a", NULL), 2);
    add(bench->root, "later", "a", NULL);
    g_autoptr(GError) error = NULL;
    assert_false(jx_graph_select(bench->root, (const char *[]){"latr", NULL}, &error));
    assert_non_null(strstr(error->message, "did you mean 'later'"));
    assert_true(jx_graph_select(bench->root, (const char *[]){"b/2", NULL}, NULL));
    expect(bench, "+a/1 +a/2");
    finish(bench, "a/1", JX_RESULT_SUCCESS, "");
    finish(bench, "a/2", JX_RESULT_SUCCESS, "+b/2");
    finish(bench, "b/2", JX_RESULT_SUCCESS, ".");
}

static void a_long_chain_needs_no_stack(void **state)
{
    g_autoptr(Bench) bench = bench_new(0);
    JxNode *first = add(bench->root, "first", NULL, NULL), *last = first, *found;
    for (int i = 0; i < 100000; i++) {
        g_autofree char *key = g_strdup_printf("j%d", i);
        JxNode *node = jx_node_add(bench->root, key);
        jx_node_need(last, node);
        last = node;
    }
    assert_null(jx_graph_find_cycle(bench->root, &found));
    expect(bench, "+j99999");
    finish(bench, "j99999", JX_RESULT_FAILURE, ".");
    assert_string_equal(first->reason, "it depends on 'j99999', which failed");

    jx_node_need(last, node_at(bench, "j99998"));
    g_autofree char *cycle = jx_graph_find_cycle(bench->root, &found);
    assert_string_equal(cycle, "j99998 -> j99999 -> j99998");
}

static void grow_randomly(Bench *bench, GRand *random)
{
    static const char *const conditions[] = {NULL, NULL, NULL, "always", "failure", "cancelled"};
    for (int i = 0; i < 20; i++) {
        const char *when = conditions[g_rand_int_range(random, 0, G_N_ELEMENTS(conditions))];
        JxNode *node = add(bench->root, (char[]){(char)('a' + i), '\0'}, NULL, when);
        for (int count = i ? g_rand_int_range(random, 0, 3) : 0; count > 0; count--)
            jx_node_need(node, bench->root->children->pdata[g_rand_int_range(random, 0, i)]);
        node->weight = g_rand_int_range(random, 1, 5);
        node->quota = jx_scheduler_quota(bench->scheduler, "cards", 6);
        node->fail_fast = g_rand_boolean(random);
        node->max_parallel = g_rand_int_range(random, 0, 3);
        if (g_rand_boolean(random))
            add_legs(node, 3);
    }
}

static void assert_within_limits(const Bench *bench, guint limit)
{
    guint weight = 0;
    for (guint i = 0; i < bench->running->len; i++) {
        const JxNode *job = bench->running->pdata[i];
        const GPtrArray *needs = jx_node_declared(job)->needs;
        weight += job->weight;
        for (guint n = 0; needs && n < needs->len; n++) {
            const JxNode *need = needs->pdata[n];
            assert_true(jx_node_declared(job)->condition || need->result == JX_RESULT_SUCCESS);
        }
    }
    assert_in_range(bench->running->len, 1, limit);
    assert_in_range(weight, 1, 6);
}

static void random_runs_keep_the_limits_and_end(void **state)
{
    for (guint seed = 0; seed < 300; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        guint limit = 1 + seed % 4;
        g_autoptr(Bench) bench = bench_new(limit);
        grow_randomly(bench, random);
        for (jx_scheduler_advance(bench->scheduler); !g_str_has_suffix(bench->trace->str, ".");
             jx_scheduler_advance(bench->scheduler)) {
            assert_within_limits(bench, limit);
            int dice = g_rand_int_range(random, 0, 100);
            if (dice < 3)
                jx_scheduler_cancel(bench->scheduler, bench->root, dice == 0, "why");
            JxNode *job = g_ptr_array_remove_index(bench->running, dice % bench->running->len);
            jx_scheduler_finish(bench->scheduler, job,
                                dice > 90 ? JX_RESULT_FAILURE : JX_RESULT_SUCCESS, NULL);
        }
        assert_int_equal(bench->running->len, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_waits_for_its_own_needs_alone),
        cmocka_unit_test(status_looks_at_every_ancestor),
        cmocka_unit_test(a_skip_is_neither_success_nor_failure),
        cmocka_unit_test(an_error_in_a_condition_fails_the_job),
        cmocka_unit_test(fail_fast_spares_an_allowed_failure),
        cmocka_unit_test(legs_share_their_outputs),
        cmocka_unit_test(a_heavy_job_holds_up_no_light_one),
        cmocka_unit_test(a_higher_priority_goes_first_but_behind_started_jobs),
        cmocka_unit_test(a_waiting_job_lends_its_place),
        cmocka_unit_test(always_outlasts_a_cancel_but_not_force),
        cmocka_unit_test(calls_expand_late_and_cancel_alone),
        cmocka_unit_test(selection_keeps_the_needs),
        cmocka_unit_test(a_long_chain_needs_no_stack),
        cmocka_unit_test(random_runs_keep_the_limits_and_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
