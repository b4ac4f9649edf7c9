/* The processes below the supervisor, as /proc shows them. */
#pragma once

#include "buffer.h"

#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t pid, parent, group;
    uint64_t start_time;      /* in clock ticks since the boot */
    uint64_t ignored, caught; /* bit N-1 stands for signal N */
    bool is_copy;             /* it has been forked, and has not executed a program since */
} TreeEntry;

/* One process and all that it started, also what has left its group, but not the daemons of
 * earlier processes. All zeros is every process below the supervisor. */
typedef struct {
    pid_t leader;
    uint64_t start_time;
} Family;

Family tree_family_of(pid_t leader);
/* The living members (of TreeEntry), by rising pid. Clear the buffer afterwards. */
Buffer tree_list(Family family);
/* The entry with this pid in such a list, or NULL. */
const TreeEntry *tree_find(const Buffer *list, pid_t pid);
void tree_kill(Family family);
/* Whether the supervisor has no child left. */
bool tree_is_empty(void);
