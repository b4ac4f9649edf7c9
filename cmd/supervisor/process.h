/* One process of the client's, and its three streams. */
#pragma once

#include "link.h"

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

typedef struct Process {
    struct Process *next;
    uint32_t number, flags;
    pid_t pid;
    unsigned long long start_time;
    bool running;
    bool reported; /* the client has been told of its end */
    bool released; /* and will not ask about it again */
    bool was_signalled;
    int group_signal;   /* the last one that its whole group was sent */
    int64_t linger_end; /* until when its children may still add to its output */
    unsigned oom_kills_before;
    JxEndedMessage end;

    int input; /* our ends, or -1 */
    int outputs[2];
    Buffer unwritten;
    bool input_ended;
    OutputMode output_mode;
    int64_t window;
} Process;

/* Never NULL: one that could not start is not `running`, and has the reason in `end`. */
Process *process_start(Link *link, Message *message);
void process_free(Process *process);

void process_signal(Process *process, int number, JxReach reach);
void process_resize(const Process *process, JxResizeMessage window);
void process_add_input(Process *process, const Message *message);
/* The client is done with it, or gone. */
void process_release(Process *process);

void process_prepare_poll(const Process *process, struct pollfd slots[PROCESS_POLL_COUNT]);
void process_serve(Process *process, Link *link, const struct pollfd slots[PROCESS_POLL_COUNT]);
/* Whether anything could still write to its output. */
bool process_has_writers(const Process *process);
/* Sends the rest of its output, then its end. */
void process_report(Process *process, Link *link, uint32_t seal);

/* Points descriptors 0 to 2 of the supervisor itself at /dev/null. */
void detach_own_streams(void);
