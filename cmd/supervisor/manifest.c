#include "manifest.h"

#include "transfer/wire.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEW_NAME MANIFEST_NAME ".new"

enum {
    FORMAT = 1
};

/* The file is its format, `listed_at`, and then each present item's two versions and its path. */

static uint32_t *place_of(const Manifest *manifest, const char *path)
{
    size_t mask = 2 * manifest->capacity - 1;
    for (size_t at = jx_hash_of_path(path);; at++) {
        uint32_t *place = &manifest->index[at & mask];
        if (!*place || strcmp(manifest->items[*place - 1].path, path) == 0)
            return place;
    }
}

Item *manifest_find(const Manifest *manifest, const char *path)
{
    uint32_t number = manifest->count ? *place_of(manifest, path) : 0;
    return number ? &manifest->items[number - 1] : NULL;
}

static void grow(Manifest *manifest)
{
    manifest->capacity = manifest->capacity ? 2 * manifest->capacity : 1024;
    manifest->items = resize(manifest->items, manifest->capacity * sizeof(Item));
    size_t size = 2 * manifest->capacity * sizeof(uint32_t);
    manifest->index = memset(resize(manifest->index, size), 0, size);
    for (size_t i = 0; i < manifest->count; i++)
        *place_of(manifest, manifest->items[i].path) = i + 1;
}

Item *manifest_add(Manifest *manifest, const char *path)
{
    Item *item = manifest_find(manifest, path);
    if (item)
        return item;
    if (manifest->count == manifest->capacity)
        grow(manifest);
    size_t size = strlen(path) + 1;
    item = &manifest->items[manifest->count];
    *item = (Item){.path = memcpy(resize(NULL, size), path, size)};
    *place_of(manifest, path) = ++manifest->count;
    return item;
}

void manifest_load(Manifest *manifest, int folder)
{
    FILE *file = fdopen(openat(folder, MANIFEST_NAME, O_RDONLY), "r");
    if (!file)
        return;
    uint64_t pair[2];
    char *path = NULL;
    size_t size = 0;
    if (fread(pair, sizeof pair, 1, file) == 1 && pair[0] == FORMAT) {
        manifest->listed_at = (int64_t)pair[1];
        while (fread(pair, sizeof pair, 1, file) == 1 && getdelim(&path, &size, '\0', file) > 1) {
            Item *item = manifest_add(manifest, path);
            *item = (Item){pair[0], pair[1], item->path, ITEM_PRESENT};
        }
    }
    free(path);
    fclose(file);
}

bool manifest_save(const Manifest *manifest)
{
    FILE *file = fopen(NEW_NAME, "w");
    if (!file)
        return false;
    fwrite((uint64_t[]){FORMAT, manifest->listed_at}, sizeof(uint64_t), 2, file);
    for (const Item *item = manifest->items; item < manifest->items + manifest->count; item++) {
        if (item->state == ITEM_PRESENT) {
            fwrite((uint64_t[]){item->near_version, item->far_version}, sizeof(uint64_t), 2, file);
            fwrite(item->path, strlen(item->path) + 1, 1, file);
        }
    }
    bool is_written = !ferror(file);
    if (fclose(file) != 0 || !is_written)
        return false;
    /* If it replaced another, ext4 would first write the file to the disk. */
    remove(MANIFEST_NAME);
    return rename(NEW_NAME, MANIFEST_NAME) == 0;
}
