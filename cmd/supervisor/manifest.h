/* What a copy holds, as of the last time that the two ends agreed on each path. */
#pragma once

#include "buffer.h"

#define MANIFEST_NAME "manifest"

typedef enum {
    ITEM_ABSENT,
    ITEM_PRESENT,
    ITEM_MISSING, /* the near end has it, and has to send it */
} ItemState;

typedef struct {
    uint64_t near_version, far_version; /* see jx_version_of() */
    char *path;
    ItemState state;
    bool is_listed; /* by the walk or the list that is under way */
} Item;

typedef struct {
    int64_t listed_at; /* see JxBeginFrame */
    Item *items;
    size_t count, capacity;
    uint32_t *index; /* a hash table of 2 * capacity places, each an item's number plus one */
} Manifest;

/* Saving uses the current folder. A manifest that is lost only costs a transfer. */
void manifest_load(Manifest *manifest, int folder);
bool manifest_save(const Manifest *manifest);

/* NULL if it has never held the path. Both results last until an item is added. */
Item *manifest_find(const Manifest *manifest, const char *path);
Item *manifest_add(Manifest *manifest, const char *path);
