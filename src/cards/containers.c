#include "cards/containers.h"

#include "cards/sysroot.h"

/* The whole last part of an image's name, in any registry and with any tag. */
#define MONITORS                                                                             \
    "(^|/)(dcgm|dcgm-exporter|nvidia[-_](gpu|smi)[-_]exporter|(gpu|node)-feature-discovery|" \
    "(docker-)?k8s-device-plugin|neuron-(device-plugin|monitor)|metric-exporter|"            \
    "device-metrics-exporter|node-exporter)([:@][^/]*)?\\z"

void jx_request_label_cards(json_t *request, const JxSelection *selection, const JxLock *holder)
{
    json_t *labels = jx_json_ensure_object(request, "Labels");
    g_autofree char *cards = jx_selection_encode(selection);
    g_autofree char *tree = jx_sysroot_simulation();
    json_object_set_new(labels, JX_LABEL_CARDS, jx_json_text(cards));
    if (holder) {
        g_autofree char *folder = jx_runtime_folder_identity();
        json_object_set_new(labels, JX_LABEL_CARDS_ENTRY, json_string(jx_lock_id(holder)));
        json_object_set_new(labels, JX_LABEL_CARDS_FOLDER, jx_json_text(folder));
    }
    if (*tree)
        json_object_set_new(labels, JX_LABEL_CARDS_TREE, jx_json_text(tree));
}

bool jx_request_is_monitor(const json_t *config)
{
    const char *image = jx_json_string(config, "Image");
    const json_t *label = json_object_get(json_object_get(config, "Labels"), JX_LABEL_CARDS);
    return g_strcmp0(json_string_value(label), JX_NO_CARDS) == 0 ||
           (image && g_regex_match_simple(MONITORS, image, G_REGEX_RAW, 0));
}
