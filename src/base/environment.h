/* Our own environment, and NAME=VALUE entries of any. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

enum {
    JX_LONGEST_VARIABLE = 128 * 1024 - 1 /* as NAME=VALUE: what execve() takes */
};

/* The variable's value; NULL when it is unset or empty, which Docker takes for the same. */
const char *jx_getenv(const char *name);
/* Whether GitHub Actions reads our output, and so obeys lines such as "::group::". */
bool jx_in_github_actions(void);
/* The account's name, or its number where it has no passwd entry, as in many containers. */
char *jx_user_name(uid_t user);

/* The NAME of NAME=VALUE, or of a bare NAME. */
char *jx_variable_name(const char *entry);
/* Our own environment with these entries (or NULL) on top: NAME=VALUE sets, a bare NAME removes. */
char **jx_environment_with(const char *const *entries);
