#include "workflow/model/cron.h"

#include <string.h>

#define BLANKS " \t\n"

typedef struct {
    const char *name;
    unsigned least, most;
    const char *words; /* three letters for each value from the least on */
} Field;

static const Field fields[] = {
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day of the month", 1, 31, ""},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"day of the week", 0, 6, "sunmontuewedthufrisat"},
};

static bool parse_value(const char *text, const Field *field, guint64 *value)
{
    for (size_t i = 0; strlen(text) == 3 && field->words[3 * i]; i++) {
        *value = field->least + i;
        if (g_ascii_strncasecmp(text, field->words + 3 * i, 3) == 0)
            return true;
    }
    return g_ascii_string_to_unsigned(text, 10, field->least, field->most, value, NULL);
}

/* `*`, a value or a range, with or without a step. It cuts up `rest`. */
static bool is_valid_part(char *rest, const Field *field)
{
    char *range = strsep(&rest, "/");
    if (rest && !g_ascii_string_to_unsigned(rest, 10, 1, G_MAXINT, NULL, NULL))
        return false;
    if (g_str_equal(range, "*"))
        return true;
    guint64 first, last;
    return parse_value(strsep(&range, "-"), field, &first) &&
           (!range || (parse_value(range, field, &last) && first <= last));
}

static bool check_field(const char *text, size_t length, const Field *field, GError **error)
{
    g_autofree char *parts = g_strndup(text, length);
    for (char *rest = parts; rest;) {
        if (!is_valid_part(strsep(&rest, ","), field))
            return jx_fail(error, JX_ERROR_INVALID,
                           "cron: '%.*s' is not a valid %s; use *, or values and ranges from %u to "
                           "%u, with an optional /STEP",
                           (int)length, text, field->name, field->least, field->most);
    }
    return true;
}

bool jx_cron_check(const char *text, size_t *fault, GError **error)
{
    const char *starts[G_N_ELEMENTS(fields)];
    size_t count = 0;
    for (const char *at = text; *(at += strspn(at, BLANKS)); at += strcspn(at, BLANKS)) {
        if (count < G_N_ELEMENTS(fields))
            starts[count] = at;
        count++;
    }
    *fault = 0;
    if (count != G_N_ELEMENTS(fields))
        return jx_fail(error, JX_ERROR_INVALID,
                       "cron takes 5 fields (minute, hour, day of the month, month, day of the "
                       "week), not %zu",
                       count);
    for (size_t i = 0; i < count; i++) {
        *fault = starts[i] - text;
        if (!check_field(starts[i], strcspn(starts[i], BLANKS), &fields[i], error))
            return false;
    }
    return true;
}
