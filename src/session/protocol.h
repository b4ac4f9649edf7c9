/* What the client and the supervisor say to each other. The client carries the supervisor that it
 * talks to, and uses it only on its own architecture, so there are no versions and no byte order.
 * This header is shared with the supervisor, which links nothing but libc.
 *
 * A message is a JxHeader and `length` bytes: its struct, then any NUL-terminated strings. */
#pragma once

#include <stdint.h>

/* Where the supervisor and its socket appear in a container. */
#define JX_SUPERVISOR_FOLDER "/.jobexec"
#define JX_SUPERVISOR_NAME "jobexec-init"
#define JX_SOCKET_NAME "socket"

/* The supervisor's first argument: where it finds the client. */
#define JX_MODE_SOCKET "socket" /* in its folder; pipes for output are passed over it */
#define JX_MODE_STDIO "stdio"   /* the engine's attach stream; output travels in messages */
#define JX_MODE_HOST "host"     /* no container: a socket as its stdin */
#define JX_HOST_LOCK_FD 3       /* in that mode it keeps this one, if it is open, until it ends */

/* Tells a supervisor that its client is dead, which a broken attach stream may never do. */
#define JX_SIGNAL_ORPHANED 64

enum {
    JX_MAX_MESSAGE = 4 * 1024 * 1024,
    JX_DATA_BLOCK = 64 * 1024,
    /* Input and output that may be on its way, for each process. Both sides always read what
     * arrives, and this bounds it, so a control message never waits for a slow reader. */
    JX_WINDOW = 512 * 1024,
    /* What a pipe can still hold when its process ends; it is delivered whatever the window. */
    JX_FINAL_OUTPUT = 1024 * 1024,
};

typedef enum {
    /* To the supervisor. */
    /* JxSetupMessage, workspace, probe, second target: first, and answered by HELLO */
    JX_MESSAGE_SETUP = 1,
    JX_MESSAGE_SPAWN,     /* JxSpawnMessage, folder, argv..., env... */
    JX_MESSAGE_SIGNAL,    /* JxSignalMessage */
    JX_MESSAGE_RESIZE,    /* JxResizeMessage */
    JX_MESSAGE_INPUT,     /* bytes; none is the end of the input */
    JX_MESSAGE_RELEASE,   /* the client is done with an ended process, and with its pipes */
    JX_MESSAGE_GIVE_BACK, /* answered by GIVEN_BACK */
    JX_MESSAGE_CLOSE,     /* answered by CLOSED */
    /* Both ways: a uint32_t of bytes that have left the window. */
    JX_MESSAGE_CREDIT,
    /* To the client. */
    JX_MESSAGE_HELLO, /* JxHelloMessage, the supervisor's environment... */
    JX_MESSAGE_STDOUT,
    JX_MESSAGE_STDERR,
    JX_MESSAGE_ENDED, /* JxEndedMessage; all output has been sent, or lies in the pipes */
    JX_MESSAGE_GIVEN_BACK,
    JX_MESSAGE_CLOSED, /* JxClosedMessage */
} JxMessageType;

typedef struct {
    uint32_t type;
    uint32_t process; /* the client's number for it, or 0 */
    uint32_t length;
} JxHeader;

/* Whose the job's new files become. The ids are the caller's, in the caller's user namespace. */
typedef struct {
    uint64_t user_namespace; /* its inode number */
    int64_t since;           /* nanoseconds since 1970: older files are not the job's */
    uint32_t uid, gid;
    uint32_t job_uid;   /* in the container; JX_UNKNOWN_UID for a user given by name */
    uint32_t as_inside; /* 1 if `uid` and `gid` are not the caller's, but as a container has them */
} JxOwnership;

#define JX_UNKNOWN_UID UINT32_MAX

typedef struct {
    JxOwnership ownership;
    int64_t stop_timeout_ms; /* these two say how to stop when the client is gone */
    uint32_t stop_signal;
    uint32_t give_back;       /* 1 to apply `ownership` to the workspace at the end */
    uint32_t trust_workspace; /* 1 to tell the image's git that the workspace is safe */
    /* Every JxEndedMessage repeats it. The job can write to the attach stream through /proc, but
     * was not there yet to read this. */
    uint32_t seal;
} JxSetupMessage;

enum {
    JX_SPAWN_INPUT = 1 << 0,
    JX_SPAWN_TTY = 1 << 1,
    JX_SPAWN_MERGE = 1 << 2,
    JX_SPAWN_SOLE = 1 << 3,
    JX_SPAWN_MAIN = 1 << 4,
    JX_SPAWN_PIPES = 1 << 5, /* write ends come with it: stdout's, and stderr's unless merged */
};

typedef struct {
    uint16_t rows, columns;
} JxResizeMessage;

typedef struct {
    uint32_t flags;
    uint32_t argument_count;
    JxResizeMessage window;
} JxSpawnMessage;

typedef enum {
    JX_REACH_PROCESS,
    JX_REACH_GROUP,
    JX_REACH_ALL,
} JxReach;

typedef struct {
    uint32_t number;
    uint32_t reach;
} JxSignalMessage;

typedef struct {
    uint32_t probe_missing;
    uint32_t uid, gid; /* its own */
    uint32_t is_guest; /* 1 if it may not write in the workspace */
} JxHelloMessage;

typedef enum {
    JX_STARTED,
    JX_NO_RESOURCES,
    JX_NO_FOLDER,
    JX_NO_PROGRAM,
    JX_NO_INTERPRETER,
} JxStartOutcome;

typedef struct {
    uint32_t outcome;      /* JxStartOutcome */
    uint32_t error_number; /* unless it started */
    uint32_t code, signal;
    uint32_t oom_kills;
    uint32_t survivors; /* 1 if a sole process left one that could not be killed */
    uint32_t seal;
} JxEndedMessage;

typedef struct {
    uint32_t survivors;
    uint32_t files_left; /* of the job's, that could not be given back */
} JxClosedMessage;
