/* The user's choices of where jobs run (-P) and of stand-ins for repositories (--repository), from
 * the config file and the command line. */
#pragma once

#include "base/json.h"

#define JX_PLATFORM_HOST "host"

typedef struct JxRunConfig JxRunConfig;

/* Reads $XDG_CONFIG_HOME/jobexec/config.yml, if there is one. The two lists hold the values of -P
 * and --repository, end with NULL, and win over the file. */
JxRunConfig *jx_run_config_load(const char *const *platforms, const char *const *repositories,
                                GError **error);
void jx_run_config_free(JxRunConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxRunConfig, jx_run_config_free)

/* JX_PLATFORM_HOST, an image, or NULL when no label is mapped. Among the mappings that match, the
 * command line beats the file, then a plain label beats a glob, then the later beats the earlier.
 */
const char *jx_run_config_platform(const JxRunConfig *config, const char *const *labels);
/* {"owner/repo": "an absolute folder, or a URL"} */
const json_t *jx_run_config_repositories(const JxRunConfig *config);
