/* The format of the GITHUB_ENV, GITHUB_OUTPUT, GITHUB_STATE and JOBEXEC_OUTPUT files. */
#pragma once

#include "base/json.h"

/* Sets each name=value line and each name<<DELIMITER block of the UTF-8 `text` in the object
 * `values`, whose keys are then in the order of their last assignment. A line that starts with =
 * has the name "". What comes before a fault is kept. Errors are "line N: cause", and quote no
 * value. */
bool jx_assignments_parse(const char *text, json_t *values, GError **error);
/* The same for a file that need not be read as GitHub would. Blanks around a name or a one-line
 * value do not count, and lines that are blank or start with # are passed over. */
bool jx_assignments_parse_loosely(const char *text, json_t *values, GError **error);
