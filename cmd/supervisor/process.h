/* One process of the client's, and its three streams. */
#pragma once

#include "link.h"
#include "stop.h"

#include <poll.h>
#include <sys/types.h>

enum {
    PROCESS_POLL_COUNT = 3
};

typedef enum {
    OUTPUT_PASSED,  /* the client reads the pipes itself; we keep them open in case it dies */
    OUTPUT_RELAYED, /* we read them, and send what the window allows */
    OUTPUT_DROPPED, /* nobody wants it, but a writer must neither block nor get SIGPIPE */
} OutputMode;

typedef enum {
    PROCESS_RUNNING,
    PROCESS_EXITED,   /* its children may still be stopping, or writing */
    PROCESS_REPORTED, /* the client has been told of its end */
} ProcessState;

typedef struct Process {
    struct Process *next;
    uint32_t number, flags;
    pid_t pid;
    ProcessState state;
    JxStopMessage on_timeout;
    Stop stop;
    /* Times by now(), or 0. */
    int64_t timeout_at, kill_at, look_at;
    int64_t linger_end; /* until when its children may still add to its output */
    unsigned oom_kills_before;
    JxEndedMessage end;
    bool released; /* the client will not ask about it again */

    int input; /* our ends, or -1 */
    int outputs[2];
    int output_file; /* see JX_SPAWN_OUTPUT_FILE; or -1 */
    Buffer unwritten;
    bool input_ended;
    uint32_t held_for; /* see JX_MESSAGE_HOLD_INPUT; or 0 */
    OutputMode output_mode;
    int64_t window;
    bool owes_round; /* the window was full before an empty round */
} Process;

/* Never NULL: one that could not start has exited, and has the reason in `end`. */
Process *process_start(Link *link, Message *message, bool in_container);
void process_free(Process *process);

/* The first cause stands. */
void process_stop(Process *process, JxStopMessage how, JxStopCause cause);
void process_resize(const Process *process, JxResizeMessage window);
void process_add_input(Process *process, const Message *message);
/* The client is done with it, or gone. */
void process_release(Process *process);

void process_prepare_poll(const Process *process, struct pollfd slots[PROCESS_POLL_COUNT]);
void process_serve(Process *process, Link *link, const struct pollfd slots[PROCESS_POLL_COUNT]);
/* Whether anything could still write to its output. */
bool process_has_writers(const Process *process);
/* Sends the rest of its output, then its end. */
void process_report(Process *process, Link *link, uint64_t seal);

/* Points descriptors 0 to 2 of the supervisor itself at /dev/null. */
void detach_own_streams(void);
