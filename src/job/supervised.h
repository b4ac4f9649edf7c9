/* A container whose init is our supervisor, from its creation to a session, and from there to its
 * end. */
#pragma once

#include "job/container.h"
#include "job/supervised_request.h"
#include "session/connect.h"

typedef struct JxSupervised JxSupervised;

typedef struct {
    /* Once, with a session or an error. Close it in both cases. */
    void (*ready)(JxSession *session, const GError *error, void *data);
    void (*notice)(const char *text, void *data); /* may be NULL */
    void *notice_data;
} JxSupervisedEvents;

typedef struct {
    /* How the container ended, if it did before we were done with it; else NULL. */
    const JxContainerExit *exit;
    bool files_left;
} JxSupervisedEnd;

typedef void (*JxSupervisedClosed)(const JxSupervisedEnd *end, void *data);

/* Takes over `prepared`. */
JxSupervised *jx_supervised_start(JxPrepared *prepared, JxPurpose purpose,
                                  const JxSupervisedEvents *events, void *data);
const JxPrepared *jx_supervised_prepared(const JxSupervised *self);
const char *jx_supervised_id(const JxSupervised *self);
/* For a supervisor that no longer answers: its processes end as lost. */
void jx_supervised_give_up(JxSupervised *self);
/* At any time. Calls back when every process is dead, the workspace is given back and nothing is
 * left that the next command could notice (if `thorough`, nothing at all). It is freed then. */
void jx_supervised_close(JxSupervised *self, bool thorough, JxSupervisedClosed closed, void *data);
