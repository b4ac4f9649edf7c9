/* A queue of bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *memory;
    size_t start, end, capacity;
} Buffer;

/* Running out of memory ends the supervisor, and with it the container. */
void *resize(void *memory, size_t size);

static inline char *buffer_bytes(const Buffer *buffer)
{
    return buffer->memory + buffer->start;
}

static inline size_t buffer_length(const Buffer *buffer)
{
    return buffer->end - buffer->start;
}

/* For a buffer that holds values of one type, and from which nothing has been dropped. */
#define BUFFER_FOR_EACH(Type, each, buffer)                                           \
    for (const Type *each =                                                           \
             (const Type *)(buffer)->memory; /* NOLINT(bugprone-macro-parentheses) */ \
         each && (const char *)each < (buffer)->memory + (buffer)->end; each++)

/* Room for `length` more bytes; add what was used of it to `end`. */
char *buffer_reserve(Buffer *buffer, size_t length);
void buffer_append(Buffer *buffer, const void *bytes, size_t length);
void buffer_drop(Buffer *buffer, size_t length);
/* Writes and drops what a non-blocking descriptor takes. False once it can take no more. */
bool buffer_write(Buffer *buffer, int fd);
void buffer_clear(Buffer *buffer);

/* Monotonic milliseconds. */
int64_t now(void);

/* The start of a small file, as a string. False if it cannot be read. */
bool read_small_file(const char *path, char *text, size_t size);
