#include "target/docker/docker_sandbox.h"

#include "base/files.h"
#include "base/request.h"
#include "docker/api.h"
#include "docker/pull.h"
#include "sandbox/scope.h"
#include "sandbox/targets.h"
#include "spec/finish.h"
#include "target/docker/binds.h"
#include "target/docker/container_record.h"
#include "target/docker/container_request.h"
#include "target/docker/files.h"
#include "target/docker/health.h"
#include "target/docker/outage.h"
#include "target/docker/ownership.h"
#include "target/docker/plain.h"
#include "target/docker/purge.h"
#include "target/docker/supervised.h"
#include "target/docker/workspace_copy.h"
#include "target/docker/workspace_mount.h"

#include <string.h>
#include <unistd.h>

enum {
    CREATE_WAIT_MS = 10000, /* for the answer to a create that we no longer want */
    NAME_POLL_MS = 100,
    NAME_POLLS = 300,
};

typedef enum {
    PREPARING, /* it gets its image and its cards, side by side */
    SENDING,   /* its workspace, to an engine that does not see it */
    CREATING,
    FREEING_NAME,
    CONNECTING, /* until it is open */
    OPEN,
    AWAITING_ENGINE,
    STARTING_OVER, /* a container that was of no use is being torn down */
    CLOSING,
} State;

typedef enum {
    CARDS_ASKED_FOR,
    CARDS_QUEUED_FOR,
    CARDS_SETTLED, /* it has them, or needs none */
    CARDS_LOST,    /* to a client with another runtime folder, before the start */
} CardState;

typedef struct {
    JxDocker *docker;
    JxSandbox *sandbox;
    const JxSpec *spec;
    State state;
    bool is_to_close; /* as soon as the present state allows */
    JxCall *call;
    JxSource *timer;

    JxImageRequest *image_request;
    json_t *image;
    bool is_pulling;
    JxLease *lease;
    CardState cards;
    json_t *implied; /* the spec's request with what the engine's default runtime implies */
    JxPhase phase;
    bool has_made_sources;

    json_t *request;
    char *id;
    unsigned name_conflicts;
    bool socket_failed;
    JxPlain *plain; /* one of these two */
    JxSupervised *supervised;
    JxWorkspaceProof *proof;
    JxWorkspaceCopy *copy;

    GError *failure; /* while the engine is asked whether it is still there */
    JxOutageWait *outage;
    JxHealthWait *health;
    JxFileOwner file_owner;
} DockerSandbox;

static void create_if_prepared(void *data);
static void create(void *data);
static void on_connected(const GError *error, void *data);
static void start_over(DockerSandbox *self);
static void fail(DockerSandbox *self, const GError *error);
static void disconnect(DockerSandbox *self);
static void close_sandbox(void *data);

/* 1. The image, the cards, and the container that we ourselves run in */

static void report_phase(DockerSandbox *self)
{
    JxPhase phase = self->is_pulling ? JX_PHASE_PULLING : JX_PHASE_PREPARING;
    phase = self->cards == CARDS_QUEUED_FOR ? JX_PHASE_WAITING : phase;
    if (phase != self->phase)
        self->sandbox->observer.phase(self->phase = phase, self->sandbox->data);
}

static void on_notice(const char *text, void *data)
{
    jx_sandbox_notice(((DockerSandbox *)data)->sandbox, text);
}

static void on_pull(const JxPullProgress *progress, void *data)
{
    DockerSandbox *self = data;
    self->is_pulling = progress->stage == JX_PULL_STARTED || progress->stage == JX_PULL_MOVED;
    report_phase(self);
    self->sandbox->observer.pull(progress, self->sandbox->data);
}

static void on_image(json_t *image, const GError *error, void *data)
{
    DockerSandbox *self = data;
    self->image_request = NULL;
    self->sandbox->image = self->image = json_incref(image);
    if (error)
        fail(self, error);
    else
        create_if_prepared(self);
}

static void on_queued(const char *text, void *data)
{
    DockerSandbox *self = data;
    self->cards = CARDS_QUEUED_FOR;
    jx_docker_purge_once(self->docker);
    report_phase(self);
    on_notice(text, self);
}

static void on_cards(const GError *error, void *data)
{
    DockerSandbox *self = data;
    JxSandbox *sandbox = self->sandbox;
    if (error) {
        g_autoptr(GError) failure = jx_error_of_lease(error);
        fail(self, failure);
        return;
    }
    self->cards = CARDS_SETTLED;
    jx_sandbox_take_lease(sandbox, self->lease);
    jx_after(&self->timer, 0, create_if_prepared, self);
    report_phase(self);
    sandbox->observer.devices(sandbox->devices, sandbox->data);
}

static void ask_for_cards(DockerSandbox *self, const json_t *request)
{
    JxCardRequest cards = jx_docker_card_request(self->docker, self->spec);
    cards.request = request;
    jx_sandbox_report_place(self->sandbox, &cards);
    g_autofree char *scope = jx_scope_of(self->sandbox->request.record);
    cards.scope = self->spec->is_pipeline_job ? scope : NULL;
    self->lease = jx_lease_start(self->docker->leases, &cards,
                                 &(JxLeaseEvents){on_queued, on_notice, on_cards}, self);
    self->cards = self->lease ? CARDS_ASKED_FOR : CARDS_SETTLED;
}

/* A vendor's runtime that is the engine's default gives cards to a job that asked for none. The job
 * takes a lease for them, unless it has said --accel none. */
static void on_default_runtime(const JxReply *reply, void *data)
{
    DockerSandbox *self = data;
    if (reply->error) {
        fail(self, reply->error);
        return;
    }
    const char *list;
    const JxVendor *vendor = jx_request_implied_vendor(self->spec->request, self->image, &list);
    self->implied = json_deep_copy(self->spec->request);
    if (jx_json_is(reply->json, "DefaultRuntime", vendor->runtime)) {
        bool wants_none =
            jx_spec_given(self->spec, "accel") || self->sandbox->request.use == JX_USE_CLEAN_UP;
        jx_json_set(self->implied, "HostConfig.Runtime", json_string(vendor->runtime));
        jx_request_default_variable(self->implied, vendor->variable, wants_none ? "void" : list);
        ask_for_cards(self, self->implied);
    }
    create_if_prepared(self);
}

/* A missing source of -v is made here, so that the folder is the caller's and its files are given
 * back. But a root that is remapped, or has dropped capabilities, could not write in it. */
static GStrv sources_to_make(const DockerSandbox *self)
{
    const json_t *request = self->spec->request;
    if (self->has_made_sources || geteuid() == 0 || !jx_engine_socket(self->docker->engine) ||
        json_array_size(jx_json_at(request, "HostConfig.CapDrop")))
        return g_new0(char *, 1);
    return jx_missing_sources(jx_docker_own_mounts(self->docker), request);
}

static void make_sources(const JxReply *info, void *data)
{
    DockerSandbox *self = data;
    if (info->error) {
        fail(self, info->error);
        return;
    }
    g_auto(GStrv) options = jx_json_to_strv(jx_json_at(info->json, "SecurityOptions"));
    bool is_remapped = g_strv_contains((const char *const *)options, "name=userns");
    g_auto(GStrv) sources = sources_to_make(self);
    /* A folder that cannot be made is left to the engine. */
    for (char **source = sources; *source && !is_remapped; source++)
        jx_make_folder(*source, NULL);
    self->has_made_sources = true;
    create_if_prepared(self);
}

/* Asks for whatever is still missing. */
static void prepare(DockerSandbox *self)
{
    JxDocker *docker = self->docker;
    self->state = PREPARING;
    if (!self->image)
        self->image_request = jx_images_get(docker->images, self->spec,
                                            &(JxObserver){.notice = on_notice, .pull = on_pull},
                                            self, on_image, self);
    if (!self->lease)
        ask_for_cards(self, self->implied ? self->implied : self->spec->request);
    jx_docker_find_own_container(&self->call, docker, create_if_prepared, self);
    jx_after(&self->timer, 0, create_if_prepared, self);
}

static void resume(void *data)
{
    DockerSandbox *self = data;
    if (self->state == PREPARING)
        jx_after(&self->timer, 0, create_if_prepared, self);
}

/* 2. The container is created */

static bool build_request(DockerSandbox *self, GError **error)
{
    JxDocker *docker = self->docker;
    JxSandbox *sandbox = self->sandbox;
    self->request = json_deep_copy(self->implied ? self->implied : self->spec->request);
    sandbox->settings = self->request;
    if (!jx_container_request_complete(docker, sandbox, self->copy, self->lease, self->request,
                                       error))
        return false;
    if (!jx_container_needs_supervisor(sandbox))
        return true;
    /* A kept container would outlive the socket's folder, and `docker cp` would fail for want of
     * it. */
    bool is_kept = jx_container_is_kept(sandbox);
    bool offers_socket = !is_kept && !self->socket_failed && !docker->lacks_our_files;
    self->supervised =
        jx_supervised_new(docker->engine, sandbox, offers_socket, jx_docker_own_mounts(docker));
    jx_supervised_change_request(self->supervised, self->request, is_kept);
    return true;
}

static void on_copy_ready(const GError *error, void *data)
{
    DockerSandbox *self = data;
    self->state = PREPARING;
    if (error)
        fail(self, error);
    else
        create_if_prepared(self);
}

/* Returns true if a second container has to come first: to take the workspace, or to show that an
 * engine on the network has our cards where the job's own has no supervisor to ask. */
static bool open_copy(DockerSandbox *self)
{
    JxSandbox *sandbox = self->sandbox;
    JxDocker *docker = self->docker;
    bool sends = jx_workspace_may_travel(self->spec) && jx_docker_lacks(docker, self->spec);
    bool asks = sandbox->devices && !jx_engine_socket(docker->engine) &&
                !jx_container_needs_supervisor(sandbox);
    if (self->copy || !(sends || asks))
        return false;
    g_autoptr(GError) error = NULL;
    self->state = SENDING;
    if (sends && !(sandbox->request.beat_ms = jx_network_beat_ms(&error)))
        fail(self, error);
    else
        self->copy = jx_workspace_copy_open(docker, sandbox, sends, on_copy_ready, self);
    return true;
}

static void create_if_prepared(void *data)
{
    DockerSandbox *self = data;
    if (self->state != PREPARING || !self->image || self->call || self->cards != CARDS_SETTLED ||
        self->sandbox->is_held || self->sandbox->state != JX_SANDBOX_OPENING)
        return;
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) missing = sources_to_make(self);
    const char *list;
    if (*missing)
        jx_engine_ask_info(&self->call, self->docker->engine, 0,
                           &(JxCallEvents){.done = make_sources}, self);
    else if (!self->lease && !self->implied &&
             jx_request_implied_vendor(self->spec->request, self->image, &list))
        jx_engine_ask_info(&self->call, self->docker->engine, 0,
                           &(JxCallEvents){.done = on_default_runtime}, self);
    else if (open_copy(self))
        return;
    else if (build_request(self, &error))
        create(self);
    else
        fail(self, error);
}

static void on_name_freed(const GError *error, void *data)
{
    DockerSandbox *self = data;
    self->state = CONNECTING;
    if (self->is_to_close)
        close_sandbox(self);
    else
        create(self);
}

static void on_refused(DockerSandbox *self, const GError *refusal)
{
    const JxSpec *spec = self->spec;
    /* Docker says so with 409, and Podman with 500. */
    bool is_taken = spec->name && strstr(refusal->message, "already in use");
    bool lacks_workspace = jx_refusal_is_for_workspace(spec, refusal);
    g_autoptr(GError) error = lacks_workspace ? jx_workspace_error(spec) : g_error_copy(refusal);
    if (is_taken && self->name_conflicts++ == 0) {
        self->state = FREEING_NAME;
        jx_purge_name(self->docker->engine, spec->name, self->sandbox->request.record->id,
                      on_name_freed, self);
    } else if (is_taken && self->docker->targets->background_count &&
               self->name_conflicts < NAME_POLLS) {
        /* An abandoned record that is being undone may hold the name. */
        jx_after(&self->timer, NAME_POLL_MS, create, self);
    } else {
        fail(self, error);
    }
}

static void on_confirmed(const GError *error, void *data)
{
    DockerSandbox *self = data;
    if (g_error_matches(error, JX_ERROR, JX_ERROR_CONFLICT)) {
        self->cards = CARDS_LOST;
        start_over(self);
    } else if (error) {
        fail(self, error);
    } else if (self->supervised) {
        jx_supervised_start(self->supervised, on_connected, self);
    } else {
        self->plain = jx_plain_new(self->docker->engine, self->sandbox, on_connected, self);
    }
}

static void on_created(const JxReply *reply, void *data)
{
    DockerSandbox *self = data;
    const char *cidfile = self->spec->cidfile;
    self->state = CONNECTING;
    self->sandbox->id = self->id = g_strdup(jx_json_string(reply->json, "Id"));
    g_autoptr(GError) error = NULL;
    if (self->id)
        jx_container_record(self->docker, self->sandbox);
    else
        jx_fail(&error, JX_ERROR_FAILED, "the engine gave no id for the new container");

    if (self->is_to_close) {
        close_sandbox(self);
    } else if (reply->error) {
        on_refused(self, reply->error);
    } else if (error ||
               (cidfile && !jx_replace_file(cidfile, self->id, strlen(self->id), &error))) {
        fail(self, error);
    } else {
        if (!jx_lease_confirm(self->lease, self->id, on_confirmed, self))
            on_confirmed(NULL, self);
        jx_docker_purge_once(self->docker);
        g_auto(GStrv) warnings = jx_json_to_strv(jx_json_at(reply->json, "Warnings"));
        for (char **warning = warnings; *warning; warning++)
            on_notice(*warning, self);
    }
}

static void create(void *data)
{
    DockerSandbox *self = data;
    self->state = CREATING;
    jx_engine_create(&self->call, self->docker->engine, self->request, self->spec->name,
                     self->spec->platform, on_created, self);
}

/* 3. The container is attached to and proves that it has our workspace; the sandbox is open */

static void on_proven(const GError *error, void *data)
{
    DockerSandbox *self = data;
    JxSandbox *sandbox = self->sandbox;
    g_clear_pointer(&self->proof, jx_workspace_proof_free);
    if (error) {
        fail(self, error);
        return;
    }
    self->state = OPEN;
    self->docker->outage_began = 0;
    self->docker->lacks_our_files |= self->socket_failed;
    jx_ownership_arm(sandbox);
    if (self->lease)
        jx_record_set(sandbox->request.record, jx_sandbox_resource(sandbox, JX_RESOURCE_PROCESSES),
                      JX_DETAIL_STARTED, json_true());
    jx_sandbox_opened(sandbox, NULL);
}

static void on_connected(const GError *error, void *data)
{
    DockerSandbox *self = data;
    const JxSession *session = self->sandbox->session;
    g_autoptr(GError) refusal = NULL;
    if (!error && session && !jx_engine_socket(self->docker->engine) &&
        !jx_check_cards_are_ours(self->sandbox, jx_session_hello(session), &refusal))
        error = refusal;
    if (error || !self->spec->workspace_source || self->sandbox->travel ||
        (session && jx_workspace_is_same(self->spec, &jx_session_hello(session)->workspace)))
        on_proven(error, self);
    else
        self->proof = jx_workspace_prove(self->docker->engine, self->sandbox, on_proven, self);
}

/* A sandbox that fails to open may start over: without the socket, with a copy of the workspace, or
 * when the engine is back */

static void drop_container(DockerSandbox *self)
{
    g_clear_pointer(&self->plain, jx_plain_free);
    g_clear_pointer(&self->supervised, jx_supervised_free);
    g_clear_pointer(&self->request, json_decref);
    g_clear_pointer(&self->id, g_free);
    self->sandbox->id = NULL;
    self->sandbox->settings = NULL;
}

static void on_torn_down(void *data)
{
    DockerSandbox *self = data;
    drop_container(self);
    if (self->cards == CARDS_LOST) {
        self->sandbox->devices = NULL;
        g_clear_pointer(&self->lease, jx_lease_free);
    }
    self->state = PREPARING;
    if (self->is_to_close)
        close_sandbox(self);
    else
        prepare(self);
}

static void start_over(DockerSandbox *self)
{
    self->state = STARTING_OVER;
    disconnect(self);
}

static void on_outage_over(bool is_back, void *data)
{
    DockerSandbox *self = data;
    if (!is_back) {
        jx_sandbox_opened(self->sandbox, self->failure);
        return;
    }
    jx_images_forget_outages(self->docker->images);
    g_clear_pointer(&self->copy, jx_workspace_copy_close);
    start_over(self);
}

static void stop_preparing(DockerSandbox *self)
{
    jx_call_clear(&self->call);
    jx_source_clear(&self->timer);
    jx_outage_wait_cancel(self->outage);
    g_clear_pointer(&self->image_request, jx_image_request_cancel);
    g_clear_pointer(&self->proof, jx_workspace_proof_free);
    jx_lease_confirm(self->lease, NULL, NULL, NULL);
    if (!self->sandbox->travel)
        g_clear_pointer(&self->copy, jx_workspace_copy_close);
    if (self->cards != CARDS_SETTLED)
        g_clear_pointer(&self->lease, jx_lease_free);
}

static void fail(DockerSandbox *self, const GError *error)
{
    if (self->state >= AWAITING_ENGINE)
        return;
    g_clear_error(&self->failure);
    self->failure = g_error_copy(error);
    stop_preparing(self);
    if (self->supervised && jx_supervised_blames_socket(self->supervised, error)) {
        self->socket_failed = true;
        start_over(self);
        return;
    }
    if (!self->sandbox->travel && jx_is_workspace_error(self->spec, error) &&
        jx_workspace_may_travel(self->spec)) {
        jx_docker_note_lack(self->docker, self->spec);
        start_over(self);
        return;
    }
    self->state = AWAITING_ENGINE;
    /* An engine that has never answered is most likely not installed, or not the right one. */
    bool has_answered = jx_engine_api(self->docker->engine) != 0;
    if (has_answered && !jx_process_end_of_error(self->failure).final &&
        self->sandbox->request.use != JX_USE_CLEAN_UP) {
        jx_outage_wait_start(self->outage);
        return;
    }
    if (has_answered)
        jx_docker_purge_once(self->docker);
    jx_sandbox_opened(self->sandbox, self->failure);
}

/* 4. While the sandbox is open */

static JxSandboxProcess run(void *data, const JxSpawn *spawn, const JxProcessEvents *events,
                            void *events_data)
{
    return jx_plain_run(((DockerSandbox *)data)->plain, spawn, events, events_data);
}

static void assign_files(void *data, JxFileOwner owner, JxCallback done, void *done_data)
{
    DockerSandbox *self = data;
    bool changes = owner != self->file_owner;
    self->file_owner = owner;
    if (!changes || !jx_ownership_assign(self->sandbox, owner, done, done_data))
        jx_after(&self->timer, 0, done, done_data);
}

static JxFiles *files(void *data, const JxPathMap *shared)
{
    const DockerSandbox *self = data;
    const JxHelloMessage *hello = jx_session_hello(self->sandbox->session);
    return jx_docker_files_new(self->id, shared, hello->uid, hello->gid);
}

static void await_health(void *data, JxServiceReady ready, void *ready_data)
{
    DockerSandbox *self = data;
    self->health = jx_health_wait_start(self->docker->engine, self->sandbox, ready, ready_data);
}

/* 5. The sandbox closes */

static void on_disconnected(const JxSupervisedEnd *end, void *data)
{
    DockerSandbox *self = data;
    JxResourceKinds spared = self->cards == CARDS_LOST ? 0 : JX_KIND(JX_RESOURCE_LEASE);
    if (self->state == STARTING_OVER)
        jx_container_discard(self->sandbox, end, spared, on_torn_down, self);
    else
        jx_container_finish(self->sandbox, end, self->lease != NULL);
}

static void disconnect(DockerSandbox *self)
{
    g_autoptr(GByteArray) folders = jx_ownership_close(self->sandbox);
    jx_plain_hang_up(self->plain);
    if (self->supervised)
        jx_supervised_close(self->supervised, folders, on_disconnected, self);
    else
        on_disconnected(NULL, self);
}

static void give_up_on_create(void *data)
{
    DockerSandbox *self = data;
    self->state = CONNECTING;
    close_sandbox(self);
}

static void close_sandbox(void *data)
{
    DockerSandbox *self = data;
    self->is_to_close = true;
    /* The container's id must get into the record. */
    if (self->state == CREATING)
        jx_after(&self->timer, CREATE_WAIT_MS, give_up_on_create, self);
    if (self->state == CREATING || self->state == FREEING_NAME || self->state == STARTING_OVER)
        return;
    self->state = CLOSING;
    stop_preparing(self);
    jx_health_wait_cancel(self->health);
    disconnect(self);
}

static void free_sandbox(void *data)
{
    DockerSandbox *self = data;
    jx_workspace_copy_close(self->copy);
    drop_container(self);
    jx_health_wait_free(self->health);
    jx_lease_free(self->lease);
    json_decref(self->implied);
    jx_outage_wait_free(self->outage);
    json_decref(self->image);
    g_clear_error(&self->failure);
    g_free(self);
}

void jx_docker_sandbox_open(JxDocker *docker, JxSandbox *sandbox)
{
    static const JxSandboxOps ops = {resume,       run,           assign_files, files,
                                     await_health, close_sandbox, free_sandbox};
    DockerSandbox *self = g_new(DockerSandbox, 1);
    *self =
        (DockerSandbox){docker, sandbox, sandbox->request.spec, .file_owner = JX_OWNED_BY_SANDBOX};
    self->outage = jx_outage_wait_new(docker, sandbox, on_outage_over, self);
    sandbox->ops = &ops;
    sandbox->self = self;
    prepare(self);
}
