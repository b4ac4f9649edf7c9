/* For hash tables whose keys ignore the case of ASCII letters. */
#pragma once

#include <glib.h>

guint jx_caseless_hash(const void *text);
gboolean jx_caseless_equal(const void *first, const void *second);
