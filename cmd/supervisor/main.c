/* The supervisor: a container's init, or the parent of a job's processes on the host. It starts
 * what the client asks for, and stops everything when the client is gone. */
#include "memory.h"
#include "process.h"
#include "tree.h"
#include "workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    EXIT_UNKNOWN = 125,
    SETUP_WAIT_MS = 60000, /* for a client that died where the engine does not tell us */
    LINGER_MS = 5000,      /* for output of children that outlive a step, as on GitHub */
    KILL_WAIT_MS = 2000,   /* for a process that is stuck in a driver, or is another user's */
    RECHECK_MS = 10,       /* for what no descriptor announces */
    FIXED_POLL_COUNT = 3,
};

typedef struct {
    Link link;
    int signals;
    bool in_container;
    JxSetupMessage setup;
    char *workspace, *second_target;
    Process *processes;
    Process *main; /* until its end is reported */
    bool stopping;
    int64_t deadline; /* at which all is killed and we exit; 0 for none */
    int exit_code;
} Supervisor;

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000LL + time.tv_nsec / 1000000;
}

static void reap(Supervisor *self)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        for (Process *process = self->processes; process; process = process->next) {
            if (!process->running || process->pid != pid)
                continue;
            process->running = false;
            process->linger_end = now() + LINGER_MS;
            process->end.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
            process->end.code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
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
        tree_signal_all(SIGKILL);
        reap(self);
        if (tree_is_empty())
            return true;
        if (now() >= give_up)
            return false;
        sigtimedwait(&child_ended, NULL, &(struct timespec){.tv_nsec = RECHECK_MS * 1000000L});
    }
}

static unsigned give_back(const Supervisor *self)
{
    if (!self->setup.give_back)
        return 0;
    if (*self->second_target)
        workspace_give_back(self->second_target, &self->setup.ownership);
    return workspace_give_back(self->workspace, &self->setup.ownership);
}

static _Noreturn void finish(Supervisor *self)
{
    JxClosedMessage closed = {.survivors = !kill_everything(self)};
    for (Process *process = self->processes; process; process = process->next) {
        if (!process->reported && !process->running)
            process_report(process, &self->link, self->setup.seal);
    }
    closed.files_left = give_back(self);
    link_send(&self->link, JX_MESSAGE_CLOSED, 0, &closed, sizeof closed);
    while (link_flush(&self->link) && buffer_length(&self->link.unsent) &&
           poll(&(struct pollfd){.fd = self->link.out, .events = POLLOUT}, 1, SETUP_WAIT_MS) > 0)
        ;
    _exit(self->exit_code);
}

static void begin_stop(Supervisor *self)
{
    if (self->stopping)
        return;
    self->stopping = true;
    self->deadline = now() + self->setup.stop_timeout_ms;
    if (!self->main)
        tree_signal_all((int)self->setup.stop_signal);
    /* One that the client has already asked to stop may take a second signal as "at once". */
    else if (!self->main->group_signal)
        process_signal(self->main, (int)self->setup.stop_signal, JX_REACH_GROUP);
}

static void lose_client(Supervisor *self)
{
    link_close(&self->link);
    for (Process *process = self->processes; process; process = process->next)
        process_release(process);
    begin_stop(self);
}

static void set_up(Supervisor *self, Message *message)
{
    message_take(message, &self->setup, sizeof self->setup);
    const char *workspace = message_take_string(message);
    const char *probe = message_take_string(message);
    const char *second_target = message_take_string(message);
    if (!workspace || !probe || !second_target || self->workspace)
        _exit(EXIT_UNKNOWN);
    self->workspace = strdup(workspace);
    self->second_target = strdup(second_target);
    self->deadline = 0;
    self->exit_code = 0;

    struct stat status;
    JxHelloMessage hello = {*probe && lstat(probe, &status) != 0 && errno == ENOENT, geteuid(),
                            getegid(), access(workspace, W_OK) != 0};
    if (hello.probe_missing)
        self->setup.give_back = false;
    if (self->setup.trust_workspace)
        workspace_trust(workspace);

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
    Process *process = process_start(&self->link, message);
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
    JxSignalMessage signal;
    JxResizeMessage window;
    uint32_t credit;
    uint32_t type = message->header.type;
    if (type == JX_MESSAGE_SIGNAL && message_take(message, &signal, sizeof signal))
        process_signal(process, (int)signal.number, signal.reach);
    else if (type == JX_MESSAGE_RESIZE && message_take(message, &window, sizeof window))
        process_resize(process, window);
    else if (type == JX_MESSAGE_CREDIT && message_take(message, &credit, sizeof credit))
        process->window += credit;
    else if (type == JX_MESSAGE_INPUT)
        process_add_input(process, message);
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
        give_back(self);
        link_send(&self->link, JX_MESSAGE_GIVEN_BACK, 0, NULL, 0);
        break;
    case JX_MESSAGE_CLOSE:
        finish(self);
    default:
        for (Process *process = self->processes; process; process = process->next) {
            if (process->number == message->header.process)
                obey_for_process(process, message);
        }
    }
}

static void take_signals(Supervisor *self)
{
    for (struct signalfd_siginfo info; read(self->signals, &info, sizeof info) > 0;) {
        int number = (int)info.ssi_signo;
        /* Our own is SIGPIPE, from a write. On the host a cancel may signal every process, while
         * always() steps are still to run. */
        bool ignored = (pid_t)info.ssi_pid == getpid() || !self->in_container;
        if (number == SIGCHLD)
            reap(self);
        else if (number == JX_SIGNAL_ORPHANED)
            lose_client(self);
        else if (ignored)
            continue;
        else if (self->main)
            process_signal(self->main, number, JX_REACH_PROCESS);
        else if (number == SIGTERM || number == SIGINT || number == (int)self->setup.stop_signal)
            begin_stop(self);
    }
}

/* A shell dies of the stop signal at once, while the trainer below it is still saving. The rest of
 * the group then keeps its grace period. Not so for SIGINT, which background commands ignore. */
static bool group_is_stopping(const Process *process)
{
    int number = (int)process->end.signal;
    return number && number == process->group_signal && number != SIGINT && number != SIGKILL &&
           kill(-process->pid, 0) == 0;
}

/* Reports an ended process unless something is still worth waiting for. */
static void conclude(Supervisor *self, Process *process)
{
    if (process->flags & JX_SPAWN_SOLE) {
        if (group_is_stopping(process))
            return;
        process->end.survivors = !kill_everything(self);
    } else if (!process->was_signalled && now() < process->linger_end &&
               process_has_writers(process)) {
        return;
    }
    if (process == self->main) {
        self->main = NULL;
        detach_own_streams();
    }
    process->end.oom_kills = oom_kills(self) - process->oom_kills_before;
    process_report(process, &self->link, self->setup.seal);
}

/* Gives the number of processes that have ended and are not reported yet. */
static int tidy(Supervisor *self)
{
    int pending = 0;
    for (Process **slot = &self->processes; *slot;) {
        Process *process = *slot;
        if (!process->running && !process->reported)
            conclude(self, process);
        pending += !process->running && !process->reported;
        if (process->reported && process->released && process->outputs[0] < 0 &&
            process->outputs[1] < 0) {
            *slot = process->next;
            process_free(process);
        } else {
            slot = &process->next;
        }
    }
    return pending;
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
        finish(self);

    at = slots + FIXED_POLL_COUNT;
    for (Process *each = self->processes; each; each = each->next, at += PROCESS_POLL_COUNT)
        process_serve(each, &self->link, at);
    if (slots[0].revents)
        take_signals(self);
    if (slots[1].revents && !link_receive(&self->link))
        lose_client(self);
    for (Message message; link_next(&self->link, &message);)
        obey(self, &message);
    free(slots);
}

static _Noreturn void run(Supervisor *self)
{
    for (;;) {
        int pending = tidy(self);
        if (!link_flush(&self->link))
            lose_client(self);
        if ((self->deadline && now() >= self->deadline) || (self->stopping && tree_is_empty()))
            finish(self);
        wait_and_serve(self, pending || self->deadline ? RECHECK_MS : -1);
    }
}

int main(int argc, char **argv)
{
    /* Any further arguments are the job's command, there for `docker ps` to show. */
    const char *mode = argc > 1 ? argv[1] : "";
    Supervisor self = {
        .in_container = strcmp(mode, JX_MODE_HOST) != 0,
        .setup.stop_signal = SIGTERM,
        .deadline = now() + SETUP_WAIT_MS,
        .exit_code = EXIT_UNKNOWN,
    };
    /* On the host we outlive the client, which therefore never has to wait for us. */
    pid_t child = self.in_container ? 0 : fork();
    if (child)
        return child < 0 ? EXIT_UNKNOWN : 0;
    closefrom(self.in_container ? STDERR_FILENO + 1 : JX_HOST_LOCK_FD + 1);
    fcntl(JX_HOST_LOCK_FD, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_NAME, JX_SUPERVISOR_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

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
