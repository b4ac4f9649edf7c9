/* The connections are in an epoll set of their own, since GLib's loop would go through all of them
 * at every turn. Events come by edges, so each one takes its exchange as far as it can go. */
#include "proxy/relay.h"

#include "base/files.h"
#include "base/loop.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/un.h>
#include <unistd.h>

#define HTTP2_PREFACE "PRI "

enum {
    BLOCK_BYTES = 64 << 10,
    /* These two keep one busy connection from holding up the others, and the loop. */
    BLOCKS_PER_TURN = 16,
    EVENTS_PER_TURN = 32,
    RETRY_MS = 50,
};

typedef enum {
    READING,    /* the request */
    HELD,       /* the handler has the request */
    COLLECTING, /* the reply to a request that the handler has forwarded */
    REPLIED,    /* the handler has the reply */
    COPYING,
} State;

/* The client's side of an exchange, or the engine's. */
typedef struct {
    JxExchange *exchange;
    int fd;
    GString *unsent;  /* to this side, or NULL */
    bool is_drained;  /* it has sent nothing since we last read all */
    bool has_ended;   /* it sends no more */
    bool has_hung_up; /* it takes no more either */
    bool is_told_end; /* it knows that the other side has ended */
} Side;

struct JxExchange {
    JxRelay *relay;
    GList link;
    State state;
    Side client, engine;
    JxClientRequest request;
    bool has_begun; /* some of the request has been read */
    GString *reply;
    bool has_passed_head; /* of a wait's reply */
    JxSource *retry;
    void *data; /* the handler's */
};

struct JxRelay {
    int listener, epoll;
    const char *engine;
    JxRelayEvents events;
    void *data;
    GQueue exchanges;
    JxSource *ready, *retry;
    char *block;
};

/* Sockets */

static bool set_address(struct sockaddr_un *address, const char *path)
{
    address->sun_family = AF_UNIX;
    errno = ENAMETOOLONG;
    return g_strlcpy(address->sun_path, path, sizeof address->sun_path) < sizeof address->sun_path;
}

/* A connection to a unix socket that does not block, or -1 with errno. */
static int connect_to(const char *path)
{
    struct sockaddr_un address = {0};
    int fd = set_address(&address, path)
                 ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)
                 : -1;
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static bool remove_stale_socket(const char *path, GError **error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return jx_fail(error, JX_ERROR_INVALID, "%s exists, and is not a socket", path);
    JX_AUTO_FD int other = connect_to(path);
    if (other >= 0 || errno == EAGAIN)
        return jx_fail(error, JX_ERROR_CONFLICT, "another program listens on %s", path);
    return (errno == ECONNREFUSED && unlink(path) == 0) ||
           jx_fail_errno(error, "cannot replace %s", path);
}

int jx_relay_listen(const char *path, mode_t mode, gid_t group, GError **error)
{
    if (!remove_stale_socket(path, error))
        return -1;
    struct sockaddr_un address = {0};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool is_bound = fd >= 0 && set_address(&address, path) &&
                    bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    /* Nobody can connect before the listen, so the umask does not matter. */
    if (is_bound && lchown(path, -1, group) == 0 && chmod(path, mode) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;
    jx_fail_errno(error, "cannot listen on %s", path);
    if (is_bound)
        unlink(path);
    jx_close(&fd);
    return -1;
}

/* To watch a side again brings another event, if it has bytes to give or takes those unsent. */
static bool watch(Side *side, int operation)
{
    struct epoll_event event = {EPOLLIN | EPOLLET | (side->unsent ? EPOLLOUT : 0), {side}};
    return epoll_ctl(side->exchange->relay->epoll, operation, side->fd, &event) == 0;
}

static void clear_text(GString **text)
{
    if (*text)
        g_string_free(g_steal_pointer(text), TRUE);
}

static void close_side(Side *side)
{
    /* A child that is being started has a copy of the descriptor, which would keep it watched. */
    if (side->fd >= 0)
        watch(side, EPOLL_CTL_DEL);
    jx_close(&side->fd);
    clear_text(&side->unsent);
    side->has_ended = true;
}

/* An event follows, even for no bytes. */
static void queue(Side *side, const char *bytes, size_t length)
{
    side->unsent = g_string_append_len(side->unsent ? side->unsent : g_string_new(NULL), bytes,
                                       (gssize)length);
    watch(side, EPOLL_CTL_MOD);
}

/* Gives the number of bytes that are dealt with. What a side no longer takes is dropped. */
static size_t send_some(Side *side, const char *bytes, size_t length)
{
    ssize_t sent = side->fd < 0 ? (ssize_t)length : send(side->fd, bytes, length, MSG_NOSIGNAL);
    if (sent >= 0 || errno == EAGAIN)
        return MAX(sent, 0);
    side->has_hung_up = true;
    return length;
}

/* Whether nothing is left unsent. */
static bool flush(Side *side)
{
    GString *unsent = side->unsent;
    if (!unsent)
        return true;
    if (g_string_erase(unsent, 0, (gssize)send_some(side, unsent->str, unsent->len))->len)
        return false;
    clear_text(&side->unsent);
    watch(side, EPOLL_CTL_MOD);
    return true;
}

/* Reads into the relay's block. Gives 0 when there is nothing more for now. */
static size_t receive(Side *side)
{
    const JxRelay *relay = side->exchange->relay;
    if (side->has_ended || side->is_drained)
        return 0;
    ssize_t count = read(side->fd, relay->block, BLOCK_BYTES);
    side->is_drained = count < 0 && errno == EAGAIN;
    side->has_ended = count <= 0 && !side->is_drained;
    return MAX(count, 0);
}

/* An exchange, state by state */

static void exchange_free(JxExchange *exchange)
{
    if (exchange->state != READING && exchange->state != COPYING)
        exchange->relay->events.abandoned(exchange->data);
    g_queue_unlink(&exchange->relay->exchanges, &exchange->link);
    close_side(&exchange->client);
    close_side(&exchange->engine);
    jx_source_clear(&exchange->retry);
    jx_message_free(exchange->request.message);
    g_free(exchange->request.call.container);
    clear_text(&exchange->reply);
    g_free(exchange);
}

static void begin_copying(JxExchange *exchange)
{
    exchange->state = COPYING;
    g_clear_pointer(&exchange->request.message, jx_message_free);
    clear_text(&exchange->reply);
}

static void queue_error(JxExchange *exchange, const GError *error)
{
    int status;
    g_autofree char *body = jx_client_error_body(error, &status);
    g_autofree char *text = g_strdup_printf(
        "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n"
        "Connection: close\r\n\r\n%s\n",
        status, status == 400 ? "Bad Request" : "Internal Server Error", strlen(body) + 1, body);
    queue(&exchange->client, text, strlen(text));
    close_side(&exchange->engine);
}

static void connect_engine(void *data)
{
    JxExchange *exchange = data;
    const char *path = exchange->relay->engine;
    exchange->engine.fd = connect_to(path);
    if (exchange->engine.fd < 0 && errno == EAGAIN) {
        jx_after(&exchange->retry, RETRY_MS, connect_engine, exchange);
    } else if (exchange->engine.fd < 0 || !watch(&exchange->engine, EPOLL_CTL_ADD)) {
        g_autoptr(GError) error = NULL;
        jx_fail_errno(&error, "the proxy cannot reach the engine at %s", path);
        queue_error(exchange, error);
    }
}

/* `bytes` are those that came after what `head` stands for. */
static void pass_unread(JxExchange *exchange, GString *head, const char *bytes, size_t length)
{
    exchange->engine.unsent = g_string_append_len(head, bytes, (gssize)length);
    begin_copying(exchange);
    connect_engine(exchange);
}

static void take_request_bytes(JxExchange *exchange, const char *bytes, size_t length)
{
    JxClientRequest *request = &exchange->request;
    JxMessage *message = request->message;
    g_autoptr(GError) error = NULL;
    /* BuildKit's client may speak HTTP/2, which carries no call that we act on. */
    if (!exchange->has_begun && length >= strlen(HTTP2_PREFACE) &&
        memcmp(bytes, HTTP2_PREFACE, strlen(HTTP2_PREFACE)) == 0) {
        pass_unread(exchange, g_string_new(NULL), bytes, length);
        return;
    }
    exchange->has_begun = true;
    if (message->state == JX_MESSAGE_IN_HEAD && jx_message_feed(message, &bytes, &length, &error) &&
        message->state != JX_MESSAGE_IN_HEAD) {
        request->call = jx_client_call_of(message->method, message->target->str);
        if (request->call.kind == JX_CLIENT_OTHER) {
            pass_unread(exchange, jx_message_for_engine(message, NULL), bytes, length);
            return;
        }
        static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
        if (jx_message_header(message, "Expect"))
            send_some(&exchange->client, go_on, strlen(go_on));
    }
    if (error || !jx_message_feed(message, &bytes, &length, &error)) {
        jx_exchange_refuse(exchange, error);
    } else if (message->state == JX_MESSAGE_WHOLE) {
        socklen_t size = sizeof request->peer;
        getsockopt(exchange->client.fd, SOL_SOCKET, SO_PEERCRED, &request->peer, &size);
        exchange->state = HELD;
        exchange->data =
            exchange->relay->events.requested(exchange, request, exchange->relay->data);
    }
}

static void report_reply(JxExchange *exchange)
{
    g_autoptr(JxMessage) reply = jx_message_new(true);
    const char *bytes = exchange->reply->str;
    size_t length = exchange->has_passed_head ? 0 : exchange->reply->len;
    if (jx_message_feed(reply, &bytes, &length, NULL))
        jx_message_feed(reply, &bytes, &length, NULL);
    json_auto_t *json = json_loadb(reply->body->str, reply->body->len, 0, NULL);
    close_side(&exchange->engine);
    exchange->state = REPLIED;
    exchange->relay->events.replied(reply->status, json, exchange->data);
}

static void collect(JxExchange *exchange)
{
    GString *reply = exchange->reply;
    flush(&exchange->engine);
    for (size_t count; reply->len < JX_BODY_LIMIT && (count = receive(&exchange->engine));)
        g_string_append_len(reply, exchange->relay->block, (gssize)count);

    /* The head of a wait's reply tells the client that it may start the container. */
    const char *end = exchange->request.call.kind == JX_CLIENT_WAIT && !exchange->has_passed_head
                          ? strstr(reply->str, "\r\n\r\n")
                          : NULL;
    if (end) {
        queue(&exchange->client, reply->str, end + 4 - reply->str);
        g_string_erase(reply, 0, end + 4 - reply->str);
        exchange->has_passed_head = true;
    }
    flush(&exchange->client);
    if (exchange->engine.has_ended || reply->len >= JX_BODY_LIMIT)
        report_reply(exchange);
}

/* Whether `from` has ended, and all that it sent has gone on. */
static bool copy(Side *from, Side *to)
{
    for (int turn = 0; flush(to); turn++) {
        if (turn == BLOCKS_PER_TURN) {
            watch(from, EPOLL_CTL_MOD);
            return false;
        }
        size_t count = receive(from);
        if (!count) {
            /* Each shutdown brings another event. */
            if (from->has_ended && !to->is_told_end)
                shutdown(to->fd, SHUT_WR);
            to->is_told_end = from->has_ended;
            return from->has_ended;
        }
        const char *block = from->exchange->relay->block;
        size_t sent = send_some(to, block, count);
        if (sent < count)
            queue(to, block + sent, count - sent);
    }
    return false;
}

static void advance(JxExchange *exchange)
{
    Side *client = &exchange->client, *engine = &exchange->engine;
    for (size_t count; exchange->state == READING && (count = receive(client));)
        take_request_bytes(exchange, exchange->relay->block, count);

    bool is_over = false;
    if (exchange->state == READING) {
        is_over = client->has_ended;
    } else if (exchange->state == HELD) {
        is_over = client->has_hung_up;
    } else if (exchange->state == COLLECTING) {
        is_over = client->has_hung_up && exchange->request.call.kind == JX_CLIENT_WAIT;
        if (!is_over && !exchange->retry)
            collect(exchange);
    } else if (exchange->state == COPYING && !exchange->retry) {
        bool is_sent = copy(client, engine), is_answered = copy(engine, client);
        /* After a refusal of ours the client may still be sending, and must get to read it. */
        is_over = (is_sent && (is_answered || client->has_hung_up)) ||
                  (is_answered && engine->has_hung_up);
    }
    if (is_over)
        exchange_free(exchange);
}

void jx_exchange_forward(JxExchange *exchange, const json_t *body)
{
    const JxMessage *message = exchange->request.message;
    g_autofree char *text = body ? jx_json_dump(body, JSON_COMPACT) : NULL;
    g_autoptr(GString) new_body = g_string_new(text);
    exchange->engine.unsent = jx_message_for_engine(message, body ? new_body : message->body);
    exchange->reply = g_string_new(NULL);
    exchange->state = COLLECTING;
    connect_engine(exchange);
}

void jx_exchange_finish(JxExchange *exchange)
{
    queue(&exchange->client, exchange->reply->str, exchange->reply->len);
    exchange->engine.has_hung_up = true;
    begin_copying(exchange);
}

void jx_exchange_refuse(JxExchange *exchange, const GError *error)
{
    queue_error(exchange, error);
    begin_copying(exchange);
}

/* The relay */

static void accept_clients(void *data)
{
    JxRelay *relay = data;
    for (int fd; (fd = accept4(relay->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        JxExchange *exchange = g_new(JxExchange, 1);
        *exchange =
            (JxExchange){relay,          {exchange},     READING,
                         {exchange, fd}, {exchange, -1}, {.message = jx_message_new(false)}};
        g_queue_push_tail_link(&relay->exchanges, &exchange->link);
        if (!watch(&exchange->client, EPOLL_CTL_ADD))
            exchange_free(exchange);
    }
    /* With no descriptor left, clients wait in the socket's backlog. */
    if (errno != EAGAIN)
        jx_after(&relay->retry, RETRY_MS, accept_clients, relay);
}

/* One event at a time, since an event may free the exchange that the next one is about. */
static void on_ready(void *data)
{
    JxRelay *relay = data;
    struct epoll_event event;
    for (int i = 0; i < EVENTS_PER_TURN && epoll_wait(relay->epoll, &event, 1, 0) == 1; i++) {
        Side *side = event.data.ptr;
        if (side) {
            side->is_drained &= event.events == EPOLLOUT;
            side->has_hung_up |= (event.events & (EPOLLHUP | EPOLLERR)) != 0;
            advance(side->exchange);
        } else {
            accept_clients(relay);
        }
    }
}

JxRelay *jx_relay_new(int listener, const char *engine, const JxRelayEvents *events, void *data,
                      GError **error)
{
    JxRelay *relay = g_new(JxRelay, 1);
    *relay = (JxRelay){listener, epoll_create1(EPOLL_CLOEXEC),  engine, *events,
                       data,     .block = g_malloc(BLOCK_BYTES)};
    if (relay->epoll < 0 || epoll_ctl(relay->epoll, EPOLL_CTL_ADD, listener,
                                      &(struct epoll_event){EPOLLIN | EPOLLET}) != 0) {
        jx_fail_errno(error, "cannot wait for the engine's clients");
        jx_relay_free(relay);
        return NULL;
    }
    jx_when_readable(&relay->ready, relay->epoll, on_ready, relay);
    return relay;
}

void jx_relay_free(JxRelay *relay)
{
    while (relay->exchanges.head)
        exchange_free(relay->exchanges.head->data);
    jx_source_clear(&relay->ready);
    jx_source_clear(&relay->retry);
    jx_close(&relay->epoll);
    jx_close(&relay->listener);
    g_free(relay->block);
    g_free(relay);
}
