/* What jobexec keeps in the user's cache folder, for `prune` and `doctor`. */
#pragma once

typedef struct {
    const char *title;
    const char *name; /* below $XDG_CACHE_HOME/jobexec; NULL ends the table */
    /* How many folders deep its entries are. 0 for a store that keeps its own limit. */
    unsigned depth;
} JxStore;

extern const JxStore jx_stores[];

char *jx_store_path(const JxStore *store);
