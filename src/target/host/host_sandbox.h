/* A sandbox on this machine: it waits for its cards, and then starts its supervisor. A reservation
 * has no supervisor, and only prints the variables of its cards. */
#pragma once

#include "sandbox/sandbox.h"

/* Details of its JX_RESOURCE_PROCESSES. */
#define JX_DETAIL_SUPERVISOR "supervisor" /* as jx_owner_of() names it */
#define JX_DETAIL_TAG \
    "tag" /* the NAME=VALUE entry that all of that supervisor's processes inherit */
#define JX_DETAIL_WHILE "while"     /* the process that a reservation lasts for, named likewise */
#define JX_DETAIL_SUMMARY "summary" /* see jx_command_record_hand_over() */
#define JX_DETAIL_UNTIL "until"     /* or when the reservation ends, by jx_now() */

/* `leases` may be NULL if the sandbox has no spec. All sandboxes share `program`, which
 * outlives them: a descriptor of the supervisor's program, or -1 until one has needed it. */
void jx_host_sandbox_open(JxLeases *leases, int *program, JxSandbox *sandbox);
