#include "workflow/steps/file_digests.h"

#include "workflow/builtin/hash_files.h"

#include <string.h>

struct JxDigests {
    const JxWorkFolder *folder;
    JxJobLog *log;
    /* By a call's arguments, as JSON text: its digest, or {"error": TEXT}. */
    json_t *known;
    json_t *missing; /* inside `evaluate`: the calls that are not known, as keys; else NULL */

    /* Those of jx_digests_prepare(). */
    JxWorker **slot;
    JxCallback evaluate;
    JxDone done;
    void *data;
};

typedef struct {
    JxDigests *digests; /* only for the loop */
    JxFiles *files;
    char *workspace, *home;
    json_t *calls;
} Hashing;

JxDigests *jx_digests_new(const JxWorkFolder *folder, JxJobLog *log)
{
    JxDigests *digests = g_new(JxDigests, 1);
    *digests = (JxDigests){folder, log, json_object()};
    return digests;
}

void jx_digests_free(JxDigests *digests)
{
    json_decref(digests->known);
    g_free(digests);
}

void jx_digests_forget(JxDigests *digests)
{
    json_object_clear(digests->known);
}

bool jx_digests_are_missing(const JxDigests *digests)
{
    return json_object_size(digests->missing) > 0;
}

bool jx_may_hash_files(const JxYaml *node)
{
    bool found = node && node->text && strcasestr(node->text, "hashFiles");
    for (size_t i = 0; node && !found && i < node->count; i++)
        found = jx_may_hash_files(node->items[i]);
    return found;
}

static json_t *make_digest(JxFiles *files, const char *workspace, const char *home,
                           const char *call)
{
    json_auto_t *arguments = json_loads(call, 0, NULL);
    g_auto(GStrv) patterns = jx_json_to_strv(arguments);
    g_autoptr(JxFileReader) reader = jx_file_reader_new(files, workspace, home);
    g_autoptr(GError) error = NULL;
    g_autofree char *digest = jx_hash_files(reader, (const char *const *)patterns, &error);
    return digest ? json_string(digest) : json_pack("{so}", "error", jx_json_text(error->message));
}

char *jx_digests_get(const char *const *patterns, void *data, GError **error)
{
    const JxDigests *digests = data;
    const JxWorkFolder *folder = digests->folder;
    json_auto_t *arguments = jx_json_from_strv(patterns);
    g_autofree char *written = jx_json_dump(arguments, JSON_COMPACT);
    g_autofree char *call = jx_work_folder_without_alias(folder, written);
    json_auto_t *known = json_incref(json_object_get(digests->known, call));
    if (!known && digests->missing) {
        json_object_set_new(digests->missing, call, json_null());
        return g_strdup("");
    }
    if (!known)
        known = make_digest(folder->files, folder->paths.workspace, folder->paths.home, call);
    if (!json_is_string(known))
        jx_fail(error, JX_ERROR_FAILED, "%s", jx_json_string(known, "error"));
    return g_strdup(json_string_value(known));
}

static bool make_digests(void *data, GError **error)
{
    const Hashing *hashing = data;
    const char *call;
    json_t *unused;
    json_object_foreach(hashing->calls, call, unused)
        json_object_set_new(hashing->calls, call,
                            make_digest(hashing->files, hashing->workspace, hashing->home, call));
    return true;
}

static void on_line(const char *line, void *hashing)
{
    jx_job_log_line(((Hashing *)hashing)->digests->log, "%s", line);
}

/* Which calls are made may depend on the digests of others, so rounds follow until none is new. */
static void on_hashed(const GError *error, void *data)
{
    const Hashing *hashing = data;
    JxDigests *digests = hashing->digests;
    json_object_update(digests->known, hashing->calls);
    if (error)
        digests->done(error, digests->data);
    else
        jx_digests_prepare(digests, digests->slot, digests->evaluate, digests->done, digests->data);
}

static void hashing_free(void *data)
{
    g_autofree Hashing *hashing = data;
    jx_files_unref(hashing->files);
    json_decref(hashing->calls);
    g_free(hashing->workspace);
    g_free(hashing->home);
}

void jx_digests_prepare(JxDigests *digests, JxWorker **slot, JxCallback evaluate, JxDone done,
                        void *data)
{
    static const JxWorkerType type = {make_digests, on_line, on_hashed, hashing_free};
    const JxWorkFolder *folder = digests->folder;
    *digests = (JxDigests){folder, digests->log, digests->known, json_object(),
                           slot,   evaluate,     done,           data};
    evaluate(data);
    json_t *calls = g_steal_pointer(&digests->missing);
    if (!json_object_size(calls)) {
        json_decref(calls);
        done(NULL, data);
        return;
    }
    Hashing hashing = {digests, jx_files_ref(folder->files), g_strdup(folder->paths.workspace),
                       g_strdup(folder->paths.home), calls};
    jx_worker_start(slot, &type, g_memdup2(&hashing, sizeof hashing));
}
