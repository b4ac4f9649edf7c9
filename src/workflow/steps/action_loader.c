#include "workflow/steps/action_loader.h"

#include "workflow/builtin/fetch.h"
#include "workflow/model/workflow_yaml.h"

enum {
    MAX_DEPTH = 9,
    MAX_STEPS = 50000,
};

struct JxActionLoader {
    JxRunningJob *job;
    GQueue waiting; /* of steps, depth first */
    JxStep *local;  /* the one whose local action is wanted now, or NULL */
    JxSource *next;
    JxWorker *worker; /* fetches an action, and copies it */
    JxDone done;
    void *data;
};

static void load_next(void *data);

void jx_action_loader_cancel(JxActionLoader *loader)
{
    jx_source_clear(&loader->next);
    jx_worker_cancel(&loader->worker);
    g_queue_clear(&loader->waiting);
    g_free(loader);
}

static void finish(JxActionLoader *loader, const GError *error)
{
    JxActionLoader ended = *loader;
    jx_action_loader_cancel(loader);
    ended.done(error, ended.data);
}

/* The first step in the queue is the one at fault. */
static void fail(JxActionLoader *loader, const char *cause)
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
    return g_build_filename(step->job->folder->paths.actions,
                            step->origin ? step->uses->repository : "_project", ref, NULL);
}

typedef struct {
    JxActionLoader *loader; /* only for the loop */
    JxRunFolders *folders;
    char *repository, *ref; /* `repository` is NULL for the user's project */
    char *target;
    char *warning;
} Fetch;

static bool fetch_action(void *data, GError **error)
{
    Fetch *fetch = data;
    if (fetch->repository)
        return jx_fetch_action(fetch->folders, fetch->repository, fetch->ref, fetch->target,
                               &fetch->warning, error);
    const JxSnapshot *snapshot = jx_run_folders_snapshot(fetch->folders, fetch->folders->source,
                                                         JX_SNAPSHOT_FOR_CHECKOUT, error);
    return snapshot && jx_snapshot_write(snapshot, fetch->target, error);
}

static void on_fetched(const GError *error, void *data)
{
    Fetch *fetch = data;
    JxActionLoader *loader = fetch->loader;
    if (error) {
        fail(loader, error->message);
        return;
    }
    if (fetch->warning)
        jx_job_log_notice(loader->job->log, "%s", fetch->warning);
    g_hash_table_add(loader->job->copied_actions,
                     repository_folder(g_queue_peek_head(&loader->waiting)));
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

static JxAction *parse_manifest(const char *text, const char *path, GError **error)
{
    JxYamlFile *file = jx_yaml_parse(text, path, &jx_workflow_yaml_rules, error);
    if (!file)
        return NULL;
    g_autoptr(JxProblems) problems = jx_problems_new();
    g_autoptr(JxAction) action = jx_action_new(file, problems);
    if (!action) {
        g_autofree char *lines = jx_problems_format(problems, JX_PROBLEM_ERROR);
        jx_fail(error, JX_ERROR_INVALID, "%s", g_strchomp(lines));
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

/* The first of these files that the action's folder has decides what it is. */
static bool load_folder(JxStep *step, const char *top, GError **error)
{
    static const char *const names[] = {"action.yml", "action.yaml", "Dockerfile", "dockerfile"};
    step->folder = g_canonicalize_filename(step->uses->path, top);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(step->folder, names[i], NULL);
        g_autoptr(GError) cause = NULL;
        g_autofree char *text =
            jx_work_folder_read(step->job->folder, path, jx_workflow_yaml_rules.max_bytes, &cause);
        if (g_error_matches(cause, JX_ERROR, JX_ERROR_NOT_FOUND))
            continue;
        if (!g_str_has_prefix(names[i], "action")) {
            step->dockerfile = names[i];
            return true;
        }
        if (!text)
            return jx_fail(error, cause->code, "%s", cause->message);
        step->action = parse_manifest(text, path, error);
        return step->action && (step->action->kind != JX_ACTION_COMPOSITE || add_body(step, error));
    }
    return jx_fail(error, JX_ERROR_NOT_FOUND, "it has no action.yml, action.yaml or Dockerfile%s",
                   step->uses->repository ? "" : "; a local action needs actions/checkout first");
}

/* `$/` stands for the repository of the fetched action around the step, or else of the workflow. */
static bool parse_uses(JxStep *step, GError **error)
{
    JxUses *uses = step->uses = jx_uses_parse(jx_yaml_get_text(step->node, "uses"), error);
    if (!uses)
        return false;
    const JxStep *caller = step->sequence->caller;
    step->origin = uses->kind == JX_USES_REMOTE         ? uses
                   : caller && caller->uses->repository ? caller->origin
                                                        : step->job->origin;
    if (uses->kind == JX_USES_SELF) {
        const JxUses *origin = step->origin;
        const json_t *job = step->job->context;
        uses->repository =
            g_strdup(origin ? origin->repository : jx_json_string(job, "workflow_repository"));
        uses->ref = g_strdup(origin ? origin->ref : jx_json_string(job, "workflow_sha"));
    }
    return true;
}

static void enqueue(JxActionLoader *loader, const JxSequence *sequence)
{
    for (unsigned i = sequence->steps->len; i-- > 0;) {
        JxStep *step = sequence->steps->pdata[i];
        if (jx_yaml_get(step->node, "uses"))
            g_queue_push_head(&loader->waiting, step);
    }
}

/* If it starts a fetch, it is called again afterwards. */
static bool load(JxActionLoader *loader, JxStep *step, GError **error)
{
    const JxRunningJob *job = loader->job;
    JxRunFolders *folders = job->settings->folders;
    if (!step->uses && !parse_uses(step, error))
        return false;
    if (step == loader->local)
        return load_folder(step, job->folder->paths.workspace, error);
    step->builtin = jx_builtin_find(folders, step->uses);
    if (step->builtin || !step->uses->repository)
        return true;

    g_autofree char *top = repository_folder(step);
    if (g_hash_table_contains(job->copied_actions, top))
        return load_folder(step, top, error);
    char *target = jx_work_folder_make(job->folder, top, error);
    if (!target)
        return false;
    Fetch fetch = {loader, jx_run_folders_ref(folders),
                   step->origin ? g_strdup(step->uses->repository) : NULL,
                   g_strdup(step->uses->ref), target};
    jx_worker_start(&loader->worker, &(JxWorkerType){fetch_action, NULL, on_fetched, fetch_free},
                    g_memdup2(&fetch, sizeof fetch));
    return true;
}

/* One step a turn, so that a cancel never waits for a large tree of actions. */
static void load_next(void *data)
{
    JxActionLoader *loader = data;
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

static JxActionLoader *loader_new(JxRunningJob *job, JxDone done, void *data)
{
    JxActionLoader *loader = g_new(JxActionLoader, 1);
    *loader = (JxActionLoader){.job = job, .done = done, .data = data};
    jx_after(&loader->next, 0, load_next, loader);
    return loader;
}

JxActionLoader *jx_load_actions(JxSequence *sequence, JxDone done, void *data)
{
    JxActionLoader *loader = loader_new(sequence->job, done, data);
    enqueue(loader, sequence);
    return loader;
}

static void stop_loading(void *loader)
{
    JxStep *step = ((JxActionLoader *)loader)->local;
    jx_action_loader_cancel(loader);
    jx_step_end(step, NULL);
}

void jx_load_local_action(JxStep *step, JxDone done)
{
    JxActionLoader *loader = loader_new(step->job, done, step);
    loader->local = step;
    g_queue_push_head(&loader->waiting, step);
    step->interrupt = stop_loading;
    step->work = loader;
}
