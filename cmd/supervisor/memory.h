/* The kernel's count of this container's processes that it killed for memory. */
#pragma once

/* 0 where the cgroup cannot be read. */
unsigned count_oom_kills(void);
