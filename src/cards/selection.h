/* Which cards a job wants or holds, in words that need no look at the machine. */
#pragma once

#include "cards/accel.h"

typedef struct {
    const JxVendor *vendor;
    unsigned count; /* any so many, or JX_ALL_CARDS; it counts only without `ids` */
    char **ids;     /* just these (see jx_cards_named), or NULL */
} JxSelection;

void jx_selection_clear(JxSelection *selection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxSelection, jx_selection_clear)

/* The cards that the body of a container create names in Docker's own words; false for none.
 * With `inspected` it describes a container that exists, whose Env includes its image's. */
bool jx_selection_of_request(const json_t *request, bool inspected, JxSelection *selection);
/* Whether --device passes this node. */
bool jx_request_has_device(const json_t *request, const char *node);
/* The flag by which a request chooses this vendor's cards itself, or NULL. */
char *jx_request_card_list(const json_t *request, const JxVendor *vendor);

/* For rosters and labels: "habana:all", "habana:2" (any two), "habana=0,3". */
char *jx_selection_encode(const JxSelection *selection);
/* Accepts NULL, and anything that a stranger wrote. */
bool jx_selection_decode(const char *text, JxSelection *selection);

/* What a container gets that goes ahead with no lease: a count is the first so many. */
JxCardSet jx_selection_cards(const JxSelection *selection, const JxCards *cards);
/* The same with no look at the machine: its ids, the first indices, or "all". */
char **jx_selection_ids(const JxSelection *selection);
/* "2 habana cards", "all habana cards", "habana:0,3" */
char *jx_selection_describe(const JxSelection *selection);
