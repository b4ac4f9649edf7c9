/* The options for namespaces, sysctls and seccomp. */
#pragma once

#include "spec/spec.h"

JX_SETTER(jx_add_security_option);
JX_SETTER(jx_set_namespace);
JX_SETTER(jx_add_sysctl);
JX_SETTER(jx_check_calls);
bool jx_finish_seccomp(JxSpec *spec, GError **error);
