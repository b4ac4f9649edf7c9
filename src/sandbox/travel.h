/* The processes of a sandbox whose workspace has travelled. A process has not ended until its
 * results are here, and in a sandbox of many processes each first gets our changes. So callers
 * treat the workspace as if it were mounted. */
#pragma once

#include "sandbox/process.h"
#include "transfer/transfer.h"

typedef struct JxTravel JxTravel;

typedef struct {
    JxTransfer *transfer; /* which has sent the workspace */
    bool sends_again;
    const char *advice; /* how to get results that could not be fetched, or NULL */
    JxSandboxProcess (*spawn)(void *sandbox, const JxSpawn *spawn, const JxProcessEvents *events,
                              void *data);
    void (*notice)(const char *text, void *sandbox);
    void *sandbox;
} JxTravelSettings;

JxTravel *jx_travel_new(const JxTravelSettings *settings);
/* One process at a time. */
JxSandboxProcess jx_travel_spawn(JxTravel *travel, const JxSpawn *spawn,
                                 const JxProcessEvents *events, void *data);
/* The sandbox is closing: no further process starts, and nothing more is fetched. */
void jx_travel_end(JxTravel *travel);
/* Whether the transfer is idle, and no result is left there. */
bool jx_travel_is_complete(const JxTravel *travel);
/* Together with the transfer. Accepts NULL. */
void jx_travel_free(JxTravel *travel);
