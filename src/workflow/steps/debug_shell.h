/* --shell-on-failure: a shell where a step has failed, and then the question how to go on. Jobs
 * take turns at the terminal. */
#pragma once

#include "workflow/steps/step.h"

typedef enum {
    JX_CHOICE_STOP, /* the failure stands */
    JX_CHOICE_RETRY,
    JX_CHOICE_GO_ON,
} JxDebugShellChoice;

typedef struct JxDebugShell JxDebugShell;

/* Comes once, and never from inside a call to these functions. The object is freed before it. */
typedef void (*JxDebugShellDone)(JxDebugShellChoice choice, void *data);

/* What `failed` points to lasts until `done`. */
JxDebugShell *jx_debug_shell_start(JxStep *step, JxSession *session, const JxSpawn *failed,
                                   JxDebugShellDone done, void *data);
/* Ends the shell or the question; the choice is then JX_CHOICE_STOP. */
void jx_debug_shell_abandon(JxDebugShell *shell);
