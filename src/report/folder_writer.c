#include "report/folder_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define DRAFT ".jobexec-draft"

char *jx_folder_writer_fail(const JxFolderWriter *out, const char *name, int error_number)
{
    char *text =
        g_strdup_printf("cannot write %s/%s: %s", out->path, name, g_strerror(error_number));
    out->failed(text, out->data);
    return text;
}

int jx_folder_writer_replace(const JxFolderWriter *out, const char *name, const char *bytes,
                             size_t length)
{
    unlinkat(out->fd, DRAFT, 0);
    int fd = openat(out->fd, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    int error_number = jx_write_bytes(fd, bytes, length);
    if (close(fd) != 0 && !error_number)
        error_number = errno;
    if (!error_number && renameat(out->fd, DRAFT, out->fd, name) != 0)
        error_number = errno;
    if (error_number)
        unlinkat(out->fd, DRAFT, 0);
    return error_number;
}
