#include "workflow/run/workflow_run.h"

#include "base/text.h"
#include "workflow/builtin/artifact_store.h"
#include "workflow/run/concurrency_keys.h"
#include "workflow/run/expansion.h"
#include "workflow/run/job_description.h"
#include "workflow/run/job_resume.h"
#include "workflow/run/preflight.h"
#include "workflow/run/runs_on.h"
#include "workflow/steps/job_lifecycle.h"

#include <signal.h>

enum {
    HOST_JOBS = 1, /* as on one runner */
    CONTAINER_JOBS = 16,
};

struct JxWorkflowRun {
    JxWorkflowPlan *plan;
    JxRunner *runner;
    JxWorkflowSettings settings;
    GPtrArray *waiting; /* of JobTask: those that wait for a concurrency group */
    unsigned started_count;
    JxRecord *record; /* of the artifacts' scratch folder, or NULL */
};

/* One job */

/* The runner's task for one job. The job waits for its concurrency groups, and then runs. Four
 * objects stand for a job, each made from the one before:
 *
 *   JxPlannedJob    its node in the run's graph, whether or not it ever starts
 *   JobTask         from when the runner starts it until it has a result
 *   JxJobLifecycle  takes it through its stages, from its folder to its clean-up
 *   JxRunningJob    what its steps and containers share meanwhile */
typedef struct {
    JxWorkflowRun *run;
    JxPlannedJob *job;
    JxTask *task;
    JxJobLifecycle *lifecycle;
    char *uploader;  /* see JX_UPLOADER_KEY; NULL without --out */
    JxWorker *notes; /* after a success: until its notes are complete */
    bool paused;
} JobTask;

static void finish(JobTask *self, const JxTaskEnd *end)
{
    g_ptr_array_remove(self->run->waiting, self);
    jx_concurrency_keys_leave(self->job);
    jx_task_finish(self->task, end);
    g_free(self->uploader);
    g_free(self);
}

static void finish_unrun(JobTask *self, JxResult result, const char *reason)
{
    finish(self, &(JxTaskEnd){result, reason, .exit_code = -1});
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    jx_task_output(((JobTask *)data)->task, stream, bytes, length);
}

static void on_notice(const char *text, void *data)
{
    jx_task_notice(((JobTask *)data)->task, text);
}

static void on_status(const char *text, void *data)
{
    jx_task_status(((JobTask *)data)->task, text);
}

/* A job that waits for cards keeps its place. If it gave that up, it would later hold the cards
 * while it queued, perhaps behind a host job whose `docker run` waits for them. */
static void on_phase(JxPhase phase, void *data)
{
    if (phase == JX_PHASE_RUNNING)
        jx_task_running(((JobTask *)data)->task);
    if (phase == JX_PHASE_WAITING || phase == JX_PHASE_PULLING)
        on_status(phase == JX_PHASE_WAITING ? "waiting for cards or a port" : "pulling an image",
                  data);
}

static void on_devices(const char *const *names, void *data)
{
    jx_task_devices(((JobTask *)data)->task, names);
}

static void on_image(const char *name, const char *id, void *data)
{
    jx_task_image(((JobTask *)data)->task, name, id);
}

static void on_terminal(bool taken, void *data)
{
    jx_runner_lend_terminal(((JobTask *)data)->run->runner, taken);
}

static void on_noted(const JxTaskEnd *end, void *self)
{
    finish(self, end);
}

static void on_job_done(const JxWorkflowJobResult *result, void *data)
{
    static const JxResult results[] = {[JX_STATUS_SUCCESS] = JX_RESULT_SUCCESS,
                                       [JX_STATUS_FAILURE] = JX_RESULT_FAILURE,
                                       [JX_STATUS_CANCELLED] = JX_RESULT_CANCELLED};
    /* As on GitHub, a job's time-out cancels it. Of any other cancel, the job knows no cause. */
    bool from_outside = result->status == JX_STATUS_CANCELLED && !result->timed_out;
    const char *reason = result->reason ? result->reason : "its steps passed";
    json_auto_t *notes =
        json_pack("{sb sO}", "masks", result->has_own_masks, "containers", result->container_notes);
    JxTaskEnd end = {
        .result = result->timed_out ? JX_RESULT_CANCELLED : results[result->status],
        .reason = from_outside ? NULL : reason,
        .exit_code = from_outside ? -1 : result->exit_code,
        .attempts = 1,
        .timed_out = result->timed_out,
        .outputs = result->outputs,
        .summary = result->summary,
        .notes = notes,
    };
    JobTask *self = data;
    self->lifecycle = NULL;
    if (self->uploader && end.result == JX_RESULT_SUCCESS)
        jx_note_artifacts(&self->notes, &end, jx_run_attempt_artifacts(self->job->plan->attempt),
                          self->uploader, on_noted, self);
    else
        finish(self, &end);
}

static void run_job(void *data)
{
    static const JxWorkflowJobEvents events = {
        .observer = {on_output, on_notice, on_phase, on_devices},
        .image = on_image,
        .step = on_status,
        .terminal = on_terminal,
        .done = on_job_done,
    };
    JobTask *self = data;
    const JxPlannedJob *job = self->job;
    /* This has succeeded when the job was prepared. */
    g_auto(JxRunsOn) runs_on = {0};
    jx_runs_on_evaluate(job, &runs_on, NULL);
    g_auto(JxExprScope) scope = jx_planned_job_scope(job);
    json_t *context = jx_workflow_file_context(job->call->file, job->plan->github);
    jx_json_set(context, "check_run_id", json_integer(++self->run->started_count));
    jx_json_set(scope.contexts, "job", context);
    json_auto_t *for_builtins = NULL;
    if (job->plan->request.out) {
        self->uploader = jx_random_hex(16);
        for_builtins = json_pack("{ss ss}", JX_UPLOADER_KEY, self->uploader, JX_KEPT_KEY,
                                 jx_run_attempt_kept_artifacts(job->plan->attempt));
    }
    g_autofree char *title = jx_masker_apply(job->plan->masker, job->node->name);
    JxWorkflowJobRequest request = {
        .workflow = job->call->file->workflow->root,
        .job = job->yaml,
        .id = jx_node_declared(job->node)->key,
        .title = title,
        .origin = job->call->file->origin,
        .contexts = scope.contexts,
        .for_builtins = for_builtins,
        .accel = runs_on.accel,
        .image = runs_on.kind == JX_RUNS_ON_MAPPED_IMAGE ? runs_on.image : NULL,
        .refusal = runs_on.kind == JX_RUNS_ON_CONTAINER ? "its `container` names no image" : NULL,
    };
    self->lifecycle = jx_job_lifecycle_start(&self->run->settings, &request, &events, self);
    if (self->paused)
        jx_job_lifecycle_pause(self->lifecycle, true);
}

/* Takes the job as far through its concurrency groups as it can get. False if it has ended. */
static bool admit(JobTask *self)
{
    GPtrArray *waiting = self->run->waiting;
    bool has_waited = g_ptr_array_find(waiting, self, NULL);
    const JxMember *blocking = NULL;
    g_autoptr(GError) error = NULL;
    if (!jx_concurrency_keys_join(self->job, &blocking, &error)) {
        finish_unrun(self, JX_RESULT_FAILURE, error->message);
        return false;
    }
    if (blocking && jx_member_state(blocking) == JX_MEMBER_DROPPED) {
        g_autofree char *reason = g_strdup(jx_member_reason(blocking));
        finish_unrun(self, JX_RESULT_CANCELLED, reason);
        return false;
    }
    if (blocking && !has_waited) {
        g_ptr_array_add(waiting, self);
        jx_task_notice(self->task, jx_member_reason(blocking));
        jx_task_status(self->task, "waiting for its concurrency group");
        jx_task_release_place(self->task, false);
    } else if (!blocking && has_waited) {
        g_ptr_array_remove(waiting, self);
        jx_task_request_place(self->task);
    } else if (!blocking) {
        run_job(self);
    }
    return true;
}

static void on_images_identified(void *runner)
{
    jx_runner_begin(runner);
}

static void begin_run(const JxWorkflowRun *run)
{
    if (run->plan->request.resume)
        jx_targets_identify_images(run->settings.targets,
                                   jx_list_earlier_images(jx_runner_resume(run->runner)),
                                   on_images_identified, run->runner);
    else
        jx_runner_begin(run->runner);
}

static void admit_run(JxWorkflowRun *run)
{
    const JxMember *blocking = NULL;
    g_autoptr(GError) error = NULL;
    if (!jx_concurrency_keys_join(run->plan->root->data, &blocking, &error))
        jx_runner_cancel(run->runner, 0, error->message);
    else if (blocking && jx_member_state(blocking) == JX_MEMBER_WAITING)
        jx_runner_notice(run->runner, jx_member_reason(blocking));
    else if (blocking)
        jx_runner_cancel(run->runner, 0, jx_member_reason(blocking));
    else
        begin_run(run);
}

static void on_member_changed(JxMember *member, void *owner, void *data)
{
    JxWorkflowRun *run = data;
    JxNode *node = ((JxPlannedJob *)owner)->node;
    bool is_revoked = jx_member_state(member) == JX_MEMBER_REVOKED;
    if (node == run->plan->root) {
        if (is_revoked)
            jx_runner_cancel(run->runner, 0, jx_member_reason(member));
        else
            admit_run(run);
        return;
    }
    if (is_revoked)
        jx_runner_cancel_node(run->runner, node, jx_member_reason(member));
    g_autoptr(GPtrArray) waiting = g_ptr_array_copy(run->waiting, NULL, NULL);
    for (guint i = 0; i < waiting->len; i++)
        admit(waiting->pdata[i]);
}

static void *start_job(JxTask *task, JxNode *node, void *data)
{
    JobTask *self = g_new(JobTask, 1);
    *self = (JobTask){data, node->data, task};
    return admit(self) ? self : NULL;
}

static void stop_job(void *data, int signal)
{
    JobTask *self = data;
    /* A job whose steps have passed is left to succeed, unless the run is being ended by force. */
    if (self->notes && signal != SIGKILL)
        return;
    jx_worker_cancel(&self->notes);
    if (!self->lifecycle)
        finish_unrun(self, JX_RESULT_CANCELLED, NULL);
    else if (signal == SIGKILL)
        jx_job_lifecycle_force(self->lifecycle);
    else
        jx_job_lifecycle_cancel(self->lifecycle);
}

static void pause_job(void *data, bool paused)
{
    JobTask *self = data;
    self->paused = paused;
    if (self->lifecycle)
        jx_job_lifecycle_pause(self->lifecycle, paused);
}

/* The graph */

static bool test_condition(JxNode *node, JxAncestry ancestry, bool *holds, void *data,
                           GError **error)
{
    const JxPlannedJob *job = node->data;
    /* A dry run asks too, and knows no job's outputs. */
    *holds = true;
    return !jx_planned_job_knows_condition(job) ||
           jx_planned_job_test_condition(job, ancestry, holds, error);
}

static bool prepare_node(JxNode *node, void *data, GError **error)
{
    const JxWorkflowRun *run = data;
    if (!jx_expansion_evaluate(node->data, error))
        return false;
    if (node->children)
        return true;
    g_auto(JxRunsOn) runs_on = {0};
    if (!jx_runs_on_evaluate(node->data, &runs_on, error))
        return false;
    if (!run->plan->request.limit_given)
        node->quota = runs_on.kind == JX_RUNS_ON_HOST
                          ? jx_runner_quota(run->runner, "host", HOST_JOBS)
                          : jx_runner_quota(run->runner, "containers", CONTAINER_JOBS);
    return true;
}

static bool finish_group(JxNode *group, void *data, GError **error)
{
    JxPlannedJob *job = group->data;
    if (jx_planned_job_is_matrix(job))
        return true;
    jx_concurrency_keys_leave(job);
    return jx_expansion_collect_outputs(job, error);
}

/* The run */

static void on_target_notice(const char *text, void *runner)
{
    jx_runner_notice(runner, text);
}

static void open_run(JxRunner *runner, void *data)
{
    JxWorkflowRun *run = data;
    JxWorkflowPlan *plan = run->plan;
    const JxWorkflowRunRequest *request = &plan->request;
    const char *debug = jx_json_string(plan->secrets, JX_DEBUG_SWITCH);
    run->runner = runner;
    run->settings = (JxWorkflowSettings){
        .targets = request->targets,
        .stop_timeout_ms = request->stop_timeout_ms,
        .cancel_limit_ms = JX_CANCEL_LIMIT_MS,
        .masker = plan->masker,
        .folders = plan->folders,
        .env = plan->env,
        .withheld = (const char *const *)plan->withheld,
        .card_options = request->card_options,
        .cluster_options = request->cluster_options,
        .program = request->program,
        .open_files = request->open_files,
        .docker_socket = request->docker_socket,
        .shell_on_failure = request->shell_on_failure,
        .debug = !g_strcmp0(debug ? debug : jx_json_string(plan->vars, JX_DEBUG_SWITCH), "true"),
    };
    request->targets->notice = on_target_notice;
    request->targets->notice_data = runner;
    jx_concurrency_groups_watch(plan->groups, on_member_changed, run);
    plan->in_preflight = false;
    if (request->out) {
        g_autofree char *text = jx_run_attempt_describe(plan->attempt);
        jx_runner_add_file(runner, JX_RUN_ATTEMPT_FILE, text);
    } else {
        run->record = jx_record_new(request->targets->records);
        jx_record_folder(run->record, 0, jx_run_attempt_scratch(plan->attempt));
    }
    if (plan->filtered_out)
        jx_runner_skip(runner, plan->filtered_out);
    else
        admit_run(run);
}

static void on_run_undone(void *data)
{
    JxWorkflowRun *run = data;
    jx_record_close(g_steal_pointer(&run->record));
    jx_runner_closed(run->runner);
}

static void on_attempt_closed(bool has_artifacts, const GError *error, void *data)
{
    JxWorkflowRun *run = data;
    if (error) {
        g_autofree char *text =
            g_strconcat("warning: earlier artifacts remain: ", error->message, NULL);
        jx_runner_notice(run->runner, text);
    }
    if (has_artifacts) {
        const char *folder = jx_run_attempt_artifacts(run->plan->attempt);
        g_autofree char *text = run->plan->request.out
                                    ? g_strconcat("the artifacts are in ", folder, NULL)
                                    : g_strdup("the artifacts go with the run; --out keeps them");
        jx_runner_notice(run->runner, text);
    }
    JxUndo undo = {.kinds = JX_ALL_KINDS, .done = on_run_undone};
    if (run->record)
        jx_undo(run->settings.targets, run->record, &undo, run);
    else
        on_run_undone(run);
}

static void on_targets_drained(void *data)
{
    JxWorkflowRun *run = data;
    /* A workflow that the event does not start replaces nothing. */
    bool tidy = jx_runner_may_tidy(run->runner) && !run->plan->filtered_out;
    jx_run_attempt_close(run->plan->attempt, tidy, on_attempt_closed, run);
}

static void close_run(JxRunner *runner, void *data)
{
    JxWorkflowRun *run = data;
    jx_concurrency_keys_leave(run->plan->root->data);
    jx_targets_drain(run->settings.targets, on_targets_drained, run);
}

JxWorkflowRun *jx_workflow_run_new(const JxWorkflowRunRequest *request)
{
    JxWorkflowRun *run = g_new(JxWorkflowRun, 1);
    *run = (JxWorkflowRun){jx_workflow_plan_new(request), .waiting = g_ptr_array_new()};
    return run;
}

void jx_workflow_run_free(JxWorkflowRun *run)
{
    jx_workflow_plan_free(run->plan);
    g_ptr_array_unref(run->waiting);
    g_free(run);
}

bool jx_workflow_run_prepare(JxWorkflowRun *run)
{
    JxWorkflowPlan *plan = run->plan;
    g_autoptr(GError) error = NULL;
    bool ready = jx_preflight(plan, &error);
    if (error)
        g_ptr_array_add(plan->notes, g_strdup(error->message));
    else if (ready && plan->request.dry_run)
        g_ptr_array_add(plan->notes, g_strdup_printf("the event is %s, on %s of %s",
                                                     jx_json_string(plan->github, "event_name"),
                                                     jx_json_string(plan->github, "ref"),
                                                     jx_json_string(plan->github, "repository")));
    return ready;
}

char *jx_workflow_run_findings(const JxWorkflowRun *run)
{
    JxWorkflowPlan *plan = run->plan;
    g_autofree char *problems = jx_problems_format(plan->problems, JX_PROBLEM_ERROR);
    g_autoptr(GString) text = g_string_new(NULL);
    for (char *rest = problems; rest && *rest;)
        g_string_append_printf(text, "jobexec: %s\n", strsep(&rest, "\n"));
    for (guint i = 0; i < plan->notes->len; i++) {
        g_autofree char *note = jx_printable(plan->notes->pdata[i]);
        g_string_append_printf(text, "jobexec: %s\n", note);
    }
    return jx_masker_apply(plan->masker, text->str);
}

JxRunSettings jx_workflow_run_settings(JxWorkflowRun *run)
{
    static const JxFrontEnd front_end = {
        .rules = {test_condition, prepare_node, finish_group},
        .definition = jx_define_job,
        .describe = jx_describe_job,
        .keeps = jx_keeps_job,
        .open = open_run,
        .start = start_job,
        .stop = stop_job,
        .pause = pause_job,
        .proceed = run_job,
        .close = close_run,
    };
    return (JxRunSettings){
        run->plan->title,        run->plan->root, run->plan->masker, &front_end, run,
        run->plan->project->root};
}
