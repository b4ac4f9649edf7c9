/* Where a job runs. Its `container` decides first, then a -P for one of its labels, and last the
 * label self-hosted, which means this machine. */
#pragma once

#include "workflow/run/state.h"

typedef enum {
    JX_PLACE_UNKNOWN, /* before the run: it depends on another job, or it is a call */
    JX_PLACE_HOST,
    JX_PLACE_MAPPED_IMAGE,
    JX_PLACE_CONTAINER,
} JxJobPlaceKind;

typedef struct {
    JxJobPlaceKind kind;
    char *image;   /* or NULL */
    char *refused; /* the labels that lead nowhere, or NULL */
} JxJobPlace;

void jx_job_place_clear(JxJobPlace *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxJobPlace, jx_job_place_clear)

/* For labels that lead nowhere, it sets `refused` and fails with the -P to add. */
bool jx_job_place(const JxJobState *job, JxJobPlace *place, GError **error);
