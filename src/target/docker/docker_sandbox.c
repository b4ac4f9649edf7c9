#include "target/docker/docker_sandbox.h"

#include "base/files.h"
#include "base/request.h"
#include "docker/api.h"
#include "docker/pull.h"
#include "sandbox/scope.h"
#include "sandbox/targets.h"
#include "spec/finish.h"
#include "spec/image_config.h"
#include "target/docker/binds.h"
#include "target/docker/files.h"
#include "target/docker/health.h"
#include "target/docker/keeper_socket.h"
#include "target/docker/labels.h"
#include "target/docker/ownership.h"
#include "target/docker/plain.h"
#include "target/docker/supervised.h"
#include "target/docker/sweep.h"
#include "target/docker/teardown.h"
#include "target/docker/workspace_copy.h"
#include "target/docker/workspace_mount.h"

#include <string.h>
#include <unistd.h>

enum {
    CREATE_WAIT_MS = 10000, /* for the answer to a create that we no longer want */
    NAME_POLL_MS = 100,
    NAME_POLLS = 300,
    OUTAGE_POLL_MS = 250,
    LONGEST_OUTAGE_MS = 2 * 60 * 1000,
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
    JxEngine *new_connection;
    bool has_waited;
    JxHealthWait *health;
    JxFileOwner file_owner;
} DockerSandbox;

static void create_if_prepared(void *data);
static void create(void *data);
static void fail(DockerSandbox *self, const GError *error);
static void disconnect(DockerSandbox *self);
static void close_sandbox(void *data);

static bool is_kept(const DockerSandbox *self)
{
    return self->sandbox->request.use == JX_USE_JOB && (!self->spec->remove || self->spec->detach);
}

static const json_t *own_mounts(const JxDocker *docker)
{
    return jx_json_at(docker->own_container, "Mounts");
}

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
    jx_docker_sweep_once(self->docker);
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

JxCardRequest jx_docker_card_request(const JxDocker *docker, const JxSpec *spec)
{
    JxCardRequest cards = jx_spec_card_request(spec);
    /* An engine on the network may have other cards than ours, so it gets Docker's own words as
     * they are, unless the job counts on a lease. */
    cards.lease_named = jx_origin_is_local(&jx_engine_endpoint(docker->engine)->origin) ||
                        spec->is_pipeline_job || cards.all || cards.share || cards.priority ||
                        cards.wait_ms >= 0;
    return cards;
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
    return jx_missing_sources(own_mounts(self->docker), request);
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

static bool needs_supervisor(const DockerSandbox *self)
{
    const JxSandboxRequest *request = &self->sandbox->request;
    /* An engine that emulates an image of another architecture may still run the supervisor. */
    if (request->use == JX_USE_MANY || request->use == JX_USE_CLEAN_UP || request->has_secrets)
        return true;
    return request->use == JX_USE_JOB && !jx_spec_is_plain(self->spec) &&
           jx_image_is_native(self->image);
}

static bool build_request(DockerSandbox *self, GError **error)
{
    JxDocker *docker = self->docker;
    JxSandbox *sandbox = self->sandbox;
    const JxSpec *spec = self->spec;
    json_t *request = self->request = json_deep_copy(self->implied ? self->implied : spec->request);
    sandbox->settings = request;
    const json_t *own = own_mounts(docker);
    if (!jx_mark_inherited_scopes(error) ||
        (sandbox->travel ? !jx_workspace_copy_mount(self->copy, own, request, error)
                         : own && !jx_translate_binds(own, request, spec->workspace_source, error)))
        return false;
    if (self->lease)
        jx_lease_apply(self->lease, request);
    jx_workspace_trust(spec, self->image, request);
    size_t index;
    if (spec->unbuffers_python &&
        jx_variable_in(jx_json_at(self->image, "Config.Env"), "PYTHONUNBUFFERED", &index) &&
        jx_variable_in(jx_json_at(request, "Env"), "PYTHONUNBUFFERED", &index))
        json_array_remove(jx_json_at(request, "Env"), index);
    if (sandbox->request.use != JX_USE_CLEAN_UP && !sandbox->travel)
        jx_ownership_begin(docker->engine, sandbox, request);

    const char *kind = spec->detach ? JX_KIND_DETACHED : JX_KIND_PLAIN;
    if (needs_supervisor(self)) {
        /* A kept container would outlive the socket's folder, and `docker cp` would fail for want
         * of it. */
        bool offers_socket = !is_kept(self) && !self->socket_failed && !docker->lacks_our_files;
        self->supervised =
            jx_supervised_new(docker->engine, sandbox, offers_socket, own_mounts(docker));
        jx_supervised_change_request(self->supervised, request, is_kept(self));
        kind = JX_KIND_SUPERVISED;
    } else {
        /* Podman loses the status of a container that it removes by itself. */
        jx_json_set(request, "HostConfig.AutoRemove", json_boolean(spec->detach && spec->remove));
    }
    json_t *labels = jx_json_ensure_object(request, "Labels");
    json_object_update_new(labels,
                           jx_docker_labels(docker, sandbox->request.record, is_kept(self)));
    json_object_set(labels, JX_LABEL_IMAGE, jx_json_at(self->image, "Id"));
    json_object_set_new(labels, JX_LABEL_KIND, json_string(kind));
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
    bool asks = sandbox->devices && !jx_engine_socket(docker->engine) && !needs_supervisor(self);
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
        jx_sweep_name(self->docker->engine, spec->name, self->sandbox->request.record->id,
                      on_name_freed, self);
    } else if (is_taken && self->docker->targets->background_count &&
               self->name_conflicts < NAME_POLLS) {
        /* An abandoned record that is being undone may hold the name. */
        jx_after(&self->timer, NAME_POLL_MS, create, self);
    } else {
        fail(self, error);
    }
}

static void record_container(DockerSandbox *self)
{
    json_auto_t *details = json_pack("{ss so}", "id", self->id, "engine",
                                     jx_json_text(jx_engine_host(self->docker->engine)));
    jx_sandbox_record(self->sandbox, JX_RESOURCE_PROCESSES, json_copy(details), -1);
    if (!is_kept(self))
        jx_sandbox_record(self->sandbox, JX_RESOURCE_CONTAINER, json_copy(details), -1);
    JX_AUTO_FD int listener = self->spec->detach ? jx_keeper_socket_listen(self->id) : -1;
    if (listener >= 0)
        jx_sandbox_record(self->sandbox, JX_RESOURCE_LOCK, NULL, listener);
}

static void on_connected(const GError *error, void *data);

static void start_over(DockerSandbox *self);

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
        record_container(self);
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
        jx_docker_sweep_once(self->docker);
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

/* If opening fails, it may start over: without the socket, with a copy of the workspace, or when
 * the engine is back */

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

static void ask_engine(void *data);

static void on_engine_asked(const JxReply *reply, void *data)
{
    DockerSandbox *self = data;
    JxDocker *docker = self->docker;
    bool is_away = reply->error && reply->error->code != JX_ERROR_EXHAUSTED,
         was_away = docker->outage_began != 0;
    if (is_away && !was_away)
        docker->outage_began = jx_now();
    if (is_away && !self->has_waited)
        on_notice("the engine does not answer; waiting up to two minutes for it", self);
    self->has_waited |= is_away;

    if (is_away && jx_now() - docker->outage_began < LONGEST_OUTAGE_MS) {
        jx_after(&self->timer, jx_jittered(OUTAGE_POLL_MS), ask_engine, self);
    } else if (!is_away && self->has_waited) {
        self->has_waited = false;
        jx_images_forget_outages(docker->images);
        g_clear_pointer(&self->copy, jx_workspace_copy_close);
        start_over(self);
    } else {
        jx_sandbox_opened(self->sandbox, self->failure);
    }
}

/* An engine that is shutting down still serves its open connections, so ask on a new connection. */
static void ask_engine(void *data)
{
    DockerSandbox *self = data;
    jx_engine_free(self->new_connection);
    self->new_connection = jx_engine_new(NULL);
    if (self->new_connection)
        jx_engine_ready(&self->call, self->new_connection, on_engine_asked, self);
    else
        jx_sandbox_opened(self->sandbox, self->failure);
}

static void stop_preparing(DockerSandbox *self)
{
    jx_call_clear(&self->call);
    jx_source_clear(&self->timer);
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
        ask_engine(self);
        return;
    }
    if (has_answered)
        jx_docker_sweep_once(self->docker);
    jx_sandbox_opened(self->sandbox, self->failure);
}

/* 4. While it is open */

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

/* 5. It closes */

static void on_disconnected(const JxSupervisedEnd *end, void *data)
{
    DockerSandbox *self = data;
    JxSandbox *sandbox = self->sandbox;
    JxRecord *record = sandbox->request.record;
    JxResource *processes = jx_sandbox_resource(sandbox, JX_RESOURCE_PROCESSES);
    bool is_clean = end->message && !end->message->survivors;
    if (self->supervised &&
        (is_clean || end->is_frozen || end->message || self->state == STARTING_OVER))
        jx_record_set(record, processes, is_clean ? JX_DETAIL_EXITING : JX_DETAIL_KILL,
                      json_true());

    if (self->state == STARTING_OVER) {
        /* A kept container that never ran its job would only be in the way. */
        if (processes && is_kept(self))
            jx_sandbox_record(sandbox, JX_RESOURCE_CONTAINER, json_copy(processes->details), -1);
        JxResourceKinds kept = self->cards == CARDS_LOST ? 0 : JX_KIND(JX_RESOURCE_LEASE);
        record->is_stuck = false;
        jx_undo(sandbox->targets, record,
                &(JxUndo){sandbox->number, JX_ALL_KINDS & ~kept, .done = on_torn_down}, self);
        return;
    }
    if (jx_record_is_detached(record)) {
        /* The keeper waits for the container only if there will be something to do then. */
        if (!self->lease && !jx_sandbox_resource(sandbox, JX_RESOURCE_FILES)) {
            jx_record_drop(record, processes);
            jx_record_drop(record, jx_sandbox_resource(sandbox, JX_RESOURCE_LOCK));
        }
        jx_sandbox_undo(sandbox, 0, NULL);
        return;
    }

    /* On a silent network each call would wait for its time-out, so the keeper makes them. */
    record->is_stuck |= end->is_frozen && sandbox->request.beat_ms;
    jx_ownership_closed(sandbox, end->message);
    JxResourceKinds awaited = JX_ALL_KINDS;
    if (is_clean && !sandbox->was_stopped && !is_kept(self) && !jx_spec_is_noticeable(self->spec)) {
        /* Nothing runs any more, and the engine removes the container by itself. A lease still
         * lasts until the container has stopped. */
        awaited &= ~JX_KIND(JX_RESOURCE_CONTAINER);
        if (!self->lease)
            jx_record_drop(record, processes);
        if (sandbox->targets->settings.leaves_early)
            jx_record_drop(record, jx_sandbox_resource(sandbox, JX_RESOURCE_CONTAINER));
    }
    jx_sandbox_undo(sandbox, awaited, end->end);
}

static void disconnect(DockerSandbox *self)
{
    g_autoptr(GByteArray) folders = jx_ownership_close(self->sandbox);
    jx_plain_hang_up(self->plain);
    if (self->supervised)
        jx_supervised_close(self->supervised, folders, on_disconnected, self);
    else
        on_disconnected(&(JxSupervisedEnd){0}, self);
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
    jx_engine_free(self->new_connection);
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
    sandbox->ops = &ops;
    sandbox->self = self;
    prepare(self);
}
