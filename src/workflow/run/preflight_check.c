/* Before the run: refuses or warns of what the jobs that may run ask for. */
#include "workflow/run/preflight.h"

#include "base/text.h"
#include "workflow/run/planned_job.h"
#include "workflow/run/runs_on.h"

typedef struct {
    JxWorkflowRun *run;
    const JxFrame *frame;                   /* of the value that is being read */
    json_t *missing_secrets, *missing_vars; /* sets of names, in the order of their first use */
    json_t *refused_labels;                 /* a set too: one -P mends all jobs that share them */
    const JxYaml *announced;                /* the last job whose failure was announced */
    bool told_permissions;
} Check;

static void note_missing(json_t *names, const char *name)
{
    g_autofree char *upper = g_ascii_strup(name, -1);
    json_object_set_new(names, upper, json_true());
}

/* A secret that a call does not pass on is empty by design, whatever the user gives. */
static void note_use(const JxContextUse *use, void *data)
{
    Check *check = data;
    const char *context = use->path[0], *name = use->path[1];
    if (!name)
        return;
    if (g_ascii_strcasecmp(context, "github") == 0 && g_ascii_strcasecmp(name, "token") == 0) {
        context = "secrets";
        name = "GITHUB_TOKEN";
    }
    if (g_ascii_strcasecmp(context, "vars") == 0 && !jx_expr_member(check->run->vars, name))
        note_missing(check->missing_vars, name);
    else if (g_ascii_strcasecmp(context, "secrets") == 0 &&
             !jx_expr_member(check->frame->secrets, name) &&
             (check->frame->has_all_secrets || g_ascii_strcasecmp(name, "GITHUB_TOKEN") == 0))
        note_missing(check->missing_secrets, name);
}

static void refuse_listed(JxProblems *problems, GHashTable *listed, const JxYaml *node)
{
    if (g_hash_table_contains(listed, node))
        jx_problems_error(problems, node,
                          "jobexec does not run `%s`; leave this job out with --job",
                          node->text ? node->text : "this");
    for (size_t i = 0; i < node->count; i++) {
        if (node->keys)
            refuse_listed(problems, listed, node->keys[i]);
        refuse_listed(problems, listed, node->items[i]);
    }
}

/* Keys that mean something only to GitHub's servers. */
static void tell_of_idle_keys(Check *check, const JxYaml *map)
{
    const JxYaml *permissions = jx_yaml_key(map, "permissions");
    const JxYaml *environment = jx_yaml_key(map, "environment");
    if (permissions && !check->told_permissions)
        jx_problems_add(check->run->problems, JX_PROBLEM_WARNING, permissions->at,
                        "`permissions` has no effect in this run: the token is the one given with "
                        "--secret GITHUB_TOKEN, with all of its rights");
    check->told_permissions |= permissions != NULL;
    if (environment)
        jx_problems_add(check->run->problems, JX_PROBLEM_WARNING, environment->at,
                        "`environment` has no effect in this run: no approval is asked for, and "
                        "its secrets and variables come from --secret and --var");
}

static void check_text(Check *check, const JxPlannedJob *job)
{
    JxTemplateCheck uses = {.reference = note_use, .data = check};
    check->frame = job->frame;
    jx_condition_check(jx_yaml_get(job->yaml, "if"), &uses);
    /* A missing variable may be just what keeps it from running. The rest of it does not matter. */
    if (job->never_runs)
        return;
    jx_planned_job_visit_uses(job, &uses);
    refuse_listed(check->run->problems, job->frame->file->unsupported, job->yaml);
    tell_of_idle_keys(check, job->yaml);
}

static void check_workflow(Check *check, const JxFrame *frame)
{
    const JxYaml *root = frame->file->workflow->root;
    check->frame = frame;
    for (size_t i = 0; i < root->count; i++)
        if (root->items[i] != frame->file->workflow->jobs)
            jx_template_check(root->items[i],
                              &(JxTemplateCheck){.reference = note_use, .data = check});
    tell_of_idle_keys(check, root);
}

static void check_runs_on(Check *check, JxPlannedJob *job)
{
    g_auto(JxRunsOn) runs_on = {0};
    g_autoptr(GError) error = NULL;
    if (jx_runs_on_evaluate(job, &runs_on, &error))
        return;
    if (!runs_on.refused) {
        job->expected_error = g_strdup(error->message);
    } else if (!json_object_get(check->refused_labels, runs_on.refused)) {
        json_object_set_new(check->refused_labels, runs_on.refused, json_true());
        jx_problems_take(job->run->problems, g_steal_pointer(&error));
    }
}

/* Its turn may be hours away. The plan of a dry run says it already, and one leg speaks for all. */
static void tell_of_expected_error(Check *check, const JxPlannedJob *job)
{
    if (!job->expected_error || job->run->request.dry_run || job->yaml == check->announced)
        return;
    check->announced = job->yaml;
    g_ptr_array_add(job->run->notes,
                    g_strdup_printf("warning: the job '%s' fails if it is reached: %s",
                                    job->node->id, job->expected_error));
}

static void check_node(Check *check, const JxNode *node)
{
    JxPlannedJob *job = node->data;
    if (job->yaml && !job->leg)
        check_text(check, job);
    if (job->never_runs)
        return;
    if (job->called)
        check_workflow(check, job->called);
    const GPtrArray *children = job->sample_leg ? job->sample_leg->children : node->children;
    for (guint i = 0; children && i < children->len; i++)
        check_node(check, children->pdata[i]);
    if (!children && !job->expected_error)
        check_runs_on(check, job);
    tell_of_expected_error(check, job);
}

static void tell_of_missing(JxWorkflowRun *run, json_t *names, const char *kind, const char *flag,
                            const char *ending)
{
    if (!json_object_size(names))
        return;
    bool one = json_object_size(names) == 1;
    g_autoptr(GString) list = g_string_new(NULL);
    const char *name;
    json_t *unused;
    json_object_foreach(names, name, unused)
        jx_append_item(list, ", ", name);
    g_ptr_array_add(run->notes,
                    g_strdup_printf("warning: the %s%s %s %s used but not given, and so empty; "
                                    "add %s %s%s",
                                    kind, one ? "" : "s", list->str, one ? "is" : "are", flag,
                                    one ? list->str : "NAME", ending));
}

void jx_preflight_check(JxWorkflowRun *run)
{
    json_auto_t *secrets = json_object(), *vars = json_object(), *labels = json_object();
    check_node(
        &(Check){run, .missing_secrets = secrets, .missing_vars = vars, .refused_labels = labels},
        run->root);
    /* A value on the command line would show in `ps` and in the shell's history. */
    tell_of_missing(run, secrets, "secret", "--secret", " with the value in the environment");
    tell_of_missing(run, vars, "variable", "--var", "=VALUE");
}
