/* The options for namespaces, sysctls and seccomp. */
#pragma once

#include "spec/spec.h"

JX_SETTER(jx_add_security_option);
JX_SETTER(jx_set_namespace);
JX_SETTER(jx_add_sysctl);
JX_SETTER(jx_check_calls);
/* What the last --security-opt seccomp=PROFILE names, or NULL. */
const char *jx_spec_seccomp_profile(const JxSpec *spec);
bool jx_finish_seccomp(JxSpec *spec, GError **error);
