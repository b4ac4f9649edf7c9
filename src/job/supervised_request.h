/* What a container with a supervisor is asked to be, and what follows from its settings. */
#pragma once

#include "job/prepare.h"

typedef enum {
    JX_FOR_A_JOB,
    JX_FOR_MANY_PROCESSES, /* a workflow's steps, or a batch's reused container */
    JX_FOR_GIVING_BACK,    /* see job/custody.h */
} JxPurpose;

/* False for an image of another architecture, unless there are secrets, which only a supervisor
 * can deliver; an engine that emulates the image can still run it. */
bool jx_supervised_suits(const JxPrepared *prepared);
bool jx_supervised_is_kept(const JxSpec *spec, JxPurpose purpose);
/* Whether the next command could trip over a container that is still being removed. */
bool jx_supervised_is_noticeable(const JxSpec *spec);

/* `source` is the folder with the supervisor and its socket, as the engine knows it; with NULL the
 * supervisor is copied in, and speaks over the attach stream. */
json_t *jx_supervised_request(const JxPrepared *prepared, JxPurpose purpose, const char *source);
