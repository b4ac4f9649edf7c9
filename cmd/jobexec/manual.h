/* The manual page, in roff. */
#pragma once

#include <glib.h>

void jx_write_manual(GString *out);
