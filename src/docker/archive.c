#include "docker/archive.h"

void jx_api_get_archive(JxCall **slot, JxEngine *engine, const char *container, const char *path,
                        const JxCallEvents *events, void *data)
{
    g_autofree char *url = jx_url_path("/containers/%s/archive?path=%s", container, path);
    jx_engine_stream(slot, engine, &(JxRequest){.path = url}, events, data);
}

void jx_api_put_archive(JxCall **slot, JxEngine *engine, const char *container, const char *folder,
                        int fd, JxReplied done, void *data)
{
    g_autofree char *url =
        jx_url_path("/containers/%s/archive?path=%s&copyUIDGID=false&noOverwriteDirNonDir=true",
                    container, folder);
    JxRequest request = {"PUT", url, .body_pipe = &fd, .content_type = "application/x-tar"};
    jx_engine_call(slot, engine, &request, done, data);
}

gint64 jx_api_path_time(const JxReply *reply)
{
    const char *header = g_hash_table_lookup(reply->headers, "x-docker-container-path-stat");
    /* Podman uses the alphabet for URLs. */
    g_autofree char *encoded = g_strdup(header ? header : "");
    gsize length = 0;
    g_autofree guchar *text =
        g_base64_decode(g_strdelimit(g_strdelimit(encoded, "-", '+'), "_", '/'), &length);
    json_auto_t *status = json_loadb((const char *)text, length, 0, NULL);
    const char *written = jx_json_string(status, "mtime");
    g_autoptr(GDateTime) time = written ? g_date_time_new_from_iso8601(written, NULL) : NULL;
    return time ? g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time)
                : -1;
}
