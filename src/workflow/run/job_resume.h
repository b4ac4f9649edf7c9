/* What --resume needs to know of a workflow's jobs. */
#pragma once

#include "base/worker.h"
#include "plan/resume.h"
#include "plan/task.h"
#include "workflow/run/workflow_plan.h"

/* For JxFrontEnd.definition and JxFrontEnd.keeps. */
char *jx_define_job(const JxNode *node, void *unused);
bool jx_keeps_job(const JxNode *node, const JxOutcome *earlier, JxResume *resume, char **why,
                  void *unused);

/* Puts the images that earlier successes ran with into jx_resume_images(), and gives that. */
json_t *jx_list_earlier_images(JxResume *resume);

/* Adds the ids of the artifacts that a job has uploaded to the notes of its success, so that
 * --resume can tell whether one is gone. It reads the store off the loop. `done` gets a copy of
 * `end` with those notes, or a failure. */
void jx_note_artifacts(JxWorker **slot, const JxTaskEnd *end, const char *store,
                       const char *uploader, void (*done)(const JxTaskEnd *end, void *data),
                       void *data);
