/* Runs a short helper program on this machine (git, a credential program) and collects its
 * output, or starts one that outlasts us. A job's own processes go through the supervisor. */
#pragma once

#include "base/error.h"

/* Adds a word to a command line, in quotes if a shell would need them. For showing it to people. */
void jx_append_shell_word(GString *line, const char *word);

typedef struct JxProgram JxProgram;

typedef struct {
    const char *const *argv; /* argv[0] is looked up in PATH */
    /* On top of our own environment: NAME=VALUE, or a bare NAME to take one away. Or NULL. */
    const char *const *env;
    const char *folder;  /* or NULL */
    const char *input;   /* its stdin, or NULL for none */
    gint64 timeout_ms;   /* 0 for none */
    size_t input_length; /* 0 if `input` is a string */
    /* It has no terminal to prompt on, and what it starts is killed with it. */
    bool own_session;
} JxProgramCall;

typedef struct {
    int status; /* the exit code, or 128+N after signal N (137 after the time-out) */
    GString *out, *err;
} JxProgramResult;

/* The result lasts until the callback returns; the handle is freed then. */
typedef void (*JxProgramDone)(const JxProgramResult *result, void *data);

/* NULL when it cannot start; JX_ERROR_NOT_FOUND if there is no such program. The program is killed
 * if we are. */
JxProgram *jx_program_start(const JxProgramCall *call, JxProgramDone done, void *data,
                            GError **error);
/* Kills it and frees the handle; `done` is not called. Accepts NULL. */
void jx_program_cancel(JxProgram *program);

/* Blocks: for a worker, whose cancel kills the program, or for work before any job runs. Gives
 * stdout, or an error that quotes stderr. */
GString *jx_program_output(const JxProgramCall *call, GError **error);

typedef struct {
    const char *path; /* or a name to look up in PATH */
    char *const *argv, *const *environment;
    /* What it gets as its descriptors 0, 1 and so on; -1 stands for /dev/null. It gets no other. */
    const int *descriptors;
    int descriptor_count;
    /* It has a session of its own and starts with all signals blocked, so that it survives a kill
     * of our whole group, and a signal to all of our processes. */
    bool is_detached;
} JxLaunch;

/* Starts a program that is not killed when we are. Gives its process id, which the caller waits
 * for; or 0, with errno set. */
GPid jx_program_launch(const JxLaunch *launch);
