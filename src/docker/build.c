#include "docker/build.h"

#include "http/json_lines.h"

typedef struct {
    JxJsonLines lines;
    char *image;
    GError *error;
    JxBuildEvents events;
    void *data;
} Build;

static void build_free(void *data)
{
    Build *build = data;
    jx_json_lines_clear(&build->lines);
    g_clear_error(&build->error);
    g_free(build->image);
    g_free(build);
}

static void take_message(Build *build, const json_t *message)
{
    const char *text = jx_json_string(message, "stream");
    const char *image = jx_json_string(message, "aux.ID");
    const char *failure = jx_json_string(message, "errorDetail.message");
    if (!failure)
        failure = jx_json_string(message, "error");
    if (text)
        build->events.output(text, build->data);
    if (image) {
        g_free(build->image);
        build->image = g_strdup(image);
    }
    if (failure)
        jx_fail(&build->error, JX_ERROR_FAILED, "%s", failure);
}

static void on_bytes(const char *bytes, size_t length, void *data)
{
    Build *build = data;
    if (!build->error)
        jx_json_lines_feed(&build->lines, bytes, length);
    for (json_t *message;
         !build->error && (message = jx_json_lines_next(&build->lines, &build->error));
         json_decref(message))
        take_message(build, message);
}

static void on_reply(const JxReply *reply, void *data)
{
    Build *build = data;
    on_bytes("\n", 1, build);
    if (!build->error && !build->image)
        jx_fail(&build->error, JX_ERROR_FAILED, "the engine named no image");
    const GError *error = reply->error ? reply->error : build->error;
    build->events.done(error ? NULL : build->image, error, build->data);
    build_free(build);
}

void jx_api_build(JxCall **slot, JxEngine *engine, const char *dockerfile, int context,
                  const JxBuildEvents *events, void *data)
{
    Build *build = g_new(Build, 1);
    *build = (Build){.events = *events, .data = data};
    g_autofree char *path = jx_url_path("/build?forcerm=1&dockerfile=%s", dockerfile);
    JxRequest request = {"POST", path, .body_pipe = &context, .content_type = "application/x-tar"};
    jx_engine_stream(slot, engine, &request,
                     &(JxCallEvents){.bytes = on_bytes, .done = on_reply, .dropped = build_free},
                     build);
}
