#include "workflow/steps/loader.h"

#include "base/files.h"
#include "workflow/builtin/fetch.h"

enum {
    MAX_DEPTH = 9,
    MAX_STEPS = 50000,
};

struct JxLoader {
    JxLegState *job;
    GQueue waiting; /* of steps, depth first */
    const JxStep *local;
    JxSource *next;
    JxWorker *worker; /* fetches an action, and copies it */
    JxLoaded done;
    void *data;
};

static void load_next(void *data);

void jx_loader_cancel(JxLoader *loader)
{
    jx_source_clear(&loader->next);
    jx_worker_cancel(&loader->worker);
    g_queue_clear(&loader->waiting);
    g_free(loader);
}

static void finish(JxLoader *loader, const GError *error)
{
    JxLoader ended = *loader;
    jx_loader_cancel(loader);
    ended.done(error, ended.data);
}

/* The first step in the queue is the one at fault. */
static void fail(JxLoader *loader, const char *cause)
{
    const JxStep *step = g_queue_peek_head(&loader->waiting);
    const JxYaml *uses = jx_yaml_get(step->node, "uses");
    g_autoptr(GError) error = NULL;
    jx_fail_at(&error, uses->at, "cannot use %s: %s", uses->text, cause);
    finish(loader, error);
}

/* Where the job keeps its copy of the action's repository. No ref has a tilde. */
static char *repository_folder(const JxStep *step)
{
    g_autofree char *ref = g_strdelimit(g_strdup(step->uses->ref), "/", '~');
    return g_build_filename(jx_step_site(step)->workspace->root, "_actions", step->uses->repository,
                            ref, NULL);
}

typedef struct {
    JxLoader *loader; /* only for the loop */
    JxRunFolders *folders;
    char *repository, *ref, *target;
    char *warning;
} Fetch;

static bool fetch_action(void *data, GError **error)
{
    Fetch *fetch = data;
    return jx_fetch_action(fetch->folders, fetch->repository, fetch->ref, fetch->target,
                           &fetch->warning, error);
}

static void on_fetched(const GError *error, void *data)
{
    Fetch *fetch = data;
    JxLoader *loader = fetch->loader;
    if (error) {
        fail(loader, error->message);
        return;
    }
    if (fetch->warning)
        jx_log_notice(loader->job->site->log, "%s", fetch->warning);
    g_hash_table_add(loader->job->copied_actions, g_steal_pointer(&fetch->target));
    load_next(loader);
}

static void fetch_free(void *data)
{
    Fetch *fetch = data;
    jx_run_folders_unref(fetch->folders);
    g_free(fetch->repository);
    g_free(fetch->ref);
    g_free(fetch->target);
    g_free(fetch->warning);
    g_free(fetch);
}

static JxAction *read_manifest(const char *path, GError **error)
{
    g_autoptr(JxProblems) problems = jx_problems_new();
    g_autoptr(JxAction) action = jx_action_load(path, problems);
    if (!action) {
        g_autofree char *text = jx_problems_format(problems, JX_PROBLEM_ERROR);
        jx_fail(error, JX_ERROR_INVALID, "%s", g_strchomp(text));
        return NULL;
    }
    if (action->unsupported->len) {
        const JxYaml *node = action->unsupported->pdata[0];
        jx_fail_at(error, node->at, "jobexec does not run '%s'", node->text);
        return NULL;
    }
    return g_steal_pointer(&action);
}

static bool add_body(JxStep *step, GError **error)
{
    JxSequence *sequence = step->sequence;
    unsigned depth = 0;
    for (const JxStep *outer = step; outer; outer = outer->sequence->caller)
        depth++;
    if (depth > MAX_DEPTH)
        return jx_fail(error, JX_ERROR_INVALID, "composite actions nest more than %d deep",
                       MAX_DEPTH);
    step->body = jx_sequence_new(sequence->job, step, jx_yaml_get(step->action->runs, "steps"),
                                 sequence->contexts);
    json_object_del(step->body->contexts, "secrets");
    json_object_del(step->body->contexts, "needs");
    return sequence->job->step_count <= MAX_STEPS ||
           jx_fail(error, JX_ERROR_INVALID, "the job would have more than %d steps", MAX_STEPS);
}

/* A folder with a Dockerfile and no manifest is a Docker action, and leaves `action` NULL. */
static bool load_folder(JxStep *step, const char *top, GError **error)
{
    step->folder = g_canonicalize_filename(step->uses->path, top);
    g_autofree char *manifest = jx_action_file(step->folder);
    const JxJobSite *site = jx_step_site(step);
    if (manifest && site->view.container &&
        !jx_work_folder_confine(site->workspace, manifest, error))
        return false;
    if (manifest) {
        step->action = read_manifest(manifest, error);
        return step->action && (step->action->kind != JX_ACTION_COMPOSITE || add_body(step, error));
    }
    g_autofree char *dockerfile = g_build_filename(step->folder, "Dockerfile", NULL);
    return g_file_test(dockerfile, G_FILE_TEST_IS_REGULAR) ||
           jx_fail(error, JX_ERROR_NOT_FOUND, "it has no action.yml, action.yaml or Dockerfile%s",
                   step->uses->repository ? "" : "; a local action needs actions/checkout first");
}

static void enqueue(JxLoader *loader, const JxSequence *sequence)
{
    for (unsigned i = sequence->steps->len; i-- > 0;) {
        JxStep *step = sequence->steps->pdata[i];
        if (jx_yaml_get(step->node, "uses"))
            g_queue_push_head(&loader->waiting, step);
    }
}

/* If it starts a fetch, it is called again afterwards. */
static bool load(JxLoader *loader, JxStep *step, GError **error)
{
    const JxJobSite *site = loader->job->site;
    JxRunFolders *folders = jx_agent_settings(site->agent)->folders;
    if (!step->uses)
        step->uses = jx_uses_parse(jx_yaml_get_text(step->node, "uses"), error);
    if (!step->uses)
        return false;
    if (step == loader->local)
        return load_folder(step, site->workspace->work, error);
    if (step->uses->kind != JX_USES_REMOTE)
        return true;
    step->builtin = jx_builtin_find(folders, step->uses);
    if (step->builtin)
        return true;

    g_autofree char *top = repository_folder(step);
    if (g_hash_table_contains(loader->job->copied_actions, top))
        return load_folder(step, top, error);
    JX_AUTO_FD int made = jx_work_folder_open(site->workspace, top, error);
    if (made < 0)
        return false;
    Fetch fetch = {loader, jx_run_folders_ref(folders), g_strdup(step->uses->repository),
                   g_strdup(step->uses->ref), g_steal_pointer(&top)};
    jx_worker_start(&loader->worker, &(JxWorkerType){fetch_action, NULL, on_fetched, fetch_free},
                    g_memdup2(&fetch, sizeof fetch));
    return true;
}

/* One step a turn, so that a cancel never waits for a large tree of actions. */
static void load_next(void *data)
{
    JxLoader *loader = data;
    JxStep *step = g_queue_peek_head(&loader->waiting);
    g_autoptr(GError) error = NULL;
    if (!step) {
        finish(loader, NULL);
    } else if (!load(loader, step, &error)) {
        fail(loader, error->message);
    } else if (!loader->worker) {
        g_queue_pop_head(&loader->waiting);
        if (step->body)
            enqueue(loader, step->body);
        jx_after(&loader->next, 0, load_next, loader);
    }
}

static JxLoader *loader_new(JxLegState *job, JxLoaded done, void *data)
{
    JxLoader *loader = g_new(JxLoader, 1);
    *loader = (JxLoader){.job = job, .done = done, .data = data};
    jx_after(&loader->next, 0, load_next, loader);
    return loader;
}

JxLoader *jx_load_sequence(JxSequence *sequence, JxLoaded done, void *data)
{
    JxLoader *loader = loader_new(sequence->job, done, data);
    enqueue(loader, sequence);
    return loader;
}

JxLoader *jx_load_local(JxStep *step, JxLoaded done, void *data)
{
    JxLoader *loader = loader_new(step->sequence->job, done, data);
    loader->local = step;
    g_queue_push_head(&loader->waiting, step);
    return loader;
}
