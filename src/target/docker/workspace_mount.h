/* What a mounted workspace needs: proof that it is the caller's folder, and git's trust. */
#pragma once

#include "docker/engine.h"
#include "sandbox/sandbox.h"

bool jx_is_this_machine(const JxFolderIdentity *seen);
/* Whether a supervisor has seen this very folder of this very machine. */
bool jx_workspace_is_same(const JxSpec *spec, const JxFolderIdentity *seen);

/* For any other container, which may see the folder over a network file system. It must show a new
 * file with a random name. Where we cannot write, it must show the newest file with its time. */
typedef struct JxWorkspaceProof JxWorkspaceProof;
JxWorkspaceProof *jx_workspace_prove(JxEngine *engine, JxSandbox *sandbox, JxDone done, void *data);
/* At any time, also in `done`. Accepts NULL. */
void jx_workspace_proof_free(JxWorkspaceProof *proof);
/* The error when the proof fails, and what the user is told if the workspace cannot travel. */
GError *jx_workspace_error(const JxSpec *spec);
/* Whether an engine has refused to create the container for want of the workspace's folder. */
bool jx_refusal_is_for_workspace(const JxSpec *spec, const GError *refusal);
bool jx_is_workspace_error(const JxSpec *spec, const GError *error);

/* The container's user by number; JX_UNKNOWN_UID if it is given by a name other than root. */
uint32_t jx_job_uid(const json_t *image, const json_t *request);
/* Has git accept the workspace although another user owns it. */
void jx_workspace_trust(const JxSpec *spec, const json_t *image, json_t *request);
