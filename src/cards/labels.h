/* The labels by which a container tells which cards it has, also when no roster does. */
#pragma once

#include "cards/holder.h"

#define JX_LABEL_CARDS "jobexec.cards" /* an encoded want, or JX_NO_CARDS */
#define JX_NO_CARDS "none"

/* Labels a create request. `seat` may be NULL. */
void jx_labels_add(json_t *request, const JxWant *want, const JxSeat *seat);
/* Whether a create request, or a container's Config, is a monitor's: it sees every card for as
 * long as the machine is up, and computes nothing. */
bool jx_is_monitor(const json_t *config);

/* These take a container as the engine lists it. */
const char *jx_labels_get(const json_t *container, const char *name);
/* What JX_LABEL_CARDS says of our cards; NULL when only an inspection can tell. */
const char *jx_labels_cards(const json_t *container);
/* NULL when `cards`, which may be NULL, names none. */
JxHolder *jx_labels_holder(const json_t *container, const char *cards);
