/* `jobexec pull`: pulls several images at once. */
#include "command.h"
#include "console.h"

#include "base/image_reference.h"
#include "base/loop.h"
#include "base/units.h"
#include "docker/pull_view.h"
#include "session/session.h"
#include "target/docker/purge.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    AT_ONCE = 8
};

typedef struct Pulls Pulls;

typedef struct {
    Pulls *all;
    const char *image;
    JxPull *handle;
    GError *error;
} Pull;

struct Pulls {
    JxEngine *engine;
    JxPullRequest request;
    Pull *each;
    size_t count, started, ended;
    JxPullView *view;
    bool quiet, purged, done;
    int signal; /* that cancelled them, or 0 */
};

static void on_progress(const JxPullProgress *progress, void *data)
{
    const Pull *pull = data;
    if (!pull->all->quiet)
        jx_pull_view_update(pull->all->view, progress);
}

static void on_notice(const char *text, void *data)
{
    const Pull *pull = data;
    jx_pull_view_notice(pull->all->view, text);
}

static void advance(Pulls *all);

static void on_done(const GError *error, void *data)
{
    Pull *pull = data;
    pull->handle = NULL;
    pull->error = error ? g_error_copy(error) : NULL;
    pull->all->ended++;
    advance(pull->all);
}

static void advance(Pulls *all)
{
    static const JxPullEvents events = {on_progress, on_notice, on_done};
    while (all->started < all->count && all->started - all->ended < AT_ONCE) {
        Pull *pull = &all->each[all->started++];
        all->request.image = pull->image;
        pull->handle = jx_pull_start(all->engine, &all->request, &events, pull);
    }
    all->done |= all->ended == all->count && all->purged;
}

static void on_purged(const GError *error, void *data)
{
    Pulls *all = data;
    all->purged = true;
    advance(all);
}

static void on_cancel(int signal, void *data)
{
    Pulls *all = data;
    /* A closed stdout or stderr does not cancel the pulls. */
    if (signal == SIGPIPE)
        return;
    all->signal = signal;
    all->done = true;
}

static void on_pause(bool paused, void *data)
{
}

/* Failures are printed last, outside the log groups that GitHub Actions folds. */
static int report(const Pulls *all, JxConsole *console)
{
    int code = 0;
    for (const Pull *pull = all->each; pull < all->each + all->started; pull++) {
        g_autoptr(GError) error = pull->error;
        if (error) {
            jx_console_notice(console, error->message);
            code = EXIT_FAILURE;
        } else if (!pull->handle) {
            g_autoptr(JxReference) reference = jx_reference_parse(pull->image, NULL);
            g_autofree char *name = jx_reference_canonical(reference);
            jx_sink_printf(jx_console_sink(console, JX_STDOUT), "%s\n", name);
        }
        jx_pull_cancel(pull->handle);
    }
    return all->signal ? JX_EXIT_SIGNAL + all->signal : code;
}

static bool read_request(const JxArguments *arguments, JxPullRequest *request, GError **error)
{
    if (!arguments->operands[0])
        return jx_fail(error, JX_ERROR_INVALID, "pull needs the name of an image");
    for (char **image = arguments->operands; *image; image++) {
        g_autoptr(JxReference) reference = jx_reference_parse(*image, error);
        if (!reference)
            return false;
    }
    const char *platform = jx_arguments_value(arguments, "platform");
    if (!platform)
        platform = g_getenv("DOCKER_DEFAULT_PLATFORM");
    request->platform = platform && *platform ? platform : NULL;

    const char *stall = jx_arguments_value(arguments, "pull-stall-timeout");
    request->stall_ms = JX_PULL_STALL_MS;
    if (stall && !jx_parse_time_limit(stall, &request->stall_ms, error)) {
        g_prefix_error(error, "--pull-stall-timeout: ");
        return false;
    }
    return true;
}

static int run(const JxArguments *arguments, GError **error)
{
    Pulls all = {.count = g_strv_length(arguments->operands),
                 .quiet = jx_arguments_switch(arguments, "quiet")};
    if (!read_request(arguments, &all.request, error))
        return JX_EXIT_FAILURE;
    all.engine = jx_engine_new(error);
    if (!all.engine)
        return EXIT_FAILURE;
    g_autofree Pull *each = all.each = g_new0(Pull, all.count);
    for (size_t i = 0; i < all.count; i++)
        each[i] = (Pull){.all = &all, .image = arguments->operands[i]};

    JxConsole *console = jx_console_new(&(JxConsoleEvents){on_cancel, on_pause}, &all);
    all.view = jx_pull_view_new(jx_console_sink(console, JX_STDERR), STDERR_FILENO);
    advance(&all);
    jx_purge_abandoned(all.engine, on_purged, &all);
    jx_loop_run_until(&all.done);
    jx_pull_view_free(all.view);
    int code = report(&all, console);
    jx_engine_free(all.engine);
    return jx_console_finish(console, code, all.signal != 0);
}

const JxCommand jx_command_pull = {
    .name = "pull",
    .summary = "Pull images",
    .usage = "pull [OPTIONS] IMAGE...",
    .description = "Pulls the images at the same time, with Docker's logins, and prints their full "
                   "names. A registry's passing fault or a stall is tried again; a denial is not.",
    .example = "jobexec pull trainer:1.17 redis:7",
    .flags =
        (const JxFlag[]){
            {"platform", 0, "OS/ARCH", "The images' platform, such as linux/arm64"},
            {"pull-stall-timeout", 0, "DURATION",
             "Try again when a pull stands still for this long"},
            {"quiet", 'q', NULL, "Show no progress"},
            {0},
        },
    .run = run,
};
