#include "workflow/run/job_description.h"

#include "base/text.h"
#include "workflow/model/action.h"
#include "workflow/run/planned_job.h"
#include "workflow/run/runs_on.h"

#include <string.h>

static void describe_runs_on(GString *text, const JxPlannedJob *job)
{
    g_auto(JxRunsOn) runs_on = {0};
    jx_runs_on_evaluate(job, &runs_on, NULL);
    if (runs_on.image)
        g_string_append_printf(text, "runs in %s\n", runs_on.image);
    else if (runs_on.kind == JX_RUNS_ON_HOST)
        g_string_append(text, "runs on this machine\n");
    else
        g_string_append(text, "where it runs depends on an earlier job\n");
    const JxYaml *services = jx_yaml_get(job->yaml, "services");
    for (size_t i = 0; jx_yaml_is(services, JX_YAML_MAP) && i < services->count; i++)
        g_string_append_printf(text, "service %s\n", services->keys[i]->text);
}

static void describe_steps(GString *text, const JxYaml *steps)
{
    for (size_t i = 0; i < jx_yaml_length(steps); i++) {
        const JxYaml *step = jx_yaml_item(steps, i);
        const char *label = jx_yaml_get_text(step, "name");
        label = label ? label : jx_yaml_get_text(step, "uses");
        label = label ? label : jx_yaml_get_text(step, "run");
        label = label ? label + strspn(label, " \t\r\n") : "";
        g_string_append_printf(text, "step %zu: %.*s\n", i + 1, (int)strcspn(label, "\r\n"), label);
    }
}

static void describe_call(GString *text, const JxPlannedJob *job, const char *uses)
{
    if (!job->sample_leg) {
        g_string_append_printf(text,
                               "calls %s, which a dry run does not fetch; to see its jobs, add "
                               "--repository %.*s=DIR\n",
                               uses, (int)(strchr(strchr(uses, '/') + 1, '/') - uses), uses);
        return;
    }
    g_string_append_printf(text, "calls %s, with the jobs", uses);
    for (guint i = 0; i < job->sample_leg->children->len; i++)
        g_string_append_printf(text, "%s %s", i ? "," : "",
                               ((JxNode *)job->sample_leg->children->pdata[i])->key);
    g_string_append_c(text, '\n');
}

char *jx_describe_job(const JxNode *node, void *run)
{
    JxPlannedJob *job = node->data;
    if (job->run->filtered_out)
        return g_strdup("will be skipped: the event does not start the workflow\n");
    if (job->never_runs && job->follows_skip)
        return g_strdup("will be skipped, as a job before it will be\n");
    if (job->never_runs)
        return g_strdup("will be skipped: its condition cannot hold in this run\n");
    if (job->expected_error)
        return g_strdup_printf("fails if it is reached: %s\n", job->expected_error);

    GString *text = g_string_new(NULL);
    if (jx_planned_job_is_matrix(job))
        g_string_append(text, "its matrix depends on an earlier job\n");
    const char *uses = jx_yaml_get_text(job->yaml, "uses");
    if (uses) {
        describe_call(text, job, uses);
    } else {
        describe_runs_on(text, job);
        describe_steps(text, jx_yaml_get(job->yaml, "steps"));
    }
    return g_string_free(text, FALSE);
}

/* The manifests of the local actions that its steps name. */
static json_t *local_actions(const JxPlannedJob *job)
{
    json_t *manifests = json_array();
    const JxYaml *steps = jx_yaml_get(job->yaml, "steps");
    for (size_t i = 0; i < jx_yaml_length(steps); i++) {
        const char *uses = jx_yaml_get_text(jx_yaml_item(steps, i), "uses");
        if (!uses || *uses != '.')
            continue;
        g_autofree char *folder = g_build_filename(job->run->project->root, uses, NULL);
        g_autofree char *path = jx_action_file(folder);
        g_autofree char *text =
            path ? jx_read_text(path, jx_workflow_yaml_rules.max_bytes, NULL) : NULL;
        if (text)
            json_array_append_new(manifests, jx_json_text(text));
    }
    return manifests;
}

static bool mentions(const JxYaml *yaml, const char *word)
{
    json_auto_t *value = jx_yaml_to_json(yaml);
    g_autofree char *text = value ? jx_json_dump(value, JSON_COMPACT) : NULL;
    return text && strstr(text, word);
}

/* A job may have left a value that it masked in an artifact or a file, from which a later job
 * prints it. Nothing of the value is stored, so only running the job again brings the mask back. */
static bool has_own_masks(const JxPlannedJob *job, const JxOutcome *earlier)
{
    if (mentions(jx_yaml_get(job->yaml, "container"), "--secret") ||
        mentions(jx_yaml_get(job->yaml, "services"), "--secret"))
        return true;
    const json_t *noted = json_object_get(earlier->notes, "masks");
    return noted ? json_is_true(noted) : mentions(job->yaml, "add-mask");
}

bool jx_keeps_job(const JxNode *node, const JxOutcome *earlier, JxResume *resume, char **why,
                  void *data)
{
    const JxWorkflowRun *run = data;
    if (has_own_masks(node->data, earlier)) {
        *why = g_strdup("it masks values of its own, and those are not stored");
        return false;
    }
    if (!jx_run_attempt_keep_artifacts(run->attempt, json_object_get(earlier->notes, "artifacts"),
                                       earlier->started_ms,
                                       earlier->started_ms + earlier->duration_ms)) {
        *why = g_strdup("an artifact that it uploaded is gone or incomplete");
        return false;
    }
    *why = jx_run_attempt_compare_files(run->attempt, earlier->started_ms);
    return true;
}

/* The variables and secrets that a job reads, so that giving one to a failed job spares the rest.
 */
typedef struct {
    const JxPlannedJob *job;
    json_t *vars;
    json_t *secrets; /* their names alone, since a value could be guessed from a digest */
} Reading;

static void note_reading(const JxContextUse *use, void *data)
{
    const Reading *reading = data;
    bool secret = g_ascii_strcasecmp(use->path[0], "secrets") == 0;
    if (!secret && g_ascii_strcasecmp(use->path[0], "vars") != 0)
        return;
    const char *name;
    json_t *value;
    json_object_foreach(secret ? reading->job->frame->secrets : reading->job->run->vars, name,
                        value) {
        if (!json_string_length(value) ||
            (use->path[1] && g_ascii_strcasecmp(use->path[1], name) != 0))
            continue;
        json_object_set(secret ? reading->secrets : reading->vars, name,
                        secret ? json_true() : value);
    }
}

/* The commit and the working tree are left out: --resume is for going on after a fix. */
char *jx_define_job(const JxNode *node, void *data)
{
    const JxWorkflowRun *run = data;
    const JxPlannedJob *job = node->data;
    const JxWorkflow *workflow = job->frame->file->workflow;
    const JxYaml *env = jx_yaml_get(workflow->root, "env");
    g_auto(JxRunsOn) runs_on = {0};
    jx_runs_on_evaluate(job, &runs_on, NULL);

    Reading reading = {job, json_object(), json_object()};
    const JxTemplateCheck visitor = {.reference = note_reading, .data = &reading};
    jx_template_check(env, &visitor);
    jx_planned_job_visit_uses(job, &visitor);
    json_t *actions = local_actions(job);
    for (size_t i = 0; i < json_array_size(actions); i++)
        if (strstr(json_string_value(json_array_get(actions, i)), "vars"))
            json_object_update(reading.vars, run->vars);

    json_auto_t *definition =
        json_pack("[o, o, o, o, o, s?, O?, o, o, O, s, O?]", jx_yaml_to_json(job->yaml),
                  jx_yaml_to_json(env), jx_yaml_to_json(jx_yaml_get(workflow->root, "defaults")),
                  jx_yaml_to_json(jx_workflow_event_key(workflow, "workflow_call", "outputs")),
                  actions, runs_on.image, job->frame->inputs, reading.vars, reading.secrets,
                  run->env, jx_json_string(run->github, "event_name"), run->given_payload);
    return jx_json_dump(definition, JSON_COMPACT | JSON_SORT_KEYS);
}
