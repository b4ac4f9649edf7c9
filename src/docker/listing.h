/* A list of containers as text, in the shapes of `docker ps --format`. */
#pragma once

#include "base/json.h"

typedef struct JxListing JxListing;

/* `format` is "table", "json" or a template of plain {{.Field}}, {{.Label "name"}} and {{json .}}
 * actions, perhaps after "table ". Any other action is refused. */
JxListing *jx_listing_new(const char *format, bool truncate, GError **error);
void jx_listing_free(JxListing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxListing, jx_listing_free)

/* `containers` is the reply to GET /containers/json. */
GString *jx_listing_render(const JxListing *listing, const json_t *containers);
