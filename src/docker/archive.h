/* A container's files as tar streams. These work as the calls of api.h do, with no time limit. */
#pragma once

#include "docker/engine.h"

/* `bytes` gets a stream of `path`, under its last name. */
void jx_api_get_archive(JxCall **slot, JxEngine *engine, const char *container, const char *path,
                        const JxCallEvents *events, void *data);
/* Unpacks the stream from the pipe `fd` in a folder that exists, with the owners that it names. */
void jx_api_put_archive(JxCall **slot, JxEngine *engine, const char *container, const char *folder,
                        int fd, JxReplied done, void *data);
/* From the reply to jx_api_stat_path(): the modification time in microseconds since 1970, or -1. */
gint64 jx_api_path_time(const JxReply *reply);
