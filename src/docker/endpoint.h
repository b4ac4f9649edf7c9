/* Finds the engine from Docker's environment variables and files. */
#pragma once

#include "base/json.h"
#include "http/origin.h"

/* In a job that has a socket of its own in DOCKER_HOST: that value, "=", and the engine behind it.
 * jobexec uses the engine, since it needs no proxy and its keeper may outlast the socket. */
#define JX_ENGINE_VARIABLE "JOBEXEC_ENGINE"

/* That engine, as DOCKER_HOST would spell it; NULL if DOCKER_HOST names no job's socket. */
const char *jx_engine_behind_job_socket(void);

typedef struct {
    char *host; /* as DOCKER_HOST would spell it */
    JxOrigin origin;
    char *config_path;
    json_t *config;
} JxEndpoint;

/* `endpoint` starts as zeros, and must be cleared also after a failure. */
bool jx_endpoint_find(JxEndpoint *endpoint, GError **error);
void jx_endpoint_clear(JxEndpoint *endpoint);
