/* The vendors, and the value of --accel. */
#pragma once

#include "cards/cards.h"

typedef struct {
    const JxVendor *vendor; /* NULL for "none" */
    unsigned count;         /* or JX_ALL_CARDS */
} JxAccel;

/* "VENDOR", "VENDOR:N", "VENDOR:all" or "none". It looks at no hardware. */
bool jx_accel_parse(const char *text, JxAccel *accel, GError **error);

/* The vendors, ending with NULL. */
extern const JxVendor *const jx_vendors[];
extern const JxVendor jx_vendor_habana, jx_vendor_nvidia, jx_vendor_neuron, jx_vendor_rocm;

/* jx_cards_discover() for a job. Where the vendor has no card, `other_vendors` tells the job what
 * the machine has instead: "; it has 8 habana cards". */
JxCards *jx_accel_discover(const JxVendor *vendor);
