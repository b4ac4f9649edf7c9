/* Which cards a job asks for or holds, in a form that can be stored without reading the machine. */
#pragma once

#include "cards/accel.h"

typedef struct {
    const JxVendor *vendor;
    unsigned count; /* how many, or JX_ALL_CARDS; ignored when there are `ids` */
    char **ids;     /* exactly these (see jx_cards_named), or NULL */
} JxSelection;

void jx_selection_clear(JxSelection *selection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxSelection, jx_selection_clear)

/* Names these cards by node. An index shifts when a process sees fewer cards, and a UUID that it
 * does not know would stand for all of them. */
JxSelection jx_selection_of_set(const JxCards *cards, JxCardSet set);
/* The cards that the body of a container create names in Docker's own words; false for none.
 * With `inspected` it describes a container that exists, whose Env includes its image's. */
bool jx_selection_of_request(const json_t *request, bool inspected, JxSelection *selection);
/* The vendor whose runtime would give cards to a request that names none, if it were the engine's
 * default: the request or its image (as inspected) sets the variable, as CUDA's images do. NULL for
 * none. `list` is set to the variable's value. */
const JxVendor *jx_request_implied_vendor(const json_t *request, const json_t *image,
                                          const char **list);
/* Whether --device passes this node. */
bool jx_request_has_device(const json_t *request, const char *node);
/* The flag by which a request chooses this vendor's cards itself, or NULL. */
char *jx_request_card_list(const json_t *request, const JxVendor *vendor);
/* Takes out all that names this vendor's cards, so that its `attach` can put in others. */
void jx_request_forget_cards(json_t *request, const JxVendor *vendor);

/* For lock queues and labels: "habana:all", "habana:2" (any two), "habana=0,3". */
char *jx_selection_encode(const JxSelection *selection);
/* Accepts NULL, and any text that another user wrote. */
bool jx_selection_decode(const char *text, JxSelection *selection);

/* The cards that a container gets if it starts with no lease: a count N gives the first N.
 * Cards in MIG mode are left out. */
JxCardSet jx_selection_cards(const JxSelection *selection, const JxCards *cards);
/* The same without reading the machine: its ids, the first indices, or "all". */
char **jx_selection_ids(const JxSelection *selection);
/* "2 habana cards", "all habana cards", "habana:0,3" */
char *jx_selection_describe(const JxSelection *selection);
