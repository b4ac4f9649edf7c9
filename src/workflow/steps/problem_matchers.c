#include "workflow/steps/problem_matchers.h"

#include "base/files.h"
#include "base/json.h"
#include "expr/expr.h"

#include <math.h>
#include <string.h>

enum {
    MAX_MATCHERS = 100,
    MAX_PATTERNS = 100,
    MAX_LINE = 8192,
    MAX_MATCH_MS = 1000,
};

/* Keeps a pattern that backtracks without end from holding up the loop. */
#define MATCH_LIMIT "(*LIMIT_MATCH=1000000)"

/* What a pattern can take from a line. */
typedef enum {
    PART_FILE,
    PART_LINE,
    PART_COLUMN,
    PART_SEVERITY,
    PART_CODE,
    PART_MESSAGE,
    PART_FROM_PATH,
    PART_COUNT,
} Part;

static const char *const PART_KEYS[] = {"file", "line",    "column",  "severity",
                                        "code", "message", "fromPath"};

typedef struct {
    GRegex *regex;
    int groups[PART_COUNT]; /* -1 for a part that it does not take */
    bool loops;
} Pattern;

typedef struct {
    char *owner;
    json_t *defaults; /* "severity" and "fromPath" */
    GArray *patterns;
    unsigned serial;
} Matcher;

struct JxMatchers {
    GPtrArray *all; /* the latest is first */
    unsigned added_count;
};

struct JxMatching {
    JxMatchers *matchers;
    JxJobLog *log;
    const char *workspace;
    GString *line; /* so far; at most one byte more than MAX_LINE */
    /* By a matcher's serial: an array whose item N has the parts that its patterns up to N took
     * from the last lines, or is null. */
    GHashTable *progress;
};

/* Matcher files */

static void pattern_clear(void *pattern)
{
    g_regex_unref(((Pattern *)pattern)->regex);
}

static void matcher_free(void *data)
{
    g_autofree Matcher *matcher = data;
    g_free(matcher->owner);
    json_decref(matcher->defaults);
    g_array_unref(matcher->patterns);
}

JxMatchers *jx_matchers_new(void)
{
    JxMatchers *matchers = g_new(JxMatchers, 1);
    *matchers = (JxMatchers){g_ptr_array_new_with_free_func(matcher_free)};
    return matchers;
}

void jx_matchers_free(JxMatchers *matchers)
{
    g_ptr_array_unref(matchers->all);
    g_free(matchers);
}

/* The runner reads these files without regard to the case of their keys. An empty value
 * counts as none. */
static json_t *member(const json_t *object, const char *key)
{
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)object, name, value) {
        bool is_empty = json_is_null(value) || g_strcmp0(json_string_value(value), "") == 0;
        if (g_ascii_strcasecmp(name, key) == 0 && !is_empty)
            return value;
    }
    return NULL;
}

/* "Error", "Warning" or "Notice"; NULL for a severity that is none of them. */
static const char *severity_word(const char *severity)
{
    static const char *const words[] = {"Error", "Warning", "Notice"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (!severity || !*severity || g_ascii_strcasecmp(severity, words[i]) == 0)
            return words[i];
    }
    return NULL;
}

static bool has_hex_digits(const char *text, size_t count)
{
    while (count && g_ascii_isxdigit(*text++))
        count--;
    return count == 0;
}

/* The runner's patterns are .NET's, in its ECMAScript mode. This rewrites what PCRE refuses of
 * those: \uXXXX, the class [^], and a hyphen after \w or its like in a class. */
static char *to_pcre(const char *at)
{
    static const char SETS[] = "dDsSwW";
    GString *pattern = g_string_new(MATCH_LIMIT);
    for (bool in_class = false; *at;) {
        bool escapes = at[0] == '\\' && at[1];
        if (escapes && at[1] == 'u' && has_hex_digits(at + 2, 4)) {
            g_string_append_printf(pattern, "\\x{%.4s}", at + 2);
            at += strlen("\\uXXXX");
        } else if (escapes && in_class && strchr(SETS, at[1]) && at[2] == '-') {
            g_string_append_printf(pattern, "%.2s\\-", at);
            at += strlen("\\w-");
        } else if (!in_class && g_str_has_prefix(at, "[^]")) {
            g_string_append(pattern, "[\\s\\S]");
            at += strlen("[^]");
        } else {
            in_class = *at == '[' || (in_class && *at != ']');
            g_string_append_len(pattern, at, 1 + escapes);
            at += 1 + escapes;
        }
    }
    return g_string_free(pattern, FALSE);
}

/* `taken` has a bit for each part that an earlier pattern takes. */
static bool add_pattern(Matcher *matcher, const json_t *written, bool may_loop, unsigned *taken,
                        GError **error)
{
    const char *text = json_string_value(member(written, "regexp"));
    g_autofree char *translated = to_pcre(text ? text : "");
    GRegex *regex = g_regex_new(translated, 0, 0, NULL);
    if (!regex)
        return jx_fail(error, JX_ERROR_INVALID, "'%s' is not a valid regular expression", text);
    g_autofree char *loop = jx_expr_to_string(member(written, "loop"));
    g_array_append_val(matcher->patterns,
                       ((Pattern){regex, .loops = g_ascii_strcasecmp(loop, "true") == 0}));
    Pattern *pattern = &g_array_index(matcher->patterns, Pattern, matcher->patterns->len - 1);
    for (Part part = 0; part < PART_COUNT; part++) {
        const json_t *group = member(written, PART_KEYS[part]);
        double number = jx_expr_to_number(group);
        if (json_is_boolean(group) || number != floor(number))
            return jx_fail(error, JX_ERROR_INVALID, "'%s' must be the number of a group",
                           PART_KEYS[part]);
        if (group && (*taken & 1U << part))
            return jx_fail(error, JX_ERROR_INVALID, "two patterns set '%s'", PART_KEYS[part]);
        if (number < 0 || number > g_regex_get_capture_count(regex))
            return jx_fail(error, JX_ERROR_INVALID, "'%s' names a group that its pattern lacks",
                           PART_KEYS[part]);
        pattern->groups[part] = group ? (int)number : -1;
        *taken |= group ? 1U << part : 0;
    }
    return !pattern->loops || (may_loop && pattern->groups[PART_MESSAGE] >= 0) ||
           jx_fail(error, JX_ERROR_INVALID,
                   "only the last of several patterns may loop, and it must set 'message'");
}

static bool read_matcher(Matcher *matcher, const json_t *written, GError **error)
{
    const char *severity = json_string_value(member(written, "severity"));
    const json_t *patterns = member(written, "pattern");
    size_t count = json_array_size(patterns);
    matcher->defaults = json_pack("{ss* ss*}", "severity", severity, "fromPath",
                                  json_string_value(member(written, "fromPath")));
    if (!*matcher->owner)
        return jx_fail(error, JX_ERROR_INVALID, "it needs an owner");
    if (!severity_word(severity))
        return jx_fail(error, JX_ERROR_INVALID, "its severity must be error, warning or notice");
    if (!count || count > MAX_PATTERNS)
        return jx_fail(error, JX_ERROR_INVALID, "it needs a list of 1 to %d patterns",
                       MAX_PATTERNS);
    unsigned taken = 0;
    for (size_t i = 0; i < count; i++) {
        if (!add_pattern(matcher, json_array_get(patterns, i), i && i == count - 1, &taken, error))
            return false;
    }
    return taken & 1U << PART_MESSAGE ||
           jx_fail(error, JX_ERROR_INVALID, "none of its patterns sets 'message'");
}

static json_t *parse_file(const char *text, GError **error)
{
    json_error_t cause;
    bool is_empty = !text[strspn(text, " \t\r\n")];
    json_auto_t *file = is_empty ? json_object() : jx_expr_load_json(text, &cause);
    if (!file) {
        jx_fail(error, JX_ERROR_INVALID, "line %d: %s", cause.line, cause.text);
        return NULL;
    }
    json_t *list = member(file, "problemMatcher");
    return json_is_array(list) ? json_incref(list) : json_array();
}

static const char *owner_of(const json_t *written)
{
    const char *owner = json_string_value(member(written, "owner"));
    return owner ? owner : "";
}

static gboolean has_owner(const void *matcher, const void *owner)
{
    return g_ascii_strcasecmp(((const Matcher *)matcher)->owner, owner) == 0;
}

void jx_matchers_remove(JxMatchers *matchers, const char *owner)
{
    guint index;
    if (g_ptr_array_find_with_equal_func(matchers->all, owner, has_owner, &index))
        g_ptr_array_remove_index(matchers->all, index);
}

bool jx_matchers_remove_listed(JxMatchers *matchers, const char *text, GError **error)
{
    json_auto_t *list = parse_file(text, error);
    for (size_t i = 0; i < json_array_size(list); i++)
        jx_matchers_remove(matchers, owner_of(json_array_get(list, i)));
    return list != NULL;
}

bool jx_matchers_add(JxMatchers *matchers, const char *text, GError **error)
{
    json_auto_t *list = parse_file(text, error);
    if (!list)
        return false;
    if (matchers->all->len + json_array_size(list) > MAX_MATCHERS)
        return jx_fail(error, JX_ERROR_INVALID, "a job has %d matchers at most", MAX_MATCHERS);
    g_autoptr(GPtrArray) added = g_ptr_array_new_with_free_func(matcher_free);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *owner = owner_of(json_array_get(list, i));
        if (g_ptr_array_find_with_equal_func(added, owner, has_owner, NULL))
            return jx_fail(error, JX_ERROR_INVALID, "two matchers have the owner '%s'", owner);
        Matcher *matcher = g_new(Matcher, 1);
        *matcher = (Matcher){g_strdup(owner), NULL, g_array_new(FALSE, FALSE, sizeof(Pattern)),
                             ++matchers->added_count};
        g_array_set_clear_func(matcher->patterns, pattern_clear);
        g_ptr_array_add(added, matcher);
        if (!read_matcher(matcher, json_array_get(list, i), error)) {
            g_prefix_error(error, "the matcher '%s': ", owner);
            return false;
        }
    }
    while (added->len) {
        Matcher *matcher = g_ptr_array_steal_index(added, added->len - 1);
        jx_matchers_remove(matchers, matcher->owner);
        g_ptr_array_insert(matchers->all, 0, matcher);
    }
    return true;
}

/* Matching */

/* A new object with the `earlier` parts and those of this line; NULL if the line does not match. */
static json_t *match_pattern(const Pattern *pattern, const char *line, const json_t *earlier,
                             GError **error)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match_full(pattern->regex, line, -1, 0, 0, &match, error))
        return NULL;
    json_t *parts = earlier ? json_copy((json_t *)earlier) : json_object();
    for (Part part = 0; part < PART_COUNT; part++) {
        g_autofree char *text =
            pattern->groups[part] < 0 ? NULL : g_match_info_fetch(match, pattern->groups[part]);
        if (text && *g_strstrip(text))
            json_object_set_new(parts, PART_KEYS[part], jx_json_text(text));
    }
    return parts;
}

/* Gives the parts of a problem that ends with this line, or NULL. The patterns must match lines
 * that follow each other, and the last is tried first so that a line moves each match one on. */
static json_t *match_line(const Matcher *matcher, json_t *progress, const char *line,
                          GError **error)
{
    guint last = matcher->patterns->len - 1;
    for (guint i = last + 1; i-- > 0 && !*error;) {
        const Pattern *pattern = &g_array_index(matcher->patterns, Pattern, i);
        json_auto_t *earlier = i ? json_incref(json_array_get(progress, i - 1)) : NULL;
        if (i && !json_is_object(earlier))
            continue;
        json_t *parts = match_pattern(pattern, line, earlier, error);
        if (parts && i == last) {
            for (guint n = 0; n < last; n++)
                json_array_set(progress, n, pattern->loops && n == i - 1 ? earlier : json_null());
            json_object_update_missing(parts, matcher->defaults);
            return parts;
        }
        json_array_set_new(progress, i == last ? i - 1 : i, parts ? parts : json_null());
    }
    return NULL;
}

static const char *number_or_null(const char *text)
{
    return text && !text[strspn(text, G_CSET_DIGITS)] ? text : NULL;
}

/* False if the parts make no annotation. */
static bool annotate(const JxMatching *matching, const json_t *parts)
{
    const char *file = jx_json_string(parts, "file"), *from = jx_json_string(parts, "fromPath");
    g_autofree char *from_folder = g_path_get_dirname(from ? from : "");
    g_autofree char *base = g_canonicalize_filename(from_folder, matching->workspace);
    g_autofree char *path = file ? g_canonicalize_filename(file, base) : NULL;
    JxAnnotation annotation = {
        .severity = severity_word(jx_json_string(parts, "severity")),
        .message = jx_json_string(parts, "message"),
        .file = path && jx_path_within(path, matching->workspace)
                    ? jx_path_below(path, matching->workspace)
                    : path,
        .line = number_or_null(jx_json_string(parts, "line")),
        .column = number_or_null(jx_json_string(parts, "column")),
        .title = jx_json_string(parts, "code"),
    };
    if (annotation.severity && annotation.message)
        jx_job_log_annotate(matching->log, &annotation);
    return annotation.severity && annotation.message;
}

static void remove_colours(GString *line)
{
    char *out = line->str;
    for (const char *in = line->str; *in;) {
        if (in[0] == '\033' && in[1] == '[') {
            in += 2 + strspn(in + 2, G_CSET_DIGITS ";");
            in += *in == 'm' || *in == 'K';
        } else {
            *out++ = *in++;
        }
    }
    g_string_truncate(line, out - line->str);
}

static json_t *progress_of(JxMatching *matching, const Matcher *matcher)
{
    json_t *progress = g_hash_table_lookup(matching->progress, GUINT_TO_POINTER(matcher->serial));
    if (!progress) {
        progress = json_array();
        for (guint i = 1; i < matcher->patterns->len; i++)
            json_array_append(progress, json_null());
        g_hash_table_insert(matching->progress, GUINT_TO_POINTER(matcher->serial), progress);
    }
    return progress;
}

static gboolean is_of_another(void *serial, void *progress, void *own_serial)
{
    return serial != own_serial;
}

static void end_line(JxMatching *matching)
{
    GPtrArray *all = matching->matchers->all;
    bool is_done = matching->line->len > MAX_LINE;
    remove_colours(matching->line);
    g_autofree char *line = g_utf8_make_valid(matching->line->str, -1);
    for (guint i = 0; !is_done && i < all->len; i++) {
        const Matcher *matcher = all->pdata[i];
        g_autoptr(GError) error = NULL;
        gint64 began = jx_now();
        json_auto_t *parts = match_line(matcher, progress_of(matching, matcher), line, &error);
        if (parts) {
            g_hash_table_foreach_remove(matching->progress, is_of_another,
                                        GUINT_TO_POINTER(matcher->serial));
            is_done = annotate(matching, parts);
        } else if (error || jx_now() - began > MAX_MATCH_MS) {
            jx_job_log_line(matching->log, "Warning: the matcher '%s' is too slow, and is removed",
                            matcher->owner);
            g_ptr_array_remove_index(all, i--);
        }
    }
    g_string_truncate(matching->line, 0);
}

JxMatching *jx_matching_new(JxMatchers *matchers, JxJobLog *log, const char *workspace)
{
    JxMatching *matching = g_new(JxMatching, 1);
    *matching = (JxMatching){matchers, log, workspace, g_string_new(NULL),
                             g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)json_decref)};
    return matching;
}

void jx_matching_free(JxMatching *matching)
{
    g_string_free(matching->line, TRUE);
    g_hash_table_unref(matching->progress);
    g_free(matching);
}

void jx_matching_write(JxMatching *matching, const char *bytes, size_t length)
{
    GString *line = matching->line;
    while (length && matching->matchers->all->len) {
        const char *end = memchr(bytes, '\n', length);
        size_t count = end ? (size_t)(end + 1 - bytes) : length;
        jx_job_log_write(matching->log, bytes, count);
        g_string_append_len(line, bytes, (gssize)MIN(count - !!end, MAX_LINE + 1 - line->len));
        if (end && line->len && line->str[line->len - 1] == '\r')
            g_string_truncate(line, line->len - 1);
        if (end)
            end_line(matching);
        bytes += count;
        length -= count;
    }
    jx_job_log_write(matching->log, bytes, length);
}

void jx_matching_finish(JxMatching *matching)
{
    if (matching->line->len)
        end_line(matching);
}
