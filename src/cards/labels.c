#include "cards/labels.h"

#include "base/owner.h"
#include "base/text.h"
#include "cards/sysroot.h"

#define LABEL_SEAT "jobexec.cards.seat"
/* The cards of a simulated device tree are neither the machine's nor another tree's. */
#define LABEL_TREE "jobexec.cards.tree"

void jx_labels_add(json_t *request, const JxWant *want, const JxSeat *seat)
{
    json_t *labels = jx_json_ensure_object(request, "Labels");
    g_autofree char *cards = jx_want_encode(want);
    g_autofree char *tree = jx_sysroot_simulation();
    json_object_set_new(labels, JX_LABEL_CARDS, jx_json_text(cards));
    if (seat)
        json_object_set_new(labels, LABEL_SEAT, json_string(jx_seat_id(seat)));
    if (*tree)
        json_object_set_new(labels, LABEL_TREE, jx_json_text(tree));
}

const char *jx_labels_get(const json_t *container, const char *name)
{
    return json_string_value(json_object_get(json_object_get(container, "Labels"), name));
}

bool jx_is_monitor(const json_t *config)
{
    const char *image = jx_json_string(config, "Image");
    return g_strcmp0(jx_labels_get(config, JX_LABEL_CARDS), JX_NO_CARDS) == 0 ||
           (image && g_regex_match_simple("exporter|device-plugin|dcgm|feature-discovery", image,
                                          G_REGEX_RAW, 0));
}

const char *jx_labels_cards(const json_t *container)
{
    /* `docker commit` copies our labels into an image, and so into containers with other cards. */
    const char *image = jx_labels_get(container, JX_LABEL_IMAGE);
    if (!image || g_strcmp0(image, jx_json_string(container, "ImageID")) != 0)
        return NULL;
    const char *cards = jx_labels_get(container, JX_LABEL_CARDS);
    if (!cards)
        return JX_NO_CARDS;
    const char *tree = jx_labels_get(container, LABEL_TREE);
    g_autofree char *our_tree = jx_sysroot_simulation();
    return g_str_equal(tree ? tree : "", our_tree) ? cards : JX_NO_CARDS;
}

JxHolder *jx_labels_holder(const json_t *container, const char *cards)
{
    const char *id = jx_json_string(container, "Id");
    JxWant want;
    if (!id || !jx_want_decode(cards, &want))
        return NULL;
    const char *name = json_string_value(json_array_get(json_object_get(container, "Names"), 0));
    gint64 created = jx_json_integer(container, "Created");
    JxHolder *holder = g_new(JxHolder, 1);
    *holder = (JxHolder){
        .kind = JX_HOLDER_CONTAINER,
        .want = want,
        .title = jx_printable(name ? name + (*name == '/') : id),
        .since_us = CLAMP(created, 0, G_MAXINT64 / G_USEC_PER_SEC) * G_USEC_PER_SEC,
        .seat = jx_labels_cards(container) ? g_strdup(jx_labels_get(container, LABEL_SEAT)) : NULL,
        .container = g_strdup(id),
    };
    return holder;
}
