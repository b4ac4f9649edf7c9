/* The labels on the containers and networks that jobexec creates. Those that name a container's
 * cards are in cards/containers.h. */
#pragma once

#include "base/json.h"

/* The process that made it, as jx_owner_self() names a process. */
#define JX_LABEL_OWNER "jobexec.owner"
/* The id of the image that the container was made from. */
#define JX_LABEL_IMAGE "jobexec.image"
/* Present when it must not outlast a job: the scopes of that job and of the jobs around it,
 * outermost first, joined by '/'. A scope is "OWNER-RECORD". */
#define JX_LABEL_SCOPE "jobexec.scope"
/* "ID@START" of the container that the owner runs in, if the engine knows that container. */
#define JX_LABEL_CLIENT "jobexec.client"
/* One of JX_KIND_*: who stops a container when its owner dies. */
#define JX_LABEL_KIND "jobexec.kind"
#define JX_KIND_SUPERVISED "supervised" /* its supervisor */
#define JX_KIND_PLAIN "plain"           /* the keeper */
#define JX_KIND_DETACHED "detached"     /* nobody */
/* The id of its job's record, which is the same on all attempts. */
#define JX_LABEL_JOB "jobexec.job"
/* On a container that the proxy follows: the path of the proxy's socket; as JSON, the pipeline
 * job and the user that it was made for; and its JxProxiedContainer.job. */
#define JX_LABEL_PROXY "jobexec.proxy"
#define JX_LABEL_CALLER "jobexec.caller"
#define JX_LABEL_WRITER "jobexec.writer"

/* A label of anything that has "Labels": a listed container or network, a container's Config, a
 * create request. NULL when it has no such label. */
const char *jx_container_label(const json_t *listed, const char *name);
/* Whether jobexec made this listed container. `docker commit` copies our labels into an image, and
 * so into containers that are not ours; those have another image than their label names. */
bool jx_container_is_ours(const json_t *listed);
