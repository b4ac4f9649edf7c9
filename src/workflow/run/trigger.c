#include "workflow/run/trigger.h"

#include "spec/secrets.h"
#include "workflow/run/event.h"
#include "workflow/run/expansion.h"
#include "workflow/run/filters.h"
#include "workflow/run/inputs.h"
#include "workflow/run/planned_job.h"

#include <string.h>

enum {
    MAX_PAYLOAD_BYTES = 25 << 20, /* as for GitHub's webhooks */
};

/* Sets NAME=VALUE. With `fold`, it replaces a name that differs only in case. */
static bool assign(json_t *values, const char *entry, bool fold, const char *flag, GError **error)
{
    const char *equals = strchr(entry, '=');
    if (!equals || equals == entry)
        return jx_fail(error, JX_ERROR_INVALID, "%s takes NAME=VALUE", flag);
    if (!g_utf8_validate(entry, -1, NULL))
        return jx_fail(error, JX_ERROR_INVALID, "%s takes only UTF-8 text", flag);
    g_autofree char *name =
        fold ? g_ascii_strup(entry, equals - entry) : g_strndup(entry, equals - entry);
    json_object_set_new(values, name, json_string(equals + 1));
    return true;
}

static bool assign_all(json_t *values, const char *const *entries, bool fold, const char *flag,
                       GError **error)
{
    for (; *entries; entries++)
        if (!assign(values, *entries, fold, flag, error))
            return false;
    return true;
}

static json_t *read_secrets(JxWorkflowRun *run, GError **error)
{
    json_auto_t *secrets = json_object();
    for (const char *const *path = run->request.secret_files; *path; path++) {
        g_autoptr(GPtrArray) entries = jx_secrets_read(*path, error);
        if (!entries)
            return NULL;
        for (guint i = 0; i < entries->len; i++)
            if (!assign(secrets, entries->pdata[i], true, "--secret-file", error))
                return NULL;
    }
    g_autoptr(GStrvBuilder) withheld = g_strv_builder_new();
    for (const char *const *given = run->request.secrets; *given; given++) {
        if (!strchr(*given, '='))
            g_strv_builder_add(withheld, *given);
        g_autofree char *entry = jx_secret_resolve(*given, error);
        if (!entry)
            g_prefix_error(error, "--secret: ");
        if (!entry || !assign(secrets, entry, true, "--secret", error))
            return NULL;
    }
    run->withheld = g_strv_builder_end(withheld);
    const char *name;
    json_t *value;
    json_object_foreach(secrets, name, value)
        if (!g_str_equal(name, JX_DEBUG_SWITCH))
            jx_masker_add(run->masker, json_string_value(value));
    return json_incref(secrets);
}

static json_t *read_payload(const char *path, GError **error)
{
    json_auto_t *payload = jx_json_load_file(path, MAX_PAYLOAD_BYTES, error);
    if (payload && !json_is_object(payload))
        jx_fail(error, JX_ERROR_INVALID, "%s: an event's payload must be a JSON object", path);
    return json_is_object(payload) ? json_incref(payload) : NULL;
}

/* Those of the payload, overridden by --input. */
static json_t *given_inputs(const JxWorkflowRun *run, GError **error)
{
    json_auto_t *given = json_object();
    if (!assign_all(given, run->request.inputs, false, "--input", error))
        return NULL;
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(run->given_payload, "inputs"), name, value)
        if (!jx_expr_member(given, name))
            json_object_set(given, name, value);
    return json_incref(given);
}

static json_t *resolve_inputs(JxWorkflowRun *run, const JxWorkflow *workflow, const char *event,
                              GError **error)
{
    if (!g_str_equal(event, "workflow_dispatch") && !g_str_equal(event, "workflow_call")) {
        if (!run->request.inputs[0])
            return json_object();
        jx_fail(error, JX_ERROR_INVALID,
                "--input: the event %s has no inputs; workflow_dispatch and workflow_call do",
                event);
        return NULL;
    }
    json_auto_t *given = given_inputs(run, error);
    g_auto(JxExprScope) scope = jx_frame_scope(run, NULL);
    json_t *inputs = given ? jx_inputs_resolve(workflow, event, given, &scope, error) : NULL;

    const char *name;
    json_t *value;
    json_object_foreach(inputs, name, value) {
        g_autofree char *text = jx_expr_to_string(value);
        json_object_set_new(jx_json_ensure_object(run->github, "event.inputs"), name,
                            jx_json_text(text));
    }
    return inputs;
}

static bool apply_filters(JxWorkflowRun *run, const JxWorkflow *workflow, const JxBase *base,
                          GError **error)
{
    const char *event = jx_json_string(run->github, "event_name");
    g_auto(GStrv) changes = jx_project_changes(run->project, base, jx_event_is_pull_request(event),
                                               run->request.out, error);
    if (!changes)
        return false;
    char *why = NULL;
    if (!jx_filters_pass(workflow, run->github, (const char *const *)changes, &why))
        run->filtered_out = g_strdup(why);
    g_ptr_array_add(run->notes, why);
    return true;
}

static bool make_github(JxWorkflowRun *run, const JxWorkflow *workflow, const char *event,
                        GError **error)
{
    const JxWorkflowRunRequest *request = &run->request;
    g_autoptr(JxBase) base = NULL;
    if (request->base && !(base = jx_project_base(run->project, request->base, error)))
        return false;
    if (request->event_file && !(run->given_payload = read_payload(request->event_file, error)))
        return false;
    json_auto_t *payload = run->given_payload
                               ? json_deep_copy(run->given_payload)
                               : jx_event_payload(workflow, event, run->project, base);
    run->github = jx_event_context(workflow, event, run->project, payload);
    jx_json_set(run->github, "run_id",
                json_sprintf("%" G_GINT64_FORMAT, jx_run_attempt_run_id(run->attempt)));
    jx_json_set(run->github, "run_attempt",
                json_sprintf("%" G_GINT64_FORMAT, jx_run_attempt_number(run->attempt)));
    if (base)
        return apply_filters(run, workflow, base, error);
    if (jx_filters_exist(workflow, event))
        g_ptr_array_add(
            run->notes,
            g_strdup_printf("the filters of %s are not applied; --base REF applies them", event));
    return true;
}

static bool make_title(JxWorkflowRun *run, const JxFrame *frame, GError **error)
{
    g_auto(JxExprScope) scope = jx_frame_scope(run, frame);
    g_autofree char *name =
        jx_template_string(jx_yaml_get(frame->file->workflow->root, "run-name"), &scope, error);
    if (name)
        run->title = g_strdup(*g_strstrip(name) ? name : jx_json_string(run->github, "workflow"));
    return name != NULL;
}

bool jx_trigger_run(JxWorkflowRun *run, const JxWorkflowFile *file, GError **error)
{
    const JxWorkflowRunRequest *request = &run->request;
    json_auto_t *secrets = read_secrets(run, error);
    if (!secrets || !assign_all(run->vars, request->vars, true, "--var", error) ||
        !assign_all(run->env, request->env, false, "--env", error))
        return false;
    const char *event = jx_event_choose(file->workflow, request->event, error);
    if (!event || !make_github(run, file->workflow, event, error))
        return false;
    const char *token = jx_json_string(secrets, "GITHUB_TOKEN");
    jx_json_set(run->github, "token", json_string(token ? token : ""));

    json_t *inputs = resolve_inputs(run, file->workflow, event, error);
    if (!inputs)
        return false;
    run->root = jx_expansion_root(run, file, inputs, json_incref(secrets));
    return make_title(run, jx_workflow_run_frame(run), error);
}
