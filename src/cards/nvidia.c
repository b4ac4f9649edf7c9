/* NVIDIA. A card has three numbers that need not agree, so the engine is given its UUID. */
#include "base/request.h"
#include "cards/nvml.h"
#include "cards/preset.h"
#include "cards/selection.h"
#include "cards/sysroot.h"

#include <string.h>

#define GPUS "/proc/driver/nvidia/gpus"
#define UVM "/dev/nvidia-uvm"
#define WSL_NODE "/dev/dxg"

static bool is_uuid(const char *text)
{
    return text && g_str_has_prefix(text, "GPU-") && g_str_is_ascii(text) && !strpbrk(text, "?,");
}

static bool has_slices(int minor)
{
    g_autofree char *folder = g_strdup_printf("/proc/driver/nvidia/capabilities/gpu%d/mig", minor);
    g_auto(GStrv) instances = jx_sysroot_list(folder);
    return instances[0] && g_str_has_prefix(instances[0], "gi");
}

/* WSL 2 has one node for all of its cards, and a container cannot be given only some. */
static void add_wsl_card(JxCards *cards)
{
    if (jx_sysroot_has(WSL_NODE) && jx_sysroot_has("/usr/lib/wsl/lib/libcuda.so.1"))
        jx_cards_add(cards, (JxCard){
                                .module = -1,
                                .numa_node = -1,
                                .node = g_strdup(WSL_NODE),
                                .model = g_strdup("every GPU of WSL 2"),
                            });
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
        .address = g_strdup(address),
    };
    /* The driver may not know the UUID until somebody has opened the card. */
    if (!is_uuid(card.uuid))
        g_clear_pointer(&card.uuid, g_free);
    if (excluded) {
        card.health = JX_CARD_BROKEN;
        card.status = g_strdup("the driver excludes it");
    } else if (has_slices(minor)) {
        card.health = JX_CARD_SLICED;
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
    jx_nvml_complete(cards);
    if (!cards->count)
        add_wsl_card(cards);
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

/* The toolkit's hook opens the cards to the container behind the engine's back, and systemd takes
 * that back when it reloads. Nodes in the request last. One that does not exist yet is made by the
 * hook, and the engine would refuse it. */
static void pass_node(json_t *request, const char *node)
{
    if (jx_sysroot_has(node) && !g_str_equal(node, WSL_NODE))
        jx_preset_device(request, node);
}

static void pass_nodes(json_t *request, const JxCards *cards, JxCardSet set)
{
    for (const JxCard *card = cards->card; card < cards->card + cards->count; card++) {
        if (set & JX_CARD_BIT(card->position))
            pass_node(request, card->node);
    }
    pass_node(request, "/dev/nvidiactl");
    pass_node(request, UVM);
    pass_node(request, "/dev/nvidia-uvm-tools");
}

static void attach(json_t *request, const JxCards *cards, JxCardSet set)
{
    json_t *entry = request_to_fill(request, cards->vendor);
    if (!entry)
        return;
    g_auto(GStrv) ids = jx_cards_ids(cards, set);
    bool lacks_uuid = !cards->count;
    for (unsigned i = 0, count = 0; i < cards->count; i++) {
        const JxCard *card = &cards->card[i];
        if (!(set & JX_CARD_BIT(card->position)))
            continue;
        lacks_uuid |= !card->uuid;
        if (card->uuid) {
            g_free(ids[count]);
            ids[count] = g_strdup(card->uuid);
        }
        count++;
    }
    pass_nodes(request, cards, set);
    if (lacks_uuid && set == jx_cards_all(cards)) {
        jx_json_set(entry, "Count", json_integer(-1)); /* as --gpus all */
        return;
    }
    jx_json_set(entry, "Count", json_integer(0));
    jx_json_set(entry, "DeviceIDs", jx_json_from_strv((const char *const *)ids));
    /* CUDA images set "all", which counts where nvidia is the engine's default runtime. */
    g_autofree char *list = g_strjoinv(",", ids);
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
    .monitors = (const char *const[]){"nvidia-", "nv-hostengine", "nv-fabricmanage",
                                      "dcgm-exporter", "nvtop", "nvitop", "gpustat", "nvsm", "Xorg",
                                      "Xwayland", "gnome-shell", "gnome-remote-de", NULL},
    .compute_node = UVM,
    .discover = discover,
    .find_computing = jx_nvml_find_computing,
    .configure = jx_preset_shared_memory,
    .attach = attach,
    .complete = pass_nodes,
};
