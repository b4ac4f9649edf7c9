/* Labels on all that we create, and the removal of what a dead owner left. */
#pragma once

#include "engine/engine.h"

/* The process that made it (base/owner.h). */
#define JX_LABEL_OWNER "jobexec.owner"
/* Present when it must not outlast its owner. The value starts with the owner's name. */
#define JX_LABEL_SCOPE "jobexec.scope"
/* A workflow job hands its scope to the jobexec calls of its steps in this variable. */
#define JX_SCOPE_VARIABLE "JOBEXEC_SCOPE"

typedef void (*JxSwept)(void *data);

/* A name for a group of containers and networks that go together, and go with this process. Set it
 * as JxSpec.scope, or as a network's JX_LABEL_SCOPE. */
char *jx_scope_new(void);
/* Stops and removes the scope's containers, kept and detached ones too, then its networks. */
void jx_sweep_scope(JxEngine *engine, const char *scope, JxSwept done, void *data);
/* The same for every scope whose owner is dead, and for this user's abandoned scratch folders. */
void jx_sweep_abandoned(JxEngine *engine, JxSwept done, void *data);
/* Removes nothing: calls back with a sentence for each thing that jx_sweep_abandoned() would. */
void jx_sweep_survey(JxEngine *engine, void (*done)(const char *const *found, void *data),
                     void *data);
