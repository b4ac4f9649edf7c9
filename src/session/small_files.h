/* Single files in a pod, without the cost of a transfer: a step's script and its command files. */
#pragma once

#include "session/session.h"

/* The file is there for any process that is spawned afterwards, unless it cannot be written. */
void jx_session_put_file(JxSession *session, const char *path, const char *text);

/* `contents` has a GString for each path, which is empty where there was no plain file. It is NULL
 * if the session has ended. */
typedef void (*JxFilesTaken)(const GPtrArray *contents, void *data);

/* Reads files and removes them. One that is longer than `limit` is cut one byte after it. */
void jx_session_take_files(JxSession *session, const char *const *paths, uint32_t limit,
                           JxFilesTaken taken, void *data);
