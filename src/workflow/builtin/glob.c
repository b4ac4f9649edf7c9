#include "workflow/builtin/glob.h"

#include "base/files.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

enum {
    MAX_PATTERNS = 1000,
    MAX_PARTS = 62, /* a match's progress is a bit for each */
    MAX_DEPTH = 500,
};

static void pattern_free(void *data)
{
    JxGlobPattern *pattern = data;
    g_free(pattern->root);
    g_strfreev(pattern->parts);
    g_free(pattern);
}

void jx_glob_free(JxGlob *glob)
{
    g_ptr_array_unref(glob->patterns);
    g_ptr_array_unref(glob->roots);
    g_free(glob);
}

/* The workspace and the home folder are taken as they are, even with a '[' in their names. */
static JxGlobPattern *pattern_new(const JxView *view, char *text)
{
    JxGlobPattern *pattern = g_new0(JxGlobPattern, 1);
    for (; *text == '!'; text = g_strchug(text + 1))
        pattern->excludes = !pattern->excludes;
    pattern->folders_only = g_str_has_suffix(text, "/") || g_str_has_suffix(text, "/**");
    size_t known = jx_path_within(text, view->workspace) ? strlen(view->workspace) : 0;
    size_t literal = known + strcspn(text + known, "*?[\\");
    if (text[literal]) {
        while (literal > 0 && text[literal - 1] != '/')
            literal--;
    }
    g_autofree char *root = g_strndup(text, literal);
    pattern->root = jx_view_absolute(view, root);
    g_auto(GStrv) names = g_strsplit(text + literal, "/", -1);
    g_autoptr(GStrvBuilder) parts = g_strv_builder_new();
    for (char **name = names; *name; name++) {
        if (**name && !g_str_equal(*name, "."))
            g_strv_builder_add(parts, *name);
    }
    pattern->parts = g_strv_builder_end(parts);
    return pattern;
}

static void add_root(JxGlob *glob, char *root)
{
    for (guint i = 0; i < glob->patterns->len; i++) {
        const JxGlobPattern *other = glob->patterns->pdata[i];
        if (!other->excludes && jx_path_within(root, other->root) &&
            !g_str_equal(root, other->root))
            return;
    }
    if (!g_ptr_array_find_with_equal_func(glob->roots, root, g_str_equal, NULL))
        g_ptr_array_add(glob->roots, root);
}

JxGlob *jx_glob_new(const JxView *view, const char *lines, GError **error)
{
    g_autoptr(JxGlob) glob = g_new(JxGlob, 1);
    *glob = (JxGlob){g_ptr_array_new_with_free_func(pattern_free), g_ptr_array_new()};
    g_auto(GStrv) texts = g_strsplit_set(lines, "\r\n", -1);
    for (char **text = texts; *text; text++) {
        if (!*g_strstrip(*text) || **text == '#')
            continue;
        JxGlobPattern *pattern = pattern_new(view, *text);
        g_ptr_array_add(glob->patterns, pattern);
        if (glob->patterns->len > MAX_PATTERNS || g_strv_length(pattern->parts) > MAX_PARTS) {
            jx_fail(error, JX_ERROR_INVALID,
                    "the limit is %d patterns, each with %d names from its first wildcard on",
                    MAX_PATTERNS, MAX_PARTS);
            return NULL;
        }
    }
    for (guint i = 0; i < glob->patterns->len; i++) {
        const JxGlobPattern *pattern = glob->patterns->pdata[i];
        if (!pattern->excludes)
            add_root(glob, pattern->root);
    }
    return g_steal_pointer(&glob);
}

typedef enum {
    FIT_NONE,
    FIT_BELOW, /* something that it holds may match */
    FIT_WHOLE,
} Fit;

/* Bit N of `reached` says that the first N parts can stand for the names so far. */
static guint64 pass_empty_stars(char *const *parts, guint64 reached)
{
    for (size_t i = 0; parts[i]; i++) {
        if (reached >> i & 1 && g_str_equal(parts[i], "**"))
            reached |= G_GUINT64_CONSTANT(2) << i;
    }
    return reached;
}

static guint64 pass_name(char *const *parts, guint64 reached, const char *name)
{
    guint64 next = 0;
    for (size_t i = 0; parts[i]; i++) {
        if (!(reached >> i & 1))
            continue;
        if (g_str_equal(parts[i], "**"))
            next |= G_GUINT64_CONSTANT(1) << i;
        else if (fnmatch(parts[i], name, 0) == 0)
            next |= G_GUINT64_CONSTANT(2) << i;
    }
    return pass_empty_stars(parts, next);
}

static Fit fit_of(const JxGlobPattern *pattern, const char *path, bool is_folder)
{
    if (!jx_path_within(path, pattern->root))
        return jx_path_within(pattern->root, path) ? FIT_BELOW : FIT_NONE;
    const guint64 all = G_GUINT64_CONSTANT(1) << g_strv_length(pattern->parts);
    guint64 reached = pass_empty_stars(pattern->parts, 1);
    g_autofree char *names = g_strdup(jx_path_below(path, pattern->root));
    for (char *rest = *names ? names : NULL; rest && reached;) {
        if (reached & all)
            return FIT_WHOLE;
        reached = pass_name(pattern->parts, reached, strsep(&rest, "/"));
    }
    if (reached & all && (is_folder || !pattern->folders_only))
        return FIT_WHOLE;
    return reached ? FIT_BELOW : FIT_NONE;
}

static Fit decide(const JxGlob *glob, const char *path, bool is_folder)
{
    Fit decision = FIT_NONE;
    for (guint i = 0; i < glob->patterns->len; i++) {
        const JxGlobPattern *pattern = glob->patterns->pdata[i];
        Fit fit = fit_of(pattern, path, is_folder);
        if (!pattern->excludes)
            decision = MAX(decision, fit);
        else if (fit == FIT_WHOLE)
            decision = FIT_NONE;
    }
    return decision;
}

typedef struct {
    const JxGlob *glob;
    JxDisk *disk;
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
    g_autoptr(GPtrArray) names = jx_list_folder(jx_disk_locate(walk->disk, folder->real, false));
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

static bool walk_path(const Walk *walk, const char *path, const char *real)
{
    if ((walk->glob->skip_hidden && strrchr(path, '/')[1] == '.') ||
        (decide(walk->glob, path, true) == FIT_NONE && decide(walk->glob, path, false) == FIT_NONE))
        return true;
    JxMatch match = {path, real, walk->root};
    if (!jx_disk_stat(walk->disk, real, &match.status))
        return errno == ENOENT || errno == ENOTDIR ||
               jx_fail_errno(walk->error, "cannot read %s", path);
    if (S_ISLNK(match.status.st_mode) && walk->glob->follow_links) {
        /* A link that leads nowhere is passed over. */
        g_autofree char *target = jx_disk_resolve(walk->disk, real, NULL);
        return !target || walk_path(walk, path, target);
    }
    const struct stat *skipped = walk->glob->skipped;
    if (skipped && skipped->st_ino == match.status.st_ino && skipped->st_dev == match.status.st_dev)
        return true;
    bool is_folder = S_ISDIR(match.status.st_mode);
    Fit fit = decide(walk->glob, path, is_folder);
    if (fit == FIT_WHOLE && !walk->visit(&match, walk->data, walk->error))
        return false;
    return !is_folder || fit == FIT_NONE || walk_folder(walk, &match);
}

bool jx_glob_walk(const JxGlob *glob, JxDisk *disk, JxMatchVisitor visit, void *data,
                  GError **error)
{
    g_autoptr(GPtrArray) above = g_ptr_array_new();
    for (guint i = 0; i < glob->roots->len; i++) {
        const Walk walk = {glob, disk, visit, data, error, glob->roots->pdata[i], above};
        g_autofree char *real =
            (glob->mounts_only ? jx_disk_resolve : jx_disk_fetch)(disk, walk.root, error);
        if (!real || !walk_path(&walk, walk.root, real))
            return false;
    }
    return true;
}
