#include "base/environment.h"

#include <string.h>

const char *jx_getenv(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

bool jx_in_github_actions(void)
{
    return g_strcmp0(g_getenv("GITHUB_ACTIONS"), "true") == 0;
}

char *jx_variable_name(const char *entry)
{
    return g_strndup(entry, strcspn(entry, "="));
}
