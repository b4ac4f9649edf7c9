#include "batch/command.h"

#include "batch/secrets.h"
#include "spec/parse.h"

#include <string.h>

enum {
    /* The kernel's limit on one argument of a program. */
    MAX_WORD_BYTES = 128 * 1024 - 1
};

static bool check_length(const char *word, GError **error)
{
    return strlen(word) <= MAX_WORD_BYTES ||
           jx_fail(error, JX_ERROR_INVALID,
                   "a script or an argument can be 128 KiB at most; put it in a file");
}

static void set_command(JxSpecBuilder *builder, const char *const *words, JxPosition at)
{
    GError *error = NULL;
    for (const char *const *word = words; *word && !error; word++)
        check_length(*word, &error);
    if (error || !jx_spec_set_command(builder->spec, words, &error))
        jx_builder_fail(builder, at, error, false);
}

static bool read_shell(JxSpecBuilder *builder, JxBatchShell *shell)
{
    const JxYaml *source = jx_builder_setting(builder, "shell");
    const JxYaml *by_default = jx_yaml_get(builder->batch->defaults, "shell");
    g_autofree char *text = source ? jx_builder_text(builder, "shell", source) : NULL;
    if (!text && by_default && source != by_default && !builder->is_unknowable)
        text = jx_builder_text(builder, "shell", source = by_default);
    if (text && !*text) {
        jx_builder_refuse(builder, source, "shell", "is empty");
        return false;
    }
    JxBatch *batch = builder->batch;
    if (!text && builder->spec->on_host && !batch->lint) {
        batch->host_shell = batch->host_shell ? batch->host_shell : jx_batch_host_shell();
        *shell = (JxBatchShell){g_strdupv(batch->host_shell), JX_SCRIPT_FOR_SH};
        return true;
    }
    GError *error = NULL;
    if (!jx_batch_shell_parse(text, shell, &error)) {
        jx_builder_fail(builder, source->at, error, jx_template_is_dynamic(source));
        return false;
    }
    if (text && builder->written)
        json_object_set_new(builder->written, "shell", jx_json_text(text));
    return true;
}

/* `run` is NULL for a line of stdin. */
static void set_script(JxSpecBuilder *builder, const char *script, const JxYaml *run, JxPosition at)
{
    g_auto(JxBatchShell) shell = {0};
    GError *error = NULL;
    if (!read_shell(builder, &shell))
        return;
    if (!check_length(script, &error)) {
        jx_builder_fail(builder, at, error, false);
        return;
    }
    g_autoptr(GPtrArray) hidden = jx_batch_secrets_in_script(builder, &shell, run, script);
    g_autoptr(GPtrArray) variables = g_ptr_array_new_with_free_func(g_free);
    /* On the host a shell takes longer to start than all the rest of a job. It is still needed in
     * another folder, to set PWD. */
    bool may_skip_shell = builder->batch->runner && builder->spec->on_host && !hidden->len &&
                          !jx_builder_setting(builder, "shell") &&
                          !jx_spec_given(builder->spec, "workdir");
    g_auto(GStrv) words = may_skip_shell ? jx_batch_plain_command(script) : NULL;
    if (!words)
        words = jx_batch_shell_command(&shell, script, hidden, variables);
    for (guint i = 0; i < variables->len && !error; i++)
        jx_spec_set(builder->spec, "secret", variables->pdata[i], &error);
    if (error)
        jx_builder_fail(builder, at, error, false);
    /* The image's ENTRYPOINT would take the script for its arguments; one of the user's wraps it.
     */
    JxBatchJob *job = builder->node->data;
    job->skips_entrypoint = !builder->spec->on_host && !jx_spec_given(builder->spec, "entrypoint");
    if (job->skips_entrypoint)
        jx_spec_set(builder->spec, "entrypoint", "", NULL);
    set_command(builder, (const char *const *)words, at);
    if (builder->written)
        json_object_set_new(builder->written, "run", jx_json_text(script));
}

static void read_run(JxSpecBuilder *builder, const JxYaml *run)
{
    g_autofree char *script = jx_builder_text(builder, "run", run);
    if ((script && *script) || builder->is_unknowable)
        set_script(builder, script ? script : "", run, run->at);
    else if (!builder->failed)
        jx_builder_refuse(builder, run, "run", "is empty");
}

static void read_command(JxSpecBuilder *builder, const JxYaml *command)
{
    g_autoptr(GArray) values = jx_builder_values(builder, "command", JX_OPTION_LIST, command);
    g_auto(GStrv) words = NULL;
    GError *error = NULL;
    if (values->len == 1 && command->kind != JX_YAML_LIST) {
        words = jx_batch_split_words(g_array_index(values, JxKeyValue, 0).text, &error);
        if (!words) {
            g_prefix_error(&error, "'command' cannot be split into words: ");
            jx_builder_fail(builder, command->at, error, true);
            return;
        }
    } else {
        words = g_new0(char *, values->len + 1);
        for (guint i = 0; i < values->len; i++)
            words[i] = g_steal_pointer(&g_array_index(values, JxKeyValue, i).text);
    }
    if (*words)
        set_command(builder, (const char *const *)words, command->at);
    else if (!builder->is_unknowable && !builder->failed)
        jx_builder_refuse(builder, command, "command", "is empty");
    if (builder->written)
        json_object_set_new(builder->written, "command",
                            jx_json_from_strv((const char *const *)words));
}

void jx_batch_set_command(JxSpecBuilder *builder)
{
    const JxBatchJob *job = builder->node->data;
    const JxYaml *keys = job->keys;
    if (!jx_yaml_get(keys, "run") && !jx_yaml_get(keys, "command"))
        keys = builder->batch->defaults;
    if (job->line)
        set_script(builder, job->line, NULL, job->at);
    else if (jx_yaml_get(keys, "run"))
        read_run(builder, jx_yaml_get(keys, "run"));
    else if (jx_yaml_get(keys, "command"))
        read_command(builder, jx_yaml_get(keys, "command"));
    else if (builder->spec->on_host)
        jx_builder_fail(builder, job->at,
                        g_error_new_literal(JX_ERROR, JX_ERROR_INVALID,
                                            "a job on the host needs 'run' or 'command'"),
                        false);
    if (jx_yaml_get(job->keys, "shell") && !jx_yaml_get(keys, "run"))
        jx_builder_refuse(builder, jx_yaml_get(job->keys, "shell"), "shell",
                          "has nothing to do: the job has no 'run'");
}
