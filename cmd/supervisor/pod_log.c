#include "pod_log.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    BURST = 1024 * 1024,
    BYTES_PER_MS = 128,
    FINISH_MS = 5000,
};

static size_t unwritten(const PodLog *log)
{
    return buffer_length(&log->unwritten[0]) + buffer_length(&log->unwritten[1]);
}

bool pod_log_is_full(const PodLog *log)
{
    return unwritten(log) > BURST;
}

static void note_gap(PodLog *log)
{
    char note[96];
    int length = snprintf(note, sizeof note, "\njobexec: %llu bytes are left out of this log\n",
                          (unsigned long long)log->left_out);
    buffer_append(&log->unwritten[0], note, log->left_out ? length : 0);
    log->left_out = 0;
}

void pod_log_add(PodLog *log, int index, const char *bytes, size_t length)
{
    for (const char *at = bytes; (at = memchr(at, '\n', bytes + length - at)); at++)
        log->lines++;
    int64_t time = now();
    log->debt = MAX(log->debt - ((time - log->paid_at) * BYTES_PER_MS), 0);
    log->paid_at = time;
    /* After a gap the copy waits for some room, or it would be nothing but notes. */
    if (!log->keeps_all &&
        (log->debt > (log->left_out ? BURST / 2 : BURST) || pod_log_is_full(log))) {
        log->left_out += length;
        return;
    }
    note_gap(log);
    log->debt += (int64_t)length;
    buffer_append(&log->unwritten[index], bytes, length);
}

void pod_log_flush(PodLog *log)
{
    for (int i = 0; i < 2; i++) {
        if (!buffer_write(&log->unwritten[i], STDOUT_FILENO + i))
            buffer_clear(&log->unwritten[i]);
    }
}

void pod_log_finish(PodLog *log)
{
    note_gap(log);
    for (int64_t end = now() + FINISH_MS; pod_log_flush(log), unwritten(log) && now() < end;)
        poll(NULL, 0, 5);
}
