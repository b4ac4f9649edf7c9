/* Work that may block, done in a thread so that signals and time-outs are still served. */
#pragma once

#include "base/error.h"
#include "base/loop.h"

/* A thread with every signal blocked: signals belong to the loop, or to the program that links us.
 */
GThread *jx_thread_start(const char *name, GThreadFunc function, void *data, GError **error);

/* Calls `work` in a thread of its own, and then `done` from the loop. It cannot be cancelled, and
 * `data` is the thread's until then. */
void jx_in_thread(JxCallback work, JxCallback done, void *data);
