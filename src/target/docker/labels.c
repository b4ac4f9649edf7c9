#include "target/docker/labels.h"

const char *jx_container_label(const json_t *listed, const char *name)
{
    return json_string_value(json_object_get(json_object_get(listed, "Labels"), name));
}

bool jx_container_is_ours(const json_t *listed)
{
    const char *image = jx_container_label(listed, JX_LABEL_IMAGE);
    return image && jx_json_is(listed, "ImageID", image);
}
