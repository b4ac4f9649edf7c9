#include "unit.h"

#include "queue_simulation.h"

typedef struct {
    JxCards *cards;
    GPtrArray *holders, *waiters;
    unsigned arrivals;
} Machine;

static int set_up(void **state)
{
    Machine machine = {new_machine(JX_SHAPE_ANY, 8), jx_holders_new(), jx_holders_new()};
    *state = g_memdup2(&machine, sizeof machine);
    return 0;
}

static int tear_down(void **state)
{
    g_autofree Machine *machine = *state;
    jx_cards_free(machine->cards);
    g_ptr_array_unref(machine->holders);
    g_ptr_array_unref(machine->waiters);
    return 0;
}

/* `terms` is a record's JSON, with ' for ". */
static JxHolder *enter(Machine *machine, unsigned count, const char *terms)
{
    g_autofree char *text = g_strdelimit(g_strdup(terms ? terms : "{}"), "'", '"');
    json_auto_t *record = json_loads(text, 0, NULL);
    assert_non_null(record);
    JxHolder *job = new_waiter(machine->arrivals++, count);
    job->terms = jx_terms_decode(record);
    g_ptr_array_add(machine->waiters, job);
    return job;
}

static JxHolder *arrive(Machine *machine, unsigned count, const char *terms)
{
    JxHolder *job = enter(machine, count, terms);
    serve(machine->cards, machine->holders, machine->waiters, false);
    return job;
}

static void end(Machine *machine, JxHolder *job)
{
    assert_true(g_ptr_array_remove(machine->holders, job));
    serve(machine->cards, machine->holders, machine->waiters, false);
}

/* 0 while it waits. */
static JxCardSet held(const Machine *machine, const JxHolder *job)
{
    bool holds = g_ptr_array_find(machine->holders, job, NULL);
    return holds ? jx_selection_cards(&job->selection, machine->cards) : 0;
}

static GArray *deal(Machine *machine)
{
    jx_queue_sort(machine->waiters, machine->holders);
    JxSupply supply = {machine->cards, machine->holders, jx_cards_working(machine->cards)};
    return jx_queue_deal(&supply, machine->waiters);
}

static void passing_ends_with_the_jobs_that_ran_before(void **state)
{
    Machine *machine = *state;
    JxHolder *early = arrive(machine, 1, NULL), *large = arrive(machine, 8, NULL);
    JxHolder *passer = arrive(machine, 2, NULL), *second = arrive(machine, 8, NULL);
    assert_true(held(machine, passer) && !held(machine, large));
    end(machine, early);
    JxHolder *late = arrive(machine, 1, NULL);
    assert_false(held(machine, late));
    end(machine, passer);
    assert_int_equal(held(machine, large), 0xff);
    end(machine, large);
    assert_true(held(machine, second) && !held(machine, late));
}

static void a_passer_counts_as_running_for_the_next_first_waiter(void **state)
{
    Machine *machine = *state;
    JxHolder *early = arrive(machine, 6, NULL), *first = arrive(machine, 4, NULL);
    arrive(machine, 8, NULL);
    assert_true(held(machine, arrive(machine, 1, NULL)));
    end(machine, early);
    end(machine, first);
    assert_true(held(machine, arrive(machine, 1, NULL)));
}

static void a_waiter_for_named_cards_shields_no_other_from_starving(void **state)
{
    Machine *machine = *state;
    arrive(machine, 1, NULL);
    JxHolder *early = arrive(machine, 1, NULL);
    enter(machine, 0, NULL)->selection = jx_selection_of_set(machine->cards, 0x01);
    JxHolder *large = arrive(machine, 7, NULL), *passer = arrive(machine, 1, NULL);
    end(machine, early);
    assert_false(held(machine, arrive(machine, 1, NULL)));
    end(machine, passer);
    assert_int_equal(held(machine, large), 0xfe);
}

static void children_take_turns_and_outlast_their_parent(void **state)
{
    Machine *machine = *state;
    JxHolder *parent = arrive(machine, 2, "{'key': 'p'}"), *large = arrive(machine, 8, NULL);
    const char *child = "{'parents': ['p'], 'among': 'nvidia=0,1'}";
    JxHolder *first = arrive(machine, 2, child), *second = arrive(machine, 1, child);
    assert_true(held(machine, first) == 0x03 && !held(machine, second));
    end(machine, first);
    end(machine, parent);
    assert_true(held(machine, second) == 0x01 && !held(machine, large));
}

static void a_pipeline_job_stays_on_its_cards(void **state)
{
    Machine *machine = *state;
    const char *container = "{'job': 'j', 'named': true}";
    arrive(machine, 3, NULL);
    JxCardSet server = held(machine, arrive(machine, 1, container));
    arrive(machine, 8, "{'priority': 100, 'overdue': true}");
    assert_int_equal(held(machine, arrive(machine, 1, container)), server);
    assert_true(held(machine, arrive(machine, 2, container)) & server);
    assert_false(held(machine, arrive(machine, 1, "{'job': 'k', 'named': true}")) & server);
    assert_false(held(machine, arrive(machine, 1, "{'job': 'j'}")) & server);
}

static void the_later_of_two_jobs_that_need_each_other_is_refused(void **state)
{
    Machine *machine = *state;
    const char *jobs[] = {"{'job': 'j', 'named': true}", "{'job': 'k', 'named': true}"};
    for (int i = 0; i < 4; i++)
        arrive(machine, i < 2 ? 1 : 8, jobs[i % 2]);
    enter(machine, 9, NULL);
    g_autoptr(GArray) turns = deal(machine);
    assert_int_equal(g_array_index(turns, JxTurn, 0).kind, JX_TURN_WAITS);
    assert_int_equal(g_array_index(turns, JxTurn, 1).kind, JX_TURN_DEADLOCKED);
    assert_int_equal(g_array_index(turns, JxTurn, 2).kind, JX_TURN_IMPOSSIBLE);
}

static void sharers_spread_out_and_keep_the_lowest_limit(void **state)
{
    Machine *machine = *state;
    arrive(machine, 6, NULL);
    assert_int_equal(held(machine, arrive(machine, 1, "{'share': 2}")), 0x40);
    assert_int_equal(held(machine, arrive(machine, 1, "{'share': 3}")), 0x80);
    assert_int_equal(held(machine, arrive(machine, 2, "{'share': 3}")), 0xc0);
    assert_int_equal(held(machine, arrive(machine, 1, "{'share': 2}")), 0);
    assert_int_equal(held(machine, arrive(machine, 1, "{'share': 3}")), 0x80);
}

static void the_oldest_hears_who_overtakes_it_and_then_goes_first(void **state)
{
    Machine *machine = *state;
    JxHolder *oldest = enter(machine, 8, "{'priority': -1}"), *urgent = enter(machine, 8, NULL);
    g_autoptr(GArray) turns = deal(machine);
    const JxTurn *turn = &g_array_index(turns, JxTurn, 0);
    assert_true(turn->waiter == urgent && turn->cards && turn->overtaken == oldest);
    oldest->terms.is_overdue = true;
    serve(machine->cards, machine->holders, machine->waiters, false);
    assert_true(held(machine, oldest));
}

/* Others keep coming for ever, so only the rule can make room for each waiter. */
static void no_card_is_overfull_and_nobody_starves(void **state)
{
    static const char *const kinds[] = {NULL, NULL, "{'share': 2}", "{'share': 3}"};
    static const unsigned sizes[] = {1, 1, 1, 1, 2, 4, 8};
    Machine *machine = *state;
    g_autoptr(GRand) chance = g_rand_new_with_seed(7);
    for (unsigned step = 0; step < 3000; step++) {
        machine->cards->shape = step / 1000;
        while (machine->waiters->len < 6)
            arrive(machine, sizes[g_rand_int_range(chance, 0, G_N_ELEMENTS(sizes))],
                   kinds[g_rand_int_range(chance, 0, G_N_ELEMENTS(kinds))]);
        for (JxCardSet card = 1; card < 0x100; card <<= 1) {
            unsigned users = 0, room = G_MAXUINT;
            for (guint i = 0; i < machine->holders->len; i++) {
                const JxHolder *job = machine->holders->pdata[i];
                users += (held(machine, job) & card) != 0;
                room = held(machine, job) & card ? MIN(room, MAX(job->terms.share, 1)) : room;
            }
            assert_true(users <= room);
        }
        const JxHolder *first = machine->waiters->pdata[0];
        assert_true(machine->arrivals - g_ascii_strtoull(first->entry, NULL, 10) < 300);
        end(machine,
            machine->holders->pdata[g_rand_int_range(chance, 0, (int)machine->holders->len)]);
    }
}

static void mixed_jobs_wait_less_than_in_strict_order(void **state)
{
    Waits rule = simulate(1, 1000, 0.45, false), strict = simulate(1, 1000, 0.45, true);
    assert_true(rule.mean * 2 < strict.mean && rule.of_large < strict.of_large * 1.25);
}

#define ON_EIGHT_CARDS(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EIGHT_CARDS(passing_ends_with_the_jobs_that_ran_before),
        ON_EIGHT_CARDS(a_passer_counts_as_running_for_the_next_first_waiter),
        ON_EIGHT_CARDS(a_waiter_for_named_cards_shields_no_other_from_starving),
        ON_EIGHT_CARDS(children_take_turns_and_outlast_their_parent),
        ON_EIGHT_CARDS(a_pipeline_job_stays_on_its_cards),
        ON_EIGHT_CARDS(the_later_of_two_jobs_that_need_each_other_is_refused),
        ON_EIGHT_CARDS(sharers_spread_out_and_keep_the_lowest_limit),
        ON_EIGHT_CARDS(the_oldest_hears_who_overtakes_it_and_then_goes_first),
        ON_EIGHT_CARDS(no_card_is_overfull_and_nobody_starves),
        cmocka_unit_test(mixed_jobs_wait_less_than_in_strict_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
