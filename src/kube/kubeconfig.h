/* Finds the cluster as kubectl does: KUBECONFIG, ~/.kube/config, or the pod's service account. */
#pragma once

#include "http/origin.h"

/* Owns its members. */
typedef struct {
    JxOrigin origin;
    char *files;   /* as KUBECONFIG would list them, with absolute paths */
    char *context; /* "" for the service account */
    char *namespace;
    char *token_file; /* its token is replaced from time to time; or NULL */
    /* The credential plugin; all NULL when there is none. */
    char **plugin, **plugin_env;
    char *plugin_hint; /* how to install it */
} JxKubeconfig;

/* `list` is NULL for KUBECONFIG, and `context` is "" for the current one. `config` starts as zeros,
 * and must be cleared also after a failure. */
bool jx_kubeconfig_load(JxKubeconfig *config, const char *list, const char *context,
                        GError **error);
void jx_kubeconfig_clear(JxKubeconfig *config);
/* Sets the bearer token; refuses one that could not stand in a header. */
bool jx_kubeconfig_set_token(JxKubeconfig *config, const char *token, GError **error);
