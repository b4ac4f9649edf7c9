/* The connection from a process that runs jobs to its keeper. Each message is one record, with the
 * descriptors of its locks. The keeper is started at the first message. */
#pragma once

#include "base/json.h"

/* The keeper is the jobexec program under this name, with the connection as its stdin. */
#define JX_KEEPER_NAME "jobexec-keeper"

typedef struct JxKeeperLink JxKeeperLink;

JxKeeperLink *jx_keeper_link_new(const char *program);
/* Hangs up, after which the keeper undoes what is left. Accepts NULL. */
void jx_keeper_link_free(JxKeeperLink *link);
/* Never blocks. `locks` (of int) stay the caller's. */
void jx_keeper_link_send(JxKeeperLink *link, const char *id, const char *record,
                         const GArray *locks);
/* Why the keeper could not be started, or NULL. */
const GError *jx_keeper_link_error(const JxKeeperLink *link);

/* The keeper's side: reads one message, and appends its descriptors to `locks`. NULL at the end. */
json_t *jx_keeper_link_receive(int fd, GArray *locks);
/* An array of descriptors that closes them when it is freed. */
GArray *jx_locks_new(void);
