/* What a registry says about an image, for a target that has no engine to ask. */
#pragma once

#include "base/json.h"

typedef struct JxRegistryQuery JxRegistryQuery;

/* `image` has Architecture and Config, as an engine would describe it; or NULL with an error.
 * The callback may free the query. */
typedef void (*JxImageDescribed)(json_t *image, const GError *error, void *data);

/* Of an image for several platforms, the one for Linux on `architecture` is described. The login is
 * the Docker CLI's. It takes ten seconds at most. */
JxRegistryQuery *jx_registry_describe(const char *image, const char *architecture,
                                      JxImageDescribed described, void *data);
/* Accepts NULL. */
void jx_registry_query_free(JxRegistryQuery *query);
