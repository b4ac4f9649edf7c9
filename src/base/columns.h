/* Tables in the layout of `docker ps`. */
#pragma once

#include <glib.h>

/* Replaces tabs with the spaces that line up the columns. Each line must end with a newline. */
GString *jx_align_columns(const char *text);
