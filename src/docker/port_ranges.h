/* The PORTS column of `docker ps`. */
#pragma once

#include "base/json.h"

/* "80/tcp, 0.0.0.0:7000-7009->7000-7009/udp", from the "Ports" of a listed container. `out` is
 * empty. */
void jx_append_ports(GString *out, const json_t *ports);
