/* A socket that speaks the Engine API. It passes everything on to this machine's engine, and acts
 * on the calls that make, start or end containers and that make networks. docs/ci.md has the rules.
 */
#pragma once

#include "proxy/pipelines.h"

typedef struct JxProxy JxProxy;

/* Takes over `listener`. The settings' strings outlive the proxy. Sends nothing yet. */
JxProxy *jx_proxy_new(const JxProxySettings *settings, int listener, GError **error);
/* Only while it serves no pipeline job. */
void jx_proxy_free(JxProxy *proxy);

/* Follows the running containers of an earlier proxy on this socket, and undoes what dead
 * processes have left. */
void jx_proxy_carry_on(JxProxy *proxy);

/* From now on every client belongs to this host job of ours, which outlives its use here. */
void jx_proxy_begin_job(JxProxy *proxy, const JxRecord *job, unsigned accel_all);
/* Calls back, perhaps from inside, when all that the job's clients have made is gone. */
void jx_proxy_end_job(JxProxy *proxy, JxCallback ended, void *data);
