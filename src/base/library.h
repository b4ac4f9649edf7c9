/* Shared libraries that only some commands need. Each is loaded at its first use, since a library
 * that the program is linked to slows every start. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *name; /* NULL ends a table */
    void *pointer;    /* the address of the function pointer to set */
} JxSymbol;

/* It is a static variable of its user's. */
typedef struct {
    const char *file;    /* such as "libarchive.so.13" */
    const char *package; /* Debian's, for the error */
    const JxSymbol *symbols;
    bool is_loaded;
} JxLibrary;

/* Sets all of its function pointers, unless that has been done. Any thread may call it. */
bool jx_library_load(JxLibrary *library, GError **error);
