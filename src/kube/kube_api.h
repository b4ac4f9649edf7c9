/* The Kubernetes API's calls, by name. Each works as jx_kube_call() does. */
#pragma once

#include "kube/kube.h"

/* One namespace of one cluster. It does not own its members. */
typedef struct {
    JxKube *kube;
    const char *name;
} JxNamespace;

void jx_kube_create_job(JxKubeCall **slot, const JxNamespace *namespace, const json_t *job,
                        JxReplied done, void *data);
void jx_kube_get_job(JxKubeCall **slot, const JxNamespace *namespace, const char *name,
                     JxReplied done, void *data);
/* Lists the Jobs that have this value of the label. */
void jx_kube_list_jobs(JxKubeCall **slot, const JxNamespace *namespace, const char *label,
                       const char *value, JxReplied done, void *data);
/* `patch` is a JSON merge patch. */
void jx_kube_patch_job(JxKubeCall **slot, const JxNamespace *namespace, const char *name,
                       const json_t *patch, JxReplied done, void *data);
/* The cluster then deletes what the Job owns, such as its pod. The reply does not wait for that.
 * Another Job of the same name gives 409. */
void jx_kube_delete_job(JxKubeCall **slot, const JxNamespace *namespace, const char *name,
                        const char *uid, JxReplied done, void *data);

/* `object` is a Secret or a Service. */
void jx_kube_create(JxKubeCall **slot, const JxNamespace *namespace, const json_t *object,
                    JxReplied done, void *data);
/* Asks whether we may do this, which the reply has in status.allowed. `resource` is as in a Role:
 * "jobs", "pods/exec". */
void jx_kube_ask_permission(JxKubeCall **slot, const JxNamespace *namespace, const char *verb,
                            const char *resource, JxReplied done, void *data);
/* Lists the events about the object with this uid. */
void jx_kube_list_events(JxKubeCall **slot, const JxNamespace *namespace, const char *uid,
                         JxReplied done, void *data);

/* The value of one of an object's labels, or NULL. */
const char *jx_kube_label(const json_t *object, const char *label);
