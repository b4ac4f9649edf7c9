/* Cards that the machine's operator has taken out of use. Each has a file in
 * /var/lib/jobexec/drained (below JOBEXEC_SYSROOT). `place` is from jx_card_place(). */
#pragma once

#include "base/error.h"

#define JX_DRAIN_REASON_LIMIT 200 /* characters */

typedef struct {
    char *reason; /* safe to print; "" if none was given */
    gint64 since_us;
} JxDrain;

/* False if the card is not drained. Free the reason. */
bool jx_drain_read(const char *place, JxDrain *drain);
/* Replaces the reason of a card that is drained already. It changes the umask for a moment. */
bool jx_drain_begin(const char *place, const char *reason, GError **error);
/* Succeeds for a card that is not drained. */
bool jx_drain_end(const char *place, GError **error);
