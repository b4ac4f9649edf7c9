/* The user's choices of where jobs run (-P), of their cards (-A) and of overrides for repositories
 * (--repository), from the config file and the command line. */
#pragma once

#include "base/json.h"

#define JX_PLATFORM_HOST "host"

typedef struct JxUserConfig JxUserConfig;

/* Reads $XDG_CONFIG_HOME/jobexec/config.yml, if there is one. The lists hold the values of -P, -A
 * and --repository, end with NULL, and win over the file. */
JxUserConfig *jx_user_config_load(const char *const *platforms, const char *const *accelerators,
                                  const char *const *repositories, GError **error);
void jx_user_config_free(JxUserConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxUserConfig, jx_user_config_free)

/* JX_PLATFORM_HOST, an image, or NULL when no label is mapped. Among the mappings that match, the
 * command line beats the file, then a plain label beats a glob, then the later beats the earlier.
 */
const char *jx_user_config_platform(const JxUserConfig *config, const char *const *labels);
/* By the same rules: a value for --accel, or NULL. */
const char *jx_user_config_accel(const JxUserConfig *config, const char *const *labels);
/* {"owner/repo": "an absolute folder, or a URL"} */
const json_t *jx_user_config_repositories(const JxUserConfig *config);
