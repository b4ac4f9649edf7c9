#include "base/units.h"

#include <signal.h>
#include <string.h>

/* Reads digits with an optional fraction; strtod alone would take signs, "inf" and hex too. */
static bool read_decimal(const char **text, double *value)
{
    size_t whole = strspn(*text, "0123456789");
    size_t length = whole;
    size_t fraction = 0;
    if ((*text)[length] == '.') {
        fraction = strspn(*text + length + 1, "0123456789");
        length += 1 + fraction;
    }
    if (whole + fraction == 0)
        return false;
    g_autofree char *digits = g_strndup(*text, length);
    *value = g_ascii_strtod(digits, NULL);
    *text += length;
    return true;
}

/* Docker reads a size's number as a float, so it may have a plus sign and an exponent. */
static bool read_scientific(const char **text, double *value)
{
    const char *start = *text += **text == '+';
    if (!read_decimal(text, value))
        return false;
    if (g_ascii_tolower(**text) == 'e')
        *value = g_ascii_strtod(start, (char **)text);
    return true;
}

static double read_time_unit(const char **text)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"ns", 1},  {"us", 1e3}, {"µs", 1e3},   {"ms", 1e6},
                 {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (g_str_has_prefix(*text, units[i].name)) {
            *text += strlen(units[i].name);
            return units[i].nanoseconds;
        }
    }
    return 0;
}

bool jx_parse_duration(const char *text, gint64 *nanoseconds, GError **error)
{
    double total = 0;
    const char *at = text;
    do {
        bool first = at == text;
        double amount = 0;
        double unit = 0;
        if (read_decimal(&at, &amount))
            unit = first && !*at ? 1e9 : read_time_unit(&at);
        if (unit == 0)
            return jx_fail(error, JX_ERROR_INVALID,
                           "'%s' is not a duration; write it like 90s, 10m or 1h30m", text);
        total += amount * unit;
    } while (*at);
    if (total >= 9e18)
        return jx_fail(error, JX_ERROR_INVALID, "the duration '%s' is too long", text);
    *nanoseconds = (gint64)(total + 0.5);
    return true;
}

bool jx_parse_time_limit(const char *text, gint64 *milliseconds, GError **error)
{
    gint64 nanoseconds = 0;
    if (!jx_parse_duration(text, &nanoseconds, error))
        return false;
    *milliseconds = (nanoseconds + 999999) / 1000000;
    return true;
}

char *jx_format_duration(gint64 milliseconds)
{
    long seconds = milliseconds / 1000;
    long tenths = milliseconds % 1000 / 100;
    if (seconds == 0)
        return g_strdup_printf("%ldms", (long)milliseconds);
    if (seconds >= 3600)
        return g_strdup_printf("%ldh%02ldm", seconds / 3600, seconds % 3600 / 60);
    if (seconds >= 60)
        return g_strdup_printf("%ldm%02lds", seconds / 60, seconds % 60);
    if (tenths)
        return g_strdup_printf("%ld.%lds", seconds, tenths);
    return g_strdup_printf("%lds", seconds);
}

gint64 jx_parse_instant(const char *text)
{
    g_autoptr(GDateTime) instant = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    if (!instant)
        return 0;
    return g_date_time_to_unix(instant) * 1000 +
           (g_date_time_get_microsecond(instant) + 500) / 1000;
}

bool jx_parse_size(const char *text, gint64 *bytes, GError **error)
{
    static const char prefixes[] = "kmgtp";
    const char *at = text;
    double amount = 0;
    bool valid = read_scientific(&at, &amount);
    if (*at == ' ')
        at++;
    const char *prefix = *at ? strchr(prefixes, g_ascii_tolower(*at)) : NULL;
    if (prefix) {
        amount *= (double)(1LL << (10 * (prefix - prefixes + 1)));
        at += g_ascii_strcasecmp(at + 1, "ib") == 0 ? 2 : 1;
    }
    if (g_ascii_tolower(*at) == 'b')
        at++;
    if (!valid || *at)
        return jx_fail(error, JX_ERROR_INVALID, "'%s' is not a size; write it like 512m or 16g",
                       text);
    if (amount >= 9e18)
        return jx_fail(error, JX_ERROR_INVALID, "the size '%s' is too large", text);
    *bytes = (gint64)amount;
    return true;
}

char *jx_format_size(gint64 bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    gint64 tenths = (gint64)(amount * 10 + 0.5);
    if (tenths % 10)
        return g_strdup_printf("%d.%d %s", (int)(tenths / 10), (int)(tenths % 10), units[unit]);
    return g_strdup_printf("%d %s", (int)(tenths / 10), units[unit]);
}

int jx_parse_signal(const char *text)
{
    gint64 number;
    if (g_ascii_string_to_signed(text, 10, 1, SIGRTMAX, &number, NULL))
        return (int)number;
    g_autofree char *upper = g_ascii_strup(text, -1);
    const char *name = g_str_has_prefix(upper, "SIG") ? upper + 3 : upper;
    for (int candidate = 1; candidate < SIGRTMIN; candidate++) {
        if (g_strcmp0(sigabbrev_np(candidate), name) == 0)
            return candidate;
    }
    int base = g_str_has_prefix(name, "RTMIN") ? SIGRTMIN : SIGRTMAX;
    if (!g_str_has_prefix(name, "RTMIN") && !g_str_has_prefix(name, "RTMAX"))
        return 0;
    number = 0;
    if (name[5] &&
        !g_ascii_string_to_signed(name + 5, 10, SIGRTMIN - base, SIGRTMAX - base, &number, NULL))
        return 0;
    return base + (int)number;
}

char *jx_format_signal(int number)
{
    const char *name = sigabbrev_np(number);
    return name ? g_strconcat("SIG", name, NULL) : g_strdup_printf("signal %d", number);
}
