/* Where a job runs. Its `container` decides first, then a -P for one of its labels, and last the
 * label self-hosted, which means this machine. An -A for one of its labels gives it cards. */
#pragma once

#include "workflow/run/workflow_plan.h"

typedef enum {
    JX_RUNS_ON_UNKNOWN, /* before the run: it depends on another job, or it is a call */
    JX_RUNS_ON_HOST,
    JX_RUNS_ON_MAPPED_IMAGE,
    JX_RUNS_ON_CONTAINER,
} JxRunsOnKind;

typedef struct {
    JxRunsOnKind kind;
    char *image;       /* or NULL */
    const char *accel; /* from -A, or NULL */
    char *refused;     /* the labels that lead nowhere, or NULL */
} JxRunsOn;

void jx_runs_on_clear(JxRunsOn *runs_on);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxRunsOn, jx_runs_on_clear)

/* For labels that lead nowhere, it sets `refused` and fails with the -P to add. */
bool jx_runs_on_evaluate(const JxPlannedJob *job, JxRunsOn *runs_on, GError **error);
