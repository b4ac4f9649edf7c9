/* What must be known before a pod is made: whether we may `exec` in it, and what its image runs. */
#pragma once

#include "kube/kube_api.h"
#include "spec/spec.h"

/* The answers of one process. Each question is asked once. */
typedef struct JxInquiries JxInquiries;

JxInquiries *jx_inquiries_new(void);
void jx_inquiries_free(JxInquiries *inquiries);

/* Starts as zeros, and owns its members. */
typedef struct {
    bool is_asked;
    GError *error;  /* the cluster cannot be used at all */
    char *obstacle; /* why the pod can have no supervisor, and what would help; or NULL */
    json_t *image;  /* as its registry describes it; or NULL */
} JxFindings;

/* False until the answers are there; `changed` then comes, unless `data` has left. It must not
 * call these functions. */
bool jx_inquire(JxInquiries *inquiries, const JxNamespace *namespace, const JxSpec *spec,
                bool needs_command, JxFindings *findings, JxCallback changed, void *data);
void jx_inquiries_leave(JxInquiries *inquiries, void *data);
void jx_findings_clear(JxFindings *findings);
