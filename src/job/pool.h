/* Live containers that jobs of equal settings use one after another. */
#pragma once

#include "job/supervised.h"

typedef struct JxRoomPool JxRoomPool;
typedef struct JxTenancy JxTenancy;

/* Once: a container and its session, for this job alone until it leaves; or an error. */
typedef void (*JxTenancyReady)(JxSupervised *container, JxSession *session, const GError *error,
                               void *data);

JxRoomPool *jx_pool_new(JxDocker *docker);
/* Closes the idle containers, as chores of the back end. Free the pool once those are done. */
void jx_pool_close(JxRoomPool *pool);
void jx_pool_free(JxRoomPool *pool);

/* Whether the job asks for a shared container, and nothing ties it to one of its own. */
bool jx_pool_suits(const JxSpec *spec);
/* The variables that the job's process needs on top of its container's. */
char **jx_pool_variables(const JxSpec *spec);

/* `observer` has no NULL member, and outlives the tenancy. */
JxTenancy *jx_pool_enter(JxRoomPool *pool, const JxSpec *spec, const JxObserver *observer,
                         void *observer_data, JxTenancyReady ready, void *data);
/* At any time, once the job's process has ended. Frees the tenancy. */
void jx_pool_leave(JxTenancy *tenancy);
