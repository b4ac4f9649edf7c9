/* AWS Neuron. Whole devices are passed, so the variables that choose cores stay unset. */
#include "cards/accel.h"
#include "cards/preset.h"
#include "cards/sysroot.h"

#define DEVICES "/sys/devices/virtual/neuron_device"

/* A device in a ring has two neighbours at most, so this looks for a third number. */
static bool is_in_torus(const char *folder)
{
    g_autofree char *list = jx_sysroot_text(folder, "info/connected_devices");
    if (!list)
        list = jx_sysroot_text(folder, "connected_devices"); /* some drivers keep it here */
    return list && g_regex_match_simple("\\d\\D+\\d+\\D+\\d", list, G_REGEX_RAW, 0);
}

static void discover(JxCards *cards)
{
    cards->shape = JX_SHAPE_ROW;
    g_auto(GStrv) names = jx_sysroot_list(DEVICES);
    for (char **name = names; *name; name++) {
        int index = jx_number_after(*name, "neuron");
        if (index < 0)
            continue;
        g_autofree char *folder = g_strconcat(DEVICES "/", *name, NULL);
        if (is_in_torus(folder)) {
            cards->shape = JX_SHAPE_ALIGNED;
            cards->aligned_sizes = 1 + 4 + 8 + 16;
        }
        int cores = jx_sysroot_number(folder, "core_count");
        jx_cards_add(cards, (JxCard){
                                .index = index,
                                .position = index,
                                .module = -1,
                                .numa_node = -1,
                                .node = g_strconcat("/dev/", *name, NULL),
                                .model = cores > 0 ? g_strdup_printf("%d cores", cores) : NULL,
                            });
    }
}

const JxVendor jx_vendor_neuron = {
    .name = "neuron",
    .resource = "aws.amazon.com/neuron",
    .evidence = DEVICES,
    .particulars = "the /dev/neuronN devices",
    .runtime = "oci-neuron",
    .variable = "AWS_NEURON_VISIBLE_DEVICES",
    .node_prefix = "/dev/neuron",
    .monitors = (const char *const[]){"neuron-monitor", "neuron-top", "neuron-ls", NULL},
    .discover = discover,
    .configure = jx_preset_shared_memory,
    .attach = jx_preset_cards,
};
