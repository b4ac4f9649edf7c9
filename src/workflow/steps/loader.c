#include "workflow/steps/loader.h"

#include "base/files.h"
#include "workflow/builtin/copy.h"

enum {
    MAX_DEPTH = 9,
    MAX_STEPS = 50000,
};

struct JxLoader {
    JxLegState *job;
    GQueue waiting; /* of steps, depth first */
    const JxStep *local;
    JxSource *next;
    JxChild *child; /* fetches, then copies */
    JxLoaded done;
    void *data;
};

static void load_next(void *data);

void jx_loader_cancel(JxLoader *loader)
{
    jx_source_clear(&loader->next);
    jx_child_cancel(&loader->child);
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

static void on_copied(const json_t *result, const GError *error, void *data)
{
    JxLoader *loader = data;
    if (error) {
        fail(loader, error->message);
        return;
    }
    g_hash_table_add(loader->job->copied_actions,
                     repository_folder(g_queue_peek_head(&loader->waiting)));
    load_next(loader);
}

typedef struct {
    const char *from, *to;
} Copy;

static bool copy(JxWork *work, void *data, GError **error)
{
    const Copy *folders = data;
    return jx_copy_tree(folders->from, folders->to, NULL, error);
}

static void on_fetched(const char *folder, const char *warning, const GError *fetch_error,
                       void *data)
{
    static const JxChildEvents events = {.done = on_copied};
    JxLoader *loader = data;
    if (fetch_error) {
        fail(loader, fetch_error->message);
        return;
    }
    if (warning)
        jx_log_notice(loader->job->site->log, "%s", warning);
    g_autofree char *target = repository_folder(g_queue_peek_head(&loader->waiting));
    g_autoptr(GError) error = NULL;
    JX_AUTO_FD int made = jx_workspace_open(loader->job->site->workspace, target, &error);
    if (made < 0)
        fail(loader, error->message);
    else
        jx_child_start(&loader->child, copy, &(Copy){folder, target}, &events, loader);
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
    if (manifest && site->view.container && !jx_workspace_confine(site->workspace, manifest, error))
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
    JxBuiltins *builtins = jx_agent_settings(site->agent)->builtins;
    if (!step->uses)
        step->uses = jx_uses_parse(jx_yaml_get_text(step->node, "uses"), error);
    if (!step->uses)
        return false;
    if (step == loader->local)
        return load_folder(step, site->workspace->work, error);
    if (step->uses->kind != JX_USES_REMOTE)
        return true;
    step->builtin = jx_builtin_find(builtins, step->uses);
    if (step->builtin)
        return true;

    g_autofree char *top = repository_folder(step);
    if (g_hash_table_contains(loader->job->copied_actions, top))
        return load_folder(step, top, error);
    jx_builtins_fetch(&loader->child, builtins, step->uses->repository, step->uses->ref, on_fetched,
                      loader);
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
    } else if (!loader->child) {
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
