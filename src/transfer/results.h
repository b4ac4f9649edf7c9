/* Puts what comes back into our folders. The far end is not trusted: nothing is written outside
 * the folders that return, through a link, or in a .git. This blocks. */
#pragma once

#include "transfer/earlier.h"
#include "transfer/folders.h"
#include "transfer/returned.h"
#include "transfer/wire.h"

typedef struct {
    const GPtrArray *folders;
    /* The far end may replace or delete anything in those folders, .git too. */
    bool mirrors;
    /* Otherwise a file of ours stays if it has changed since it was sent, or since this time if it
     * never was. The far end's then gets the name NAME.jobexec-ID. An older file that was never
     * sent gets the name NAME.before-jobexec-ID, unless it is an earlier result or in a cache. */
    gint64 listed_at;
    const char *id;
    guint64 *total;            /* is set to the bytes that will come */
    JxReturned *returned;      /* gets their paths; or NULL */
    JxEarlierResults *earlier; /* gets them too; with NULL, no file is one */
} JxResultRules;

/* Reads the answer to a FETCH, and writes the RECEIVED frames. Logs each file that is kept beside
 * ours (base/worker.h). A file is there whole or not at all. */
bool jx_results_receive(JxWire *wire, const JxResultRules *rules, GError **error);
/* The error for a wire that has ended or makes no sense. */
bool jx_fail_broken(GError **error);
