/* A Job as a resource of a record. Any process of the same user can delete it by these details. */
#pragma once

#include "kube/kube_api.h"

/* `job` is its manifest, or the Job as the cluster has it. */
json_t *jx_removal_details(const JxNamespace *namespace, const json_t *job);
/* Deletes the Job, unless it is gone, and never another of the same name. `kube` is NULL to connect
 * anew. With `is_last_try`, no error is one that would be tried again. */
void jx_remove_job(JxKube *kube, const json_t *details, bool is_last_try, JxDone done, void *data);
/* Whether `kube` leads to the Job. */
bool jx_removal_suits(const JxKube *kube, const json_t *details);
