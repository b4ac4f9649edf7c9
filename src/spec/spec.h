/* What a job is: its options, parsed and checked. Options reach it through the one table. */
#pragma once

#include "base/json.h"
#include "base/terminal.h"

typedef enum {
    JX_PULL_MISSING,
    JX_PULL_ALWAYS,
    JX_PULL_NEVER,
} JxPullPolicy;

typedef struct {
    /* The body of POST /containers/create, as the Docker CLI would send it for these options, with
     * the workspace's mount. HostConfig.Init is there only if --init was given. */
    json_t *request;
    char *image;
    char *name, *cidfile, *platform; /* or NULL */
    JxPullPolicy pull;
    bool quiet, detach, interactive, tty;
    bool remove; /* the container goes when the job ends: what --rm, --keep, --name, -d add up to */

    /* The mount whose files go back to the caller: the job form's workspace, or a bind of the
     * current directory. An absolute path on each side, or both NULL. */
    char *workspace_source, *workspace_target;

    gint64 timeout_ms, idle_timeout_ms; /* 0 for none */
    gint64 stop_timeout_ms;             /* the grace period */
    gint64 pull_stall_ms;
    unsigned retries;
    GPtrArray *secrets; /* NAME=VALUE; never part of the request */

    char *accel;          /* VENDOR[:N|all], or NULL */
    gint64 accel_wait_ms; /* negative for no bound */

    /* Set by callers, not by options. */
    char *title;       /* how others see the job in `jobexec devices`, or NULL */
    char *scope;       /* see job/sweep.h, or NULL */
    bool reuse;        /* may share a live container with jobs of equal settings */
    bool lease_cards;  /* cards named in Docker's own words are leased, as with --accel */
    bool merge_output; /* the caller shows stdout and stderr as one stream, so keep their order */
    JxWindow window;   /* of the caller's terminal, for --tty */
} JxSpec;

JxSpec *jx_spec_new(void);
JxSpec *jx_spec_copy(const JxSpec *spec);
void jx_spec_free(JxSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxSpec, jx_spec_free)
