#include "base/sink.h"

#include "base/files.h"
#include "base/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FULL_AT = 512 * 1024,
    FILE_FULL_AT = 1024 * 1024,
    LARGE_PIPE = 256 * 1024,
};

typedef enum {
    WRITE_PLAIN,  /* a non-blocking descriptor, or a device such as /dev/null */
    WRITE_SOCKET, /* MSG_DONTWAIT */
    WRITE_POLLED, /* another user's pipe or terminal: after a poll, PIPE_BUF bytes always fit */
} WriteMethod;

struct JxSink {
    int fd;
    int reopened; /* our own non-blocking description of the same stream, or -1 */
    WriteMethod method;
    JxWriter *writer; /* for a file, whose disk can stall though poll() says that it is ready */
    int file;         /* the writer's own copy of `fd`: -1 after a failure */
    GByteArray *queue;
    size_t sent; /* how much of the queue's head is already written */
    int failure;
    bool lost;
    int pipe_size; /* 0 unless it is a pipe that may still be enlarged */
    JxSource *writable, *broken, *report;
    JxSinkEvents events;
    void *data;
};

static void report_failure(void *data)
{
    JxSink *sink = data;
    if (sink->events.failed)
        sink->events.failed(sink->failure, sink->data);
}

static void fail(JxSink *sink, int error_number)
{
    sink->failure = error_number == ECONNRESET ? EPIPE : error_number;
    sink->lost |= !jx_sink_is_empty(sink);
    g_byte_array_set_size(sink->queue, 0);
    sink->sent = 0;
    jx_source_clear(&sink->writable);
    jx_source_clear(&sink->broken);
    jx_after(&sink->report, 0, report_failure, sink);
}

static void on_broken(void *data)
{
    fail(data, EPIPE);
}

static ssize_t write_once(const JxSink *sink, const guint8 *bytes, size_t length)
{
    if (sink->method == WRITE_SOCKET)
        return send(sink->fd, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sink->method == WRITE_POLLED) {
        if (poll(&(struct pollfd){.fd = sink->fd, .events = POLLOUT}, 1, 0) < 1) {
            errno = EAGAIN;
            return -1;
        }
        length = MIN(length, PIPE_BUF);
    }
    return write(sink->fd, bytes, length);
}

/* Writes what the stream takes now. After a failure everything counts as taken. */
static size_t write_some(JxSink *sink, const guint8 *bytes, size_t length)
{
    size_t done = 0;
    while (done < length) {
        ssize_t count = TEMP_FAILURE_RETRY(write_once(sink, bytes + done, length - done));
        if (count < 0 && errno == EAGAIN)
            break;
        if (count < 0) {
            sink->lost = true;
            fail(sink, errno);
            return length;
        }
        done += count;
    }
    return done;
}

static void on_writable(void *data)
{
    JxSink *sink = data;
    size_t done = write_some(sink, sink->queue->data + sink->sent, sink->queue->len - sink->sent);
    if (sink->failure)
        return;
    sink->sent += done;
    if (sink->sent >= sink->queue->len / 2) {
        g_byte_array_remove_range(sink->queue, 0, sink->sent);
        sink->sent = 0;
    }
    if (jx_sink_is_empty(sink)) {
        jx_source_clear(&sink->writable);
        if (sink->events.drained)
            sink->events.drained(sink->data);
    }
}

static int write_file(JxWrite *write)
{
    int *file = write->target;
    int error_number = *file < 0 ? 0 : jx_write_bytes(*file, write->bytes, write->length);
    if (error_number)
        *file = -1;
    return error_number;
}

static void on_file_written(const JxWrite *write, int error_number)
{
    JxSink *sink = write->data;
    if (!error_number)
        return;
    sink->failure = error_number;
    sink->lost = true;
    report_failure(sink);
}

static void on_file_progress(void *data)
{
    const JxSink *sink = data;
    if (jx_sink_is_empty(sink) && sink->events.drained)
        sink->events.drained(sink->data);
}

JxSink *jx_sink_new(int fd, const JxSinkEvents *events, void *data)
{
    JxSink *sink = g_new(JxSink, 1);
    *sink = (JxSink){.fd = fd, .reopened = -1, .queue = g_byte_array_new(), .data = data};
    if (events)
        sink->events = *events;

    struct stat status = {0};
    fstat(fd, &status);
    bool is_pipe = S_ISFIFO(status.st_mode);
    if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) {
        sink->writer = jx_writer_new(on_file_progress, sink);
        sink->file = fd;
    } else if (S_ISSOCK(status.st_mode)) {
        sink->method = WRITE_SOCKET;
    } else if ((is_pipe || isatty(fd)) && !(fcntl(fd, F_GETFL) & O_NONBLOCK)) {
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
        sink->reopened = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (sink->reopened >= 0)
            sink->fd = sink->reopened;
        else
            sink->method = WRITE_POLLED;
    }
    sink->pipe_size = is_pipe ? fcntl(fd, F_GETPIPE_SZ) : 0;
    if (is_pipe || sink->method == WRITE_SOCKET)
        jx_when_broken(&sink->broken, sink->fd, on_broken, sink);
    return sink;
}

void jx_sink_free(JxSink *sink)
{
    /* A write that is stuck in the kernel still uses the sink. */
    if (!sink || (sink->writer && !jx_writer_free(sink->writer)))
        return;
    jx_source_clear(&sink->writable);
    jx_source_clear(&sink->broken);
    jx_source_clear(&sink->report);
    jx_close(&sink->reopened);
    g_byte_array_unref(sink->queue);
    g_free(sink);
}

void jx_sink_write(JxSink *sink, const void *bytes, size_t length)
{
    if (sink->failure) {
        sink->lost |= length > 0;
        return;
    }
    if (sink->writer) {
        jx_writer_add(sink->writer, (JxWrite){write_file, &sink->file, g_memdup2(bytes, length),
                                              length, on_file_written, sink});
        return;
    }
    /* A pipe that is smaller than one write makes us and its reader take turns. Large pipes count
     * against the user's quota, so only such a write asks for one. */
    if (sink->pipe_size > 0 && sink->pipe_size < (gint64)MIN(length, LARGE_PIPE)) {
        fcntl(sink->fd, F_SETPIPE_SZ, LARGE_PIPE);
        sink->pipe_size = 0;
    }
    size_t done = jx_sink_is_empty(sink) ? write_some(sink, bytes, length) : 0;
    if (done == length)
        return;
    g_byte_array_append(sink->queue, (const guint8 *)bytes + done, length - done);
    if (!sink->writable)
        jx_when_writable(&sink->writable, sink->fd, on_writable, sink);
}

void jx_sink_printf(JxSink *sink, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    jx_sink_write(sink, text, strlen(text));
}

bool jx_sink_is_full(const JxSink *sink)
{
    return sink->writer ? jx_writer_backlog(sink->writer) >= FILE_FULL_AT
                        : sink->queue->len - sink->sent >= FULL_AT;
}

bool jx_sink_is_empty(const JxSink *sink)
{
    return sink->writer ? !jx_writer_backlog(sink->writer) : sink->queue->len == sink->sent;
}

bool jx_sink_has_lost(const JxSink *sink)
{
    return sink->lost;
}

bool jx_same_stream(int first, int second)
{
    struct stat a, b;
    return fstat(first, &a) == 0 && fstat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}
