/* Who made a container, a network or a scratch folder, and whether that process still lives. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Names this process, for good: a later one with the same pid has another name. Only letters,
 * digits and dots, so it fits in a label or a file name. */
const char *jx_owner_self(void);
/* The same for a child of ours. */
char *jx_owner_of(pid_t pid);
bool jx_owner_is_on_this_machine(const char *owner);
bool jx_owner_is_of_earlier_boot(const char *owner);
/* Its pid, if it lives and is in our pid namespace; else 0. */
pid_t jx_owner_pid(const char *owner);
/* True only with proof. An owner on another machine or in another pid namespace is never dead.
 * Whatever follows a '-' in `owner` is ignored. */
bool jx_owner_is_dead(const char *owner);
/* The id of the container that we run in, or NULL. */
char *jx_own_container(void);
/* The same for another process. */
char *jx_container_of(pid_t pid);
