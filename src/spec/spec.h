/* What a job is: its options, parsed and checked. Make a spec, set options (spec/parse.h), then
 * finish it (spec/finish.h); read its fields only after that. */
#pragma once

#include "base/json.h"
#include "base/terminal.h"
#include "cards/lease.h"
#include "spec/option.h"

typedef enum {
    JX_PULL_MISSING,
    JX_PULL_ALWAYS,
    JX_PULL_NEVER,
} JxPullPolicy;

struct JxSpec {
    /* The body of POST /containers/create, as the Docker CLI would send it for these options, with
     * the workspace's mount. HostConfig.Init is there only if --init was given. */
    json_t *request;
    char *image;
    char *name, *cidfile, *platform; /* or NULL */
    JxPullPolicy pull;
    bool quiet, detach, interactive, tty, dry_run;
    bool remove; /* the container goes when the job ends: what --rm, --keep, --name, -d add up to */

    /* The mount whose files go back to the caller: the job form's workspace, or a bind of the
     * current directory. An absolute path on each side, or both NULL. */
    char *workspace_source, *workspace_target;
    bool job_form;         /* the image came from the option "image" */
    bool unbuffers_python; /* PYTHONUNBUFFERED is our default, which an image may overrule */
    bool no_workspace;     /* --no-workspace */

    gint64 timeout_ms, idle_timeout_ms; /* 0 for none */
    gint64 stop_timeout_ms;             /* the grace period */
    gint64 pull_stall_ms;
    unsigned retries;
    GPtrArray *secrets; /* NAME=VALUE; never part of the request */

    char *accel;                     /* VENDOR[:N|all], or NULL */
    gint64 accel_wait_ms;            /* negative for no bound */
    unsigned accel_all, accel_share; /* 0 if not given */
    int priority;

    /* With --cluster the workspace is not mounted: it travels, or is a claim. */
    struct {
        char *context; /* NULL without --cluster; "" for the current one */
        char *namespace, *runtime_class, *workspace_claim; /* as given, or NULL */
        /* Of strings as given: KEY=VALUE, KEY[=VALUE][:EFFECT] and NAME. */
        GPtrArray *node_selectors, *tolerations, *pull_secrets;
        char *pod_template; /* its content as JSON, or NULL */
        unsigned nodes;     /* 0 without --nodes */
    } cluster;

    GPtrArray *notices; /* sentences for the user from jx_spec_finish(), such as "no workspace" */

    /* Set by callers, not by options. */
    bool on_host;        /* it has no container; its request has only Cmd, Env and the like */
    bool inherits_input; /* on the host, and without -i: its stdin is ours, not /dev/null */
    guint64 open_files;  /* on the host: the soft limit on its descriptors; 0 for ours */
    /* With one of these a job on the host is a reservation, and is finished with `detach`. It has
     * no command, and keeps its cards this long, or while this process (see base/owner.h) lives. */
    gint64 reserved_ms;
    char *reserved_while;
    char *title;          /* how others see the job in `jobexec devices`, or NULL */
    char *resume_key;     /* jx_task_key(), for --resume on a cluster; or NULL */
    bool is_in_workflow;  /* it gets the variables that it would get on GitHub, and no others */
    bool reuse;           /* may share a live container with jobs of equal settings */
    bool is_pipeline_job; /* its containers share cards only with each other, as a batch job's do */
    bool shares_job_lease; /* see JxCardRequest */
    bool merge_output; /* the caller shows stdout and stderr as one stream, so keep their order */
    bool has_output_file;                    /* where it has a supervisor, it gets JOBEXEC_OUTPUT */
    JxWindow window;                         /* of the caller's terminal, for --tty */
    char *registry_user, *registry_password; /* for its pull; NULL for Docker's own login */

    struct JxDraft *draft; /* what the options have said so far; private to this folder */
};

JxSpec *jx_spec_new(void);
/* One with `on_host` set. */
JxSpec *jx_spec_new_on_host(void);
/* One that only checks its options: it reads no file and no variable, and must not be run. */
JxSpec *jx_spec_new_lint(void);
/* In the copy, the options so far are defaults: a later mount at the same place, network, --gpus,
 * --keep or --rm replaces them, where on one command line it would add or conflict. */
JxSpec *jx_spec_copy(const JxSpec *spec);
void jx_spec_free(JxSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxSpec, jx_spec_free)

/* Whether the option with this long name was given. A switch counts while it is true, and so does
 * --init=false. */
bool jx_spec_given(const JxSpec *spec, const char *name);
/* The long names of all those, ending with NULL. Free the list alone, with g_free(). */
const char **jx_spec_given_names(const JxSpec *spec);
