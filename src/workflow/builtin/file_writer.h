/* Writes trees of this machine into a job's files. In a shared folder, each tree is first copied to
 * a hidden folder beside its target, so a full disk leaves the job's files as they were. Any other
 * target, such as a volume, gets a tar stream, which cannot be undone. */
#pragma once

#include "workflow/builtin/copy.h"
#include "workflow/builtin/file_reader.h"

typedef struct JxFileWriter JxFileWriter;

JxFileWriter *jx_file_writer_new(JxFileReader *reader, JxCopyMode mode);
/* Takes back what has not been committed. */
void jx_file_writer_free(JxFileWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxFileWriter, jx_file_writer_free)

/* The file or folder `source` is to be merged into what the job has at the real path `target`.
 * `left_out` is a set of paths below `source`, or NULL. */
bool jx_file_writer_add(JxFileWriter *writer, const char *source, const char *target,
                        GHashTable *left_out, GError **error);
bool jx_file_writer_commit(JxFileWriter *writer, GError **error);
/* After a failure: whether the job may have a part of the trees. */
bool jx_file_writer_has_written(const JxFileWriter *writer);
