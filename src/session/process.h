/* One process under a supervisor: its request, its streams and its end. */
#pragma once

#include "session/session.h"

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
    bool raw_output;   /* that terminal leaves line ends alone, since ours will see to them */
    bool bulk;         /* it moves files, so more may be on its way */
    bool merge_output; /* stderr goes into stdout's pipe, which keeps their order */
    /* The sandbox's own command. Its end kills every other process, /proc/1/fd/1 leads to its
     * output, and it gets the signals that are sent to the container. The children of any other
     * process may live on; what they write more than 5 s after its end is dropped. */
    bool main;
    bool last;            /* no process follows, so the sandbox may end without waiting for us */
    bool has_output_file; /* it gets JOBEXEC_OUTPUT */
    /* The sandbox stops the process after this time (0 for never), even if we are suspended. */
    gint64 timeout_ms;
    JxStopMessage on_timeout;
} JxSpawn;

typedef struct {
    int code;            /* its exit code; 128+N after signal N; 125, 126 or 127 with a `failure` */
    int signal;          /* the signal that ended it, or 0 */
    bool out_of_memory;  /* a process of the container was killed for memory while it ran */
    const char *failure; /* why it could not start, or what else the code does not say; or NULL */
    bool lost;           /* its status is unknown */
    bool final;          /* another attempt cannot help */
    JxStopCause stopped_by;
    int stop_signal;
    bool grace_ran_out;
    GBytes *output_file; /* see JX_SPAWN_OUTPUT_FILE; NULL if nothing was written */
    /* Only for the end of a sandbox. */
    bool overrules;              /* it counts although the end of its process is known */
    gint64 started_at, ended_at; /* ms since 1970, if its process ran before we came; else 0 */
} JxProcessEnd;

typedef struct {
    void (*output)(JxStream stream, const char *bytes, size_t length, void *data);
    /* Last, after all output. The process is freed when this returns. */
    void (*ended)(const JxProcessEnd *end, void *data);
    /* Optional, for a reader to which the order of the two streams matters. Says that `output` has
     * had all that was written, to either stream, before the output that it had at the previous
     * call. */
    void (*round_ended)(void *data);
} JxProcessEvents;

/* `ended` always follows, also when the program cannot start or the session is already lost. */
JxProcess *jx_process_spawn(JxSession *session, const JxSpawn *spawn, const JxProcessEvents *events,
                            void *data);
/* To the process alone. */
void jx_process_signal(JxProcess *process, int number);
/* Asks the process to end (cmd/supervisor/stop.h). After `grace_ms`, or at once for SIGKILL, it is
 * killed with all that it started. */
void jx_process_stop(JxProcess *process, int signal, gint64 grace_ms);
/* While paused the process blocks once its pipe is full. Output that was on its way still comes,
 * and so does the rest of it when the process ends. */
void jx_process_pause(JxProcess *process, bool paused);
void jx_process_resize(JxProcess *process, JxWindow window);
/* Its further input waits in the sandbox until `other` has ended, which saves a round trip then. */
void jx_process_hold_input(JxProcess *process, const JxProcess *other);
