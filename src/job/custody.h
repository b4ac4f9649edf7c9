/* What is owed after a container where no supervisor can see to it: its end, the cards' release
 * only after that, and the workspace's return. */
#pragma once

#include "job/prepare.h"

/* Starts prepared->guardian, which does all that for the container if we die or hand over. */
bool jx_custody_guard(JxPrepared *prepared, const char *id, GError **error);
/* Blocks until the guardian of a detached container that has stopped is done, if there is one. */
void jx_custody_await(const char *id);

/* Gives the workspace back from a short container of the job's image, as root. `failure` is a
 * sentence for the user, or NULL. */
typedef void (*JxGivenBack)(const char *failure, void *data);
void jx_custody_give_back(JxDocker *docker, const JxPrepared *prepared, JxGivenBack done,
                          void *data);
/* The same for any folder and owner, from any image that the engine has. */
void jx_custody_assign(JxBackend *docker, const char *image, const char *folder,
                       JxOwnership ownership, JxGivenBack done, void *data);
