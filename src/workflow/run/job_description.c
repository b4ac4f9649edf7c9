#include "workflow/run/job_description.h"

#include "cards/selection.h"
#include "spec/finish.h"
#include "spec/parse.h"
#include "workflow/model/command_line.h"
#include "workflow/run/runs_on.h"

#include <string.h>

/* The cards that the `options` of a container or a service name, where those are known. */
static void describe_cards(GString *text, const JxPlannedJob *job, const JxYaml *container)
{
    const JxYaml *options = jx_yaml_get(container, "options");
    g_auto(JxExprScope) scope = jx_planned_job_scope(job);
    g_autofree char *line =
        jx_planned_job_knows(job, options) ? jx_template_string(options, &scope, NULL) : NULL;
    g_auto(GStrv) words = jx_split_options(line ? line : "");
    g_autoptr(JxSpec) spec = jx_spec_new_lint();
    if (!jx_spec_parse_options(spec, (const char *const *)words, NULL) ||
        !jx_spec_finish(spec, NULL))
        return;
    g_auto(JxSelection) named = {0};
    g_autofree char *cards = spec->accel ? g_strdup(spec->accel)
                             : jx_selection_of_request(spec->request, false, &named)
                                 ? jx_selection_describe(&named)
                                 : NULL;
    if (cards)
        g_string_append_printf(text, "  with %s\n", cards);
}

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
    describe_cards(text, job, jx_yaml_get(job->yaml, "container"));
    const JxYaml *services = jx_yaml_get(job->yaml, "services");
    for (size_t i = 0; jx_yaml_is(services, JX_YAML_MAP) && i < services->count; i++) {
        g_string_append_printf(text, "service %s\n", services->keys[i]->text);
        describe_cards(text, job, services->items[i]);
    }
    if (runs_on.accel)
        g_string_append_printf(text, "cards: %s\n", runs_on.accel);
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

char *jx_describe_job(const JxNode *node, void *unused)
{
    JxPlannedJob *job = node->data;
    if (job->plan->filtered_out)
        return g_strdup("will be skipped: the event does not start the workflow\n");
    if (job->prospect == JX_JOB_NEVER_RUNS && job->follows_skip)
        return g_strdup("will be skipped, as a job before it will be\n");
    if (job->prospect == JX_JOB_NEVER_RUNS)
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
