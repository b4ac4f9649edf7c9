#include "batch/keys.h"

#include "batch/secrets.h"
#include "batch/shell.h"
#include "spec/finish.h"
#include "spec/options.h"
#include "spec/parse.h"
#include "spec/secrets.h"
#include "spec/variables.h"

#include <string.h>

enum {
    /* The kernel's limit on one argument of a program. */
    MAX_WORD_BYTES = 128 * 1024 - 1
};

typedef struct {
    const JxBatch *batch;
    JxProblems *problems;
    JxSpec *spec;
    json_t *written; /* see note_written(), or NULL */
    JxExprScope scope;
    const JxNode *node; /* NULL for the base */
    bool is_unknowable; /* `jobexec check` cannot know what the expressions give */
    bool failed;
} Builder;

typedef struct {
    char *text;
    const JxYaml *source;
} Value;

static void clear_value(void *value)
{
    g_free(((Value *)value)->text);
}

/* Takes over the error, which does not say where it is. */
static void fail_at(Builder *builder, JxPosition at, GError *error, bool name_leg)
{
    /* In a file, an option has no dashes. */
    bool dashes = builder->batch->from_file && g_str_has_prefix(error->message, "--");
    const char *message = error->message + (dashes ? 2 : 0);
    if (name_leg && builder->node && builder->node->matrix)
        jx_problems_add(builder->problems, JX_PROBLEM_ERROR, at, "%s (for %s)", message,
                        builder->node->name);
    else
        jx_problems_add(builder->problems, JX_PROBLEM_ERROR, at, "%s", message);
    builder->failed = true;
    g_error_free(error);
}

static void refuse(Builder *builder, const JxYaml *source, const char *key, const char *what)
{
    GError *error = g_error_new(JX_ERROR, JX_ERROR_INVALID, "'%s' %s", key, what);
    fail_at(builder, source->at, error, jx_template_is_dynamic(source));
}

/* Values */

/* A scalar with no expression stays as it was written: 3.10 is not 3.1. */
static json_t *evaluate(Builder *builder, const JxYaml *node)
{
    if (!jx_template_is_dynamic(node) && node->kind != JX_YAML_LIST && node->kind != JX_YAML_MAP)
        return node->kind == JX_YAML_NULL ? json_null() : json_string(node->text);
    if (builder->is_unknowable && jx_template_is_dynamic(node))
        return NULL;
    GError *error = NULL;
    json_t *value = jx_template_expand(node, &builder->scope, &error);
    if (!value) {
        jx_problems_take(builder->problems, error);
        builder->failed = true;
    }
    return value;
}

/* With a name it adds NAME=VALUE, or for a null the bare NAME, which passes ours on. */
static void add_value(Builder *builder, GArray *values, const char *key, const char *name,
                      const json_t *value, const JxYaml *source, bool is_part)
{
    /* A list that an expression gives is pasted, if it is one entry among the key's others. */
    if ((json_is_array(value) || json_is_object(value)) && !(is_part && source->text)) {
        refuse(builder, source, key, "cannot take a list or a mapping here");
        return;
    }
    g_autofree char *text = jx_expr_paste(value, &builder->scope);
    bool bare = source->kind == JX_YAML_NULL;
    Value entry = {.source = source};
    if (name)
        entry.text = bare ? g_strdup(name) : g_strconcat(name, "=", text, NULL);
    else if (!json_is_null(value))
        entry.text = g_steal_pointer(&text);
    if (entry.text)
        g_array_append_val(values, entry);
}

/* One expression may give a whole list or mapping. */
static void add_item(Builder *builder, GArray *values, const char *key, JxOptionKind kind,
                     const JxYaml *item)
{
    json_auto_t *value = evaluate(builder, item);
    const char *name;
    size_t index;
    json_t *part;
    if (json_is_array(value) && (kind == JX_OPTION_LIST || kind == JX_OPTION_MAP)) {
        json_array_foreach(value, index, part)
            add_value(builder, values, key, NULL, part, item, true);
    } else if (json_is_object(value) && kind == JX_OPTION_MAP) {
        json_object_foreach(value, name, part)
            add_value(builder, values, key, name, part, item, true);
    } else if (value) {
        add_value(builder, values, key, NULL, value, item, false);
    }
}

/* What a key's value would be on the command line, once for each time that it would be given. */
static GArray *values_of(Builder *builder, const char *key, JxOptionKind kind, const JxYaml *node)
{
    GArray *values = g_array_new(FALSE, FALSE, sizeof(Value));
    g_array_set_clear_func(values, clear_value);
    if (node->kind == JX_YAML_MAP && kind == JX_OPTION_MAP) {
        for (size_t i = 0; i < node->count; i++) {
            json_auto_t *name = evaluate(builder, node->keys[i]);
            json_auto_t *value = evaluate(builder, node->items[i]);
            g_autofree char *text = jx_expr_to_string(name);
            if (name && value)
                add_value(builder, values, key, text, value, node->items[i], true);
        }
    } else if (node->kind == JX_YAML_LIST && (kind == JX_OPTION_LIST || kind == JX_OPTION_MAP)) {
        for (size_t i = 0; i < node->count; i++)
            add_item(builder, values, key, kind, node->items[i]);
    } else if (node->kind == JX_YAML_NULL) {
        refuse(builder, node, key, "has no value");
    } else {
        add_item(builder, values, key, kind, node);
    }
    return values;
}

/* Options */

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

/* `env` itself reads our environment alone, or PATH=${{ env.PATH }}:/x would grow twice. */
static json_t *contexts_for(const Builder *builder, const char *key)
{
    if (!builder->scope.contexts || !g_str_equal(key, "env"))
        return json_incref(builder->scope.contexts);
    json_t *own = json_copy(builder->scope.contexts);
    json_object_set(own, "env", builder->batch->environment);
    return own;
}

static void set_option(Builder *builder, const JxOption *option, const JxYaml *node)
{
    json_t *contexts = builder->scope.contexts;
    json_auto_t *own = builder->scope.contexts = contexts_for(builder, option->flag.name);
    g_autoptr(GArray) values = values_of(builder, option->flag.name, option->kind, node);
    builder->scope.contexts = contexts;
    for (guint i = 0; i < values->len; i++) {
        const Value *value = &g_array_index(values, Value, i);
        bool alone = option->flag.value_optional && value->source->kind == JX_YAML_BOOLEAN;
        GError *error = NULL;
        if (alone && !value->source->boolean)
            refuse(builder, node, option->flag.name, "cannot be false; leave it out");
        else if (!jx_spec_set(builder->spec, option->flag.name, alone ? "" : value->text, &error))
            fail_at(builder, value->source->at, error, jx_template_is_dynamic(value->source));
        note_written(builder->written, option, alone ? "" : value->text);
    }
}

/* A default with an expression is set for each job, and so after the command line's options. */
static void restore_command_line(Builder *builder, const JxOption *option)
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

static void set_options(Builder *builder, const JxYaml *keys, Choice choice)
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

static void start_layer(Builder *builder)
{
    JxSpec *below = builder->spec;
    builder->spec = jx_spec_copy(below);
    jx_spec_free(below);
}

void jx_batch_build_base(JxBatch *batch, JxProblems *problems)
{
    Builder builder = {.batch = batch,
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

/* Pasted secrets */

static JxPosition find_secrets(const Builder *builder, const char *key, const JxYaml *node,
                               GPtrArray *texts)
{
    json_auto_t *contexts = contexts_for(builder, key);
    JxExprScope scope = jx_batch_scope(contexts);
    return jx_batch_find_pasted_secrets(builder->batch, node, &scope, texts);
}

G_GNUC_PRINTF(3, 4)
static void refuse_secret(Builder *builder, JxPosition at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    GError *error = g_error_new_valist(JX_ERROR, JX_ERROR_INVALID, format, arguments);
    va_end(arguments);
    g_prefix_error(&error, "this gives a secret, ");
    fail_at(builder, at, error, false);
}

/* This comes before any option is set, whose own error could quote the value. */
static bool check_secrets_stay_hidden(Builder *builder, const JxYaml *keys)
{
    static const char *const safe[] = {"run", "env", "secret", "matrix", "needs", "if", NULL};
    bool hidden = true;
    for (size_t i = 0; builder->batch->sought && keys && i < keys->count; i++) {
        const char *key = keys->keys[i]->text;
        if (g_strv_contains(safe, key))
            continue;
        JxPosition at = find_secrets(builder, key, keys->items[i], NULL);
        hidden &= !at.line;
        if (at.line)
            refuse_secret(builder, at,
                          "which '%s' cannot keep hidden; only 'run', 'env' and 'secret' can, so "
                          "let the job read it from a variable",
                          key);
    }
    return hidden;
}

/* Secrets travel through the supervisor. `pasted` is where an expression gives one, if any does. */
static bool can_hide_secrets(Builder *builder, JxPosition pasted)
{
    const char *obstacle = jx_spec_plain_option(builder->spec);
    if (obstacle && pasted.line)
        refuse_secret(builder, pasted, "which the engine would see because of %s; leave that out",
                      obstacle);
    return !obstacle && !builder->written;
}

static void hide_variables(Builder *builder, const JxBatchJob *job)
{
    JxPosition pasted = find_secrets(builder, "env", jx_yaml_get(job->keys, "env"), NULL);
    if (!pasted.line)
        pasted = find_secrets(builder, "env", jx_yaml_get(builder->batch->defaults, "env"), NULL);
    if (can_hide_secrets(builder, pasted) &&
        !jx_batch_hide_variables(builder->batch, builder->spec) && pasted.line)
        refuse_secret(builder, pasted, "which cannot be a variable's name; write NAME: VALUE");
}

/* What must be kept out of the command line: the secrets that `run` pastes, and those of the job's
 * own that stand in the script. `run` is NULL for a line of stdin. */
static GPtrArray *secrets_in_script(Builder *builder, const JxBatchShell *shell, const JxYaml *run,
                                    const char *script)
{
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    if (!builder->batch->sought)
        return texts;
    JxPosition pasted = find_secrets(builder, "run", run, texts);
    if (pasted.line && shell->way == JX_SCRIPT_AS_ARGUMENT)
        refuse_secret(
            builder, pasted,
            "which this shell would show in `ps`; give it the script as a file, with {0}");
    for (guint i = 0; i < builder->spec->secrets->len; i++) {
        const char *value = strchr(builder->spec->secrets->pdata[i], '=') + 1;
        if (strstr(script, value) && jx_batch_holds_secret(builder->batch, value))
            g_ptr_array_add(texts, g_strdup(value));
    }
    if (!can_hide_secrets(builder, pasted) || shell->way == JX_SCRIPT_AS_ARGUMENT)
        g_ptr_array_set_size(texts, 0);
    return texts;
}

/* A batch's own keys */

/* The job's value for a key, or else the default. */
static const JxYaml *setting(const Builder *builder, const char *key)
{
    const JxYaml *own = jx_yaml_get(((JxBatchJob *)builder->node->data)->keys, key);
    return own ? own : jx_yaml_get(builder->batch->defaults, key);
}

static bool read_switch(Builder *builder, const JxYaml *node, bool otherwise)
{
    GError *error = NULL;
    if (!(builder->is_unknowable && jx_template_is_dynamic(node)) &&
        !jx_template_boolean(node, &builder->scope, &otherwise, &error)) {
        jx_problems_take(builder->problems, error);
        builder->failed = true;
    }
    return otherwise;
}

static bool check_length(const char *word, GError **error)
{
    return strlen(word) <= MAX_WORD_BYTES ||
           jx_fail(error, JX_ERROR_INVALID,
                   "a script or an argument can be 128 KiB at most; put it in a file");
}

static void set_command(Builder *builder, const char *const *words, JxPosition at)
{
    GError *error = NULL;
    for (const char *const *word = words; *word && !error; word++)
        check_length(*word, &error);
    if (error || !jx_spec_set_command(builder->spec, words, &error))
        fail_at(builder, at, error, false);
}

/* The text of a key that takes one; NULL if an expression gives null, or after a problem. */
static char *read_text(Builder *builder, const char *key, const JxYaml *node)
{
    g_autoptr(GArray) values = values_of(builder, key, JX_OPTION_SINGLE, node);
    return values->len ? g_steal_pointer(&g_array_index(values, Value, 0).text) : NULL;
}

static bool read_shell(Builder *builder, JxBatchShell *shell)
{
    const JxYaml *source = setting(builder, "shell");
    const JxYaml *by_default = jx_yaml_get(builder->batch->defaults, "shell");
    g_autofree char *text = source ? read_text(builder, "shell", source) : NULL;
    if (!text && by_default && source != by_default && !builder->is_unknowable)
        text = read_text(builder, "shell", source = by_default);
    if (text && !*text) {
        refuse(builder, source, "shell", "is empty");
        return false;
    }
    GError *error = NULL;
    if (!jx_batch_shell_parse(text, shell, &error)) {
        fail_at(builder, source->at, error, jx_template_is_dynamic(source));
        return false;
    }
    if (text && builder->written)
        json_object_set_new(builder->written, "shell", jx_json_text(text));
    return true;
}

/* `run` is NULL for a line of stdin. */
static void set_script(Builder *builder, const char *script, const JxYaml *run, JxPosition at)
{
    g_auto(JxBatchShell) shell = {0};
    GError *error = NULL;
    if (!read_shell(builder, &shell))
        return;
    if (!check_length(script, &error)) {
        fail_at(builder, at, error, false);
        return;
    }
    g_autoptr(GPtrArray) hidden = secrets_in_script(builder, &shell, run, script);
    g_autoptr(GPtrArray) variables = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) words = jx_batch_shell_command(&shell, script, hidden, variables);
    for (guint i = 0; i < variables->len && !error; i++)
        jx_spec_set(builder->spec, "secret", variables->pdata[i], &error);
    if (error)
        fail_at(builder, at, error, false);
    /* The image's ENTRYPOINT would take the script for its arguments; one of the user's wraps it.
     */
    if (!jx_spec_given(builder->spec, "entrypoint"))
        jx_spec_set(builder->spec, "entrypoint", "", NULL);
    set_command(builder, (const char *const *)words, at);
    if (builder->written)
        json_object_set_new(builder->written, "run", jx_json_text(script));
}

static void read_run(Builder *builder, const JxYaml *run)
{
    g_autofree char *script = read_text(builder, "run", run);
    if ((script && *script) || builder->is_unknowable)
        set_script(builder, script ? script : "", run, run->at);
    else if (!builder->failed)
        refuse(builder, run, "run", "is empty");
}

static void read_command(Builder *builder, const JxYaml *command)
{
    g_autoptr(GArray) values = values_of(builder, "command", JX_OPTION_LIST, command);
    g_auto(GStrv) words = NULL;
    GError *error = NULL;
    if (values->len == 1 && command->kind != JX_YAML_LIST) {
        words = jx_batch_split_words(g_array_index(values, Value, 0).text, &error);
        if (!words) {
            g_prefix_error(&error, "'command' cannot be split into words: ");
            fail_at(builder, command->at, error, true);
            return;
        }
    } else {
        words = g_new0(char *, values->len + 1);
        for (guint i = 0; i < values->len; i++)
            words[i] = g_steal_pointer(&g_array_index(values, Value, i).text);
    }
    if (*words)
        set_command(builder, (const char *const *)words, command->at);
    else if (!builder->is_unknowable && !builder->failed)
        refuse(builder, command, "command", "is empty");
    if (builder->written)
        json_object_set_new(builder->written, "command",
                            jx_json_from_strv((const char *const *)words));
}

static void read_what_runs(Builder *builder, const JxBatchJob *job)
{
    const JxYaml *keys = job->keys;
    if (!jx_yaml_get(keys, "run") && !jx_yaml_get(keys, "command"))
        keys = builder->batch->defaults;
    if (job->line)
        set_script(builder, job->line, NULL, job->at);
    else if (jx_yaml_get(keys, "run"))
        read_run(builder, jx_yaml_get(keys, "run"));
    else if (jx_yaml_get(keys, "command"))
        read_command(builder, jx_yaml_get(keys, "command"));
    if (jx_yaml_get(job->keys, "shell") && !jx_yaml_get(keys, "run"))
        refuse(builder, jx_yaml_get(job->keys, "shell"), "shell",
               "has nothing to do: the job has no 'run'");
}

static void finish(Builder *builder, const JxBatchJob *job)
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
        const JxYaml *source = setting(builder, refused[i][0]);
        at = source ? source->at : at;
    }
    if (!error && !builder->spec->image && !builder->batch->lint)
        jx_fail(&error, JX_ERROR_INVALID, "no image is named; give %s--image IMAGE",
                job->line ? "" : "'image' here or in 'defaults', or ");
    if (!error && builder->spec->reuse && builder->spec->cluster.context)
        jx_fail(&error, JX_ERROR_INVALID,
                "--reuse has no meaning on a cluster, where each job has a pod of its own");
    if (error || !jx_spec_finish(builder->spec, &error))
        fail_at(builder, at, error, false);
}

/* Contexts */

static void put_variable(json_t *variables, const char *text)
{
    g_autofree char *name = jx_variable_resolve(text, NULL);
    char *equals = name ? strchr(name, '=') : NULL;
    if (equals) {
        *equals = '\0';
        json_object_set_new(variables, name, jx_json_text(equals + 1));
    }
}

static void put_variables(Builder *builder, json_t *variables, const JxYaml *env)
{
    if (!env)
        return;
    g_autoptr(GArray) values = values_of(builder, "env", JX_OPTION_MAP, env);
    for (guint i = 0; i < values->len; i++)
        put_variable(variables, g_array_index(values, Value, i).text);
}

/* The env context is our environment, under what each level sets for the job. */
static json_t *job_environment(Builder *builder, const JxBatchJob *job)
{
    json_t *variables = json_copy(builder->batch->environment);
    put_variables(builder, variables, jx_yaml_get(builder->batch->defaults, "env"));
    const GArray *given = builder->batch->options->job_options;
    for (guint i = 0; given && i < given->len; i++) {
        const JxGivenFlag *flag = &g_array_index(given, JxGivenFlag, i);
        if (g_str_equal(flag->flag->name, "env"))
            put_variable(variables, flag->value);
    }
    put_variables(builder, variables, jx_yaml_get(job->keys, "env"));
    return variables;
}

/* The caller owns its contexts. */
static Builder builder_for(const JxBatch *batch, const JxNode *node, JxProblems *problems)
{
    const JxBatchJob *job = node->data;
    bool reads_env = job->reads_env || batch->defaults_read_env;
    Builder builder = {
        .batch = batch,
        .problems = problems,
        .scope = jx_batch_scope(job->line ? NULL : jx_batch_contexts(batch, node)),
        .node = node,
        .is_unknowable = batch->lint && (reads_env || job->unknown_matrix),
    };
    if (reads_env)
        json_object_set_new(builder.scope.contexts, "env", job_environment(&builder, job));
    return builder;
}

static void note_secret(JxBatch *batch, const char *text)
{
    /* `jobexec check` reads no variable, so a stand-in shows where the secret would be pasted. */
    static const char stand_in[] = "the-value-of-a-secret";
    bool unknown = batch->lint && !strchr(text, '=');
    if (unknown)
        json_object_set_new(batch->environment, text, json_string(stand_in));
    g_autofree char *entry =
        unknown ? g_strconcat(text, "=", stand_in, NULL) : jx_secret_resolve(text, NULL);
    if (entry)
        jx_batch_note_secret(batch, entry);
}

static void note_secret_file(JxBatch *batch, const char *path)
{
    g_autoptr(GPtrArray) entries = batch->lint ? NULL : jx_secrets_read(path, NULL);
    for (guint i = 0; entries && i < entries->len; i++)
        jx_batch_note_secret(batch, entries->pdata[i]);
}

void jx_batch_read_secrets(JxBatch *batch, const JxNode *node)
{
    static const struct {
        const char *key;
        JxOptionKind kind;
        void (*note)(JxBatch *batch, const char *value);
    } options[] = {{"secret", JX_OPTION_MAP, note_secret},
                   {"secret-file", JX_OPTION_LIST, note_secret_file}};
    const JxYaml *levels[] = {batch->defaults, ((JxBatchJob *)node->data)->keys};
    for (size_t level = 0; level < G_N_ELEMENTS(levels); level++) {
        for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
            const JxYaml *source = jx_yaml_get(levels[level], options[i].key);
            bool as_in_first_leg =
                node->matrix && node->index > 0 && !jx_template_is_dynamic(source);
            if (!source || as_in_first_leg)
                continue;
            g_autoptr(JxProblems) ignored = jx_problems_new();
            Builder builder = builder_for(batch, node, ignored);
            g_autoptr(GArray) values = values_of(&builder, options[i].key, options[i].kind, source);
            for (guint j = 0; j < values->len; j++)
                options[i].note(batch, g_array_index(values, Value, j).text);
            json_decref(builder.scope.contexts);
        }
    }
}

JxSpec *jx_batch_build_spec(const JxBatch *batch, JxNode *node, json_t *written,
                            JxProblems *problems)
{
    const JxBatchJob *job = node->data;
    Builder builder = builder_for(batch, node, problems);
    json_auto_t *contexts = builder.scope.contexts;
    if (!check_secrets_stay_hidden(&builder, batch->defaults) ||
        !check_secrets_stay_hidden(&builder, job->keys))
        return NULL;

    builder.spec = jx_spec_copy(batch->base);
    builder.written = written;
    if (jx_template_is_dynamic(batch->defaults)) {
        set_options(&builder, batch->defaults, KEYS_WITH_EXPRESSIONS);
        start_layer(&builder);
    }
    set_options(&builder, job->keys, ALL_KEYS);
    read_what_runs(&builder, job);

    bool forced = batch->options->reuse && !jx_yaml_get(job->keys, "reuse");
    builder.spec->reuse = forced || read_switch(&builder, setting(&builder, "reuse"), false);
    node->continue_on_error = read_switch(&builder, setting(&builder, "continue-on-error"), false);
    if (!builder.failed)
        finish(&builder, job);
    if (!builder.failed && batch->sought)
        hide_variables(&builder, job);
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
