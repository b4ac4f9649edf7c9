/* Gives the files that a job made to its caller. target/docker/ownership.h has the rules. */
#pragma once

#include "link.h"

/* `folders` is what a GIVE_BACK or CLOSE message holds. Sends WORKING on `link` meanwhile. */
JxFileCounts give_back(Message *folders, Link *link);
