#include "command.h"

#include "base/loop.h"
#include "base/units.h"
#include "engine/pull_view.h"
#include "engine/reference.h"
#include "job/backend.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    AT_ONCE = 8
};

typedef struct {
    JxEngine *engine;
    JxPullRequest request;
    char **images; /* those not started yet */
    unsigned running;
    JxSink *sink;
    JxPullView *view;
    bool quiet, done;
    GString *names;    /* for stdout, of the images that have arrived */
    GString *failures; /* shown last, where no folded group hides them */
} Pulls;

typedef struct {
    Pulls *all;
    const char *image;
} Pull;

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

static void settle(void *data)
{
    Pulls *all = data;
    all->done = !all->running && jx_sink_is_empty(all->sink);
}

static void start_more(Pulls *all);

static void on_done(const GError *error, void *data)
{
    g_autofree Pull *pull = data;
    Pulls *all = pull->all;
    if (error) {
        g_string_append_printf(all->failures, "jobexec: %s\n", error->message);
    } else {
        g_autoptr(JxReference) reference = jx_reference_parse(pull->image, NULL);
        g_autofree char *name = jx_reference_canonical(reference);
        g_string_append_printf(all->names, "%s\n", name);
    }
    all->running--;
    start_more(all);
    settle(all);
}

static void start_more(Pulls *all)
{
    static const JxPullEvents events = {on_progress, on_notice, on_done};
    for (; *all->images && all->running < AT_ONCE; all->images++, all->running++) {
        all->request.image = *all->images;
        Pull *pull = g_new(Pull, 1);
        *pull = (Pull){.all = all, .image = *all->images};
        jx_pull_start(all->engine, &all->request, &events, pull);
    }
}

static void on_sink_failed(int error_number, void *data)
{
    settle(data);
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
    gint64 nanoseconds = (gint64)JX_PULL_STALL_MS * 1000000;
    if (stall && !jx_parse_duration(stall, &nanoseconds, error)) {
        g_prefix_error(error, "--pull-stall-timeout: ");
        return false;
    }
    request->stall_ms = nanoseconds / 1000000;
    return true;
}

static int run(const JxArguments *arguments, GError **error)
{
    Pulls all = {.images = arguments->operands, .quiet = jx_arguments_switch(arguments, "quiet")};
    if (!read_request(arguments, &all.request, error))
        return JX_EXIT_FAILURE;
    g_autoptr(JxEngine) engine = all.engine = jx_engine_new(error);
    if (!engine)
        return EXIT_FAILURE;

    /* A signal may end us as it likes: the engine drops a pull whose client has gone. */
    g_autoptr(JxSink) sink = all.sink =
        jx_sink_new(STDERR_FILENO, &(JxSinkEvents){settle, on_sink_failed}, &all);
    g_autoptr(GString) names = all.names = g_string_new(NULL);
    g_autoptr(GString) failures = all.failures = g_string_new(NULL);
    all.view = jx_pull_view_new(sink, STDERR_FILENO);
    start_more(&all);
    jx_loop_run_until(&all.done);
    jx_pull_view_free(all.view);
    fputs(names->str, stdout);
    fputs(failures->str, stderr);
    return failures->len ? EXIT_FAILURE : 0;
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
