/* Finds what steps use: fetches remote actions, copies them into the job's folder (an action may
 * change its own files), and reads their manifests, down through composite actions. A local action
 * is left for its own step, since an earlier step checks it out.
 *
 * `done` is never called from inside these functions. The loader is freed before it. */
#pragma once

#include "workflow/steps/step.h"

typedef struct JxActionLoader JxActionLoader;

JxActionLoader *jx_load_actions(JxSequence *sequence, JxDone done, void *data);
/* No callback follows. */
void jx_action_loader_cancel(JxActionLoader *loader);
/* For a step whose turn has come; `done` gets the step. Takes over the step's `interrupt`. */
void jx_load_local_action(JxStep *step, JxDone done);
