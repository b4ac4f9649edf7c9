/* Paths and queries in which a user's text stays text. */
#pragma once

#include <glib.h>

/* Each "%s" in `format` is replaced by the next string, percent-encoded. Nothing else in it is
 * special: jx_url_path("/containers/%s/kill?signal=%s", id, name). */
char *jx_url_path(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Appends "?name=value" or "&name=value", encoded. Does nothing when `value` is NULL. */
void jx_url_add_query(GString *path, const char *name, const char *value);
