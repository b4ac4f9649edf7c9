/* Starts one process as the container runtime would have. */
#pragma once

#include "link.h"

#include <sys/types.h>

/* `request` has been taken from `message`, whose strings are still there. `streams` become the
 * process's 0, 1 and 2. Gives the pid, or 0 with the reason in `end`. */
pid_t spawn(const JxSpawnMessage *request, Message *message, const int streams[3],
            JxEndedMessage *end);
