#include "docker/resizer.h"

static void send_waiting(const JxReply *previous, void *data)
{
    JxResizer *resizer = data;
    g_autofree char *path = g_steal_pointer(&resizer->waiting);
    if (path)
        jx_engine_call(&resizer->call, resizer->engine,
                       &(JxRequest){.method = "POST", .path = path}, send_waiting, resizer);
}

void jx_resizer_send(JxResizer *resizer, JxEngine *engine, JxResizeKind kind, const char *id,
                     JxWindow window)
{
    g_autofree char *path =
        jx_url_path("/%s/%s/resize", kind == JX_RESIZE_EXEC ? "exec" : "containers", id);
    resizer->engine = engine;
    g_free(resizer->waiting);
    resizer->waiting = g_strdup_printf("%s?h=%u&w=%u", path, window.rows, window.columns);
    if (!resizer->call)
        send_waiting(NULL, resizer);
}

void jx_resizer_clear(JxResizer *resizer)
{
    jx_call_clear(&resizer->call);
    g_clear_pointer(&resizer->waiting, g_free);
}
