/* --pull=always mostly finds the image current. So the container starts from the image that the
 * engine has while the registry is asked, and its supervisor waits for the answer: no process of
 * the job ever runs in a stale one. */
#pragma once

#include "job/supervised.h"

typedef struct JxHeadStart JxHeadStart;

/* With a container to run the job in; or with the pull's error; or with neither, when the image is
 * pulled and the job needs a container of it. The head start is freed afterwards. */
typedef void (*JxHeadStartSettled)(JxSupervised *container, JxSession *session, const GError *error,
                                   void *data);

/* Whether a container of this job could be thrown away with nothing lost or changed. */
bool jx_head_start_suits(const JxDocker *docker, const JxSpec *spec);
/* `observer` has no NULL member, and outlives the container. */
JxHeadStart *jx_head_start(JxDocker *docker, const JxSpec *spec, const JxObserver *observer,
                           void *observer_data, JxHeadStartSettled settled, void *data);
/* `settled` follows soon, with neither. */
void jx_head_start_abandon(JxHeadStart *self);
