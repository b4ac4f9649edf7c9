/* Finds what steps use: fetches remote actions, copies them into the job's scratch folder (an
 * action may change its own files), and reads their manifests, down through composite actions.
 * A local action is left for its own step, since an earlier step checks it out. */
#pragma once

#include "workflow/steps/step.h"

typedef struct JxLoader JxLoader;

/* Never called from inside a call to these functions. The loader is freed before it. */
typedef void (*JxLoaded)(const GError *error, void *data);

JxLoader *jx_load_sequence(JxSequence *sequence, JxLoaded done, void *data);
/* For a step whose action is local, when its turn has come. */
JxLoader *jx_load_local(JxStep *step, JxLoaded done, void *data);
/* No callback follows. */
void jx_loader_cancel(JxLoader *loader);
