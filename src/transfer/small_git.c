#include "transfer/small_git.h"

#include "base/files.h"
#include "base/git.h"
#include "base/scratch.h"
#include "base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* git would otherwise map a whole pack into its memory. */
#define IN_LITTLE_MEMORY                                                       \
    "-c", "core.packedGitWindowSize=4m", "-c", "core.packedGitLimit=8m", "-c", \
        "core.deltaBaseCacheLimit=8m", "-c", "core.bigFileThreshold=8m"

enum {
    MOST_PACK_FILES = 100,
};

/* What the .git is to hold. */
typedef struct {
    const char *source;
    bool history;
    char *folder; /* which holds it */
    JxRevision *head;
    char *origin;  /* or NULL */
    GString *refs; /* lines of "OBJECT NAME" */
} Wanted;

static bool write_file(const Wanted *wanted, const char *name, const char *bytes, size_t length,
                       GError **error)
{
    g_autofree char *path = g_build_filename(wanted->folder, name, NULL);
    return g_file_set_contents_full(path, bytes, (gssize)length, G_FILE_SET_CONTENTS_NONE, 0666,
                                    error);
}

static char *source_path(const Wanted *wanted, const char *name)
{
    g_autofree char *path = jx_git_line(wanted->source, JX_GIT("rev-parse", "--git-path", name));
    return g_canonicalize_filename(path ? path : name, wanted->source);
}

/* A file that the source lacks is no error. */
static bool copy_file(const Wanted *wanted, const char *name, GError **error)
{
    g_autofree char *from = source_path(wanted, name), *to = g_strconcat(".git/", name, NULL);
    g_autoptr(GMappedFile) file = g_mapped_file_new(from, FALSE, NULL);
    return !file || !g_mapped_file_get_length(file) ||
           write_file(wanted, to, g_mapped_file_get_contents(file), g_mapped_file_get_length(file),
                      error);
}

/* Adds the object at the start of each line. */
static void add_objects(GString *list, const char *lines, const char *suffix)
{
    g_auto(GStrv) each = g_strsplit(lines, "\n", -1);
    for (char **line = each; *line; line++) {
        if (jx_git_is_commit_id(g_strdelimit(*line, " ", '\0')))
            g_string_append_printf(list, "%s%s\n", *line, suffix);
    }
}

/* The source's objects are borrowed for a moment, so that git writes nothing there. */
static bool pack(const Wanted *wanted, const char *state, const char *earlier, GError **error)
{
    g_autofree char *objects = source_path(wanted, "objects");
    g_autofree char *shallow = g_strconcat(wanted->head->commit, "\n", NULL);
    g_autoptr(GString) revisions = g_string_new(NULL);
    add_objects(revisions, state, "");
    g_string_append(revisions, "--not\n");
    add_objects(revisions, earlier, wanted->history ? "" : "^{tree}");
    g_autofree char *alternates =
        g_build_filename(wanted->folder, ".git/objects/info/alternates", NULL);
    return write_file(wanted, ".git/objects/info/alternates", objects, strlen(objects), error) &&
           (wanted->history
                ? copy_file(wanted, "shallow", error)
                : write_file(wanted, ".git/shallow", shallow, strlen(shallow), error)) &&
           jx_git_run(&(JxGitCall){wanted->folder, .input = revisions},
                      JX_GIT(IN_LITTLE_MEMORY, "pack-objects", "-q", "--revs", "--window=0",
                             "--compression=1", "--non-empty", "--missing=allow-any",
                             ".git/objects/pack/pack"),
                      error) &&
           jx_remove_tree(alternates, error);
}

/* The source's index knows the sizes and times of the files that are as in the commit. */
static bool write_index(const Wanted *wanted, GError **error)
{
    g_autofree char *index = g_build_filename(wanted->folder, ".git", "index", NULL);
    const char *const *reset =
        JX_GIT(IN_LITTLE_MEMORY, "read-tree", "--reset", "--no-recurse-submodules", "HEAD");
    return (copy_file(wanted, "index", NULL) && jx_git(wanted->folder, reset, NULL)) ||
           (jx_remove_tree(index, error) && jx_git(wanted->folder, reset, error));
}

/* `earlier` is the state whose objects are there, or "". */
static bool build(const Wanted *wanted, int folder, const char *state, const char *earlier,
                  GError **error)
{
    g_autoptr(GPtrArray) packs = jx_list_folder((JxFileAt){folder, ".git/objects/pack"});
    if (!packs || packs->len > MOST_PACK_FILES)
        earlier = "";
    jx_discard_at(folder, "state");
    JX_AUTO_FD int git = jx_open_at((JxFileAt){folder, ".git"}, O_PATH | O_DIRECTORY);
    g_autoptr(GPtrArray) names = jx_list_folder((JxFileAt){git, "."});
    for (guint i = 0; names && i < names->len; i++) {
        if (!*earlier || !g_str_equal(names->pdata[i], "objects"))
            jx_discard_at(git, names->pdata[i]);
    }
    const JxRevision *head = wanted->head;
    if (!jx_git_init(wanted->folder, head, wanted->origin, error))
        return false;
    bool has_branch = wanted->history && *head->ref;
    if (*head->commit &&
        !(pack(wanted, state, earlier, error) &&
          write_file(wanted, ".git/packed-refs", wanted->refs->str, wanted->refs->len, error) &&
          (has_branch || jx_git_set_head(wanted->folder, head, error)) &&
          write_index(wanted, error)))
        return false;
    /* The log would name the user. */
    jx_discard_at(folder, ".git/logs");
    return write_file(wanted, "state", state, strlen(state), error);
}

static bool update(const Wanted *wanted, int folder, GError **error)
{
    g_autofree char *state =
        g_strdup_printf("%s %s\n%s\n%s", wanted->head->commit, wanted->head->ref,
                        wanted->origin ? wanted->origin : "", wanted->refs->str);
    g_autofree char *path = g_build_filename(wanted->folder, "state", NULL);
    for (int lock = LOCK_SH;; lock = LOCK_EX) {
        g_autofree char *earlier = NULL;
        flock(folder, lock);
        g_file_get_contents(path, &earlier, NULL, NULL);
        if (g_strcmp0(earlier, state) == 0)
            return true;
        if (lock == LOCK_EX)
            return build(wanted, folder, state, earlier ? earlier : "", error);
    }
}

char *jx_small_git(const char *source, const char *key, bool history, int *lock, GError **error)
{
    g_autofree char *cache = jx_cache_folder("git", error);
    g_autoptr(JxRevision) head = cache ? jx_git_head(source, error) : NULL;
    if (!head)
        return NULL;
    static const char format[] = "--format=%(objectname) %(refname)";
    const char *const *all =
        JX_GIT("for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags");
    const char *const *tags = JX_GIT("for-each-ref", format, "--points-at=HEAD", "refs/tags");
    g_autoptr(GString) refs =
        *head->commit ? jx_git_output(source, history ? all : tags, error) : g_string_new(NULL);
    g_autofree char *address = jx_git_line(source, JX_GIT("remote", "get-url", "origin"));
    g_autofree char *origin = address ? jx_git_without_login(address) : NULL;
    g_autofree char *folder = g_strconcat(cache, "/", key, history ? "-history" : "", NULL);
    if (!refs || !jx_make_folder(folder, error))
        return NULL;
    *lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    futimens(*lock, NULL);
    jx_remove_unused(cache);
    if (!update(&(Wanted){source, history, folder, head, origin, refs}, *lock, error))
        return NULL;
    return g_build_filename(folder, ".git", NULL);
}
