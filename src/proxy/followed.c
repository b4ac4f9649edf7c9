#include "proxy/followed.h"

#include "base/units.h"
#include "docker/api.h"
#include "proxy/create_request.h"
#include "session/session.h"
#include "target/docker/labels.h"
#include "target/docker/ownership.h"
#include "target/docker/teardown.h"

#include <signal.h>
#include <string.h>

enum {
    /* A client starts its container at once, or else waits for the cards again. */
    UNSTARTED_MS = 5000,
    LOOK_AGAIN_MS = 200,
    KEEPER_DELAY_MS = 1000, /* the keeper acts on --timeout only if we have not by then */
};

typedef enum {
    WAITING,
    STARTING, /* a create or a start is on its way */
    CREATED,
    RUNNING,
    ENDING,
} State;

struct JxFollowed {
    JxPipeline *pipeline;
    JxPipelineMember member;
    JxCaller *caller;
    State state;
    JxRecord *record;
    json_t *request, *image;
    char *id, *name;
    gint64 began_us; /* of a run that an earlier proxy began; else 0 */
    JxLease *lease;
    bool is_confirmed;       /* see jx_followed_confirm() */
    bool has_run;            /* before this run */
    bool is_to_end;          /* its job has ended, or is cancelled */
    bool is_told_to_stop;    /* by a client */
    JxPipelineResult result; /* its state is JX_STATE_QUEUED until that is known */
    unsigned starts;         /* calls that are at the engine */
    JxCall *wait, *early_wait, *inspection;
    JxSource *timer, *deadline;
    GPtrArray *awaiting; /* of JxSource */
    JxDone ready;
    void *data;
};

static JxEngine *engine_of(const JxFollowed *followed)
{
    return followed->pipeline->all->engine;
}

static void on_notice(const char *text, void *data)
{
    jx_pipeline_notice(((JxFollowed *)data)->pipeline, text);
}

static void wake(JxFollowed *followed)
{
    for (guint i = 0; i < followed->awaiting->len; i++) {
        if (!g_source_is_destroyed(followed->awaiting->pdata[i]))
            g_source_set_ready_time(followed->awaiting->pdata[i], 0);
    }
    g_ptr_array_set_size(followed->awaiting, 0);
}

/* Its end */

/* The first cause counts. */
static void set_result(JxFollowed *followed, JxJobState state, int exit_code, const char *reason)
{
    if (followed->result.state == JX_STATE_QUEUED)
        followed->result = (JxPipelineResult){state, exit_code, reason};
}

static void release_cards(JxFollowed *followed)
{
    if (!followed->lease)
        return;
    g_clear_pointer(&followed->lease, jx_lease_free);
    jx_pipeline_drop_card_user(followed->pipeline, followed->result);
}

static void followed_free(void *data)
{
    g_autofree JxFollowed *followed = data;
    wake(followed);
    release_cards(followed);
    jx_record_close(followed->record);
    jx_pipeline_leave(followed->pipeline, &followed->member);
    jx_caller_free(followed->caller);
    json_decref(followed->request);
    json_decref(followed->image);
    g_ptr_array_unref(followed->awaiting);
    g_free(followed->id);
    g_free(followed->name);
}

static void stop_watching(JxFollowed *followed)
{
    jx_call_clear(&followed->wait);
    jx_call_clear(&followed->early_wait);
    jx_call_clear(&followed->inspection);
    jx_source_clear(&followed->timer);
    jx_source_clear(&followed->deadline);
}

static void end(void *data)
{
    JxFollowed *followed = data;
    JxRecord *record = followed->record;
    stop_watching(followed);
    if (followed->state == RUNNING)
        set_result(followed, JX_STATE_FAILURE, -1, "the container's exit code is not known");
    set_result(followed, JX_STATE_CANCELLED, -1, "the container was not started");
    followed->state = ENDING;
    jx_record_drop(record, jx_record_find(record, 0, JX_RESOURCE_PROCESSES));
    release_cards(followed);
    jx_undo(followed->pipeline->all->settings.targets, record,
            &(JxUndo){0, JX_ALL_KINDS, on_notice, followed_free}, followed);
}

void jx_followed_cancel(JxFollowed *followed)
{
    end(followed);
}

/* Its run */

static void await_stop(void *data);

static void on_inspected(const JxReply *reply, void *data)
{
    JxFollowed *followed = data;
    bool is_gone = reply->status == 404;
    bool may_run = jx_container_has_processes(reply->json) || (reply->error && !is_gone);
    if (followed->state == CREATED ? is_gone : !may_run) {
        /* The wait is about to bring the exit code. */
        if (!followed->wait)
            end(followed);
        return;
    }
    wake(followed);
    if (reply->error && followed->is_to_end) {
        /* The keeper tries again. */
        stop_watching(followed);
        set_result(followed, JX_STATE_FAILURE, -1, "the engine does not answer");
        followed_free(followed);
    } else if (followed->state == RUNNING && !followed->wait) {
        /* It has a restart policy, or the engine is away. */
        if (!followed->result.reason)
            followed->result = (JxPipelineResult){0};
        jx_after(&followed->timer, LOOK_AGAIN_MS, await_stop, followed);
    }
}

static void inspect(JxFollowed *followed)
{
    jx_api_inspect_container(&followed->inspection, engine_of(followed), followed->id, on_inspected,
                             followed);
}

static void read_exit_code(const JxReply *reply, void *data)
{
    JxFollowed *followed = data;
    int code = (int)jx_json_integer(reply->json, "StatusCode");
    if (followed->pipeline->state != JX_PIPELINE_ACTIVE)
        set_result(followed, JX_STATE_CANCELLED, -1, "its pipeline job ended first");
    /* GitHub's runner and Jenkins end every job's container so, whatever the job's result. */
    if (followed->is_told_to_stop &&
        (code == JX_EXIT_SIGNAL + SIGKILL || code == JX_EXIT_SIGNAL + SIGTERM))
        set_result(followed, JX_STATE_CANCELLED, code,
                   "its client stopped the container, and alone knows the job's result");
    if (!reply->error)
        set_result(followed, code ? JX_STATE_FAILURE : JX_STATE_SUCCESS, code, NULL);
}

static void on_stopped(const JxReply *reply, void *followed)
{
    read_exit_code(reply, followed);
    inspect(followed);
}

/* A container that removes itself may be gone, with its exit code, before its start is answered. */
static void wait_before_start(JxFollowed *followed)
{
    if (followed->lease && jx_json_true(followed->request, "HostConfig.AutoRemove"))
        jx_api_wait(&followed->early_wait, engine_of(followed), followed->id, JX_WAIT_NEXT_EXIT, 0,
                    &(JxCallEvents){.done = read_exit_code}, followed);
}

static void await_stop(void *data)
{
    JxFollowed *followed = data;
    jx_api_wait(&followed->wait, engine_of(followed), followed->id, JX_WAIT_NOT_RUNNING, 0,
                &(JxCallEvents){.done = on_stopped}, followed);
}

/* The wait sees whether this has worked. */
static void ignore_outcome(const GError *error, void *targets)
{
    jx_background_done(targets);
}

static void stop(const JxFollowed *followed)
{
    jx_teardown(engine_of(followed), followed->id, JX_END_WITH_GRACE, false, ignore_outcome,
                jx_background_start(followed->pipeline->all->settings.targets));
}

static void on_deadline(void *data)
{
    JxFollowed *followed = data;
    g_autofree char *limit = jx_format_duration(followed->pipeline->all->settings.timeout_ms);
    g_autofree char *text = g_strdup_printf(
        "stopping the container %.12s: its job has held cards for the --timeout of %s",
        followed->id, limit);
    on_notice(text, followed);
    set_result(followed, JX_STATE_FAILURE, JX_EXIT_TIMEOUT, "the proxy's --timeout ran out");
    stop(followed);
}

/* From here on the keeper waits for the container's end, should the proxy die. */
static void record_run(JxFollowed *followed)
{
    JxRecord *record = followed->record;
    if (jx_record_find(record, 0, JX_RESOURCE_PROCESSES))
        return;
    json_t *details =
        json_pack("{ss so sb}", "id", followed->id, "engine",
                  jx_json_text(jx_engine_host(engine_of(followed))), JX_DETAIL_DETACHED, true);
    jx_record_add(record, (JxResource){JX_RESOURCE_PROCESSES, JX_TARGET_DOCKER, 0, details, -1});
}

static void arm_files(const JxFollowed *followed)
{
    jx_record_set(followed->record, jx_record_find(followed->record, 0, JX_RESOURCE_FILES),
                  JX_DETAIL_ARMED, json_true());
}

static void watch_run(JxFollowed *followed)
{
    const JxPipeline *pipeline = followed->pipeline;
    followed->state = RUNNING;
    await_stop(followed);
    if (followed->lease && pipeline->all->settings.timeout_ms) {
        gint64 deadline = pipeline->cards_since + pipeline->all->settings.timeout_ms;
        jx_after(&followed->deadline, MAX(deadline - jx_now(), 0), on_deadline, followed);
        jx_record_set(followed->record, jx_record_find(followed->record, 0, JX_RESOURCE_PROCESSES),
                      JX_DETAIL_DEADLINE, json_integer(deadline + KEEPER_DELAY_MS));
    }
    if (followed->is_to_end)
        stop(followed);
    if (followed->awaiting->len)
        inspect(followed);
}

/* With the lock in the keeper's hands too, `jobs` goes on showing the job as running should the
 * proxy die. */
static void show_running(const JxFollowed *followed)
{
    JxCommandRecord *history = followed->pipeline->history;
    jx_command_record_running(history, NULL);
    if (history && !jx_record_find(followed->record, 0, JX_RESOURCE_LOCK))
        jx_record_add(followed->record, (JxResource){JX_RESOURCE_LOCK, JX_TARGET_HOST,
                                                     .lock = jx_command_record_lock(history)});
}

void jx_followed_answered(JxFollowed *followed, int status, const json_t *reply)
{
    const char *id = jx_json_string(reply, "Id");
    bool is_refused = !status || status >= 400 || (!followed->id && !id);
    if (is_refused && !jx_record_find(followed->record, 0, JX_RESOURCE_PROCESSES))
        set_result(followed, JX_STATE_FAILURE, JX_EXIT_FAILURE, "the engine refused the container");
    if (!followed->id && is_refused) {
        end(followed);
    } else if (!followed->id) {
        followed->id = g_strdup(id);
        followed->starts = 0;
        followed->state = CREATED;
        jx_after(&followed->timer, UNSTARTED_MS, end, followed);
    } else {
        if (!is_refused)
            record_run(followed);
        if (!is_refused && followed->lease)
            show_running(followed);
        if (--followed->starts == 0)
            watch_run(followed);
    }
}

static void set_name(JxFollowed *followed, const json_t *inspected)
{
    const char *name = jx_json_string(inspected, "Name");
    g_free(followed->name);
    followed->name = g_strdup(name ? jx_engine_container_name(name) : NULL);
}

bool jx_followed_restart(JxFollowed *followed, const json_t *inspected)
{
    if (followed->state == WAITING || followed->state == ENDING)
        return false;
    stop_watching(followed);
    set_name(followed, inspected);
    if (followed->state == CREATED) {
        arm_files(followed);
        wait_before_start(followed);
    }
    followed->state = STARTING;
    followed->starts++;
    return true;
}

/* The scope has been undone. What is left was made outside it, and only started by this job. */
static void on_job_ended(void *data)
{
    JxFollowed *followed = data;
    followed->is_to_end = true;
    if (followed->state == CREATED || (followed->state == RUNNING && !followed->lease))
        end(followed);
    else if (followed->state == RUNNING)
        stop(followed);
}

static void on_cancel(const char *job, void *data)
{
    JxPipeline *pipeline = data;
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_FAILED, "the job was cancelled while it waited for cards");
    for (const GList *link = pipeline->members[JX_MEMBER_CONTAINER].head; link; link = link->next) {
        JxFollowed *followed = ((JxPipelineMember *)link->data)->data;
        if (!followed->lease)
            continue;
        set_result(followed, JX_STATE_CANCELLED, -1, "it was cancelled");
        if (followed->state == WAITING)
            followed->ready(error, followed->data);
        else
            on_job_ended(followed);
    }
}

/* Its beginning */

static const char *title_of(const JxFollowed *followed)
{
    const char *title = followed->caller->job->title;
    const char *image = jx_json_string(followed->request, "Image");
    return title ? title : (image ? image : "a container");
}

static void on_waiting(const char *text, void *data)
{
    JxFollowed *followed = data;
    jx_command_record_notice(followed->pipeline->history, NULL, text);
    on_notice(text, followed);
}

static void begin(void *data)
{
    JxFollowed *followed = data;
    JxPipeline *pipeline = followed->pipeline;
    json_t *request = followed->request;
    if (followed->lease) {
        gint64 since =
            jx_now() - (followed->began_us ? g_get_real_time() - followed->began_us : 0) / 1000;
        pipeline->cards_since = pipeline->cards_since ? MIN(pipeline->cards_since, since) : since;
        const char *const *devices = jx_lease_devices(followed->lease);
        if (followed->began_us)
            jx_pipeline_open_history(pipeline, title_of(followed), devices[0], on_cancel);
        jx_command_record_devices(pipeline->history, NULL, devices);
        jx_record_add(followed->record, (JxResource){JX_RESOURCE_LEASE, JX_TARGET_HOST,
                                                     .lock = jx_lease_descriptor(followed->lease)});
    }
    if (!followed->id) {
        json_t *labels = jx_json_ensure_object(request, "Labels");
        /* The image may have this label too, from `docker commit`. */
        json_object_set_new(labels, JX_LABEL_CARDS, json_string(JX_NO_CARDS));
        if (followed->lease)
            jx_lease_apply(followed->lease, request);
        json_object_set(labels, JX_LABEL_IMAGE, jx_json_at(followed->image, "Id"));
        json_object_set_new(labels, JX_LABEL_PROXY, jx_json_text(pipeline->all->settings.socket));
        json_object_set_new(labels, JX_LABEL_WRITER, json_string(followed->record->id));
        jx_caller_label(followed->caller, request);
    }
    /* The keeper of an earlier proxy follows the same container, and is no other writer. */
    const char *writer = jx_container_label(request, JX_LABEL_WRITER);
    jx_ownership_begin_for(
        engine_of(followed), followed->record,
        &(JxProxiedContainer){writer ? writer : followed->record->id, followed->caller->uid,
                              followed->caller->gid,
                              followed->began_us ? followed->began_us : g_get_real_time(),
                              followed->image, .exists = followed->id != NULL},
        request);
    if (followed->id) {
        arm_files(followed);
        wait_before_start(followed);
    }
    /* The keeper would wait for ever for one that has never been started. */
    if (followed->has_run)
        record_run(followed);
    followed->state = STARTING;
    followed->starts = 1;
    followed->ready(NULL, followed->data);
}

static void on_cards(const GError *error, void *data)
{
    JxFollowed *followed = data;
    if (!error) {
        begin(followed);
        return;
    }
    set_result(followed, JX_STATE_FAILURE, JX_EXIT_FAILURE, "it could not get its cards");
    followed->ready(error, followed->data);
}

static void on_confirmed(const GError *error, void *data)
{
    JxFollowed *followed = data;
    if (error) {
        on_cards(error, followed);
        return;
    }
    followed->state = STARTING;
    followed->ready(NULL, followed->data);
}

bool jx_followed_confirm(JxFollowed *followed, JxDone ready, void *data)
{
    if (followed->is_confirmed ||
        !jx_lease_confirm(followed->lease, followed->id, on_confirmed, followed))
        return false;
    followed->is_confirmed = true;
    followed->state = WAITING;
    followed->ready = ready;
    followed->data = data;
    return true;
}

static JxFollowed *follow(JxFollowed settings, const JxCaller *caller, JxCardRequest cards)
{
    JxFollowed *followed = g_memdup2(&settings, sizeof settings);
    JxPipeline *pipeline = followed->pipeline;
    JxTargets *targets = pipeline->all->settings.targets;
    followed->member = (JxPipelineMember){JX_MEMBER_CONTAINER, on_job_ended, followed};
    followed->caller = jx_caller_copy(caller);
    followed->record = jx_record_new(targets->records);
    followed->awaiting = g_ptr_array_new_with_free_func((GDestroyNotify)g_source_unref);
    jx_pipeline_join(pipeline, &followed->member);

    cards.title = title_of(followed);
    cards.pipeline = caller->job;
    cards.wait_ms = -1;
    cards.hides_command = true;
    followed->lease = jx_lease_start(pipeline->all->leases, &cards,
                                     &(JxLeaseEvents){on_waiting, on_notice, on_cards}, followed);
    pipeline->card_users += followed->lease != NULL;
    if (!followed->lease)
        jx_after(&followed->timer, 0, begin, followed);
    else if (!followed->began_us)
        jx_pipeline_open_history(pipeline, cards.title, NULL, on_cancel);
    return followed;
}

JxFollowed *jx_follow_new(JxPipeline *pipeline, const JxCaller *caller, json_t *request,
                          json_t *image, JxDone ready, void *data)
{
    return follow((JxFollowed){pipeline, .request = json_incref(request),
                               .image = json_incref(image), .ready = ready, .data = data},
                  caller,
                  (JxCardRequest){.request = request,
                                  .lease_named = true,
                                  .all = pipeline->all->settings.accel_all,
                                  .variables = json_object_get(request, "Env")});
}

static JxFollowed *follow_existing(JxFollowed settings, const JxCaller *caller, json_t *inspected)
{
    settings.id = g_strdup(jx_json_string(inspected, "Id"));
    set_name(&settings, inspected);
    settings.is_confirmed = true; /* it existed before its cards were checked */
    settings.has_run = !jx_json_is(inspected, "State.Status", "created");
    settings.request = jx_request_of_container(inspected);
    settings.image = json_pack("{sO*}", "Id", jx_json_at(inspected, "Image"));
    g_autofree char *cards = jx_container_cards(inspected, settings.request);
    return follow(settings, caller,
                  (JxCardRequest){.fixed = cards, .lease_named = !settings.began_us});
}

JxFollowed *jx_follow_stopped(JxPipeline *pipeline, const JxCaller *caller, json_t *inspected,
                              JxDone ready, void *data)
{
    return follow_existing((JxFollowed){pipeline, .ready = ready, .data = data}, caller, inspected);
}

static void on_adopted(const GError *error, void *data)
{
    JxFollowed *followed = data;
    if (error)
        end(followed);
    else
        jx_followed_answered(followed, 204, NULL);
}

void jx_follow_running(JxPipeline *pipeline, const JxCaller *caller, json_t *inspected)
{
    /* The engine notes the start only when the first process may have written already. */
    gint64 began_ms = jx_parse_instant(jx_json_string(inspected, "State.StartedAt")) - 1000;
    JxFollowed *followed =
        follow_existing((JxFollowed){pipeline, .began_us = began_ms * 1000, .ready = on_adopted},
                        caller, inspected);
    followed->data = followed;
}

/* For clients' calls */

JxFollowed *jx_followed_find(const JxPipelines *all, const char *container)
{
    JxFollowed *by_id = NULL;
    GHashTableIter pipelines;
    g_hash_table_iter_init(&pipelines, all->by_key);
    for (JxPipeline *pipeline; g_hash_table_iter_next(&pipelines, NULL, (void **)&pipeline);) {
        for (const GList *link = pipeline->members[JX_MEMBER_CONTAINER].head; link;
             link = link->next) {
            JxFollowed *followed = ((JxPipelineMember *)link->data)->data;
            if (followed->id && g_strcmp0(followed->name, jx_engine_container_name(container)) == 0)
                return followed;
            if (followed->id && g_str_has_prefix(followed->id, container))
                by_id = followed;
        }
    }
    return by_id;
}

JxPipeline *jx_followed_pipeline(const JxFollowed *followed)
{
    return followed->pipeline;
}

void jx_followed_expect_end(JxFollowed *followed)
{
    followed->is_told_to_stop = true;
}

void jx_followed_await(JxFollowed *followed, JxSource **slot, JxCallback callback, void *data)
{
    jx_after(slot, 0, callback, data);
    g_source_set_ready_time(*slot, -1);
    g_ptr_array_add(followed->awaiting, g_source_ref(*slot));
    if (followed->state == CREATED || followed->state == RUNNING)
        inspect(followed);
}

bool jx_followed_is_waiting(const JxFollowed *followed)
{
    return followed->state == WAITING;
}
