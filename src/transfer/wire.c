#include "transfer/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define NUMBERS_SIZE offsetof(JxEntry, path)
#define NANOSECONDS 1000000000LL

typedef struct {
    uint32_t type, length;
} Header;

bool jx_wire_flush(JxWire *wire)
{
    for (size_t done = 0; done < wire->unsent && !wire->is_broken;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(write(wire->out, wire->output + done, wire->unsent - done));
        wire->is_broken = count < 0;
        done += count;
    }
    wire->unsent = 0;
    return !wire->is_broken;
}

/* Where the payload of the next frame goes. */
static char *reserve(JxWire *wire, size_t length)
{
    if (sizeof wire->output - wire->unsent < sizeof(Header) + length)
        jx_wire_flush(wire);
    return wire->output + wire->unsent + sizeof(Header);
}

static void commit(JxWire *wire, JxFrameType type, size_t length)
{
    memcpy(wire->output + wire->unsent, &(Header){type, length}, sizeof(Header));
    wire->unsent += sizeof(Header) + length;
}

void jx_wire_write(JxWire *wire, JxFrameType type, const void *payload, size_t length)
{
    char *room = reserve(wire, length);
    if (length)
        memcpy(room, payload, length);
    commit(wire, type, length);
}

void jx_wire_write_entry(JxWire *wire, JxFrameType type, const JxEntry *entry)
{
    const char *target = entry->target ? entry->target : "";
    size_t length = NUMBERS_SIZE + strlen(entry->path) + strlen(target) + 2;
    char *at = mempcpy(reserve(wire, length), entry, NUMBERS_SIZE);
    stpcpy(stpcpy(at, entry->path) + 1, target);
    commit(wire, type, length);
}

/* Takes `length` bytes from the input; NULL at its end. */
static const char *take(JxWire *wire, size_t length)
{
    while (!wire->is_broken && wire->end - wire->start < length) {
        memmove(wire->input, wire->input + wire->start, wire->end - wire->start);
        wire->end -= wire->start;
        wire->start = 0;
        ssize_t count = TEMP_FAILURE_RETRY(
            read(wire->in, wire->input + wire->end, sizeof wire->input - wire->end));
        wire->is_broken = count <= 0;
        wire->end += MAX(count, 0);
    }
    if (wire->is_broken)
        return NULL;
    wire->start += length;
    return wire->input + wire->start - length;
}

JxFrameType jx_wire_read(JxWire *wire)
{
    jx_wire_flush(wire);
    Header header = {0};
    const char *bytes = take(wire, sizeof header);
    if (bytes)
        memcpy(&header, bytes, sizeof header);
    wire->is_broken |= !header.type || header.type > JX_FRAME_DONE || header.length > JX_FRAME_SIZE;
    wire->payload = take(wire, header.length);
    wire->length = wire->payload ? header.length : 0;
    return wire->payload ? header.type : JX_FRAME_BROKEN;
}

static bool stays_below(const char *path)
{
    for (const char *name = path;; name++) {
        size_t length = strcspn(name, "/");
        if (length <= 2 && strspn(name, ".") >= length)
            return false;
        name += length;
        if (!*name)
            return name - path <= JX_LONGEST_PATH;
    }
}

bool jx_wire_entry(const JxWire *wire, JxEntry *entry)
{
    if (wire->length < NUMBERS_SIZE + 2 || wire->payload[wire->length - 1])
        return false;
    memcpy(entry, wire->payload, NUMBERS_SIZE);
    entry->path = wire->payload + NUMBERS_SIZE;
    entry->target = entry->path + strlen(entry->path) + 1;
    return entry->target < wire->payload + wire->length && stays_below(entry->path);
}

static void count_content(JxWire *wire, size_t length)
{
    wire->content_bytes += length;
    if (wire->moved)
        wire->moved(wire);
}

/* A file that is still growing is sent up to the size that it had. */
static bool send_content(JxWire *wire, int fd, const struct stat *status)
{
    bool has_holes = status->st_blocks * 512 < status->st_size;
    for (off_t left = status->st_size; left > 0 && !wire->is_broken;) {
        size_t wanted = MIN(left, JX_FRAME_SIZE);
        char *block = reserve(wire, wanted);
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, block, wanted));
        if (count < 0)
            return false;
        if (count == 0)
            break;
        if (has_holes && !*block && memcmp(block, block + 1, count - 1) == 0)
            jx_wire_write(wire, JX_FRAME_HOLE, &(uint32_t){count}, sizeof(uint32_t));
        else
            commit(wire, JX_FRAME_DATA, count);
        left -= count;
        count_content(wire, count);
    }
    jx_wire_write(wire, JX_FRAME_END, NULL, 0);
    return true;
}

bool jx_wire_send(JxWire *wire, int folder, const char *name, JxEntry entry, struct stat *status)
{
    if (fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    char target[JX_LONGEST_PATH + 1];
    ssize_t length = 0;
    int fd = -1;
    if (S_ISLNK(status->st_mode)) {
        length = readlinkat(folder, name, target, JX_LONGEST_PATH);
    } else if (S_ISREG(status->st_mode)) {
        length = MIN(fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), 0);
    } else if (!S_ISDIR(status->st_mode)) {
        errno = ENOENT;
        return false;
    }
    if (length < 0)
        return false;
    target[length] = '\0';
    entry.target = target;
    entry.mode = status->st_mode;
    entry.modified = jx_nanoseconds(status->st_mtim);
    jx_wire_write_entry(wire, JX_FRAME_ENTRY, &entry);
    if (fd < 0)
        return true;
    bool is_sent = send_content(wire, fd, status);
    int cause = errno;
    close(fd);
    errno = cause == ENOENT ? EIO : cause;
    return is_sent;
}

static bool write_at(int fd, const char *bytes, size_t length, off_t offset)
{
    for (size_t done = 0; done < length;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pwrite(fd, bytes + done, length - done, offset + (off_t)done));
        if (count < 0)
            return false;
        done += count;
    }
    return true;
}

void jx_entry_apply(const JxEntry *entry, int fd)
{
    int64_t rest = (entry->modified % NANOSECONDS + NANOSECONDS) % NANOSECONDS;
    int64_t seconds = entry->modified / NANOSECONDS - (entry->modified < 0 && rest);
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {seconds, rest}};
    /* Some file systems keep no modes or times, and the content matters more. */
    fchmod(fd, entry->mode & ACCESSPERMS);
    futimens(fd, times);
}

bool jx_wire_receive(JxWire *wire, int fd, const JxEntry *entry)
{
    off_t size = 0, written = 0;
    for (JxFrameType type; (type = jx_wire_read(wire)) != JX_FRAME_END;) {
        uint32_t length = wire->length;
        if (type == JX_FRAME_HOLE && length == sizeof length)
            memcpy(&length, wire->payload, sizeof length);
        else
            wire->is_broken |= type != JX_FRAME_DATA;
        wire->is_broken |= length > JX_FRAME_SIZE;
        if (wire->is_broken ||
            (type == JX_FRAME_DATA && fd >= 0 && !write_at(fd, wire->payload, length, size)))
            return false;
        size += length;
        written = type == JX_FRAME_DATA ? size : written;
        count_content(wire, length);
    }
    if (fd < 0 || (written < size && ftruncate(fd, size) != 0))
        return fd < 0;
    jx_entry_apply(entry, fd);
    return true;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15U;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93U;
    return hash ^ hash >> 32;
}

uint64_t jx_version_of(const struct stat *status)
{
    if (S_ISDIR(status->st_mode))
        return status->st_mode;
    uint64_t hash = mix(mix(mix(1, status->st_ino), status->st_size), status->st_mode);
    return mix(mix(hash, jx_nanoseconds(status->st_mtim)), jx_nanoseconds(status->st_ctim)) | 1;
}

bool jx_version_is_of_folder(uint64_t version)
{
    return version <= UINT16_MAX && S_ISDIR(version);
}

uint64_t jx_hash_of_path(const char *path)
{
    uint64_t hash = 1;
    for (size_t left = strlen(path), step; left; left -= step, path += step) {
        uint64_t word = 0;
        memcpy(&word, path, step = MIN(left, sizeof word));
        hash = mix(hash, word);
    }
    return hash;
}

void jx_digest_add(uint64_t digests[JX_BUCKETS], const char *path, uint64_t version)
{
    uint64_t hash = jx_hash_of_path(path);
    digests[hash % JX_BUCKETS] += mix(hash, version);
}

bool jx_path_is_in_git(const char *path)
{
    for (const char *name = path; name; name = strchr(name, '/')) {
        name += *name == '/';
        size_t length = strcspn(name, "/");
        while (length && strchr(". ", name[length - 1]))
            length--;
        if ((length == strlen(".git") && strncasecmp(name, ".git", length) == 0) ||
            (length == strlen("git~1") && strncasecmp(name, "git~1", length) == 0))
            return true;
    }
    return false;
}

int64_t jx_nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NANOSECONDS + time.tv_nsec);
}

int64_t jx_await_file_clock(void)
{
    enum {
        MOST_WAITS = 100 /* in case the clock is set back */
    };
    struct timespec start, coarse;
    clock_gettime(CLOCK_REALTIME, &start);
    for (int i = 0; i < MOST_WAITS; i++) {
        clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
        if (jx_nanoseconds(coarse) > jx_nanoseconds(start))
            break;
        usleep(500);
    }
    return jx_nanoseconds(start);
}
