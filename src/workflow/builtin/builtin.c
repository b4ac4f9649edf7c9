/* Finds a built-in action, checks its inputs, and runs it on a worker. */
#include "expr/expr.h"
#include "workflow/builtin/invocation.h"

static const JxBuiltin *const table[] = {
    &jx_builtin_checkout, &jx_builtin_upload,        &jx_builtin_download,
    &jx_builtin_cache,    &jx_builtin_cache_restore, &jx_builtin_cache_save,
};

const JxBuiltin *jx_builtin_find(const JxRunFolders *folders, const JxUses *uses)
{
    if (uses->kind != JX_USES_REMOTE || jx_run_folders_override(folders, uses->repository))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        if (g_ascii_strcasecmp(uses->repository, table[i]->repository) == 0 &&
            g_str_equal(uses->path, table[i]->path))
            return table[i];
    }
    return NULL;
}

bool jx_builtin_has_post(const JxBuiltin *builtin)
{
    return builtin->post != NULL;
}

void jx_builtin_prepare(const JxBuiltin *builtin, JxRunFolders *folders, const JxYaml *with)
{
    if (builtin->prepare)
        builtin->prepare(folders, with);
}

void jx_builtin_list_inputs(const JxBuiltin *builtin, GPtrArray *names)
{
    for (const JxInput *input = builtin->inputs; input->name; input++)
        g_ptr_array_add(names, (char *)input->name);
}

const char *jx_input(const JxInvocation *invocation, const char *name)
{
    return jx_json_string(invocation->inputs, name);
}

bool jx_input_is(const JxInvocation *invocation, const char *name, const char *word)
{
    return g_ascii_strcasecmp(jx_input(invocation, name), word) == 0;
}

char **jx_input_lines(const JxInvocation *invocation, const char *name)
{
    g_auto(GStrv) all = g_strsplit(jx_input(invocation, name), "\n", -1);
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    for (char **line = all; *line; line++) {
        if (*g_strstrip(*line))
            g_strv_builder_add(lines, *line);
    }
    return g_strv_builder_end(lines);
}

const char *jx_github(const JxInvocation *invocation, const char *key)
{
    const char *value = jx_json_string(invocation->github, key);
    return value ? value : "";
}

void jx_set_output(const JxInvocation *invocation, const char *name, const char *value)
{
    json_object_set_new(invocation->outputs, name, jx_json_text(value));
}

static bool is_among(const char *value, const char *words)
{
    g_autofree char *lower = g_ascii_strdown(value, -1);
    g_auto(GStrv) list = g_strsplit(words, "|", -1);
    return g_strv_contains((const char *const *)list, lower);
}

static bool read_input(const JxInvocation *invocation, const JxInput *input, const json_t *with,
                       GError **error)
{
    g_autofree char *given = g_strstrip(jx_expr_to_string(jx_expr_member(with, input->name)));
    const char *default_value = input->default_value ? input->default_value : "",
               *value = *given ? given : default_value;
    jx_json_set(invocation->inputs, input->name, json_string(value));
    if (input->use == JX_INPUT_REQUIRED && !*value)
        return jx_fail(error, JX_ERROR_INVALID, "the input '%s' is required", input->name);
    if (g_ascii_strcasecmp(value, default_value) == 0)
        return true;
    if (input->words && !is_among(value, input->words))
        return jx_fail(error, JX_ERROR_INVALID, "the input '%s' must be %s, not '%s'", input->name,
                       input->words, value);
    if (input->use == JX_INPUT_REFUSED)
        return jx_fail(error, JX_ERROR_INVALID,
                       "the built-in action does not support the input '%s'", input->name);
    if (input->use == JX_INPUT_NO_EFFECT && !invocation->post)
        jx_worker_log("The input '%s' has no effect here", input->name);
    return true;
}

typedef struct {
    const JxBuiltin *builtin;
    json_t *with;
    JxInvocation invocation;
    JxBuiltinEvents events;
    void *data;
} Stage;

static bool run_stage(void *data, GError **error)
{
    Stage *stage = data;
    JxInvocation *invocation = &stage->invocation;
    /* Freeing `reader` removes the files that it has copied, which would block the loop. */
    g_autoptr(JxFileReader) reader = invocation->reader;
    bool done = true;
    for (const JxInput *input = stage->builtin->inputs; done && input->name; input++)
        done = read_input(invocation, input, stage->with, error);
    done = done && jx_file_reader_open(reader, error) &&
           (invocation->post ? stage->builtin->post : stage->builtin->main)(invocation, error);
    invocation->reader = NULL;
    return done;
}

static void on_log(const char *line, void *data)
{
    const Stage *stage = data;
    stage->events.log(line, stage->data);
}

static void on_done(const GError *error, void *data)
{
    const Stage *stage = data;
    stage->events.done(stage->invocation.outputs, stage->invocation.state, error, stage->data);
}

static void stage_free(void *data)
{
    Stage *stage = data;
    JxInvocation *invocation = &stage->invocation;
    g_clear_pointer(&invocation->reader, jx_file_reader_free);
    jx_run_folders_unref(invocation->folders);
    json_t *values[] = {stage->with, invocation->github, invocation->inputs, invocation->outputs,
                        invocation->state};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        json_decref(values[i]);
    g_free(stage);
}

void jx_builtin_start(JxWorker **slot, JxRunFolders *folders, const JxBuiltin *builtin,
                      const JxBuiltinCall *call, const JxBuiltinEvents *events, void *data)
{
    static const JxWorkerType type = {run_stage, on_log, on_done, stage_free};
    Stage *stage = g_new(Stage, 1);
    *stage = (Stage){
        .builtin = builtin,
        .with = json_deep_copy(call->inputs),
        .invocation =
            {
                .folders = jx_run_folders_ref(folders),
                .reader = jx_file_reader_new(call->files, call->workspace, call->home),
                .post = call->post,
                .github = json_deep_copy(call->github),
                .inputs = json_object(),
                .outputs = json_object(),
                .state = json_deep_copy(call->state),
            },
        .events = *events,
        .data = data,
    };
    jx_worker_start(slot, &type, stage);
}
