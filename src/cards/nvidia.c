/* NVIDIA. A card has three numbers that need not agree, so the engine is given its UUID. */
#include "base/request.h"
#include "cards/preset.h"
#include "cards/selection.h"
#include "cards/sysroot.h"

#include <string.h>

#define GPUS "/proc/driver/nvidia/gpus"

static bool is_uuid(const char *text)
{
    return text && g_str_has_prefix(text, "GPU-") && g_str_is_ascii(text) && !strpbrk(text, "?,");
}

static void add_card(JxCards *cards, const char *address, const char *information, bool excluded)
{
    g_autofree char *given = jx_line_value(information, "Device Minor:");
    int minor = jx_number_after(given, "");
    g_autofree char *pci = jx_sysroot_pci_folder(address);
    JxCard card = {
        .index = (int)cards->count,
        .position = (int)cards->count,
        .module = -1,
        .numa_node = jx_sysroot_number(pci, "numa_node"),
        .node = g_strdup_printf("/dev/nvidia%d", minor < 0 ? (int)cards->count : minor),
        .model = jx_line_value(information, "Model:"),
        .uuid = jx_line_value(information, "GPU UUID:"),
    };
    if (excluded || !is_uuid(card.uuid)) {
        card.health = JX_CARD_BROKEN;
        card.status = g_strdup(excluded ? "the driver excludes it"
                                        : "it has no UUID yet, which running nvidia-smi may cure");
    }
    jx_cards_add(cards, card);
}

/* Indices follow the bus and pass over excluded cards, as nvidia-smi's do; those come last. */
static void discover(JxCards *cards)
{
    g_auto(GStrv) addresses = jx_sysroot_list(GPUS);
    for (int excluded = false; excluded <= true; excluded++) {
        for (char **address = addresses; *address; address++) {
            g_autofree char *folder = g_strconcat(GPUS "/", *address, NULL);
            g_autofree char *information = jx_sysroot_text(folder, "information");
            g_autofree char *answer = jx_line_value(information, "GPU Excluded:");
            if (information && (answer && g_ascii_strcasecmp(answer, "yes") == 0) == excluded)
                add_card(cards, *address, information, excluded);
        }
    }
}

/* The device request in which to put the leased cards, or NULL if the user has listed some. One for
 * a number of cards is reused, since the engine would always give it the first ones. */
static json_t *request_to_fill(json_t *request, const JxVendor *vendor)
{
    size_t i;
    json_t *requests = jx_json_at(request, "HostConfig.DeviceRequests"), *entry;
    json_array_foreach(requests, i, entry) {
        if (jx_json_integer(entry, "Count") > 0)
            return entry;
    }
    g_autofree char *own_list = jx_request_card_list(request, vendor);
    if (own_list)
        return NULL;
    entry = json_pack("{ss s[[s]] s{}}", "Driver", "", "Capabilities", "gpu", "Options");
    jx_json_append(request, "HostConfig.DeviceRequests", entry);
    return entry;
}

static void attach(json_t *request, const JxCards *cards, JxCardSet set)
{
    json_t *entry = request_to_fill(request, cards->vendor);
    if (!entry)
        return;
    if (!cards->count) {
        jx_json_set(entry, "Count", json_integer(-1)); /* as --gpus all */
        return;
    }
    const char *uuids[JX_CARD_LIMIT + 1] = {NULL};
    for (unsigned i = 0, count = 0; i < cards->count; i++) {
        if (set & JX_CARD_BIT(cards->card[i].position))
            uuids[count++] = cards->card[i].uuid;
    }
    jx_json_set(entry, "Count", json_integer(0));
    jx_json_set(entry, "DeviceIDs", jx_json_from_strv(uuids));
    /* CUDA images set "all", which counts where nvidia is the engine's default runtime. */
    g_autofree char *list = g_strjoinv(",", (char **)uuids);
    jx_request_default_variable(request, cards->vendor->variable, list);
}

const JxVendor jx_vendor_nvidia = {
    .name = "nvidia",
    .resource = "nvidia.com/gpu",
    .evidence = GPUS,
    .particulars = "the cards' UUIDs",
    .runtime = "nvidia",
    .variable = "NVIDIA_VISIBLE_DEVICES",
    .node_prefix = "/dev/nvidia",
    .all_when_unset = true,
    .serves_gpus_flag = true,
    .toolkit = "the NVIDIA Container Toolkit",
    .hook = "nvidia-container-runtime-hook",
    .monitors = (const char *const[]){"nvidia-", "nv-", "dcgm", "nvtop", "nvitop", "gpustat",
                                      "nvsm", "Xorg", "Xwayland", "gnome-shell", NULL},
    .discover = discover,
    .configure = jx_preset_shared_memory,
    .attach = attach,
};
