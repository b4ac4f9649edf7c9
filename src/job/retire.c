#include "job/retire.h"

enum {
    REMOVAL_MS = 60000
};

typedef struct {
    JxEngine *engine;
    char *id;
    JxRetirement how; /* the steps still to take */
    JxCallback done;
    void *data;
} Retiring;

static void retiring_free(void *data)
{
    Retiring *retiring = data;
    g_free(retiring->id);
    g_free(retiring);
}

static void request(Retiring *retiring, const char *method, const char *action, gint64 timeout_ms,
                    JxReplied replied)
{
    g_autofree char *container = jx_url_path("/containers/%s", retiring->id);
    g_autofree char *path = g_strconcat(container, action, NULL);
    jx_engine_stream(NULL, retiring->engine,
                     &(JxRequest){.method = method, .path = path, .timeout_ms = timeout_ms},
                     &(JxCallEvents){.done = replied, .dropped = retiring_free}, retiring);
}

static void finish(const JxReply *reply, void *data)
{
    Retiring *retiring = data;
    retiring->done(retiring->data);
    retiring_free(retiring);
}

static void on_deleted(const JxReply *reply, void *data)
{
    /* The engine is removing it already. */
    if (g_error_matches(reply->error, JX_ERROR, JX_ERROR_CONFLICT))
        request(data, "POST", "/wait?condition=removed", REMOVAL_MS, finish);
    else
        finish(reply, data);
}

static void take_step(const JxReply *reply, void *data)
{
    Retiring *retiring = data;
    JxRetirement how = retiring->how;
    const GError *error = reply ? reply->error : NULL;
    bool over = g_error_matches(error, JX_ERROR, JX_ERROR_NOT_FOUND) ||
                (how.spare_if_running && g_error_matches(error, JX_ERROR, JX_ERROR_TIMED_OUT));
    if (!over && how.patience_ms) {
        retiring->how.patience_ms = 0;
        request(retiring, "POST", "/wait", MAX(how.patience_ms, 0), take_step);
    } else if (!over && how.stop) {
        retiring->how.stop = false;
        request(retiring, "POST", "/stop", 0, take_step);
    } else if (!over && how.remove) {
        request(retiring, "DELETE", "?force=1&v=1", REMOVAL_MS, on_deleted);
    } else {
        finish(reply, retiring);
    }
}

void jx_retire(JxEngine *engine, const char *id, JxRetirement how, JxCallback done, void *data)
{
    g_assert(how.patience_ms || how.stop || how.remove);
    Retiring *retiring = g_new(Retiring, 1);
    *retiring = (Retiring){engine, g_strdup(id), how, done, data};
    take_step(NULL, retiring);
}
