/* The processes below the supervisor. It is pid 1 or a subreaper, so none can leave the tree. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The clock tick at which a live process started, or 0. */
unsigned long long tree_start_time(pid_t pid);
/* Signals what `leader` started: its descendants, its session, and orphans younger than it. */
void tree_signal_family(pid_t leader, unsigned long long start_time, int number);
void tree_signal_all(int number);
bool tree_is_empty(void);
