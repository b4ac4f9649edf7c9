#include "workflow/run/preflight.h"

#include "base/text.h"
#include "cards/lease.h"
#include "workflow/builtin/builtin.h"
#include "workflow/builtin/fetch.h"
#include "workflow/run/concurrency_keys.h"
#include "workflow/run/expansion.h"
#include "workflow/run/runs_on.h"
#include "workflow/run/trigger.h"

#include <string.h>

/* Growing the graph as far as it can be known: finds the jobs that can never run, expands matrices,
 * and reads called workflows. */

static void expand_group(const JxNode *group);

static bool may_run(const JxPlannedJob *job)
{
    if (!jx_planned_job_knows_condition(job))
        return !job->follows_skip || jx_condition_calls_status(jx_yaml_get(job->yaml, "if"));
    const JxAncestry possible[] = {{.success = !job->follows_skip},
                                   {.failure = true},
                                   {.cancelled = true},
                                   {.failure = true, .cancelled = true},
                                   {0}};
    for (size_t i = 0; i < G_N_ELEMENTS(possible); i++) {
        bool holds = false;
        if (!jx_planned_job_test_condition(job, possible[i], &holds, NULL) || holds)
            return true;
    }
    return false;
}

/* A dry run stays off the network. */
static bool needs_network(const JxPlannedJob *job, const char *text)
{
    g_autoptr(JxUses) uses = jx_uses_parse(text, NULL);
    if (!job->plan->request.dry_run || !uses || !uses->repository)
        return false;
    const json_t *overrides = jx_user_config_repositories(job->plan->config);
    const char *location = json_string_value(jx_expr_member(overrides, uses->repository));
    return !location || !(g_path_is_absolute(location) || g_str_has_prefix(location, "file:"));
}

static bool read_called(const JxPlannedJob *job)
{
    JxWorkflowPlan *plan = job->plan;
    const JxYaml *uses = jx_yaml_get(job->yaml, "uses");
    if (!uses || needs_network(job, uses->text))
        return true;
    const JxWorkflowFile *file =
        jx_workflow_files_resolve(plan->files, plan->folders, job->call->file, job->yaml);
    if (!file)
        return false;
    int depth = 1;
    for (const JxWorkflowCall *call = job->call; call; call = call->caller, depth++)
        if (call->file == file)
            return jx_problems_error(plan->problems, uses,
                                     "this call makes a cycle: %s leads back here", uses->text);
    return depth <= JX_WORKFLOW_MAX_LEVELS ||
           jx_problems_error(plan->problems, uses, "workflows are nested more than %d deep",
                             JX_WORKFLOW_MAX_LEVELS);
}

/* A mistake in what is written out, or a size past the limits, refuses the run. An expression that
 * fails only fails its job, as on GitHub, since a condition may yet keep the job from getting
 * there. */
static bool evaluate_job(JxPlannedJob *job)
{
    g_autoptr(GError) error = NULL;
    if (jx_expansion_evaluate(job, &error))
        return true;
    bool written_out = jx_planned_job_is_matrix(job) &&
                       !jx_template_is_dynamic(jx_yaml_get(job->yaml, "strategy"));
    if (written_out || g_error_matches(error, JX_ERROR, JX_ERROR_DENIED))
        return jx_problems_take(job->plan->problems, g_steal_pointer(&error));
    job->expected_error = g_strdup(error->message);
    return false;
}

static void expand_job(JxPlannedJob *job)
{
    if (job->prospect != JX_JOB_MAY_RUN) {
        /* For its name, a job that is neither a matrix nor a call. */
        if (!jx_planned_job_is_matrix(job) && !jx_yaml_get(job->yaml, "uses"))
            jx_expansion_evaluate(job, NULL);
        return;
    }
    if (jx_problems_count(job->plan->problems, JX_PROBLEM_ERROR) || !read_called(job) ||
        !evaluate_job(job))
        return;
    if (job->sample_leg || job->node->children)
        expand_group(job->sample_leg ? job->sample_leg : job->node);
}

/* The jobs of a group, each after its needs. */
static GPtrArray *in_order_of_needs(const JxNode *group)
{
    g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);
    GPtrArray *order = g_ptr_array_new();
    for (guint i = 0; i < group->children->len; i++) {
        JxNode *node = group->children->pdata[i];
        if (!node->needs || !node->needs->len)
            g_ptr_array_add(order, node);
    }
    for (guint i = 0; i < order->len; i++) {
        const GPtrArray *dependants = ((JxNode *)order->pdata[i])->dependants;
        for (guint d = 0; dependants && d < dependants->len; d++) {
            JxNode *node = dependants->pdata[d];
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(met, node)) + 1;
            g_hash_table_insert(met, node, GUINT_TO_POINTER(count));
            if (count == node->needs->len)
                g_ptr_array_add(order, node);
        }
    }
    return order;
}

static void expand_group(const JxNode *group)
{
    g_autoptr(GPtrArray) order = in_order_of_needs(group);
    for (guint i = 0; i < order->len; i++) {
        const JxNode *node = order->pdata[i];
        JxPlannedJob *job = node->data;
        if (job->prospect == JX_JOB_MAY_RUN && !job->leg && !may_run(job))
            job->prospect = JX_JOB_NEVER_RUNS;
        if ((job->follows_skip || job->prospect == JX_JOB_NEVER_RUNS) && node->dependants)
            for (guint d = 0; d < node->dependants->len; d++)
                ((JxPlannedJob *)((JxNode *)node->dependants->pdata[d])->data)->follows_skip = true;
        expand_job(job);
    }
}

/* Checking the jobs that may run: their labels, cards, syntax, secrets and variables. */

typedef struct {
    JxWorkflowPlan *plan;
    const JxWorkflowCall *call;             /* of the value that is being read */
    json_t *missing_secrets, *missing_vars; /* sets of names, in the order of their first use */
    json_t *refused_labels;                 /* a set too: one -P mends all jobs that share them */
    json_t *checked_cards;                  /* a set of the values of -A */
    const JxYaml *announced;                /* the last job whose failure was announced */
    bool told_permissions, told_environment;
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
    if (g_ascii_strcasecmp(context, "vars") == 0 && !jx_expr_member(check->plan->vars, name))
        note_missing(check->missing_vars, name);
    else if (g_ascii_strcasecmp(context, "secrets") == 0 &&
             !jx_expr_member(check->call->secrets, name) &&
             (check->call->has_all_secrets || g_ascii_strcasecmp(name, "GITHUB_TOKEN") == 0))
        note_missing(check->missing_secrets, name);
}

static void refuse_listed(JxProblems *problems, GHashTable *listed, const JxYaml *node)
{
    if (g_hash_table_contains(listed, node))
        jx_problems_error(problems, node,
                          "jobexec does not run `%s`; leave this job out with --skip or --job",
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
    bool has_token = *jx_json_string(check->plan->github, "token");
    if (permissions && has_token && !check->told_permissions)
        jx_problems_add(check->plan->problems, JX_PROBLEM_WARNING, permissions->at,
                        "`permissions` has no effect in this run: the token is the one given with "
                        "--secret GITHUB_TOKEN, with all of its rights");
    check->told_permissions |= permissions != NULL;
    if (environment && !check->told_environment)
        jx_problems_add(check->plan->problems, JX_PROBLEM_WARNING, environment->at,
                        "`environment` has no effect in this run: no approval is asked for, and "
                        "its secrets and variables come from --secret and --var");
    check->told_environment |= environment != NULL;
}

static void check_text(Check *check, const JxPlannedJob *job)
{
    JxTemplateCheck uses = {.reference = note_use, .data = check};
    check->call = job->call;
    jx_condition_check(jx_yaml_get(job->yaml, "if"), &uses);
    /* A missing variable may be just what keeps it from running. The rest of it does not matter. */
    if (job->prospect != JX_JOB_MAY_RUN)
        return;
    jx_planned_job_visit_uses(job, &uses);
    refuse_listed(check->plan->problems, job->call->file->unsupported, job->yaml);
    tell_of_idle_keys(check, job->yaml);
}

static void check_workflow(Check *check, const JxWorkflowCall *call)
{
    const JxYaml *root = call->file->workflow->root;
    check->call = call;
    for (size_t i = 0; i < root->count; i++)
        if (root->items[i] != call->file->workflow->jobs)
            jx_template_check(root->items[i],
                              &(JxTemplateCheck){.reference = note_use, .data = check});
    tell_of_idle_keys(check, root);
}

/* A dry run may be made on another machine than the run. */
static void check_cards(Check *check, const JxPlannedJob *job, const JxRunsOn *runs_on)
{
    const char *accel = runs_on->accel;
    bool is_here = runs_on->kind == JX_RUNS_ON_HOST || !check->plan->request.cluster_options;
    if (!accel || json_object_get(check->checked_cards, accel))
        return;
    json_object_set_new(check->checked_cards, accel, json_true());
    g_autoptr(GError) error = NULL;
    if (is_here && !check->plan->request.dry_run &&
        !jx_lease_check(&(JxCardRequest){.accel = accel}, &error))
        jx_problems_error(check->plan->problems, jx_yaml_get(job->yaml, "runs-on"),
                          "-A gives this job %s: %s", accel, error->message);
}

static void check_runs_on(Check *check, JxPlannedJob *job)
{
    g_auto(JxRunsOn) runs_on = {0};
    g_autoptr(GError) error = NULL;
    if (jx_runs_on_evaluate(job, &runs_on, &error)) {
        check_cards(check, job, &runs_on);
        return;
    }
    if (!runs_on.refused) {
        job->expected_error = g_strdup(error->message);
    } else if (!json_object_get(check->refused_labels, runs_on.refused)) {
        json_object_set_new(check->refused_labels, runs_on.refused, json_true());
        jx_problems_take(job->plan->problems, g_steal_pointer(&error));
    }
}

/* Its turn may be hours away. The plan of a dry run says it already, and one leg speaks for all. */
static void tell_of_expected_error(Check *check, const JxPlannedJob *job)
{
    if (!job->expected_error || job->plan->request.dry_run || job->yaml == check->announced)
        return;
    check->announced = job->yaml;
    g_ptr_array_add(job->plan->notes,
                    g_strdup_printf("warning: the job '%s' fails if it is reached: %s",
                                    job->node->id, job->expected_error));
}

static void check_node(Check *check, const JxNode *node)
{
    JxPlannedJob *job = node->data;
    if (job->yaml && !job->leg && job->prospect != JX_JOB_IS_LEFT_OUT)
        check_text(check, job);
    if (job->prospect != JX_JOB_MAY_RUN)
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

static void tell_of_missing(JxWorkflowPlan *plan, json_t *names, const char *kind, const char *flag,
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
    g_ptr_array_add(plan->notes,
                    g_strdup_printf("warning: the %s%s %s %s used but not given, and so empty; "
                                    "add %s %s%s",
                                    kind, one ? "" : "s", list->str, one ? "is" : "are", flag,
                                    one ? list->str : "NAME", ending));
}

static void check_jobs(JxWorkflowPlan *plan)
{
    json_auto_t *secrets = json_object(), *vars = json_object(), *labels = json_object();
    json_auto_t *cards = json_object();
    check_node(&(Check){plan, .missing_secrets = secrets, .missing_vars = vars,
                        .refused_labels = labels, .checked_cards = cards},
               plan->root);
    if (*plan->request.accelerators && !json_object_size(cards))
        g_ptr_array_add(plan->notes,
                        g_strdup("warning: no job is known to have a label that -A names"));
    /* A value on the command line would show in `ps` and in the shell's history. */
    tell_of_missing(plan, secrets, "secret", "--secret", " with the value in the environment");
    tell_of_missing(plan, vars, "variable", "--var", "=VALUE");
}

/* The whole of it */

static void open_stores(JxWorkflowPlan *plan)
{
    const char *repository = jx_json_string(plan->github, "repository");
    const JxProject *project = plan->project;
    /* A job gets a secret only if it asks for it, and so never the file that holds them all. */
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)plan->request.secret_files);
    if (plan->request.out)
        g_strv_builder_add(builder, plan->request.out);
    g_auto(GStrv) left_out = g_strv_builder_end(builder);
    plan->folders = jx_run_folders_new(&(JxRunFoldersConfig){
        .source = project->root,
        .repository = repository,
        .has_remote = project->has_remote,
        .commit = project->sha[strspn(project->sha, "0")] ? project->sha : "",
        .ref = g_str_equal(project->ref, "refs/heads/HEAD") ? "" : project->ref,
        .overrides = jx_user_config_repositories(plan->config),
        .artifacts = jx_run_attempt_artifacts(plan->attempt),
        .left_out = (const char *const *)left_out,
    });
    /* Two folders with no remote are two repositories, even if they have one name. */
    g_autofree char *folded = g_ascii_strdown(repository, -1);
    plan->groups = jx_concurrency_groups_new(project->has_remote ? folded : project->root);
}

/* Drops the top-level jobs that --job leaves out, so that what they call is not fetched. */
static bool select_top_level(JxWorkflowPlan *plan, GError **error)
{
    g_auto(GStrv) ids = g_strdupv((char **)plan->request.selected);
    for (char **id = ids; *id; id++)
        g_strdelimit(*id, "/", '\0');
    return jx_graph_select(plan->root, (const char *const *)ids, error);
}

/* Every job gets the user's folders as they are now, however much later it starts. A folder that no
 * step names is not read. */
static void take_snapshots(JxWorkflowPlan *plan, const JxNode *node, GHashTable *seen_jobs)
{
    const JxPlannedJob *job = node->data;
    if (job->prospect != JX_JOB_MAY_RUN)
        return;
    const JxYaml *steps = jx_yaml_get(job->yaml, "steps");
    bool is_new = steps && g_hash_table_add(seen_jobs, (void *)steps);
    for (size_t i = 0; is_new && i < jx_yaml_length(steps); i++) {
        const JxYaml *step = jx_yaml_item(steps, i);
        const char *text = jx_yaml_get_text(step, "uses");
        g_autoptr(JxUses) uses = text ? jx_uses_parse(text, NULL) : NULL;
        const JxBuiltin *builtin = uses ? jx_builtin_find(plan->folders, uses) : NULL;
        if (builtin)
            jx_builtin_prepare(builtin, plan->folders, jx_yaml_get(step, "with"));
        else if (uses && uses->kind == JX_USES_SELF && !job->call->file->origin)
            jx_run_folders_snapshot(plan->folders, plan->project->root, JX_SNAPSHOT_FOR_CHECKOUT,
                                    NULL);
        else if (uses && uses->repository)
            jx_fetch_prepare(plan->folders, uses->repository, uses->ref);
    }
    const GPtrArray *children = job->sample_leg ? job->sample_leg->children : node->children;
    for (guint i = 0; children && i < children->len; i++)
        take_snapshots(plan, children->pdata[i], seen_jobs);
}

static bool is_refused(const JxWorkflowPlan *plan)
{
    return jx_problems_count(plan->problems, JX_PROBLEM_ERROR) > 0;
}

static bool check_skipped(JxWorkflowPlan *plan, bool nested, GError **error)
{
    for (const char *const *id = plan->request.skipped; *id; id++) {
        if (nested == !!strchr(*id, '/') && !jx_graph_find(plan->root, *id, error)) {
            g_prefix_error(error, "--skip: ");
            return false;
        }
    }
    return true;
}

bool jx_preflight(JxWorkflowPlan *plan, GError **error)
{
    const JxWorkflowRunRequest *request = &plan->request;
    /* The secrets come first, so that they are masked in an error about any other argument. */
    if (!jx_trigger_read_values(plan, error) ||
        !(plan->config = jx_user_config_load(request->platforms, request->accelerators,
                                             request->repositories, error)) ||
        !(plan->project = jx_project_find(request->path, error)))
        return false;
    const JxWorkflowFile *file =
        jx_workflow_files_load(plan->files, request->path, plan->project->root);
    /* With --job the other jobs keep their artifacts, so it is still their run. */
    bool goes_on = request->resume || *request->selected;
    if (!file ||
        !(plan->attempt = jx_run_attempt_new(plan->project, request->out, goes_on, error)) ||
        !jx_trigger_run(plan, file, error) || !jx_concurrency_keys_check_run(plan, error) ||
        !check_skipped(plan, false, error) || !select_top_level(plan, error))
        return false;
    open_stores(plan);
    if (plan->filtered_out)
        return true;

    expand_group(plan->root);
    if (is_refused(plan) || !check_skipped(plan, true, error) ||
        !jx_graph_select(plan->root, request->selected, error))
        return false;
    check_jobs(plan);
    if (is_refused(plan))
        return false;
    g_autoptr(GHashTable) seen_jobs = g_hash_table_new(NULL, NULL);
    if (!request->dry_run)
        take_snapshots(plan, plan->root, seen_jobs);
    return true;
}
