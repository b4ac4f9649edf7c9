#include "session/process.h"

#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 256 * 1024,
    /* The supervisor's last read, and what both pipes hold at the end. */
    MOST_BEYOND_WINDOW = 2 * JX_FINAL_OUTPUT + 4 * JX_DATA_BLOCK,
};

typedef struct {
    JxProcess *process;
    JxStream stream;
    int fd;
    JxSource *readable;
} Pipe;

struct JxProcess {
    JxSession *session;
    uint32_t number;
    char *program, *folder; /* for the message if it cannot start */
    JxProcessEvents events;
    void *data;

    Pipe pipes[2]; /* where the carrier can pass them; otherwise output comes in messages */
    bool paused;
    uint32_t window, uncredited;
    /* Only for a reader with `round_ended`. */
    int arrivals; /* an epoll descriptor, which lists the pipes in the order they were written to */
    JxSource *next_round;

    int input_fd; /* -1 when there is none, or no more */
    gint64 input_window;
    JxSource *input_readable;
};

static void send_message(const JxProcess *process, JxMessageType type, const void *bytes,
                         size_t length)
{
    jx_session_send(process->session, type, process->number, bytes, length, NULL, 0);
}

static void deliver(const JxProcess *process, JxStream stream, const char *bytes, size_t length)
{
    if (!jx_session_is_freed(process->session) && process->events.output)
        process->events.output(stream, bytes, length, process->data);
}

static void close_pipe(Pipe *pipe)
{
    jx_source_clear(&pipe->readable);
    jx_close(&pipe->fd);
}

/* Gives the number of bytes delivered. The caller holds the session. */
static size_t read_pipe(Pipe *pipe)
{
    if (pipe->fd < 0)
        return 0;
    char block[READ_SIZE];
    ssize_t count = TEMP_FAILURE_RETRY(read(pipe->fd, block, sizeof block));
    if (count == 0)
        close_pipe(pipe);
    if (count <= 0)
        return 0;
    deliver(pipe->process, pipe->stream, block, count);
    return count;
}

/* Delivers all that the pipe holds now. False if that was nothing. */
static bool empty_pipe(Pipe *pipe)
{
    size_t total = 0, count;
    do {
        count = read_pipe(pipe);
        total += count;
    } while (count == READ_SIZE && total < JX_FINAL_OUTPUT);
    return total > 0;
}

/* Starts with the pipe that was written to first. False if both were empty. */
static bool empty_pipes(JxProcess *process)
{
    struct epoll_event written[2];
    bool known = process->arrivals >= 0 && epoll_wait(process->arrivals, written, 2, 0) > 0;
    uint32_t first = known ? written[0].data.u32 : 0;
    bool delivered = empty_pipe(&process->pipes[first]);
    return empty_pipe(&process->pipes[1 - first]) || delivered;
}

static void end_round(const JxProcess *process)
{
    if (!jx_session_is_freed(process->session) && process->events.round_ended)
        process->events.round_ended(process->data);
}

static void read_round(void *data)
{
    JxProcess *process = data;
    JxSession *session = jx_session_hold(process->session);
    /* The reader holds this round's output until the next has ended, even if no more comes. */
    if (empty_pipes(process) && !process->paused && !jx_session_is_freed(session))
        jx_after(&process->next_round, 0, read_round, process);
    end_round(process);
    jx_session_release(session);
}

static void on_pipe_readable(void *data)
{
    Pipe *pipe = data;
    if (pipe->process->events.round_ended) {
        read_round(pipe->process);
        return;
    }
    JxSession *session = jx_session_hold(pipe->process->session);
    read_pipe(pipe);
    jx_session_release(session);
}

static void grant_credit(JxProcess *process)
{
    if (process->paused || process->uncredited < JX_WINDOW / 4)
        return;
    send_message(process, JX_MESSAGE_CREDIT, &process->uncredited, sizeof process->uncredited);
    process->uncredited = 0;
}

void jx_process_pause(JxProcess *process, bool paused)
{
    if (paused)
        jx_source_clear(&process->next_round);
    else if (process->paused && process->events.round_ended)
        jx_after(&process->next_round, 0, read_round, process);
    process->paused = paused;
    for (Pipe *pipe = process->pipes; pipe < process->pipes + 2; pipe++) {
        if (paused)
            jx_source_clear(&pipe->readable);
        else if (pipe->fd >= 0 && !pipe->readable)
            jx_when_readable(&pipe->readable, pipe->fd, on_pipe_readable, pipe);
    }
    grant_credit(process);
}

static void on_input_readable(void *data)
{
    JxProcess *process = data;
    char block[JX_DATA_BLOCK];
    ssize_t count = TEMP_FAILURE_RETRY(read(process->input_fd, block, sizeof block));
    if (count < 0 && errno == EAGAIN)
        return;
    send_message(process, JX_MESSAGE_INPUT, block, MAX(count, 0));
    process->input_window -= MAX(count, 0);
    if (count <= 0)
        process->input_fd = -1;
    if (count <= 0 || process->input_window <= 0)
        jx_source_clear(&process->input_readable);
}

static void watch_input(JxProcess *process)
{
    if (process->input_fd >= 0 && process->input_window > 0 && !process->input_readable)
        jx_when_readable(&process->input_readable, process->input_fd, on_input_readable, process);
}

/* The container gets only the write ends of pipes that we made, never a descriptor of the
 * caller's. False if we are out of descriptors; the supervisor then relays the output. */
static bool open_pipes(JxProcess *process, int *write_ends, size_t count, bool large)
{
    for (size_t i = 0; i < count; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0) {
            for (; i; i--) {
                close_pipe(&process->pipes[i - 1]);
                close(write_ends[i - 1]);
            }
            return false;
        }
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        /* Lets any user of the container open /dev/stdout. */
        fchmod(ends[1], 0666);
        if (large)
            fcntl(ends[0], F_SETPIPE_SZ, READ_SIZE);
        process->pipes[i].fd = ends[0];
        write_ends[i] = ends[1];
    }
    return true;
}

/* If this fails, stdout is always read first. */
static void watch_arrivals(JxProcess *process)
{
    process->arrivals = epoll_create1(EPOLL_CLOEXEC);
    for (uint32_t i = 0; i < 2; i++) {
        struct epoll_event event = {EPOLLIN | EPOLLET, {.u32 = i}};
        epoll_ctl(process->arrivals, EPOLL_CTL_ADD, process->pipes[i].fd, &event);
    }
}

static void add_strings(GByteArray *message, const char *const *strings)
{
    for (; strings && *strings; strings++)
        jx_message_add_string(message, *strings);
}

static void send_spawn(JxProcess *process, const JxSpawn *spawn)
{
    JxSession *session = process->session;
    int write_ends[2];
    size_t pipe_count = spawn->merge_output ? 1 : 2;
    if (spawn->tty || !jx_session_passes_descriptors(session) ||
        !open_pipes(process, write_ends, pipe_count, spawn->main))
        pipe_count = 0;
    if (process->events.round_ended && pipe_count == 2)
        watch_arrivals(process);

    JxSpawnMessage request = {
        .flags = (spawn->has_input ? JX_SPAWN_INPUT : 0) | (spawn->tty ? JX_SPAWN_TTY : 0) |
                 (spawn->merge_output ? JX_SPAWN_MERGE : 0) |
                 (process->events.round_ended ? JX_SPAWN_ROUNDS : 0) |
                 (spawn->last ? JX_SPAWN_LAST : 0) | (spawn->main ? JX_SPAWN_MAIN : 0) |
                 (spawn->has_output_file ? JX_SPAWN_OUTPUT_FILE : 0) |
                 (spawn->bulk ? JX_SPAWN_BULK : 0) | (spawn->raw_output ? JX_SPAWN_RAW_OUTPUT : 0) |
                 (pipe_count ? JX_SPAWN_PIPES : 0),
        .argument_count = g_strv_length((char **)spawn->argv),
        .timeout_ms = spawn->timeout_ms,
        .stop = spawn->on_timeout,
        .window = {spawn->window.rows, spawn->window.columns},
    };
    g_autoptr(GByteArray) message = g_byte_array_new();
    g_byte_array_append(message, (const guint8 *)&request, sizeof request);
    jx_message_add_string(message, spawn->folder);
    add_strings(message, spawn->argv);
    if (spawn->tty && !jx_session_getenv(session, "TERM"))
        jx_message_add_string(message, "TERM=xterm");
    add_strings(message, spawn->env);
    jx_session_send(session, JX_MESSAGE_SPAWN, process->number, message->data, message->len,
                    write_ends, pipe_count);
}

static void free_process(void *data)
{
    JxProcess *process = data;
    close_pipe(&process->pipes[0]);
    close_pipe(&process->pipes[1]);
    jx_close(&process->arrivals);
    jx_source_clear(&process->next_round);
    jx_source_clear(&process->input_readable);
    g_free(process->program);
    g_free(process->folder);
    g_free(process);
}

static void end_process(JxProcess *process, const JxProcessEnd *end)
{
    empty_pipes(process);
    if (!jx_session_is_freed(process->session))
        process->events.ended(end, process->data);
    send_message(process, JX_MESSAGE_RELEASE, NULL, 0);
    jx_session_close_channel(process->session, process->number);
}

static void lose(void *process, const char *reason)
{
    end_process(process, &(JxProcessEnd){.code = JX_EXIT_FAILURE, .failure = reason, .lost = true});
}

static const char *likely_mistake(const char *program)
{
    if (*program == '-')
        return "; options go before the image, and -- only after --image IMAGE";
    return strchr(program, ' ') ? "; for a shell line, write sh -c '...'" : "";
}

static char *describe_failure(const JxProcess *process, const JxEndedMessage *message, int *code)
{
    int number = (int)MIN(message->error_number, 255);
    const char *cause = g_strerror(number);
    *code = number == ENOENT ? JX_EXIT_NOT_FOUND : JX_EXIT_CANNOT_RUN;
    switch (message->outcome) {
    case JX_NO_PROGRAM:
        if (!*process->program) {
            *code = JX_EXIT_FAILURE;
            return g_strdup("no command is given, and the image has none");
        }
        if (number == ENOENT && !strchr(process->program, '/'))
            cause = "executable file not found in $PATH";
        return g_strdup_printf("cannot run '%s': %s%s", process->program, cause,
                               number == ENOENT ? likely_mistake(process->program) : "");
    case JX_NO_INTERPRETER:
        return g_strdup_printf("cannot run '%s': its interpreter is missing; check its #! line, "
                               "and that it has no Windows line ends",
                               process->program);
    case JX_NO_FOLDER:
        return g_strdup_printf("cannot enter the working directory %s: %s", process->folder, cause);
    default:
        *code = JX_EXIT_FAILURE;
        return g_strdup_printf("cannot start '%s': %s", process->program, cause);
    }
}

static bool receive_end(JxProcess *process, const char *bytes, size_t length)
{
    JxEndedMessage message;
    if (length < sizeof message)
        return false;
    memcpy(&message, bytes, sizeof message);
    if (message.seal != jx_session_seal(process->session) || message.code > 255 ||
        message.signal >= NSIG || message.stopped_by > JX_STOPPED_BY_OUTSIDER ||
        message.stop_signal >= NSIG ||
        (message.signal && message.code != JX_EXIT_SIGNAL + message.signal))
        return false;
    JxProcessEnd end = {(int)message.code,
                        (int)message.signal,
                        message.oom_kills > 0,
                        .stopped_by = message.stopped_by,
                        .stop_signal = (int)message.stop_signal,
                        .grace_ran_out = message.grace_ran_out};
    g_autofree char *failure =
        message.outcome == JX_STARTED ? NULL : describe_failure(process, &message, &end.code);
    end.failure = failure;
    g_autoptr(GBytes) file = length > sizeof message
                                 ? g_bytes_new(bytes + sizeof message, length - sizeof message)
                                 : NULL;
    end.output_file = file;
    end.final = failure && message.outcome != JX_NO_RESOURCES;
    if (message.survivors || end.stopped_by == JX_STOPPED_BY_OUTSIDER)
        jx_session_spoil(process->session);
    end_process(process, &end);
    return true;
}

static bool receive(void *data, JxMessageType type, const char *bytes, size_t length)
{
    JxProcess *process = data;
    uint32_t credit;
    switch (type) {
    case JX_MESSAGE_STDOUT:
    case JX_MESSAGE_STDERR:
        process->uncredited += length;
        if (process->uncredited > process->window + MOST_BEYOND_WINDOW)
            return false;
        deliver(process, type == JX_MESSAGE_STDOUT ? JX_STDOUT : JX_STDERR, bytes, length);
        grant_credit(process);
        return true;
    case JX_MESSAGE_ROUND_ENDED:
        end_round(process);
        return true;
    case JX_MESSAGE_CREDIT:
        if (length != sizeof credit)
            return false;
        memcpy(&credit, bytes, length);
        process->input_window += credit;
        watch_input(process);
        return process->input_window <= process->window;
    case JX_MESSAGE_ENDED:
        return receive_end(process, bytes, length);
    default:
        return false;
    }
}

JxProcess *jx_process_spawn(JxSession *session, const JxSpawn *spawn, const JxProcessEvents *events,
                            void *data)
{
    static const JxChannelOps ops = {receive, lose, free_process};
    JxProcess *process = g_new(JxProcess, 1);
    *process = (JxProcess){
        .session = session,
        .program = jx_printable(spawn->argv[0] ? spawn->argv[0] : ""),
        .folder = jx_printable(spawn->folder ? spawn->folder : ""),
        .events = *events,
        .data = data,
        .pipes = {{process, JX_STDOUT, -1}, {process, JX_STDERR, -1}},
        .arrivals = -1,
        .input_fd = spawn->has_input ? spawn->input_fd : -1,
        .window = spawn->bulk ? JX_BULK_WINDOW : JX_WINDOW,
    };
    process->input_window = process->window;
    process->number = jx_session_open_channel(session, &ops, process);
    send_spawn(process, spawn);
    jx_process_pause(process, false);
    watch_input(process);
    return process;
}

void jx_process_signal(JxProcess *process, int number)
{
    send_message(process, JX_MESSAGE_SIGNAL, &(uint32_t){number}, sizeof(uint32_t));
}

void jx_process_stop(JxProcess *process, int signal, gint64 grace_ms)
{
    JxStopMessage message = {signal, .grace_ms = grace_ms};
    send_message(process, JX_MESSAGE_STOP, &message, sizeof message);
    if (signal == SIGKILL)
        jx_session_expect_answer(process->session);
}

void jx_process_resize(JxProcess *process, JxWindow window)
{
    JxResizeMessage message = {window.rows, window.columns};
    send_message(process, JX_MESSAGE_RESIZE, &message, sizeof message);
}

void jx_process_hold_input(JxProcess *process, const JxProcess *other)
{
    send_message(process, JX_MESSAGE_HOLD_INPUT, &other->number, sizeof other->number);
}
