/* What the sandboxes on one engine share. */
#pragma once

#include "cards/lease.h"
#include "sandbox/targets.h"
#include "target/docker/images.h"
#include "transfer/returned.h"

typedef struct {
    JxTargets *targets;
    JxEngine *engine;
    JxImages *images;
    JxLeases *leases;
    /* The container that we run in, as the engine describes it; a JSON null if there is none that
     * it knows; NULL until that is found out. */
    json_t *own_container;
    bool has_purged;
    bool lacks_our_files; /* the engine could not mount our socket, so we no longer offer it */
    GHashTable *unseen_folders; /* a set: see jx_docker_lacks() */
    JxReturned *returned;
    gint64 outage_began; /* by jx_now(), while sandboxes wait for the engine to return; else 0 */
} JxDocker;

/* Finds out `own_container` if that is not known; then it returns true, and calls back. */
bool jx_docker_find_own_container(JxCall **slot, JxDocker *docker, JxCallback done, void *data);
/* The `own_mounts` of target/docker/binds.h. */
const json_t *jx_docker_own_mounts(const JxDocker *docker);
/* The labels of what a job creates. A container that `is_kept` outlasts the job. */
json_t *jx_docker_labels(const JxDocker *docker, const JxRecord *record, bool is_kept);
/* jx_spec_card_request() for a container of this engine. */
JxCardRequest jx_docker_card_request(const JxDocker *docker, const JxSpec *spec);
/* The first call starts the purge for what dead jobs have left. It is made where a job would only
 * wait, so that the purge costs the job no time. */
void jx_docker_purge_once(JxDocker *docker);
/* Whether the engine is known not to see the spec's workspace. */
bool jx_docker_lacks(const JxDocker *docker, const JxSpec *spec);
/* Remembers that the engine does not see the spec's workspace. */
void jx_docker_note_lack(JxDocker *docker, const JxSpec *spec);
