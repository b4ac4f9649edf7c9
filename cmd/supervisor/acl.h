/* POSIX access control lists, by their extended attribute: libacl cannot be linked statically. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Gives `user` the rights that the file's owner has, and nobody else more than they had. `pinned`
 * may be an O_PATH descriptor. False on a file system without such lists. */
bool acl_grant(int pinned, mode_t mode, uid_t user);
