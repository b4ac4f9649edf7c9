/* What a mounted workspace needs: proof that it is really there, git's trust, and its files back.
 */
#pragma once

#include "session/protocol.h"
#include "spec/spec.h"

/* The name of something in the workspace, by which the container shows that it has the real one;
 * NULL if there is nothing. */
char *jx_workspace_landmark(const JxSpec *spec);
/* The container lacks the landmark: fails, unless it has just gone from our side too. */
bool jx_workspace_accept_missing(const JxSpec *spec, const char *landmark, GError **error);

/* Has git accept the workspace although another user owns it. */
void jx_workspace_trust(const JxSpec *spec, const json_t *image, json_t *request);

/* For this user: all files that are no older than `since`, whoever made them. */
JxOwnership jx_own_ownership(gint64 since);
/* False if nothing has to be given back. Files count as the job's from now on. */
bool jx_workspace_ownership(const JxSpec *spec, const json_t *image, JxOwnership *ownership);
