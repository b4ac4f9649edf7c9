/* Finds a built-in action, checks its inputs, and runs it in a child. */
#include "expr/expr.h"
#include "workflow/builtin/invocation.h"

static const JxBuiltin *const table[] = {
    &jx_builtin_checkout, &jx_builtin_upload,        &jx_builtin_download,
    &jx_builtin_cache,    &jx_builtin_cache_restore, &jx_builtin_cache_save,
};

const JxBuiltin *jx_builtin_find(const JxBuiltins *builtins, const JxUses *uses)
{
    if (uses->kind != JX_USES_REMOTE || jx_builtins_stand_in(builtins, uses->repository))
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
    const char *value = jx_json_string(invocation->call->github, key);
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

static bool read_input(const JxInvocation *invocation, const JxInput *input, GError **error)
{
    const JxBuiltinCall *call = invocation->call;
    g_autofree char *given =
        g_strstrip(jx_expr_to_string(jx_expr_member(call->inputs, input->name)));
    const char *preset = input->preset ? input->preset : "", *value = *given ? given : preset;
    jx_json_set(invocation->inputs, input->name, json_string(value));
    if (input->use == JX_INPUT_REQUIRED && !*value)
        return jx_fail(error, JX_ERROR_INVALID, "the input '%s' is required", input->name);
    if (g_ascii_strcasecmp(value, preset) == 0)
        return true;
    if (input->words && !is_among(value, input->words))
        return jx_fail(error, JX_ERROR_INVALID, "the input '%s' must be %s, not '%s'", input->name,
                       input->words, value);
    if (input->use == JX_INPUT_REFUSED)
        return jx_fail(error, JX_ERROR_INVALID,
                       "the built-in action does not support the input '%s'", input->name);
    if (input->use == JX_INPUT_IDLE && !call->post)
        jx_work_log(invocation->work, "The input '%s' has no effect here", input->name);
    return true;
}

static bool read_inputs(const JxInvocation *invocation, const JxInput *inputs, GError **error)
{
    for (const JxInput *input = inputs; input->name; input++) {
        if (!read_input(invocation, input, error))
            return false;
    }
    return true;
}

typedef struct {
    const JxBuiltins *builtins;
    const JxBuiltin *builtin;
    const JxBuiltinCall *call;
} Request;

static bool run_stage(JxWork *work, void *data, GError **error)
{
    const Request *request = data;
    const JxBuiltin *builtin = request->builtin;
    g_autoptr(JxDisk) disk = jx_disk_new(&request->call->view);
    json_auto_t *inputs = json_object();
    const JxInvocation invocation = {
        .builtins = request->builtins,
        .call = request->call,
        .work = work,
        .disk = disk,
        .inputs = inputs,
        .outputs = jx_json_ensure_object(work->result, "outputs"),
        .state = jx_json_ensure_object(work->result, "state"),
    };
    return read_inputs(&invocation, builtin->inputs, error) &&
           (request->call->post ? builtin->post : builtin->main)(&invocation, error);
}

typedef struct {
    JxBuiltinEvents events;
    void *data;
} Caller;

static void on_log(const char *line, void *data)
{
    const Caller *caller = data;
    caller->events.log(line, caller->data);
}

static void on_done(const json_t *result, const GError *error, void *data)
{
    const Caller *caller = data;
    json_auto_t *all = json_deep_copy(result);
    caller->events.done(jx_json_ensure_object(all, "outputs"), jx_json_ensure_object(all, "state"),
                        error, caller->data);
}

void jx_builtin_start(JxChild **slot, JxBuiltins *builtins, const JxBuiltin *builtin,
                      const JxBuiltinCall *call, const JxBuiltinEvents *events, void *data)
{
    jx_child_start(slot, run_stage, &(Request){builtins, builtin, call},
                   &(JxChildEvents){on_log, on_done, g_free},
                   g_memdup2(&(Caller){*events, data}, sizeof(Caller)));
}
