#include "remote_inputs.h"

#include "base/caller.h"
#include "base/image_reference.h"
#include "base/text.h"
#include "batch/batch.h"
#include "docker/login.h"
#include "spec/secrets.h"
#include "workflow/model/uses.h"

#include <string.h>

enum {
    LARGEST_FILE = 16 << 20
};

typedef struct {
    GString *request;
    bool is_batch;
    GHashTable *files;      /* the set of those that were read; a pipe can be read only once */
    GHashTable *registries; /* a set */
    GRegex *expression;     /* env.NAME or env['NAME'] */
} Inputs;

static bool is_any(const char *word, const char *const *words)
{
    return word && g_strv_contains(words, word);
}
#define IS_ANY(word, ...) is_any(word, (const char *const[]){__VA_ARGS__, NULL})

/* `entry` is NAME=VALUE, which needs nothing, or a bare NAME. */
static void add_variable(const Inputs *inputs, const char *entry)
{
    if (!strchr(entry, '=') && g_getenv(entry))
        jx_caller_add(inputs->request, JX_CALLER_VARIABLE, entry, g_getenv(entry));
}

static char *add_file(const Inputs *inputs, const char *path, GError **error)
{
    if (!g_hash_table_add(inputs->files, g_strdup(path)))
        return g_strdup("");
    char *text = jx_read_text(path, LARGEST_FILE, error);
    if (text)
        jx_caller_add(inputs->request, JX_CALLER_FILE, path, text);
    return text;
}

static void add_image(const Inputs *inputs, const char *image)
{
    g_autoptr(JxReference) reference = jx_reference_parse(jx_without_docker_scheme(image), NULL);
    if (reference)
        g_hash_table_add(inputs->registries, g_strdup(reference->registry));
}

static bool add_option(const Inputs *inputs, const char *name, const char *value, GError **error)
{
    if (IS_ANY(name, "env", "secret"))
        add_variable(inputs, value);
    if (IS_ANY(name, "image", "container"))
        add_image(inputs, value);
    const char *place = IS_ANY(name, "platform") ? strchr(value, '=') : NULL;
    if (place && !g_str_equal(place, "=host"))
        add_image(inputs, place + 1);

    bool has_variables = IS_ANY(name, "env-file", "secret-file");
    const char *path = has_variables || IS_ANY(name, "event-file") ? value : NULL;
    if (IS_ANY(name, "security-opt") &&
        (g_str_has_prefix(value, "seccomp=") || g_str_has_prefix(value, "seccomp:")) &&
        !IS_ANY(value + strlen("seccomp="), "unconfined", "builtin"))
        path = value + strlen("seccomp=");
    /* This says that it is missing without showing its name. */
    if (IS_ANY(name, "secret-file") && !g_file_test(path, G_FILE_TEST_EXISTS))
        return jx_secrets_read(path, error) != NULL;
    g_autofree char *text = path ? add_file(inputs, path, error) : NULL;
    g_auto(GStrv) lines = g_strsplit_set(text && has_variables ? text : "", "\r\n", -1);
    for (char **line = lines; *line; line++)
        add_variable(inputs, g_strstrip(*line));
    return !path || text;
}

/* An image that a matrix chooses stands under a key of the user's own. */
static bool names_a_registry(const char *text)
{
    size_t length = strcspn(text, "/");
    return text[length] && strcspn(text, ".:") < length;
}

/* `key` is the nearest one above the node. A file that only the far machine has is read there. */
static void add_node(const Inputs *inputs, const char *key, const JxYaml *node)
{
    for (size_t i = 0; i < node->count; i++) {
        const char *own = node->keys ? node->keys[i]->text : key;
        if (inputs->is_batch && node->keys && IS_ANY(key, "env", "secret") &&
            node->items[i]->kind == JX_YAML_NULL)
            add_variable(inputs, own);
        add_node(inputs, node->keys && IS_ANY(key, "env", "secret") ? "" : own, node->items[i]);
    }
    const char *text = jx_yaml_text(node);
    if (!text)
        return;
    if (IS_ANY(key, "image", "container") || names_a_registry(text) ||
        g_str_has_prefix(text, "docker://"))
        add_image(inputs, text);
    if (!inputs->is_batch)
        return;
    add_option(inputs, key, text, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (strstr(text, "${{") || IS_ANY(key, "if"))
        g_regex_match(inputs->expression, text, 0, &match);
    for (; match && g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        add_variable(inputs, name);
    }
}

/* What is wrong with the YAML is said by the far side. */
static bool add_yaml(Inputs *inputs, const char *path, GError **error)
{
    g_autofree char *text = add_file(inputs, path, error);
    g_autoptr(JxYamlFile) file =
        text ? jx_yaml_parse(text, path, &jx_batch_yaml_rules, NULL) : NULL;
    g_autoptr(GRegex) expression = inputs->expression =
        g_regex_new("\\benv\\s*(?:\\.|\\[\\s*')\\s*([\\w-]+)", G_REGEX_CASELESS, 0, NULL);
    if (file)
        add_node(inputs, "", jx_yaml_root(file));
    return text != NULL;
}

/* Where we have no login, or cannot read it, the far machine uses its own. */
static void add_login(void *registry, void *unused, void *request)
{
    JxEndpoint endpoint = {0};
    JxLogin login;
    jx_endpoint_find(&endpoint, NULL);
    jx_login_init(&login, registry);
    if (jx_login_find(&login, &endpoint, NULL) && login.program) {
        JxProgramCall call = {(const char *[]){login.program, "get", NULL}, .input = login.server};
        g_autoptr(GString) answer = jx_program_output(&call, NULL);
        if (answer)
            jx_login_take_answer(&login, &(JxProgramResult){.out = answer}, NULL);
    }
    if (login.header)
        jx_caller_add(request, JX_CALLER_LOGIN, login.server, login.header);
    jx_login_clear(&login);
    jx_endpoint_clear(&endpoint);
}

static bool add_flags(const Inputs *inputs, const GArray *flags, GError **error)
{
    for (guint i = 0; i < flags->len; i++) {
        const JxGivenFlag *given = &g_array_index(flags, JxGivenFlag, i);
        if (!add_option(inputs, given->flag->name, given->value, error)) {
            g_prefix_error(error, "--%s: ", given->flag->name);
            return false;
        }
    }
    return true;
}

bool jx_add_remote_inputs(GString *request, const JxCommand *command, const JxArguments *arguments,
                          GError **error)
{
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) registries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Inputs inputs = {request, command == &jx_command_batch, files, registries};
    if (!add_flags(&inputs, arguments->flags, error) ||
        !add_flags(&inputs, arguments->job_options, error))
        return false;
    char **operands = arguments->operands;
    if (command == &jx_command_run && *operands && !g_hash_table_size(registries))
        add_image(&inputs, *operands);
    for (char **image = operands; command == &jx_command_pull && *image; image++)
        add_image(&inputs, *image);
    if ((inputs.is_batch || command == &jx_command_workflow) && *operands &&
        !g_str_equal(*operands, "-") && !add_yaml(&inputs, *operands, error))
        return false;
    g_hash_table_foreach(registries, add_login, request);
    return true;
}
