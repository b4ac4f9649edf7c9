#include "batch/builder.h"

#include "batch/outputs.h"
#include "spec/variables.h"

#include <string.h>

static void clear_value(void *value)
{
    g_free(((JxKeyValue *)value)->text);
}

void jx_builder_fail(JxSpecBuilder *builder, JxPosition at, GError *error, bool name_leg)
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

void jx_builder_refuse(JxSpecBuilder *builder, const JxYaml *source, const char *key,
                       const char *what)
{
    GError *error = g_error_new(JX_ERROR, JX_ERROR_INVALID, "'%s' %s", key, what);
    jx_builder_fail(builder, source->at, error, jx_template_is_dynamic(source));
}

/* Values */

/* A scalar with no expression stays as it was written: 3.10 is not 3.1. */
static json_t *evaluate(JxSpecBuilder *builder, const JxYaml *node)
{
    if (!jx_template_is_dynamic(node) && node->kind != JX_YAML_LIST && node->kind != JX_YAML_MAP)
        return node->kind == JX_YAML_NULL ? json_null() : json_string(node->text);
    if (builder->is_unknowable && jx_template_is_dynamic(node))
        return NULL;
    GError *error = NULL;
    json_t *value = jx_template_expand(node, &builder->scope, &error);
    /* A function such as fromJSON() fails on a placeholder, and may not on the real output. */
    if (!value && builder->has_placeholders &&
        g_hash_table_contains(builder->batch->output_readers, node)) {
        g_error_free(error);
        return json_string(node->text);
    }
    if (!value) {
        jx_problems_take(builder->problems, error);
        builder->failed = true;
    }
    return value;
}

/* With a name it adds NAME=VALUE, or for a null the bare NAME, which passes ours on. */
static void add_value(JxSpecBuilder *builder, GArray *values, const char *key, const char *name,
                      const json_t *value, const JxYaml *source, bool is_part)
{
    /* A list that an expression gives is pasted, if it is one entry among the key's others. */
    if ((json_is_array(value) || json_is_object(value)) && !(is_part && source->text)) {
        jx_builder_refuse(builder, source, key, "cannot take a list or a mapping here");
        return;
    }
    g_autofree char *text = jx_expr_paste(value, &builder->scope);
    bool bare = source->kind == JX_YAML_NULL;
    JxKeyValue entry = {.source = source};
    if (name)
        entry.text = bare ? g_strdup(name) : g_strconcat(name, "=", text, NULL);
    else if (!json_is_null(value))
        entry.text = g_steal_pointer(&text);
    if (entry.text)
        g_array_append_val(values, entry);
}

/* One expression may give a whole list or mapping. */
static void add_item(JxSpecBuilder *builder, GArray *values, const char *key, JxOptionKind kind,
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

GArray *jx_builder_values(JxSpecBuilder *builder, const char *key, JxOptionKind kind,
                          const JxYaml *node)
{
    GArray *values = g_array_new(FALSE, FALSE, sizeof(JxKeyValue));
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
        jx_builder_refuse(builder, node, key, "has no value");
    } else {
        add_item(builder, values, key, kind, node);
    }
    return values;
}

const JxYaml *jx_builder_setting(const JxSpecBuilder *builder, const char *key)
{
    const JxYaml *own = jx_yaml_get(((JxBatchJob *)builder->node->data)->keys, key);
    return own ? own : jx_yaml_get(builder->batch->defaults, key);
}

bool jx_builder_switch(JxSpecBuilder *builder, const JxYaml *node, bool otherwise)
{
    GError *error = NULL;
    if (!(builder->is_unknowable && jx_template_is_dynamic(node)) &&
        !jx_template_boolean(node, &builder->scope, &otherwise, &error)) {
        jx_problems_take(builder->problems, error);
        builder->failed = true;
    }
    return otherwise;
}

char *jx_builder_text(JxSpecBuilder *builder, const char *key, const JxYaml *node)
{
    g_autoptr(GArray) values = jx_builder_values(builder, key, JX_OPTION_SINGLE, node);
    return values->len ? g_steal_pointer(&g_array_index(values, JxKeyValue, 0).text) : NULL;
}

/* Contexts */

json_t *jx_builder_contexts(const JxSpecBuilder *builder, const char *key)
{
    if (!builder->scope.contexts || !g_str_equal(key, "env"))
        return json_incref(builder->scope.contexts);
    json_t *own = json_copy(builder->scope.contexts);
    json_object_set(own, "env", builder->batch->environment);
    return own;
}

static void put_variable(json_t *variables, const char *text)
{
    g_autofree char *name = jx_variable_resolve(text, NULL);
    char *equals = name ? strchr(name, '=') : NULL;
    if (equals) {
        *equals = '\0';
        json_object_set_new(variables, name, jx_json_text(equals + 1));
    }
}

static void put_variables(JxSpecBuilder *builder, json_t *variables, const JxYaml *env)
{
    if (!env)
        return;
    g_autoptr(GArray) values = jx_builder_values(builder, "env", JX_OPTION_MAP, env);
    for (guint i = 0; i < values->len; i++)
        put_variable(variables, g_array_index(values, JxKeyValue, i).text);
}

/* The env context is our environment, under what each level sets for the job. */
static json_t *job_environment(JxSpecBuilder *builder, const JxBatchJob *job)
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

JxSpecBuilder jx_builder_for_job(JxBatch *batch, const JxNode *node, json_t *written,
                                 JxProblems *problems)
{
    const JxBatchJob *job = node->data;
    bool reads_env = job->reads_env || batch->defaults_read_env;
    JxSpecBuilder builder = {
        .batch = batch,
        .problems = problems,
        .scope = jx_batch_scope(job->line ? NULL : jx_batch_contexts(batch, node)),
        .node = node,
        .is_unknowable = batch->lint && (reads_env || job->unknown_matrix),
        /* A definition must be the same in a dry run as in the real one. */
        .has_placeholders = job->reads_outputs && !batch->runner && !written,
        .written = written,
    };
    if (builder.has_placeholders)
        json_object_set_new(builder.scope.contexts, "needs",
                            jx_batch_needs_with_placeholders(node));
    if (reads_env)
        json_object_set_new(builder.scope.contexts, "env", job_environment(&builder, job));
    return builder;
}
