/* NVIDIA's management library, which comes with the driver. It knows what /proc does not tell.
 * Where the library is missing or fails, these functions add nothing. They can block. */
#pragma once

#include "cards/cards.h"

/* Fills in the UUIDs that are missing, and marks the cards that are in MIG mode. */
void jx_nvml_complete(JxCards *cards);
/* A vendor's find_computing(). */
JxCardSet jx_nvml_find_computing(const JxCards *cards, JxCardSet set, GArray *found);
