#include "workflow/run/run.h"

#include "base/text.h"
#include "workflow/builtin/builtin.h"
#include "workflow/builtin/fetch.h"
#include "workflow/run/concurrency_keys.h"
#include "workflow/run/preflight.h"
#include "workflow/run/state.h"
#include "workflow/run/trigger.h"
#include "workflow/run/workflow_front_end.h"

#include <string.h>

JxWorkflowRun *jx_workflow_run_new(const JxWorkflowRunRequest *request)
{
    JxWorkflowRun *run = g_new(JxWorkflowRun, 1);
    *run = (JxWorkflowRun){
        .request = *request,
        .problems = jx_problems_new(),
        .notes = g_ptr_array_new_with_free_func(g_free),
        .masker = jx_masker_new(),
        .vars = json_object(),
        .env = json_object(),
        .in_preflight = true,
        .waiting = g_ptr_array_new(),
    };
    run->files = jx_workflow_files_new(run->problems);
    return run;
}

void jx_workflow_run_free(JxWorkflowRun *run)
{
    g_clear_pointer(&run->root, jx_graph_free);
    jx_concurrency_groups_free(run->groups);
    jx_workflow_files_free(run->files);
    g_clear_pointer(&run->folders, jx_run_folders_unref);
    jx_run_attempt_free(run->attempt);
    jx_project_free(run->project);
    jx_user_config_free(run->config);
    json_decref(run->github);
    json_decref(run->vars);
    json_decref(run->env);
    json_decref(run->given_payload);
    g_strfreev(run->withheld);
    g_free(run->title);
    g_free(run->filtered_out);
    g_ptr_array_unref(run->waiting);
    g_ptr_array_unref(run->notes);
    jx_masker_free(run->masker);
    jx_problems_free(run->problems);
    g_free(run);
}

static void open_stores(JxWorkflowRun *run)
{
    const char *repository = jx_json_string(run->github, "repository");
    const JxProject *project = run->project;
    /* A job gets a secret only if it asks for it, and so never the file that holds them all. */
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)run->request.secret_files);
    if (run->request.out)
        g_strv_builder_add(builder, run->request.out);
    g_auto(GStrv) left_out = g_strv_builder_end(builder);
    run->folders = jx_run_folders_new(&(JxRunFoldersConfig){
        .source = project->root,
        .repository = repository,
        .has_remote = project->has_remote,
        .commit = project->sha[strspn(project->sha, "0")] ? project->sha : "",
        .ref = g_str_equal(project->ref, "refs/heads/HEAD") ? "" : project->ref,
        .overrides = jx_user_config_repositories(run->config),
        .artifacts = jx_run_attempt_artifacts(run->attempt),
        .left_out = (const char *const *)left_out,
    });
    /* Two folders with no remote are two repositories, even if they have one name. */
    g_autofree char *folded = g_ascii_strdown(repository, -1);
    run->groups = jx_concurrency_groups_new(project->has_remote ? folded : project->root);
}

/* Drops the top-level jobs that --job leaves out, so that what they call is not fetched. */
static bool select_top_level(JxWorkflowRun *run, GError **error)
{
    g_auto(GStrv) ids = g_strdupv((char **)run->request.selected);
    for (char **id = ids; *id; id++)
        g_strdelimit(*id, "/", '\0');
    return jx_graph_select(run->root, (const char *const *)ids, error);
}

/* Every job gets the user's folders as they are now, however much later it starts. A folder that no
 * step names is not read. */
static void take_snapshots(JxWorkflowRun *run, const JxNode *node, GHashTable *seen_jobs)
{
    const JxPlannedJob *job = node->data;
    if (job->never_runs)
        return;
    const JxYaml *steps = jx_yaml_get(job->yaml, "steps");
    bool is_new = steps && g_hash_table_add(seen_jobs, (void *)steps);
    for (size_t i = 0; is_new && i < jx_yaml_length(steps); i++) {
        const JxYaml *step = jx_yaml_item(steps, i);
        const char *text = jx_yaml_get_text(step, "uses");
        g_autoptr(JxUses) uses = text ? jx_uses_parse(text, NULL) : NULL;
        const JxBuiltin *builtin = uses ? jx_builtin_find(run->folders, uses) : NULL;
        if (builtin)
            jx_builtin_prepare(builtin, run->folders, jx_yaml_get(step, "with"));
        else if (uses && uses->repository)
            jx_fetch_prepare(run->folders, uses->repository, uses->ref);
    }
    const GPtrArray *children = job->sample_leg ? job->sample_leg->children : node->children;
    for (guint i = 0; children && i < children->len; i++)
        take_snapshots(run, children->pdata[i], seen_jobs);
}

static bool is_refused(const JxWorkflowRun *run)
{
    return jx_problems_count(run->problems, JX_PROBLEM_ERROR) > 0;
}

static bool prepare(JxWorkflowRun *run, GError **error)
{
    const JxWorkflowRunRequest *request = &run->request;
    if (!(run->config = jx_user_config_load(request->platforms, request->repositories, error)) ||
        !(run->project = jx_project_find(request->path, error)))
        return false;
    const JxWorkflowFile *file =
        jx_workflow_files_load(run->files, request->path, run->project->root);
    /* With --job the other jobs keep their artifacts, so it is still their run. */
    bool goes_on = request->resume || *request->selected;
    if (!file || !(run->attempt = jx_run_attempt_new(run->project, request->out, goes_on, error)) ||
        !jx_trigger_run(run, file, error) || !jx_concurrency_keys_check_run(run, error) ||
        !select_top_level(run, error))
        return false;
    open_stores(run);
    if (run->filtered_out)
        return true;

    jx_preflight_expand(run);
    if (is_refused(run) || !jx_graph_select(run->root, request->selected, error))
        return false;
    jx_preflight_check(run);
    if (is_refused(run))
        return false;
    g_autoptr(GHashTable) seen_jobs = g_hash_table_new(NULL, NULL);
    if (!request->dry_run)
        take_snapshots(run, run->root, seen_jobs);
    return true;
}

bool jx_workflow_run_prepare(JxWorkflowRun *run)
{
    g_autoptr(GError) error = NULL;
    bool ready = prepare(run, &error);
    if (error)
        g_ptr_array_add(run->notes, g_strdup(error->message));
    else if (ready && run->request.dry_run)
        g_ptr_array_add(run->notes, g_strdup_printf("the event is %s, on %s of %s",
                                                    jx_json_string(run->github, "event_name"),
                                                    jx_json_string(run->github, "ref"),
                                                    jx_json_string(run->github, "repository")));
    return ready;
}

char *jx_workflow_run_findings(const JxWorkflowRun *run)
{
    g_autofree char *problems = jx_problems_format(run->problems, JX_PROBLEM_ERROR);
    g_autoptr(GString) text = g_string_new(NULL);
    for (char *rest = problems; rest && *rest;)
        g_string_append_printf(text, "jobexec: %s\n", strsep(&rest, "\n"));
    for (guint i = 0; i < run->notes->len; i++) {
        g_autofree char *note = jx_printable(run->notes->pdata[i]);
        g_string_append_printf(text, "jobexec: %s\n", note);
    }
    return jx_masker_apply(run->masker, text->str);
}

JxRunSettings jx_workflow_run_settings(JxWorkflowRun *run)
{
    return (JxRunSettings){run->title, run->root,         run->masker, &jx_workflow_front_end,
                           run,        run->project->root};
}
