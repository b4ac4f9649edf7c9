/* `on`: the events, their filters, and the inputs that they declare. */
#pragma once

#include "workflow/model/schema.h"

extern const JxShape jx_shape_events;

/* Whether the key means anything under that event. GitHub ignores any other. */
bool jx_event_has_key(const char *event, const char *key);
/* Whether a written-out `value` has the type that `input` declares. Either may be NULL. */
void jx_check_input_value(const JxYaml *input, const JxYaml *value, JxSeverity severity,
                          JxProblems *problems);
