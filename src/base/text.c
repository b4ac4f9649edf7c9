#include "base/text.h"

#include "base/caller.h"
#include "base/files.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static bool check_encoding(const GString *text, const char *name, GError **error)
{
    const char *bad;
    if (g_utf8_validate_len(text->str, text->len, &bad))
        return true;
    unsigned line = 1;
    const char *line_start = text->str;
    for (const char *at = text->str; at < bad; at++) {
        if (*at == '\n') {
            line++;
            line_start = at + 1;
        }
    }
    return jx_fail(error, JX_ERROR_INVALID, "%s:%u:%ld: this is not UTF-8 text; save it as UTF-8",
                   name, line, g_utf8_strlen(line_start, bad - line_start) + 1);
}

char *jx_read_text_fd(int fd, const char *name, size_t limit, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (;;) {
        char block[65536];
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, block, sizeof block));
        if (count == 0)
            break;
        if (count < 0) {
            jx_fail_errno(error, "cannot read %s", name);
            return NULL;
        }
        g_string_append_len(text, block, count);
        if (text->len > limit) {
            g_autofree char *size = jx_format_size((gint64)limit);
            jx_fail(error, JX_ERROR_INVALID, "%s: larger than the limit of %s", name, size);
            return NULL;
        }
    }
    if (g_str_has_prefix(text->str, "\xEF\xBB\xBF"))
        g_string_erase(text, 0, 3);
    if (!check_encoding(text, name, error))
        return NULL;
    return g_string_free(g_steal_pointer(&text), FALSE);
}

char *jx_read_text(const char *path, size_t limit, GError **error)
{
    const char *sent = jx_caller_value(JX_CALLER_FILE, path);
    if (sent && strlen(sent) <= limit)
        return g_strdup(sent);
    JX_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        jx_fail_errno(error, "cannot read %s", path);
        return NULL;
    }
    return jx_read_text_fd(fd, path, limit, error);
}

enum {
    LONGEST_WORD = 64
};

/* Edits from one word to the other, a swap of neighbours counting as one; case is ignored. */
static size_t distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

const char *jx_nearest(const char *word, const char *const *candidates)
{
    size_t length = strlen(word);
    if (length > LONGEST_WORD)
        return NULL;
    const char *nearest = NULL;
    size_t best = length / 3 + 2;
    for (; *candidates; candidates++) {
        size_t candidate_length = strlen(*candidates);
        if (candidate_length > LONGEST_WORD)
            continue;
        size_t edits = distance(word, length, *candidates, candidate_length);
        /* A word that was cut short or run on is near, however many letters differ. */
        size_t shared = MIN(length, candidate_length);
        if (shared >= 3 && g_ascii_strncasecmp(word, *candidates, shared) == 0)
            edits = MIN(edits, 2);
        if (edits < best && edits < MAX(length, candidate_length)) {
            best = edits;
            nearest = *candidates;
        }
    }
    return nearest;
}

char *jx_suggestion(const char *word, const char *const *candidates)
{
    const char *nearest = jx_nearest(word, candidates);
    return nearest ? g_strdup_printf("; did you mean '%s'?", nearest) : g_strdup("");
}

char *jx_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *shown = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        g_string_append_unichar(shown, g_unichar_iscntrl(character) ? ' ' : character);
    }
    return g_string_free(shown, FALSE);
}

char *jx_random_hex(size_t count)
{
    guint64 bits[2];
    if (getrandom(bits, sizeof bits, 0) != sizeof bits)
        g_error("getrandom: %s", g_strerror(errno));
    char *digits =
        g_strdup_printf("%016" G_GINT64_MODIFIER "x%016" G_GINT64_MODIFIER "x", bits[0], bits[1]);
    digits[MIN(count, 32)] = '\0';
    return digits;
}

const char *jx_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

void jx_append_item(GString *list, const char *separator, const char *item)
{
    if (list->len)
        g_string_append(list, separator);
    g_string_append(list, item);
}

static int compare_strings(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

void jx_sort_strings(GPtrArray *strings)
{
    g_ptr_array_sort(strings, compare_strings);
}
