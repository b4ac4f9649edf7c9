/* AMD ROCm: one node for the compute driver, and a render node for each card or partition. */
#include "cards/accel.h"
#include "cards/preset.h"
#include "cards/sysroot.h"

#define TOPOLOGY "/sys/class/kfd/kfd/topology/nodes"
#define DRIVER "/sys/module/amdgpu/drivers/pci:amdgpu"
#define KFD "/dev/kfd"

static void read_pci_device(JxCard *card, char **addresses, int minor)
{
    for (; *addresses; addresses++) {
        g_autofree char *folder = g_strconcat(DRIVER "/", *addresses, NULL);
        g_autofree char *render = g_strdup_printf("%s/drm/renderD%d", folder, minor);
        g_autofree char *path = jx_sysroot_path(render);
        if (g_file_test(path, G_FILE_TEST_EXISTS)) {
            card->numa_node = jx_sysroot_number(folder, "numa_node");
            card->model = jx_sysroot_text(folder, "product_name");
            return;
        }
    }
}

static int compare_minors(const void *first, const void *second)
{
    return *(const int *)first - *(const int *)second;
}

/* Only the compute driver knows which render nodes compute: display adapters and unused
 * partitions have them too. */
static GArray *compute_minors(void)
{
    GArray *minors = g_array_new(FALSE, FALSE, sizeof(int));
    g_auto(GStrv) nodes = jx_sysroot_list(TOPOLOGY);
    for (char **node = nodes; *node; node++) {
        g_autofree char *folder = g_strconcat(TOPOLOGY "/", *node, NULL);
        g_autofree char *properties = jx_sysroot_text(folder, "properties");
        g_autofree char *value = jx_line_value(properties, "drm_render_minor ");
        int minor = jx_number_after(value, "");
        if (minor > 0)
            g_array_append_val(minors, minor);
    }
    g_array_sort(minors, compare_minors);
    return minors;
}

static void discover(JxCards *cards)
{
    g_autoptr(GArray) minors = compute_minors();
    g_auto(GStrv) addresses = jx_sysroot_list(DRIVER);
    for (guint i = 0; i < minors->len; i++) {
        int minor = g_array_index(minors, int, i);
        JxCard card = {
            .index = (int)i,
            .position = (int)i,
            .module = -1,
            .numa_node = -1,
            .node = g_strdup_printf("/dev/dri/renderD%d", minor),
        };
        read_pci_device(&card, addresses, minor);
        jx_cards_add(cards, card);
    }
}

static void attach(json_t *request, const JxCards *cards, JxCardSet set)
{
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
    .discover = discover,
    .configure = jx_preset_shared_memory,
    .attach = attach,
};
