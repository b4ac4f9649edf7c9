#include "yaml/number.h"

#include <glib.h>
#include <math.h>
#include <string.h>

static bool parse_digits(const char *text, int base, double *number)
{
    double sum = 0;
    for (const char *at = text; *at; at++) {
        int digit = g_ascii_xdigit_value(*at);
        if (digit < 0 || digit >= base)
            return false;
        sum = sum * base + digit;
    }
    *number = sum;
    return *text != '\0';
}

bool jx_parse_number(const char *text, double *number)
{
    /* Every plain scalar of a file comes here, and nearly all are words. */
    if (!*text || g_ascii_isalpha(*text))
        return false;
    if (g_str_has_prefix(text, "0x"))
        return parse_digits(text + 2, 16, number);
    if (g_str_has_prefix(text, "0o"))
        return parse_digits(text + 2, 8, number);
    /* strtod() would also take blanks, "inf" and hexadecimal fractions. */
    if (text[strspn(text, "0123456789+-.eE")])
        return false;
    char *end;
    *number = g_ascii_strtod(text, &end);
    return *end == '\0';
}

json_t *jx_json_number(double number)
{
    bool whole = fabs(number) < 1e15 && number == floor(number);
    return whole ? json_integer((json_int_t)number) : json_real(number);
}
