#include "job/live.h"

#include "job/supervised.h"

struct JxLive {
    JxPreparation *preparation;
    JxSupervised *container;
    JxSource *timer;
    JxObserver observer;
    JxLiveReady ready;
    void *data;
    JxCallback closed;
    void *closed_data;
};

static void on_ready(JxSession *session, const GError *error, void *data)
{
    const JxLive *live = data;
    live->ready(session, error, live->data);
}

static void on_prepared(JxPrepared *prepared, const GError *error, void *data)
{
    JxLive *live = data;
    live->preparation = NULL;
    if (error)
        on_ready(NULL, error, live);
    else
        live->container = jx_supervised_start(
            prepared, JX_FOR_MANY_PROCESSES,
            &(JxSupervisedEvents){on_ready, live->observer.notice, live->data}, live);
}

JxLive *jx_live_open(JxBackend *backend, const JxSpec *spec, const JxObserver *observer,
                     JxLiveReady ready, void *data)
{
    JxLive *live = g_new(JxLive, 1);
    *live = (JxLive){.observer = jx_observer_complete(observer), .ready = ready, .data = data};
    live->preparation = jx_prepare((JxDocker *)backend, spec, observer, data, on_prepared, live);
    return live;
}

const char *jx_live_id(const JxLive *live)
{
    return live->container ? jx_supervised_id(live->container) : NULL;
}

static void finish(void *data)
{
    JxLive *live = data;
    live->closed(live->closed_data);
    g_free(live);
}

static void on_closed(const JxSupervisedEnd *end, void *data)
{
    finish(data);
}

void jx_live_close(JxLive *live, void (*closed)(void *data), void *data)
{
    live->closed = closed;
    live->closed_data = data;
    g_clear_pointer(&live->preparation, jx_preparation_cancel);
    if (live->container)
        jx_supervised_close(live->container, false, on_closed, live);
    else
        jx_after(&live->timer, 0, finish, live);
}
