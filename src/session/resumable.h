/* A two-way stream of bytes that outlasts its connections. Each side keeps what the other has not
 * confirmed, sends it again over the next connection, and drops what it gets twice. The session's
 * windows bound what is kept.
 *
 * The supervisor shares this file and resumable.c, so they use nothing but libc, and do no I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In a pod: the folder with the supervisor's program, and a folder that it can write to. */
#define JX_POD_PROGRAM_FOLDER "/.jobexec/bin"
#define JX_POD_RUN_FOLDER "/.jobexec/run"
/* Beside the program, for a job that runs on. See target/kube/pod_outputs.h. */
#define JX_POD_PAD_NAME "pad"

/* jobexec-init pod LIFE SILENCE_MS TIMEOUT_MS GRACE_MS STOP_SIGNAL COMMAND... */
#define JX_MODE_POD "pod"
#define JX_LIFE_ATTENDED "attended"   /* the job ends when its client has been silent too long */
#define JX_LIFE_DETACHED "detached"   /* it runs on, and even starts, with no client */
#define JX_LIFE_COLLECTED "collected" /* it runs on, and then its results wait for a new client */
/* jobexec-init join|collect STREAM_ID: makes its stdin and stdout the stream's connection. A
 * stream that collects gets a supervisor once the job of an earlier client has ended. */
#define JX_MODE_JOIN "join"
#define JX_MODE_COLLECT "collect"

enum {
    JX_PACKET_SIZE = 128 * 1024,
    /* With this flag the client hangs up for good, or the pod turns the client away. */
    JX_PACKET_LAST = 1,
    JX_POD_RESULTS_MS = 3600 * 1000, /* how long results wait to be collected */
    /* The most outputs that a pod's status can hold: a node keeps 4 KiB, and they are in base64. */
    JX_POD_OUTPUTS_SIZE = 2800,
};

/* `length` bytes follow. */
typedef struct {
    uint64_t received; /* how much of the other side's stream has arrived */
    uint64_t offset;
    uint32_t length, flags;
} JxPacket;

/* All zeros is a new stream. */
typedef struct {
    uint32_t flags, other_flags;
    bool owes_packet; /* set it for a heartbeat */

    char *kept; /* from `start` to `end`, the bytes that follow `confirmed` */
    size_t start, end, capacity;
    uint64_t confirmed, sent, received, told;
    JxPacket incoming;
    size_t header_length; /* of `incoming`, so far */
} JxResumable;

void jx_resumable_clear(JxResumable *stream);
/* A new connection begins. */
void jx_resumable_restart(JxResumable *stream);

void jx_resumable_queue(JxResumable *stream, const void *bytes, size_t length);
/* Writes the next packet and gives its size; or 0 if there is nothing to say. */
size_t jx_resumable_next(JxResumable *stream, char packet[JX_PACKET_SIZE]);
/* Takes what has arrived, and moves the bytes that are new to the front of it. Gives their number,
 * or -1 if the packets make no sense. */
ptrdiff_t jx_resumable_take(JxResumable *stream, char *bytes, size_t length);
