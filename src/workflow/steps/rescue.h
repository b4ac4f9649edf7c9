/* --shell-on-failure: a shell where a step has failed, and then the question how to go on. Jobs
 * take turns at the terminal. */
#pragma once

#include "workflow/steps/step.h"

typedef enum {
    JX_RESCUE_STOP, /* the failure stands */
    JX_RESCUE_RETRY,
    JX_RESCUE_GO_ON,
} JxRescueChoice;

typedef struct JxRescue JxRescue;

/* Comes once, and never from inside a call to these functions. The rescue is freed before it. */
typedef void (*JxRescueDone)(JxRescueChoice choice, void *data);

/* What `failed` points to lasts until `done`. */
JxRescue *jx_rescue_start(JxStep *step, JxSession *session, const JxSpawn *failed,
                          JxRescueDone done, void *data);
/* Ends the shell or the question; the choice is then JX_RESCUE_STOP. */
void jx_rescue_abandon(JxRescue *rescue);
