#include "docker/build.h"

#include "docker/build_trace.h"
#include "http/json_lines.h"

typedef struct {
    JxJsonLines lines;
    JxBuildTrace trace;
    char *image;
    GError *error;
    JxBuildCallEvents events;
    void *data;
} Build;

static void build_free(void *data)
{
    Build *build = data;
    jx_json_lines_clear(&build->lines);
    jx_build_trace_clear(&build->trace);
    g_clear_error(&build->error);
    g_free(build->image);
    g_free(build);
}

static void take_trace(Build *build, const char *encoded)
{
    gsize length;
    g_autofree guchar *bytes = g_base64_decode(encoded, &length);
    g_autoptr(GString) text = g_string_new(NULL);
    jx_build_trace_read(&build->trace, bytes, length, text);
    if (text->len)
        build->events.output(text->str, build->data);
}

static void take_message(Build *build, const json_t *message)
{
    if (jx_json_is(message, "id", "moby.buildkit.trace") && jx_json_string(message, "aux"))
        take_trace(build, jx_json_string(message, "aux"));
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
    JxBuildResult result = {error ? NULL : build->image, error, build->trace.missing};
    build->events.done(&result, build->data);
    build_free(build);
}

void jx_api_build(JxCall **slot, JxEngine *engine, const JxBuildRequest *asked,
                  const JxBuildCallEvents *events, void *data)
{
    Build *build = g_new(Build, 1);
    *build = (Build){.events = *events, .data = data};
    jx_build_trace_init(&build->trace);
    g_autofree char *path =
        jx_url_path("/build?forcerm=1&version=%s&dockerfile=%s",
                    asked->builder == JX_BUILDER_BUILDKIT ? "2" : "1", asked->dockerfile);
    JxRequest request = {"POST", path, .body_pipe = &(int){asked->context},
                         .content_type = "application/x-tar"};
    jx_engine_stream(slot, engine, &request,
                     &(JxCallEvents){.bytes = on_bytes, .done = on_reply, .dropped = build_free},
                     build);
}
