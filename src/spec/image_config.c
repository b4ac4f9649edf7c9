#include "spec/image_config.h"

#include "base/units.h"

#include <signal.h>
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
