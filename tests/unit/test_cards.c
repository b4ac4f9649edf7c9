#include "unit.h"

#include "base/files.h"
#include "base/tree.h"
#include "cards/lease.h"
#include "cards/placement.h"

#include <string.h>

/* Card N is at position N; the NUMA node alternates every `node_size` cards. */
static JxCards *machine(JxCardShape shape, int count, int node_size)
{
    JxCards *cards = g_new(JxCards, 1);
    *cards = (JxCards){.vendor = &jx_vendor_habana, .shape = shape, .aligned_sizes = 15};
    for (int i = 0; i < count; i++)
        jx_cards_add(cards, (JxCard){.index = i,
                                     .position = i,
                                     .numa_node = i / node_size % 2,
                                     .node = g_strdup("/dev/card")});
    return cards;
}

static JxCardSet place(const JxCards *cards, unsigned count, JxCardSet available)
{
    return jx_placement_best(cards, &(JxSelection){cards->vendor, count}, available);
}

static void values_of_the_option(void **state)
{
    JxAccel accel;
    assert_true(jx_accel_parse("rocm:12", &accel, NULL));
    assert_true(accel.vendor == &jx_vendor_rocm && accel.count == 12);
    assert_true(jx_accel_parse("habana", &accel, NULL) && accel.count == JX_ALL_CARDS);
    assert_true(jx_accel_parse("none", &accel, NULL) && !accel.vendor);
    const char *const bad[] = {"",          ":1",         "habana:", "habana:0",
                               "habana:-1", "habana:1,2", "none:1",  "habana:99999999999"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(jx_accel_parse(bad[i], &accel, NULL));
    g_autoptr(GError) error = NULL;
    jx_accel_parse("nvidea:1", &accel, &error);
    assert_non_null(strstr(error->message, "did you mean 'nvidia'"));
}

static void the_largest_block_stays_free(void **state)
{
    g_autoptr(JxCards) gaudi = machine(JX_SHAPE_ALIGNED, 8, 4);
    assert_int_equal(place(gaudi, 1, 0xbf), 0x80);
    assert_int_equal(place(gaudi, 2, 0xcf), 0xc0);
    assert_int_equal(place(gaudi, 2, 0x66), 0);
    assert_int_equal(place(gaudi, 4, 0x7e), 0);

    g_autoptr(JxCards) ring = machine(JX_SHAPE_ROW, 12, 12);
    assert_int_equal(place(ring, 3, 0xe7f), 0xe00);
    assert_int_equal(place(ring, 2, 0x555), 0);

    g_autoptr(JxCards) loose = machine(JX_SHAPE_ANY, 8, 1);
    assert_int_equal(place(loose, 3, 0xff), 0x15);
    assert_int_equal(place(loose, 3, 0xfe), 0x54);
    assert_int_equal(place(loose, 4, 0xfe), 0xaa);
    assert_int_equal(place(loose, 2, 0x81), 0x81);

    g_autoptr(JxCards) largest = machine(JX_SHAPE_ROW, JX_CARD_LIMIT, 32);
    assert_true(place(largest, 63, G_MAXUINT64) == G_MAXUINT64 >> 1);
}

static bool has_shape(JxCardSet set, JxCardShape shape)
{
    unsigned first = (unsigned)__builtin_ctzll(set), size = jx_card_count(set);
    bool row = set >> first == JX_CARD_BIT(size) - 1;
    return shape == JX_SHAPE_ANY ||
           (row && (shape == JX_SHAPE_ROW || (jx_card_count(size) == 1 && first % size == 0)));
}

static void a_group_is_found_whenever_there_is_one(void **state)
{
    for (JxCardShape shape = JX_SHAPE_ANY; shape <= JX_SHAPE_ALIGNED; shape++) {
        g_autoptr(JxCards) cards = machine(shape, 8, 2);
        for (JxCardSet available = 0; available < 256; available++) {
            bool possible[9] = {false};
            for (JxCardSet set = available; set; set = (set - 1) & available)
                possible[jx_card_count(set)] |= has_shape(set, shape);
            for (unsigned size = 1; size <= 8; size++) {
                JxCardSet set = place(cards, size, available);
                assert_int_equal(jx_card_count(set), possible[size] ? size : 0);
                assert_true(!set || (has_shape(set, shape) && !(set & ~available)));
            }
        }
    }
}

static void expect_selection(const char *text, bool inspected, const char *expected)
{
    g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
    json_auto_t *request = json_loads(json, 0, NULL);
    assert_non_null(request);
    g_auto(JxSelection) selection = {0};
    g_autofree char *encoded = jx_selection_of_request(request, inspected, &selection)
                                   ? jx_selection_encode(&selection)
                                   : g_strdup("none");
    assert_string_equal(encoded, expected);

    g_auto(JxSelection) decoded = {0};
    assert_int_equal(jx_selection_decode(encoded, &decoded), selection.vendor != NULL);
    g_autofree char *again = selection.vendor ? jx_selection_encode(&decoded) : g_strdup("none");
    assert_string_equal(again, expected);
}

static void cards_in_dockers_own_words(void **state)
{
    static const char *const cases[][2] = {
        {"{'HostConfig': {'Runtime': 'habana'}}", "habana:all"},
        {"{'Env': ['HABANA_VISIBLE_DEVICES=0,3'], 'HostConfig': {'Runtime': 'habana'}}",
         "habana=0,3"},
        {"{'Env': ['HABANA_VISIBLE_DEVICES=void'], 'HostConfig': {'Runtime': 'habana'}}", "none"},
        {"{'Env': ['HABANA_VISIBLE_DEVICES=all']}", "none"},
        {"{'HostConfig': {'DeviceRequests': [{'Count': -1}]}}", "nvidia:all"},
        {"{'HostConfig': {'Runtime': 'nvidia', 'DeviceRequests': [{'Count': 2}]}}", "nvidia:2"},
        {"{'HostConfig': {'DeviceRequests': [{'DeviceIDs': ['GPU-a', '3']}]}}", "nvidia=GPU-a,3"},
        {"{'HostConfig': {'DeviceRequests': [{'Driver': 'cdi', 'DeviceIDs': ['amd.com/gpu=1']}]}}",
         "rocm=1"},
        {"{'HostConfig': {'Devices': [{'PathOnHost': '/dev/neuron11'}]}}", "neuron=/dev/neuron11"},
        {"{'HostConfig': {'Devices': [{'PathOnHost': '/dev/dri'}]}}", "none"},
        {"{'HostConfig': {'Devices': [{'PathOnHost': '/dev/dri'}, {'PathOnHost': '/dev/kfd'}]}}",
         "rocm:all"},
        {"{'HostConfig': {'Devices': [{'PathOnHost': '/dev/nvidiactl'}]}}", "none"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_selection(cases[i][0], false, cases[i][1]);
    expect_selection(cases[0][0], true, "none");
}

typedef struct {
    JxLease *lease;
    bool waits, has_cards;
} Job;

static void on_waiting(const char *text, void *job)
{
    assert_non_null(strstr(text, "neuron:0,1 held by first"));
    ((Job *)job)->waits = true;
}

static void on_settled(const GError *error, void *job)
{
    assert_null(error);
    ((Job *)job)->has_cards = true;
}

static void start_job(Job *job, JxLeases *leases, const char *title, const char *accel)
{
    job->lease =
        jx_lease_start(leases, &(JxCardRequest){.accel = accel, .title = title, .wait_ms = -1},
                       &(JxLeaseEvents){.waiting = on_waiting, .settled = on_settled}, job);
}

static int make_two_cards(void **state)
{
    char *root = *state = g_dir_make_tmp(NULL, NULL);
    g_setenv("JOBEXEC_SYSROOT", root, TRUE);
    g_setenv("JOBEXEC_RUNTIME_DIR", root, TRUE);
    for (int i = 0; i < 2; i++) {
        g_autofree char *card =
            g_strdup_printf("%s%s/neuron%d", root, jx_vendor_neuron.evidence, i);
        assert_true(jx_make_folder(card, NULL));
    }
    return 0;
}

static int remove_cards(void **state)
{
    g_autofree char *root = *state;
    return !jx_remove_tree(root, NULL);
}

static void a_lease_needs_no_engine_and_ends_when_it_is_released(void **state)
{
    JxLeases *leases = jx_leases_new(NULL);
    Job none = {0}, first = {0}, second = {0};
    start_job(&none, leases, "none", "none");
    assert_null(none.lease);
    start_job(&first, leases, "first", "neuron:2");
    start_job(&second, leases, "second", "neuron:1");
    jx_loop_run_until(&first.has_cards);
    jx_loop_run_until(&second.waits);
    assert_false(second.has_cards);

    jx_lock_release(jx_lease_descriptor(first.lease));
    jx_loop_run_until(&second.has_cards);
    assert_string_equal(jx_lease_devices(second.lease)[0], "neuron:0");
    assert_null(jx_lease_devices(second.lease)[1]);
    jx_lease_free(first.lease);
    jx_lease_free(second.lease);
    jx_leases_free(leases);
}

static void scan_times_out(JxContainerQuery **slot, void *self, const JxCards *cards,
                           JxCardSet wanted, JxContainersScanned scanned, void *data)
{
    g_autoptr(GError) error = g_error_new_literal(JX_ERROR, JX_ERROR_TIMED_OUT, "no answer");
    scanned(NULL, error, data);
}

static void on_failed(const GError *error, void *done)
{
    assert_true(g_error_matches(error, JX_ERROR, JX_ERROR_UNREACHABLE));
    jx_set_flag(done);
}

static void a_silent_engine_is_not_a_wait_that_ran_out(void **state)
{
    JxContainerSource engine = {.scan = scan_times_out};
    JxLeases *leases = jx_leases_new(&engine);
    bool done = false;
    JxLease *lease = jx_lease_start(leases, &(JxCardRequest){.accel = "neuron", .wait_ms = -1},
                                    &(JxLeaseEvents){.settled = on_failed}, &done);
    jx_loop_run_until(&done);
    assert_int_equal(jx_lease_descriptor(lease), -1);
    jx_lease_free(lease);
    jx_leases_free(leases);
}

#define ON_TWO_CARDS(test) cmocka_unit_test_setup_teardown(test, make_two_cards, remove_cards)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_of_the_option),
        cmocka_unit_test(the_largest_block_stays_free),
        cmocka_unit_test(a_group_is_found_whenever_there_is_one),
        cmocka_unit_test(cards_in_dockers_own_words),
        ON_TWO_CARDS(a_lease_needs_no_engine_and_ends_when_it_is_released),
        ON_TWO_CARDS(a_silent_engine_is_not_a_wait_that_ran_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
