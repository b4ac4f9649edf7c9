#include "base/worktree.h"

#include "base/files.h"
#include "base/git.h"
#include "base/program.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STATUS "status", "--porcelain", "-z", "--no-renames"

static GString *output_of(const char *folder, const char *const *argv)
{
    return jx_program_output(&(JxProgramCall){.argv = argv, .folder = folder}, NULL);
}

static char *line_of(const char *folder, const char *const *argv)
{
    g_autoptr(GString) output = output_of(folder, argv);
    return output ? g_strndup(output->str, strcspn(output->str, "\n")) : NULL;
}

bool jx_worktree_may_hold(const char *folder)
{
    g_autofree char *above = realpath(folder, NULL);
    for (char *end = above ? strchr(above, '\0') : NULL; end; end = strrchr(above, '/')) {
        *end = '\0';
        g_autofree char *path = g_strconcat(above, "/.git", NULL);
        if (access(path, F_OK) == 0)
            return true;
    }
    return g_getenv("GIT_DIR") != NULL;
}

bool jx_worktree_leaves_out(const char *root, const char *path, const char *left_out)
{
    if (!left_out)
        return false;
    g_autofree char *folder = g_canonicalize_filename(left_out, NULL);
    g_autofree char *absolute = g_build_filename(root, path, NULL);
    return jx_path_within(absolute, folder) && !jx_path_within(root, folder);
}

char **jx_worktree_variables(const char *folder)
{
    g_autoptr(GString) names =
        output_of(folder, JX_WORKTREE_GIT("config", "-z", "--show-scope", "--name-only",
                                          "--get-regexp", "^filter\\."));
    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();
    const char *given = g_getenv("GIT_CONFIG_COUNT");
    unsigned count = given ? (unsigned)g_ascii_strtoull(given, NULL, 10) : 0;
    for (const char *scope = names ? names->str : ""; *scope;) {
        const char *name = scope + strlen(scope) + 1;
        if (g_str_equal(scope, "local") || g_str_equal(scope, "worktree")) {
            g_autofree char *key = g_strdup_printf("GIT_CONFIG_KEY_%u=%s", count, name);
            g_autofree char *value = g_strdup_printf("GIT_CONFIG_VALUE_%u=", count++);
            g_strv_builder_add_many(variables, key, value, NULL);
        }
        scope = name + strlen(name) + 1;
    }
    g_autofree char *total = g_strdup_printf("GIT_CONFIG_COUNT=%u", count);
    g_strv_builder_add_many(variables, total, "GIT_NO_LAZY_FETCH=1", NULL);
    return g_strv_builder_end(variables);
}

static char *stamp_of(const char *folder, const char *left_out, bool tracked_only)
{
    if (!jx_worktree_may_hold(folder))
        return NULL;
    g_autofree char *root = g_canonicalize_filename(folder, NULL);
    /* git names each change from the top of the working tree, which may be above `root`. */
    g_autofree char *prefix = line_of(root, JX_WORKTREE_GIT("rev-parse", "--show-prefix"));
    g_autofree char *ignored =
        prefix && *prefix ? line_of(root, JX_WORKTREE_GIT("check-ignore", ".")) : NULL;
    if (!prefix || ignored)
        return NULL;
    const char *const *tracked = JX_WORKTREE_GIT(STATUS, JX_WORKTREE_TRACKED);
    const char *const *all = JX_WORKTREE_GIT(STATUS, "-uall", "--", ".");
    g_auto(GStrv) variables = jx_worktree_variables(root);
    g_autoptr(GString) entries = jx_program_output(
        &(JxProgramCall){tracked_only ? tracked : all, (const char *const *)variables, root}, NULL);
    if (!entries)
        return NULL;

    /* A changed file counts by its size and time, since it may be a data set. */
    g_autoptr(GString) changes = g_string_new(NULL);
    for (const char *entry = entries->str; *entry; entry += strlen(entry) + 1) {
        const char *change = entry + strnlen(entry, strlen("XY ") + strlen(prefix));
        if (jx_worktree_leaves_out(root, change, left_out))
            continue;
        g_autofree char *path = g_build_filename(root, change, NULL);
        struct stat status = {0};
        lstat(path, &status);
        g_string_append_printf(changes, "%s %jd %jd.%ld\n", change, (intmax_t)status.st_size,
                               (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    }
    g_autofree char *commit = line_of(root, JX_WORKTREE_GIT("rev-parse", "--verify", "HEAD"));
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, changes->str, -1);
    return g_strconcat(commit ? commit : JX_NO_COMMIT, changes->len ? "+" : NULL, digest, NULL);
}

char *jx_worktree_stamp(const char *folder, const char *left_out)
{
    return stamp_of(folder, left_out, false);
}

char *jx_worktree_code_stamp(const char *folder, const char *left_out)
{
    return stamp_of(folder, left_out, true);
}

void jx_worktree_describe(json_t *object, const char *stamp)
{
    bool has_commit = stamp && !g_str_has_prefix(stamp, JX_NO_COMMIT);
    json_object_set_new(object, "commit",
                        has_commit ? json_stringn(stamp, strcspn(stamp, "+")) : json_null());
    json_object_set_new(object, "dirty", stamp ? json_boolean(strchr(stamp, '+')) : json_null());
}

char *jx_worktree_format(const char *stamp)
{
    return g_strdup_printf("commit %.12s%s", stamp,
                           strchr(stamp, '+') ? " with uncommitted changes" : "");
}

char *jx_worktree_compare(const char *earlier, const char *present)
{
    if (!earlier || !present)
        return g_strdup("on files that git cannot compare with the present ones");
    if (g_str_equal(earlier, present))
        return NULL;
    g_autofree char *version = jx_worktree_format(earlier);
    return g_strdup_printf("on files that have changed since (%s)", version);
}
