/* A workflow job's life, from top to bottom:
 *
 *   LOADING            makes its folder, evaluates its keys, and fetches its actions
 *   RESERVING_PORTS    waits until no other job has the fixed ports that it publishes
 *   LEASING            waits for the cards of -A, which all of its sandboxes then share
 *   STARTING_SERVICES  until all are healthy
 *   OPENING            the sandbox for its steps, on this machine or in a container
 *   RUNNING            the pre, main and post stages of its steps, and then its outputs
 *   CLOSING            the sandbox, the services, what the steps have started, and the lease
 *
 * A failure or a cancel before RUNNING leads straight to CLOSING. Only a service's failure is like
 * that of a step, as on GitHub: always() and failure() steps still run. */
#include "workflow/steps/job_lifecycle.h"

#include "base/units.h"
#include "sandbox/scope.h"
#include "workflow/steps/action_loader.h"
#include "workflow/steps/container_spec.h"
#include "workflow/steps/job_keys.h"
#include "workflow/steps/node_action.h"
#include "workflow/steps/sequence.h"
#include "workflow/steps/services.h"

#include <signal.h>
#include <string.h>

enum {
    DEFAULT_LIMIT_MS = 360 * 60 * 1000,
    PORT_POLL_MS = 200,
};

typedef enum {
    LOADING,
    RESERVING_PORTS,
    LEASING,
    STARTING_SERVICES,
    OPENING,
    RUNNING,
    CLOSING,
} State;

struct JxJobLifecycle {
    JxSandboxOwner owner;
    JxRunningJob *job;
    JxJobKeys keys;
    JxSequence *steps;

    State state;
    JxSource *next;
    JxActionLoader *loader;
    JxSpec *spec; /* of its container; NULL for this machine */
    JxPathMap *pod_folders;
    JxServices *services;
    JxPorts *ports;
    JxSpec *lease_spec;
    JxSandbox *lease_holder;

    JxStop stop;
    JxSource *stopping, *cancel_limit;
    bool timed_out;
    JxFailure failure; /* the job's own, apart from its steps' */
    json_t *outputs;
};

static void reserve_ports(void *data);
static void lease_cards(JxJobLifecycle *self);
static void open_sandbox(const GError *service_error, void *data);
static void run_steps(JxJobLifecycle *self);
static void close_job(JxJobLifecycle *self, const GError *error);
static void on_timeout(void *data);

static char *mask(const JxJobLifecycle *self, const char *text)
{
    return jx_masker_apply(self->job->settings->masker, text);
}

static void record_error(JxJobLifecycle *self, const GError *error, int exit_code)
{
    jx_job_log_line(self->job->log, "Error: %s", error->message);
    jx_failure_record(&self->failure, exit_code, error->message);
}

/* LOADING */

static bool may_need_node(const JxSequence *sequence)
{
    for (unsigned i = 0; i < sequence->steps->len; i++) {
        const JxStep *step = sequence->steps->pdata[i];
        if (step->uses && !step->builtin && step->uses->kind != JX_USES_IMAGE)
            return true;
    }
    return false;
}

static bool prepare_sandbox(JxJobLifecycle *self, GError **error)
{
    JxRunningJob *job = self->job;
    /* The `docker` link of a host step takes --accel-all from there. */
    for (const char *const *option = job->settings->card_options; *option; option++) {
        if (!self->keys.container && g_str_has_prefix(*option, "--accel-all="))
            jx_json_set(job->sandbox_variables, "JOBEXEC_ACCEL_ALL",
                        json_string(strchr(*option, '=') + 1));
    }
    if (!self->keys.container)
        return jx_work_folder_link_docker(job->folder, job->settings->program, error) &&
               jx_hand_down_scope(job->record, job->sandbox_variables, error);
    if (may_need_node(self->steps) && !jx_node_folder(&job->node_folder, error))
        return false;
    self->spec = jx_job_container_spec(job, self->keys.container, error);
    g_prefix_error(error, "container: ");
    return self->spec != NULL;
}

static void on_loaded(const GError *load_error, void *data)
{
    JxJobLifecycle *self = data;
    self->loader = NULL;
    g_autoptr(GError) error = NULL;
    if (load_error || !prepare_sandbox(self, &error))
        close_job(self, load_error ? load_error : error);
    else
        reserve_ports(self);
}

static void begin(void *data)
{
    JxJobLifecycle *self = data;
    g_autoptr(GError) error = NULL;
    if (!jx_job_keys_evaluate(&self->keys, &self->services, &error)) {
        close_job(self, error);
        return;
    }
    jx_running_job_set_phase(self->job, JX_PHASE_PREPARING);
    self->loader = jx_load_actions(self->steps, on_loaded, self);
}

JxJobLifecycle *jx_job_lifecycle_start(JxWorkflowSettings *settings,
                                       const JxWorkflowJobRequest *request,
                                       const JxWorkflowJobEvents *events, void *data)
{
    JxJobLifecycle *self = g_new(JxJobLifecycle, 1);
    JxRunningJob *job = jx_running_job_new(settings, events, data);
    job->title = g_strdup(request->title);
    job->origin = request->origin;
    job->accel = request->accel;
    job->for_builtins = json_incref(request->for_builtins);
    job->timeout = (JxTimeLimit){DEFAULT_LIMIT_MS, on_timeout, self};
    job->secrets = json_incref(json_object_get(request->contexts, "secrets"));
    job->context = json_pack("{ss}", "status", "success");
    json_object_update(job->context, json_object_get(request->contexts, "job"));
    JxSequence *steps =
        jx_sequence_new(job, NULL, jx_yaml_get(request->job, "steps"), request->contexts);
    *self = (JxJobLifecycle){
        .owner = {job},
        .job = job,
        .keys = {steps, request->workflow, request->job, g_strdup(request->image),
                 g_strdup(request->refusal)},
        .steps = steps,
        .ports = jx_ports_new(),
        .outputs = json_object(),
    };
    jx_json_set(self->steps->contexts, "github.job", json_string(request->id));
    jx_after(&self->next, 0, begin, self);
    return self;
}

/* RESERVING_PORTS */

/* Gives a port that another job holds, or 0. It takes all ports or none, so that two jobs never
 * wait for each other. */
static unsigned try_ports(JxJobLifecycle *self)
{
    unsigned taken = self->spec ? jx_ports_reserve(self->ports, self->spec->request, false) : 0;
    /* Steps in a job container reach a service by its name, wherever it is published. */
    bool movable = self->spec && !self->keys.is_mapped;
    unsigned of_service = taken ? 0 : jx_services_reserve(self->services, self->ports, movable);
    if (of_service && movable)
        jx_job_log_notice(self->job->log,
                          "another job holds port %u, so a free one is published instead",
                          of_service);
    else if (of_service)
        taken = of_service;
    if (taken)
        jx_ports_release(self->ports);
    return taken;
}

static void reserve_ports(void *data)
{
    JxJobLifecycle *self = data;
    JxRunningJob *job = self->job;
    unsigned taken = job->is_in_pod ? 0 : try_ports(self);
    if (taken && self->state != RESERVING_PORTS) {
        self->state = RESERVING_PORTS;
        jx_job_log_notice(job->log, "waiting for port %u, which another job holds", taken);
        jx_running_job_set_phase(job, JX_PHASE_WAITING);
    }
    if (taken) {
        jx_after(&self->next, PORT_POLL_MS, reserve_ports, self);
        return;
    }
    if (self->state == RESERVING_PORTS)
        jx_running_job_set_phase(job, JX_PHASE_PREPARING);
    lease_cards(self);
}

/* LEASING, and STARTING_SERVICES */

static void start_services(const GError *lease_error, void *data)
{
    JxJobLifecycle *self = data;
    JxRunningJob *job = self->job;
    if (lease_error) {
        close_job(self, lease_error);
        return;
    }
    if (self->lease_holder && !self->spec)
        jx_running_job_set_variables(job, self->lease_holder->variables);
    self->state = STARTING_SERVICES;
    if (job->network)
        jx_services_start(self->services, open_sandbox, self);
    else
        open_sandbox(NULL, self);
}

/* Every job takes its ports before its cards, so no two can wait for each other. */
static void lease_cards(JxJobLifecycle *self)
{
    self->state = LEASING;
    g_autoptr(GError) error = NULL;
    if (self->job->accel && !self->job->is_in_pod &&
        (self->lease_spec = jx_job_lease_spec(self->job, &error)))
        self->lease_holder = jx_running_job_open(
            &self->owner, (JxSandboxRequest){JX_TARGET_HOST, JX_USE_MANY, self->lease_spec},
            start_services);
    else
        start_services(error, self);
}

/* OPENING */

static void on_bash_tried(const JxProcessEnd *end, void *data)
{
    JxJobLifecycle *self = data;
    self->job->has_bash = end->code == 0;
    if (self->state == OPENING)
        run_steps(self);
}

static void on_sandbox_opened(const GError *error, void *data)
{
    JxJobLifecycle *self = data;
    JxRunningJob *job = self->job;
    if (error) {
        close_job(self, error);
        return;
    }
    jx_work_folder_attach(job->folder, job->sandbox);
    if (self->spec) {
        const char *network = jx_json_string(self->spec->request, "HostConfig.NetworkMode");
        bool named = network && *network && !g_str_equal(network, "default");
        jx_json_set(job->context, "container.id", json_string(job->sandbox->id));
        jx_json_set(job->context, "container.network", json_string(named ? network : "bridge"));
        if (job->sandbox->image)
            job->events.image(self->spec->image, jx_json_string(job->sandbox->image, "Id"),
                              job->data);
    } else {
        jx_running_job_set_variables(job, job->sandbox->variables);
    }
    /* Steps that were written for a machine expect bash, where there is one. */
    static const JxProcessEvents events = {.ended = on_bash_tried};
    JxSpawn probe = {.argv = (const char *[]){"bash", "-c", ":", NULL}, .merge_output = true};
    if (self->keys.is_mapped)
        jx_sandbox_spawn(job->sandbox, &probe, &events, self);
    else
        run_steps(self);
}

static void open_sandbox(const GError *service_error, void *data)
{
    JxJobLifecycle *self = data;
    JxRunningJob *job = self->job;
    if (service_error &&
        !jx_sequence_start_failed(self->steps, JX_EXIT_FAILURE, service_error->message)) {
        close_job(self, service_error);
        return;
    }
    if (service_error)
        record_error(self, service_error, JX_EXIT_FAILURE);
    self->state = OPENING;
    JxSandboxRequest request = {JX_TARGET_DOCKER, JX_USE_MANY, self->spec};
    if (job->is_in_pod) {
        request.target = JX_TARGET_KUBE;
        request.folders = self->pod_folders = jx_job_pod_folders(job);
        request.services = jx_services_for_pod(self->services);
    }
    if (self->spec) {
        jx_container_add_hosts(job, self->spec);
        jx_services_bound_wait(self->services, self->spec);
        jx_job_log_line(job->log, "--- Container: %s", self->spec->image);
    } else {
        g_autofree char *bash = g_find_program_in_path("bash");
        job->has_bash = bash != NULL;
        request.target = JX_TARGET_HOST;
        request.lock = &job->folder->numbered.lock;
        request.open_files = job->settings->open_files;
        const char *all = jx_json_string(job->sandbox_variables, "JOBEXEC_ACCEL_ALL");
        request.accel_all = all ? (unsigned)g_ascii_strtoull(all, NULL, 10) : 0;
    }
    job->sandbox = jx_running_job_open(&self->owner, request, on_sandbox_opened);
}

/* RUNNING */

static void evaluate_outputs(JxJobLifecycle *self)
{
    JxExprScope scope = jx_sequence_scope(self->steps, NULL);
    g_autoptr(GError) error = NULL;
    json_auto_t *values =
        jx_template_string_map(jx_yaml_get(self->keys.node, "outputs"), &scope, &error);
    if (!values)
        record_error(self, error, 1);
    const char *name;
    json_t *value;
    json_object_foreach(values, name, value) {
        g_autofree char *masked = mask(self, json_string_value(value));
        if (!g_str_equal(masked, json_string_value(value)))
            jx_job_log_notice(self->job->log, "the output '%s' is dropped, since it holds a secret",
                              name);
        else if (*masked)
            json_object_set(self->outputs, name, value);
    }
}

static void on_stage_done(void *data)
{
    JxJobLifecycle *self = data;
    if (self->steps->stage != JX_STAGE_POST) {
        jx_sequence_run(self->steps, self->steps->stage + 1, on_stage_done, self);
        return;
    }
    evaluate_outputs(self);
    close_job(self, NULL);
}

static void run_steps(JxJobLifecycle *self)
{
    self->state = RUNNING;
    jx_running_job_set_phase(self->job, JX_PHASE_RUNNING);
    jx_sequence_run(self->steps, JX_STAGE_PRE, on_stage_done, self);
}

/* CLOSING */

/* NULL when the job has not failed. */
static const JxFailure *failure_of(const JxJobLifecycle *self)
{
    if (self->stop && !self->timed_out)
        return NULL;
    const JxFailure *failures[] = {self->timed_out ? &self->failure : &self->steps->failure,
                                   &self->job->lasting_failure, &self->failure};
    for (size_t i = 0; i < G_N_ELEMENTS(failures); i++) {
        if (failures[i]->reason)
            return failures[i];
    }
    return NULL;
}

static void lifecycle_free(JxJobLifecycle *self)
{
    jx_sequence_free(self->steps);
    jx_running_job_free(self->job);
    jx_ports_free(self->ports);
    g_clear_pointer(&self->spec, jx_spec_free);
    g_clear_pointer(&self->lease_spec, jx_spec_free);
    jx_job_keys_clear(&self->keys);
    json_decref(self->outputs);
    g_free(self->failure.reason);
    g_clear_pointer(&self->pod_folders, jx_path_map_free);
    g_free(self);
}

static void report(void *data)
{
    JxJobLifecycle *self = data;
    JxRunningJob *job = self->job;
    if (job->record->is_stuck)
        jx_job_log_notice(job->log, "the engine does not answer, so the job's containers are "
                                    "removed when it is back");
    jx_job_log_flush(job->log);
    /* The next job can have the ports and the folder's path. The folder goes in the background. */
    jx_ports_release(self->ports);
    g_clear_pointer(&job->folder, jx_work_folder_free);
    jx_targets_finish(job->settings->targets, job->record);

    const JxFailure *failure = failure_of(self);
    g_autofree char *reason = failure ? mask(self, failure->reason) : NULL;
    g_autofree char *summary = mask(self, job->summary->str);
    JxWorkflowJobResult result = {.timed_out = self->timed_out,
                                  .outputs = self->outputs,
                                  .summary = summary,
                                  .has_own_masks = job->has_own_masks,
                                  .container_notes = job->container_notes};
    if (failure) {
        result.status = JX_STATUS_FAILURE;
        result.reason = reason;
        result.exit_code = failure->exit_code;
    } else if (self->stop) {
        result.status = JX_STATUS_CANCELLED;
        result.reason = "it was cancelled";
        result.exit_code = JX_EXIT_SIGNAL + SIGINT;
    }
    job->events.done(&result, job->data);
    lifecycle_free(self);
}

static void on_lease_closed(const JxProcessEnd *end, void *data)
{
    const JxRunningJob *job = ((JxJobLifecycle *)data)->job;
    jx_undo(job->settings->targets, job->record,
            &(JxUndo){0, JX_KIND(JX_RESOURCE_SCOPE), .done = report}, data);
}

static void on_services_closed(void *data)
{
    JxJobLifecycle *self = data;
    if (self->lease_holder)
        jx_sandbox_close(self->lease_holder, on_lease_closed, self);
    else
        on_lease_closed(NULL, self);
}

static void on_sandbox_closed(const JxProcessEnd *end, void *data)
{
    JxJobLifecycle *self = data;
    if (self->services)
        jx_services_close(self->services, failure_of(self) != NULL, on_services_closed, self);
    else
        on_services_closed(self);
}

static void end_timeout(JxJobLifecycle *self)
{
    jx_time_limit_reset(&self->job->timeout);
    self->job->timeout.limit_ms = 0;
}

/* `error` (or NULL) is why it could not get to its steps. */
static void close_job(JxJobLifecycle *self, const GError *error)
{
    if (error)
        record_error(self, error, JX_EXIT_FAILURE);
    self->state = CLOSING;
    end_timeout(self);
    jx_source_clear(&self->next);
    jx_source_clear(&self->stopping);
    jx_source_clear(&self->cancel_limit);
    g_clear_pointer(&self->loader, jx_action_loader_cancel);
    if (self->job->sandbox)
        jx_sandbox_close(self->job->sandbox, on_sandbox_closed, self);
    else
        on_sandbox_closed(NULL, self);
}

/* At any time */

/* From the loop, since stopping a step writes to the log. */
static void apply_stop(void *data)
{
    JxJobLifecycle *self = data;
    if (self->state == RUNNING)
        jx_sequence_stop(self->steps, self->stop);
    else
        close_job(self, NULL);
}

static void on_cancel_limit(void *data)
{
    JxJobLifecycle *self = data;
    g_autofree char *limit = jx_format_duration(self->job->settings->cancel_limit_ms);
    jx_job_log_notice(self->job->log, "the job is ended by force, %s after it was cancelled",
                      limit);
    jx_job_lifecycle_force(self);
}

static void request_stop(JxJobLifecycle *self, JxStop why)
{
    if (self->state == CLOSING || why <= self->stop)
        return;
    self->stop = why;
    end_timeout(self);
    jx_source_clear(&self->next);
    jx_after(&self->stopping, 0, apply_stop, self);
    if (why == JX_STOP_CANCEL)
        jx_after(&self->cancel_limit, self->job->settings->cancel_limit_ms, on_cancel_limit, self);
}

static void on_timeout(void *data)
{
    JxJobLifecycle *self = data;
    g_autofree char *limit = jx_format_duration(self->job->timeout.limit_ms);
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_TIMED_OUT, "the job timed out after %s", limit);
    record_error(self, error, JX_EXIT_TIMEOUT);
    self->timed_out = true;
    jx_job_lifecycle_cancel(self);
}

void jx_job_lifecycle_cancel(JxJobLifecycle *self)
{
    request_stop(self, JX_STOP_CANCEL);
}

void jx_job_lifecycle_force(JxJobLifecycle *self)
{
    request_stop(self, JX_STOP_FORCE);
}

void jx_job_lifecycle_pause(JxJobLifecycle *self, bool paused)
{
    self->job->is_paused = paused;
    if (self->job->execution)
        jx_execution_pause(self->job->execution, paused);
}
