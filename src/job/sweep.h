/* The removal of what a dead owner left. */
#pragma once

#include "base/owner.h"
#include "docker/engine.h"
#include "target/docker/labels.h"

/* A workflow job hands its scope to the jobexec calls of its steps in this variable. */
#define JX_SCOPE_VARIABLE "JOBEXEC_SCOPE"

typedef void (*JxSwept)(void *data);

/* A name for a group of containers and networks that go together, and go with this process. Set it
 * as JxSpec.scope, or as a network's JX_LABEL_SCOPE. */
char *jx_scope_new(void);
/* Stops and removes the scope's containers, kept and detached ones too, then its networks. */
void jx_sweep_scope(JxEngine *engine, const char *scope, JxSwept done, void *data);
/* The same for every scope whose owner is dead, and for what a dead owner created but never
 * started. A Docker back end does this by itself. */
void jx_sweep_abandoned(JxEngine *engine, JxSwept done, void *data);
/* Removes this user's abandoned scratch folders. It blocks, so call it when no job runs; a Docker
 * back end does when it closes. */
void jx_sweep_folders(void);
/* Frees a container's name, if its holder is abandoned or has `job` (or NULL) as JX_LABEL_JOB. */
void jx_sweep_name(JxEngine *engine, const char *name, const char *job, JxSwept done, void *data);
/* Removes nothing: calls back with a sentence for each thing that jx_sweep_abandoned() would. */
void jx_sweep_survey(JxEngine *engine, void (*done)(const char *const *found, void *data),
                     void *data);
