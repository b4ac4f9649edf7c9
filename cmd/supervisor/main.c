/* The supervisor: a container's init, or the parent of a job's processes on the host. It starts
 * what the client asks for, and stops everything when the client is gone. */
#include "files.h"
#include "memory.h"
#include "mount.h"
#include "owners.h"
#include "pod.h"
#include "process.h"
#include "small_files.h"

#include "session/resumable.h"
#include "transfer/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_UNKNOWN = 125,
    SETUP_WAIT_MS = 60000, /* for a client that died where the engine does not tell us */
    LINGER_MS = 5000,      /* for output of children that outlive a step, as on GitHub */
    KILL_WAIT_MS = 2000,   /* for a process that is stuck in a driver, or is another user's */
    RECHECK_MS = 10,       /* for what no descriptor announces */
    LOOK_MS = 20,          /* between two looks at the processes of a job that is stopping */
    CLOSE_WAIT_MS = 1000,  /* for a suspended client, after the last process has ended */
    FIXED_POLL_COUNT = 3,
};

typedef struct {
    Link link;
    int signals;
    bool in_container, over_ssh;
    JxSetupMessage setup;
    Process *processes;
    Process *main;          /* until its end is reported */
    JxStopCause stopped_by; /* why every process is to end */
    Stop daemons;           /* what is left then, when the client's processes have ended */
    int64_t deadline;       /* at which all is killed and we exit; 0 for none */
    int64_t beat_at;        /* or 0 */
    int silent_beats;
    int exit_code;
} Supervisor;

static void reap(Supervisor *self)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        for (Process *process = self->processes; process; process = process->next) {
            if (process->state != PROCESS_RUNNING || process->pid != pid)
                continue;
            process->state = PROCESS_EXITED;
            process->timeout_at = 0;
            process->linger_end = process->end.stopped_by ? 0 : now() + LINGER_MS;
            process->end.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
            process->end.code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
            if (process->end.stopped_by == JX_STOPPED_BY_OUTSIDER)
                process->kill_at = now() + self->setup.stop.grace_ms;
            if (process == self->main)
                self->exit_code = (int)process->end.code;
        }
    }
}

/* False if a process is still there. */
static bool kill_everything(Supervisor *self)
{
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    for (int64_t give_up = now() + KILL_WAIT_MS;;) {
        tree_kill((Family){0});
        reap(self);
        if (tree_is_empty())
            return true;
        if (now() >= give_up)
            return false;
        sigtimedwait(&child_ended, NULL, &(struct timespec){.tv_nsec = RECHECK_MS * 1000000L});
    }
}

/* `folders` is the rest of the client's CLOSE, or NULL. */
static _Noreturn void finish(Supervisor *self, Message *folders)
{
    if (self->over_ssh)
        _exit(0);
    JxClosedMessage closed = {.survivors = !kill_everything(self), .was_asked = folders != NULL};
    /* What `docker exec` started is no child of ours, and may still be on the job's cards. */
    closed.survivors |= getpid() == 1 && kill(-1, 0) == 0;
    for (Process *process = self->processes; process; process = process->next) {
        if (process->state == PROCESS_EXITED)
            process_report(process, &self->link, self->setup.seal);
    }
    if (folders)
        closed.files = give_back(folders, &self->link);
    link_send(&self->link, JX_MESSAGE_CLOSED, 0, &closed, sizeof closed);
    /* A suspended client still gets all output. A dead one is known by its signal, if need be. */
    struct pollfd slots[] = {{self->link.out, POLLOUT}, {self->signals, POLLIN}};
    struct signalfd_siginfo info = {0};
    while (link_flush(&self->link) && buffer_length(&self->link.unsent) &&
           info.ssi_signo != JX_SIGNAL_ORPHANED && poll(slots, 2, -1) > 0)
        (void)!read(self->signals, &info, sizeof info);
    _exit(self->exit_code);
}

static void stop_everything(Supervisor *self, JxStopCause cause)
{
    if (self->stopped_by)
        return;
    self->stopped_by = cause;
    self->deadline = now() + self->setup.stop.grace_ms;
}

static void lose_client(Supervisor *self)
{
    link_close(&self->link);
    self->beat_at = 0;
    for (Process *process = self->processes; process; process = process->next) {
        if (self->over_ssh && process->state == PROCESS_RUNNING && !process->released)
            kill(process->pid, SIGTERM);
        process_release(process);
    }
    if (!self->over_ssh)
        stop_everything(self, JX_STOPPED_BY_CALLER);
}

static void set_up(Supervisor *self, Message *message)
{
    message_take(message, &self->setup, sizeof self->setup);
    const char *workspace = message_take_string(message);
    if (!workspace || self->setup.version != JX_PROTOCOL_VERSION)
        _exit(EXIT_UNKNOWN);
    self->deadline = 0;
    self->exit_code = 0;
    self->beat_at = self->setup.beat_ms ? now() + self->setup.beat_ms : 0;
    struct rlimit limit;
    if (self->setup.open_files && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){self->setup.open_files, limit.rlim_max});
    if (self->setup.trust_workspace)
        mount_trust(workspace);

    JxHelloMessage hello = {JX_PROTOCOL_VERSION, geteuid(), getegid(), access(workspace, W_OK) == 0,
                            mount_identify(workspace)};
    Buffer reply = {0};
    buffer_append(&reply, &hello, sizeof hello);
    for (char **entry = environ; *entry; entry++)
        buffer_append(&reply, *entry, strlen(*entry) + 1);
    link_send(&self->link, JX_MESSAGE_HELLO, 0, buffer_bytes(&reply), buffer_length(&reply));
    buffer_clear(&reply);
}

static unsigned oom_kills(const Supervisor *self)
{
    return self->in_container ? count_oom_kills() : 0;
}

static void start_process(Supervisor *self, Message *message)
{
    unsigned before = oom_kills(self);
    Process *process = process_start(&self->link, message, self->in_container);
    process->oom_kills_before = before;
    process->next = self->processes;
    self->processes = process;
    if (process->flags & JX_SPAWN_MAIN) {
        self->main = process;
        self->exit_code = EXIT_UNKNOWN;
    }
}

static void obey_for_process(Process *process, Message *message)
{
    JxStopMessage stop;
    JxResizeMessage window;
    uint32_t signal, credit;
    uint32_t type = message->header.type;
    if (type == JX_MESSAGE_SIGNAL && process->state == PROCESS_RUNNING &&
        message_take(message, &signal, sizeof signal))
        kill(process->pid, (int)signal);
    else if (type == JX_MESSAGE_STOP && message_take(message, &stop, sizeof stop))
        process_stop(process, stop, JX_STOPPED_BY_CALLER);
    else if (type == JX_MESSAGE_RESIZE && message_take(message, &window, sizeof window))
        process_resize(process, window);
    else if (type == JX_MESSAGE_CREDIT && message_take(message, &credit, sizeof credit))
        process->window += credit;
    else if (type == JX_MESSAGE_INPUT)
        process_add_input(process, message);
    else if (type == JX_MESSAGE_HOLD_INPUT)
        message_take(message, &process->held_for, sizeof process->held_for);
    else if (type == JX_MESSAGE_RELEASE)
        process_release(process);
}

static void obey(Supervisor *self, Message *message)
{
    switch (message->header.type) {
    case JX_MESSAGE_SETUP:
        set_up(self, message);
        break;
    case JX_MESSAGE_SPAWN:
        start_process(self, message);
        break;
    case JX_MESSAGE_GIVE_BACK:
        give_back(message, &self->link);
        link_send(&self->link, JX_MESSAGE_GIVEN_BACK, 0, NULL, 0);
        break;
    case JX_MESSAGE_PUT_FILE:
        put_file(message);
        break;
    case JX_MESSAGE_TAKE_FILES:
        take_files(message, &self->link);
        break;
    case JX_MESSAGE_CLOSE:
        finish(self, message);
    default:
        for (Process *process = self->processes; process; process = process->next) {
            if (process->number == message->header.process)
                obey_for_process(process, message);
        }
    }
}

/* A signal that was sent to the container. */
static void take_outside_signal(Supervisor *self, int number)
{
    bool means_stop =
        number == SIGTERM || number == SIGINT || number == (int)self->setup.stop.signal;
    /* Whoever stops a container has a grace period of their own, and kills it afterwards. */
    if (means_stop && self->main)
        process_stop(self->main, (JxStopMessage){number, .grace_ms = INT32_MAX},
                     JX_STOPPED_BY_OUTSIDER);
    else if (means_stop)
        stop_everything(self, JX_STOPPED_BY_OUTSIDER);
    else if (self->main && self->main->state == PROCESS_RUNNING)
        kill(self->main->pid, number);
}

static void take_signals(Supervisor *self)
{
    for (struct signalfd_siginfo info; read(self->signals, &info, sizeof info) > 0;) {
        int number = (int)info.ssi_signo;
        /* Our own is SIGPIPE, from a write, and the kernel's are about a terminal. On the host a
         * cancel may signal every process, while always() steps are still to run. */
        bool ignored =
            (pid_t)info.ssi_pid == getpid() || info.ssi_code == SI_KERNEL || !self->in_container;
        if (number == SIGCHLD)
            reap(self);
        else if (number == JX_SIGNAL_ORPHANED)
            lose_client(self);
        else if (!ignored)
            take_outside_signal(self, number);
    }
}

static bool is_due(int64_t time)
{
    return time && now() >= time;
}

/* Gives the time until the next beat. Beats are counted, since we too may have been frozen. */
static int beat(Supervisor *self)
{
    if (is_due(self->beat_at)) {
        self->beat_at = now() + self->setup.beat_ms;
        link_send(&self->link, JX_MESSAGE_BEAT, 0, NULL, 0);
        if (self->silent_beats++ == JX_SILENT_BEATS)
            lose_client(self);
    }
    return self->beat_at ? (int)MIN(MAX(self->beat_at - now(), 0), INT32_MAX) : INT32_MAX;
}

/* The client has the same timers, but may be suspended. */
static void keep_time(const Supervisor *self, Process *process)
{
    if (self->stopped_by && !process->stop.signal && process->state != PROCESS_REPORTED)
        process_stop(process, self->setup.stop, self->stopped_by);
    if (is_due(process->timeout_at))
        process_stop(process, process->on_timeout, JX_STOPPED_BY_TIME_LIMIT);
    if (is_due(process->kill_at)) {
        process->end.grace_ran_out = process->look_at != 0;
        process_stop(process, (JxStopMessage){SIGKILL}, JX_STOPPED_BY_NOBODY);
    }
    if (is_due(process->look_at)) {
        bool goes_on = stop_advance(&process->stop) || process->state == PROCESS_RUNNING;
        process->look_at = goes_on ? now() + LOOK_MS : 0;
    }
}

/* Reports a process that has exited, unless its children are still stopping, or writing. */
static void report_if_over(Supervisor *self, Process *process)
{
    if (process->look_at)
        return;
    if (process == self->main) {
        process->end.survivors = !kill_everything(self);
        self->main = NULL;
        detach_own_streams();
    } else if (process->stop.signal) {
        tree_kill(process->stop.family);
    } else if (now() < process->linger_end && process_has_writers(process)) {
        return;
    }
    process->end.oom_kills = oom_kills(self) - process->oom_kills_before;
    process_report(process, &self->link, self->setup.seal);
    if ((process->flags & JX_SPAWN_LAST) && !self->stopped_by)
        self->deadline = now() + CLOSE_WAIT_MS;
}

/* Gives the time until the next thing is due, for poll(). */
static int serve_processes(Supervisor *self)
{
    int64_t wait = INT32_MAX;
    bool any_unreported = false;
    for (Process **slot = &self->processes; *slot;) {
        Process *process = *slot;
        keep_time(self, process);
        if (process->state == PROCESS_EXITED)
            report_if_over(self, process);
        any_unreported |= process->state != PROCESS_REPORTED;
        if (process->state == PROCESS_EXITED || process->look_at)
            wait = MIN(wait, RECHECK_MS);
        if (process->owes_round && process->window > 0 && process->output_mode == OUTPUT_RELAYED)
            wait = 0;
        if (process->timeout_at)
            wait = MIN(wait, MAX(process->timeout_at - now(), 0));
        if (process->state == PROCESS_REPORTED && process->released && process->outputs[0] < 0 &&
            process->outputs[1] < 0) {
            *slot = process->next;
            process_free(process);
        } else {
            slot = &process->next;
        }
    }
    if (self->over_ssh && self->link.in < 0 && !any_unreported)
        finish(self, NULL);
    if (self->stopped_by && !any_unreported) {
        stop_begin(&self->daemons, (int)self->setup.stop.signal);
        if (!stop_advance(&self->daemons))
            finish(self, NULL);
    }
    return self->deadline ? RECHECK_MS : (int)wait;
}

static void free_held_input(const Supervisor *self)
{
    for (Process *held = self->processes; held; held = held->next) {
        const Process *other = held->held_for ? self->processes : NULL;
        while (other && other->number != held->held_for)
            other = other->next;
        if (!other || other->state == PROCESS_REPORTED)
            held->held_for = 0;
    }
}

static void wait_and_serve(Supervisor *self, int timeout)
{
    size_t count = FIXED_POLL_COUNT;
    for (const Process *process = self->processes; process; process = process->next)
        count += PROCESS_POLL_COUNT;
    struct pollfd *slots = resize(NULL, count * sizeof *slots);
    slots[0] = (struct pollfd){.fd = self->signals, .events = POLLIN};
    slots[1] = (struct pollfd){.fd = self->link.in, .events = POLLIN};
    slots[2] = (struct pollfd){buffer_length(&self->link.unsent) ? self->link.out : -1, POLLOUT, 0};
    struct pollfd *at = slots + FIXED_POLL_COUNT;
    for (const Process *each = self->processes; each; each = each->next, at += PROCESS_POLL_COUNT)
        process_prepare_poll(each, at);

    /* The job's seccomp profile and limits are ours too. */
    if (poll(slots, count, timeout) < 0 && errno != EINTR && errno != ENOMEM)
        finish(self, NULL);

    at = slots + FIXED_POLL_COUNT;
    for (Process *each = self->processes; each; each = each->next, at += PROCESS_POLL_COUNT)
        process_serve(each, &self->link, at);
    if (slots[0].revents)
        take_signals(self);
    if (slots[1].revents)
        self->silent_beats = 0;
    if (slots[1].revents && !link_receive(&self->link))
        lose_client(self);
    free(slots);
}

static _Noreturn void run(Supervisor *self)
{
    for (;;) {
        for (Message message; link_next(&self->link, &message);)
            obey(self, &message);
        int until_beat = beat(self), timeout = serve_processes(self);
        free_held_input(self);
        if (is_due(self->deadline))
            finish(self, NULL);
        if (link_flush(&self->link))
            wait_and_serve(self, MIN(timeout, until_beat));
        else
            lose_client(self);
    }
}

/* `docker start` of a kept container runs us again, with no client to give the job its secrets. */
static bool is_first_start(void)
{
    int fd = open(JX_SUPERVISOR_FOLDER "/" JX_STARTED_NAME, O_WRONLY | O_APPEND | O_CLOEXEC);
    bool is_first = fd < 0 || lseek(fd, 0, SEEK_END) == 0;
    (void)!write(fd, "", 1);
    close(fd);
    return is_first;
}

int main(int argc, char **argv)
{
    /* Any further arguments are the job's command, there for `docker ps` to show. */
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, JX_MODE_FILES) == 0 && argc == 7)
        return files_main(argv + 2);
    if ((strcmp(mode, JX_MODE_JOIN) == 0 || strcmp(mode, JX_MODE_COLLECT) == 0) && argc == 3)
        return pod_join(mode, argv[2]);
    if (strcmp(mode, JX_MODE_POD) == 0 && argc >= 7)
        pod_main(argv + 2);
    Supervisor self = {
        .in_container = strcmp(mode, JX_MODE_HOST) != 0 && strcmp(mode, JX_MODE_SSH) != 0,
        .over_ssh = strcmp(mode, JX_MODE_SSH) == 0,
        .setup.stop.signal = SIGTERM,
        .deadline = now() + SETUP_WAIT_MS,
        .exit_code = EXIT_UNKNOWN,
    };
    if (self.in_container && !is_first_start()) {
        fputs("jobexec: this container cannot be started again: its job had secrets, which only "
              "jobexec can hand over; use `jobexec run` again\n",
              stderr);
        return EXIT_UNKNOWN;
    }
    closefrom(self.in_container ? STDERR_FILENO + 1 : JX_HOST_INPUT_FD + 1);
    fcntl(JX_HOST_LOCK_FD, F_SETFD, self.over_ssh ? 0 : FD_CLOEXEC);
    fcntl(JX_HOST_INPUT_FD, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_NAME, JX_SUPERVISOR_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, !self.over_ssh);

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    self.signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    if (self.signals < 0 || !link_open(&self.link, mode)) {
        perror(JX_SUPERVISOR_NAME " cannot reach jobexec");
        return EXIT_UNKNOWN;
    }
    detach_own_streams();
    run(&self);
}
