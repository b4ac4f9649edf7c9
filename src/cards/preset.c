#include "cards/preset.h"

#include "base/request.h"
#include "cards/selection.h"
#include "cards/sysroot.h"

#include <sys/stat.h>

/* A limit, not a reservation: only what is written takes memory. */
#define SHARED_MEMORY_PER_CARD ((json_int_t)8 << 30)
#define CARDS_OF_A_MACHINE 8

void jx_preset_field(json_t *request, const char *path, const char *value)
{
    /* "default" is what the Docker CLI sends for no --network. */
    const char *given = jx_json_string(request, path);
    if (!given || !*given || g_str_equal(given, "default"))
        jx_json_set(request, path, json_string(value));
}

void jx_preset_capability(json_t *request, const char *name)
{
    if (!jx_lists_capability(request, "HostConfig.CapAdd", name) &&
        !jx_lists_capability(request, "HostConfig.CapDrop", name) &&
        !jx_lists_capability(request, "HostConfig.CapDrop", "ALL"))
        jx_json_append(request, "HostConfig.CapAdd", json_string(name));
}

void jx_preset_device(json_t *request, const char *node)
{
    if (!jx_request_has_device(request, node))
        jx_json_append(request, "HostConfig.Devices",
                       json_pack("{ss ss ss}", "PathOnHost", node, "PathInContainer", node,
                                 "CgroupPermissions", "rwm"));
}

void jx_preset_group_of(json_t *request, const char *node)
{
    g_autofree char *path = jx_sysroot_path(node);
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    g_autofree char *group = g_strdup_printf("%u", status.st_gid);
    g_auto(GStrv) groups = jx_json_to_strv(jx_json_at(request, "HostConfig.GroupAdd"));
    if (!g_strv_contains((const char *const *)groups, group))
        jx_json_append(request, "HostConfig.GroupAdd", json_string(group));
}

void jx_preset_cards(json_t *request, const JxCards *cards, JxCardSet set)
{
    g_autofree char *own_list = jx_request_card_list(request, cards->vendor);
    for (unsigned i = 0; !own_list && i < cards->count; i++) {
        if (set & JX_CARD_BIT(cards->card[i].position))
            jx_preset_device(request, cards->card[i].node);
    }
}

void jx_preset_shared_memory(json_t *request, unsigned count)
{
    const char *ipc = jx_json_string(request, "HostConfig.IpcMode");
    bool borrowed = ipc && (g_str_equal(ipc, "host") || g_str_has_prefix(ipc, "container:"));
    json_int_t cards = count == JX_ALL_CARDS ? CARDS_OF_A_MACHINE : MIN(count, JX_CARD_LIMIT);
    if (!borrowed && !jx_json_integer(request, "HostConfig.ShmSize"))
        jx_json_set(request, "HostConfig.ShmSize", json_integer(cards * SHARED_MEMORY_PER_CARD));
}
