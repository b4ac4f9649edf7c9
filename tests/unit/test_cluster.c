#include "unit.h"

#include "http/websocket.h"
#include "kube/log_cursor.h"
#include "session/resumable.h"
#include "session/supervisor.h"
#include "target/kube/pod_status.h"

#include <string.h>

#define MICROSECONDS_AT_START (G_GINT64_CONSTANT(1700000000) * G_USEC_PER_SEC)

/* An entry of a node's log file. A long line is several, and only its last ends with a newline. */
typedef struct {
    gint64 time; /* in microseconds */
    char text[64];
} Entry;

/* Times stand still, leap, and step back as they do between stdout and stderr. */
static GArray *make_log(GRand *random, GString *output)
{
    static const gint64 steps[] = {0, 0, 0, 1, 1, -1, -300000, 400000, 400000, 2500000};
    GArray *log = g_array_new(FALSE, FALSE, sizeof(Entry));
    gint64 clock = MICROSECONDS_AT_START;
    for (int i = 0; i < 300; i++) {
        gint64 step = steps[g_rand_int_range(random, 0, G_N_ELEMENTS(steps))];
        clock += MAX(step, 0);
        Entry entry = {.time = clock + MIN(step, 0)};
        g_snprintf(entry.text, sizeof entry.text, "line %d%s", i % 7,
                   g_rand_int_range(random, 0, 4) ? "\n" : " goes on ");
        g_array_append_val(log, entry);
        g_string_append(output, entry.text);
    }
    return log;
}

/* As the kubelet serves the first `count` entries. */
static GString *serve(const GArray *log, guint count, const char *since_text)
{
    g_autoptr(GDateTime) since = since_text ? g_date_time_new_from_iso8601(since_text, NULL) : NULL;
    GString *stream = g_string_new(NULL);
    bool at_line_start = true;
    for (guint i = 0; i < count; i++) {
        const Entry *entry = &g_array_index(log, Entry, i);
        if (!since || entry->time >= g_date_time_to_unix(since) * G_USEC_PER_SEC) {
            g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(entry->time / G_USEC_PER_SEC);
            g_autofree char *second = g_date_time_format(time, "%FT%T");
            if (at_line_start)
                g_string_append_printf(stream, "%s.%06d000Z ", second,
                                       (int)(entry->time % G_USEC_PER_SEC));
            g_string_append(stream, entry->text);
        }
        at_line_start = g_str_has_suffix(entry->text, "\n");
    }
    return stream;
}

static void a_log_survives_cuts_at_any_byte(void **state)
{
    for (guint32 seed = 0; seed < 200; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) written = g_string_new(NULL);
        g_autoptr(GArray) log = make_log(random, written);
        g_autoptr(JxLogCursor) cursor = jx_log_cursor_new();
        g_autoptr(GString) output = g_string_new(NULL);
        for (guint count = 0; count < log->len;) {
            count += g_rand_int_range(random, 0, 12);
            count = MIN(count, log->len);
            g_autofree char *since = jx_log_cursor_restart(cursor);
            g_autoptr(GString) stream = serve(log, count, since);
            size_t cut = g_rand_int_range(random, 0, (gint32)stream->len + 1);
            jx_log_cursor_feed(cursor, stream->str, count == log->len ? stream->len : cut, output);
        }
        assert_string_equal(output->str, written->str);
        assert_false(jx_log_cursor_lost_place(cursor));
        assert_null(jx_log_cursor_node_error(cursor));
    }
}

static void feed_anew(JxLogCursor *cursor, const char *stream, GString *output)
{
    g_free(jx_log_cursor_restart(cursor));
    jx_log_cursor_feed(cursor, stream, strlen(stream), output);
}

static void a_nodes_own_words_and_losses_are_noticed(void **state)
{
    g_autoptr(JxLogCursor) cursor = jx_log_cursor_new();
    g_autoptr(GString) output = g_string_new(NULL);
    feed_anew(cursor, "2025-01-31T22:00:00.5+08:00 one\nfailed to create watcher", output);
    assert_string_equal(jx_log_cursor_node_error(cursor), "failed to create watcher");
    g_autofree char *since = jx_log_cursor_restart(cursor);
    assert_string_equal(since, "2025-01-31T13:59:59Z");
    feed_anew(cursor, "2025-01-31T14:00:09Z after the rotation\n", output);
    assert_true(jx_log_cursor_lost_place(cursor));
    assert_string_equal(output->str, "one\nafter the rotation\n");
}

#define STATE(state) \
    "'containerStatuses': [{'name': 'sidecar'}, {'name': 'job', 'state': {" state "}}]"
#define WAITING(reason, message) \
    STATE("'waiting': {'reason': '" reason "', 'message': '" message "'}")
#define UNPLACED(message) "'conditions': [{'type': 'PodScheduled', 'message': '" message "'}]"

static JxPodStatus judge(const char *status, bool gone)
{
    g_autofree char *text = g_strdup_printf(
        "{'spec': {'containers': [{'name': 'job', 'image': 'app'}]}, 'status': {%s}}", status);
    json_auto_t *pod = json_loads(g_strdelimit(text, "'", '"'), 0, NULL);
    assert_non_null(pod);
    return jx_pod_status(pod, gone);
}

static void ends_are_named(void **state)
{
    static const struct {
        const char *status, *words;
        int code;
        bool gone;
    } cases[] = {
        {STATE("'terminated': {'exitCode': 0}"), NULL, 0},
        {STATE("'terminated': {'exitCode': 0}"), "deleted", 125, true},
        {STATE("'terminated': {}"), "unknown", 125},
        {STATE("'terminated': {'exitCode': 137, 'reason': 'ContainerStatusUnknown'}"), "unknown",
         125},
        {STATE("'running': {}"), "deleted", 125, true},
        {"'reason': 'Evicted', 'message': 'low on disk', " STATE("'terminated': {'exitCode': 137}"),
         "evicted (Evicted): low on disk", 137},
        {"'phase': 'Failed', 'reason': 'UnexpectedAdmissionError'", "UnexpectedAdmissionError",
         125},
        {WAITING("ErrImagePull", "pull access denied"), "access denied", 125},
        {WAITING("ImagePullBackOff", "app:latest: not found"), "not found", 125},
        {WAITING("CreateContainerConfigError", "image will run as root"), "as root", 125},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(JxPodStatus) status = judge(cases[i].status, cases[i].gone);
        assert_int_equal(status.stage, JX_POD_ENDED);
        assert_int_equal(status.exit_code, cases[i].code);
        assert_true(cases[i].words ? strstr(status.reason, cases[i].words) != NULL
                                   : !status.reason);
    }
}

#define SHORT_OF(cause, preemption)            \
    UNPLACED("0/2 nodes are available: " cause \
             ". preemption: 0/2 nodes are available: " preemption ".")
#define NO_HELP " Preemption is not helpful for scheduling"

static void what_may_pass_is_waited_for(void **state)
{
    static const struct {
        const char *status;
        JxPodFit fit;
    } cases[] = {
        {WAITING("ErrImagePull", "pull QPS exceeded")},
        {WAITING("CreateContainerConfigError", "secret \\\"jobexec-01\\\" not found")},
        {UNPLACED("0/2 nodes are available: 2 Insufficient habana.ai/gaudi.")},
        {SHORT_OF("1 Insufficient cpu, 1 node(s) were unschedulable", "2" NO_HELP)},
        {SHORT_OF("2 Insufficient habana.ai/gaudi",
                  "2 No preemption victims found for incoming pod"),
         JX_FIT_WHEN_FREE},
        {SHORT_OF("2 Insufficient habana.ai/gaudi",
                  "1 No preemption victims found for incoming pod, 1" NO_HELP),
         JX_FIT_WHEN_FREE},
        /* The busy node has a pod of lower priority, but to end it would not be enough. */
        {SHORT_OF("2 Insufficient habana.ai/gaudi", "1 Insufficient habana.ai/gaudi, 1" NO_HELP),
         JX_FIT_WHEN_FREE},
        {SHORT_OF("2 Insufficient habana.ai/gaudi", "2" NO_HELP), JX_FIT_NOWHERE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(JxPodStatus) status = judge(cases[i].status, false);
        assert_true(status.stage < JX_POD_RUNNING);
        assert_int_equal(status.fit, cases[i].fit);
    }
}

/* One end of a resumable stream. */
typedef struct {
    JxResumable stream;
    GString *written, *read, *on_its_way;
} End;

static void move_some(End *from, End *to, GRand *random)
{
    static char packet[JX_PACKET_SIZE];
    g_string_append_len(from->on_its_way, packet, (gssize)jx_resumable_next(&from->stream, packet));
    size_t most = g_rand_boolean(random) ? 30 : 2 * JX_PACKET_SIZE;
    size_t length = g_rand_int_range(random, 0, (int)MIN(from->on_its_way->len, most) + 1);
    ptrdiff_t fresh = jx_resumable_take(&to->stream, from->on_its_way->str, length);
    assert_true(fresh >= 0);
    g_string_append_len(to->read, from->on_its_way->str, fresh);
    g_string_erase(from->on_its_way, 0, (gssize)length);
}

static void a_stream_survives_cuts_at_any_byte(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(18);
    End ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = (End){{0}, g_string_new(NULL), g_string_new(NULL), g_string_new(NULL)};
    for (int round = 0; round < 6000; round++) {
        bool is_draining = round >= 5000;
        int side = g_rand_boolean(random);
        GString *written = ends[side].written;
        size_t start = written->len;
        for (int n = is_draining ? 0 : g_rand_int_range(random, 0, 300); n > 0; n--)
            g_string_append_printf(written, "%x", g_rand_int(random));
        jx_resumable_queue(&ends[side].stream, written->str + start, written->len - start);
        move_some(&ends[side], &ends[!side], random);
        if (is_draining || g_rand_int_range(random, 0, 20))
            continue;
        for (int i = 0; i < 2; i++) {
            g_string_truncate(ends[i].on_its_way, 0);
            jx_resumable_restart(&ends[i].stream);
        }
    }
    for (int i = 0; i < 2; i++) {
        assert_true(g_string_equal(ends[i].written, ends[!i].read));
        assert_true(ends[i].stream.end - ends[i].stream.start < JX_PACKET_SIZE);
    }
    for (int i = 0; i < 2; i++) {
        jx_resumable_clear(&ends[i].stream);
        g_string_free(ends[i].written, TRUE);
        g_string_free(ends[i].read, TRUE);
        g_string_free(ends[i].on_its_way, TRUE);
    }
}

/* The fragmented message and the ping of RFC 6455, section 5.7, and then a close. */
static void a_ping_may_come_inside_a_message(void **state)
{
    static const char frames[] = "\x01\x03Hel\x89\x02hi\x80\x02lo\x82\x7e\x00\x01!\x88\x00";
    g_autoptr(GString) seen = g_string_new(NULL);
    JxWebSocketReader reader = {0};
    for (size_t at = 0, used, length; at < sizeof frames - 1; at += used) {
        JxWebSocketPiece kind =
            jx_websocket_read(&reader, frames + at, sizeof frames - 1 - at, &used, &length);
        g_string_append_printf(seen, "%c%.*s", "-<+?."[kind], (int)length,
                               frames + at + used - length);
    }
    assert_string_equal(seen->str, "<Hel?hi+lo<!.");
}

static void the_supervisor_fits_in_a_secret(void **state)
{
    g_autoptr(GBytes) program = jx_supervisor_program();
    assert_in_range(g_bytes_get_size(program), 1, 1024 * 1024);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_log_survives_cuts_at_any_byte),
        cmocka_unit_test(a_nodes_own_words_and_losses_are_noticed),
        cmocka_unit_test(ends_are_named),
        cmocka_unit_test(a_stream_survives_cuts_at_any_byte),
        cmocka_unit_test(a_ping_may_come_inside_a_message),
        cmocka_unit_test(the_supervisor_fits_in_a_secret),
        cmocka_unit_test(what_may_pass_is_waited_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
