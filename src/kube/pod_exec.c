/* The first byte of each message names its channel. Version 4 of the protocol is passed on to the
 * node as it is, while the API server has to translate version 5. */
#include "kube/pod_exec.h"

#include "base/text.h"
#include "http/websocket.h"

#include <string.h>

enum {
    CHANNEL_STDIN,
    CHANNEL_STDOUT,
    CHANNEL_STDERR,
    CHANNEL_STATUS,
    LONGEST_COMPLAINT = 4096,
};

struct JxPodExec {
    JxKube *kube;
    JxWebSocket *socket;
    JxPodExecEvents events;
    void *data;
    char channel;
    GString *stderr_text, *status;
};

static void on_piece(bool is_first, const char *bytes, size_t length, void *data)
{
    JxPodExec *exec = data;
    if (is_first) {
        exec->channel = *bytes++;
        length--;
    }
    GString *text = exec->channel == CHANNEL_STATUS ? exec->status : exec->stderr_text;
    if (exec->channel != CHANNEL_STDOUT)
        g_string_append_len(text, bytes, (gssize)MIN(length, LONGEST_COMPLAINT - text->len));
    else if (length)
        exec->events.output(bytes, length, exec->data);
}

static void on_closed(const GError *cause, void *data)
{
    const JxPodExec *exec = data;
    if (g_error_matches(cause, JX_ERROR, JX_ERROR_DENIED))
        jx_kube_doubt_login(exec->kube);
    json_auto_t *status = json_loads(exec->status->str, 0, NULL);
    const char *said = exec->stderr_text->len ? g_strchomp(exec->stderr_text->str)
                                              : jx_json_string(status, "message");
    g_autofree char *shown = jx_printable(said ? said : "the connection was closed");
    g_autoptr(GError) error =
        cause ? g_error_copy(cause) : g_error_new_literal(JX_ERROR, JX_ERROR_FAILED, shown);
    exec->events.ended(error, exec->data);
}

JxPodExec *jx_pod_exec_start(const JxNamespace *namespace, const char *pod, const char *container,
                             const char *const *argv, const JxPodExecEvents *events, void *data)
{
    g_autofree char *start = jx_url_path(
        "/api/v1/namespaces/%s/pods/%s/exec?container=%s&stdin=true&stdout=true&stderr=true",
        namespace->name, pod, container);
    g_autoptr(GString) path = g_string_new(start);
    for (; *argv; argv++)
        jx_url_add_query(path, "command", *argv);
    JxPodExec *exec = g_new(JxPodExec, 1);
    *exec = (JxPodExec){namespace->kube, .events = *events, .data = data,
                        .stderr_text = g_string_new(NULL), .status = g_string_new(NULL)};
    exec->socket = jx_kube_open_websocket(namespace->kube, path->str, "v4.channel.k8s.io",
                                          &(JxWebSocketEvents){on_piece, on_closed}, exec);
    return exec;
}

void jx_pod_exec_free(JxPodExec *exec)
{
    if (!exec)
        return;
    jx_websocket_free(exec->socket);
    g_string_free(exec->stderr_text, TRUE);
    g_string_free(exec->status, TRUE);
    g_free(exec);
}

void jx_pod_exec_write(JxPodExec *exec, const char *bytes, size_t length)
{
    g_autofree char *message = g_malloc(1 + length);
    message[0] = CHANNEL_STDIN;
    memcpy(message + 1, bytes, length);
    jx_websocket_send(exec->socket, message, 1 + length);
}
