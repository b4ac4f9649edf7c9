/* The folders that travel to a pod, and back. */
#pragma once

#include "sandbox/files.h"
#include "target/kube/pod_plan.h"
#include "transfer/transfer.h"

/* Mounts an empty volume in `container` wherever those folders are to be. */
void jx_mount_travelling_folders(const JxPodPlan *plan, json_t *pod, json_t *container);
/* `listed_at` is 0 for the transfer that sends; see JxTransferPlan. */
JxTransfer *jx_pod_transfer_new(const JxPodPlan *plan, JxSession *session, gint64 listed_at,
                                void (*notice)(const char *text, void *data), void *data);
/* For JxSandboxOps.files: only what travels back can be reached, in our own copy. */
JxFiles *jx_pod_files_new(const JxPodPlan *plan, const JxPathMap *folders);
