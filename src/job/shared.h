/* What the jobs of one Docker back end share. Private to this folder. */
#pragma once

#include "base/loop.h"
#include "docker/engine.h"
#include "job/backend.h"

typedef struct {
    JxBackend backend;
    JxEngine *engine;
    JxContainerSource *card_holders;
    JxLeases *leases;
    struct JxImages *images;
    struct JxRoomPool *pool;
    bool hurried; /* see jx_docker_backend_hurry() */
    bool has_swept;
    bool lacks_our_files; /* the engine could not mount our folder, so we no longer offer it */

    unsigned chores; /* clean-up that runs beside the jobs, and that closing waits for */
    JxCallback closed;
    void *closed_data;
    JxSource *closing;
} JxDocker;

/* Takes over the engine. */
JxDocker *jx_docker_new(JxEngine *engine);
/* Counts a chore, and gives the data for jx_docker_chore_done(). */
void *jx_docker_chore(JxDocker *docker);
void jx_docker_chore_done(void *docker);
/* Sweeps up after dead owners, the first time that it is called. */
void jx_docker_sweep(JxDocker *docker);
