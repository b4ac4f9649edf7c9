/* A build has three steps: a worker reads the Dockerfile, the base images are pulled, and then a
 * second worker packs the context into a pipe that the engine's call reads. If BuildKit then lacks
 * more images, the last two steps are repeated. */
#include "target/docker/build.h"

#include "args/args.h"
#include "base/archive.h"
#include "base/environment.h"
#include "base/files.h"
#include "base/text.h"
#include "base/worker.h"
#include "docker/api.h"
#include "docker/build.h"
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
    GQueue bases;       /* the images that are still to be looked for */
    GHashTable *missed; /* the set of the images that BuildKit has asked for */
    bool pull_failed;
    JxBuilder builder;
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
    JxBuilder builder;
    GQueue bases;
    int pipe; /* the write end, or -1 */
    JxDockerignore *ignore;
} Task;

static Task *task_new(JxImageBuild *build, int pipe)
{
    Task task = {build, g_strdup(build->dockerfile), build->builder, .pipe = pipe};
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

static void stop_sending(JxImageBuild *build)
{
    jx_call_clear(&build->call);
    /* This ends a write that the worker is blocked in. */
    jx_close(&build->context);
    jx_worker_cancel(&build->worker);
}

void jx_docker_build_cancel(JxImageBuild **slot)
{
    JxImageBuild *build = g_steal_pointer(slot);
    if (!build)
        return;
    stop_sending(build);
    jx_pull_cancel(build->pull);
    g_hash_table_unref(build->missed);
    g_queue_clear_full(&build->bases, g_free);
    g_free(build->dockerfile);
    g_free(build);
}

static void finish(const char *image, const GError *error, const JxImageBuild *finished)
{
    const JxImageBuild build = *finished;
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
    /* Either builder needs the Dockerfile. The classic one leaves it out of the image if
     * .dockerignore says so, and needs that file too. */
    bool is_needed =
        !*entry->relative || g_str_equal(entry->relative, strrchr(task->dockerfile, '/') + 1) ||
        (task->builder == JX_BUILDER_CLASSIC && g_str_equal(entry->relative, ".dockerignore"));
    if (!is_needed && jx_dockerignore_excludes(task->ignore, entry->relative)) {
        *wanted = false;
        entry->skip = !jx_dockerignore_has_exceptions(task->ignore);
    }
    return true;
}

static bool pack_context(void *data, GError **error)
{
    Task *task = data;
    g_autofree char *folder = g_path_get_dirname(task->dockerfile);
    g_autofree char *own_rules = g_strconcat(task->dockerfile, ".dockerignore", NULL);
    g_autofree char *folder_rules = g_build_filename(folder, ".dockerignore", NULL);
    const char *rules = g_file_test(own_rules, G_FILE_TEST_EXISTS) ? own_rules : folder_rules;
    g_autofree char *text = g_file_test(rules, G_FILE_TEST_EXISTS)
                                ? jx_read_text(rules, MAX_TEXT_BYTES, error)
                                : g_strdup("");
    if (!text)
        return false;
    if (!(task->ignore = jx_dockerignore_parse(text, error))) {
        g_prefix_error(error, "%s: ", strrchr(rules, '/') + 1);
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

static void look_for_next_base(JxImageBuild *build);

/* BuildKit knows best which images a Dockerfile needs, but cannot pull them for us. If our own pull
 * has not helped, the classic builder gets its turn: it can pull, and needs no `# syntax` image. */
static void on_built(const JxBuildResult *result, void *data)
{
    JxImageBuild *build = data;
    if (!result->error || !result->missing->len) {
        finish(result->image, result->error, build);
        return;
    }
    stop_sending(build);
    for (guint i = 0; i < result->missing->len && !build->pull_failed; i++) {
        if (g_hash_table_add(build->missed, g_strdup(result->missing->pdata[i])))
            g_queue_push_tail(&build->bases, g_strdup(result->missing->pdata[i]));
    }
    if (g_queue_is_empty(&build->bases)) {
        g_autofree char *line =
            g_strdup_printf("Warning: BuildKit cannot get %s, so the classic builder is tried\n",
                            (char *)result->missing->pdata[0]);
        print(line, build);
        build->builder = JX_BUILDER_CLASSIC;
    }
    look_for_next_base(build);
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
    JxBuildRequest request = {build->builder, build->context, strrchr(build->dockerfile, '/') + 1};
    jx_api_build(&build->call, build->engine, &request, &(JxBuildCallEvents){print, on_built},
                 build);
}

/* The build may not need this image after all, so a failure is only a warning. */
static void on_pulled(const GError *error, void *data)
{
    JxImageBuild *build = data;
    build->pull = NULL;
    if (error) {
        build->pull_failed = true;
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

/* Every Docker engine that we support has BuildKit. Podman uses its own builder in either case. */
static JxBuilder choose_builder(void)
{
    const char *setting = jx_getenv("DOCKER_BUILDKIT");
    bool wanted = true;
    if (setting)
        jx_parse_switch(setting, &wanted, NULL);
    return wanted ? JX_BUILDER_BUILDKIT : JX_BUILDER_CLASSIC;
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
        .missed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .builder = choose_builder(),
        .context = -1,
        .events = *events,
        .data = data,
    };
    jx_worker_start(&build->worker, &listing, task_new(build, -1));
}
