/* AWS Neuron. Whole devices are passed, so the variables that choose cores stay unset. */
#include "cards/accel.h"
#include "cards/preset.h"
#include "cards/sysroot.h"

#define DEVICES "/sys/devices/virtual/neuron_device"

enum {
    DEVICES_OF_A_TORUS = 16
};

/* A device in a ring has two neighbours at most, so this looks for a third number. */
static bool lists_torus(const char *folder)
{
    g_autofree char *list = jx_sysroot_text(folder, "connected_devices");
    return list && g_regex_match_simple("\\d\\D+\\d+\\D+\\d", list, G_REGEX_RAW, 0);
}

/* Only root may read the neighbours, so the type decides where the driver tells it. */
static void discover(JxCards *cards)
{
    bool is_torus = false, is_trainium = false;
    g_auto(GStrv) names = jx_sysroot_list(DEVICES);
    for (char **name = names; *name; name++) {
        int index = jx_number_after(*name, "neuron");
        if (index < 0)
            continue;
        g_autofree char *folder = g_strconcat(DEVICES "/", *name, NULL);
        char *type = jx_sysroot_text(folder, "info/architecture/instance_type");
        is_trainium |= type && g_str_has_prefix(type, "Trn");
        is_torus |= !type && lists_torus(folder);
        jx_cards_add(cards, (JxCard){
                                .index = index,
                                .position = index,
                                .module = -1,
                                .numa_node = -1,
                                .node = g_strconcat("/dev/", *name, NULL),
                                .model = type,
                            });
    }
    is_torus |= is_trainium && cards->count == DEVICES_OF_A_TORUS;
    cards->shape = is_torus ? JX_SHAPE_ALIGNED : JX_SHAPE_ROW;
    cards->aligned_sizes = 1 + 4 + 8 + 16;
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
