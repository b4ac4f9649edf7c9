/* Completes the notes of a job that has succeeded, with the ids of the artifacts that it uploaded.
 * By those, --resume later knows which artifacts are the job's, and whether one is gone. */
#pragma once

#include "base/worker.h"
#include "plan/task.h"

/* Reads the store off the loop. `done` gets a copy of `end` with the notes, or a failure. */
void jx_notes_take(JxWorker **slot, const JxTaskEnd *end, const char *store, const char *execution,
                   void (*done)(const JxTaskEnd *end, void *data), void *data);
