#include "workflow/builtin/search.h"

#include "base/files.h"
#include "base/glob.h"
#include "base/worker.h"

#include <string.h>

enum {
    MAX_PATTERNS = 1000,
    MAX_PARTS = 62,
    MAX_DEPTH = 500,
};

static void pattern_free(void *data)
{
    JxSearchPattern *pattern = data;
    g_free(pattern->text);
    g_free(pattern->root);
    g_strfreev(pattern->parts);
    g_free(pattern);
}

void jx_search_free(JxSearch *search)
{
    g_ptr_array_unref(search->patterns);
    g_ptr_array_unref(search->roots);
    g_free(search);
}

/* The paths of the workspace and the home folder are no patterns, even with a '[' in them. */
static JxSearchPattern *pattern_new(const JxFileReader *reader, char *text)
{
    JxSearchPattern *pattern = g_new0(JxSearchPattern, 1);
    for (; *text == '!'; text = g_strchug(text + 1))
        pattern->excludes = !pattern->excludes;
    pattern->text = g_strdup(text);
    pattern->folders_only = g_str_has_suffix(text, "/");
    size_t known = jx_path_within(text, reader->workspace) ? strlen(reader->workspace) : 0;
    g_autoptr(GString) root = g_string_new_len(text, (gssize)known);
    g_auto(GStrv) names = g_strsplit(text + known, "/", -1);
    char **name = names;
    for (char *literal; *name && (literal = jx_glob_literal(*name)); name++) {
        g_string_append_printf(root, "%s/", literal);
        g_free(literal);
    }
    pattern->root = jx_file_reader_absolute(reader, root->str);
    g_autoptr(GStrvBuilder) parts = g_strv_builder_new();
    for (; *name; name++) {
        if (**name)
            g_strv_builder_add(parts, *name);
    }
    pattern->parts = g_strv_builder_end(parts);
    return pattern;
}

static void add_root(JxSearch *search, char *root)
{
    for (guint i = 0; i < search->patterns->len; i++) {
        const JxSearchPattern *other = search->patterns->pdata[i];
        if (!other->excludes && jx_path_within(root, other->root) &&
            !g_str_equal(root, other->root))
            return;
    }
    if (!g_ptr_array_find_with_equal_func(search->roots, root, g_str_equal, NULL))
        g_ptr_array_add(search->roots, root);
}

JxSearch *jx_search_new(const JxFileReader *reader, const char *lines, GError **error)
{
    g_autoptr(JxSearch) search = g_new(JxSearch, 1);
    *search = (JxSearch){g_ptr_array_new_with_free_func(pattern_free), g_ptr_array_new()};
    g_auto(GStrv) texts = g_strsplit_set(lines, "\r\n", -1);
    for (char **text = texts; *text; text++) {
        if (!*g_strstrip(*text) || **text == '#')
            continue;
        JxSearchPattern *pattern = pattern_new(reader, *text);
        g_ptr_array_add(search->patterns, pattern);
        if (search->patterns->len > MAX_PATTERNS || g_strv_length(pattern->parts) > MAX_PARTS) {
            jx_fail(error, JX_ERROR_INVALID,
                    "the limit is %d patterns, each with %d names from its first wildcard on",
                    MAX_PATTERNS, MAX_PARTS);
            return NULL;
        }
    }
    for (guint i = 0; i < search->patterns->len; i++) {
        const JxSearchPattern *pattern = search->patterns->pdata[i];
        if (!pattern->excludes)
            add_root(search, pattern->root);
    }
    return g_steal_pointer(&search);
}

typedef enum {
    FIT_NONE,
    FIT_BELOW, /* something that it holds may match */
    FIT_WHOLE,
} Fit;

static Fit fit_of(const JxSearchPattern *pattern, const char *path, bool is_folder)
{
    if (!jx_path_within(path, pattern->root))
        return jx_path_within(pattern->root, path) ? FIT_BELOW : FIT_NONE;
    JxGlobFit fit = jx_glob_fit(pattern->parts, jx_path_below(path, pattern->root));
    if (fit.folder_above || (fit.path && (is_folder || !pattern->folders_only)))
        return FIT_WHOLE;
    return fit.below ? FIT_BELOW : FIT_NONE;
}

static Fit decide(const JxSearch *search, const char *path, bool is_folder)
{
    Fit decision = FIT_NONE;
    for (guint i = 0; i < search->patterns->len; i++) {
        const JxSearchPattern *pattern = search->patterns->pdata[i];
        Fit fit = fit_of(pattern, path, is_folder);
        if (!pattern->excludes)
            decision = MAX(decision, fit);
        else if (fit == FIT_WHOLE)
            decision = FIT_NONE;
    }
    return decision;
}

typedef struct {
    const JxSearch *search;
    JxFileReader *reader;
    JxMatchVisitor visit;
    void *data;
    GError **error;
    const char *root;
    GPtrArray *above; /* the real paths of the folders that the walk is in */
} Walk;

static bool walk_path(const Walk *walk, const char *path, const char *real);

static bool walk_folder(const Walk *walk, const JxMatch *folder)
{
    if (g_ptr_array_find_with_equal_func(walk->above, folder->real, g_str_equal, NULL))
        return true; /* links in a circle */
    if (walk->above->len == MAX_DEPTH)
        return jx_fail(walk->error, JX_ERROR_FAILED, "%s has more than %d levels of folders",
                       walk->root, MAX_DEPTH);
    g_autoptr(GPtrArray) names = jx_list_folder(jx_file_reader_locate(walk->reader, folder->real));
    if (!names)
        return jx_fail_errno(walk->error, "cannot read %s", folder->path);
    g_ptr_array_add(walk->above, (char *)folder->real);
    bool walked = true;
    for (guint i = 0; walked && i < names->len; i++) {
        g_autofree char *path = g_build_filename(folder->path, names->pdata[i], NULL);
        g_autofree char *real = g_build_filename(folder->real, names->pdata[i], NULL);
        walked = walk_path(walk, path, real);
    }
    g_ptr_array_remove_index(walk->above, walk->above->len - 1);
    return walked;
}

/* Takes over `cause`, and goes on with the search after two errors: a place that can never be read,
 * such as a tmpfs, and a circle of links, which leads to no file. */
static bool pass_over(const Walk *walk, const char *path, GError *cause)
{
    if (cause->code != JX_ERROR_DENIED && cause->code != JX_ERROR_INVALID) {
        g_propagate_error(walk->error, cause);
        return false;
    }
    if (cause->code == JX_ERROR_DENIED)
        jx_worker_log("Warning: %s is left out: %s", path, cause->message);
    g_error_free(cause);
    return true;
}

static bool walk_path(const Walk *walk, const char *path, const char *real)
{
    Fit as_file = decide(walk->search, path, false);
    if ((walk->search->skip_hidden && strrchr(path, '/')[1] == '.') ||
        (as_file == FIT_NONE && decide(walk->search, path, true) == FIT_NONE))
        return true;
    if (!jx_worker_check(walk->error))
        return false;
    JxMatch match = {path, real, walk->root};
    /* A file that does not match is not worth a copy. */
    if (as_file != FIT_WHOLE &&
        jx_stat_at(jx_file_reader_locate(walk->reader, real), &match.status) &&
        S_ISREG(match.status.st_mode))
        return true;
    GError *cause = NULL;
    if (!jx_file_reader_stat(walk->reader, real, &match.status, &cause))
        return pass_over(walk, path, cause);
    if (!match.status.st_mode)
        return true;
    if (S_ISLNK(match.status.st_mode) && walk->search->links == JX_FOLLOW_ALL) {
        g_autofree char *target = jx_file_reader_follow(walk->reader, real, &cause);
        return target ? walk_path(walk, path, target) : pass_over(walk, path, cause);
    }
    const struct stat *skipped = walk->search->skipped;
    if (skipped && skipped->st_ino == match.status.st_ino && skipped->st_dev == match.status.st_dev)
        return true;
    bool is_folder = S_ISDIR(match.status.st_mode);
    Fit fit = decide(walk->search, path, is_folder);
    if (fit == FIT_WHOLE && !walk->visit(&match, walk->data, walk->error))
        return false;
    return !is_folder || fit == FIT_NONE || walk_folder(walk, &match);
}

static bool check_pattern(const JxSearchPattern *pattern, GError **error)
{
    if (!*pattern->text)
        return jx_fail(error, JX_ERROR_INVALID, "'!' needs a pattern after it");
    g_autofree char *names = g_strconcat("/", pattern->text, "/", NULL);
    return (!strstr(names, "/../") && !strstr(names + 1, "/./")) ||
           jx_fail(error, JX_ERROR_INVALID,
                   "GitHub allows no '..' in the pattern '%s', and '.' only at its start; give an "
                   "absolute path",
                   pattern->text);
}

/* The real path of a root. The links above it are always followed. */
static char *find_root(const JxSearch *search, JxFileReader *reader, const char *root,
                       GError **error)
{
    if (search->links != JX_FOLLOW_NONE || jx_path_within(reader->workspace, root))
        return jx_file_reader_follow(reader, root, error);
    g_autofree char *parent = g_path_get_dirname(root);
    g_autofree char *real = jx_file_reader_resolve(reader, parent, error);
    return real ? g_build_filename(real, strrchr(root, '/'), NULL) : NULL;
}

bool jx_search_walk(const JxSearch *search, JxFileReader *reader, JxMatchVisitor visit, void *data,
                    GError **error)
{
    for (guint i = 0; i < search->patterns->len; i++) {
        if (!check_pattern(search->patterns->pdata[i], error))
            return false;
    }
    g_autoptr(GPtrArray) above = g_ptr_array_new();
    for (guint i = 0; i < search->roots->len; i++) {
        const Walk walk = {search, reader, visit, data, error, search->roots->pdata[i], above};
        g_autofree char *real = find_root(search, reader, walk.root, error);
        if (!real || !walk_path(&walk, walk.root, real))
            return false;
    }
    return true;
}
