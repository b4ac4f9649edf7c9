/* The options for networks, ports and host names. */
#pragma once

#include "spec/spec.h"

JX_SETTER(jx_check_network);
JX_SETTER(jx_add_published_port);
JX_SETTER(jx_add_exposed_port);
JX_SETTER(jx_add_host);
JX_SETTER(jx_add_address);
bool jx_finish_networks(JxSpec *spec, GError **error);
