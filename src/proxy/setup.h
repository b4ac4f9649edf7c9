/* Finds this machine's proxies and CI runners, and tells `jobexec doctor` whether they fit. */
#pragma once

#include "lockqueue/lock_queue.h"

/* Lets every user's `doctor` find a proxy, for as long as the result is not freed. May be NULL. */
JxLock *jx_proxy_announce(const char *socket, unsigned accel_all);

/* `remedy` is NULL for what is as it should be. */
typedef void (*JxProxyFinding)(const char *text, const char *remedy, void *data);

/* Blocks. On a machine with neither a proxy nor cards it finds nothing. */
void jx_proxy_check_setup(bool has_cards, JxProxyFinding found, void *data);
