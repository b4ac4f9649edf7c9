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
#include "workflow/steps/workflow_job.h"

#include "base/units.h"
#include "sandbox/scope.h"
#include "workflow/model/step_shell.h"
#include "workflow/steps/action_loader.h"
#include "workflow/steps/container_spec.h"
#include "workflow/steps/node_action.h"
#include "workflow/steps/sequence.h"
#include "workflow/steps/services.h"

#include <signal.h>
#include <string.h>

enum {
    DEFAULT_LIMIT_MS = 360 * 60 * 1000,
    CANCEL_LIMIT_MS = 5 * 60 * 1000,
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

struct JxWorkflowJob {
    JxSandboxOwner owner;
    JxRunningJob *job;
    const JxYaml *workflow, *node;
    char *image, *refusal;
    JxSequence *steps;

    State state;
    JxSource *next;
    JxActionLoader *loader;
    json_t *container; /* its evaluated `container`, or that of `image`; NULL for this machine */
    bool is_mapped;    /* it was written for a machine, and -P gave it `image` */
    JxSpec *spec;      /* of `container` */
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
static void lease_cards(JxWorkflowJob *self);
static void open_sandbox(const GError *service_error, void *data);
static void run_steps(JxWorkflowJob *self);
static void close_job(JxWorkflowJob *self, const GError *error);
static void on_timeout(void *data);

static char *mask(const JxWorkflowJob *self, const char *text)
{
    return jx_masker_apply(self->job->settings->masker, text);
}

static void record_error(JxWorkflowJob *self, const GError *error, int exit_code)
{
    jx_job_log_line(self->job->log, "Error: %s", error->message);
    jx_failure_record(&self->failure, exit_code, error->message);
}

/* LOADING */

/* The entries of one `env` cannot see each other, so both are evaluated before either is set. */
static bool evaluate_env(JxWorkflowJob *self, GError **error)
{
    JxRunningJob *job = self->job;
    const JxYaml *of_workflow = jx_yaml_get(self->workflow, "env");
    const JxYaml *of_job = jx_yaml_get(self->node, "env");
    jx_running_job_set_contexts(job, self->steps->contexts);
    JxExprScope scope = jx_sequence_scope(self->steps, NULL);
    json_auto_t *outer = jx_template_string_map(of_workflow, &scope, error);
    json_auto_t *inner = outer ? jx_template_string_map(of_job, &scope, error) : NULL;
    json_object_update(job->env, outer);
    json_object_update(job->env, inner);
    json_object_update(job->env, job->settings->env);
    job->env_reads_token = jx_reads_token(of_workflow) || jx_reads_token(of_job);
    return inner != NULL;
}

/* These see this machine's paths, which is what `volumes` needs. */
static bool evaluate_containers(JxWorkflowJob *self, GError **error)
{
    JxRunningJob *job = self->job;
    JxExprScope scope = jx_sequence_scope(self->steps, NULL);
    json_auto_t *container =
        jx_template_expand(jx_yaml_get(self->node, "container"), &scope, error);
    if (!container)
        return false;
    self->container = jx_container_definition(container);
    if (!self->container && self->refusal)
        return jx_fail(error, JX_ERROR_INVALID, "%s", self->refusal);
    self->is_mapped = !self->container && self->image;
    if (self->is_mapped)
        self->container = json_pack("{ss}", "image", self->image);
    job->is_in_pod = self->container && job->settings->cluster_options;

    json_auto_t *services = jx_template_expand(jx_yaml_get(self->node, "services"), &scope, error);
    if (!services || !(self->services = jx_services_new(job, services, error)))
        return false;
    /* Steps that were written for a machine look for a service at localhost. */
    job->step_network = job->network && self->is_mapped ? "host" : job->network;
    return job->is_in_pod || !(self->container || job->network) ||
           jx_running_job_engine(job, error);
}

static char *evaluate_default(JxWorkflowJob *self, const char *key, GError **error)
{
    const JxYaml *node = jx_yaml_get(jx_run_defaults(self->workflow, self->node), key);
    JxExprScope scope = jx_sequence_scope(self->steps, NULL);
    return jx_template_string(node, &scope, error);
}

/* A guess, since `container` cannot be evaluated until there is a workspace. */
static bool may_run_on_host(const JxWorkflowJob *self)
{
    const JxYaml *container = jx_yaml_get(self->node, "container");
    const char *image = jx_yaml_get_text(container, "image");
    image = image ? image : jx_yaml_text(container);
    return !self->image && !self->refusal && (!image || !*image || strstr(image, "${{"));
}

static bool prepare(JxWorkflowJob *self, GError **error)
{
    JxRunningJob *job = self->job;
    job->folder = jx_work_folder_new(json_object_get(self->steps->contexts, "github"),
                                     may_run_on_host(self), error);
    if (!job->folder)
        return false;
    jx_record_folder(job->record, 0, job->folder->scratch);
    job->digests = jx_digests_new(job->folder, job->log);
    if (!evaluate_env(self, error) || !evaluate_containers(self, error))
        return false;
    /* In a container github.workspace is another path, which `env` may hold. */
    if (self->container &&
        !(jx_work_folder_mount(job->folder, job->settings->docker_socket, error) &&
          evaluate_env(self, error)))
        return false;
    JxExprScope scope = jx_sequence_scope(self->steps, NULL);
    return jx_timeout_minutes(self->node, &scope, &job->timeout.limit_ms, error) &&
           (job->default_shell = evaluate_default(self, "shell", error)) &&
           (job->default_folder = evaluate_default(self, "working-directory", error));
}

static bool may_need_node(const JxSequence *sequence)
{
    for (unsigned i = 0; i < sequence->steps->len; i++) {
        const JxStep *step = sequence->steps->pdata[i];
        if (step->uses && !step->builtin && step->uses->kind != JX_USES_IMAGE)
            return true;
    }
    return false;
}

static bool prepare_sandbox(JxWorkflowJob *self, GError **error)
{
    JxRunningJob *job = self->job;
    /* The `docker` link of a host step takes --accel-all from there. */
    for (const char *const *option = job->settings->card_options; *option; option++) {
        if (!self->container && g_str_has_prefix(*option, "--accel-all="))
            jx_json_set(job->sandbox_variables, "JOBEXEC_ACCEL_ALL",
                        json_string(strchr(*option, '=') + 1));
    }
    if (!self->container)
        return jx_work_folder_link_docker(job->folder, job->settings->program, error) &&
               jx_hand_down_scope(job->record, job->sandbox_variables, error);
    if (may_need_node(self->steps) && !jx_node_folder(&job->node_folder, error))
        return false;
    self->spec = jx_job_container_spec(job, self->container, error);
    g_prefix_error(error, "container: ");
    return self->spec != NULL;
}

static void on_loaded(const GError *load_error, void *data)
{
    JxWorkflowJob *self = data;
    self->loader = NULL;
    g_autoptr(GError) error = NULL;
    if (load_error || !prepare_sandbox(self, &error))
        close_job(self, load_error ? load_error : error);
    else
        reserve_ports(self);
}

static void begin(void *data)
{
    JxWorkflowJob *self = data;
    g_autoptr(GError) error = NULL;
    if (!prepare(self, &error)) {
        close_job(self, error);
        return;
    }
    jx_running_job_set_phase(self->job, JX_PHASE_PREPARING);
    self->loader = jx_load_actions(self->steps, on_loaded, self);
}

JxWorkflowJob *jx_workflow_job_start(JxWorkflowSettings *settings,
                                     const JxWorkflowJobRequest *request,
                                     const JxWorkflowJobEvents *events, void *data)
{
    JxWorkflowJob *self = g_new(JxWorkflowJob, 1);
    JxRunningJob *job = jx_running_job_new(settings, events, data);
    job->title = g_strdup(request->title);
    job->origin = request->origin;
    job->accel = request->accel;
    job->for_builtins = json_incref(request->for_builtins);
    job->timeout = (JxTimeLimit){DEFAULT_LIMIT_MS, on_timeout, self};
    job->secrets = json_incref(json_object_get(request->contexts, "secrets"));
    job->context = json_pack("{ss}", "status", "success");
    json_object_update(job->context, json_object_get(request->contexts, "job"));
    *self = (JxWorkflowJob){
        .owner = {job},
        .job = job,
        .workflow = request->workflow,
        .node = request->job,
        .image = g_strdup(request->image),
        .refusal = g_strdup(request->refusal),
        .steps = jx_sequence_new(job, NULL, jx_yaml_get(request->job, "steps"), request->contexts),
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
static unsigned try_ports(JxWorkflowJob *self)
{
    unsigned taken = self->spec ? jx_ports_reserve(self->ports, self->spec->request, false) : 0;
    /* Steps in a job container reach a service by its name, wherever it is published. */
    bool movable = self->spec && !self->is_mapped;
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
    JxWorkflowJob *self = data;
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
    JxWorkflowJob *self = data;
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
static void lease_cards(JxWorkflowJob *self)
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
    JxWorkflowJob *self = data;
    self->job->has_bash = end->code == 0;
    if (self->state == OPENING)
        run_steps(self);
}

static void on_sandbox_opened(const GError *error, void *data)
{
    JxWorkflowJob *self = data;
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
    if (self->is_mapped)
        jx_sandbox_spawn(job->sandbox, &probe, &events, self);
    else
        run_steps(self);
}

static void open_sandbox(const GError *service_error, void *data)
{
    JxWorkflowJob *self = data;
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

static void evaluate_outputs(JxWorkflowJob *self)
{
    JxExprScope scope = jx_sequence_scope(self->steps, NULL);
    g_autoptr(GError) error = NULL;
    json_auto_t *values =
        jx_template_string_map(jx_yaml_get(self->node, "outputs"), &scope, &error);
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
    JxWorkflowJob *self = data;
    if (self->steps->stage != JX_STAGE_POST) {
        jx_sequence_run(self->steps, self->steps->stage + 1, on_stage_done, self);
        return;
    }
    evaluate_outputs(self);
    close_job(self, NULL);
}

static void run_steps(JxWorkflowJob *self)
{
    self->state = RUNNING;
    jx_running_job_set_phase(self->job, JX_PHASE_RUNNING);
    jx_sequence_run(self->steps, JX_STAGE_PRE, on_stage_done, self);
}

/* CLOSING */

/* NULL when the job has not failed. */
static const JxFailure *failure_of(const JxWorkflowJob *self)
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

static void workflow_job_free(JxWorkflowJob *self)
{
    jx_sequence_free(self->steps);
    jx_running_job_free(self->job);
    jx_ports_free(self->ports);
    g_clear_pointer(&self->spec, jx_spec_free);
    g_clear_pointer(&self->lease_spec, jx_spec_free);
    json_decref(self->container);
    json_decref(self->outputs);
    g_free(self->failure.reason);
    g_free(self->image);
    g_free(self->refusal);
    g_clear_pointer(&self->pod_folders, jx_path_map_free);
    g_free(self);
}

static void report(void *data)
{
    JxWorkflowJob *self = data;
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
    workflow_job_free(self);
}

static void on_lease_closed(const JxProcessEnd *end, void *data)
{
    const JxRunningJob *job = ((JxWorkflowJob *)data)->job;
    jx_undo(job->settings->targets, job->record,
            &(JxUndo){0, JX_KIND(JX_RESOURCE_SCOPE), .done = report}, data);
}

static void on_services_closed(void *data)
{
    JxWorkflowJob *self = data;
    if (self->lease_holder)
        jx_sandbox_close(self->lease_holder, on_lease_closed, self);
    else
        on_lease_closed(NULL, self);
}

static void on_sandbox_closed(const JxProcessEnd *end, void *data)
{
    JxWorkflowJob *self = data;
    if (self->services)
        jx_services_close(self->services, failure_of(self) != NULL, on_services_closed, self);
    else
        on_services_closed(self);
}

static void end_timeout(JxWorkflowJob *self)
{
    jx_time_limit_reset(&self->job->timeout);
    self->job->timeout.limit_ms = 0;
}

/* `error` (or NULL) is why it could not get to its steps. */
static void close_job(JxWorkflowJob *self, const GError *error)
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
    JxWorkflowJob *self = data;
    if (self->state == RUNNING)
        jx_sequence_stop(self->steps, self->stop);
    else
        close_job(self, NULL);
}

static void on_cancel_limit(void *data)
{
    JxWorkflowJob *self = data;
    jx_job_log_notice(self->job->log,
                      "the job is ended by force, five minutes after it was cancelled");
    jx_workflow_job_force(self);
}

static void request_stop(JxWorkflowJob *self, JxStop why)
{
    if (self->state == CLOSING || why <= self->stop)
        return;
    self->stop = why;
    end_timeout(self);
    jx_source_clear(&self->next);
    jx_after(&self->stopping, 0, apply_stop, self);
    if (why == JX_STOP_CANCEL)
        jx_after(&self->cancel_limit, CANCEL_LIMIT_MS, on_cancel_limit, self);
}

static void on_timeout(void *data)
{
    JxWorkflowJob *self = data;
    g_autofree char *limit = jx_format_duration(self->job->timeout.limit_ms);
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_TIMED_OUT, "the job timed out after %s", limit);
    record_error(self, error, JX_EXIT_TIMEOUT);
    self->timed_out = true;
    jx_workflow_job_cancel(self);
}

void jx_workflow_job_cancel(JxWorkflowJob *self)
{
    request_stop(self, JX_STOP_CANCEL);
}

void jx_workflow_job_force(JxWorkflowJob *self)
{
    request_stop(self, JX_STOP_FORCE);
}

void jx_workflow_job_pause(JxWorkflowJob *self, bool paused)
{
    self->job->is_paused = paused;
    if (self->job->execution)
        jx_execution_pause(self->job->execution, paused);
}
