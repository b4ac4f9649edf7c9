/* On GitHub a job has a machine's ports to itself. Here jobs, of any run, reserve the fixed ports
 * that their containers publish. A reservation ends with its process. */
#pragma once

#include "base/json.h"

typedef struct JxPorts JxPorts;

JxPorts *jx_ports_new(void);
void jx_ports_free(JxPorts *ports);
void jx_ports_release(JxPorts *ports);

/* Reserves what a create request publishes. Gives 0, or a port that another job holds. With
 * `movable`, the request is changed to publish such a port at any free one. */
unsigned jx_ports_reserve(JxPorts *ports, json_t *request, bool movable);
