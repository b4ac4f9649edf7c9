/* A sandbox on a Docker engine: one container, from its image and its cards to its teardown. */
#pragma once

#include "cards/lease.h"
#include "sandbox/sandbox.h"
#include "target/docker/images.h"

/* What the sandboxes on one engine share. */
typedef struct {
    JxTargets *targets;
    JxEngine *engine;
    JxImages *images;
    JxLeases *leases;
    /* The container that we run in, as the engine describes it; a JSON null if there is none that
     * it knows; NULL until that is found out. */
    json_t *own_container;
    bool has_swept;
    bool lacks_our_files; /* the engine could not mount our socket, so we no longer offer it */
    gint64 outage_began;  /* by jx_now(), while sandboxes wait for the engine to return; else 0 */
} JxDocker;

void jx_docker_sandbox_open(JxDocker *docker, JxSandbox *sandbox);

/* Finds out `own_container` if that is not known; then it returns true, and calls back. */
bool jx_docker_find_own_container(JxCall **slot, JxDocker *docker, JxCallback done, void *data);
/* The labels of what a job creates. One that `is_kept` outlasts the job. */
json_t *jx_docker_labels(const JxDocker *docker, const JxRecord *record, bool is_kept);

/* Blocks until the keeper of a detached container that has stopped is done, if there is one. */
void jx_await_keeper(const char *container);
