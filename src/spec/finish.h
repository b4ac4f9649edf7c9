/* The last step in making a spec, and what a finished spec asks for. */
#pragma once

#include "spec/spec.h"

/* Checks the options against each other, and completes the request and the fields above. Call it
 * once, and set nothing afterwards. A lint spec may lack an image. */
bool jx_spec_finish(JxSpec *spec, GError **error);

/* What it says about cards. The result points into the spec. */
JxCardRequest jx_spec_card_request(const JxSpec *spec);
/* Whether it has a restart policy. */
bool jx_spec_restarts(const JxSpec *spec);
/* The first of its options that only a container with no supervisor can serve, or NULL. */
const char *jx_spec_plain_option(const JxSpec *spec);
/* Whether its container has no supervisor: for such an option, or so that its log can be kept. */
bool jx_spec_is_plain(const JxSpec *spec);
/* Whether the next command could trip over its container while that is still being removed. */
bool jx_spec_is_noticeable(const JxSpec *spec);
