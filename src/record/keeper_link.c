#include "record/keeper_link.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/loop.h"
#include "base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_LOCKS = 253, /* Linux's limit for one message */
    LAST_WAIT_MS = 2000,
};

typedef struct {
    char *id, *record;
    GArray *locks;
} Message;

struct JxKeeperLink {
    char *program;
    int fd;
    pid_t starter; /* forks the keeper and exits */
    GError *error;
    GQueue unsent; /* of Message, one for each record at most */
    JxSource *writable;
};

typedef struct {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(MOST_LOCKS * sizeof(int))];
} Control;

static void close_element(void *fd)
{
    jx_close(fd);
}

GArray *jx_locks_new(void)
{
    GArray *locks = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(locks, close_element);
    return locks;
}

/* Only what leads to the engine and to our folders. Any other variable may be a secret, and
 * GitHub's runner kills each process that has its RUNNER_TRACKING_ID. */
static char **keeper_environment(void)
{
    static const char *const settings[] = {
        "DOCKER_HOST",  "JOBEXEC_ENGINE",    "DOCKER_CONTEXT", "DOCKER_API_VERSION",
        "DOCKER_TLS",   "DOCKER_TLS_VERIFY", "HOME",           "LD_LIBRARY_PATH",
        "ASAN_OPTIONS", "UBSAN_OPTIONS",     "G_SLICE",        NULL};
    /* The keeper works in /, so that it keeps no file system busy. */
    static const char *const paths[] = {
        "DOCKER_CONFIG",   "DOCKER_CERT_PATH", "SSL_CERT_FILE",       "SSL_CERT_DIR",    "TMPDIR",
        "XDG_RUNTIME_DIR", "XDG_STATE_HOME",   "JOBEXEC_RUNTIME_DIR", "JOBEXEC_SYSROOT", NULL};
    char **variables = g_new0(char *, 1);
    for (const char *const *name = settings; *name; name++) {
        if (g_getenv(*name))
            variables = g_environ_setenv(variables, *name, g_getenv(*name), TRUE);
    }
    for (const char *const *name = paths; *name; name++) {
        g_autofree char *path =
            jx_getenv(*name) ? g_canonicalize_filename(g_getenv(*name), NULL) : NULL;
        if (path)
            variables = g_environ_setenv(variables, *name, path, TRUE);
    }
    return variables;
}

static void reap_starter(JxKeeperLink *link)
{
    if (link->starter)
        TEMP_FAILURE_RETRY(waitpid(link->starter, NULL, 0));
    link->starter = 0;
}

static void start_keeper(JxKeeperLink *link)
{
    reap_starter(link);
    jx_close(&link->fd);
    g_clear_error(&link->error);
    int ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        g_auto(GStrv) variables = keeper_environment();
        link->starter = jx_program_launch(
            &(JxLaunch){link->program, (char *[]){JX_KEEPER_NAME, NULL}, variables,
                        (int[]){ends[1], -1, -1}, 3, .is_detached = true});
    }
    jx_close(&ends[1]);
    link->fd = ends[0];
    if (!link->starter) {
        jx_fail_errno(&link->error,
                      "cannot start the keeper (%s), which cleans up if we are killed",
                      link->program);
        jx_close(&link->fd);
    }
}

static void message_free(void *data)
{
    Message *message = data;
    g_array_unref(message->locks);
    g_free(message->record);
    g_free(message->id);
    g_free(message);
}

static bool send_message(int fd, const Message *message)
{
    Control control = {0};
    size_t size = MIN(message->locks->len, MOST_LOCKS) * sizeof(int);
    struct iovec text = {message->record, strlen(message->record)};
    struct msghdr header = {.msg_iov = &text, .msg_iovlen = 1};
    if (size) {
        header.msg_control = control.bytes;
        header.msg_controllen = CMSG_SPACE(size);
        struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
        *rights = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), message->locks->data, size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL)) >= 0;
}

static void flush(void *data)
{
    JxKeeperLink *link = data;
    jx_source_clear(&link->writable);
    for (Message *message; (message = g_queue_peek_head(&link->unsent));) {
        bool sent = send_message(link->fd, message);
        if (!sent && (errno == EBADF || errno == EPIPE || errno == ECONNRESET)) {
            start_keeper(link);
            sent = send_message(link->fd, message);
        }
        if (!sent && errno == EAGAIN) {
            jx_when_writable(&link->writable, link->fd, flush, link);
            return;
        }
        message_free(g_queue_pop_head(&link->unsent));
    }
}

void jx_keeper_link_send(JxKeeperLink *link, const char *id, const char *record,
                         const GArray *locks)
{
    for (GList *at = link->unsent.head; at; at = at->next) {
        if (g_str_equal(((Message *)at->data)->id, id)) {
            message_free(at->data);
            g_queue_delete_link(&link->unsent, at);
            break;
        }
    }
    Message message = {g_strdup(id), g_strdup(record), jx_locks_new()};
    for (guint i = 0; i < locks->len; i++) {
        int copy = fcntl(g_array_index(locks, int, i), F_DUPFD_CLOEXEC, 0);
        g_array_append_val(message.locks, copy);
    }
    g_queue_push_tail(&link->unsent, g_memdup2(&message, sizeof message));
    if (!link->writable)
        flush(link);
}

JxKeeperLink *jx_keeper_link_new(const char *program)
{
    return g_memdup2(&(JxKeeperLink){g_strdup(program), -1}, sizeof(JxKeeperLink));
}

void jx_keeper_link_free(JxKeeperLink *link)
{
    if (!link)
        return;
    while (link->writable && poll(&(struct pollfd){link->fd, POLLOUT}, 1, LAST_WAIT_MS) > 0)
        flush(link);
    jx_source_clear(&link->writable);
    g_queue_clear_full(&link->unsent, message_free);
    jx_close(&link->fd);
    reap_starter(link);
    g_clear_error(&link->error);
    g_free(link->program);
    g_free(link);
}

const GError *jx_keeper_link_error(const JxKeeperLink *link)
{
    return link->error;
}

json_t *jx_keeper_link_receive(int fd, GArray *locks)
{
    ssize_t length = recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC);
    g_autofree char *text = length > 0 ? g_malloc(length) : NULL;
    Control control;
    struct msghdr header = {.msg_iov = &(struct iovec){text, length},
                            .msg_iovlen = 1,
                            .msg_control = control.bytes,
                            .msg_controllen = sizeof control.bytes};
    if (!text || recvmsg(fd, &header, MSG_CMSG_CLOEXEC) != length)
        return NULL;
    struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
    if (rights)
        g_array_append_vals(locks, CMSG_DATA(rights),
                            (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    return json_loadb(text, length, 0, NULL);
}
