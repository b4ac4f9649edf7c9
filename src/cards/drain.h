/* Cards that the machine's operator has taken out of use. Each has a file in
 * /var/lib/jobexec/drained (below JOBEXEC_SYSROOT), named by its place in the machine, since a
 * reboot can change its index. */
#pragma once

#include "cards/cards.h"

#define JX_DRAIN_REASON_LIMIT 200 /* characters */

typedef struct {
    char *reason; /* safe to print; "" if none was given */
    gint64 since_us;
} JxDrain;

/* False if the card is not drained. Free the reason. */
bool jx_drain_read(const JxCards *cards, const JxCard *card, JxDrain *drain);
/* Replaces the reason of a card that is drained already. */
bool jx_card_drain(const JxCards *cards, const JxCard *card, const char *reason, GError **error);
/* Succeeds for a card that is not drained. */
bool jx_card_resume(const JxCards *cards, const JxCard *card, GError **error);
