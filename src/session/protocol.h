/* What the client and the supervisor say to each other. Numbers are in the machine's byte order,
 * which is the same on every architecture that jobexec is built for. This header is shared with
 * the supervisor, which links nothing but libc.
 *
 * A message is a JxHeader and `length` bytes: its struct, then any NUL-terminated strings. */
#pragma once

#include <stdint.h>

#define JX_PROTOCOL_VERSION 1

/* Where the supervisor and its socket appear in a container. */
#define JX_SUPERVISOR_FOLDER "/.jobexec"
#define JX_SUPERVISOR_NAME "jobexec-init"
#define JX_SOCKET_NAME "socket"
/* An empty file beside a supervisor that was copied in. The supervisor writes a byte to it. */
#define JX_STARTED_NAME "started"
/* Names the file of JX_SPAWN_OUTPUT_FILE. */
#define JX_OUTPUT_VARIABLE "JOBEXEC_OUTPUT"

/* The supervisor's first argument: where it finds the client. */
#define JX_MODE_SOCKET "socket" /* in its folder; pipes for output are passed over it */
#define JX_MODE_STDIO "stdio"   /* the engine's attach stream; output travels in messages */
#define JX_MODE_HOST "host"     /* no container: a socket as its stdin */
#define JX_HOST_LOCK_FD 3       /* in that mode it keeps this one, if it is open, until it ends */
#define JX_HOST_INPUT_FD 4      /* and this is the stdin of a process that is sent no input */
/* As on the host, but the client is on stdin and stdout. Its processes are jobexec commands, which
 * see to their own children: a submitted job outlives the login. */
#define JX_MODE_SSH "ssh"
/* They inherit this file. What it holds after its offset is the client's first messages. */
#define JX_REQUEST_FD 3

/* Tells a supervisor that its client is dead, which a broken attach stream may never do. */
#define JX_SIGNAL_ORPHANED 64

enum {
    JX_MAX_MESSAGE = 4 * 1024 * 1024,
    JX_DATA_BLOCK = 64 * 1024,
    /* Input and output that may be on its way, for each process. Both sides always read what
     * arrives, and this bounds it, so a control message never waits for a slow reader. */
    JX_WINDOW = 512 * 1024,
    JX_BULK_WINDOW = 4 * 1024 * 1024, /* enough to fill a network with a long round trip */
    JX_SILENT_BEATS = 6,              /* without a byte, after which the other side is lost */
    /* What a pipe can still hold when its process ends; it is delivered whatever the window. */
    JX_FINAL_OUTPUT = 1024 * 1024,
    JX_MAX_OUTPUT_FILE = 64 * 1024,
};

typedef enum {
    /* To the supervisor. */
    JX_MESSAGE_SETUP = 1, /* JxSetupMessage, workspace: first, and answered by HELLO */
    JX_MESSAGE_SPAWN,     /* JxSpawnMessage, folder, argv..., env... */
    JX_MESSAGE_SIGNAL,    /* a uint32_t, for the first process alone */
    JX_MESSAGE_STOP,      /* JxStopMessage */
    JX_MESSAGE_RESIZE,    /* JxResizeMessage */
    JX_MESSAGE_INPUT,     /* bytes; none is the end of the input */
    JX_MESSAGE_RELEASE,   /* the client is done with an ended process, and with its pipes */
    /* These two hold, for each folder to give back: JxOwnership, JxOtherJob..., its path. */
    JX_MESSAGE_GIVE_BACK, /* answered by GIVEN_BACK */
    JX_MESSAGE_CLOSE,     /* kills every process first; answered by CLOSED */
    /* Both ways: a uint32_t of bytes that have left the window. */
    JX_MESSAGE_CREDIT,
    /* To the client. */
    JX_MESSAGE_HELLO, /* JxHelloMessage, the supervisor's environment... */
    JX_MESSAGE_STDOUT,
    JX_MESSAGE_STDERR,
    JX_MESSAGE_ROUND_ENDED,
    JX_MESSAGE_ENDED,   /* JxEndedMessage; all output has been sent, or lies in the pipes */
    JX_MESSAGE_WORKING, /* each second while files are given back */
    JX_MESSAGE_GIVEN_BACK,
    JX_MESSAGE_CLOSED, /* JxClosedMessage */
    /* Both ways: see JxSetupMessage. */
    JX_MESSAGE_BEAT,
    /* To the supervisor: a uint32_t, the process until whose end this one's input waits. */
    JX_MESSAGE_HOLD_INPUT,
    /* See session/small_files.h. */
    JX_MESSAGE_PUT_FILE,   /* path, bytes */
    JX_MESSAGE_TAKE_FILES, /* a uint32_t limit, paths... */
    JX_MESSAGE_FILE,       /* to the client: bytes; none ends one file */
} JxMessageType;

typedef struct {
    uint32_t type;
    uint32_t process; /* the client's number for it, or 0 */
    uint32_t length;
} JxHeader;

typedef struct {
    uint32_t signal; /* SIGKILL kills at once */
    uint32_t unused;
    int64_t grace_ms; /* after which all that is left is killed */
} JxStopMessage;

typedef struct {
    uint32_t version;
    uint32_t trust_workspace; /* 1 to tell the image's git that the workspace is safe */
    /* Every JxEndedMessage repeats it. The job can write to the attach stream through /proc, but
     * was not there yet to read this. */
    uint64_t seal;
    JxStopMessage stop;  /* how to stop when the client is gone */
    uint64_t open_files; /* the soft limit on descriptors; 0 leaves it */
    /* For a network that may fall silent: each side sends a BEAT this often. 0 for never. */
    int64_t beat_ms;
} JxSetupMessage;

/* Names one folder of one running kernel. Its numbers are 0 if it cannot be examined. */
typedef struct {
    uint64_t device, inode;
    char boot[40];
} JxFolderIdentity;

typedef struct {
    uint32_t version;
    uint32_t uid, gid;  /* the supervisor's own */
    uint32_t can_write; /* in the workspace */
    JxFolderIdentity workspace;
} JxHelloMessage;

enum {
    JX_SPAWN_INPUT = 1 << 0,
    JX_SPAWN_TTY = 1 << 1,
    JX_SPAWN_MERGE = 1 << 2,
    JX_SPAWN_MAIN = 1 << 3,
    JX_SPAWN_LAST = 1 << 4,
    JX_SPAWN_PIPES = 1 << 5,  /* write ends come with it: stdout's, and stderr's unless merged */
    JX_SPAWN_ROUNDS = 1 << 6, /* relayed output is read in rounds: see JxProcessEvents */
    /* The process gets an empty file in the supervisor's memory. Its content follows the
     * JxEndedMessage, cut after JX_MAX_OUTPUT_FILE + 1 bytes. */
    JX_SPAWN_OUTPUT_FILE = 1 << 7,
    JX_SPAWN_BULK = 1 << 8,
    JX_SPAWN_RAW_OUTPUT = 1 << 9,
};

typedef struct {
    uint16_t rows, columns;
} JxResizeMessage;

typedef struct {
    uint32_t flags;
    uint32_t argument_count;
    int64_t timeout_ms; /* 0 for none */
    JxStopMessage stop; /* how to stop when that time is up */
    JxResizeMessage window;
    uint32_t unused;
} JxSpawnMessage;

typedef enum {
    JX_STARTED,
    JX_NO_RESOURCES,
    JX_NO_FOLDER,
    JX_NO_PROGRAM,
    JX_NO_INTERPRETER,
} JxStartOutcome;

typedef enum {
    JX_STOPPED_BY_NOBODY,
    JX_STOPPED_BY_CALLER,
    JX_STOPPED_BY_TIME_LIMIT,
    JX_STOPPED_BY_OUTSIDER, /* such as `docker stop`, or an engine that shuts down */
} JxStopCause;

typedef struct {
    uint64_t seal;
    uint32_t outcome;      /* JxStartOutcome */
    uint32_t error_number; /* unless it started */
    uint32_t code, signal;
    uint32_t oom_kills;
    uint32_t stopped_by; /* JxStopCause */
    uint32_t stop_signal;
    uint32_t grace_ran_out;
    uint32_t survivors; /* 1 if a main process left one that could not be killed */
    uint32_t unused;
} JxEndedMessage;

#define JX_UNKNOWN_UID UINT32_MAX

/* Whose the job's new files in one folder become. target/docker/ownership.h has the rules. */
typedef struct {
    uint64_t user_namespace; /* the caller's, by its inode number */
    int64_t since;           /* nanoseconds since 1970: older files are not the job's */
    uint32_t uid, gid;       /* the caller's, in that namespace */
    uint32_t as_inside;      /* 1 if they are not the caller's, but as the container has them */
    uint32_t job_uid;        /* in the container; JX_UNKNOWN_UID for a user given by name */
    uint32_t keep_access;    /* 1 if the job's user must still be able to write there */
    uint32_t mark;           /* the group that marks files as this caller's */
    uint32_t is_marked;      /* 1 if the job ran with that group */
    uint32_t other_count;
} JxOwnership;

/* Another job that can write in the same folder. */
typedef struct {
    int64_t since;
    uint64_t inode; /* of the subfolder that it has mounted; 0 if it has the whole folder */
    uint32_t same_user;
    uint32_t job_uid;
    uint32_t mark; /* the group with which it marks its files, or 0 */
    uint32_t unused;
} JxOtherJob;

typedef struct {
    uint32_t failed;    /* files whose owner could not be changed */
    uint32_t undecided; /* files that another user's job may have made */
} JxFileCounts;

typedef struct {
    uint32_t survivors;
    uint32_t was_asked; /* 1 if this answers a CLOSE, whose folders `files` is about */
    JxFileCounts files;
} JxClosedMessage;

/* Marks, and the owner of undecided files, lie in a range of ids that systems leave unused. */
enum {
    JX_UNDECIDED_UID = 60578,
    JX_FIRST_MARK = 60579,
    JX_MARK_COUNT = 600,
};
