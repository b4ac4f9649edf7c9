/* AMD ROCm: one node for the compute driver, and a render node for each card or partition. */
#include "cards/accel.h"
#include "cards/preset.h"
#include "cards/sysroot.h"

#define TOPOLOGY "/sys/class/kfd/kfd/topology/nodes"
#define DRIVER "/sys/module/amdgpu/drivers/pci:amdgpu"
#define PROCESSES "/sys/class/kfd/kfd/proc"
#define KFD "/dev/kfd"

/* A node of the compute driver's topology. */
typedef struct {
    guint64 location; /* the PCI domain, bus, device and function, in this order */
    int minor;
    guint64 serial;
    int gpu_id;
} Node;

static guint64 property(const char *properties, const char *key)
{
    g_autofree char *value = jx_line_value(properties, key);
    return value ? g_ascii_strtoull(value, NULL, 10) : 0;
}

static int compare_nodes(const void *first, const void *second)
{
    const Node *a = first, *b = second;
    return a->location == b->location ? a->minor - b->minor : a->location < b->location ? -1 : 1;
}

/* Only the compute driver knows which render nodes compute: display adapters and unused
 * partitions have them too. The order is that of the bus, by which AMD's runtime counts. */
static GArray *compute_nodes(void)
{
    GArray *nodes = g_array_new(FALSE, FALSE, sizeof(Node));
    g_auto(GStrv) names = jx_sysroot_list(TOPOLOGY);
    for (char **name = names; *name; name++) {
        g_autofree char *folder = g_strconcat(TOPOLOGY "/", *name, NULL);
        g_autofree char *text = jx_sysroot_text(folder, "properties");
        Node node = {
            .location = property(text, "domain ") << 16 | property(text, "location_id "),
            .minor = (int)(property(text, "drm_render_minor ") & G_MAXINT),
            .serial = property(text, "unique_id "),
            .gpu_id = jx_sysroot_number(folder, "gpu_id"),
        };
        if (node.minor)
            g_array_append_val(nodes, node);
    }
    g_array_sort(nodes, compare_nodes);
    return nodes;
}

/* NULL for a partition after a board's first, which is no PCI device. */
static const char *address_of(char **addresses, int minor)
{
    for (; *addresses; addresses++) {
        g_autofree char *render = g_strdup_printf(DRIVER "/%s/drm/renderD%d", *addresses, minor);
        if (jx_sysroot_has(render))
            break;
    }
    return *addresses;
}

/* The driver shows a north bridge's voltage only for the graphics inside a desktop processor. */
static bool is_integrated(const char *address)
{
    g_autofree char *folder = g_strconcat(DRIVER "/", address, "/hwmon", NULL);
    g_auto(GStrv) names = jx_sysroot_list(folder);
    g_autofree char *sensor = names[0] ? g_strconcat(names[0], "/in1_label", NULL) : NULL;
    g_autofree char *label = sensor ? jx_sysroot_text(folder, sensor) : NULL;
    return g_strcmp0(label, "vddnb") == 0;
}

static void add_cards(JxCards *cards, const GArray *nodes, bool integrated)
{
    g_auto(GStrv) addresses = jx_sysroot_list(DRIVER);
    const char *address = NULL;
    for (guint i = 0; i < nodes->len; i++) {
        const Node *node = &g_array_index(nodes, Node, i);
        /* The partitions of a board differ only in the function, the last three bits. */
        bool is_partition = i && node->location >> 3 == node[-1].location >> 3;
        const char *own = address_of(addresses, node->minor);
        address = own || !is_partition ? own : address;
        if ((address && is_integrated(address)) != integrated)
            continue;
        g_autofree char *folder = address ? g_strconcat(DRIVER "/", address, NULL) : NULL;
        jx_cards_add(cards, (JxCard){
                                .index = (int)i,
                                .position = (int)cards->count,
                                .module = -1,
                                .numa_node = folder ? jx_sysroot_number(folder, "numa_node") : -1,
                                .node = g_strdup_printf("/dev/dri/renderD%d", node->minor),
                                .model = folder ? jx_sysroot_text(folder, "product_name") : NULL,
                                .address = g_strdup(address),
                                .serial = node->serial,
                                .driver_id = node->gpu_id,
                            });
    }
}

/* Integrated graphics count only on a machine that has nothing else. */
static void discover(JxCards *cards)
{
    g_autoptr(GArray) nodes = compute_nodes();
    add_cards(cards, nodes, false);
    if (!cards->count)
        add_cards(cards, nodes, true);
}

static bool uses_card(const char *process, const JxCard *card)
{
    g_autofree char *name = g_strdup_printf("vram_%d", card->driver_id);
    g_autofree char *memory = jx_sysroot_text(process, name);
    bool uses = memory && !g_str_equal(memory, "0");
    g_autofree char *folder = g_strconcat(process, "/queues", NULL);
    g_auto(GStrv) queues = jx_sysroot_list(folder);
    for (char **queue = queues; !uses && *queue; queue++) {
        g_autofree char *file = g_strconcat(*queue, "/gpuid", NULL);
        uses = jx_sysroot_number(folder, file) == card->driver_id;
    }
    return uses;
}

/* Every ROCm program opens every card. It uses those on which it has memory or a queue. */
static JxCardSet find_computing(const JxCards *cards, JxCardSet set, GArray *found)
{
    JxCardSet answered = 0;
    g_auto(GStrv) pids = jx_sysroot_list(PROCESSES);
    for (const JxCard *card = cards->card; card < cards->card + cards->count; card++) {
        JxCardSet bit = JX_CARD_BIT(card->position);
        if (!(set & bit) || card->driver_id <= 0)
            continue;
        answered |= bit;
        for (char **pid = pids; *pid; pid++) {
            g_autofree char *process = g_strconcat(PROCESSES "/", *pid, NULL);
            if (uses_card(process, card))
                g_array_append_vals(found, &(JxComputing){jx_number_after(*pid, ""), bit}, 1);
        }
    }
    return jx_sysroot_has(PROCESSES) ? answered : 0;
}

static void attach(json_t *request, const JxCards *cards, JxCardSet set)
{
    /* The engine would serve a number of cards with the first ones, so nodes take its place. */
    json_t *requests = jx_json_at(request, "HostConfig.DeviceRequests");
    for (size_t i = json_array_size(requests); i-- > 0;) {
        if (jx_json_integer(json_array_get(requests, i), "Count") > 0)
            json_array_remove(requests, i);
    }
    jx_preset_device(request, KFD);
    jx_preset_cards(request, cards, set);
    /* By number: a name would be looked up in the image. */
    jx_preset_group_of(request, KFD);
    for (unsigned i = 0; i < cards->count; i++) {
        if (set & JX_CARD_BIT(cards->card[i].position))
            jx_preset_group_of(request, cards->card[i].node);
    }
}

const JxVendor jx_vendor_rocm = {
    .name = "rocm",
    .resource = "amd.com/gpu",
    .evidence = TOPOLOGY,
    .particulars = "the render nodes and their groups",
    .runtime = "amd",
    .variable = "AMD_VISIBLE_DEVICES",
    .node_prefix = "/dev/dri/renderD",
    .shared_node = KFD,
    .serves_gpus_flag = true,
    .monitors = (const char *const[]){"amd-smi", "rocm-smi", "rdcd", "gpuagent", "nvtop", "Xorg",
                                      "Xwayland", "gnome-shell", NULL},
    .compute_node = KFD,
    .discover = discover,
    .find_computing = find_computing,
    .configure = jx_preset_shared_memory,
    .attach = attach,
};
