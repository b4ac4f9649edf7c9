/* The input is a pattern, a newline, and a name. */
#include "base/glob.h"
#include "workflow/builtin/name_pattern.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 2);
    if (g_strv_length(lines) < 2 || !*lines[1] || strlen(lines[1]) > NAME_MAX)
        return 0;
    char *parts[] = {lines[0], NULL}, *name = lines[1];
    g_autofree char *literal = jx_glob_literal(parts[0]);
    if (literal && *literal && !strchr(literal, '/') && g_utf8_validate(parts[0], -1, NULL))
        g_assert(jx_glob_fit(parts, literal).path);
    g_autoptr(JxNamePattern) pattern = jx_name_pattern_new(parts[0], NULL);
    bool matches = pattern && jx_name_pattern_matches(pattern, name);
    /* The two matchers agree on all that both of them know. */
    if (pattern && !strpbrk(text, "{(/") && !strchr("!#", *text) && *name != '.')
        g_assert(matches == jx_glob_fit(parts, name).path);
    return 0;
}
