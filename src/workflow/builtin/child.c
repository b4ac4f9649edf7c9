#include "workflow/builtin/child.h"

#include "base/files.h"
#include "base/loop.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The child writes a JSON value on each line: a string for the log, and last an object with its
 * "result", and the "error" and its "code" if it failed. */
struct JxChild {
    JxChild **slot;
    pid_t pid;
    int channel;
    JxSource *source;
    GString *unread;
    json_t *end;
    GError *error;
    JxChildEvents events;
    void *data;
};

enum {
    CHANNEL = STDERR_FILENO + 1
};

static void send_message(const JxWork *work, const json_t *message)
{
    g_autofree char *json = jx_json_dump(message, JSON_COMPACT);
    g_autofree char *line = g_strconcat(json, "\n", NULL);
    jx_write_all(work->channel, line, strlen(line), "a message", NULL);
}

void jx_work_log(const JxWork *work, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = jx_printable(text);
    json_auto_t *message = json_string(printable);
    send_message(work, message);
}

static void kill_own_group(int number)
{
    kill(0, SIGKILL);
}

/* A session of its own has no terminal for git to prompt on, and can be ended as a whole. */
static void detach(pid_t parent, int channel)
{
    setsid();
    signal(SIGHUP, kill_own_group);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    if (getppid() != parent)
        _exit(1);

    int null = open("/dev/null", O_RDWR);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    if (channel != CHANNEL)
        dup3(channel, CHANNEL, O_CLOEXEC);
    closefrom(CHANNEL + 1);
    /* The parent's loop and its sources must never run here. */
    g_main_context_push_thread_default(g_main_context_new());
}

G_GNUC_NORETURN static void run_worker(JxWorker worker, void *input)
{
    JxWork work = {json_object(), CHANNEL};
    GError *error = NULL;
    bool done = worker(&work, input, &error);
    json_t *end = json_pack("{s:o}", "result", work.result);
    if (!done) {
        jx_json_set(end, "error", jx_json_text(error->message));
        jx_json_set(end, "code", json_integer(error->domain == JX_ERROR ? error->code : 0));
    }
    send_message(&work, end);
    _exit(0);
}

static int reap(JxChild *child)
{
    int status = 0;
    if (child->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
    child->pid = 0;
    return status;
}

static void child_free(JxChild *child)
{
    jx_source_clear(&child->source);
    jx_close(&child->channel);
    g_string_free(child->unread, TRUE);
    json_decref(child->end);
    g_clear_error(&child->error);
    if (child->events.release)
        child->events.release(child->data);
    g_free(child);
}

static void finish(void *data)
{
    JxChild *child = data;
    int status = reap(child);
    const char *cause = jx_json_string(child->end, "error");
    if (cause)
        jx_fail(&child->error, (JxErrorCode)jx_json_integer(child->end, "code"), "%s", cause);
    else if (!child->end && !child->error)
        jx_fail(&child->error, JX_ERROR_FAILED, "the process that did this ended with status %d",
                WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    json_auto_t *empty = json_object();
    jx_source_clear(&child->source);
    *child->slot = NULL;
    child->events.done(child->end ? jx_json_at(child->end, "result") : empty, child->error,
                       child->data);
    child_free(child);
}

static void on_readable(void *data)
{
    JxChild *child = data;
    char block[16384];
    ssize_t count = TEMP_FAILURE_RETRY(read(child->channel, block, sizeof block));
    if (count <= 0) {
        finish(child);
        return;
    }
    g_string_append_len(child->unread, block, count);
    const char *line = child->unread->str;
    for (const char *end; (end = strchr(line, '\n')); line = end + 1) {
        json_auto_t *message = json_loadb(line, end - line, JSON_DECODE_ANY, NULL);
        if (!json_is_string(message))
            child->end = json_incref(message);
        else if (child->events.log)
            child->events.log(json_string_value(message), child->data);
    }
    g_string_erase(child->unread, 0, line - child->unread->str);
}

void jx_child_start(JxChild **slot, JxWorker worker, void *input, const JxChildEvents *events,
                    void *data)
{
    jx_child_cancel(slot);
    JxChild *child = *slot = g_new(JxChild, 1);
    *child = (JxChild){.slot = slot, .unread = g_string_new(NULL), .events = *events, .data = data};
    pid_t parent = getpid();
    int ends[2] = {-1, -1};
    child->pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child->pid == 0) {
        detach(parent, ends[1]);
        run_worker(worker, input);
    }
    child->channel = ends[0];
    jx_close(&ends[1]);
    if (child->pid > 0) {
        jx_when_readable(&child->source, child->channel, on_readable, child);
    } else {
        jx_fail_errno(&child->error, "cannot start a process");
        jx_after(&child->source, 0, finish, child);
    }
}

void jx_child_cancel(JxChild **slot)
{
    JxChild *child = g_steal_pointer(slot);
    if (!child)
        return;
    if (child->pid > 0) {
        /* Itself first: it may not have its own group yet. */
        kill(child->pid, SIGKILL);
        kill(-child->pid, SIGKILL);
    }
    reap(child);
    child_free(child);
}
