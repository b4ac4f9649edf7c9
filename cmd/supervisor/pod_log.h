/* The copy of a job's output that `kubectl logs` shows. A node writes its log slowly, line by line,
 * so of a flood the copy has only a part, and says how much is left out. */
#pragma once

#include "buffer.h"

typedef struct {
    Buffer unwritten[2];   /* for our stdout and stderr */
    bool keeps_all;        /* the log is the only record, so a flood is slowed instead */
    uint64_t lines;        /* that the job wrote */
    uint64_t left_out;     /* bytes, since the last note about it */
    int64_t debt, paid_at; /* bytes that were copied beyond the rate */
} PodLog;

/* `index` is 0 for stdout and 1 for stderr. */
void pod_log_add(PodLog *log, int index, const char *bytes, size_t length);
bool pod_log_is_full(const PodLog *log);
/* Writes what the node takes now. */
void pod_log_flush(PodLog *log);
/* Writes the rest, and waits some seconds for that. */
void pod_log_finish(PodLog *log);
