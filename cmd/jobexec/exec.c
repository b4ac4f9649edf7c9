/* `jobexec exec`: a command in a running container. */
#include "command.h"
#include "console.h"

#include "base/environment.h"
#include "base/loop.h"
#include "base/request.h"
#include "docker/api.h"
#include "docker/attach.h"
#include "docker/resizer.h"
#include "session/session.h"
#include "spec/variables.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    STATUS_POLL_MS = 20
};

typedef struct {
    JxEngine *engine;
    const char *id;
    bool tty;
    JxConsole *console;
    JxRawMode *raw_mode;
    JxAttach *attach;
    JxCall *call;
    JxResizer resizer;
    JxSource *poll;
    bool interactive, done, cancelled;
    int code;
    GError **error;
} Exec;

/* Each name is sent once, with its last value. */
static void set_variable(json_t *variables, const char *entry)
{
    g_autofree char *name = jx_variable_name(entry);
    json_object_set_new_nocheck(variables, name, jx_json_text(entry));
}

static bool add_variables(json_t *body, const JxArguments *arguments, GError **error)
{
    json_auto_t *variables = json_object();
    g_autofree const char **files = jx_arguments_values(arguments, "env-file");
    for (const char **file = files; *file; file++) {
        g_autoptr(GPtrArray) entries = jx_variables_read(*file, error);
        if (!entries)
            return false;
        for (guint i = 0; i < entries->len; i++)
            set_variable(variables, entries->pdata[i]);
    }
    g_autofree const char **given = jx_arguments_values(arguments, "env");
    for (const char **text = given; *text; text++) {
        g_autofree char *entry = jx_variable_resolve(*text, error);
        if (!entry)
            return false;
        set_variable(variables, entry);
    }
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(variables, name, entry)
        jx_json_append(body, "Env", json_incref(entry));
    return true;
}

static bool check_encoding(const JxArguments *arguments, GError **error)
{
    for (guint i = 0; i < arguments->flags->len; i++) {
        const JxGivenFlag *given = &g_array_index(arguments->flags, JxGivenFlag, i);
        if (!g_str_equal(given->flag->name, "env-file") && !jx_check_utf8(given->value, error)) {
            g_prefix_error(error, "--%s: ", given->flag->name);
            return false;
        }
    }
    return jx_check_command_utf8((const char *const *)arguments->operands + 1, error);
}

static json_t *create_body(const JxArguments *arguments, GError **error)
{
    if (!check_encoding(arguments, error))
        return NULL;
    bool attached = !jx_arguments_switch(arguments, "detach");
    bool interactive = attached && jx_arguments_switch(arguments, "interactive");
    json_auto_t *body = json_pack(
        "{so sb sb sb sb sb ss* ss*}", "Cmd",
        jx_json_from_strv((const char *const *)arguments->operands + 1), "AttachStdin", interactive,
        "AttachStdout", attached, "AttachStderr", attached, "Tty",
        jx_arguments_switch(arguments, "tty"), "Privileged",
        jx_arguments_switch(arguments, "privileged"), "User", jx_arguments_value(arguments, "user"),
        "WorkingDir", jx_arguments_value(arguments, "workdir"));
    return add_variables(body, arguments, error) ? g_steal_pointer(&body) : NULL;
}

static void finish(Exec *exec, int code, const GError *error)
{
    if (exec->done)
        return;
    if (error)
        g_propagate_error(exec->error, g_error_copy(error));
    exec->code = code;
    exec->done = true;
}

static void ask_status(void *data);

static void on_status(const JxReply *reply, void *data)
{
    Exec *exec = data;
    const json_t *code = json_object_get(reply->json, "ExitCode");
    g_autoptr(GError) unknown = NULL;
    /* A process may close its output before it ends. */
    if (jx_json_true(reply->json, "Running")) {
        jx_after(&exec->poll, STATUS_POLL_MS, ask_status, exec);
    } else if (json_is_integer(code) && json_integer_value(code) >= 0 &&
               json_integer_value(code) <= 255) {
        finish(exec, (int)json_integer_value(code), NULL);
    } else {
        jx_fail(&unknown, JX_ERROR_FAILED, "the command's exit code is unknown: %s",
                reply->error ? reply->error->message : "the engine gave none");
        finish(exec, JX_EXIT_FAILURE, unknown);
    }
}

static void ask_status(void *data)
{
    Exec *exec = data;
    jx_api_inspect_exec(&exec->call, exec->engine, exec->id, on_status, exec);
}

static void on_closed(const GError *error, void *data)
{
    if (!error)
        ask_status(data);
    else if (error->code == JX_ERROR_UNREACHABLE)
        finish(data, JX_EXIT_FAILURE, error);
    else
        finish(data, jx_engine_start_failure_code(error->message), error);
}

static void resize(Exec *exec)
{
    if (exec->tty && isatty(STDOUT_FILENO))
        jx_resizer_send(&exec->resizer, exec->engine, JX_RESIZE_EXEC, exec->id,
                        jx_terminal_window(STDOUT_FILENO));
}

static void on_connected(void *data)
{
    Exec *exec = data;
    if (exec->tty && exec->interactive)
        exec->raw_mode = jx_raw_mode_new(STDIN_FILENO);
    resize(exec);
}

static void on_output(int stream, const char *bytes, size_t length, void *data)
{
    const Exec *exec = data;
    jx_console_write(exec->console, (JxStream)stream, bytes, length);
}

/* The engine cannot signal an exec: as with Docker, the command lives on until its container ends.
 */
static void on_cancel(int signal, void *data)
{
    Exec *exec = data;
    exec->cancelled = true;
    finish(exec, JX_EXIT_SIGNAL + signal, NULL);
}

static void on_pause(bool paused, void *data)
{
    const Exec *exec = data;
    jx_attach_pause(exec->attach, paused);
}

static void on_signal(int signal, void *data)
{
    if (signal == SIGWINCH)
        resize(data);
    else
        on_cancel(signal, data);
}

static int follow(Exec *exec, const json_t *start)
{
    static const JxAttachEvents events = {
        .connected = on_connected, .output = on_output, .closed = on_closed};
    exec->console = jx_console_new(&(JxConsoleEvents){on_cancel, on_pause, on_signal}, exec);
    exec->attach = jx_attach_exec(exec->engine, exec->id, start, &events, exec);
    if (exec->interactive)
        jx_attach_relay(exec->attach, STDIN_FILENO);
    jx_loop_run_until(&exec->done);
    jx_attach_free(exec->attach);
    jx_call_clear(&exec->call);
    jx_resizer_clear(&exec->resizer);
    jx_source_clear(&exec->poll);
    int code = jx_console_finish(exec->console, exec->code, exec->cancelled);
    jx_raw_mode_free(exec->raw_mode);
    return code;
}

static int execute(JxEngine *engine, const char *container, const json_t *body, GError **error)
{
    JxAwaited creating = {0};
    jx_api_create_exec(NULL, engine, container, body, jx_keep_reply, &creating);
    json_auto_t *created = jx_await(&creating, error);
    if (!created)
        return EXIT_FAILURE;
    Exec exec = {.engine = engine,
                 .id = jx_json_string(created, "Id"),
                 .tty = jx_json_true(body, "Tty"),
                 .interactive = jx_json_true(body, "AttachStdin"),
                 .error = error};
    if (!exec.id) {
        jx_fail(error, JX_ERROR_FAILED, "the engine gave the command no id");
        return JX_EXIT_FAILURE;
    }
    bool attached = jx_json_true(body, "AttachStdout");
    json_auto_t *start = json_pack("{sb sb}", "Detach", !attached, "Tty", exec.tty);
    /* A quick command could end before the first resize. API 1.42 and later take a size here. */
    if (exec.tty && isatty(STDOUT_FILENO)) {
        JxWindow window = jx_terminal_window(STDOUT_FILENO);
        jx_json_set(start, "ConsoleSize", json_pack("[ii]", window.rows, window.columns));
    }
    if (attached)
        return follow(&exec, start);
    JxAwaited starting = {0};
    jx_api_start_exec(NULL, engine, exec.id, start, jx_keep_reply, &starting);
    json_auto_t *started = jx_await(&starting, error);
    return started ? 0 : EXIT_FAILURE;
}

static int run(const JxArguments *arguments, GError **error)
{
    char **operands = arguments->operands;
    if (!operands[0] || !*operands[0] || !operands[1]) {
        jx_fail(error, JX_ERROR_INVALID, "exec needs a container and a command");
        return EXIT_FAILURE;
    }
    json_auto_t *body = create_body(arguments, error);
    if (!body)
        return JX_EXIT_FAILURE;
    if (jx_json_true(body, "AttachStdin") && !jx_check_input(jx_json_true(body, "Tty"), error))
        return EXIT_FAILURE;
    g_autoptr(JxEngine) engine = jx_engine_new(error);
    return engine ? execute(engine, jx_engine_container_name(operands[0]), body, error)
                  : EXIT_FAILURE;
}

const JxCommand jx_command_exec = {
    .name = "exec",
    .summary = "Run a command in a running container",
    .usage = "exec [OPTIONS] CONTAINER COMMAND...",
    .description = "Runs a command in a container that was started with -d, and returns its exit "
                   "code.",
    .example = "jobexec exec -w /workspace -e CI=1 box make test",
    .flags =
        (const JxFlag[]){
            {"interactive", 'i', NULL, "Pass stdin to the command"},
            {"tty", 't', NULL, "Give the command a terminal"},
            {"detach", 'd', NULL, "Start it in the background"},
            {"env", 'e', "NAME[=VALUE]", "Set a variable; NAME alone passes yours on"},
            {"env-file", 0, "FILE", "Read variables from a file of NAME=VALUE lines"},
            {"workdir", 'w', "DIR", "Start in this folder of the container"},
            {"user", 'u', "USER[:GROUP]", "Run as this user, by name or number"},
            {"privileged", 0, NULL, "Give the command every capability"},
            {0},
        },
    .flags_end_at_operand = true,
    .run = run,
};
