#include "mask/forms.h"

#include "base/json.h"

#include <string.h>

enum {
    /* A part of a secret that is shorter than these would hide innocent text. */
    SHORTEST_BASE64 = 4,
    SHORTEST_PART = 6,
    SHORTEST_PASSWORD = 4,
    SHORTEST_QUOTED = 9,
    /* The wrapped forms of a secret take a hundred times its length. */
    LONGEST_WRAPPED = 2048,
};

static void add_text(JxMatcher *matcher, const char *text)
{
    jx_matcher_add(matcher, text, strlen(text));
}

/* `pairs` holds each text to replace and its replacement, and ends with NULL. */
static void add_replaced(JxMatcher *matcher, const char *value, const char *const *pairs)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *at = value; *at;) {
        const char *const *pair = pairs;
        while (*pair && !g_str_has_prefix(at, *pair))
            pair += 2;
        g_string_append_len(text, *pair ? pair[1] : at, *pair ? -1 : 1);
        at += *pair ? strlen(*pair) : 1;
    }
    add_text(matcher, text->str);
}

/* From `start`: up to `certain`, which holds whatever follows the secret, and up to the end. */
static void add_base64_from(JxMatcher *matcher, const char *encoded, size_t start, size_t certain)
{
    if (certain >= start + SHORTEST_BASE64)
        jx_matcher_add(matcher, encoded + start, certain - start);
    if (strlen(encoded) >= start + SHORTEST_BASE64)
        add_text(matcher, encoded + start);
}

/* The lines that base64(1) and openssl make of a long secret. */
static void add_base64_lines(JxMatcher *matcher, const char *encoded, size_t certain, size_t width)
{
    size_t start = 0;
    for (; start + width <= certain; start += width)
        jx_matcher_add(matcher, encoded + start, width);
    add_base64_from(matcher, encoded, start, certain);
}

/* The part from `start` to `certain`, with its first line break at each place that it can have. */
static void add_base64_wrapped(JxMatcher *matcher, const char *encoded, size_t start,
                               size_t certain, size_t width)
{
    g_autoptr(GString) text = g_string_new(NULL);
    /* add_base64_lines() has the lines of a secret that starts one. */
    size_t last = start ? width : width - 4;
    for (size_t first = 4; first <= last && first < certain; first += 4) {
        g_string_truncate(text, 0);
        /* A line break after a character or two would hold back the ends of innocent lines. */
        bool has_head = first >= start + SHORTEST_BASE64;
        size_t at = has_head ? start : first, end = has_head ? first : first + width;
        for (; at < certain; at = end, end += width) {
            g_string_append_len(text, encoded + at, (gssize)(MIN(end, certain) - at));
            if (end < certain)
                g_string_append_c(text, '\n');
        }
        if (text->len > SHORTEST_BASE64)
            add_text(matcher, text->str);
    }
}

/* The secret comes `offset` bytes after a multiple of three in what was encoded. */
static void add_base64(JxMatcher *matcher, const char *value, size_t offset)
{
    g_autofree char *padded = g_strconcat(&"  "[2 - offset], value, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)padded, strlen(padded));
    size_t certain = strlen(padded) * 8 / 6;
    if (strlen(value) <= LONGEST_WRAPPED) {
        add_base64_wrapped(matcher, encoded, offset ? offset + 1 : 0, certain, 76);
        add_base64_wrapped(matcher, encoded, offset ? offset + 1 : 0, certain, 64);
    }
    for (int alphabet = 0; alphabet < 2; alphabet++) {
        if (offset == 0) {
            add_base64_from(matcher, encoded, 0, certain);
            add_base64_lines(matcher, encoded, certain, 76);
            add_base64_lines(matcher, encoded, certain, 64);
        } else {
            add_base64_from(matcher, encoded, offset + 1, certain);
            add_base64_from(matcher, encoded, 4, certain);
        }
        g_strdelimit(g_strdelimit(encoded, "+", '-'), "/", '_');
    }
}

/* Encoders differ in what they escape beyond need: `also` those bytes, or all that is not ASCII. */
static void add_json(JxMatcher *matcher, const char *value, const char *also, bool ascii)
{
    static const char named[] = "\"\\\b\f\n\r\t", names[] = "\"\\bfnrt";
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *at = value; *at; at++) {
        const char *name = strchr(named, *at);
        gunichar wide = ascii && *at & 0x80 ? g_utf8_get_char_validated(at, -1) : (gunichar)-1;
        if (name) {
            g_string_append_printf(text, "\\%c", names[name - named]);
        } else if ((guchar)*at < ' ' || strchr(also, *at)) {
            g_string_append_printf(text, "\\u%04x", *at);
        } else if (g_unichar_validate(wide)) {
            g_autofree gunichar2 *units = g_ucs4_to_utf16(&wide, 1, NULL, NULL, NULL);
            for (const gunichar2 *unit = units; *unit; unit++)
                g_string_append_printf(text, "\\u%04x", *unit);
            at = g_utf8_next_char(at) - 1;
        } else {
            g_string_append_c(text, *at);
        }
    }
    add_text(matcher, text->str);
}

static void add_percent_encoded(JxMatcher *matcher, const char *value, const char *spared)
{
    g_autofree char *encoded = g_uri_escape_string(value, spared, FALSE);
    add_text(matcher, encoded);
    add_replaced(matcher, encoded, (const char *[]){"%20", "+", NULL});
    for (char *at = encoded; (at = strchr(at, '%')); at += 3) {
        at[1] = g_ascii_tolower(at[1]);
        at[2] = g_ascii_tolower(at[2]);
    }
    add_text(matcher, encoded);
}

static char *backslashed(const char *value, const char *escaped)
{
    GString *text = g_string_new(NULL);
    for (const char *at = value; *at; at++) {
        if (strchr(escaped, *at))
            g_string_append_c(text, '\\');
        g_string_append_c(text, *at);
    }
    return g_string_free(text, FALSE);
}

/* How a language writes a string between single quotes. */
typedef struct {
    const char *named, *names; /* the bytes that become a backslash and one character */
    bool octal;                /* other bytes are \033, not \x1b */
} Literal;

static const Literal LITERALS[] = {
    {"\\\n\r\t", "\\nrt"},                          /* Python's repr, with no " in the string */
    {"\\\n\r\t'", "\\nrt'"},                        /* the same, with one */
    {"\\\n\r\t'\a\b\f\v\033", "\\nrt'abfvE", true}, /* bash's $'...' */
};

/* With `ascii` the value counts as bytes, as in Python's b'...' or the C locale. */
static void add_literal(JxMatcher *matcher, const char *value, const Literal *literal, bool ascii)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *at = value, *next; *at; at = next) {
        const char *name = strchr(literal->named, *at);
        gunichar wide = !ascii && *at & 0x80 ? g_utf8_get_char_validated(at, -1) : (gunichar)-1;
        bool is_wide = g_unichar_validate(wide);
        next = is_wide ? g_utf8_next_char(at) : at + 1;
        if (name)
            g_string_append_printf(text, "\\%c", literal->names[name - literal->named]);
        else if (is_wide && !literal->octal &&
                 (!g_unichar_isgraph(wide) || g_unichar_isspace(wide)))
            g_string_append_printf(text, wide < 0x100 ? "\\x%02x" : "\\u%04x", wide);
        else if (is_wide || g_ascii_isprint(*at))
            g_string_append_len(text, at, next - at);
        else
            g_string_append_printf(text, literal->octal ? "\\%03o" : "\\x%02x", (guchar)*at);
    }
    add_text(matcher, text->str);
}

static void add_shell_quoted(JxMatcher *matcher, const char *value)
{
    add_replaced(matcher, value, (const char *[]){"'", "'\\''", NULL});   /* sh -x */
    add_replaced(matcher, value, (const char *[]){"'", "'\"'\"'", NULL}); /* Python's shlex */
    g_autofree char *exported = backslashed(value, "\"\\$`");             /* export -p */
    add_text(matcher, exported);

    /* printf %q. Whether a tilde is escaped depends on what precedes it, and on bash's version. */
    g_autofree char *quoted = backslashed(value, " !\"$&'()*,;<>?[\\]^`{|}");
    add_text(matcher, quoted);
    add_replaced(matcher, quoted, (const char *[]){"=~", "=\\~", ":~", ":\\~", NULL});
    add_replaced(matcher, quoted, (const char *[]){"~", "\\~", NULL});
}

static void add_escaped(JxMatcher *matcher, const char *value)
{
    add_json(matcher, value, "", false);
    add_json(matcher, value, "", true);
    add_json(matcher, value, "<>&", false);
    add_percent_encoded(matcher, value, NULL);
    add_percent_encoded(matcher, value, "/");
    add_percent_encoded(matcher, value, "!'()*");
    add_replaced(matcher, value,
                 (const char *[]){"&", "&amp;", "<", "&lt;", ">", "&gt;", "\"", "&quot;", "'",
                                  "&apos;", NULL});
    add_replaced(matcher, value, (const char *[]){"\"", "\\\"", NULL});
    add_replaced(matcher, value, (const char *[]){"'", "''", NULL});
    add_shell_quoted(matcher, value);
    for (size_t i = 0; i < G_N_ELEMENTS(LITERALS); i++) {
        add_literal(matcher, value, &LITERALS[i], false);
        add_literal(matcher, value, &LITERALS[i], true);
    }
    add_replaced(matcher, value, (const char *[]){"\n", "\r\n", NULL}); /* a terminal */
}

/* What a shell leaves of a value that was not quoted with care. */
static void add_parts(JxMatcher *matcher, const char *value)
{
    size_t length = strlen(value);
    if (length >= SHORTEST_QUOTED && value[0] == '"' && value[length - 1] == '"')
        jx_matcher_add(matcher, value + 1, length - 2);
    const char *ampersand = strrchr(value, '&');
    if (ampersand && ampersand - value >= SHORTEST_PART)
        jx_matcher_add(matcher, value, ampersand - value);
    if (ampersand && strlen(ampersand + 1) >= SHORTEST_PART)
        add_text(matcher, ampersand + 1);
}

static void add_forms(JxMatcher *matcher, const char *value)
{
    add_text(matcher, value);
    for (size_t offset = 0; offset < 3; offset++)
        add_base64(matcher, value, offset);
    if (value[strspn(value, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.")]) {
        add_escaped(matcher, value);
        add_parts(matcher, value);
    }
}

static bool names_a_password(const char *key)
{
    static const char *const words[] = {"pass", "pw", "pin", "secret", "token", "key"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (strcasestr(key, words[i]))
            return true;
    }
    return false;
}

static void add_fields(JxMatcher *matcher, json_t *value, const char *key)
{
    g_autofree char *number =
        json_is_number(value) ? g_strdup_printf("%.0f", json_number_value(value)) : NULL;
    const char *text = number ? number : json_string_value(value);
    if (text && strlen(text) >= (names_a_password(key) ? SHORTEST_PASSWORD : SHORTEST_PART))
        jx_matcher_add_secret(matcher, text);
    for (size_t i = 0; i < json_array_size(value); i++)
        add_fields(matcher, json_array_get(value, i), key);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        add_fields(matcher, json_object_iter_value(at), json_object_iter_key(at));
}

static void add_password(JxMatcher *matcher, const char *password)
{
    if (password && strlen(password) >= SHORTEST_PASSWORD)
        add_forms(matcher, password);
}

/* A line of a settings file, such as `password = VALUE` or `token: "VALUE"`. */
static void add_setting(JxMatcher *matcher, const char *line)
{
    g_autofree char *key = g_strndup(line, strcspn(line, "=:"));
    if (!line[strlen(key)] || !names_a_password(key))
        return;
    g_autofree char *value = g_strstrip(g_strdup(line + strlen(key) + 1));
    size_t length = strlen(value);
    bool quoted = length > 1 && strchr("\"'", *value) && value[length - 1] == *value;
    if (quoted)
        value[length - 1] = '\0';
    add_password(matcher, value + quoted);
}

static void add_url_password(JxMatcher *matcher, const char *line)
{
    g_autofree char *password = NULL;
    if (!strstr(line, "://") ||
        !g_uri_split_with_user(line, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_PARSE_RELAXED, NULL,
                               NULL, &password, NULL, NULL, NULL, NULL, NULL, NULL, NULL))
        return;
    add_password(matcher, password);
}

void jx_matcher_add_secret(JxMatcher *matcher, const char *secret)
{
    g_auto(GStrv) lines = g_strsplit_set(secret, "\r\n", -1);
    bool blank = true;
    for (char **line = lines; *line; line++) {
        blank &= !*g_strstrip(*line);
        bool only_brackets = !(*line)[strspn(*line, "{}[], ")];
        if (!only_brackets && !g_str_equal(*line, secret))
            add_forms(matcher, *line);
        add_setting(matcher, *line);
        add_url_password(matcher, *line);
    }
    if (blank)
        return;
    add_forms(matcher, secret);
    /* As an integer, one number that is too large would fail the whole text. */
    json_auto_t *document = json_loads(secret, JSON_DECODE_INT_AS_REAL, NULL);
    if (document)
        add_fields(matcher, document, "");
}
