/* The names and links of a tar stream, none of which may lead out of the folder. Each line of the
 * input is an entry: its type flag, its name, a tab and its link. The headers are made here, since
 * libarchive would refuse nearly every changed one for its checksum. */
#include "base/archive.h"
#include "input_file.h"

#include <fcntl.h>
#include <string.h>

typedef struct {
    char name[100], mode[8], uid[8], gid[8], size[12], modified[12], checksum[8];
    char type, link[100], magic[8], rest[247];
} Header;

static void append_entry(GString *stream, char *line)
{
    Header header = {.mode = "755", .checksum = "       ", .type = *line, .magic = "ustar  "};
    char *link = line + 1;
    g_strlcpy(header.name, strsep(&link, "\t"), sizeof header.name);
    g_strlcpy(header.link, link ? link : "", sizeof header.link);
    header.checksum[sizeof header.checksum - 1] = ' ';
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    g_snprintf(header.checksum, sizeof header.checksum, "%06o", sum);
    g_string_append_len(stream, (const char *)&header, sizeof header);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autoptr(GString) stream = g_string_new(NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;)
        append_entry(stream, line);

    g_autofree char *root = g_dir_make_tmp("jobexec-fuzz-XXXXXX", NULL);
    g_autofree char *folder = g_build_filename(root, "in", NULL);
    g_autofree char *outside = g_build_filename(root, "file", NULL);
    g_assert(jx_make_folder(folder, NULL) && mknod(outside, S_IFREG | 0600, 0) == 0);
    g_autoptr(GError) error = NULL;
    g_assert(jx_archive_unpack(input_file(stream->str, stream->len), folder, &error) == !error);

    g_autoptr(GPtrArray) names = jx_list_folder((JxFileAt){AT_FDCWD, root});
    struct stat status;
    g_assert(names->len == 2 && stat(outside, &status) == 0);
    g_assert(status.st_nlink == 1 && status.st_mode == (S_IFREG | 0600));
    g_assert(jx_remove_tree(root, NULL));
    return 0;
}
