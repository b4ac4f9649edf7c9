/* A sandbox's life, from top to bottom:
 *
 *   INQUIRING  whether the pod can have a supervisor
 *   STARTING   until each pod's supervisor has answered, or a pod with none has started
 *   SENDING    the workspace, to all pods at once
 *   OPEN
 *   FETCHING   the results, from one pod after the other
 *   HANGING_UP the sessions close, which kills what is left
 *   LEAVING    a Job that is kept gets time to end; any other is deleted with the record
 *
 * An event only changes the state and schedules advance(). */
#include "target/kube/pod_sandbox.h"

#include "base/environment.h"
#include "spec/image_config.h"
#include "target/kube/logged.h"
#include "target/kube/manifest.h"
#include "target/kube/pod_spec.h"
#include "target/kube/pod_workspace.h"
#include "target/kube/ranks.h"
#include "target/kube/refusals.h"

enum {
    USUAL_SILENCE_MS = 3 * 60 * 1000,
    LEAVING_MS = 10 * 1000,
};

typedef enum {
    INQUIRING,
    STARTING,
    SENDING,
    OPEN,
    FAILED,
    FETCHING,
    HANGING_UP,
    LEAVING,
    LEFT,
} Stage;

typedef struct {
    JxSandbox *sandbox;
    JxJobGroup *group;
    JxPodShared *shared;
    bool resumes;
    Stage stage;
    JxSource *next, *limit;
    JxFindings findings;
    JxPodPlan plan;
    JxKubeJob *job;
    char *name; /* of the first pod */

    /* By rank. */
    JxConnection **connections;
    GPtrArray *transfers; /* those that send, and then those that fetch */
    unsigned awaited;     /* transfers or sessions that are at work */
    unsigned fetched;
    gint64 listed_at;
    GError *transfer_error;
    JxFileOwner owner; /* the side that may have changed a workflow job's files */
    JxCallback assigned;

    /* The job's command. */
    bool reads_log; /* the pod runs it without us */
    bool has_run, is_paused;
    JxSandboxProcess process;
    JxLogged *logged;
    JxProcessEvents events;
    void *data;
    JxProcessEnd end; /* its numbers alone */
} PodSandbox;

static void advance(void *data);

static void schedule(void *data)
{
    PodSandbox *self = data;
    jx_after(&self->next, 0, advance, self);
}

static void on_notice(const char *text, void *data)
{
    jx_sandbox_notice(((PodSandbox *)data)->sandbox, text);
}

static void fail(PodSandbox *self, const GError *error)
{
    self->stage = FAILED;
    jx_sandbox_opened(self->sandbox, error);
}

/* INQUIRING */

/* False if the job cannot do without a supervisor. */
static bool do_without_supervisor(PodSandbox *self, const char *obstacle)
{
    const char *need = self->sandbox->request.use == JX_USE_MANY
                           ? "a workflow job needs one"
                           : jx_need_of_supervisor(self->plan.spec);
    g_autoptr(GError) error = NULL;
    if (need) {
        jx_fail(&error, JX_ERROR_DENIED, "the pod can have no supervisor, since %s. But %s",
                obstacle, need);
        fail(self, error);
        return false;
    }
    g_autofree char *text = g_strdup_printf(
        "the pod has no supervisor, since %s. So its output comes from the node's log, which "
        "merges stdout and stderr and can lose lines; only its first process gets the stop signal; "
        "%sand if this machine is lost, it runs until its deadline",
        obstacle, self->plan.spec->has_output_file ? "it has no " JX_OUTPUT_VARIABLE "; " : "");
    if (g_hash_table_add(self->shared->told, g_strdup(obstacle)))
        on_notice(text, self);
    self->plan.life = JX_POD_PLAIN;
    return true;
}

static JxPodLife life_of(const JxSpec *spec)
{
    if (!spec->resume_key || spec->interactive || spec->tty || spec->cluster.nodes)
        return JX_POD_ATTENDED;
    return spec->workspace_source ? JX_POD_COLLECTED : JX_POD_DETACHED;
}

static void inquire(PodSandbox *self)
{
    JxSandbox *sandbox = self->sandbox;
    const JxSandboxRequest *request = &sandbox->request;
    if (sandbox->is_held ||
        !jx_inquire(self->shared->inquiries, &self->group->namespace, request->spec,
                    request->use == JX_USE_JOB, &self->findings, schedule, self))
        return;
    g_autoptr(GError) error = NULL;
    gint64 silence_ms = jx_network_beat_ms(&error) * JX_SILENT_BEATS;
    if (error || self->findings.error) {
        fail(self, error ? error : self->findings.error);
        return;
    }
    sandbox->image = self->findings.image;
    sandbox->settings = request->spec->request;
    self->plan = (JxPodPlan){
        request->spec,    life_of(request->spec),
        sandbox->image,   jx_getenv("JOBEXEC_SILENCE_TIMEOUT") ? silence_ms : USUAL_SILENCE_MS,
        request->folders, request->services};
    if (self->findings.obstacle && !do_without_supervisor(self, self->findings.obstacle))
        return;
    self->stage = STARTING;
    self->job = jx_kube_job_new(self->group, sandbox, &self->plan, self->resumes, schedule, self);
    self->connections = g_new0(JxConnection *, self->job->count);
}

/* STARTING */

static void on_greeted(const JxHelloMessage *hello, void *self)
{
    schedule(self);
}

static void connect_to(PodSandbox *self, unsigned rank, bool collects)
{
    const JxSpec *spec = self->plan.spec;
    jx_connection_free(self->connections[rank]);
    JxConnection *connection = self->connections[rank] = jx_connection_new(
        &self->group->namespace, self->job->pods[rank].name, collects, self->plan.silence_ms,
        g_hash_table_size(self->group->jobs) * self->job->count, schedule, self);
    JxSetupMessage setup = {
        .trust_workspace = spec->workspace_source != NULL,
        .stop = {jx_image_stop_signal(self->plan.image, spec->request),
                 .grace_ms = spec->stop_timeout_ms},
    };
    jx_session_set_up(connection->session, setup, spec->workspace_target, on_greeted, self);
}

/* Tells each connection what the cluster knows about its pod. */
static void update_connections(const PodSandbox *self)
{
    for (unsigned rank = 0; rank < self->job->count; rank++) {
        const JxPodStatus *status = &self->job->pods[rank].status;
        JxConnection *connection = self->connections[rank];
        if (connection && status->stage == JX_POD_RUNNING)
            jx_connection_pod_runs(connection);
        if (connection && status->stage == JX_POD_ENDED)
            jx_session_break(connection->session,
                             status->reason ? status->reason : "its pod has ended");
    }
}

/* Why this pod's supervisor will never answer, although its command could run without one. */
static char *find_obstacle(const PodSandbox *self, unsigned rank)
{
    const JxPodStatus *status = &self->job->pods[rank].status;
    const JxConnection *connection = self->connections[rank];
    if (self->job->lacks_program)
        return g_strdup_printf("its Secret cannot be made (%s)", self->job->lacks_program);
    if (connection && connection->state == JX_CONNECTION_IMPOSSIBLE)
        return g_strdup_printf("`exec` in it fails (%s)", connection->problem);
    if (status->stage == JX_POD_ENDED && status->is_own_end && !status->summary.is_there)
        return g_strdup_printf("it does not start there (%s)",
                               status->reason ? status->reason
                                              : "the node may have another architecture");
    return NULL;
}

static bool runs_without_us(const PodSandbox *self)
{
    const JxPodStatus *status = &self->job->pods->status;
    const JxConnection *connection = self->connections[0];
    bool has_started = status->stage == JX_POD_RUNNING || status->ran;
    if (self->job->life == JX_POD_PLAIN || jx_kube_job_listing(self->job))
        return has_started;
    return self->job->life == JX_POD_DETACHED && has_started &&
           ((status->summary.is_there && status->summary.started) ||
            (connection && connection->state == JX_CONNECTION_REFUSED));
}

/* An error if the pod has failed; else *is_up says whether the command could start there. */
static GError *examine_pod(PodSandbox *self, unsigned rank, bool *is_up)
{
    const JxPod *pod = &self->job->pods[rank];
    g_auto(JxPodStatus) services = jx_services_status(pod->object);
    const JxPodStatus *ended = pod->status.stage == JX_POD_ENDED ? &pod->status : &services;
    if (ended->stage == JX_POD_ENDED)
        return jx_error_of_end(&(JxProcessEnd){
            ended->ran ? JX_EXIT_FAILURE : ended->exit_code, .final = ended->final,
            .failure = ended->reason ? ended->reason : "the pod ended before the job began"});
    if (!self->connections[rank] && pod->status.stage >= JX_POD_STARTING &&
        self->job->life != JX_POD_PLAIN && !jx_kube_job_listing(self->job))
        connect_to(self, rank, false);
    const JxConnection *connection = self->connections[rank];
    if (connection && connection->state > JX_CONNECTION_WORKS &&
        (self->job->life != JX_POD_DETACHED || connection->state != JX_CONNECTION_REFUSED))
        return g_error_new(JX_ERROR, JX_ERROR_FAILED, "the pod was lost before the job began%s%s",
                           connection->problem ? ": " : "",
                           connection->problem ? connection->problem : "");
    *is_up = connection && jx_session_hello(connection->session)->version &&
             services.stage == JX_POD_RUNNING &&
             (!self->plan.spec->cluster.nodes || jx_json_string(pod->object, "status.podIP"));
    return NULL;
}

static void on_transferred(const GError *error, void *data)
{
    PodSandbox *self = data;
    if (error && !self->transfer_error)
        self->transfer_error = g_error_copy(error);
    self->awaited--;
    schedule(self);
}

static JxTransfer *add_transfer(PodSandbox *self, unsigned rank, gint64 listed_at)
{
    JxTransfer *transfer = jx_pod_transfer_new(&self->plan, self->connections[rank]->session,
                                               listed_at, on_notice, self);
    g_ptr_array_add(self->transfers, transfer);
    self->awaited++;
    return transfer;
}

static void disconnect(PodSandbox *self)
{
    for (unsigned rank = 0; self->job && rank < self->job->count; rank++)
        g_clear_pointer(&self->connections[rank], jx_connection_free);
    g_ptr_array_set_size(self->transfers, 0);
    self->awaited = 0;
}

static void start(PodSandbox *self)
{
    JxKubeJob *job = self->job;
    if (job->error) {
        fail(self, job->error);
        return;
    }
    self->reads_log = runs_without_us(self);
    bool are_up = true;
    for (unsigned rank = 0; rank < job->count && !self->reads_log; rank++) {
        g_autofree char *obstacle = job->life == JX_POD_PLAIN ? NULL : find_obstacle(self, rank);
        if (obstacle && do_without_supervisor(self, obstacle)) {
            disconnect(self);
            jx_kube_job_make_plain(job);
        }
        bool is_up = false;
        g_autoptr(GError) error = obstacle ? NULL : examine_pod(self, rank, &is_up);
        if (error)
            fail(self, error);
        if (error || obstacle)
            return;
        are_up &= is_up;
    }
    update_connections(self);
    if (!are_up)
        return;
    jx_kube_job_end_wait(job, false);
    self->stage = SENDING;
    self->listed_at = jx_kube_job_listing(job);
    for (unsigned rank = 0;
         rank < job->count && self->plan.spec->workspace_source && !self->reads_log; rank++)
        jx_transfer_send(add_transfer(self, rank, 0), on_transferred, self);
    schedule(self);
}

/* SENDING */

static void end_sending(PodSandbox *self)
{
    if (self->transfer_error) {
        g_prefix_error(&self->transfer_error, "cannot send the workspace: ");
        fail(self, self->transfer_error);
        return;
    }
    if (self->transfers->len && !self->listed_at) {
        self->listed_at = jx_transfer_listed_at(self->transfers->pdata[0]);
        if (self->job->life == JX_POD_COLLECTED)
            jx_kube_job_note_listing(self->job, self->listed_at);
    }
    if (jx_kube_job_is_busy(self->job))
        return;
    self->stage = OPEN;
    self->sandbox->id = self->name = g_strdup(self->job->pods->name);
    if (self->sandbox->request.use == JX_USE_MANY)
        self->sandbox->session = self->connections[0]->session;
    jx_sandbox_opened(self->sandbox, NULL);
}

/* OPEN */

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    const PodSandbox *self = data;
    self->events.output(stream, bytes, length, self->data);
}

static void on_session_closed(void *data)
{
    PodSandbox *self = data;
    self->awaited--;
    schedule(self);
}

/* The pod ends only now, and with it the job. */
static void on_collected(const GError *error, void *data)
{
    PodSandbox *self = data;
    self->fetched++;
    on_transferred(error, self);
    self->awaited++;
    jx_session_close(self->connections[0]->session, NULL, on_session_closed, self);
}

static void on_ended(const JxProcessEnd *end, void *data);

static void read_log(void *data)
{
    PodSandbox *self = data;
    self->reads_log = true;
    disconnect(self);
    if (self->listed_at && self->job->pods->status.stage != JX_POD_ENDED) {
        connect_to(self, 0, true);
        update_connections(self);
        jx_transfer_fetch(add_transfer(self, 0, self->listed_at), on_collected, self);
    }
    self->logged = jx_logged_new(self->job, &(JxProcessEvents){on_output, on_ended}, self);
    self->process = jx_logged_process(self->logged);
    self->process.ops->pause(self->logged, self->is_paused);
}

static void on_ended(const JxProcessEnd *end, void *data)
{
    PodSandbox *self = data;
    const JxPodStatus *status = &self->job->pods->status;
    self->process = (JxSandboxProcess){0};
    self->logged = NULL;
    if (end->lost && !self->reads_log && self->job->life != JX_POD_ATTENDED &&
        !self->sandbox->was_stopped &&
        (status->stage != JX_POD_ENDED || (status->summary.is_there && status->summary.ended))) {
        on_notice("the job has run on while it was out of reach; its log is read from the start",
                  self);
        read_log(self);
        return;
    }
    self->end = (JxProcessEnd){end->code, .lost = end->lost, .stopped_by = end->stopped_by};
    self->events.ended(end, self->data);
}

static void stop(void *data, int signal, gint64 grace_ms)
{
    const JxSandboxProcess *process = &((PodSandbox *)data)->process;
    process->ops->stop(process->self, signal, grace_ms);
}

static void pass_signal(void *data, int signal)
{
    const JxSandboxProcess *process = &((PodSandbox *)data)->process;
    if (process->ops->signal)
        process->ops->signal(process->self, signal);
}

static void set_paused(void *data, bool paused)
{
    PodSandbox *self = data;
    self->is_paused = paused;
    self->process.ops->pause(self->process.self, paused);
}

static void resize(void *data, JxWindow window)
{
    const JxSandboxProcess *process = &((PodSandbox *)data)->process;
    if (process->ops->resize)
        process->ops->resize(process->self, window);
}

static gint64 heard_until(void *data)
{
    const JxSandboxProcess *process = &((PodSandbox *)data)->process;
    return process->ops->heard_until(process->self);
}

static void report_running(void *data)
{
    const PodSandbox *self = data;
    if (self->process.ops)
        self->sandbox->observer.phase(JX_PHASE_RUNNING, self->sandbox->data);
}

static JxSandboxProcess run(void *data, const JxSpawn *spawn, const JxProcessEvents *events,
                            void *events_data)
{
    static const struct JxSandboxProcessOps ops = {stop, pass_signal, set_paused, resize,
                                                   heard_until};
    PodSandbox *self = data;
    self->events = *events;
    self->data = events_data;
    self->has_run = true;
    jx_kube_job_end_wait(self->job, true);
    g_auto(GStrv) addresses = jx_first_node_variables(
        self->plan.spec, jx_json_string(self->job->pods->object, "status.podIP"));
    JxRanksPlan ranks = {self->connections, self->job->count, (const char *const *)addresses};
    if (self->reads_log)
        read_log(self);
    else
        self->process =
            jx_ranks_spawn(&ranks, spawn, &(JxProcessEvents){on_output, on_ended}, self);
    jx_after(&self->limit, 0, report_running, self);
    return (JxSandboxProcess){&ops, self};
}

static void on_assigned(const GError *error, void *data)
{
    PodSandbox *self = data;
    if (error) {
        self->sandbox->files_error = self->transfer_error = g_error_copy(error);
        g_prefix_error(&self->transfer_error, "cannot move the job's files: ");
    }
    self->assigned(self->data);
}

static void assign_files(void *data, JxFileOwner owner, JxCallback done, void *done_data)
{
    PodSandbox *self = data;
    JxTransfer *transfer = self->transfers->pdata[0];
    self->assigned = done;
    self->data = done_data;
    if (owner == self->owner || self->transfer_error)
        jx_after(&self->limit, 0, done, done_data);
    else if (owner == JX_OWNED_BY_CALLER)
        jx_transfer_fetch(transfer, on_assigned, self);
    else
        jx_transfer_send(transfer, on_assigned, self);
    self->owner = owner;
}

static JxFiles *open_files(void *self, const JxPathMap *folders)
{
    return jx_pod_files_new(&((PodSandbox *)self)->plan, folders);
}

/* FETCHING, HANGING_UP and LEAVING */

static void fetch_or_hang_up(PodSandbox *self)
{
    const JxKubeJob *job = self->job;
    if (self->has_run && self->listed_at && !self->reads_log && self->fetched < job->count) {
        unsigned rank = self->fetched++;
        jx_transfer_fetch(
            add_transfer(self, rank, jx_transfer_listed_at(self->transfers->pdata[rank])),
            on_transferred, self);
        return;
    }
    self->stage = HANGING_UP;
    for (unsigned rank = 0; rank < job->count; rank++) {
        const JxConnection *connection = self->connections[rank];
        if (connection && jx_session_hello(connection->session)->version && !self->reads_log) {
            self->awaited++;
            jx_session_close(connection->session, NULL, on_session_closed, self);
        }
    }
    schedule(self);
}

static bool is_to_be_kept(const PodSandbox *self)
{
    return !self->plan.spec->remove && self->has_run && self->job->state == JX_JOB_EXISTS &&
           !self->end.lost;
}

static bool runs_others(const JxKubeJob *job)
{
    bool runs = false;
    for (unsigned rank = 0; rank < job->count; rank++)
        runs |= jx_pod_runs_others(job->pods[rank].object);
    return runs;
}

/* The first pod that has ended, or is being ended, for a reason that the cluster gives. */
static const JxPodStatus *find_cause(const PodSandbox *self)
{
    for (const JxPod *pod = self->job->pods; pod < self->job->pods + self->job->count; pod++) {
        if (pod->status.stage >= JX_POD_RUNNING && pod->status.reason)
            return &pod->status;
    }
    return NULL;
}

static bool may_leave(const PodSandbox *self)
{
    bool have_ended = true;
    for (unsigned rank = 0; rank < self->job->count; rank++)
        have_ended &= self->job->pods[rank].status.stage == JX_POD_ENDED;
    bool lacks_cause = self->end.stopped_by == JX_STOPPED_BY_OUTSIDER && !find_cause(self);
    return !jx_kube_job_is_busy(self->job) &&
           (have_ended || self->job->error || !(is_to_be_kept(self) || lacks_cause));
}

static void leave(void *data)
{
    PodSandbox *self = data;
    JxKubeJob *job = self->job;
    self->stage = LEFT;
    jx_source_clear(&self->limit);
    jx_kube_job_freeze(job);
    bool is_kept = is_to_be_kept(self) && !runs_others(job);
    if (job->state == JX_JOB_EXISTS)
        jx_kube_job_set_recorded(job, !is_kept);
    g_autofree char *kept = g_strdup_printf("the Job is kept as %s, in the namespace %s",
                                            jx_kube_job_name(job), self->group->namespace.name);
    if (is_kept)
        on_notice(kept, self);
    else if (is_to_be_kept(self))
        on_notice("the Job is not kept, since another container of its pod would run on", self);

    const JxPodStatus *cause = find_cause(self), *first = &job->pods->status;
    JxProcessEnd end = {0};
    g_autofree char *lack =
        self->has_run && self->transfer_error
            ? g_strconcat("the job's results are lost: ", self->transfer_error->message, NULL)
            : NULL;
    if (cause && (self->end.lost || self->end.stopped_by == JX_STOPPED_BY_OUTSIDER)) {
        int code = self->end.lost ? cause->exit_code : self->end.code;
        end = (JxProcessEnd){code ? code : JX_EXIT_FAILURE, .failure = cause->reason,
                             .overrules = true};
    } else if (lack && !self->end.code && !self->end.stopped_by) {
        end = (JxProcessEnd){JX_EXIT_FAILURE, .failure = lack, .overrules = true};
    }
    if (lack && end.failure != lack)
        on_notice(lack, self);
    if (self->reads_log && job->is_adopted) {
        end.started_at = first->summary.started;
        end.ended_at = first->summary.ended;
    }
    bool is_known = end.failure || (end.ended_at && !self->end.lost);
    jx_sandbox_undo(self->sandbox, JX_ALL_KINDS, is_known ? &end : NULL);
}

static void close_sandbox(void *data)
{
    PodSandbox *self = data;
    jx_inquiries_leave(self->shared->inquiries, self);
    self->sandbox->session = NULL;
    jx_source_clear(&self->limit);
    if (!self->job) {
        self->stage = LEFT;
        jx_sandbox_undo(self->sandbox, JX_ALL_KINDS, NULL);
        return;
    }
    jx_kube_job_end_wait(self->job, false);
    if (self->job->state == JX_JOB_EXISTS)
        jx_kube_job_set_recorded(self->job, true);
    if (self->stage != OPEN || (self->reads_log && self->sandbox->was_stopped))
        disconnect(self);
    self->stage = FETCHING;
    schedule(self);
}

static void advance(void *data)
{
    PodSandbox *self = data;
    if (self->job)
        update_connections(self);
    if (self->logged)
        jx_logged_update(self->logged);
    if (self->sandbox->state == JX_SANDBOX_CLOSING && self->stage < FETCHING)
        return;
    if (self->stage == INQUIRING) {
        inquire(self);
    } else if (self->stage == STARTING) {
        start(self);
    } else if (self->stage == SENDING && !self->awaited) {
        end_sending(self);
    } else if (self->stage == FETCHING && !self->awaited) {
        fetch_or_hang_up(self);
    } else if (self->stage == HANGING_UP && !self->awaited) {
        self->stage = LEAVING;
        jx_after(&self->limit, LEAVING_MS, leave, self);
    }
    if (self->stage == LEAVING && may_leave(self))
        leave(self);
}

static void free_sandbox(void *data)
{
    g_autofree PodSandbox *self = data;
    disconnect(self);
    jx_kube_job_free(self->job);
    jx_source_clear(&self->next);
    jx_source_clear(&self->limit);
    jx_findings_clear(&self->findings);
    g_ptr_array_unref(self->transfers);
    g_clear_error(&self->transfer_error);
    g_free(self->connections);
    g_free(self->name);
}

void jx_pod_sandbox_open(JxSandbox *sandbox, JxJobGroup *group, JxPodShared *shared, bool resumes)
{
    static const JxSandboxOps ops = {.resume = schedule,
                                     .run = run,
                                     .assign_files = assign_files,
                                     .files = open_files,
                                     .close = close_sandbox,
                                     .free = free_sandbox};
    PodSandbox *self = g_new(PodSandbox, 1);
    *self =
        (PodSandbox){sandbox,
                     group,
                     shared,
                     resumes,
                     .owner = JX_OWNED_BY_SANDBOX,
                     .transfers = g_ptr_array_new_with_free_func((GDestroyNotify)jx_transfer_free)};
    sandbox->ops = &ops;
    sandbox->self = self;
    schedule(self);
}
