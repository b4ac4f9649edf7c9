#include "workflow/run/notes.h"

#include "workflow/builtin/artifact_store.h"

typedef struct {
    char *store, *execution, *reason, *summary;
    JxTaskEnd end;
    void (*done)(const JxTaskEnd *end, void *data);
    void *data;
} Listing;

static bool list_uploads(void *task, GError **error)
{
    const Listing *listing = task;
    json_auto_t *records = jx_artifacts_list(listing->store);
    json_t *ids = json_array(), *record;
    size_t index;
    json_array_foreach(records, index, record) {
        if (jx_json_is(record, "execution", listing->execution))
            json_array_append(ids, json_object_get(record, "id"));
    }
    jx_json_set(listing->end.notes, "artifacts", ids);
    return true;
}

static void on_listed(const GError *error, void *task)
{
    const Listing *listing = task;
    JxTaskEnd failure = {JX_RESULT_FAILURE, error ? error->message : NULL, .exit_code = -1};
    listing->done(error ? &failure : &listing->end, listing->data);
}

static void free_listing(void *task)
{
    Listing *listing = task;
    g_free(listing->store);
    g_free(listing->execution);
    g_free(listing->reason);
    g_free(listing->summary);
    json_decref(listing->end.outputs);
    json_decref(listing->end.notes);
    g_free(listing);
}

void jx_notes_take(JxWorker **slot, const JxTaskEnd *end, const char *store, const char *execution,
                   void (*done)(const JxTaskEnd *end, void *data), void *data)
{
    static const JxWorkerType type = {
        .work = list_uploads, .done = on_listed, .free_task = free_listing};
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){
        .store = g_strdup(store),
        .execution = g_strdup(execution),
        .reason = g_strdup(end->reason),
        .summary = g_strdup(end->summary),
        .end = *end,
        .done = done,
        .data = data,
    };
    listing->end.reason = listing->reason;
    listing->end.summary = listing->summary;
    listing->end.outputs = json_deep_copy(end->outputs);
    listing->end.notes = end->notes ? json_deep_copy(end->notes) : json_object();
    jx_worker_start(slot, &type, listing);
}
