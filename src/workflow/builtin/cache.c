/* As on GitHub, a cache that cannot be restored or saved is a warning, since the job can do without
 * it. A cache that was restored only in part fails the step. */
#include "workflow/builtin/cache.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/scratch.h"
#include "base/units.h"
#include "base/worker.h"
#include "workflow/builtin/cache_store.h"

#include <string.h>

#define DEFAULT_SIZE "10GiB"

enum {
    LONGEST_KEY = 512,
    MOST_KEYS = 10,
    SHORT_COMMIT_DIGITS = 7,
};

/* Jobs that run side by side have workspaces at different paths, so a path in or beside the
 * workspace is named relative to it. */
static void append_place(GString *text, const JxFileReader *reader, const char *path)
{
    g_autofree char *work = g_canonicalize_filename("../..", reader->workspace);
    if (jx_path_within(path, reader->workspace))
        g_string_append_printf(text, "workspace:%s", jx_path_below(path, reader->workspace));
    else if (jx_path_within(path, work))
        g_string_append_printf(text, "work:%s", jx_path_below(path, work));
    else /* what a container saved never lands outside a job's folders on this machine */
        g_string_append_printf(text, "%s:%s", reader->files->system, path);
}

/* An entry belongs to one project and one `path`. Scopes are stored, so this must not change. */
static char *scope_of(const JxInvocation *invocation, const char *project, const JxSearch *search)
{
    g_autoptr(GString) text = g_string_new(project);
    for (guint i = 0; i < search->patterns->len; i++) {
        const JxSearchPattern *pattern = search->patterns->pdata[i];
        g_autofree char *parts = g_strjoinv("/", pattern->parts);
        bool is_folder = pattern->folders_only || g_str_has_suffix(pattern->text, "/**");
        g_string_append_printf(text, "\n%d%d%s\n", pattern->excludes, is_folder, parts);
        append_place(text, invocation->reader, pattern->root);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
}

/* A step's `path`, and the entries that were saved from it. */
typedef struct {
    JxSearch *search;
    JxCacheStore store;
} Cache;

static void cache_clear(Cache *cache)
{
    g_clear_pointer(&cache->search, jx_search_free);
    g_free(cache->store.folder);
    g_free(cache->store.scope);
    g_free(cache->store.older_scope);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cache, cache_clear)

static bool cache_open(Cache *cache, const JxInvocation *invocation, GError **error)
{
    cache->search = jx_search_new(invocation->reader, jx_input(invocation, "path"), error);
    if (!cache->search || !(cache->store.folder = jx_cache_folder("caches-v1", error)))
        return false;
    /* Two folders with no remote are two projects, even if they have one name. Release 0.1 stored
     * their entries by that name. */
    const JxRunFolders *folders = invocation->folders;
    cache->store.scope = scope_of(
        invocation, folders->has_remote ? folders->repository : folders->source, cache->search);
    if (!folders->has_remote)
        cache->store.older_scope = scope_of(invocation, folders->repository, cache->search);
    return true;
}

/* On GitHub a key with the commit in it stands for the files, but a checkout here has uncommitted
 * changes too. So their digest goes before the commit in the key that is stored. */
static char *stored_key(const JxInvocation *invocation, const char *key)
{
    g_autofree char *commit = g_strndup(jx_github(invocation, "sha"), SHORT_COMMIT_DIGITS);
    const char *at = *commit ? strstr(key, commit) : NULL;
    g_autofree char *changes = at ? jx_run_folders_changes(invocation->folders) : NULL;
    return changes ? g_strdup_printf("%.*s%s+%s", (int)(at - key), key, changes, at)
                   : g_strdup(key);
}

static bool check_key(const char *key, GError **error)
{
    return (*key && g_utf8_strlen(key, -1) <= LONGEST_KEY && !strchr(key, ',')) ||
           jx_fail(error, JX_ERROR_INVALID,
                   "'%s' is not a valid key: it must have 1 to %d characters, and no comma", key,
                   LONGEST_KEY);
}

static bool look_up(const JxInvocation *invocation, const JxCacheStore *store, json_t **record,
                    GError **error)
{
    g_auto(GStrv) others = jx_input_lines(invocation, "restore-keys");
    if (g_strv_length(others) >= MOST_KEYS)
        return jx_fail(error, JX_ERROR_INVALID, "'restore-keys' takes at most %d keys",
                       MOST_KEYS - 1);
    char **next = others;
    for (const char *key = jx_input(invocation, "key"); key; key = *next++) {
        if (!check_key(key, error))
            return false;
        g_autofree char *stored = stored_key(invocation, key);
        if (!*record)
            *record = jx_cache_find(store, stored, true);
    }
    return true;
}

static bool run_restore(const JxInvocation *invocation, GError **error)
{
    g_auto(Cache) cache = {0};
    json_auto_t *record = NULL;
    if (!cache_open(&cache, invocation, error) ||
        !look_up(invocation, &cache.store, &record, error))
        return false;
    const char *key = jx_input(invocation, "key"), *found = jx_json_string(record, "key");
    jx_set_output(invocation, "cache-primary-key", key);
    g_autofree char *stored = stored_key(invocation, key);
    bool is_hit = g_strcmp0(found, stored) == 0;
    found = is_hit ? key : found;

    bool only_look = jx_input_is(invocation, "lookup-only", "true");
    g_autoptr(GError) cause = NULL;
    const char *bound_to = jx_json_string(record, "bound_to");
    if (bound_to && !g_str_equal(bound_to, invocation->reader->workspace)) {
        jx_worker_log("Warning: the cache '%s' holds a virtual environment that works only in %s",
                      found, bound_to);
        found = NULL;
    }
    g_autoptr(JxFileWriter) writer = jx_file_writer_new(invocation->reader, JX_COPY_EXACT);
    if (found && !only_look &&
        !jx_cache_restore(record, cache.search, invocation->reader, writer, &cause)) {
        if (jx_file_writer_has_written(writer))
            return jx_fail(error, JX_ERROR_FAILED,
                           "only a part of the cache '%s' could be restored, and it cannot be "
                           "taken back: %s",
                           found, cause->message);
        jx_worker_log("Warning: cannot restore the cache '%s': %s", found, cause->message);
        found = NULL;
    }
    jx_json_set(invocation->state, "key", json_string(key));
    if (!found && jx_input_is(invocation, "fail-on-cache-miss", "true"))
        return jx_fail(error, JX_ERROR_NOT_FOUND,
                       "there is no cache for the key '%s', and 'fail-on-cache-miss' is set", key);
    if (!found) {
        if (invocation->version == JX_VERSION_OF(4, 1, 0))
            jx_set_output(invocation, "cache-hit", "false");
        jx_worker_log("There is no cache for the key '%s'", key);
        return true;
    }
    jx_set_output(invocation, "cache-hit", is_hit ? "true" : "false");
    jx_set_output(invocation, "cache-matched-key", found);
    jx_worker_log("%s the cache '%s'", only_look ? "Found" : "Restored", found);
    return true;
}

static bool read_limit(gint64 *limit, GError **error)
{
    const char *setting = jx_getenv("JOBEXEC_CACHE_SIZE");
    if (jx_parse_size(setting ? setting : DEFAULT_SIZE, limit, error))
        return true;
    g_prefix_error(error, "JOBEXEC_CACHE_SIZE: ");
    return false;
}

static bool save(const JxInvocation *invocation, const char *key, gint64 limit, GError **error)
{
    g_auto(Cache) cache = {0};
    if (!check_key(key, error) || !cache_open(&cache, invocation, error))
        return false;
    g_autofree char *stored = stored_key(invocation, key);
    json_auto_t *present = jx_cache_find(&cache.store, stored, false);
    if (present) {
        jx_worker_log("The cache '%s' exists, so it is not saved again", key);
        return true;
    }
    gint64 bytes;
    if (!jx_cache_save(&cache.store, stored, cache.search, invocation->reader, limit, &bytes,
                       error))
        return false;
    g_autofree char *size = jx_format_size(bytes);
    jx_worker_log("Saved the cache '%s' (%s)", key, size);
    return true;
}

static bool run_save(const JxInvocation *invocation, GError **error)
{
    /* The job may have changed the files that the key was computed from. */
    const char *key =
        invocation->post ? jx_json_string(invocation->state, "key") : jx_input(invocation, "key");
    gint64 limit;
    if (!read_limit(&limit, error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (!key)
        jx_worker_log("The cache is not saved, since its restore did not finish");
    else if (!save(invocation, key, limit, &cause))
        jx_worker_log("Warning: cannot save the cache '%s': %s", key, cause->message);
    return true;
}

/* clang-format off */
#define RESTORE_INPUTS                                                                    \
    {"path", .use = JX_INPUT_REQUIRED},                                                   \
    {"key", .use = JX_INPUT_REQUIRED},                                                    \
    {"restore-keys"},                                                                     \
    {"fail-on-cache-miss", "false", JX_SWITCH, JX_INPUT_LENIENT, JX_VERSION_OF(3, 2, 4)}, \
    {"lookup-only", "false", JX_SWITCH, JX_INPUT_LENIENT, JX_VERSION_OF(3, 3, 0)},        \
    {"enableCrossOsArchive", "false", .use = JX_INPUT_NO_EFFECT}
/* clang-format on */

static const JxInput cache_inputs[] = {
    RESTORE_INPUTS,
    {"upload-chunk-size", .use = JX_INPUT_NO_EFFECT},
    {"save-always", "false", .use = JX_INPUT_NO_EFFECT},
    {NULL},
};
static const JxInput restore_inputs[] = {RESTORE_INPUTS, {NULL}};
static const JxInput save_inputs[] = {
    {"path"},
    {"key"},
    {"upload-chunk-size", .use = JX_INPUT_NO_EFFECT},
    {"enableCrossOsArchive", "false", .use = JX_INPUT_NO_EFFECT},
    {NULL},
};

const JxBuiltin jx_builtin_cache = {"actions/cache", "", cache_inputs, run_restore, run_save};
const JxBuiltin jx_builtin_cache_restore = {"actions/cache", "restore", restore_inputs,
                                            run_restore};
const JxBuiltin jx_builtin_cache_save = {"actions/cache", "save", save_inputs, run_save};
