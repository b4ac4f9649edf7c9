/* Open sandboxes that jobs of equal settings use one after another, for `reuse`. */
#pragma once

#include "sandbox/sandbox.h"

/* One job's use of such a sandbox. */
typedef struct JxPoolUser JxPoolUser;

/* Once: a sandbox that is this job's alone until it leaves, or an error. */
typedef void (*JxPoolReady)(JxSandbox *sandbox, const GError *error, void *data);

/* Whether the job asks for a shared sandbox, and nothing ties it to one of its own. */
bool jx_pool_suits(const JxSpec *spec);
/* Adds the job's variables that a shared sandbox lacks. */
void jx_pool_add_variables(const JxSpec *spec, GStrvBuilder *variables);

JxPoolUser *jx_pool_enter(JxTargets *targets, const JxSpec *spec, const JxObserver *observer,
                          JxPoolReady ready, void *data);
/* At any time, once the job's process has ended. Frees `user`. */
void jx_pool_leave(JxPoolUser *user);
/* Closes the idle sandboxes, in the background. */
void jx_pool_close(JxTargets *targets);
