#include "spec/image_config.h"

#include "base/units.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

char **jx_image_command(const json_t *image, const json_t *request)
{
    json_t *entrypoint = jx_json_at(request, "Entrypoint");
    json_t *command = jx_json_at(request, "Cmd");
    /* An entrypoint that is given, even an empty one, drops the image's command too. */
    if (!json_array_size(entrypoint)) {
        entrypoint = jx_json_at(image, "Config.Entrypoint");
        if (!json_array_size(command))
            command = jx_json_at(image, "Config.Cmd");
    }
    json_auto_t *words = json_array();
    if (json_array_size(entrypoint) > 1 || json_string_length(json_array_get(entrypoint, 0)))
        json_array_extend(words, entrypoint);
    json_array_extend(words, command);
    return jx_json_to_strv(words);
}

static const char *setting(const json_t *image, const json_t *request, const char *key)
{
    const char *value = jx_json_string(request, key);
    if (!value || !*value)
        value = jx_json_string(jx_json_at(image, "Config"), key);
    return value ? value : "";
}

int jx_image_stop_signal(const json_t *image, const json_t *request)
{
    int number = jx_parse_signal(setting(image, request, "StopSignal"));
    return number ? number : SIGTERM;
}

const char *jx_image_user(const json_t *image, const json_t *request)
{
    return setting(image, request, "User");
}

const char *jx_variable_in(const json_t *variables, const char *name, size_t *index)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *entry = json_string_value(json_array_get(variables, i));
        if (entry && strncmp(entry, name, length) == 0 && entry[length] == '=') {
            *index = i;
            return entry + length + 1;
        }
    }
    return NULL;
}

/* Takes git's count of settings out of the request's variables; the image's is the fallback. */
static unsigned long take_git_count(const json_t *image, json_t *request)
{
    size_t index;
    const char *own = jx_variable_in(jx_json_at(request, "Env"), "GIT_CONFIG_COUNT", &index);
    const char *text =
        own ? own : jx_variable_in(jx_json_at(image, "Config.Env"), "GIT_CONFIG_COUNT", &index);
    unsigned long count = text ? strtoul(text, NULL, 10) : 0;
    if (own)
        json_array_remove(jx_json_at(request, "Env"), index);
    return count;
}

void jx_trust_folder(const json_t *image, json_t *request, const char *folder)
{
    unsigned long count = take_git_count(image, request);
    /* The second form covers checkouts below it, from git 2.46. */
    for (const char *const *suffix = (const char *[]){"", "/*", NULL}; *suffix; suffix++, count++) {
        jx_json_append(request, "Env", json_sprintf("GIT_CONFIG_KEY_%lu=safe.directory", count));
        jx_json_append(request, "Env",
                       json_sprintf("GIT_CONFIG_VALUE_%lu=%s%s", count, folder, *suffix));
    }
    jx_json_append(request, "Env", json_sprintf("GIT_CONFIG_COUNT=%lu", count));
}
