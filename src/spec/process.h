/* The options that name the image, and say how its process starts and stops. */
#pragma once

#include "spec/spec.h"

bool jx_spec_name_image(JxSpec *spec, const char *image, GError **error);
JX_SETTER(jx_set_image);
JX_SETTER(jx_set_name);
JX_SETTER(jx_set_pull);
JX_SETTER(jx_set_retries);
JX_SETTER(jx_set_entrypoint);
JX_SETTER(jx_set_restart);
JX_SETTER(jx_set_stop_signal);
JX_SETTER(jx_set_stop_timeout);
JX_SETTER(jx_set_health_command);
JX_SETTER(jx_set_cluster);
