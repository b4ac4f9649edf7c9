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

/* The vendor's settings that name no card, runtime or device: variables, capabilities, namespaces
 * and shared memory. For a cluster, whose device plugin does the rest. What `request` (the body of
 * a container create) already says wins. */
void jx_accel_apply_settings(const JxAccel *accel, json_t *request);
