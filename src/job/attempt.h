/* One attempt at a job on Docker: the members of its JxBackend. It chooses the kind of container,
 * and runs the job's process in a supervised one. */
#pragma once

#include "job/shared.h"

void *jx_attempt_start(JxBackend *backend, const JxSpec *spec, const JxObserver *observer,
                       JxAttemptEnded ended, void *data);
void jx_attempt_stop(void *data, int signal);
void jx_attempt_pause(void *data, bool paused);
void jx_attempt_signal(void *data, int signal);
void jx_attempt_resize(void *data, JxWindow window);
