/* A job's containers: from what the workflow says of one to its spec, and one that runs steps. */
#pragma once

#include "workflow/steps/site.h"

/* An evaluated `container` or service as a new object with `image`, and perhaps `credentials`,
 * `env`, `ports`, `volumes` and `options`. NULL if it names no image. */
json_t *jx_definition_of_container(json_t *value);

/* A container for steps, with the view's mounts; the first of those is the scratch folder. The
 * variables that hold secrets go to `secret_env` in place of the spec. */
JxSpec *jx_step_container_spec(const JxJobSite *site, json_t *definition, const JxView *view,
                               json_t *secret_env, GError **error);
JxSpec *jx_service_spec(const JxJobSite *site, const char *name, json_t *definition,
                        GError **error);
/* Whether any text in a value, which may be NULL, has one of the run's secrets in it. */
bool jx_holds_secret(const JxJobSite *site, const json_t *value);

/* The first member of the `data` that goes with jx_container_observer. */
typedef struct {
    JxLog *log;
    JxCallback started; /* a service's command has; or NULL */
    bool has_cards;
} JxWatched;
/* Passes a container's reports on to the job's log, but for its output and JX_PHASE_RUNNING. */
extern const JxObserver jx_container_observer;
