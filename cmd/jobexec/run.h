/* One job whose output, input and signals are the caller's: what `run` and `lease` have in common.
 */
#pragma once

#include "spec/spec.h"

/* Takes over the finished spec, and gives the exit code. With --dry-run it prints the request. */
int jx_run_in_foreground(JxSpec *spec, GError **error);
