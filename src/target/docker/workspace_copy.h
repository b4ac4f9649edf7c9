/* The copy of a workspace on an engine that cannot see our folder. Copies lie in one volume. The
 * far end of the transfer runs in a second container of the job's image, as root and with no
 * network, so the job may have any user and limits, needs no supervisor, and may be killed. */
#pragma once

#include "sandbox/sandbox.h"
#include "target/docker/engine_state.h"

typedef struct JxWorkspaceCopy JxWorkspaceCopy;

/* Whether the job has a workspace that may travel. A bind that the user wrote is a path there. */
bool jx_workspace_may_travel(const JxSpec *spec);

/* For a sandbox that has its image and its cards. Fails if it has cards and the engine is on
 * another machine. Without `sends` that is all. Sets sandbox->travel before `ready`. */
JxWorkspaceCopy *jx_workspace_copy_open(JxDocker *docker, JxSandbox *sandbox, bool sends,
                                        JxDone ready, void *data);
/* Points the request's mounts of our own folders at the copy, and translates the other binds as
 * jx_translate_binds() does. */
bool jx_workspace_copy_mount(const JxWorkspaceCopy *copy, const json_t *own_mounts, json_t *request,
                             GError **error);
/* At any time. The rest is done in the background. Accepts NULL. */
void jx_workspace_copy_close(JxWorkspaceCopy *copy);

/* Fails if the sandbox has cards, and that supervisor is not on this machine. */
bool jx_check_cards_are_ours(const JxSandbox *sandbox, const JxHelloMessage *hello, GError **error);
