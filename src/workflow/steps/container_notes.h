/* What a job's containers ran with beyond the workflow's text, so that --resume can tell when that
 * has changed. The notes are a list that the --out folder stores. Each has "image" and "image_id",
 * and may have "seccomp", the path of a profile, with "seccomp_digest". */
#pragma once

#include "mask/mask.h"
#include "sandbox/sandbox.h"

/* Adds the note of an open sandbox, unless it has no image. Names and paths are masked. */
void jx_container_notes_add(json_t *notes, const JxSandbox *sandbox, JxMasker *masker);
/* Whether a seccomp profile's file is gone, or holds another profile now. */
bool jx_container_notes_profile_changed(const json_t *notes);
