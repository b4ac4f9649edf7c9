/* The agent: what all the jobs of one workflow run share, as they would share a runner: settings,
 * the engine, and the actions fetched so far. */
#pragma once

#include "base/json.h"
#include "mask/mask.h"
#include "sandbox/sandbox.h"
#include "workflow/builtin/run_folders.h"

/* Everything here outlives the agent. */
typedef struct {
    JxTargets *targets;
    gint64 stop_timeout_ms; /* the grace period of a step, unless its container has its own */
    JxMasker *masker;       /* already holds the run's secrets */
    /* The source checkout, the --repository map, artifacts and the cache (workflow/builtin). */
    JxRunFolders *folders;
    const json_t *env;   /* --env: names to strings, stronger than the job's `env`; or NULL */
    const char *program; /* the absolute path of jobexec, which serves `docker`; NULL for no link */
    rlim_t open_files;   /* the soft limit for host steps; 0 for ours */
    bool docker_socket;  /* job containers and Docker actions get the engine's socket */
    bool shell_on_failure; /* only when stdin and stderr are a terminal */
    bool debug;            /* RUNNER_DEBUG, and ::debug:: lines are shown */
    /* Variables of ours that host steps do not inherit, since secrets came from them; or NULL. */
    const char *const *withheld;
    void (*notice)(const char *text, void *data); /* a sentence that belongs to no running job */
    void *data;
} JxAgentSettings;

typedef struct JxAgent JxAgent;

/* Does no I/O. The engine is looked for when a job first needs it. */
JxAgent *jx_agent_new(const JxAgentSettings *settings);
/* All of its legs have ended. Finishes the clean-up, frees the agent, then calls back. */
void jx_agent_close(JxAgent *agent, void (*closed)(void *data), void *data);

const JxAgentSettings *jx_agent_settings(const JxAgent *agent);
/* The failed steps that want the terminal; the first has it. */
GQueue *jx_agent_terminal_queue(JxAgent *agent);
