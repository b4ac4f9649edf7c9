#include "batch/keys.h"

#include "batch/command.h"
#include "batch/secrets.h"
#include "spec/finish.h"
#include "spec/parse.h"

#include <string.h>

#define NEEDS_CONTAINER "needs a container, and this job runs on the host"

/* A job's definition for --resume holds only what the user wrote. The next release may send
 * the engine another request for the same job, and must still resume today's folder. */

static bool is_part_of_definition(const JxOption *option)
{
    /* clang-format off */
    static const char *const left_out[] = {
        /* Variables count once they are read, and secrets by their names alone. */
        "env", "env-file", "secret", "secret-file",
        /* More time for the jobs that ran out of it is no reason to repeat the others. */
        "timeout", "idle-timeout", "retries", "accel-wait", "pull-stall-timeout",
        /* Nor is how a job gets its image and its place, or what is left of it afterwards. */
        "pull", "pull-secret", "quiet", "disable-content-trust", "node-selector", "toleration",
        "runtime-class", "priority", "accel-share", "name", "cidfile", "keep", "rm", NULL};
    /* clang-format on */
    return !g_strv_contains(left_out, option->flag.name);
}

/* `written` is an object of the options as the user gave them, after expressions; or NULL. */
static void note_written(json_t *written, const JxOption *option, const char *value)
{
    if (!written || !is_part_of_definition(option))
        return;
    if (option->kind == JX_OPTION_LIST || option->kind == JX_OPTION_MAP)
        jx_json_append(written, option->flag.name, jx_json_text(value));
    else
        jx_json_set(written, option->flag.name, jx_json_text(value));
}

/* Where the path starts in a value, if a shell would have read a "~" there on a command line. */
static const char *path_in(const char *key, const char *value)
{
    static const char *const paths[] = {"workspace", "env-file",     "secret-file",
                                        "cidfile",   "pod-template", NULL};
    if (g_strv_contains(paths, key) || (g_str_equal(key, "volume") && strchr(value, ':')))
        return value;
    for (const char *field = value; g_str_equal(key, "mount") && *field; field += *field == ',') {
        if (g_str_has_prefix(field, "src=") || g_str_has_prefix(field, "source="))
            return strchr(field, '=') + 1;
        field = strchrnul(field, ',');
    }
    return NULL;
}

/* A file may also say "~" for the home folder, and write a size as Kubernetes does: 16Gi. */
static char *as_on_command_line(const JxOption *option, const char *value)
{
    const char *path = path_in(option->flag.name, value);
    if (path && *path == '~' && strchr("/:,", path[1]))
        return g_strdup_printf("%.*s%s%s", (int)(path - value), value, g_get_home_dir(), path + 1);
    size_t length = strlen(value);
    bool lacks_b = g_strcmp0(option->flag.value, "SIZE") == 0 && length > 2 &&
                   value[length - 1] == 'i' && strchr("KMGTP", value[length - 2]);
    return g_strconcat(value, lacks_b ? "B" : NULL, NULL);
}

static void set_option(JxSpecBuilder *builder, const JxOption *option, const JxYaml *node)
{
    json_t *contexts = builder->scope.contexts;
    json_auto_t *own = builder->scope.contexts = jx_builder_contexts(builder, option->flag.name);
    g_autoptr(GArray) values = jx_builder_values(builder, option->flag.name, option->kind, node);
    builder->scope.contexts = contexts;
    for (guint i = 0; i < values->len; i++) {
        const JxKeyValue *value = &g_array_index(values, JxKeyValue, i);
        bool alone = option->flag.value_optional && value->source->kind == JX_YAML_BOOLEAN;
        g_autofree char *text = as_on_command_line(option, alone ? "" : value->text);
        GError *error = NULL;
        if (alone && !value->source->boolean)
            jx_builder_refuse(builder, node, option->flag.name, "cannot be false; leave it out");
        else if (!jx_spec_set(builder->spec, option->flag.name, text, &error))
            jx_builder_fail(builder, value->source->at, error,
                            jx_template_is_dynamic(value->source));
        note_written(builder->written, option, text);
    }
}

/* A default with an expression is set for each job, and so after the command line's options. */
static void restore_command_line(JxSpecBuilder *builder, const JxOption *option)
{
    const GArray *given = builder->batch->options->job_options;
    for (guint i = 0; given && i < given->len && option->kind != JX_OPTION_LIST; i++) {
        const JxGivenFlag *flag = &g_array_index(given, JxGivenFlag, i);
        if (flag->flag != &option->flag)
            continue;
        jx_spec_set(builder->spec, option->flag.name, flag->value, NULL);
        note_written(builder->written, option, flag->value);
    }
}

typedef enum {
    ALL_KEYS,
    FIXED_KEYS,
    KEYS_WITH_EXPRESSIONS,
} Choice;

static void set_options(JxSpecBuilder *builder, const JxYaml *keys, Choice choice)
{
    for (size_t i = 0; keys && i < keys->count; i++) {
        const char *key = keys->keys[i]->text;
        const JxOption *option = jx_batch_key_is_option(key) ? jx_option_find(key) : NULL;
        if (!option || (choice != ALL_KEYS &&
                        jx_template_is_dynamic(keys->items[i]) == (choice == FIXED_KEYS)))
            continue;
        if (builder->spec->on_host && !jx_option_suits_host(option->flag.name)) {
            /* Such a default is for the batch's other jobs. */
            if (choice == ALL_KEYS)
                jx_builder_refuse(builder, keys->keys[i], key, NEEDS_CONTAINER);
            continue;
        }
        set_option(builder, option, keys->items[i]);
        if (choice == KEYS_WITH_EXPRESSIONS)
            restore_command_line(builder, option);
    }
}

static void start_layer(JxSpecBuilder *builder)
{
    JxSpec *below = builder->spec;
    builder->spec = jx_spec_copy(below);
    jx_spec_free(below);
}

void jx_batch_build_base(JxBatch *batch, JxProblems *problems)
{
    JxSpecBuilder builder = {.batch = batch,
                             .problems = problems,
                             .written = batch->base_written,
                             .scope = jx_batch_scope(NULL)};
    builder.spec = batch->lint ? jx_spec_new_lint() : jx_spec_new();
    set_options(&builder, batch->defaults, FIXED_KEYS);
    start_layer(&builder);
    GError *error = NULL;
    const GArray *given = batch->options->job_options;
    if (given && !jx_spec_set_options(builder.spec, given, &error)) {
        g_prefix_error(&error, "on the command line: ");
        jx_problems_take(problems, error);
    }
    for (guint i = 0; given && i < given->len; i++) {
        const JxGivenFlag *flag = &g_array_index(given, JxGivenFlag, i);
        note_written(builder.written, (const JxOption *)flag->flag, flag->value);
    }
    batch->base = builder.spec;
}

static bool needs_container(const char *key)
{
    const JxOption *option = jx_batch_key_is_option(key) ? jx_option_find(key) : NULL;
    return option ? !jx_option_suits_host(option->flag.name) : g_str_equal(key, "reuse");
}

void jx_batch_refuse_container_defaults(const JxBatch *batch, JxProblems *problems)
{
    static const char why[] = "needs a container, and every job runs on the host";
    for (size_t i = 0; batch->defaults && i < batch->defaults->count; i++) {
        const JxYaml *key = batch->defaults->keys[i];
        if (needs_container(key->text))
            jx_problems_error(problems, key, "'%s' %s", key->text, why);
    }
    const GArray *given = batch->options->job_options;
    for (guint i = 0; given && i < given->len; i++) {
        const char *name = g_array_index(given, JxGivenFlag, i).flag->name;
        if (needs_container(name))
            jx_problems_add(problems, JX_PROBLEM_ERROR, (JxPosition){0}, "--%s %s", name, why);
    }
    if (batch->options->reuse)
        jx_problems_add(problems, JX_PROBLEM_ERROR, (JxPosition){0}, "--reuse %s", why);
}

/* A switch of the batch's own that the command line can also turn on for every job. */
static bool read_own_switch(JxSpecBuilder *builder, const char *key, bool on_command_line)
{
    const JxBatchJob *job = builder->node->data;
    return (on_command_line && !jx_yaml_get(job->keys, key)) ||
           jx_builder_switch(builder, jx_builder_setting(builder, key), false);
}

static void read_reuse(JxSpecBuilder *builder, const JxBatchJob *job)
{
    bool reuse = read_own_switch(builder, "reuse", builder->batch->options->reuse);
    builder->spec->reuse = reuse && !builder->spec->on_host;
    if (reuse && builder->spec->on_host && jx_yaml_get(job->keys, "reuse"))
        jx_builder_refuse(builder, jx_yaml_key(job->keys, "reuse"), "reuse", NEEDS_CONTAINER);
}

/* Where an expression gives the legs different limits, the lowest holds. */
static void read_max_parallel(JxSpecBuilder *builder, const JxBatchJob *job)
{
    static const char key[] = "max-parallel";
    const JxYaml *source = jx_builder_setting(builder, key);
    g_autofree char *text = source ? jx_builder_text(builder, key, source) : NULL;
    JxNode *matrix = builder->node->matrix ? builder->node->parent : NULL;
    guint64 limit = 0;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, JX_BATCH_MAX_JOBS, &limit, NULL))
        jx_builder_refuse(builder, source, key, "must be a number of legs from 1 to 100000");
    else if (jx_yaml_get(job->keys, key) && !jx_yaml_get(job->keys, "matrix"))
        jx_builder_refuse(builder, source, key,
                          "limits the legs of a matrix, and this job has none; -j limits all jobs");
    else if (matrix && limit && (!matrix->max_parallel || limit < matrix->max_parallel))
        matrix->max_parallel = (guint)limit;
}

static void finish_spec(JxSpecBuilder *builder, const JxBatchJob *job)
{
    static const char *const refused[][2] = {
        {"detach", "a batch waits for its jobs"},
        {"interactive", "its jobs have no input"},
        {"dry-run", "give --dry-run on the command line"},
    };
    GError *error = NULL;
    JxPosition at = job->at;
    for (size_t i = 0; i < G_N_ELEMENTS(refused) && !error; i++) {
        if (!jx_spec_given(builder->spec, refused[i][0]))
            continue;
        jx_fail(&error, JX_ERROR_INVALID, "--%s has no place in a batch: %s", refused[i][0],
                refused[i][1]);
        const JxYaml *source = jx_builder_setting(builder, refused[i][0]);
        at = source ? source->at : at;
    }
    if (!error && !builder->spec->image && !builder->spec->on_host && !builder->batch->lint)
        jx_fail(&error, JX_ERROR_INVALID,
                "no image is named; give %s--image IMAGE, or --host for no container",
                job->line ? "" : "'image' here or in 'defaults', or ");
    if (!error && builder->spec->reuse && builder->spec->cluster.context)
        jx_fail(&error, JX_ERROR_INVALID,
                "--reuse has no meaning on a cluster, where each job has a pod of its own");
    if (error || !jx_spec_finish(builder->spec, &error))
        jx_builder_fail(builder, at, error, false);
}

JxSpec *jx_batch_build_spec(JxBatch *batch, JxNode *node, json_t *written, JxProblems *problems)
{
    const JxBatchJob *job = node->data;
    JxSpecBuilder builder = jx_builder_for_job(batch, node, written, problems);
    json_auto_t *contexts = builder.scope.contexts;
    if (!jx_batch_check_secrets_stay_hidden(&builder, batch->defaults) ||
        !jx_batch_check_secrets_stay_hidden(&builder, job->keys))
        return NULL;

    bool on_host = read_own_switch(&builder, "host", batch->options->host);
    builder.spec = on_host ? jx_spec_copy_for_host(batch->base) : jx_spec_copy(batch->base);
    /* As with `image`, Python's output is then not buffered. */
    builder.spec->job_form |= on_host;
    builder.spec->open_files = batch->options->open_files;
    builder.spec->has_output_file = true;
    builder.spec->title = g_strdup(node->id);
    if (jx_template_is_dynamic(batch->defaults)) {
        set_options(&builder, batch->defaults, KEYS_WITH_EXPRESSIONS);
        start_layer(&builder);
    }
    set_options(&builder, job->keys, ALL_KEYS);
    jx_batch_set_command(&builder);

    /* The id is no part of the definition, since a leg is the same job under another number. */
    g_autofree char *id = g_strconcat("JOBEXEC_JOB_ID=", node->id, NULL);
    if (!written)
        jx_spec_set(builder.spec, "env", id, NULL);

    read_reuse(&builder, job);
    read_max_parallel(&builder, job);
    node->continue_on_error =
        jx_builder_switch(&builder, jx_builder_setting(&builder, "continue-on-error"), false);
    if (!builder.failed)
        finish_spec(&builder, job);
    if (!builder.failed && batch->secret_values)
        jx_batch_hide_secret_variables(&builder);
    if (builder.failed)
        g_clear_pointer(&builder.spec, jx_spec_free);
    return builder.spec;
}

JxSpec *jx_batch_rebuild_spec(JxBatch *batch, const JxNode *node, json_t *written, char **why)
{
    g_autoptr(JxProblems) problems = jx_problems_new();
    JxSpec *spec = jx_batch_build_spec(batch, (JxNode *)node, written, problems);
    if (!spec)
        *why = g_strchomp(jx_problems_format(problems, JX_PROBLEM_ERROR));
    return spec;
}
