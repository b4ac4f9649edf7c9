/* The client's side of a connection to a supervisor, in a container or on this machine.
 *
 * No callback is made from inside a call to these functions, and each may free what it is about. */
#pragma once

#include "base/json.h"
#include "base/terminal.h"

#include <sys/resource.h>

typedef enum {
    JX_STDOUT = 1,
    JX_STDERR = 2,
} JxStream;

enum {
    JX_EXIT_TIMEOUT = 124,
    JX_EXIT_FAILURE = 125, /* we or the engine failed, or the status is unknown */
    JX_EXIT_CANNOT_RUN = 126,
    JX_EXIT_NOT_FOUND = 127,
    JX_EXIT_SIGNAL = 128, /* plus the signal's number */
};

typedef struct JxSession JxSession;
typedef struct JxProcess JxProcess;

typedef struct {
    const char *const *argv; /* argv[0] is looked up in the PATH that the process gets */
    /* On top of the supervisor's own environment: NAME=VALUE sets, a bare NAME removes. */
    const char *const *env;
    const char *folder; /* NULL for the supervisor's own */
    bool has_input;     /* then input_fd is relayed to its stdin, which is otherwise /dev/null */
    int input_fd;
    bool tty; /* a terminal of its own; all output is then JX_STDOUT */
    JxWindow window;
    bool merge_output; /* stderr goes into stdout's pipe, which keeps their order */
    /* Its end kills every other process of the session. Otherwise its children may live on; what
     * they write more than 5 s after its end is dropped. */
    bool sole;
    /* The container's own command: /proc/1/fd/1 leads to its output, and signals that the engine
     * sends to the container are passed on to it. */
    bool main;
} JxSpawn;

typedef struct {
    int code;            /* its exit code; 128+N after signal N; 126 or 127 if it could not start */
    int signal;          /* the signal that ended it, or 0 */
    unsigned oom_kills;  /* processes of the container killed for memory while it ran */
    const char *failure; /* why it could not start, or (with `lost`) what broke; else NULL */
    bool lost;           /* the connection broke, so the status is unknown and `code` is 125 */
} JxProcessEnd;

typedef struct {
    void (*output)(JxStream stream, const char *bytes, size_t length, void *data);
    /* Last, after all output. The process is freed when this returns. */
    void (*ended)(const JxProcessEnd *end, void *data);
    /* Optional, for a reader to which the order of the two streams matters. Says that `output` has
     * had all that was written, to either stream, before the output that it had at the previous
     * call. Output that the supervisor relays cannot be read in such rounds, and is merged. */
    void (*round_ended)(void *data);
} JxProcessEvents;

/* A supervisor as our child, with our environment, in a session of its own. Every process below it
 * is stopped when the session is closed or we die. Processes can be spawned at once. It keeps a
 * copy of the descriptor `lock` (or -1) until all of them are dead. `open_files` is their soft
 * limit on descriptors, or 0 for ours. */
JxSession *jx_session_on_host(int lock, rlim_t open_files, GError **error);
/* Kills every process, and calls back when all are dead. Open processes get `ended` first. The
 * session is still the caller's to free. */
void jx_session_close(JxSession *session, void (*closed)(void *data), void *data);
/* Hangs up, which the supervisor treats as our death. No callback follows. Accepts NULL. */
void jx_session_free(JxSession *session);
/* Gives the container's workspace back to the caller now, as its end will. One at a time. */
void jx_session_give_back(JxSession *session, void (*done)(void *data), void *data);
/* A variable of the supervisor's own environment (in a container, the image's PATH), or NULL. */
const char *jx_session_getenv(const JxSession *session, const char *name);

/* `ended` always follows, also when the program cannot start or the session is already lost. */
JxProcess *jx_process_spawn(JxSession *session, const JxSpawn *spawn, const JxProcessEvents *events,
                            void *data);
/* To the process alone. */
void jx_process_signal(JxProcess *process, int number);
/* To its process group. */
void jx_process_signal_group(JxProcess *process, int number);
/* To the process and all that it started, also what has left its group, but not to the daemons of
 * earlier processes. It works from inside `ended` too. */
void jx_process_signal_all(JxProcess *process, int number);
/* While paused the process blocks once its pipe is full. Output that was on its way still comes,
 * and so does the rest of it when the process ends. */
void jx_process_pause(JxProcess *process, bool paused);
void jx_process_resize(JxProcess *process, JxWindow window);
