/* The caller's stdout, stderr and signals, for a command that streams a container's output. */
#pragma once

#include "base/sink.h"
#include "mask/mask.h"
#include "session/session.h"

typedef struct JxConsole JxConsole;

typedef struct {
    /* End the work: SIGINT, SIGTERM or SIGHUP; or SIGPIPE, when output can no longer be written. */
    void (*cancel)(int signal, void *data);
    /* The reader is behind, or has caught up. It may come from inside jx_console_write(). */
    void (*pause)(bool paused, void *data);
    /* SIGWINCH, SIGQUIT, SIGUSR1 or SIGUSR2. May be NULL. */
    void (*signal)(int signal, void *data);
} JxConsoleEvents;

JxConsole *jx_console_new(const JxConsoleEvents *events, void *data);
/* Writes what is still queued, frees the console, and gives the exit code: `code`, unless output
 * was lost or a signal cuts the wait short. If `stopped` (by a signal or a time-out), a reader
 * that has stalled is not waited for. No event follows. */
int jx_console_finish(JxConsole *console, int code, bool stopped);

void jx_console_write(JxConsole *console, JxStream stream, const char *bytes, size_t length);
/* "jobexec: TEXT", on a line of its own on stderr. */
void jx_console_notice(JxConsole *console, const char *text);
/* Under GitHub Actions, the line for an error annotation; elsewhere NULL. */
char *jx_error_annotation(const char *text);
/* Writes that line, if there is one. */
void jx_console_annotate(JxConsole *console, const char *text);
JxSink *jx_console_sink(JxConsole *console, JxStream stream);
/* Both streams lead to one place (2>&1). */
bool jx_console_is_merged(const JxConsole *console);

/* Whether our stdin can serve as the input of -i, or of -it. */
bool jx_check_input(bool tty, GError **error);

/* Takes JxArguments.unsure_words. For NULL, those of a caller over ssh count. */
void jx_set_unsure_words(const char *words);
/* Adds them as they read in a masked message, since one may hold the secret's first word. */
void jx_mask_unsure_words(JxMasker *masker);
/* A copy of a message that shows none of them. */
char *jx_safe_message(const char *text);
