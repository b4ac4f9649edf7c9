#include "workflow/builtin/shares.h"

#include "base/loop.h"
#include "workflow/builtin/child.h"

enum {
    MOST_SHARES = 8
};

typedef struct {
    JxShareWorker worker;
    void *data;
    size_t first, end;
    JxChild *child;
    bool done;
    json_t *results;
    GError *error;
} Share;

static bool do_share(JxWork *work, void *data, GError **error)
{
    const Share *share = data;
    json_t *results = json_array();
    jx_json_set(work->result, "results", results);
    return share->worker(share->first, share->end, results, share->data, error);
}

static void on_done(const json_t *result, const GError *error, void *data)
{
    Share *share = data;
    share->done = true;
    share->results = json_incref(jx_json_at(result, "results"));
    share->error = error ? g_error_copy(error) : NULL;
}

json_t *jx_share_out(size_t count, size_t least, JxShareWorker worker, void *data, GError **error)
{
    size_t cores = g_get_num_processors(), parts = CLAMP(count / least, 1, MIN(cores, MOST_SHARES));
    Share shares[MOST_SHARES];
    /* The first share is this process's own. */
    for (size_t i = 1; i < parts; i++) {
        shares[i] = (Share){worker, data, count * i / parts, count * (i + 1) / parts};
        jx_child_start(&shares[i].child, do_share, &shares[i], &(JxChildEvents){.done = on_done},
                       &shares[i]);
    }
    json_auto_t *results = json_array();
    bool done = worker(0, count / parts, results, data, error);
    for (Share *share = shares + 1; share < shares + parts; share++) {
        if (done)
            jx_loop_run_until(&share->done);
        jx_child_cancel(&share->child);
        json_array_extend(results, share->results);
        json_decref(share->results);
        if (done && share->error) {
            g_propagate_error(error, g_steal_pointer(&share->error));
            done = false;
        }
        g_clear_error(&share->error);
    }
    return done ? json_incref(results) : NULL;
}
