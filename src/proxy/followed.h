/* A container that has cards, or writes in a folder of this machine. The proxy follows it through
 * one run, in a record of its own: it holds a lease meanwhile, and then its files go back.
 *
 *     WAITING --> STARTING --> RUNNING --> ENDING --> freed
 *                  |    ^                    ^
 *                  v    |                    |
 *                 CREATED -------------------+      if nobody starts it soon
 */
#pragma once

#include "proxy/pipelines.h"

typedef struct JxFollowed JxFollowed;

/* `ready` comes once, when the container has its cards. Its caller then either forwards its call
 * and later tells jx_followed_answered(), or uses jx_followed_cancel(). So it does after an error,
 * and may do before `ready`. */

/* For a create: `request` is changed by the time of `ready`. `image` is as inspected. */
JxFollowed *jx_follow_new(JxPipeline *pipeline, const JxCaller *caller, json_t *request,
                          json_t *image, JxDone ready, void *data);
/* For the start of a stopped container, which waits for the cards that it was made with. */
JxFollowed *jx_follow_stopped(JxPipeline *pipeline, const JxCaller *caller, json_t *inspected,
                              JxDone ready, void *data);
/* For a running container that an earlier proxy followed. */
void jx_follow_running(JxPipeline *pipeline, const JxCaller *caller, json_t *inspected);

void jx_followed_cancel(JxFollowed *followed);
/* Before a start is forwarded for one that is followed already. False if it is between two runs:
 * use jx_followed_await(), and look for it again. */
bool jx_followed_restart(JxFollowed *followed, const json_t *inspected);
/* After that, before a new container's first start: asks whether a client with another runtime
 * folder has taken the same cards. False, with no call of `ready`, if there is nothing to ask. */
bool jx_followed_confirm(JxFollowed *followed, JxDone ready, void *data);
/* The engine has answered the create or the start. */
void jx_followed_answered(JxFollowed *followed, int status, const json_t *reply);

/* The one with this name, or whose id starts so; or NULL. */
JxFollowed *jx_followed_find(const JxPipelines *all, const char *container);
JxPipeline *jx_followed_pipeline(const JxFollowed *followed);
/* A client asks the engine to end it, so a death by signal is a cancel, and no failure. */
void jx_followed_expect_end(JxFollowed *followed);

/* Calls back from the loop once the container is seen to run, or has ended and left nothing to
 * undo. `slot` works as those of base/loop.h. */
void jx_followed_await(JxFollowed *followed, JxSource **slot, JxCallback callback, void *data);
/* Whether it still waits for its cards. */
bool jx_followed_is_waiting(const JxFollowed *followed);
