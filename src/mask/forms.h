/* Private to this folder: the forms in which a secret may turn up in output. */
#pragma once

#include "mask/matcher.h"

void jx_matcher_add_secret(JxMatcher *matcher, const char *secret);
