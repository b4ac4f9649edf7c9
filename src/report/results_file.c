#include "report/results_file.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A checksum is the length in its upper half, and the FNV-1a hash in its lower. */
#define FIRST_HASH 2166136261U

static guint32 add_to_hash(guint32 hash, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (guchar)bytes[i]) * 16777619U;
    return hash;
}

static bool is_ours(const JxResultsFile *file, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(file->checksums); i++) {
        if (file->checksums[i] >> 32 != status.st_size)
            continue;
        guint32 hash = FIRST_HASH;
        char block[16 * 1024];
        off_t at = 0;
        for (ssize_t count; (count = pread(fd, block, sizeof block, at)) > 0; at += count)
            hash = add_to_hash(hash, block, count);
        if (hash == (guint32)file->checksums[i])
            return true;
    }
    return false;
}

/* Sets the first name that is free or ours. Gives an errno or 0. */
static int choose_name(JxResultsFile *file)
{
    g_strlcpy(file->name, JX_RESULTS_CSV, sizeof file->name);
    for (unsigned next = 2;; next++) {
        struct stat status;
        if (fstatat(file->out->fd, file->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            return errno == ENOENT ? 0 : errno;
        JX_AUTO_FD int fd =
            openat(file->out->fd, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 && errno == EMFILE)
            return errno;
        if (is_ours(file, fd))
            return 0;
        snprintf(file->name, sizeof file->name, "results~%u.csv", next);
    }
}

static int replace_table(JxWrite *write)
{
    JxResultsFile *file = write->target;
    int error_number = choose_name(file);
    return error_number
               ? error_number
               : jx_folder_writer_replace(file->out, file->name, write->bytes, write->length);
}

static void add_checksum(JxResultsFile *file, json_int_t checksum)
{
    memmove(file->checksums + 1, file->checksums, sizeof file->checksums - sizeof checksum);
    file->checksums[0] = checksum;
}

static void list(JxJournal *journal, json_int_t checksum)
{
    if (checksum)
        jx_journal_append(journal, json_pack("{sI}", "results", checksum));
}

void jx_results_file_replay(JxResultsFile *file, const json_t *line)
{
    if (jx_json_integer(line, "results"))
        add_checksum(file, jx_json_integer(line, "results"));
}

void jx_results_file_list(const JxResultsFile *file, JxJournal *journal)
{
    for (size_t i = G_N_ELEMENTS(file->checksums); i > 0; i--)
        list(journal, file->checksums[i - 1]);
}

void jx_results_file_remove(JxResultsFile *file)
{
    if (choose_name(file) == 0)
        unlinkat(file->out->fd, file->name, 0);
}

void jx_results_file_write(JxResultsFile *file, JxJournal *journal, JxWrite write)
{
    json_int_t checksum =
        (json_int_t)(write.length << 32 | add_to_hash(FIRST_HASH, write.bytes, write.length));
    if (checksum != file->checksums[0]) {
        add_checksum(file, checksum);
        list(journal, checksum);
    }
    write.work = replace_table;
    write.target = file;
    jx_writer_add(file->out->writer, write);
}
