#include "process.h"

#include "spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void close_slot(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static int duplicate(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

void detach_own_streams(void)
{
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < 3; fd++)
        dup2(null, fd);
    if (null > 2)
        close(null);
}

/* Gives the process's end of a new pipe, or -1. `their_side` is 0 to read and 1 to write. */
static int open_pipe(int *ours, int their_side)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    *ours = ends[1 - their_side];
    fcntl(*ours, F_SETFL, O_NONBLOCK);
    return ends[their_side];
}

static int take_passed_pipe(Link *link, int *ours)
{
    int theirs = link_take_descriptor(link);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", theirs);
    *ours = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return theirs;
}

static void open_terminal(Process *process, JxResizeMessage window, bool in_container,
                          int streams[3])
{
    int master, slave;
    if (openpty(&master, &slave, NULL, NULL, NULL) != 0)
        return;
    /* As under Docker's init, the terminal is the console, and that of init's own session. */
    if (in_container && (process->flags & JX_SPAWN_MAIN)) {
        (void)!symlink(ptsname(master), "/dev/console");
        ioctl(slave, TIOCSCTTY, 0);
    }
    struct termios modes;
    if ((process->flags & JX_SPAWN_RAW_OUTPUT) && tcgetattr(slave, &modes) == 0) {
        modes.c_oflag &= ~OPOST;
        tcsetattr(slave, TCSANOW, &modes);
    }
    fcntl(master, F_SETFL, O_NONBLOCK);
    process->outputs[0] = duplicate(master);
    process->input = duplicate(master);
    for (int fd = 0; fd < 3; fd++)
        streams[fd] = duplicate(slave);
    close(master);
    close(slave);
    process_resize(process, window);
}

static void open_pipes(Process *process, Link *link, bool in_container, int streams[3])
{
    if (process->flags & JX_SPAWN_INPUT)
        streams[0] = open_pipe(&process->input, 0);
    else
        streams[0] =
            in_container ? open("/dev/null", O_RDWR | O_CLOEXEC) : duplicate(JX_HOST_INPUT_FD);
    for (int i = 0; i < 2; i++) {
        if (i == 1 && (process->flags & JX_SPAWN_MERGE))
            streams[2] = duplicate(streams[1]);
        else if (process->output_mode == OUTPUT_PASSED)
            streams[1 + i] = take_passed_pipe(link, &process->outputs[i]);
        else
            streams[1 + i] = open_pipe(&process->outputs[i], 1);
    }
}

/* The path leads through our own descriptor, so it needs no writable folder, and holds for children
 * that have closed theirs. If there is no file, the variable is unset, and a write to it fails. */
static void open_output_file(Process *process)
{
    char path[48];
    process->output_file = memfd_create(JX_OUTPUT_VARIABLE, MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), process->output_file);
    if (process->output_file >= 0)
        setenv(JX_OUTPUT_VARIABLE, path, 1);
    else
        unsetenv(JX_OUTPUT_VARIABLE);
}

Process *process_start(Link *link, Message *message, bool in_container)
{
    JxSpawnMessage request = {0};
    message_take(message, &request, sizeof request);
    Process *process = resize(NULL, sizeof *process);
    *process = (Process){
        .number = message->header.process,
        .flags = request.flags,
        .on_timeout = request.stop,
        .input = -1,
        .outputs = {-1, -1},
        .output_file = -1,
        .output_mode = request.flags & JX_SPAWN_PIPES ? OUTPUT_PASSED : OUTPUT_RELAYED,
        .window = request.flags & JX_SPAWN_BULK ? JX_BULK_WINDOW : JX_WINDOW,
    };

    if (request.flags & JX_SPAWN_OUTPUT_FILE)
        open_output_file(process);
    int streams[3] = {-1, -1, -1};
    if (request.flags & JX_SPAWN_TTY)
        open_terminal(process, request.window, in_container, streams);
    else
        open_pipes(process, link, in_container, streams);
    if (streams[0] < 0 || streams[1] < 0 || streams[2] < 0) {
        process->end = (JxEndedMessage){.outcome = JX_NO_RESOURCES, .error_number = errno};
    } else {
        /* Daemons and cron jobs write to /proc/1/fd/1 to reach the container's output. */
        for (int fd = 1; fd < 3 && (request.flags & JX_SPAWN_MAIN); fd++)
            dup2(streams[fd], fd);
        process->pid = spawn(&request, message, streams, &process->end);
    }
    for (int fd = 0; fd < 3; fd++)
        close_slot(&streams[fd]);
    process->state = process->pid ? PROCESS_RUNNING : PROCESS_EXITED;
    if (process->pid) {
        process->stop.family = tree_family_of(process->pid);
        process->timeout_at = request.timeout_ms ? now() + request.timeout_ms : 0;
    }
    return process;
}

void process_free(Process *process)
{
    close_slot(&process->input);
    close_slot(&process->outputs[0]);
    close_slot(&process->outputs[1]);
    buffer_clear(&process->unwritten);
    stop_clear(&process->stop);
    free(process);
}

void process_stop(Process *process, JxStopMessage how, JxStopCause cause)
{
    if (!process->pid)
        return;
    if (!process->end.stopped_by && process->state == PROCESS_RUNNING) {
        process->end.stopped_by = cause;
        process->end.stop_signal = how.signal;
    }
    process->timeout_at = 0;
    if (how.signal == SIGKILL) {
        tree_kill(process->stop.family);
        process->kill_at = process->look_at = process->linger_end = 0;
        return;
    }
    stop_begin(&process->stop, (int)how.signal);
    process->look_at = now() + 1;
    if (!process->kill_at || now() + how.grace_ms < process->kill_at)
        process->kill_at = now() + how.grace_ms;
}

void process_resize(const Process *process, JxResizeMessage window)
{
    struct winsize size = {.ws_row = window.rows, .ws_col = window.columns};
    ioctl(process->outputs[0], TIOCSWINSZ, &size);
}

void process_add_input(Process *process, const Message *message)
{
    process->input_ended = message->length == 0;
    if (process->input >= 0)
        buffer_append(&process->unwritten, message->bytes, message->length);
}

void process_release(Process *process)
{
    if (process->held_for)
        buffer_clear(&process->unwritten);
    process->held_for = 0;
    process->released = true;
    process->output_mode = OUTPUT_DROPPED;
    process->input_ended = true;
}

void process_prepare_poll(const Process *process, struct pollfd slots[PROCESS_POLL_COUNT])
{
    bool has_input =
        !process->held_for && (buffer_length(&process->unwritten) || process->input_ended);
    slots[2] = (struct pollfd){.fd = has_input ? process->input : -1, .events = POLLOUT};
    for (int i = 0; i < 2; i++) {
        bool reads = process->output_mode == OUTPUT_DROPPED ||
                     (process->output_mode == OUTPUT_RELAYED && process->window > 0);
        /* With no events, poll still tells when the last writer has gone. */
        bool watches = reads || process->output_mode == OUTPUT_PASSED;
        slots[i] = (struct pollfd){watches ? process->outputs[i] : -1, reads ? POLLIN : 0, 0};
    }
}

/* Gives the number of bytes moved. */
static size_t move_output(Process *process, Link *link, int index)
{
    char block[JX_DATA_BLOCK];
    ssize_t count = read(process->outputs[index], block, sizeof block);
    if (count <= 0) {
        if (count == 0 || errno != EAGAIN)
            close_slot(&process->outputs[index]);
        return 0;
    }
    if (process->output_mode == OUTPUT_RELAYED) {
        link_send(link, JX_MESSAGE_STDOUT + index, process->number, block, count);
        process->window -= count;
    }
    return count;
}

/* One read empties a pipe. The client holds a round's output until the next round has ended, so an
 * empty round must follow. */
static void move_rounds(Process *process, Link *link)
{
    for (size_t moved = 1; moved && process->window > 0;) {
        moved = move_output(process, link, 0);
        moved += move_output(process, link, 1);
        link_send(link, JX_MESSAGE_ROUND_ENDED, process->number, NULL, 0);
        process->owes_round = moved > 0;
    }
}

static void move_input(Process *process, Link *link, bool hung_up)
{
    size_t before = buffer_length(&process->unwritten);
    bool open = !hung_up && buffer_write(&process->unwritten, process->input);
    uint32_t written = before - buffer_length(&process->unwritten);
    if (written)
        link_send(link, JX_MESSAGE_CREDIT, process->number, &written, sizeof written);
    if (!open || (process->input_ended && !buffer_length(&process->unwritten))) {
        close_slot(&process->input);
        buffer_clear(&process->unwritten);
    }
}

void process_serve(Process *process, Link *link, const struct pollfd slots[PROCESS_POLL_COUNT])
{
    if (slots[2].revents)
        move_input(process, link, slots[2].revents & POLLHUP);
    if ((process->flags & JX_SPAWN_ROUNDS) && process->output_mode == OUTPUT_RELAYED) {
        if (slots[0].revents || slots[1].revents || process->owes_round)
            move_rounds(process, link);
        return;
    }
    for (int i = 0; i < 2; i++) {
        if (slots[i].revents && process->output_mode == OUTPUT_PASSED)
            close_slot(&process->outputs[i]);
        else if (slots[i].revents)
            move_output(process, link, i);
    }
}

bool process_has_writers(const Process *process)
{
    for (int i = 0; i < 2; i++) {
        struct pollfd slot = {.fd = process->outputs[i]};
        if (slot.fd >= 0 && poll(&slot, 1, 0) == 0)
            return true;
    }
    return false;
}

void process_report(Process *process, Link *link, uint64_t seal)
{
    if (process->output_mode == OUTPUT_RELAYED) {
        for (int i = 0; i < 2; i++) {
            size_t moved = 1;
            for (size_t total = 0; moved && total < JX_FINAL_OUTPUT; total += moved)
                moved = move_output(process, link, i);
        }
        process->output_mode = OUTPUT_DROPPED;
    }
    close_slot(&process->input);
    process->end.seal = seal;
    struct {
        JxEndedMessage end;
        char file[JX_MAX_OUTPUT_FILE + 1];
    } report;
    report.end = process->end;
    ssize_t length = pread(process->output_file, report.file, sizeof report.file, 0);
    close_slot(&process->output_file);
    link_send(link, JX_MESSAGE_ENDED, process->number, &report,
              sizeof report.end + (length > 0 ? length : 0));
    process->state = PROCESS_REPORTED;
    process->timeout_at = process->kill_at = process->look_at = 0;
}
