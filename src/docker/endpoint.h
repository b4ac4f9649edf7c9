/* Finds the engine from Docker's environment variables and files. */
#pragma once

#include "base/json.h"
#include "http/origin.h"

typedef struct {
    char *host; /* as DOCKER_HOST would spell it */
    JxOrigin origin;
    char *config_path;
    json_t *config;
} JxEndpoint;

/* `endpoint` starts as zeros, and must be cleared also after a failure. */
bool jx_endpoint_find(JxEndpoint *endpoint, GError **error);
void jx_endpoint_clear(JxEndpoint *endpoint);
