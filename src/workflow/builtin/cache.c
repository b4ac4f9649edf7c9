/* actions/cache, with its restore and save halves. As on GitHub, a cache that cannot be restored
 * or saved is a warning: the job can do without it. */
#include "base/files.h"
#include "base/units.h"
#include "workflow/builtin/cache_store.h"
#include "workflow/builtin/invocation.h"
#include "workflow/builtin/store.h"

#include "base/environment.h"

#include <string.h>

#define DEFAULT_SIZE "10GiB"

enum {
    LONGEST_KEY = 512,
    MOST_KEYS = 10,
};

/* Jobs that run side by side have their own workspaces, so a place is named by where it stands from
 * there. */
static void append_place(GString *text, const JxView *view, const char *path)
{
    g_autofree char *work = g_canonicalize_filename("../..", view->workspace);
    if (jx_path_within(path, view->workspace))
        g_string_append_printf(text, "workspace:%s", jx_path_below(path, view->workspace));
    else if (jx_path_within(path, work))
        g_string_append_printf(text, "work:%s", jx_path_below(path, work));
    else /* what a container saved never lands outside a job's folders on this machine */
        g_string_append_printf(text, "%s:%s", view->container ? "container" : "host", path);
}

/* An entry belongs to one repository and one `path`. */
static char *scope_of(const JxInvocation *invocation, const JxGlob *glob)
{
    g_autoptr(GString) text = g_string_new(invocation->builtins->repository);
    for (guint i = 0; i < glob->patterns->len; i++) {
        const JxGlobPattern *pattern = glob->patterns->pdata[i];
        g_autofree char *parts = g_strjoinv("/", pattern->parts);
        g_string_append_printf(text, "\n%d%d%s\n", pattern->excludes, pattern->folders_only, parts);
        append_place(text, &invocation->call->view, pattern->root);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
}

/* A step's `path`, and the entries that were saved from it. */
typedef struct {
    JxGlob *glob;
    JxCacheStore store;
} Cache;

static void cache_clear(Cache *cache)
{
    g_clear_pointer(&cache->glob, jx_glob_free);
    g_free(cache->store.folder);
    g_free(cache->store.scope);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cache, cache_clear)

static bool cache_open(Cache *cache, const JxInvocation *invocation, GError **error)
{
    cache->glob = jx_glob_new(&invocation->call->view, jx_input(invocation, "path"), error);
    if (cache->glob)
        cache->store =
            (JxCacheStore){jx_lasting_folder("caches-v1", error), scope_of(invocation, cache->glob),
                           invocation->call->view.workspace};
    return cache->store.folder != NULL;
}

static bool check_key(const char *key, GError **error)
{
    return (g_utf8_strlen(key, -1) <= LONGEST_KEY && !strchr(key, ',')) ||
           jx_fail(error, JX_ERROR_INVALID,
                   "'%s' is not a valid key: it may have %d characters, and no comma", key,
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
        if (!*record)
            *record = jx_cache_find(store, key, true);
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
    jx_json_set(invocation->state, "key", json_string(key));

    bool only_look = jx_input_is(invocation, "lookup-only", "true");
    g_autoptr(GError) cause = NULL;
    const char *bound_to = jx_json_string(record, "bound_to");
    if (bound_to && !g_str_equal(bound_to, cache.store.workspace)) {
        jx_work_log(invocation->work,
                    "Warning: the cache '%s' holds a virtual environment that works only in %s",
                    found, bound_to);
        found = NULL;
    }
    if (found && !only_look && !jx_cache_restore(record, cache.glob, invocation->disk, &cause)) {
        jx_work_log(invocation->work, "Warning: cannot restore the cache '%s': %s", found,
                    cause->message);
        found = NULL;
    }
    if (!found && jx_input_is(invocation, "fail-on-cache-miss", "true"))
        return jx_fail(error, JX_ERROR_NOT_FOUND,
                       "there is no cache for the key '%s', and 'fail-on-cache-miss' is set", key);
    if (!found) {
        jx_work_log(invocation->work, "There is no cache for the key '%s'", key);
        return true;
    }
    jx_set_output(invocation, "cache-hit", g_str_equal(found, key) ? "true" : "false");
    jx_set_output(invocation, "cache-matched-key", found);
    jx_work_log(invocation->work, "%s the cache '%s'", only_look ? "Found" : "Restored", found);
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

static bool run_save(const JxInvocation *invocation, GError **error)
{
    /* The job may have changed the files that the key was computed from. */
    const char *key =
        invocation->call->post ? jx_json_string(invocation->call->state, "key") : NULL;
    key = key ? key : jx_input(invocation, "key");
    gint64 limit, bytes;
    g_auto(Cache) cache = {0};
    if (!check_key(key, error) || !read_limit(&limit, error) ||
        !cache_open(&cache, invocation, error))
        return false;
    json_auto_t *present = jx_cache_find(&cache.store, key, false);
    g_autoptr(GError) cause = NULL;
    if (present) {
        jx_work_log(invocation->work, "The cache '%s' exists, so it is not saved again", key);
    } else if (jx_cache_save(&cache.store, key, cache.glob, invocation->disk, limit, &bytes,
                             &cause)) {
        g_autofree char *size = jx_format_size(bytes);
        jx_work_log(invocation->work, "Saved the cache '%s' (%s)", key, size);
    } else {
        jx_work_log(invocation->work, "Warning: cannot save the cache '%s': %s", key,
                    cause->message);
    }
    return true;
}

/* clang-format off */
#define COMMON_INPUTS                   \
    {"path", .use = JX_INPUT_REQUIRED}, \
    {"key", .use = JX_INPUT_REQUIRED},  \
    {"enableCrossOsArchive", "false", JX_SWITCH, JX_INPUT_IDLE}
#define RESTORE_INPUTS                          \
    {"restore-keys"},                           \
    {"fail-on-cache-miss", "false", JX_SWITCH}, \
    {"lookup-only", "false", JX_SWITCH}
#define SAVE_INPUTS {"upload-chunk-size", .use = JX_INPUT_IDLE}
/* clang-format on */

static const JxInput cache_inputs[] = {
    COMMON_INPUTS, RESTORE_INPUTS, SAVE_INPUTS, {"save-always", "false", JX_SWITCH, JX_INPUT_IDLE},
    {NULL},
};
static const JxInput restore_inputs[] = {COMMON_INPUTS, RESTORE_INPUTS, {NULL}};
static const JxInput save_inputs[] = {COMMON_INPUTS, SAVE_INPUTS, {NULL}};

const JxBuiltin jx_builtin_cache = {"actions/cache", "", cache_inputs, run_restore, run_save};
const JxBuiltin jx_builtin_cache_restore = {"actions/cache", "restore", restore_inputs,
                                            run_restore};
const JxBuiltin jx_builtin_cache_save = {"actions/cache", "save", save_inputs, run_save};
