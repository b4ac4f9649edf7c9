/* Reads a job's files by the paths that its steps use, for one worker. A container is not trusted,
 * so its links are followed as it would follow them, and never by this machine's kernel: no path
 * leads out of the job's own files. A "real" path is one with its links followed in this way. */
#pragma once

#include "base/tree.h"
#include "sandbox/files.h"

typedef struct {
    JxFiles *files;
    char *workspace, *home; /* as the steps see them */
    JxPathMap *volumes;     /* filled by jx_file_reader_open() */

    /* The rest is private. */
    JxPathMap *readable; /* the shared folders, the volumes, and the copies made so far */
    char *scratch;       /* holds those copies; or NULL */
    JxLocator locator;
} JxFileReader;

/* Touches nothing, so it may be called on the loop. All other functions block. */
JxFileReader *jx_file_reader_new(JxFiles *files, const char *workspace, const char *home);
/* Lists the job's volumes. The functions that read files need this first. */
bool jx_file_reader_open(JxFileReader *reader, GError **error);
void jx_file_reader_free(JxFileReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxFileReader, jx_file_reader_free)

/* An absolute path without "." or "..", from one that may be relative or start with "~/". */
char *jx_file_reader_absolute(const JxFileReader *reader, const char *path);
/* The real path of an absolute one, for writing. The part that this machine does not see, or that
 * does not exist, stays as it is. */
char *jx_file_reader_resolve(JxFileReader *reader, const char *path, GError **error);
/* The same for reading: it makes copies as jx_file_reader_stat() does. */
char *jx_file_reader_follow(JxFileReader *reader, const char *path, GError **error);

/* lstat(), with a mode of 0 if there is no such file. What this machine cannot read in place is
 * first copied here, a folder with all that it holds. JX_ERROR_DENIED if that can never be done. */
bool jx_file_reader_stat(JxFileReader *reader, const char *real, struct stat *status,
                         GError **error);
/* Where this machine has a real path, after jx_file_reader_stat(). Lasts until the next call. */
JxFileAt jx_file_reader_locate(JxFileReader *reader, const char *real);
/* Whether a real path exists. It makes no copy. */
bool jx_file_reader_has(JxFileReader *reader, const char *real, bool *found, GError **error);

/* The volume that holds a real path, or NULL. */
const JxMapping *jx_file_reader_volume(const JxFileReader *reader, const char *real);
/* Where a real path is in the shared folders, whether or not a volume covers it: gives its path
 * below the folder *root, which the job cannot replace. NULL if it is in none of them. */
char *jx_file_reader_shared_path(const JxFileReader *reader, const char *real, const char **root);
