/* Adds settings to the body of a container create. What it already says wins. */
#pragma once

#include "cards/cards.h"

/* `path` is a text field, such as "HostConfig.Runtime". */
void jx_preset_field(json_t *request, const char *path, const char *value);
/* `name` is in upper case, without "CAP_". */
void jx_preset_capability(json_t *request, const char *name);
void jx_preset_device(json_t *request, const char *node);
/* The numeric group that owns the node on this machine. */
void jx_preset_group_of(json_t *request, const char *node);
/* The nodes of the cards, unless the request has a list of its own. */
void jx_preset_cards(json_t *request, const JxCards *cards, JxCardSet set);
/* Room in /dev/shm for data loaders and collectives. `count` may be JX_ALL_CARDS. */
void jx_preset_shared_memory(json_t *request, unsigned count);
