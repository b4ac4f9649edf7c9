#include "unit.h"

#include "mask/mask.h"

#include <string.h>

static void gather(const char *bytes, size_t length, void *text)
{
    g_string_append_len(text, bytes, (gssize)length);
}

static void assert_masked(const char *secret, const char *text, const char *expected)
{
    g_autoptr(JxMasker) masker = jx_masker_new();
    jx_masker_add(masker, secret);
    g_autofree char *masked = jx_masker_apply(masker, text);
    assert_string_equal(masked, expected);
}

static void hides_each_form(void **state)
{
    static const char *const cases[][3] = {
        {"hunter2", "a hunter2, b hunter2", "a ***, b ***"},
        {"hunter2", "aHVudGVyMg==", "***"},
        {"hunter2", "dW50ZXIy bnRlcjI=", "*** ***"},
        {"abab", "xababab abababab", "x*** ***"},
        {"", "text", "text"},
        {" \n ", "a \n b", "a \n b"},
        {"  padded\n", "[padded]", "[***]"},
        {"one\ntwo", "one\ntwo|one\r\ntwo|two one|one\\ntwo", "***|***|*** ***|***"},
        {"a\"b\\c\x01", "a\\\"b\\\\c\\u0001", "***"},
        {"pä😀<", "pä😀< p\\u00e4\\ud83d\\ude00< pä😀\\u003c", "*** *** ***"},
        {"a b/c!", "a%20b%2Fc%21 a+b%2Fc%21 a%20b/c%21 a%20b%2Fc! a%20b%2fc%21",
         "*** *** *** *** ***"},
        {"<a&'b\">", "&lt;a&amp;&apos;b&quot;&gt;", "***"},
        {"it's", "it''s it'\\''s", "*** ***"},
        {"\"quoted word\"", "quoted word", "***"},
        {"before&afterwards", "before, afterwards", "***, ***"},
        {"ab&cd", "ab cd", "ab cd"},
        {"1", "M x E 1", "M x E ***"},
        {"?>?>?>", "Pz4/Pj8+ Pz4_Pj8-", "*** ***"},
        {"\xff\xfe bytes", "\xff\xfe bytes", "***"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_masked(cases[i][0], cases[i][1], cases[i][2]);
}

static void hides_the_fields_of_json_but_no_lone_bracket(void **state)
{
    static const char *const cases[][3] = {
        {"{\n  \"key\": \"made-up\",\n  \"l\": [\n  {\n  },\n  []\n  ]\n}", "{made-up}, []",
         "{***}, []"},
        {"{\n\"k\": 1\n}", "{\n\"k\": 1\n} 1 \"k\": 1", "*** 1 ***"},
        {"{", "{x", "***x"},
        {" [{\"a\": {\"b\": [\"nested\"]}}]", "nested bmVzdGVk", "*** ***"},
        {"{\"pem\": \"line one\\nline \\u00e4\"}", "line ä, line one", "***, ***"},
        {"{\"inner\": \"{\\\"a\\\": \\\"deeper\\\"}\"}", "inner deeper", "inner ***"},
        {"{\"env\": \"prod\", \"Password\": \"abcd\", \"keyId\": 1}", "prod abcd 1", "prod *** 1"},
        {"{\"pin\": 4711, \"n\": 123456, \"o\": 99999999999999999999}", "4711 123456", "*** ***"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_masked(cases[i][0], cases[i][1], cases[i][2]);
}

static void hides_a_secret_with_colour_codes_inside(void **state)
{
    static const char *const cases[][3] = {
        {"hf_token", "a \33[01;31m\33[Khf_\33[m\33[Ktoken b", "a \33[01;31m\33[K***\33[m b"},
        {"hf_token", "h\33(B\33[mf_toke\33[38:5:1mn", "***\33[m"},
        {"hf_token", "\33[1mhf_token\33[0m hf_\33[1mother", "\33[1m***\33[0m hf_\33[1mother"},
        {"hf_token", "aGZf\33[1mdG9rZW4=", "***\33[m"},
        {"my-token", "cut \33[3my-token", "cut \33[3***"},
        {"hf_token", "hf_\33[", "hf_\33["},
        {"a\33[1mb", "a\33[1mb", "***\33[m"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_masked(cases[i][0], cases[i][1], cases[i][2]);
}

static void endless_colour_codes_are_not_held_back(void **state)
{
    g_autoptr(JxMasker) masker = jx_masker_new();
    g_autoptr(GString) out = g_string_new(NULL);
    JxMaskStream *stream = jx_mask_stream_new(masker, gather, out);
    jx_masker_add(masker, "hunter2");
    jx_mask_stream_write(stream, "hun", 3);
    for (int i = 0; i < 1000; i++)
        jx_mask_stream_write(stream, "\33[m", 3);
    assert_int_equal(out->len, 3003);
    jx_mask_stream_write(stream, "\33[", 2);
    for (int i = 0; i < 1000; i++)
        jx_mask_stream_write(stream, ";", 1);
    assert_int_equal(out->len, 4005);
    jx_mask_stream_free(stream);
}

/* What is left of the encoding is the text around the secret, and at most a character each side. */
static void hides_base64_at_each_alignment(void **state)
{
    const char *secret = "s3cr3t-t0ken-value";
    g_autoptr(JxMasker) masker = jx_masker_new();
    jx_masker_add(masker, secret);
    for (int before = 0; before < 6; before++) {
        for (int after = 0; after < 4; after++) {
            g_autofree char *text =
                g_strdup_printf("%.*s%s%.*s", before, "user:x", secret, after, "\nabc");
            g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
            g_autofree char *masked = jx_masker_apply(masker, encoded);
            assert_non_null(strstr(masked, "***"));
            assert_in_range(strlen(masked), 3, 3 + strlen(encoded) - strlen(secret) * 8 / 6 + 1);
        }
    }
}

static void hides_wrapped_base64(void **state)
{
    g_autoptr(GString) secret = g_string_new(NULL);
    for (int i = 0; i < 45; i++)
        g_string_append_printf(secret, "%03d", i * 7);
    g_autofree char *encoded = g_base64_encode((const guchar *)secret->str, secret->len);
    g_autofree char *lines =
        g_strdup_printf("%.76s\n%.76s\n%s\n", encoded, encoded + 76, encoded + 152);
    assert_masked(secret->str, lines, "***\n***\n***\n");
}

/* As `echo "user:$TOKEN" | base64` and openssl write it, whatever the length of the user's name. */
static void hides_base64_that_is_wrapped_inside_the_secret(void **state)
{
    g_autofree char *secret = g_compute_checksum_for_string(G_CHECKSUM_SHA512, "a token", -1);
    g_autoptr(JxMasker) masker = jx_masker_new();
    jx_masker_add(masker, secret);
    for (size_t width = 64; width <= 76; width += 12) {
        for (int before = 1; before < 120; before++) {
            g_autofree char *text = g_strdup_printf("%*s%s\n", before, ":", secret);
            g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
            g_autoptr(GString) lines = g_string_new(encoded);
            for (size_t at = width; at < lines->len; at += width + 1)
                g_string_insert_c(lines, (gssize)at, '\n');
            g_autofree char *masked = jx_masker_apply(masker, lines->str);
            assert_in_range(strlen(masked), 3, before * 4 / 3 + 24);
        }
    }
}

static void hides_a_password_inside_a_secret(void **state)
{
    static const char *const cases[][3] = {
        {"[default]\nregion = europe\naws_secret_access_key = a/b+c", "europe a/b+c", "europe ***"},
        {"kind: Config\n  token: \"ab:cd\"", "Config ab:cd", "Config ***"},
        {"export DB_PASSWORD='a b c'\nKEY=1", "a b c, 1", "***, 1"},
        {"postgres://admin:p%40ss@db:5432/x", "admin p%40ss p@ss db", "admin *** *** db"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_masked(cases[i][0], cases[i][1], cases[i][2]);
}

static void holds_back_only_a_possible_beginning(void **state)
{
    g_autoptr(JxMasker) masker = jx_masker_new();
    g_autoptr(GString) out = g_string_new(NULL);
    JxMaskStream *stream = jx_mask_stream_new(masker, gather, out);
    jx_masker_add(masker, "hunter2");
    static const char *const steps[][2] = {
        {"password: ", "password: "},  {"hun", "password: "},
        {"gry ", "password: hungry "}, {"hunter", "password: hungry "},
        {"2", "password: hungry ***"}, {"\nhunt", "password: hungry ***\n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        jx_mask_stream_write(stream, steps[i][0], strlen(steps[i][0]));
        assert_string_equal(out->str, steps[i][1]);
    }
    jx_masker_add(masker, "huntress");
    jx_mask_stream_write(stream, "ress hunt", 9);
    jx_mask_stream_flush(stream);
    jx_mask_stream_write(stream, "er2 ", 4);
    assert_string_equal(out->str, "password: hungry ***\n*** hunter2 ");
    jx_mask_stream_free(stream);
}

static void note_place(const char *bytes, size_t length, void *place)
{
    *(const char **)place = bytes;
}

static void copies_nothing_without_secrets(void **state)
{
    g_autoptr(JxMasker) masker = jx_masker_new();
    const char *text = "some output", *seen = NULL;
    JxMaskStream *stream = jx_mask_stream_new(masker, note_place, &seen);
    jx_mask_stream_write(stream, text, strlen(text));
    assert_ptr_equal(seen, text);
    jx_mask_stream_free(stream);
}

/* No encoded form of a word of these letters is made of them alone. */
static char *random_word(GRand *random, int letters, int longest)
{
    int length = g_rand_int_range(random, 1, longest + 1);
    char *word = g_malloc0(length + 1);
    for (int i = 0; i < length; i++)
        word[i] = "~.@#$"[g_rand_int_range(random, 0, letters)];
    return word;
}

static char *mask_naively(const GPtrArray *secrets, const char *text)
{
    size_t length = strlen(text);
    g_autofree bool *hidden = g_new0(bool, length + 1);
    for (guint i = 0; i < secrets->len; i++) {
        for (const char *at = text; (at = strstr(at, secrets->pdata[i])); at++)
            memset(hidden + (at - text), true, strlen(secrets->pdata[i]));
    }
    GString *out = g_string_new(NULL);
    for (size_t i = 0; i < length; i++) {
        if (!hidden[i])
            g_string_append_c(out, text[i]);
        else if (i == 0 || !hidden[i - 1])
            g_string_append(out, "***");
    }
    return g_string_free(out, FALSE);
}

static char *random_text(GRand *random, const GPtrArray *secrets, int letters)
{
    GString *text = g_string_new(NULL);
    for (int parts = g_rand_int_range(random, 0, 30); parts > 0; parts--) {
        const char *secret = secrets->pdata[g_rand_int_range(random, 0, (int)secrets->len)];
        g_autofree char *filler = random_word(random, letters, 12);
        if (g_rand_boolean(random))
            g_string_append(text, filler);
        int whole = (int)strlen(secret);
        g_string_append_len(text, secret,
                            g_rand_boolean(random) ? whole : g_rand_int_range(random, 0, whole));
    }
    return g_string_free(text, FALSE);
}

static char *with_colour_codes(GRand *random, const char *text)
{
    static const char *const codes[] = {"\33[m", "\33[01;31m\33[K", "\33(B"};
    GString *coloured = g_string_new(NULL);
    for (int rarity = g_rand_int_range(random, 3, 200); *text; text++) {
        int choice = g_rand_int_range(random, 0, rarity);
        g_string_append(coloured, choice < 3 ? codes[choice] : "");
        g_string_append_c(coloured, *text);
    }
    return g_string_free(coloured, FALSE);
}

/* Secrets with a code between them each have a mask, of which one is kept. */
static char *without_colour_codes(const char *text)
{
    GString *plain = g_string_new(NULL);
    for (const char *at = text; *at; at++) {
        if (*at == '\33')
            at += strcspn(at, "mKB");
        else if (*at != '*' || at == text || at[-1] == '*' || !g_str_has_suffix(plain->str, "***"))
            g_string_append_c(plain, *at);
        else
            at += 2;
    }
    return g_string_free(plain, FALSE);
}

static void agrees_with_a_naive_masker_over_random_splits(void **state)
{
    for (guint32 seed = 0; seed < 6000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        int letters = g_rand_int_range(random, 1, 6);
        int longest = g_rand_int_range(random, 1, 40);
        g_autoptr(JxMasker) masker = jx_masker_new();
        g_autoptr(GPtrArray) secrets = g_ptr_array_new_with_free_func(g_free);
        for (int count = g_rand_int_range(random, 1, 6); count > 0; count--) {
            g_ptr_array_add(secrets, random_word(random, letters, longest));
            jx_masker_add(masker, secrets->pdata[secrets->len - 1]);
        }
        g_autofree char *text = random_text(random, secrets, letters);

        g_autoptr(GString) out = g_string_new(NULL);
        JxMaskStream *stream = jx_mask_stream_new(masker, gather, out);
        int largest = g_rand_int_range(random, 2, 200);
        g_autofree char *written = seed % 2 ? with_colour_codes(random, text) : g_strdup(text);
        for (const char *at = written; *at;) {
            g_autofree char *piece = g_strndup(at, g_rand_int_range(random, 0, largest));
            jx_mask_stream_write(stream, piece, strlen(piece));
            at += strlen(piece);
            if (g_rand_int_range(random, 0, 16) == 0) {
                g_autofree char *unrelated = g_strdup_printf("token%u", g_rand_int(random));
                jx_masker_add(masker, unrelated);
            }
        }
        jx_mask_stream_flush(stream);
        jx_mask_stream_free(stream);
        g_autofree char *expected = mask_naively(secrets, text);
        g_autofree char *seen = without_colour_codes(out->str);
        if (!g_str_equal(seen, expected))
            fail_msg("seed %u: %s is not %s", seed, seen, expected);
    }
}

/* Each of these would take hours if it were quadratic. */
static void stays_linear_on_hard_input(void **state)
{
    g_autofree char *secret = g_strnfill(100000, 'a');
    secret[99999] = 'b';
    g_autofree char *text = g_strnfill(4000000, 'a');
    assert_masked(secret, text, text);
    secret[99999] = 'a';
    assert_masked(secret, text, "***");
    for (char *at = text; *at; at += 5)
        memcpy(at + 1, (char[]){'\33', '[', 'm'}, 3);
    assert_masked(secret, text, "***\33[m");
}

static void takes_secrets_one_at_a_time(void **state)
{
    g_autoptr(JxMasker) masker = jx_masker_new();
    g_autoptr(GString) out = g_string_new(NULL);
    JxMaskStream *stream = jx_mask_stream_new(masker, gather, out);
    for (int i = 0; i < 2000; i++) {
        g_autofree char *secret = g_compute_checksum_for_data(G_CHECKSUM_SHA1, (guchar *)&i, 4);
        g_autofree char *line = g_strconcat(secret, "\n", NULL);
        g_string_truncate(out, 0);
        jx_mask_stream_write(stream, line, strlen(line));
        assert_string_equal(out->str, line);
        jx_masker_add(masker, secret);
        jx_mask_stream_write(stream, line, strlen(line));
        assert_string_equal(out->str + strlen(line), "***\n");
    }
    jx_mask_stream_free(stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hides_each_form),
        cmocka_unit_test(hides_the_fields_of_json_but_no_lone_bracket),
        cmocka_unit_test(hides_a_secret_with_colour_codes_inside),
        cmocka_unit_test(endless_colour_codes_are_not_held_back),
        cmocka_unit_test(hides_base64_at_each_alignment),
        cmocka_unit_test(hides_wrapped_base64),
        cmocka_unit_test(hides_base64_that_is_wrapped_inside_the_secret),
        cmocka_unit_test(hides_a_password_inside_a_secret),
        cmocka_unit_test(holds_back_only_a_possible_beginning),
        cmocka_unit_test(copies_nothing_without_secrets),
        cmocka_unit_test(agrees_with_a_naive_masker_over_random_splits),
        cmocka_unit_test(stays_linear_on_hard_input),
        cmocka_unit_test(takes_secrets_one_at_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
