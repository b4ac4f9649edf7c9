/* Spreads a long list of like tasks over this machine's cores. It blocks. */
#pragma once

#include "base/json.h"

/* Does the tasks from `first` up to `end`, and may add values to the array `results`. It may run
 * in a child (child.h). */
typedef bool (*JxShareWorker)(size_t first, size_t end, json_t *results, void *data,
                              GError **error);

/* Gives all results, in the tasks' order. Fewer than `least` tasks are not worth a process. */
json_t *jx_share_out(size_t count, size_t least, JxShareWorker worker, void *data, GError **error);
