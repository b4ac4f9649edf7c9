#include "workflow/steps/prehash.h"

#include <string.h>

char *jx_prehash_get(const char *const *patterns, void *leg_state, GError **error)
{
    const JxLegState *job = leg_state;
    g_autofree char *key = g_strjoinv("\n", (char **)patterns);
    const char *known = json_string_value(json_object_get(job->digests, key));
    if (known)
        return g_strdup(known);
    char *digest = jx_hash_files(&job->site->view, patterns, error);
    json_object_set_new(job->digests, key, json_string(digest));
    return digest;
}

static bool evaluate_all(JxWork *work, void *data, GError **error)
{
    JxStep *step = data;
    step->sequence->job->digests = work->result;
    if (!jx_step_is_wanted(step, NULL))
        return true;
    JxExprScope scope = jx_step_scope(step);
    for (size_t i = 0; i < step->node->count; i++)
        json_decref(jx_template_expand(step->node->items[i], &scope, NULL));
    return true;
}

static void on_evaluated(const json_t *digests, const GError *error, void *data)
{
    JxStep *step = data;
    step->running = false;
    step->interrupt = NULL;
    step->sequence->job->digests = json_deep_copy(digests);
    jx_step_decide(step);
}

static void start_child(void *data)
{
    JxStep *step = data;
    if (step->stop) {
        jx_step_end(step, NULL);
        return;
    }
    step->interrupt = jx_step_stop_child;
    step->work = step;
    jx_child_start(&step->child, evaluate_all, step, &(JxChildEvents){.done = on_evaluated}, step);
}

static bool may_hash_files(const JxYaml *node)
{
    bool found = node->text && strcasestr(node->text, "hashFiles");
    for (size_t i = 0; !found && i < node->count; i++)
        found = may_hash_files(node->items[i]);
    return found;
}

bool jx_prehash_start(JxStep *step)
{
    if (!may_hash_files(step->node))
        return false;
    step->running = true;
    jx_owners_reclaim(&jx_step_site(step)->owners, start_child, step);
    return true;
}
