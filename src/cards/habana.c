/* Intel Gaudi. Its runtime chooses cards by index, and its software by module: the board's socket.
 */
#include "base/request.h"
#include "base/text.h"
#include "cards/accel.h"
#include "cards/preset.h"
#include "cards/sysroot.h"

#define CLASS "/sys/class/accel"
#define PCI_VENDOR "0x1da3"
#define DEVICES "HABANA_VISIBLE_DEVICES"
#define MODULES "HABANA_VISIBLE_MODULES"

static char *device_folder(int index)
{
    return g_strdup_printf(CLASS "/accel%d/device", index);
}

/* The card's folder leads to its PCI device, whose own folder is named by its address. */
static char *pci_attribute(const char *folder, const char *name)
{
    char *text = jx_sysroot_text(folder, name);
    g_autofree char *address = text ? NULL : jx_sysroot_text(folder, "pci_addr");
    g_autofree char *pci = address ? jx_sysroot_pci_folder(address) : NULL;
    return pci ? jx_sysroot_text(pci, name) : text;
}

/* Other vendors' drivers use this class too. */
static bool is_gaudi(const char *folder)
{
    g_autofree char *vendor = pci_attribute(folder, "vendor");
    g_autofree char *address = jx_sysroot_text(folder, "pci_addr");
    if (vendor)
        return g_ascii_strcasecmp(vendor, PCI_VENDOR) == 0;
    return address || jx_sysroot_number(folder, "module_id") >= 0;
}

static void discover(JxCards *cards)
{
    cards->shape = JX_SHAPE_ALIGNED;
    cards->aligned_sizes = 1 + 2 + 4 + 8;
    g_auto(GStrv) names = jx_sysroot_list(CLASS);
    for (char **name = names; *name; name++) {
        int index = jx_number_after(*name, "accel");
        g_autofree char *folder = device_folder(index);
        if (index < 0 || !is_gaudi(folder))
            continue;
        g_autofree char *numa_node = pci_attribute(folder, "numa_node");
        int module = jx_sysroot_number(folder, "module_id");
        jx_cards_add(cards, (JxCard){
                                .index = index,
                                .position = module,
                                .module = module,
                                .numa_node = jx_number_after(numa_node, ""),
                                .node = g_strdup_printf("/dev/accel/accel%d", index),
                                .model = jx_sysroot_text(folder, "device_type"),
                                .address = jx_sysroot_text(folder, "pci_addr"),
                            });
    }
}

/* Opening the node would take the card, so only its status is read. */
static void examine(JxCard *card)
{
    g_autofree char *folder = device_folder(card->index);
    g_autofree char *text = jx_sysroot_text(folder, "status");
    if (!text)
        text = g_strdup(jx_sysroot_has(folder) ? "operational" : "removed");
    if (!*text)
        return; /* an empty status leaves the health as it was */
    g_autofree char *status = g_ascii_strdown(text, -1);
    g_clear_pointer(&card->status, g_free);
    if (g_str_equal(status, "operational")) {
        card->health = JX_CARD_READY;
        return;
    }
    bool passing =
        g_str_has_prefix(status, "in reset") || g_str_equal(status, "in device creation");
    card->health = passing ? JX_CARD_RESETTING : JX_CARD_BROKEN;
    card->status = jx_printable(status);
}

static bool sets_sysctl(const json_t *request, const char *prefix)
{
    const char *name;
    const json_t *value;
    json_object_foreach(jx_json_at(request, "HostConfig.Sysctls"), name, value) {
        if (g_str_has_prefix(name, prefix))
            return true;
    }
    return false;
}

/* The host's namespaces would void these flags, or make the engine refuse them. */
static bool configures_network(const json_t *request)
{
    return json_object_size(jx_json_at(request, "HostConfig.PortBindings")) ||
           jx_json_true(request, "HostConfig.PublishAllPorts") || sets_sysctl(request, "net.");
}

static bool configures_ipc(const json_t *request)
{
    return jx_json_integer(request, "HostConfig.ShmSize") || sets_sysctl(request, "kernel.s") ||
           sets_sysctl(request, "kernel.msg") || sets_sysctl(request, "fs.mqueue.");
}

static void configure(json_t *request, unsigned count)
{
    jx_request_default_variable(request, "OMPI_MCA_btl_vader_single_copy_mechanism", "none");
    jx_preset_capability(request, "SYS_NICE");
    if (!configures_network(request))
        jx_preset_field(request, "HostConfig.NetworkMode", "host");
    if (!configures_ipc(request))
        jx_preset_field(request, "HostConfig.IpcMode", "host");
    jx_preset_shared_memory(request, count);
}

/* In rising order, since a process picks its entry by its local rank. NULL if one is unknown. */
static char *module_list(const JxCards *cards, JxCardSet set)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (unsigned i = 0; i < cards->count; i++) {
        const JxCard *card = &cards->card[i];
        if ((set & JX_CARD_BIT(card->position)) && card->module != card->position)
            return NULL;
    }
    for (int position = 0; position < JX_CARD_LIMIT; position++) {
        if (set & JX_CARD_BIT(position))
            g_string_append_printf(list, "%s%d", list->len ? "," : "", position);
    }
    return g_strdup(list->str);
}

static void attach(json_t *request, const JxCards *cards, JxCardSet set)
{
    jx_preset_field(request, "HostConfig.Runtime", cards->vendor->runtime);
    g_auto(GStrv) indices = jx_cards_ids(cards, set);
    g_autofree char *devices = g_strjoinv(",", indices);
    jx_request_default_variable(request, DEVICES, set == jx_cards_all(cards) ? "all" : devices);

    /* The list may be the user's own, and the two variables must agree. */
    const char *chosen = jx_request_variable(request, DEVICES);
    g_auto(GStrv) ids = g_strsplit(chosen, ",", 0);
    if (!g_str_equal(chosen, "all"))
        set = jx_cards_named(cards, (const char *const *)ids);
    g_autofree char *modules = module_list(cards, set);
    if (modules && *modules)
        jx_request_default_variable(request, MODULES, modules);
}

const JxVendor jx_vendor_habana = {
    .name = "habana",
    .resource = "habana.ai/gaudi",
    .evidence = CLASS,
    .particulars = MODULES,
    .runtime = "habana",
    .variable = DEVICES,
    .also_variable = MODULES,
    .bus_variable = "HABANA_VISIBLE_PCI_BUS_IDS",
    .node_prefix = "/dev/accel/accel",
    .all_when_unset = true,
    .toolkit = "habanalabs-container-runtime",
    .monitors = (const char *const[]){NULL}, /* monitors open the control node */
    .discover = discover,
    .examine = examine,
    .configure = configure,
    .attach = attach,
};
