/* The variables by which a vendor's libraries choose cards, such as CUDA_VISIBLE_DEVICES. */
#pragma once

#include "cards/cards.h"

/* Appends the NAME=VALUE entries that keep a process on this machine to these cards. */
void jx_visible_variables(GStrvBuilder *entries, const JxCards *cards, JxCardSet set);

/* The cards to which our own environment keeps us, as Slurm's does. `variable` becomes the name of
 * the variable that says so, or NULL if none does. */
JxCardSet jx_visible_cards(const JxCards *cards, const char **variable);

/* Fails if one of `variables` (a request's Env) would hide the cards of a job that gets `count` of
 * them, or those that are `known` already. A container numbers its cards from 0. On the host only
 * the lease may choose. */
bool jx_visible_check(const json_t *variables, const JxCards *cards, unsigned count,
                      JxCardSet known, bool on_host, GError **error);

/* Whether several processes can use one of this vendor's cards at a time. */
bool jx_vendor_can_share(const JxVendor *vendor);
