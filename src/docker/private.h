/* What the files of this folder share. */
#pragma once

#include "docker/endpoint.h"
#include "docker/engine.h"
#include "http/client.h"

struct JxEngine {
    JxEndpoint endpoint;
    JxHttp *http; /* made on first use */
    JxCall *ping;
    int api;    /* 0 until the ping is answered */
    int podman; /* its version, 403 for 4.3; or 0 */
    json_t *info;
    GHashTable *pulls; /* those in flight, by what they pull */
};

/* The engine's client, which holds its calls until the version is negotiated. */
JxHttp *jx_engine_http(JxEngine *engine);
/* GET /info, which is slow; the first answer is kept. */
void jx_engine_ask_info(JxCall **slot, JxEngine *engine, const JxCallEvents *events, void *data);
