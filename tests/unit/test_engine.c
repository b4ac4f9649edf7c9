#include "unit.h"

#include "docker/engine.h"
#include "docker/frames.h"
#include "docker/port_ranges.h"
#include "docker/pull_fault.h"
#include "http/json_lines.h"

#include <string.h>

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void references_are_normalised(void **state)
{
    static const char *const cases[][2] = {
        {"alpine", "docker.io/library/alpine:latest"},
        {"localhost:5000", "docker.io/library/localhost:5000"},
        {"index.docker.io/alpine:3.20", "docker.io/library/alpine:3.20"},
        {"team/a__b.c---d:V_1", "docker.io/team/a__b.c---d:V_1"},
        {"localhost/x", "localhost/x:latest"},
        {"Registry/x", "Registry/x:latest"},
        {"a.test:5000/x/y", "a.test:5000/x/y:latest"},
        {"[::1]:5000/x:1", "[::1]:5000/x:1"},
        {"x:ignored@" DIGEST, "docker.io/library/x@" DIGEST},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(JxReference) reference = jx_reference_parse(cases[i][0], NULL);
        assert_non_null(reference);
        g_autofree char *canonical = jx_reference_canonical(reference);
        assert_string_equal(canonical, cases[i][1]);
    }
}

static void bad_references_say_why(void **state)
{
    g_autofree char *endless = g_strnfill(300, 'a');
    const char *const cases[][2] = {
        {"", "empty"},          {"img:latest:latest", "more than one tag"},
        {"img:", "a tag is"},   {"img:-x", "a tag is"},
        {"Img", "lower case"},  {"a//b", "joined by"},
        {"a___b", "joined by"}, {"a b", "joined by"},
        {"a.test/", "joined"},  {"https://a.test/x", "HOST"},
        {"a.test:x/y", "HOST"}, {"x@sha256:abc", "digest"},
        {endless, "255"},       {&DIGEST[7], "an image's id"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(jx_reference_parse(cases[i][0], &error));
        assert_non_null(strstr(error->message, cases[i][1]));
    }
    assert_true(jx_reference_check(&DIGEST[7], NULL));
    assert_true(jx_reference_check(DIGEST, NULL));
}

static void paths_keep_text_as_text(void **state)
{
    g_autofree char *path = jx_url_path("/containers/%s/kill?signal=%s", "a/../b?x=%s", "é &");
    assert_string_equal(path, "/containers/a%2F..%2Fb%3Fx%3D%25s/kill?signal=%C3%A9%20%26");
}

static void frames_survive_any_split(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) wire = g_string_new(NULL);
    g_autoptr(GString) sent = g_string_new(NULL);
    for (int i = 0; i < 2000; i++) {
        char stream = (char)g_rand_int_range(random, 1, 3);
        int length = g_rand_int_range(random, 0, 600);
        char header[8] = {stream, 0, 0, 0, 0, 0, (char)(length >> 8), (char)length};
        g_autofree char *payload = g_strnfill(length, (char)('0' + stream));
        g_string_append(g_string_append_len(wire, header, sizeof header), payload);
        g_string_append(sent, payload);
    }
    JxFrames frames = {0};
    g_autoptr(GString) received = g_string_new(NULL);
    for (const char *bytes = wire->str, *end = bytes + wire->len; bytes < end;) {
        size_t length = g_rand_int_range(random, 1, 40);
        length = MIN(length, (size_t)(end - bytes));
        for (JxPiece piece; jx_frames_next(&frames, &bytes, &length, &piece, NULL);) {
            assert_int_equal(*piece.bytes, '0' + piece.stream);
            g_string_append_len(received, piece.bytes, (gssize)piece.length);
        }
    }
    assert_true(jx_frames_end(&frames, NULL));
    assert_true(g_string_equal(received, sent));
}

static void json_lines_survive_any_split(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(GString) wire = g_string_new(NULL);
    for (int i = 0; i < 1000; i++)
        g_string_append_printf(wire, "{\"n\": %d}%s", i, i % 3 ? "\r\n" : "\n\n");
    JxJsonLines lines = {0};
    int count = 0;
    for (size_t start = 0, length = 0; start < wire->len; start += length) {
        length = g_rand_int_range(random, 1, 60);
        jx_json_lines_feed(&lines, wire->str + start, MIN(length, wire->len - start));
        for (json_t *value; (value = jx_json_lines_next(&lines, NULL)); json_decref(value))
            assert_int_equal(jx_json_integer(value, "n"), count++);
    }
    assert_int_equal(count, 1000);

    g_autofree char *endless = g_strnfill(17 << 20, 'x');
    g_autoptr(GError) error = NULL;
    jx_json_lines_feed(&lines, endless, strlen(endless));
    assert_null(jx_json_lines_next(&lines, &error));
    assert_non_null(strstr(error->message, "more than 16 MiB"));
    jx_json_lines_clear(&lines);
}

static void faults_of_a_pull_are_judged(void **state)
{
    static const struct {
        int status;
        const char *message;
        bool may_pass;
    } cases[] = {
        {500, "something new", true},
        {200, "something new", false},
        {200, "toomanyrequests: you have reached your pull rate limit", true},
        {200, "read tcp 10.0.0.1:443: connection reset by peer", true},
        {500, "Get \"https://a.test/v2/unauthorized/app/manifests/1\": i/o timeout", true},
        {500, "Head \"https://a.test/v2/\": unauthorized: incorrect password", false},
        {500, "x509: certificate signed by unknown authority", false},
        {500, "no matching manifest for linux/arm64 in the manifest list entries", false},
    };
    g_autoptr(JxReference) image = jx_reference_parse("a.test/unauthorized/app:1", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = g_error_new_literal(JX_ERROR, JX_ERROR_FAILED, cases[i].message);
        assert_int_equal(jx_pull_fault_classify(error, cases[i].status, image), cases[i].may_pass);
    }
}

static void neighbouring_ports_are_one_range(void **state)
{
    static const struct {
        const char *address;
        int published, number;
        const char *protocol;
    } given[] = {
        {"::", 7001, 7001, "tcp"},      {"0.0.0.0", 8081, 81, "tcp"},   {NULL, 0, 54, "udp"},
        {"0.0.0.0", 7001, 7001, "tcp"}, {"0.0.0.0", 7000, 7000, "tcp"}, {NULL, 0, 53, "udp"},
        {"0.0.0.0", 8080, 80, "tcp"},   {"::", 7000, 7000, "tcp"},      {NULL, 0, 55, "tcp"},
        {NULL, 0, 56, "udp"},
    };
    json_auto_t *ports = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(given); i++)
        json_array_append_new(ports, json_pack("{ss* si si ss}", "IP", given[i].address,
                                               "PublicPort", given[i].published, "PrivatePort",
                                               given[i].number, "Type", given[i].protocol));
    g_autoptr(GString) text = g_string_new(NULL);
    jx_append_ports(text, ports);
    assert_string_equal(text->str, "53-54/udp, 55/tcp, 56/udp, 0.0.0.0:7000-7001->7000-7001/tcp, "
                                   "[::]:7000-7001->7000-7001/tcp, 0.0.0.0:8080->80/tcp, "
                                   "0.0.0.0:8081->81/tcp");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(references_are_normalised),
        cmocka_unit_test(bad_references_say_why),
        cmocka_unit_test(paths_keep_text_as_text),
        cmocka_unit_test(frames_survive_any_split),
        cmocka_unit_test(json_lines_survive_any_split),
        cmocka_unit_test(faults_of_a_pull_are_judged),
        cmocka_unit_test(neighbouring_ports_are_one_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
