/* The steps are: send the workspace, run the command, fetch the results. Each runs the loop until
 * it is over, or until the user gives up. */
#include "remote.h"

#include "console.h"
#include "remote_line.h"

#include "base/caller.h"
#include "base/text.h"
#include "docker/endpoint.h"
#include "session/process.h"
#include "ssh/ssh.h"
#include "ssh/unfetched.h"

#include <signal.h>
#include <unistd.h>

enum {
    /* The first signal stops the job and the second kills it. After the next, we leave. */
    SIGNALS_PASSED_ON = 2
};

typedef struct {
    const char *address;
    const JxRemoteLine *line;
    JxConsole *console;
    JxSsh *ssh;
    GPtrArray *transfers; /* which last as long as the session */

    /* The present step. */
    bool is_over;
    GError *error;
    JxProcess *process;
    int exit_code;

    int cancel_signal, cancel_count;
    bool has_given_up;
} Remote;

char *jx_remote_address(void)
{
    JxEndpoint endpoint = {0};
    if (!jx_caller_is_remote())
        jx_endpoint_find(&endpoint, NULL);
    bool is_ssh = endpoint.host && g_str_has_prefix(endpoint.host, JX_SSH_SCHEME);
    char *address = is_ssh ? g_strdup(endpoint.host) : NULL;
    jx_endpoint_clear(&endpoint);
    return address;
}

/* The caller's streams and signals */

static void on_cancel(int signal, void *data)
{
    Remote *remote = data;
    if (!remote->cancel_signal)
        remote->cancel_signal = signal;
    if (remote->process && jx_ssh_is_logged_in(remote->ssh) &&
        remote->cancel_count++ < SIGNALS_PASSED_ON)
        jx_process_signal(remote->process, signal == SIGPIPE ? SIGTERM : signal);
    else if (signal != SIGPIPE)
        remote->has_given_up = remote->is_over = true;
}

static void on_pause(bool paused, void *data)
{
    const Remote *remote = data;
    if (remote->process)
        jx_process_pause(remote->process, paused);
}

static void on_signal(int signal, void *data)
{
    const Remote *remote = data;
    if (remote->process && signal == SIGWINCH)
        jx_process_resize(remote->process, jx_terminal_own_window());
    else if (remote->process)
        jx_process_signal(remote->process, signal);
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    const Remote *remote = data;
    /* As in any pipeline, a reader that leaves needs no comment. */
    if (remote->cancel_signal != SIGPIPE)
        jx_console_write(remote->console, stream, bytes, length);
}

static void on_notice(const char *text, void *data)
{
    jx_console_notice(((Remote *)data)->console, text);
}

/* The steps */

static void on_done(const GError *error, void *data)
{
    Remote *remote = data;
    remote->error = error ? g_error_copy(error) : NULL;
    remote->is_over = true;
}

static bool await_step(Remote *remote, GError **error)
{
    jx_loop_run_until(&remote->is_over);
    remote->is_over = remote->has_given_up;
    if (remote->error) {
        g_propagate_error(error, g_steal_pointer(&remote->error));
        return false;
    }
    return !remote->has_given_up || jx_fail(error, JX_ERROR_FAILED, "cancelled");
}

static void on_ended(const JxProcessEnd *end, void *data)
{
    Remote *remote = data;
    g_autoptr(GError) error = NULL;
    /* jobexec gives a job's signal as an exit code, so a signal here has ended jobexec itself. */
    bool is_cancel = end->signal == SIGINT || end->signal == SIGTERM || end->signal == SIGHUP;
    if (end->failure || (end->signal && !is_cancel))
        jx_fail(&error, JX_ERROR_FAILED, "%s",
                end->failure ? end->failure : "jobexec was killed on the other machine");
    remote->process = NULL;
    remote->exit_code = end->code;
    on_done(error, remote);
}

/* In the transfer's copy, or for NULL in the home folder. */
static bool run_command(Remote *remote, JxTransfer *transfer, GError **error)
{
    g_autofree char *folder =
        transfer ? g_build_filename(jx_transfer_copy(transfer), remote->line->folder, NULL) : NULL;
    JxRemoteInput input = remote->line->input;
    /* What is typed until the login may be a password, and is for ssh to read. */
    if (input != JX_NO_INPUT && isatty(STDIN_FILENO) && !jx_ssh_is_logged_in(remote->ssh)) {
        jx_ssh_await_login(remote->ssh, jx_set_flag, &remote->is_over);
        if (!await_step(remote, error))
            return false;
    }
    bool is_merged = jx_console_is_merged(remote->console);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const char *const *name = (const char *[]){"TERM", "NO_COLOR", "GITHUB_ACTIONS", NULL};
         *name; name++) {
        g_autofree char *entry = g_strconcat(*name, "=", g_getenv(*name), NULL);
        g_strv_builder_add(builder, g_getenv(*name) ? entry : *name);
    }
    g_auto(GStrv) variables = g_strv_builder_end(builder);
    JxSpawn spawn = {
        .argv = (const char *[]){"jobexec", "serve", JX_SERVE_REQUEST, NULL},
        .env = (const char *const *)variables,
        .folder = folder,
        .has_input = input != JX_NO_INPUT,
        .input_fd = STDIN_FILENO,
        .tty = input == JX_TERMINAL_INPUT ||
               (input == JX_NO_INPUT && is_merged && isatty(STDOUT_FILENO)),
        .window = jx_terminal_own_window(),
        .raw_output = input != JX_TERMINAL_INPUT,
        .merge_output = is_merged,
    };
    remote->process = jx_process_spawn(jx_ssh_session(remote->ssh), &spawn,
                                       &(JxProcessEvents){on_output, on_ended}, remote);
    if (transfer && !remote->line->is_submitted)
        jx_transfer_order_results(transfer, remote->process);
    JxRawMode *raw_mode = input == JX_TERMINAL_INPUT ? jx_raw_mode_new(STDIN_FILENO) : NULL;
    bool has_ended = await_step(remote, error);
    jx_raw_mode_free(raw_mode);
    return has_ended;
}

static JxTransfer *start_transfer(Remote *remote, JxTransferPlan *plan)
{
    plan->store = "";
    plan->notice = on_notice;
    JxTransfer *transfer = jx_transfer_new(jx_ssh_session(remote->ssh), plan, remote);
    g_ptr_array_add(remote->transfers, transfer);
    return transfer;
}

static void say_how_to_fetch(const Remote *remote, const char *id, GError **error)
{
    g_autofree char *cause = (*error)->message;
    (*error)->message =
        g_strdup_printf("%s; the results stay there, and `jobexec -H %s wait %s` fetches them",
                        cause, remote->address, id);
}

static bool fetch_results(Remote *remote, JxTransfer *transfer, const char *id, GError **error)
{
    jx_transfer_fetch(transfer, on_done, remote);
    if (!await_step(remote, error)) {
        g_prefix_error(error, "cannot fetch the results: ");
        /* Our record stays in any case, since the user may have named the wrong machine. */
        if (jx_transfer_has_copy(transfer))
            say_how_to_fetch(remote, id, error);
        return false;
    }
    jx_unfetched_remove(id);
    /* If this fails, the copy is only left unused until it expires. */
    jx_transfer_release(transfer, on_done, remote);
    await_step(remote, NULL);
    return true;
}

static bool run_in_copy(Remote *remote, GError **error)
{
    const JxRemoteLine *line = remote->line;
    JxTransferPlan plan = {line->workspace, .with_history = line->with_history, .more = line->more,
                           .id = line->id};
    JxTransfer *transfer = start_transfer(remote, &plan);
    jx_transfer_send(transfer, on_done, remote);
    if (!await_step(remote, error)) {
        if (jx_ssh_is_logged_in(remote->ssh) || jx_session_is_usable(jx_ssh_session(remote->ssh)))
            g_prefix_error(error, "cannot send %s: ", line->workspace ? line->workspace : "files");
        return false;
    }
    plan.listed_at = jx_transfer_listed_at(transfer);
    if (!jx_unfetched_save(&plan, line->is_submitted ? error : NULL) && line->is_submitted) {
        jx_transfer_release(transfer, on_done, remote);
        await_step(remote, NULL);
        return false;
    }
    if (!run_command(remote, transfer, error)) {
        say_how_to_fetch(remote, line->id, error);
        return false;
    }
    return (line->is_submitted && !remote->exit_code) ||
           fetch_results(remote, transfer, line->id, error);
}

/* After `wait`, whose exit code may be its own failure, and not the job's. */
static bool fetch_awaited(Remote *remote, const char *id, GError **error)
{
    g_autofree char *workspace = NULL;
    g_autoptr(GPtrArray) more = jx_folders_new();
    JxTransferPlan plan = {.more = more, .id = id};
    if (!jx_unfetched_load(id, &workspace, more, &plan.listed_at))
        return true;
    plan.workspace = workspace;
    int exit_code = remote->exit_code;
    if (exit_code == JX_EXIT_FAILURE) {
        JxSpawn spawn = {.argv = (const char *[]){"jobexec", "wait", id, NULL}};
        remote->process = jx_process_spawn(jx_ssh_session(remote->ssh), &spawn,
                                           &(JxProcessEvents){.ended = on_ended}, remote);
        bool has_ended = await_step(remote, error);
        remote->exit_code = exit_code;
        if (!has_ended || remote->cancel_signal)
            return has_ended;
    }
    return fetch_results(remote, start_transfer(remote, &plan), id, error);
}

static bool run_steps(Remote *remote, char *const *awaited, GError **error)
{
    if (remote->line->folder)
        return run_in_copy(remote, error);
    if (!run_command(remote, NULL, error))
        return false;
    bool is_fetched = true;
    for (; awaited && *awaited && !remote->cancel_signal; awaited++) {
        g_autoptr(GError) cause = NULL;
        if (!fetch_awaited(remote, *awaited, &cause))
            on_notice(cause->message, remote);
        is_fetched &= !cause;
    }
    return is_fetched;
}

int jx_run_remote(const char *address, const JxCommand *command, const JxArguments *arguments,
                  bool is_submitted, GError **error)
{
    g_autoptr(JxRemoteLine) line = jx_remote_line_new(command, arguments, is_submitted, error);
    Remote remote = {address, line,
                     .ssh = line ? jx_ssh_log_in(address, line->request, line->is_secret, error)
                                 : NULL};
    if (!remote.ssh)
        return JX_EXIT_FAILURE;
    remote.console = jx_console_new(&(JxConsoleEvents){on_cancel, on_pause, on_signal}, &remote);
    remote.transfers = g_ptr_array_new_with_free_func((GDestroyNotify)jx_transfer_free);

    bool waits = command == &jx_command_wait;
    if (!run_steps(&remote, waits ? arguments->operands : NULL, error))
        remote.exit_code =
            remote.has_given_up ? JX_EXIT_SIGNAL + remote.cancel_signal : JX_EXIT_FAILURE;
    remote.process = NULL;
    jx_ssh_free(remote.ssh);
    g_ptr_array_unref(remote.transfers);
    return jx_console_finish(remote.console, remote.exit_code, remote.cancel_signal != 0);
}
