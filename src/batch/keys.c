#include "batch/keys.h"

#include "batch/command.h"
#include "batch/secrets.h"
#include "spec/finish.h"
#include "spec/parse.h"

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
        "runtime-class", "name", "cidfile", "keep", "rm", NULL};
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

static void set_option(JxSpecBuilder *builder, const JxOption *option, const JxYaml *node)
{
    json_t *contexts = builder->scope.contexts;
    json_auto_t *own = builder->scope.contexts = jx_builder_contexts(builder, option->flag.name);
    g_autoptr(GArray) values = jx_builder_values(builder, option->flag.name, option->kind, node);
    builder->scope.contexts = contexts;
    for (guint i = 0; i < values->len; i++) {
        const JxKeyValue *value = &g_array_index(values, JxKeyValue, i);
        bool alone = option->flag.value_optional && value->source->kind == JX_YAML_BOOLEAN;
        GError *error = NULL;
        if (alone && !value->source->boolean)
            jx_builder_refuse(builder, node, option->flag.name, "cannot be false; leave it out");
        else if (!jx_spec_set(builder->spec, option->flag.name, alone ? "" : value->text, &error))
            jx_builder_fail(builder, value->source->at, error,
                            jx_template_is_dynamic(value->source));
        note_written(builder->written, option, alone ? "" : value->text);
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
    if (!error && !builder->spec->image && !builder->batch->lint)
        jx_fail(&error, JX_ERROR_INVALID, "no image is named; give %s--image IMAGE",
                job->line ? "" : "'image' here or in 'defaults', or ");
    if (!error && builder->spec->reuse && builder->spec->cluster.context)
        jx_fail(&error, JX_ERROR_INVALID,
                "--reuse has no meaning on a cluster, where each job has a pod of its own");
    if (error || !jx_spec_finish(builder->spec, &error))
        jx_builder_fail(builder, at, error, false);
}

JxSpec *jx_batch_build_spec(const JxBatch *batch, JxNode *node, json_t *written,
                            JxProblems *problems)
{
    const JxBatchJob *job = node->data;
    JxSpecBuilder builder = jx_builder_for_job(batch, node, problems);
    json_auto_t *contexts = builder.scope.contexts;
    if (!jx_batch_check_secrets_stay_hidden(&builder, batch->defaults) ||
        !jx_batch_check_secrets_stay_hidden(&builder, job->keys))
        return NULL;

    builder.spec = jx_spec_copy(batch->base);
    builder.written = written;
    if (jx_template_is_dynamic(batch->defaults)) {
        set_options(&builder, batch->defaults, KEYS_WITH_EXPRESSIONS);
        start_layer(&builder);
    }
    set_options(&builder, job->keys, ALL_KEYS);
    jx_batch_set_command(&builder);

    bool forced = batch->options->reuse && !jx_yaml_get(job->keys, "reuse");
    builder.spec->reuse =
        forced || jx_builder_switch(&builder, jx_builder_setting(&builder, "reuse"), false);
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

JxSpec *jx_batch_rebuild_spec(const JxBatch *batch, const JxNode *node, json_t *written, char **why)
{
    g_autoptr(JxProblems) problems = jx_problems_new();
    JxSpec *spec = jx_batch_build_spec(batch, (JxNode *)node, written, problems);
    if (!spec)
        *why = g_strchomp(jx_problems_format(problems, JX_PROBLEM_ERROR));
    return spec;
}
