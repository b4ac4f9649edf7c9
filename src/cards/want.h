/* Which cards a job wants or holds, in words that need no look at the machine. */
#pragma once

#include "cards/cards.h"

typedef struct {
    const JxVendor *vendor;
    unsigned count; /* any so many, or JX_ALL_CARDS; it counts only without `ids` */
    char **ids;     /* just these (see jx_cards_named), or NULL */
} JxWant;

void jx_want_clear(JxWant *want);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxWant, jx_want_clear)

/* The cards that the body of a container create names in Docker's own words; false for none.
 * With `inspected` it describes a container that exists, whose Env includes its image's. */
bool jx_want_of_request(const json_t *request, bool inspected, JxWant *want);
/* The flag by which a request chooses this vendor's cards itself, or NULL. */
char *jx_request_card_list(const json_t *request, const JxVendor *vendor);

/* For rosters and labels: "habana:all", "habana:2" (any two), "habana=0,3". */
char *jx_want_encode(const JxWant *want);
/* Accepts NULL, and anything that a stranger wrote. */
bool jx_want_decode(const char *text, JxWant *want);

/* What a container gets that goes ahead with no lease: a count is the first so many. */
JxCardSet jx_want_taken(const JxWant *want, const JxCards *cards);
/* The same with no look at the machine: its ids, the first indices, or "all". */
char **jx_want_ids(const JxWant *want);
/* "2 habana cards", "all habana cards", "habana:0,3" */
char *jx_want_describe(const JxWant *want);
