#include "buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void *resize(void *memory, size_t size)
{
    void *resized = realloc(memory, size);
    if (!resized)
        _exit(125);
    return resized;
}

char *buffer_reserve(Buffer *buffer, size_t length)
{
    /* A move that wins little room would have to be made again and again. */
    if (buffer->capacity - buffer->end < length && buffer->start >= buffer_length(buffer) &&
        buffer->start) {
        memmove(buffer->memory, buffer_bytes(buffer), buffer_length(buffer));
        buffer->end -= buffer->start;
        buffer->start = 0;
    }
    if (buffer->capacity - buffer->end < length) {
        buffer->capacity = 2 * (buffer->end + length);
        buffer->memory = resize(buffer->memory, buffer->capacity);
    }
    return buffer->memory + buffer->end;
}

void buffer_append(Buffer *buffer, const void *bytes, size_t length)
{
    if (length)
        memcpy(buffer_reserve(buffer, length), bytes, length);
    buffer->end += length;
}

void buffer_drop(Buffer *buffer, size_t length)
{
    buffer->start += length;
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
}

bool buffer_write(Buffer *buffer, int fd)
{
    while (buffer_length(buffer)) {
        ssize_t count = write(fd, buffer_bytes(buffer), buffer_length(buffer));
        if (count < 0)
            return errno == EAGAIN;
        buffer_drop(buffer, count);
    }
    return true;
}

void buffer_clear(Buffer *buffer)
{
    free(buffer->memory);
    *buffer = (Buffer){0};
}

bool read_small_file(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t count = read(fd, text, size - 1);
    close(fd);
    text[count > 0 ? count : 0] = '\0';
    return count > 0;
}

int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000LL + time.tv_nsec / 1000000;
}
