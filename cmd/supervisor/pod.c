#include "pod.h"

#include "link.h"
#include "pod_log.h"

#include "session/resumable.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    EXIT_TIMEOUT = 124,
    EXIT_UNKNOWN = 125,
    TICK_MS = 250,
    /* A job that runs on is slowed until its client is given up, and so waits less for it. */
    SHORT_ABSENCE_MS = 15 * 1000,
    OWN_PROCESS = 1 << 30,
};

static const struct sockaddr_un ADDRESS = {AF_UNIX, JX_POD_RUN_FOLDER "/" JX_SOCKET_NAME};

typedef struct {
    uint64_t stream_id, collects;
} Joining;

typedef enum {
    CLIENT_AWAITED,
    CLIENT_PRESENT,
    CLIENT_GONE,
} ClientState;

typedef struct {
    bool runs_on, keeps_results;
    int64_t silence_ms;
    JxSpawnMessage own_spawn;
    char **command;
    int signals, listener;
    bool is_deleted; /* the pod has had its stop signal */

    ClientState client;
    Joining joined;
    Link joiner;     /* the process that has handed us the connection */
    Link connection; /* its `received` holds the client's messages */
    JxResumable stream;
    int64_t heard_at;

    pid_t supervisor; /* or 0 */
    Link link;
    bool is_alone; /* we are this supervisor's client */
    PodLog log;

    /* The job's command. */
    uint32_t main;
    int64_t started, ended; /* milliseconds since 1970, or 0 */
    int exit_code;
    bool was_abandoned, timed_out;
    size_t outputs_size; /* of its JOBEXEC_OUTPUT file */
    Buffer outputs;      /* that file, encrypted and in base64, while --resume may need it */
} Pod;

int pod_join(const char *mode, const char *stream_id)
{
    Joining joining = {strtoull(stream_id, NULL, 16), strcmp(mode, JX_MODE_COLLECT) == 0};
    const int streams[] = {STDIN_FILENO, STDOUT_FILENO};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof streams)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&joining, sizeof joining},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *passed = CMSG_FIRSTHDR(&message);
    *passed = (struct cmsghdr){CMSG_LEN(sizeof streams), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(passed), streams, sizeof streams);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(fd, (const struct sockaddr *)&ADDRESS, sizeof ADDRESS) != 0 ||
        sendmsg(fd, &message, 0) < 0) {
        perror("cannot reach the supervisor");
        return EXIT_UNKNOWN;
    }
    return read(fd, &joining, 1) != 0;
}

static int64_t calendar_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (time.tv_sec * 1000LL) + (time.tv_nsec / 1000000);
}

/* The pod's status shows this file. target/kube/pod_status.c reads it there. The job's outputs
 * follow the first line. */
static void write_summary(const Pod *pod)
{
    int fd = open("/dev/termination-log", O_WRONLY | O_TRUNC | O_CLOEXEC);
    dprintf(fd,
            "{\"jobexec\":{\"lines\":%llu,\"started\":%lld,\"ended\":%lld,\"abandoned\":%d,"
            "\"timed_out\":%d,\"outputs_size\":%zu}}\n",
            (unsigned long long)pod->log.lines, (long long)pod->started, (long long)pod->ended,
            pod->was_abandoned, pod->timed_out, pod->outputs_size);
    if (buffer_length(&pod->outputs))
        (void)!write(fd, buffer_bytes(&pod->outputs), buffer_length(&pod->outputs));
    close(fd);
}

/* The client */

static void disconnect(Pod *pod)
{
    link_close(&pod->joiner);
    link_close(&pod->connection);
}

static void send_own_command(Pod *pod)
{
    Buffer message = {0};
    JxSetupMessage setup = {JX_PROTOCOL_VERSION, .stop = pod->own_spawn.stop};
    buffer_append(&message, &setup, sizeof setup);
    buffer_append(&message, "", 1);
    link_send(&pod->link, JX_MESSAGE_SETUP, 0, buffer_bytes(&message), buffer_length(&message));
    buffer_clear(&message);
    buffer_append(&message, &pod->own_spawn, sizeof pod->own_spawn);
    buffer_append(&message, "", 1);
    for (char **word = pod->command; *word; word++)
        buffer_append(&message, *word, strlen(*word) + 1);
    link_send(&pod->link, JX_MESSAGE_SPAWN, OWN_PROCESS, buffer_bytes(&message),
              buffer_length(&message));
    buffer_clear(&message);
    pod->main = OWN_PROCESS;
    pod->started = calendar_ms();
}

static void grant(Pod *pod, uint32_t bytes)
{
    link_send(&pod->link, JX_MESSAGE_CREDIT, pod->main, &bytes, sizeof bytes);
}

/* A supervisor whose connection closes stops the job. */
static void drop_client(Pod *pod, bool has_hung_up)
{
    disconnect(pod);
    buffer_clear(&pod->connection.received);
    jx_resumable_clear(&pod->stream);
    pod->client = CLIENT_GONE;
    pod->heard_at = now();
    if (has_hung_up && !pod->joined.collects)
        buffer_clear(&pod->outputs);
    pod->runs_on &= !has_hung_up && !pod->is_deleted && (pod->started || *pod->command);
    pod->keeps_results &= pod->runs_on;
    pod->is_alone = pod->log.keeps_all = pod->runs_on && !pod->ended;
    if (pod->is_alone && pod->started) {
        grant(pod, 2 * JX_WINDOW);
    } else if (!pod->is_alone) {
        pod->was_abandoned |= !has_hung_up && !pod->is_deleted && !pod->runs_on;
        link_close(&pod->link);
    }
}

static void accept_client(Pod *pod)
{
    Link joiner = {accept4(pod->listener, NULL, NULL, SOCK_CLOEXEC), -1, .is_socket = true};
    Joining joining = {0};
    if (poll(&(struct pollfd){joiner.in, POLLIN}, 1, 1000) > 0 && link_receive(&joiner) &&
        buffer_length(&joiner.received) == sizeof joining)
        memcpy(&joining, buffer_bytes(&joiner.received), sizeof joining);
    int in = link_take_descriptor(&joiner), out = link_take_descriptor(&joiner);
    buffer_clear(&joiner.received);
    buffer_clear(&joiner.descriptors);

    bool is_known = joining.stream_id == pod->joined.stream_id;
    bool is_welcome = is_known           ? pod->client == CLIENT_PRESENT
                      : joining.collects ? pod->keeps_results && pod->started
                                         : pod->client == CLIENT_AWAITED;
    if (!is_welcome || out < 0) {
        (void)!write(out, &(JxPacket){.flags = JX_PACKET_LAST}, sizeof(JxPacket));
        link_close(&(Link){in, out});
        link_close(&joiner);
        return;
    }
    if (!is_known && pod->client == CLIENT_PRESENT)
        drop_client(pod, false);
    disconnect(pod);
    fcntl(in, F_SETFL, O_NONBLOCK);
    fcntl(out, F_SETFL, O_NONBLOCK);
    fcntl(out, F_SETPIPE_SZ, 2 * JX_PACKET_SIZE);
    pod->joiner = joiner;
    pod->connection.in = in;
    pod->connection.out = out;
    pod->joined = joining;
    pod->client = CLIENT_PRESENT;
    pod->heard_at = now();
    jx_resumable_restart(&pod->stream);
}

static void read_client(Pod *pod)
{
    Buffer *messages = &pod->connection.received;
    char *room = buffer_reserve(messages, JX_PACKET_SIZE);
    ssize_t count = read(pod->connection.in, room, JX_PACKET_SIZE);
    if (count < 0 && errno == EAGAIN)
        return;
    ptrdiff_t fresh = count > 0 ? jx_resumable_take(&pod->stream, room, count) : -1;
    if (pod->stream.other_flags) {
        drop_client(pod, true);
    } else if (fresh < 0) {
        disconnect(pod);
    } else {
        messages->end += fresh;
        pod->heard_at = now();
        /* The client's heartbeats are answered, and so are its confirmations. */
        pod->stream.owes_packet |= !fresh;
    }
}

static void write_client(Pod *pod)
{
    Buffer *unsent = &pod->connection.unsent;
    while (pod->connection.out >= 0) {
        if (!link_flush(&pod->connection))
            disconnect(pod);
        if (pod->connection.out < 0 || buffer_length(unsent))
            return;
        size_t size = jx_resumable_next(&pod->stream, buffer_reserve(unsent, JX_PACKET_SIZE));
        unsent->end += size;
        if (!size)
            return;
    }
}

static bool client_is_overdue(const Pod *pod)
{
    bool is_connected = pod->connection.in >= 0;
    int64_t limit = pod->silence_ms;
    if (!is_connected && pod->is_deleted)
        limit = 0;
    else if (!is_connected && pod->runs_on && (pod->started || *pod->command))
        limit = MIN(limit, SHORT_ABSENCE_MS);
    return pod->client != CLIENT_GONE && now() - pod->heard_at >= limit;
}

/* The supervisor */

/* True in the child. */
static bool start_supervisor(Pod *pod)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 ||
        (pod->supervisor = fork()) < 0) {
        perror(JX_SUPERVISOR_NAME);
        _exit(EXIT_UNKNOWN);
    }
    if (!pod->supervisor) {
        dup2(ends[1], STDIN_FILENO);
        return true;
    }
    close(ends[1]);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    buffer_clear(&pod->link.received);
    pod->link.in = ends[0];
    pod->link.out = fcntl(ends[0], F_DUPFD_CLOEXEC, 3);
    return false;
}

/* Only whole messages pass, so that ours can follow wherever the client has broken off. */
static void pass_to_supervisor(Pod *pod)
{
    for (Message message;
         pod->link.out >= 0 && !pod->is_alone && link_next(&pod->connection, &message);) {
        link_send(&pod->link, message.header.type, message.header.process, message.bytes,
                  message.length);
        JxSpawnMessage spawn;
        if (message.header.type == JX_MESSAGE_SPAWN &&
            message_take(&message, &spawn, sizeof spawn) && (spawn.flags & JX_SPAWN_MAIN)) {
            pod->main = message.header.process;
            pod->started = calendar_ms();
        }
    }
    link_flush(&pod->link);
}

/* Without the pad nothing is kept, which --resume reports. */
static void keep_outputs(Pod *pod, const Message *outputs)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t bytes[JX_POD_OUTPUTS_SIZE + 2] = {0};
    size_t length = outputs->length;
    int fd = open(JX_POD_PROGRAM_FOLDER "/" JX_POD_PAD_NAME, O_RDONLY | O_CLOEXEC);
    bool has_pad = read(fd, bytes, length) == (ssize_t)length;
    close(fd);
    for (size_t i = 0; i < length; i++)
        bytes[i] ^= ((const uint8_t *)outputs->bytes)[i];
    for (size_t i = 0; has_pad && i < length; i += 3) {
        uint32_t bits = bytes[i] << 16 | bytes[i + 1] << 8 | bytes[i + 2];
        for (size_t n = 0; n < 4; n++)
            buffer_append(&pod->outputs, i + n <= length ? &digits[bits >> (18 - 6 * n) & 63] : "=",
                          1);
    }
}

static void note_end(Pod *pod, const JxEndedMessage *end, const Message *outputs)
{
    pod->main = 0;
    pod->outputs_size = outputs->length;
    if (pod->runs_on && outputs->length && outputs->length <= JX_POD_OUTPUTS_SIZE)
        keep_outputs(pod, outputs);
    pod->ended = calendar_ms();
    pod->timed_out = end->stopped_by == JX_STOPPED_BY_TIME_LIMIT;
    if (end->outcome != JX_STARTED)
        pod->exit_code = end->error_number == ENOENT ? 127 : 126;
    else if (pod->timed_out)
        pod->exit_code = EXIT_TIMEOUT;
    else
        pod->exit_code =
            end->code || !end->stopped_by ? (int)end->code : 128 + (int)end->stop_signal;
    if (pod->is_alone) {
        pod->is_alone = false;
        pod->heard_at = now();
        link_close(&pod->link);
    }
}

static void read_supervisor(Pod *pod)
{
    if (!link_receive(&pod->link))
        link_close(&pod->link);
    bool is_passed_on = !pod->is_alone && pod->client == CLIENT_PRESENT;
    for (Message message; link_next(&pod->link, &message);) {
        uint32_t type = message.header.type;
        if (is_passed_on) {
            jx_resumable_queue(&pod->stream, &message.header, sizeof message.header);
            jx_resumable_queue(&pod->stream, message.bytes, message.length);
        }
        if (!pod->main || message.header.process != pod->main)
            continue;
        JxEndedMessage end;
        if (type == JX_MESSAGE_STDOUT || type == JX_MESSAGE_STDERR)
            pod_log_add(&pod->log, type == JX_MESSAGE_STDERR, message.bytes, message.length);
        if (type == JX_MESSAGE_ENDED && message_take(&message, &end, sizeof end))
            note_end(pod, &end, &message);
        else if (pod->is_alone)
            grant(pod, message.length);
    }
}

static void take_signals(Pod *pod)
{
    for (struct signalfd_siginfo info; read(pod->signals, &info, sizeof info) > 0;) {
        int number = (int)info.ssi_signo, status;
        pod->is_deleted |= number == SIGTERM || number == (int)pod->own_spawn.stop.signal;
        if (number != SIGCHLD && number != SIGPIPE && pod->supervisor)
            kill(pod->supervisor, number);
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
            /* Nobody is left to stop the job, which the container's end does. */
            if (pid == pod->supervisor && WIFSIGNALED(status))
                _exit(128 + WTERMSIG(status));
            if (pid == pod->supervisor)
                pod->supervisor = 0;
        }
    }
}

/* The loop */

static void wait_and_serve(Pod *pod)
{
    bool is_slowed = pod->is_alone && pod_log_is_full(&pod->log);
    struct pollfd slots[] = {
        {pod->signals, POLLIN},
        {pod->connection.in, POLLIN},
        {is_slowed ? -1 : pod->link.in, POLLIN},
        {pod->listener, POLLIN},
        {buffer_length(&pod->connection.unsent) ? pod->connection.out : -1, POLLOUT},
        {buffer_length(&pod->link.unsent) ? pod->link.out : -1, POLLOUT},
        {buffer_length(&pod->log.unwritten[0]) ? STDOUT_FILENO : -1, POLLOUT},
        {buffer_length(&pod->log.unwritten[1]) ? STDERR_FILENO : -1, POLLOUT},
    };
    poll(slots, sizeof slots / sizeof *slots, TICK_MS);
    if (slots[0].revents)
        take_signals(pod);
    if (slots[2].revents)
        read_supervisor(pod);
    if (slots[1].revents)
        read_client(pod);
    if (slots[3].revents)
        accept_client(pod);
}

static bool is_over(Pod *pod)
{
    if (pod->supervisor || pod->link.in >= 0 || pod->client != CLIENT_GONE)
        return false;
    if (!pod->keeps_results)
        return true;
    pod->was_abandoned = !pod->is_deleted && now() - pod->heard_at >= JX_POD_RESULTS_MS;
    return pod->is_deleted || pod->was_abandoned;
}

void pod_main(char **arguments)
{
    static Pod pod = {.joiner = {-1, -1}, .connection = {-1, -1}, .link = {-1, -1, true}};
    pod.runs_on = strcmp(arguments[0], JX_LIFE_ATTENDED) != 0;
    pod.keeps_results = strcmp(arguments[0], JX_LIFE_COLLECTED) == 0;
    pod.silence_ms = strtoll(arguments[1], NULL, 10);
    pod.own_spawn = (JxSpawnMessage){
        JX_SPAWN_MAIN | JX_SPAWN_OUTPUT_FILE, .timeout_ms = strtoll(arguments[2], NULL, 10),
        .stop = {strtoul(arguments[4], NULL, 10), .grace_ms = strtoll(arguments[3], NULL, 10)}};
    pod.command = arguments + 5;
    while (pod.command[pod.own_spawn.argument_count])
        pod.own_spawn.argument_count++;
    pod.exit_code = EXIT_UNKNOWN;
    pod.heard_at = now();
    write_summary(&pod);

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    pod.signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    pod.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(pod.listener, (const struct sockaddr *)&ADDRESS, sizeof ADDRESS) != 0 ||
        listen(pod.listener, 8) != 0) {
        perror(JX_SUPERVISOR_NAME " cannot listen in " JX_POD_RUN_FOLDER);
        _exit(EXIT_UNKNOWN);
    }
    fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
    fcntl(STDERR_FILENO, F_SETFL, O_NONBLOCK);

    while (!is_over(&pod)) {
        if (client_is_overdue(&pod))
            drop_client(&pod, false);
        bool starts_alone = pod.is_alone && !pod.started;
        bool is_awaited = pod.client == CLIENT_PRESENT && !pod.stream.kept;
        if (!pod.supervisor && pod.link.in < 0 && (starts_alone || is_awaited) &&
            start_supervisor(&pod))
            return;
        if (starts_alone)
            send_own_command(&pod);
        pass_to_supervisor(&pod);
        write_client(&pod);
        pod_log_flush(&pod.log);
        if (!is_over(&pod))
            wait_and_serve(&pod);
    }
    pod_log_finish(&pod.log);
    write_summary(&pod);
    _exit(pod.was_abandoned ? EXIT_UNKNOWN : pod.exit_code);
}
