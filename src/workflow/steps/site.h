/* Where a job's steps run: its scratch folder, its services, and a supervisor on this machine or
 * in the job's container. No callback is made from inside a call to these functions. */
#pragma once

#include "base/loop.h"
#include "workflow/steps/agent.h"
#include "workflow/steps/log.h"
#include "workflow/steps/work_folder.h"

/* Where a job container finds this machine's node. */
#define JX_NODE_MOUNT "/__e"

/* Absolute paths, as the steps see them. */
typedef struct {
    const char *workspace, *home;
    const char *container; /* its id, or NULL for a host job */
    JxPathMap paths;       /* our folders that are mounted in the container */
} JxView;

/* A copy of `text`, which is translated if it starts with a path below one of the mounts. */
char *jx_view_inside(const JxView *view, const char *text);

typedef struct {
    JxAgent *agent;
    JxLog *log;
    JxWorkFolder *workspace;
    JxRecord *record;
    char *title;

    /* The rest is known once it is open. */
    JxSandbox *sandbox;
    JxView view;
    JxFiles *files;
    bool bash_by_default;
    char *network;            /* the job's own, or NULL */
    const char *step_network; /* for the containers that run steps; NULL for the default one */
    json_t *hosts;            /* NAME:ADDRESS of the services that such a network cannot name */
    char *node_folder;        /* what is mounted at JX_NODE_MOUNT, or NULL */
    json_t *variables; /* for every step: a container's that hold secrets, or the job's scope */
    json_t *context;   /* the job context, with `container` and `services` */
} JxJobSite;

typedef struct {
    json_t *container;    /* the evaluated `container`, as an object; NULL for this machine */
    bool stands_for_host; /* the job was written for a machine, and -P gave it an image */
    json_t *services;     /* the evaluated `services` */
    bool uses_actions;    /* it may need node */
} JxSitePlan;

typedef void (*JxSiteReady)(const GError *error, void *data);

/* Makes the scratch folder: see jx_work_folder_new(). */
JxJobSite *jx_site_new(JxAgent *agent, JxLog *log, const char *title, const json_t *github,
                       bool on_host, GError **error);
/* `ready` comes unless it returns false. */
bool jx_site_open(JxJobSite *site, const JxSitePlan *plan, JxSiteReady ready, void *data,
                  GError **error);
/* The Docker target, ready for use; or NULL. */
const struct JxTarget *jx_site_engine(const JxJobSite *site, GError **error);
/* Lets a container for steps find the services by name. */
void jx_site_add_hosts(const JxJobSite *site, JxSpec *spec);
/* At any time; `ready` does not come afterwards. With `failed` it logs what the services wrote.
 * Calls back when no process, container or network is left, and the site is freed. */
void jx_site_close(JxJobSite *site, bool failed, JxCallback closed, void *data);
