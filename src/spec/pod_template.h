/* --pod-template and --nodes. */
#pragma once

#include "spec/spec.h"

#define JX_CONTAINER_NAME "job" /* of the pod's container that runs the job */

JX_SETTER(jx_set_pod_template);
JX_SETTER(jx_set_nodes);
/* Merges the spec's template, if it has one, into {metadata, spec}. */
void jx_merge_pod_template(const JxSpec *spec, json_t *pod);
