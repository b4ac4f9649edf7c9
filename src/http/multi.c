#include "http/multi.h"

#include "base/loop.h"

enum {
    IDLE_CONNECTIONS = 32
};

struct JxMulti {
    CURLM *handle;
    JxSource *timer;
    GHashTable *watches; /* by descriptor */
};

typedef struct {
    JxMulti *multi;
    int fd;
    JxSource *readable, *writable;
} Watch;

static void watch_free(void *data)
{
    Watch *watch = data;
    jx_source_clear(&watch->readable);
    jx_source_clear(&watch->writable);
    g_free(watch);
}

static void advance(JxMulti *multi, curl_socket_t fd, int readiness)
{
    int count = 0;
    curl_multi_socket_action(multi->handle, fd, readiness, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(multi->handle, &count));) {
        char *private = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
        const JxTransfer *transfer = (JxTransfer *)private;
        transfer->finished(message->data.result, transfer->data);
    }
}

static void on_readable(void *data)
{
    const Watch *watch = data;
    advance(watch->multi, watch->fd, CURL_CSELECT_IN);
}

static void on_writable(void *data)
{
    const Watch *watch = data;
    advance(watch->multi, watch->fd, CURL_CSELECT_OUT);
}

static void on_timer(void *data)
{
    advance(data, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int wanted, void *data, void *unused)
{
    JxMulti *multi = data;
    g_hash_table_remove(multi->watches, &fd);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    Watch *watch = g_new(Watch, 1);
    *watch = (Watch){.multi = multi, .fd = fd};
    g_hash_table_insert(multi->watches, &watch->fd, watch);
    if (wanted & CURL_POLL_IN)
        jx_when_readable(&watch->readable, fd, on_readable, watch);
    if (wanted & CURL_POLL_OUT)
        jx_when_writable(&watch->writable, fd, on_writable, watch);
    return 0;
}

static int set_timer(CURLM *handle, long milliseconds, void *data)
{
    JxMulti *multi = data;
    if (milliseconds < 0)
        jx_source_clear(&multi->timer);
    else
        jx_after(&multi->timer, milliseconds, on_timer, multi);
    return 0;
}

JxMulti *jx_multi_new(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    JxMulti *multi = g_new0(JxMulti, 1);
    multi->handle = curl_multi_init();
    multi->watches = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, watch_free);
    curl_multi_setopt(multi->handle, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(multi->handle, CURLMOPT_SOCKETDATA, multi);
    curl_multi_setopt(multi->handle, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(multi->handle, CURLMOPT_TIMERDATA, multi);
    curl_multi_setopt(multi->handle, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS);
    return multi;
}

void jx_multi_free(JxMulti *multi)
{
    curl_multi_cleanup(multi->handle);
    jx_source_clear(&multi->timer);
    g_hash_table_unref(multi->watches);
    g_free(multi);
}

void jx_multi_add(JxMulti *multi, JxTransfer *transfer)
{
    curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(transfer->easy, CURLOPT_ERRORBUFFER, transfer->detail);
    curl_multi_add_handle(multi->handle, transfer->easy);
}

void jx_multi_remove(JxMulti *multi, JxTransfer *transfer)
{
    if (!transfer->easy)
        return;
    curl_multi_remove_handle(multi->handle, transfer->easy);
    curl_easy_cleanup(g_steal_pointer(&transfer->easy));
    curl_slist_free_all(g_steal_pointer(&transfer->headers));
    curl_slist_free_all(g_steal_pointer(&transfer->routes));
}
