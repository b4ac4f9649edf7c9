#include "workflow/run/run_attempt.h"

#include "base/files.h"
#include "base/scratch.h"
#include "base/tree.h"
#include "base/worker.h"
#include "base/worktree.h"
#include "workflow/builtin/artifact_store.h"

#include <string.h>

enum {
    MAX_RECORD_BYTES = 1 << 20
};

struct JxRunAttempt {
    char *out, *record_path; /* or NULL */
    char *scratch;           /* or NULL */
    char *artifacts;
    gint64 run_id, number;
    json_t *earlier_runs; /* the ids of other runs whose artifacts are still in the folder */
    json_t
        *unkept;   /* by id: the records of earlier attempts' artifacts that no kept job has made */
    GString *kept; /* the ids of the others */
    JxWorker *closing;
    /* {"since_ms", "state"} for each attempt, up to this one: what jx_worktree_stamp() gave. */
    json_t *trees;
};

static char *artifacts_of(const JxRunAttempt *attempt, gint64 run_id)
{
    return g_strdup_printf("%s/artifacts/%" G_GINT64_FORMAT,
                           attempt->out ? attempt->out : attempt->scratch, run_id);
}

static void note_earlier_run(JxRunAttempt *attempt, gint64 run_id)
{
    g_autofree char *artifacts = artifacts_of(attempt, run_id);
    if (run_id > 0 && run_id != attempt->run_id && g_file_test(artifacts, G_FILE_TEST_EXISTS))
        json_array_append_new(attempt->earlier_runs, json_integer(run_id));
}

static void read_artifacts(JxRunAttempt *attempt)
{
    g_autofree char *store = artifacts_of(attempt, attempt->run_id);
    json_auto_t *records = jx_artifacts_list(store);
    size_t index;
    json_t *record;
    json_array_foreach(records, index, record) {
        jx_json_set(record, "whole", json_boolean(jx_artifact_is_whole(record)));
        json_object_set(attempt->unkept, jx_json_string(record, "id"), record);
    }
}

static void read_record(JxRunAttempt *attempt, bool resume)
{
    json_auto_t *record = jx_json_load_file(attempt->record_path, MAX_RECORD_BYTES, NULL);
    gint64 last_run = jx_json_integer(record, "run_id");
    if (resume && last_run > 0) {
        attempt->run_id = last_run;
        attempt->number = CLAMP(jx_json_integer(record, "run_attempt"), 1, G_MAXINT) + 1;
        json_array_extend(attempt->trees, json_object_get(record, "trees"));
        read_artifacts(attempt);
    }
    const json_t *others = json_object_get(record, "earlier_runs");
    for (size_t i = 0; i < json_array_size(others); i++)
        note_earlier_run(attempt, json_integer_value(json_array_get(others, i)));
    note_earlier_run(attempt, last_run);
}

JxRunAttempt *jx_run_attempt_new(const JxProject *project, const char *out, bool resume,
                                 GError **error)
{
    char *scratch = out ? NULL : jx_scratch_folder("run", error);
    if (!out && !scratch)
        return NULL;
    JxRunAttempt *attempt = g_new(JxRunAttempt, 1);
    /* Ids rise, differ between runs, and have the 15 digits that expressions keep. */
    *attempt = (JxRunAttempt){.scratch = scratch,
                              .run_id = g_get_real_time() / 10,
                              .number = 1,
                              .earlier_runs = json_array(),
                              .unkept = json_object(),
                              .kept = g_string_new(" ")};
    if (out) {
        attempt->out = g_canonicalize_filename(out, NULL);
        attempt->record_path = g_build_filename(attempt->out, JX_RUN_ATTEMPT_FILE, NULL);
        attempt->trees = json_array();
        read_record(attempt, resume);
        g_autofree char *state = jx_worktree_stamp(project->root, out);
        json_array_append_new(attempt->trees,
                              json_pack("{s:I, s:s?}", "since_ms",
                                        (json_int_t)(g_get_real_time() / 1000), "state", state));
    }
    attempt->artifacts = artifacts_of(attempt, attempt->run_id);
    return attempt;
}

void jx_run_attempt_free(JxRunAttempt *attempt)
{
    if (!attempt)
        return;
    jx_worker_cancel(&attempt->closing);
    /* What cannot be removed now is purged as abandoned by a later command. */
    if (attempt->scratch)
        jx_remove_tree(attempt->scratch, NULL);
    json_decref(attempt->trees);
    json_decref(attempt->earlier_runs);
    json_decref(attempt->unkept);
    g_string_free(attempt->kept, TRUE);
    g_free(attempt->out);
    g_free(attempt->record_path);
    g_free(attempt->scratch);
    g_free(attempt->artifacts);
    g_free(attempt);
}

gint64 jx_run_attempt_run_id(const JxRunAttempt *attempt)
{
    return attempt->run_id;
}

gint64 jx_run_attempt_number(const JxRunAttempt *attempt)
{
    return attempt->number;
}

const char *jx_run_attempt_scratch(const JxRunAttempt *attempt)
{
    return attempt->scratch;
}

const char *jx_run_attempt_artifacts(const JxRunAttempt *attempt)
{
    return attempt->artifacts;
}

static const char *state_at(const JxRunAttempt *attempt, gint64 instant_ms)
{
    for (size_t i = json_array_size(attempt->trees); i-- > 0;) {
        const json_t *tree = json_array_get(attempt->trees, i);
        if (jx_json_integer(tree, "since_ms") <= instant_ms)
            return jx_json_string(tree, "state");
    }
    return NULL;
}

char *jx_run_attempt_compare_files(const JxRunAttempt *attempt, gint64 started_ms)
{
    return jx_worktree_compare(state_at(attempt, started_ms), state_at(attempt, G_MAXINT64));
}

char *jx_run_attempt_describe(const JxRunAttempt *attempt)
{
    json_auto_t *record = json_pack("{s:I, s:I, s:O, s:O}", "run_id", (json_int_t)attempt->run_id,
                                    "run_attempt", (json_int_t)attempt->number, "trees",
                                    attempt->trees, "earlier_runs", attempt->earlier_runs);
    return jx_json_dump(record, 0);
}

static char **uploaded_between(const JxRunAttempt *attempt, gint64 from_ms, gint64 to_ms)
{
    g_autoptr(GStrvBuilder) ids = g_strv_builder_new();
    const char *id;
    json_t *record;
    json_object_foreach(attempt->unkept, id, record) {
        gint64 time_ms = jx_json_integer(record, "time") / 1000;
        if (time_ms >= from_ms && time_ms <= to_ms)
            g_strv_builder_add(ids, id);
    }
    return g_strv_builder_end(ids);
}

bool jx_run_attempt_keep_artifacts(JxRunAttempt *attempt, const json_t *ids, gint64 from_ms,
                                   gint64 to_ms)
{
    g_auto(GStrv) own = ids ? jx_json_to_strv(ids) : uploaded_between(attempt, from_ms, to_ms);
    for (char **id = own; *id; id++) {
        if (!jx_json_true(json_object_get(attempt->unkept, *id), "whole"))
            return false;
    }
    for (char **id = own; *id; id++) {
        g_string_append_printf(attempt->kept, "%s ", *id);
        json_object_del(attempt->unkept, *id);
    }
    return true;
}

const char *jx_run_attempt_kept_artifacts(const JxRunAttempt *attempt)
{
    return attempt->kept->str;
}

/* A worker's task, which owns all that it uses. */
typedef struct {
    char *store;
    json_t *stale; /* or NULL */
    GPtrArray *earlier_stores;
    bool has_artifacts;
    void (*done)(bool has_artifacts, const GError *error, void *data);
    void *data;
} Closing;

static bool tidy_artifacts(void *task, GError **error)
{
    Closing *closing = task;
    bool ok = !json_object_size(closing->stale) ||
              jx_artifacts_remove(closing->store, closing->stale, error);
    for (guint i = 0; ok && i < closing->earlier_stores->len; i++)
        ok = jx_remove_tree(closing->earlier_stores->pdata[i], error);
    closing->has_artifacts = g_file_test(closing->store, G_FILE_TEST_IS_DIR);
    return ok;
}

static void on_tidied(const GError *error, void *task)
{
    const Closing *closing = task;
    closing->done(closing->has_artifacts, error, closing->data);
}

static void free_closing(void *task)
{
    Closing *closing = task;
    g_free(closing->store);
    json_decref(closing->stale);
    g_ptr_array_unref(closing->earlier_stores);
    g_free(closing);
}

void jx_run_attempt_close(JxRunAttempt *attempt, bool tidy,
                          void (*done)(bool has_artifacts, const GError *error, void *data),
                          void *data)
{
    static const JxWorkerType type = {
        .work = tidy_artifacts, .done = on_tidied, .free_task = free_closing};
    Closing *closing = g_new(Closing, 1);
    *closing = (Closing){
        .store = g_strdup(attempt->artifacts),
        .stale = tidy ? json_deep_copy(attempt->unkept) : NULL,
        .earlier_stores = g_ptr_array_new_with_free_func(g_free),
        .done = done,
        .data = data,
    };
    for (size_t i = 0; tidy && i < json_array_size(attempt->earlier_runs); i++) {
        gint64 run_id = json_integer_value(json_array_get(attempt->earlier_runs, i));
        g_ptr_array_add(closing->earlier_stores, artifacts_of(attempt, run_id));
    }
    jx_worker_start(&attempt->closing, &type, closing);
}
