/* The event loop: GLib's, on the calling thread's default context, so that a program that links
 * libjobexec keeps its own loop.
 *
 * Each source lives in a slot (a JxSource * field, NULL when idle). Arming a slot replaces what it
 * held, and jx_source_clear() in a destructor is all the clean-up that an owner needs. A callback
 * may clear its own slot or free the slot's owner. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef GSource JxSource;
typedef void (*JxCallback)(void *data);
typedef void (*JxSignalCallback)(int number, void *data);

/* Calls back once. The slot is NULL again when the callback runs. 0 means the next turn. */
void jx_after(JxSource **slot, gint64 milliseconds, JxCallback callback, void *data);
/* Call back for as long as the descriptor is ready, has hung up or has failed. */
void jx_when_readable(JxSource **slot, int fd, JxCallback callback, void *data);
void jx_when_writable(JxSource **slot, int fd, JxCallback callback, void *data);
/* Only hang-up and failure: tells that a pipe's reader has left, with nothing to write. */
void jx_when_broken(JxSource **slot, int fd, JxCallback callback, void *data);
/* Blocks the signals in the 0-terminated list for good and delivers them here. One that the parent
 * had us ignore (nohup) stays ignored. SIGINT, SIGTERM or SIGHUP twice in a moment counts once. For
 * cmd/ alone: the library never takes over signals. */
void jx_when_signalled(JxSource **slot, const int *numbers, JxSignalCallback callback, void *data);
void jx_source_clear(JxSource **slot);

/* Runs the loop until *done is true. For commands and tests; never call it from a callback. */
void jx_loop_run_until(const bool *done);
/* A callback that sets the bool that it is given, for jx_loop_run_until(). */
void jx_set_flag(void *flag);
/* Monotonic milliseconds. */
gint64 jx_now(void);
/* The delay and up to a quarter more, so that those who failed together do not return together. */
gint64 jx_jittered(gint64 milliseconds);
