/* A thread that writes files, so that a slow disk never holds up the loop. Writes are done in the
 * order in which they were added. */
#pragma once

#include "base/loop.h"

typedef struct JxWriter JxWriter;
typedef struct JxWrite JxWrite;

struct JxWrite {
    /* Runs in the thread, and gives an errno or 0. It may make system calls, but must not allocate
     * or take a lock: a child that the loop forks meanwhile would find that lock taken for ever.
     * After EMFILE it is called again. */
    int (*work)(JxWrite *write);
    void *target; /* for `work` */
    char *bytes;  /* from g_malloc(), or NULL. The writer frees them. */
    size_t length;

    /* Then called from the loop; or NULL. After an error it must not read `bytes`. */
    void (*done)(const JxWrite *write, int error_number);
    void *data;
};

/* `progressed` is called from the loop when writes are done. It, and `done`, may free the writer.
 */
JxWriter *jx_writer_new(JxCallback progressed, void *data);
/* Drops the writes that have not begun. False if one is under way: the thread is then left behind,
 * and the caller must leave that write's target alone too. */
bool jx_writer_free(JxWriter *writer);

void jx_writer_add(JxWriter *writer, JxWrite write);
/* The memory that the writes take whose `done` is still to come; 0 when there are none. */
size_t jx_writer_backlog(const JxWriter *writer);
/* For how long there have been writes to do, and none was done. */
gint64 jx_writer_stalled_ms(const JxWriter *writer);
/* Stops waiting for the disk: each write that is not done, and each later one, gets ETIMEDOUT. */
void jx_writer_abandon(JxWriter *writer);

/* For `work`: writes all the bytes, and gives an errno or 0. */
int jx_write_bytes(int fd, const char *bytes, size_t length);
