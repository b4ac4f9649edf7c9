/* `jobexec logs`: copies a job's or a container's log to our streams. */
#include "command.h"
#include "console.h"
#include "job_log.h"

#include "base/loop.h"
#include "base/units.h"
#include "docker/api.h"
#include "docker/frames.h"
#include "session/session.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    JxConsole *console;
    JxCall *call;
    JxFrames frames;
    bool done;
    int signal; /* that cancelled it, or 0 */
    GError *error;
} Logs;

/* The engine takes seconds since 1970, with a fraction. */
static char *parse_time(const char *text)
{
    if (*text && !text[strspn(text, "0123456789.")])
        return g_strdup(text);
    gint64 nanoseconds = 0;
    gint64 microseconds = 0;
    if (jx_parse_duration(text, &nanoseconds, NULL)) {
        microseconds = g_get_real_time() - (nanoseconds / 1000);
    } else {
        /* A date, or a date and minutes, stands for the first moment of it. */
        const char *rest = strlen(text) == 10 ? "T00:00:00" : strlen(text) == 16 ? ":00" : "";
        g_autofree char *whole = g_strconcat(text, rest, NULL);
        g_autoptr(GTimeZone) zone = g_time_zone_new_local();
        g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(whole, zone);
        if (!time)
            return NULL;
        microseconds =
            (g_date_time_to_unix(time) * G_USEC_PER_SEC) + g_date_time_get_microsecond(time);
    }
    microseconds = MAX(microseconds, 0);
    return g_strdup_printf("%" G_GINT64_FORMAT ".%06d000", microseconds / G_USEC_PER_SEC,
                           (int)(microseconds % G_USEC_PER_SEC));
}

/* Leaves *time NULL if the option is not given. */
static bool read_time(const JxArguments *arguments, const char *name, char **time, GError **error)
{
    const char *text = jx_arguments_value(arguments, name);
    *time = text ? parse_time(text) : NULL;
    return !text || *time ||
           jx_fail(error, JX_ERROR_INVALID,
                   "--%s: expected a time such as 2025-01-31T14:00:00Z, or an age such as 10m",
                   name);
}

static bool check_tail(const char *tail, GError **error)
{
    return !tail || g_str_equal(tail, "all") ||
           g_ascii_string_to_signed(tail, 10, -1, G_MAXINT, NULL, NULL) ||
           jx_fail(error, JX_ERROR_INVALID, "--tail: expected a number of lines, or all");
}

static void on_bytes(const char *bytes, size_t length, void *data)
{
    Logs *logs = data;
    JxPiece piece;
    while (jx_frames_next(&logs->frames, &bytes, &length, &piece, &logs->error))
        jx_console_write(logs->console, (JxStream)piece.stream, piece.bytes, piece.length);
    if (logs->error) {
        jx_call_clear(&logs->call);
        logs->done = true;
    }
}

static void on_end(const JxReply *reply, void *data)
{
    Logs *logs = data;
    if (reply->error)
        logs->error = g_error_copy(reply->error);
    else
        jx_frames_end(&logs->frames, &logs->error);
    logs->done = true;
}

static void on_cancel(int signal, void *data)
{
    Logs *logs = data;
    jx_call_clear(&logs->call);
    logs->signal = signal;
    logs->done = true;
}

static void on_pause(bool paused, void *data)
{
    const Logs *logs = data;
    jx_call_pause(logs->call, paused);
}

static int copy_logs(JxEngine *engine, const char *name, const JxLogsRequest *request,
                     GError **error)
{
    JxAwaited inspection = {0};
    jx_api_inspect_container(NULL, engine, name, jx_keep_reply, &inspection);
    json_auto_t *container = jx_await(&inspection, error);
    if (!container)
        return EXIT_FAILURE;
    Logs logs = {.frames.raw = jx_json_true(container, "Config.Tty")};
    logs.console = jx_console_new(&(JxConsoleEvents){on_cancel, on_pause}, &logs);
    jx_api_logs(&logs.call, engine, name, request,
                &(JxCallEvents){.bytes = on_bytes, .done = on_end}, &logs);
    jx_loop_run_until(&logs.done);
    if (logs.error)
        g_propagate_error(error, logs.error);
    int code = logs.error ? EXIT_FAILURE : 0;
    return jx_console_finish(logs.console, logs.signal ? JX_EXIT_SIGNAL + logs.signal : code,
                             logs.signal != 0);
}

static int copy_job_log(JxHistory *history, const char *id, const JxLogsRequest *request,
                        GError **error)
{
    if (request->since || request->until || request->timestamps) {
        jx_fail(error, JX_ERROR_INVALID,
                "--since, --until and --timestamps are for containers: a job's log has no times");
        return JX_EXIT_FAILURE;
    }
    bool has_tail = request->tail && !g_str_equal(request->tail, "all");
    return jx_copy_job_log(history, id, has_tail ? g_ascii_strtoll(request->tail, NULL, 10) : -1,
                           request->follow, error);
}

static int run(const JxArguments *arguments, GError **error)
{
    const char *tail = jx_arguments_value(arguments, "tail");
    g_autofree char *since = NULL;
    g_autofree char *until = NULL;
    if (!check_tail(tail, error) || !read_time(arguments, "since", &since, error) ||
        !read_time(arguments, "until", &until, error))
        return JX_EXIT_FAILURE;
    JxLogsRequest request = {.tail = tail,
                             .since = since,
                             .until = until,
                             .follow = jx_arguments_switch(arguments, "follow"),
                             .timestamps = jx_arguments_switch(arguments, "timestamps")};
    const char *name = arguments->operands[0];
    if (!name || !*name || arguments->operands[1]) {
        jx_fail(error, JX_ERROR_INVALID, "logs needs the id of one job, or one container");
        return EXIT_FAILURE;
    }
    g_autoptr(JxHistory) history = jx_history_new();
    g_autoptr(GError) no_job = NULL;
    if (jx_history_find(history, name, &no_job))
        return copy_job_log(history, name, &request, error);
    /* A job's id could also be the start of a container's. */
    const char *container = jx_engine_container_name(name);
    if (strchr(container, '/')) {
        g_propagate_error(error, g_steal_pointer(&no_job));
        return EXIT_FAILURE;
    }
    g_autoptr(JxEngine) engine = jx_engine_new(error);
    int code = engine ? copy_logs(engine, container, &request, error) : EXIT_FAILURE;
    if (*error && jx_is_job_id(name))
        g_prefix_error(error, "%s. As a container: ", no_job->message);
    return code;
}

const JxCommand jx_command_logs = {
    .name = "logs",
    .summary = "Show the output of a submitted job, or of a container",
    .usage = "logs [-f] [-n N] ID[/JOB]\n"
             "logs [OPTIONS] CONTAINER",
    .description = "Writes a submitted job's log to stdout. For a container that was started with "
                   "-d, or kept, its stdout goes to stdout, and its stderr to stderr.",
    .example = "jobexec logs -f 3f9a1c07/train/2\n"
               "jobexec logs -f --tail 100 db",
    .flags =
        (const JxFlag[]){
            {"follow", 'f', NULL, "Go on until the job or the container ends"},
            {"tail", 'n', "N|all", "Start with the last N lines"},
            {"since", 0, "TIME", "Start at a time such as 2025-01-31T14:00:00Z, or an age: 10m"},
            {"until", 0, "TIME", "End at such a time or age"},
            {"timestamps", 't', NULL, "Put its time before each line"},
            {0},
        },
    .run = run,
};
