/* What the two ends of a transfer say to each other. The far end is in the supervisor, so this file
 * and wire.c use nothing but libc. All of it blocks.
 *
 *     near                                  far
 *     ASK, except for the first time    ->
 *                                       <-  STATE: a digest of each bucket of its files
 *     BEGIN, KEEP..., KEPT              ->  drops the other files of the buckets that differ
 *     ENTRY..., DONE                    ->
 *                                       <-  MISSING..., DONE; near sends those as ENTRY..., DONE
 *     FETCH                             ->
 *                                       <-  GONE..., TOTAL, ENTRY..., DONE
 *     RECEIVED...                       ->
 *     RELEASE                           ->
 *                                       <-  DONE
 *
 * The far end reports a failure on its stderr, and exits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* The far end is: jobexec-init files STORE KEY ID USE OWNER. cmd/supervisor/store.h says more.
 * With an empty KEY, STORE is the folder of the only copy, whose folders a pod has mounted. */
#define JX_MODE_FILES "files"
#define JX_USE_WORKSPACE "workspace" /* a new copy, which is kept until it is released */
#define JX_USE_MIRROR "mirror"       /* a new copy, from which deletions and .git return too */
#define JX_USE_RESULTS "results"     /* the copy that this id has left */
/* In a copy, the folder that holds the workspace under its own name. */
#define JX_WORK_FOLDER "work"

enum {
    JX_EXIT_NO_COPY = 2, /* of the far end, for JX_USE_RESULTS */
    JX_BUCKETS = 1024,
    JX_LONGEST_PATH = 4095,
    JX_FRAME_SIZE = 128 * 1024,
};

typedef enum {
    JX_FRAME_BROKEN, /* the stream has ended, or makes no sense */
    JX_FRAME_ASK,
    JX_FRAME_STATE, /* JxStateFrame, and the absolute path of the copy */
    JX_FRAME_BEGIN, /* JxBeginFrame */
    JX_FRAME_KEEP,  /* an entry */
    JX_FRAME_KEPT,
    JX_FRAME_ENTRY,   /* an entry; after a file's come DATA and HOLE frames, and then END */
    JX_FRAME_DATA,    /* bytes */
    JX_FRAME_HOLE,    /* a uint32_t of zeros */
    JX_FRAME_END,     /* of a file */
    JX_FRAME_MISSING, /* an entry */
    JX_FRAME_FETCH,
    JX_FRAME_GONE,     /* an entry */
    JX_FRAME_TOTAL,    /* a uint64_t of the bytes that follow */
    JX_FRAME_RECEIVED, /* for each ENTRY in turn, a uint64_t with its version at the near end */
    JX_FRAME_RELEASE,
    JX_FRAME_DONE,
} JxFrameType;

typedef struct {
    int64_t listed_at; /* that of the last BEGIN */
    uint64_t digests[JX_BUCKETS];
} JxStateFrame;

typedef struct {
    int64_t listed_at; /* by the near end's clock, in nanoseconds since 1970 */
    uint8_t differs[JX_BUCKETS];
} JxBeginFrame;

/* A file, a folder or a link. On the wire its strings follow its numbers. */
typedef struct {
    uint64_t version; /* the near end's jx_version_of(); 0 if it never sent this path */
    int64_t modified; /* nanoseconds since 1970 */
    uint64_t mode;
    const char *path;   /* below the copy */
    const char *target; /* of a link; else "" */
} JxEntry;

typedef struct JxWire {
    int in, out;
    uint64_t content_bytes;             /* of files, sent and received */
    void (*moved)(struct JxWire *wire); /* called as that grows; or NULL */

    /* The last frame that was read. */
    const char *payload;
    size_t length;

    bool is_broken;
    size_t start, end, unsent;
    char input[2 * JX_FRAME_SIZE], output[2 * JX_FRAME_SIZE];
} JxWire;

/* Frames are gathered, and go out at the next read or flush. */
void jx_wire_write(JxWire *wire, JxFrameType type, const void *payload, size_t length);
void jx_wire_write_entry(JxWire *wire, JxFrameType type, const JxEntry *entry);
bool jx_wire_flush(JxWire *wire);
JxFrameType jx_wire_read(JxWire *wire);
/* The last frame as an entry, which lasts until the next read. False if it is none, or its path
 * could lead out of the copy. */
bool jx_wire_entry(const JxWire *wire, JxEntry *entry);

/* Sends `name` in the open `folder` as an ENTRY with the path and version of `entry`, and gives its
 * status from before it was read. False, with errno set, if it cannot be read; after ENOENT, which
 * also stands for a socket or the like, nothing has been sent. */
bool jx_wire_send(JxWire *wire, int folder, const char *name, JxEntry entry, struct stat *status);
/* Writes the content that follows a file's ENTRY to `fd`, or drops it for -1, and sets the file's
 * mode and time. False if the wire is broken, or else with errno set. */
bool jx_wire_receive(JxWire *wire, int fd, const JxEntry *entry);
/* Just the setting of those two. */
void jx_entry_apply(const JxEntry *entry, int fd);

/* Any write to a file, and any other file in its place, changes this; of a folder only its mode
 * counts. Never 0. */
uint64_t jx_version_of(const struct stat *status);
bool jx_version_is_of_folder(uint64_t version);
uint64_t jx_hash_of_path(const char *path);
/* Adds an entry to the digest of its bucket, which is its path's hash modulo JX_BUCKETS. */
void jx_digest_add(uint64_t digests[JX_BUCKETS], const char *path, uint64_t version);
/* Whether one of the names in `path` is ".git", in any case, or stands for it on a Windows disk:
 * the short name GIT~1, or either with dots and spaces at its end. */
bool jx_path_is_in_git(const char *path);
int64_t jx_nanoseconds(struct timespec time);
/* The times of files move in steps of some milliseconds. Waits for the next step, so that a later
 * change has a later time than any earlier one, and gives a time between the two. */
int64_t jx_await_file_clock(void);
