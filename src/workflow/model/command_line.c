#include "workflow/model/command_line.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

static const char *read_word(const char *in, const char *blanks, GString *word)
{
    for (bool quoted = false; *in && (quoted || !strchr(blanks, *in));) {
        size_t slashes = strspn(in, "\\");
        if (in[slashes] != '"') {
            g_string_append_len(word, in, (gssize)MAX(slashes, 1));
            in += MAX(slashes, 1);
            continue;
        }
        /* Each pair of backslashes gives one, and a last one makes the quote plain text. */
        g_string_append_len(word, in, (gssize)(slashes / 2));
        in += slashes + 1;
        bool is_doubled = slashes % 2 == 0 && quoted && *in == '"';
        if (slashes % 2 || is_doubled)
            g_string_append_c(word, '"');
        else
            quoted = !quoted;
        in += is_doubled;
    }
    return in;
}

static char **split(const char *line, const char *blanks)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    while (*(line += strspn(line, blanks))) {
        g_autoptr(GString) word = g_string_new(NULL);
        line = read_word(line, blanks, word);
        g_strv_builder_add(words, word->str);
    }
    return g_strv_builder_end(words);
}

char **jx_split_command_line(const char *line)
{
    return split(line, " \t");
}

char **jx_split_options(const char *text)
{
    return split(text, " \t\r\n");
}
