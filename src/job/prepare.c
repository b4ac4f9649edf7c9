#include "job/prepare.h"

#include "base/owner.h"
#include "docker/pull.h"
#include "job/image.h"
#include "job/paths.h"
#include "job/sweep.h"
#include "job/verdict.h"
#include "job/workspace.h"

/* Counted with g_rc_box, since the observer may cancel it between two of our reports. */
struct JxPreparation {
    JxPrepared *prepared; /* NULL once it is cancelled or handed over */
    JxObserver observer;
    void *observer_data;
    JxPreparationDone done;
    void *data;
    JxImageRequest *image_request;
    JxCall *own_container;
    JxSource *review;
    bool awaits_cards, queues, pulls, held;
    JxPhase phase;
};

void jx_prepared_free(JxPrepared *prepared)
{
    if (!prepared)
        return;
    jx_guardian_dismiss(prepared->guardian);
    jx_lease_free(prepared->lease);
    json_decref(prepared->request);
    json_decref(prepared->image);
    json_decref(prepared->own_mounts);
    g_free(prepared->landmark);
    g_free(prepared);
}

void jx_preparation_cancel(JxPreparation *preparation)
{
    if (!preparation)
        return;
    jx_image_request_cancel(preparation->image_request);
    jx_call_clear(&preparation->own_container);
    jx_source_clear(&preparation->review);
    jx_prepared_free(g_steal_pointer(&preparation->prepared));
    g_rc_box_release(preparation);
}

static void fail(JxPreparation *preparation, const GError *error)
{
    preparation->done(NULL, error, preparation->data);
    jx_preparation_cancel(preparation);
}

static bool complete(JxPrepared *prepared, GError **error)
{
    const JxSpec *spec = prepared->spec;
    prepared->request = json_deep_copy(spec->request);
    if (prepared->own_mounts &&
        !jx_translate_binds(prepared->own_mounts, prepared->request, spec->workspace_source, error))
        return false;
    if (prepared->lease)
        jx_lease_apply(prepared->lease, prepared->request);
    prepared->has_lease = prepared->lease && (spec->accel || spec->lease_cards);
    prepared->landmark = jx_workspace_landmark(spec);
    jx_workspace_trust(spec, prepared->image, prepared->request);
    prepared->gives_back = jx_workspace_ownership(spec, prepared->image, &prepared->ownership);
    return true;
}

static void review(void *data)
{
    JxPreparation *preparation = data;
    if (preparation->image_request || preparation->own_container || preparation->awaits_cards ||
        preparation->held)
        return;
    g_autoptr(GError) error = NULL;
    if (!complete(preparation->prepared, &error)) {
        fail(preparation, error);
        return;
    }
    preparation->done(g_steal_pointer(&preparation->prepared), NULL, preparation->data);
    jx_preparation_cancel(preparation);
}

static void review_soon(JxPreparation *preparation)
{
    jx_after(&preparation->review, 0, review, preparation);
}

/* False if the observer has cancelled the preparation. */
static bool report_phase(JxPreparation *preparation)
{
    JxPhase phase = preparation->pulls ? JX_PHASE_PULLING : JX_PHASE_PREPARING;
    if (preparation->queues)
        phase = JX_PHASE_WAITING;
    if (phase == preparation->phase)
        return true;
    preparation->phase = phase;
    g_rc_box_acquire(preparation)->observer.phase(phase, preparation->observer_data);
    bool alive = preparation->prepared != NULL;
    g_rc_box_release(preparation);
    return alive;
}

static void on_notice(const char *text, void *data)
{
    const JxPreparation *preparation = data;
    preparation->observer.notice(text, preparation->observer_data);
}

static void on_pull(const JxPullProgress *progress, void *data)
{
    JxPreparation *preparation = data;
    preparation->pulls = progress->stage == JX_PULL_STARTED || progress->stage == JX_PULL_MOVED;
    if (report_phase(preparation))
        preparation->observer.pull(progress, preparation->observer_data);
}

static void on_image(json_t *image, const GError *error, void *data)
{
    JxPreparation *preparation = data;
    preparation->image_request = NULL;
    preparation->prepared->image = json_incref(image);
    if (error)
        fail(preparation, error);
    else
        review(preparation);
}

static void on_waiting(const char *text, void *data)
{
    JxPreparation *preparation = data;
    preparation->queues = true;
    if (report_phase(preparation))
        on_notice(text, preparation);
}

static void on_settled(const GError *error, void *data)
{
    JxPreparation *preparation = data;
    if (g_error_matches(error, JX_ERROR, JX_ERROR_TIMED_OUT)) {
        g_autoptr(GError) late =
            g_error_new_literal(JX_EXIT_ERROR, JX_EXIT_TIMEOUT, error->message);
        fail(preparation, late);
    } else if (error) {
        fail(preparation, error);
    } else {
        preparation->awaits_cards = preparation->queues = false;
        review_soon(preparation);
        if (report_phase(preparation))
            preparation->observer.devices(jx_lease_devices(preparation->prepared->lease),
                                          preparation->observer_data);
    }
}

/* An engine that does not know our container is a neighbour, as docker:dind is. Paths are then
 * left as they are, and the workspace's landmark tells whether they are shared. */
static void on_own_container(const JxReply *reply, void *data)
{
    JxPreparation *preparation = data;
    preparation->prepared->own_mounts = json_incref(jx_json_at(reply->json, "Mounts"));
    review(preparation);
}

static JxPreparation *prepare(JxDocker *docker, const JxSpec *spec, JxPullPolicy policy,
                              const JxObserver *observer, void *observer_data,
                              JxPreparationDone done, void *data)
{
    JxPreparation *preparation = g_rc_box_new(JxPreparation);
    JxPrepared *prepared = g_new(JxPrepared, 1);
    *prepared = (JxPrepared){.docker = docker, .spec = spec};
    *preparation =
        (JxPreparation){prepared, jx_observer_complete(observer), observer_data, done, data};

    preparation->image_request = jx_images_get(docker->images, spec, policy,
                                               &(JxObserver){.notice = on_notice, .pull = on_pull},
                                               preparation, on_image, preparation);
    JxCardRequest cards = jx_spec_card_request(spec);
    prepared->lease = jx_lease_start(
        docker->leases, &cards,
        &(JxLeaseEvents){.waiting = on_waiting, .notice = on_notice, .settled = on_settled},
        preparation);
    preparation->awaits_cards = prepared->lease != NULL;

    g_autofree char *id = jx_own_container();
    if (id) {
        g_autofree char *path = jx_url_path("/containers/%s/json", id);
        jx_engine_call(&preparation->own_container, docker->engine, &(JxRequest){.path = path},
                       on_own_container, preparation);
    }
    return preparation;
}

JxPreparation *jx_prepare(JxDocker *docker, const JxSpec *spec, const JxObserver *observer,
                          void *observer_data, JxPreparationDone done, void *data)
{
    return prepare(docker, spec, spec->pull, observer, observer_data, done, data);
}

JxPreparation *jx_prepare_without_pull(JxDocker *docker, const JxSpec *spec, JxPreparationDone done,
                                       void *data)
{
    return prepare(docker, spec, JX_PULL_NEVER, NULL, NULL, done, data);
}

void jx_preparation_hold(JxPreparation *preparation, bool held)
{
    preparation->held = held;
    review_soon(preparation);
}

void jx_prepared_label(JxPrepared *prepared, const char *kind, bool kept)
{
    json_t *labels = jx_json_ensure_object(prepared->request, "Labels");
    json_object_set_new(labels, JX_LABEL_OWNER, json_string(jx_owner_self()));
    json_object_set(labels, JX_LABEL_IMAGE, json_object_get(prepared->image, "Id"));
    json_object_set_new(labels, JX_LABEL_KIND, json_string(kind));
    const char *scope = prepared->spec->scope;
    if (scope || !kept)
        json_object_set_new(labels, JX_LABEL_SCOPE, jx_json_text(scope ? scope : jx_owner_self()));
}

char *jx_prepared_probe(const JxPrepared *prepared)
{
    if (!prepared->landmark)
        return NULL;
    return g_build_filename(prepared->spec->workspace_target, prepared->landmark, NULL);
}
