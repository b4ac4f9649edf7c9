#include "job/head_start.h"

#include "job/image.h"

struct JxHeadStart {
    const JxObserver *observer;
    void *observer_data;
    JxHeadStartSettled settled;
    void *data;

    JxImageRequest *pull;
    json_t *pulled;
    GError *pull_error;

    JxPreparation *preparation;
    JxSupervised *container;
    JxSession *session;
    JxSource *review;
    bool unusable, closing;
};

static void review(void *data);

static void on_closed(const JxSupervisedEnd *end, void *data)
{
    JxHeadStart *self = data;
    self->container = NULL;
    self->session = NULL;
    self->closing = false;
    review(self);
}

static bool is_stale(const JxHeadStart *self)
{
    return self->container && self->pulled &&
           !json_equal(jx_json_at(jx_supervised_prepared(self->container)->image, "Id"),
                       jx_json_at(self->pulled, "Id"));
}

static void review(void *data)
{
    JxHeadStart *self = data;
    if (self->closing)
        return;
    if (self->unusable || self->pull_error || is_stale(self)) {
        g_clear_pointer(&self->preparation, jx_preparation_cancel);
        self->closing = self->container != NULL;
        if (self->closing)
            jx_supervised_close(self->container, true, on_closed, self);
    }
    if (self->pull || self->preparation || self->closing || (self->container && !self->session))
        return;
    self->settled(self->container, self->session, self->pull_error, self->data);
    jx_source_clear(&self->review);
    json_decref(self->pulled);
    g_clear_error(&self->pull_error);
    g_free(self);
}

static void on_pulled(json_t *image, const GError *error, void *data)
{
    JxHeadStart *self = data;
    self->pull = NULL;
    self->pulled = json_incref(image);
    self->pull_error = error ? g_error_copy(error) : NULL;
    review(self);
}

/* A fault is left for the ordinary way to meet again, and to report. */
static void on_ready(JxSession *session, const GError *error, void *data)
{
    JxHeadStart *self = data;
    self->session = session;
    self->unusable |= error != NULL;
    review(self);
}

/* The engine would run it, with the job's mounts, whether or not the image proves current. */
static bool has_health_check(const JxPrepared *prepared)
{
    const json_t *test = jx_json_at(prepared->request, "Healthcheck.Test");
    if (!json_array_size(test))
        test = jx_json_at(prepared->image, "Config.Healthcheck.Test");
    return json_array_size(test) > 1; /* ["NONE"] turns it off */
}

static void on_prepared(JxPrepared *prepared, const GError *error, void *data)
{
    JxHeadStart *self = data;
    self->preparation = NULL;
    if (prepared && jx_supervised_suits(prepared) && !has_health_check(prepared)) {
        JxSupervisedEvents events = {on_ready, self->observer->notice, self->observer_data};
        self->container = jx_supervised_start(prepared, JX_FOR_A_JOB, &events, self);
    } else {
        jx_prepared_free(prepared);
    }
    review(self);
}

bool jx_head_start_suits(const JxDocker *docker, const JxSpec *spec)
{
    return docker->hurried && spec->pull == JX_PULL_ALWAYS && spec->remove && !spec->accel &&
           !jx_spec_plain_option(spec) && !jx_supervised_is_noticeable(spec);
}

JxHeadStart *jx_head_start(JxDocker *docker, const JxSpec *spec, const JxObserver *observer,
                           void *observer_data, JxHeadStartSettled settled, void *data)
{
    JxHeadStart *self = g_new(JxHeadStart, 1);
    *self = (JxHeadStart){observer, observer_data, settled, data};
    self->pull =
        jx_images_get(docker->images, spec, spec->pull, observer, observer_data, on_pulled, self);
    self->preparation = jx_prepare_without_pull(docker, spec, on_prepared, self);
    return self;
}

void jx_head_start_abandon(JxHeadStart *self)
{
    g_clear_pointer(&self->pull, jx_image_request_cancel);
    self->unusable = true;
    jx_after(&self->review, 0, review, self);
}
