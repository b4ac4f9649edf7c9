/* JxLegState.digests maps a call's arguments, as JSON text, to its digest, to {"error": TEXT}, or
 * to null while the digest is yet to be made. */
#include "workflow/steps/prehash.h"

#include "workflow/builtin/hash_files.h"

#include <string.h>

/* This key is there while calls are only to be noted. No call's text is the same. */
#define NOTING "noting"

typedef struct {
    JxStep *step; /* only for the loop */
    void (*evaluate)(JxStep *step);
    JxCallback next;
    JxFiles *files;
    char *workspace, *home;
    json_t *digests;
} Hashing;

static json_t *make_digest(JxFiles *files, const char *workspace, const char *home, const char *key)
{
    json_auto_t *arguments = json_loads(key, 0, NULL);
    g_auto(GStrv) patterns = jx_json_to_strv(arguments);
    g_autoptr(JxFileReader) job = jx_file_reader_new(files, workspace, home);
    g_autoptr(GError) error = NULL;
    g_autofree char *digest = jx_hash_files(job, (const char *const *)patterns, &error);
    return digest ? json_string(digest) : json_pack("{so}", "error", jx_json_text(error->message));
}

char *jx_prehash_get(const char *const *patterns, void *leg_state, GError **error)
{
    const JxLegState *job = leg_state;
    json_auto_t *arguments = jx_json_from_strv(patterns);
    g_autofree char *key = jx_json_dump(arguments, JSON_COMPACT);
    json_auto_t *known = json_incref(json_object_get(job->digests, key));
    if ((!known || json_is_null(known)) && json_object_get(job->digests, NOTING)) {
        json_object_set_new(job->digests, key, json_null());
        return g_strdup("");
    }
    const JxJobSite *site = job->site;
    if (!known)
        known = make_digest(site->files, site->view.workspace, site->view.home, key);
    if (!json_is_string(known))
        jx_fail(error, JX_ERROR_FAILED, "%s", jx_json_string(known, "error"));
    return g_strdup(json_string_value(known));
}

static bool lacks_digest(json_t *digests)
{
    const char *key;
    json_t *digest;
    json_object_foreach(digests, key, digest) {
        if (json_is_null(digest))
            return true;
    }
    return false;
}

static bool make_digests(void *data, GError **error)
{
    const Hashing *hashing = data;
    const char *key;
    json_t *digest;
    json_object_foreach(hashing->digests, key, digest) {
        if (json_is_null(digest))
            json_object_set_new(
                hashing->digests, key,
                make_digest(hashing->files, hashing->workspace, hashing->home, key));
    }
    return true;
}

static void hashing_free(void *data)
{
    Hashing *hashing = data;
    jx_files_unref(hashing->files);
    json_decref(hashing->digests);
    g_free(hashing->workspace);
    g_free(hashing->home);
    g_free(hashing);
}

static void on_line(const char *line, void *data)
{
    jx_log_line(jx_step_site(((Hashing *)data)->step)->log, "%s", line);
}

static void run_round(JxStep *step, void (*evaluate)(JxStep *step), JxCallback next);

static void on_hashed(const GError *error, void *data)
{
    Hashing *hashing = data;
    hashing->step->sequence->job->digests = g_steal_pointer(&hashing->digests);
    if (error)
        jx_step_end(hashing->step, error);
    else
        run_round(hashing->step, hashing->evaluate, hashing->next);
}

/* Which calls are made may depend on the digests of others, so rounds follow until none is new. */
static void run_round(JxStep *step, void (*evaluate)(JxStep *step), JxCallback next)
{
    static const JxWorkerType type = {make_digests, on_line, on_hashed, hashing_free};
    JxLegState *job = step->sequence->job;
    if (!job->digests)
        job->digests = json_object();
    json_object_set_new(job->digests, NOTING, json_true());
    evaluate(step);
    json_object_del(job->digests, NOTING);
    step->interrupt = NULL;
    if (!lacks_digest(job->digests)) {
        next(step);
        return;
    }
    const JxJobSite *site = job->site;
    Hashing hashing = {
        .step = step,
        .evaluate = evaluate,
        .next = next,
        .files = jx_files_ref(site->files),
        .workspace = g_strdup(site->view.workspace),
        .home = g_strdup(site->view.home),
        .digests = g_steal_pointer(&job->digests),
    };
    step->interrupt = jx_step_stop_worker;
    step->work = step;
    jx_worker_start(&step->worker, &type, g_memdup2(&hashing, sizeof hashing));
}

static void expand(JxStep *step, const JxYaml *node)
{
    JxExprScope scope = jx_step_scope(step);
    json_decref(jx_template_expand(node, &scope, NULL));
}

/* The other keys count only once the condition is known to hold. */
static void evaluate_keys(JxStep *step)
{
    bool is_wanted = jx_step_is_wanted(step, NULL) && !lacks_digest(step->sequence->job->digests);
    for (size_t i = 0; is_wanted && i < step->node->count; i++)
        expand(step, step->node->items[i]);
    g_clear_pointer(&step->env, json_decref);
}

static void decide(void *data)
{
    JxStep *step = data;
    step->running = false;
    jx_step_decide(step);
}

static void on_reclaimed(void *data)
{
    JxStep *step = data;
    if (step->stop)
        jx_step_end(step, NULL);
    else
        run_round(step, evaluate_keys, decide);
}

static bool may_hash_files(const JxYaml *node)
{
    bool found = node && node->text && strcasestr(node->text, "hashFiles");
    for (size_t i = 0; node && !found && i < node->count; i++)
        found = may_hash_files(node->items[i]);
    return found;
}

bool jx_prehash_start(JxStep *step)
{
    if (!may_hash_files(step->node))
        return false;
    step->running = true;
    jx_sandbox_assign_files(jx_step_site(step)->sandbox, JX_OWNED_BY_CALLER, on_reclaimed, step);
    return true;
}

static void evaluate_defaults(JxStep *step)
{
    const JxYaml *declared = step->action->inputs, *with = jx_yaml_get(step->node, "with");
    for (size_t i = 0; i < jx_yaml_length(declared); i++) {
        if (!jx_yaml_get(with, declared->keys[i]->text))
            expand(step, jx_yaml_get(declared->items[i], "default"));
    }
}

bool jx_prehash_defaults(JxStep *step, JxCallback next)
{
    if (!step->action || !may_hash_files(step->action->inputs))
        return false;
    run_round(step, evaluate_defaults, next);
    return true;
}
