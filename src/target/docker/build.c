/* A build has three steps: a worker reads the Dockerfile, the base images are pulled, and then a
 * second worker packs the context into a pipe that the engine's call reads. */
#include "target/docker/build.h"

#include "base/archive.h"
#include "base/files.h"
#include "base/text.h"
#include "base/worker.h"
#include "docker/api.h"
#include "docker/pull.h"
#include "target/docker/dockerignore.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    MAX_TEXT_BYTES = 1024 * 1024
};

struct JxImageBuild {
    JxImageBuild **slot;
    JxEngine *engine;
    char *dockerfile;
    GQueue bases; /* the images that are still to be looked for */
    JxWorker *worker;
    JxCall *call;
    JxPull *pull;
    int context; /* the pipe's read end, or -1 */
    JxBuildEvents events;
    void *data;
};

/* The task of either worker. */
typedef struct {
    JxImageBuild *build; /* only for the loop */
    char *dockerfile;
    GQueue bases;
    int pipe; /* the write end, or -1 */
    JxDockerignore *ignore;
} Task;

static Task *task_new(JxImageBuild *build, int pipe)
{
    Task task = {.build = build, .dockerfile = g_strdup(build->dockerfile), .pipe = pipe};
    return g_memdup2(&task, sizeof task);
}

static void task_free(void *data)
{
    Task *task = data;
    jx_close(&task->pipe);
    g_queue_clear_full(&task->bases, g_free);
    g_clear_pointer(&task->ignore, jx_dockerignore_free);
    g_free(task->dockerfile);
    g_free(task);
}

void jx_docker_build_cancel(JxImageBuild **slot)
{
    JxImageBuild *build = g_steal_pointer(slot);
    if (!build)
        return;
    jx_call_clear(&build->call);
    jx_pull_cancel(build->pull);
    /* This ends a write that the worker is blocked in. */
    jx_close(&build->context);
    jx_worker_cancel(&build->worker);
    g_queue_clear_full(&build->bases, g_free);
    g_free(build->dockerfile);
    g_free(build);
}

static void finish(const char *image, const GError *error, void *data)
{
    const JxImageBuild build = *(JxImageBuild *)data;
    jx_docker_build_cancel(build.slot);
    build.events.done(image, error, build.data);
}

static void print(const char *text, void *data)
{
    const JxImageBuild *build = data;
    build->events.output(text, build->data);
}

static bool choose_entry(JxWalkEntry *entry, bool *wanted, void *data, GError **error)
{
    const Task *task = data;
    /* The builder needs these two, and leaves them out of the image if it is told to. */
    if (*entry->relative && !g_str_equal(entry->relative, strrchr(task->dockerfile, '/') + 1) &&
        !g_str_equal(entry->relative, ".dockerignore") &&
        jx_dockerignore_excludes(task->ignore, entry->relative)) {
        *wanted = false;
        entry->skip = !jx_dockerignore_has_exceptions(task->ignore);
    }
    return true;
}

static bool pack_context(void *data, GError **error)
{
    Task *task = data;
    g_autofree char *folder = g_path_get_dirname(task->dockerfile);
    g_autofree char *rules = g_build_filename(folder, ".dockerignore", NULL);
    g_autofree char *text = g_file_test(rules, G_FILE_TEST_EXISTS)
                                ? jx_read_text(rules, MAX_TEXT_BYTES, error)
                                : g_strdup("");
    if (!text)
        return false;
    if (!(task->ignore = jx_dockerignore_parse(text, error))) {
        g_prefix_error(error, ".dockerignore: ");
        return false;
    }
    g_autofree char *top = g_build_filename(folder, ".", NULL);
    JxArchiveSource source = {{AT_FDCWD, top}, folder, "", .filter = choose_entry, .data = task};
    return jx_archive_pack(&source, task->pipe, error);
}

/* The pipe is closed only after this, so the engine never takes a part for the whole context. */
static void on_packed(const GError *error, void *data)
{
    if (error)
        finish(NULL, error, ((Task *)data)->build);
}

static void send_context(JxImageBuild *build)
{
    static const JxWorkerType packing = {pack_context, NULL, on_packed, task_free};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        g_autoptr(GError) error = NULL;
        jx_fail_errno(&error, "cannot make a pipe");
        finish(NULL, error, build);
        return;
    }
    build->context = ends[0];
    jx_worker_start(&build->worker, &packing, task_new(build, ends[1]));
    jx_api_build(&build->call, build->engine, strrchr(build->dockerfile, '/') + 1, build->context,
                 &(JxBuildEvents){print, finish}, build);
}

static void look_for_next_base(JxImageBuild *build);

/* The builder has the last word on a base image, so a failure here is only a warning. */
static void on_pulled(const GError *error, void *data)
{
    JxImageBuild *build = data;
    build->pull = NULL;
    if (error) {
        g_autofree char *line = g_strdup_printf("Warning: %s\n", error->message);
        print(line, build);
    }
    look_for_next_base(build);
}

static void on_base_inspected(const JxReply *reply, void *data)
{
    JxImageBuild *build = data;
    g_autofree char *image = g_queue_pop_head(&build->bases);
    if (!g_error_matches(reply->error, JX_ERROR, JX_ERROR_NOT_FOUND)) {
        look_for_next_base(build);
        return;
    }
    g_autofree char *line = g_strdup_printf("Pulling %s\n", image);
    print(line, build);
    build->pull =
        jx_pull_start(build->engine, &(JxPullRequest){image, .stall_ms = JX_PULL_STALL_MS},
                      &(JxPullEvents){.done = on_pulled}, build);
}

static void look_for_next_base(JxImageBuild *build)
{
    const char *image = g_queue_peek_head(&build->bases);
    if (image)
        jx_api_inspect_image(&build->call, build->engine, image, on_base_inspected, build);
    else
        send_context(build);
}

/* The builder would pull with no login and no second try. A name with no '/' may be an earlier
 * stage's, and needs no login. The builder reports a Dockerfile that cannot be read. */
static bool list_bases(void *data, GError **error)
{
    Task *task = data;
    g_autofree char *text = jx_read_text(task->dockerfile, MAX_TEXT_BYTES, NULL);
    g_autoptr(GRegex) from = g_regex_new("^\\h*FROM\\h+([\\w.:-]+/[\\w.:@/-]+)(?!\\S)",
                                         G_REGEX_MULTILINE | G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(from, text ? text : "", 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        g_queue_push_tail(&task->bases, g_match_info_fetch(match, 1));
    return true;
}

static void on_bases_listed(const GError *error, void *data)
{
    Task *task = data;
    task->build->bases = task->bases;
    g_queue_init(&task->bases);
    if (error)
        finish(NULL, error, task->build);
    else
        look_for_next_base(task->build);
}

void jx_docker_build(JxImageBuild **slot, JxEngine *engine, const char *dockerfile,
                     const JxBuildEvents *events, void *data)
{
    static const JxWorkerType listing = {list_bases, NULL, on_bases_listed, task_free};
    jx_docker_build_cancel(slot);
    JxImageBuild *build = *slot = g_new(JxImageBuild, 1);
    *build = (JxImageBuild){
        .slot = slot,
        .engine = engine,
        .dockerfile = g_canonicalize_filename(dockerfile, NULL),
        .context = -1,
        .events = *events,
        .data = data,
    };
    jx_worker_start(&build->worker, &listing, task_new(build, -1));
}
