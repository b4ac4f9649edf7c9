/* The options for cards, devices and limits. */
#pragma once

#include "spec/spec.h"

JX_SETTER(jx_set_accel);
JX_SETTER(jx_keep_card_count);
JX_SETTER(jx_set_priority);
/* JOBEXEC_ACCEL_ALL, or 0. */
bool jx_default_accel_all(unsigned *count, GError **error);
bool jx_finish_cards(JxSpec *spec, GError **error);
JX_SETTER(jx_check_gpus);
JX_SETTER(jx_add_device);
JX_SETTER(jx_add_device_rule);
JX_SETTER(jx_set_cpus);
JX_SETTER(jx_set_swap);
JX_SETTER(jx_add_ulimit);
void jx_finish_devices(JxSpec *spec);
