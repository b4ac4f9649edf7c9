#include "base/environment.h"

#include "base/text.h"

#include <pwd.h>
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

char *jx_user_name(uid_t user)
{
    const struct passwd *account = getpwuid(user);
    return account ? jx_printable(account->pw_name) : g_strdup_printf("%u", user);
}

char *jx_variable_name(const char *entry)
{
    return g_strndup(entry, strcspn(entry, "="));
}

char **jx_environment_with(const char *const *entries)
{
    char **env = g_get_environ();
    for (const char *const *entry = entries; entry && *entry; entry++) {
        g_auto(GStrv) pair = g_strsplit(*entry, "=", 2);
        env = pair[1] ? g_environ_setenv(env, pair[0], pair[1], TRUE)
                      : g_environ_unsetenv(env, pair[0]);
    }
    return env;
}
