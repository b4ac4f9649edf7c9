#include "session/resumable.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void jx_resumable_clear(JxResumable *stream)
{
    free(stream->kept);
    *stream = (JxResumable){0};
}

void jx_resumable_restart(JxResumable *stream)
{
    stream->sent = stream->confirmed;
    stream->header_length = 0;
    stream->owes_packet = true;
}

void jx_resumable_queue(JxResumable *stream, const void *bytes, size_t length)
{
    if (!length)
        return;
    if (stream->capacity - stream->end < length) {
        size_t kept = stream->end - stream->start;
        if (kept)
            memmove(stream->kept, stream->kept + stream->start, kept);
        stream->start = 0;
        stream->end = kept;
        stream->capacity = MAX(stream->capacity, 4 * (kept + length));
        char *larger = realloc(stream->kept, stream->capacity);
        if (!larger)
            abort();
        stream->kept = larger;
    }
    memcpy(stream->kept + stream->end, bytes, length);
    stream->end += length;
}

size_t jx_resumable_next(JxResumable *stream, char packet[JX_PACKET_SIZE])
{
    size_t at = stream->start + (stream->sent - stream->confirmed);
    JxPacket header = {stream->received, stream->sent,
                       MIN(stream->end - at, JX_PACKET_SIZE - sizeof header), stream->flags};
    if (!header.length && !stream->owes_packet && stream->received - stream->told < JX_PACKET_SIZE)
        return 0;
    memcpy(packet, &header, sizeof header);
    if (header.length)
        memcpy(packet + sizeof header, stream->kept + at, header.length);
    stream->sent += header.length;
    stream->told = stream->received;
    stream->owes_packet = false;
    return sizeof header + header.length;
}

static bool take_header(JxResumable *stream)
{
    const JxPacket *header = &stream->incoming;
    if (header->offset > stream->received || header->length > JX_PACKET_SIZE ||
        header->received < stream->confirmed ||
        header->received - stream->confirmed > stream->end - stream->start)
        return false;
    stream->start += header->received - stream->confirmed;
    stream->confirmed = header->received;
    stream->sent = MAX(stream->sent, stream->confirmed);
    return true;
}

ptrdiff_t jx_resumable_take(JxResumable *stream, char *bytes, size_t length)
{
    JxPacket *header = &stream->incoming;
    size_t fresh = 0;
    for (size_t at = 0, count; at < length && !stream->other_flags; at += count) {
        if (stream->header_length < sizeof *header) {
            count = MIN(length - at, sizeof *header - stream->header_length);
            memcpy((char *)header + stream->header_length, bytes + at, count);
            stream->header_length += count;
            if (stream->header_length < sizeof *header)
                break;
            stream->other_flags = header->flags & JX_PACKET_LAST;
            if (stream->other_flags)
                break;
            if (!take_header(stream))
                return -1;
        } else {
            count = MIN(length - at, header->length);
            size_t repeated = MIN(count, stream->received - header->offset);
            memmove(bytes + fresh, bytes + at + repeated, count - repeated);
            fresh += count - repeated;
            stream->received += count - repeated;
            header->offset += count;
            header->length -= count;
        }
        if (!header->length)
            stream->header_length = 0;
    }
    return (ptrdiff_t)fresh;
}
