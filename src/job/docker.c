#include "job/docker.h"

#include "docker/api.h"
#include "job/attempt.h"
#include "job/image.h"
#include "job/pool.h"
#include "job/sweep.h"
#include "target/docker/card_holders.h"

static void finish_closing(void *data)
{
    JxDocker *docker = data;
    JxCallback closed = docker->closed;
    void *closed_data = docker->closed_data;
    if (docker->has_swept)
        jx_sweep_folders();
    jx_pool_free(docker->pool);
    jx_images_free(docker->images);
    jx_leases_free(docker->leases);
    jx_card_holders_free(docker->card_holders);
    jx_engine_free(docker->engine);
    g_free(docker);
    closed(closed_data);
}

void *jx_docker_chore(JxDocker *docker)
{
    docker->chores++;
    return docker;
}

void jx_docker_chore_done(void *data)
{
    JxDocker *docker = data;
    if (--docker->chores == 0 && docker->closed)
        jx_after(&docker->closing, 0, finish_closing, docker);
}

void jx_docker_sweep(JxDocker *docker)
{
    if (!docker->has_swept)
        jx_sweep_abandoned(docker->engine, jx_docker_chore_done, jx_docker_chore(docker));
    docker->has_swept = true;
}

static void close_backend(JxBackend *backend, JxCallback closed, void *data)
{
    JxDocker *docker = jx_docker_chore((JxDocker *)backend);
    docker->closed = closed;
    docker->closed_data = data;
    jx_pool_close(docker->pool);
    jx_docker_chore_done(docker);
}

static void prefetch(JxBackend *backend, const JxSpec *spec)
{
    jx_images_prefetch(((JxDocker *)backend)->images, spec);
}

typedef struct {
    void (*known)(const char *id, void *data);
    void *data;
} Question;

static void on_identified(const JxReply *reply, void *data)
{
    g_autofree Question *question = data;
    question->known(reply->error ? NULL : jx_json_string(reply->json, "Id"), question->data);
}

static void identify_image(JxBackend *backend, const JxSpec *spec,
                           void (*known)(const char *id, void *data), void *data)
{
    jx_api_inspect_image(NULL, jx_docker_backend_engine(backend), spec->image, on_identified,
                         g_memdup2(&(Question){known, data}, sizeof(Question)));
}

JxDocker *jx_docker_new(JxEngine *engine)
{
    JxContainerSource *card_holders = jx_card_holders_new(engine);
    JxDocker *docker = g_new(JxDocker, 1);
    *docker = (JxDocker){
        .backend = {.start = jx_attempt_start,
                    .stop = jx_attempt_stop,
                    .pause = jx_attempt_pause,
                    .signal = jx_attempt_signal,
                    .resize = jx_attempt_resize,
                    .prefetch = prefetch,
                    .identify_image = identify_image,
                    .close = close_backend},
        .engine = engine,
        .card_holders = card_holders,
        .leases = jx_leases_new(card_holders),
        .images = jx_images_new(engine),
        .pool = jx_pool_new(docker),
    };
    return docker;
}

JxBackend *jx_docker_backend_new(GError **error)
{
    JxEngine *engine = jx_engine_new(error);
    return engine ? &jx_docker_new(engine)->backend : NULL;
}

JxEngine *jx_docker_backend_engine(JxBackend *backend)
{
    return ((JxDocker *)backend)->engine;
}

void jx_docker_backend_hurry(JxBackend *backend)
{
    ((JxDocker *)backend)->hurried = true;
}
