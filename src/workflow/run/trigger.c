#include "workflow/run/trigger.h"

#include "spec/secrets.h"
#include "workflow/run/event.h"
#include "workflow/run/expansion.h"
#include "workflow/run/filters.h"
#include "workflow/run/inputs.h"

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

bool jx_trigger_read_values(JxWorkflowPlan *plan, GError **error)
{
    json_t *secrets = plan->secrets;
    for (const char *const *path = plan->request.secret_files; *path; path++) {
        g_autoptr(GPtrArray) entries = jx_secrets_read(*path, error);
        if (!entries)
            return false;
        for (guint i = 0; i < entries->len; i++)
            if (!assign(secrets, entries->pdata[i], true, "--secret-file", error))
                return false;
    }
    g_autoptr(GStrvBuilder) withheld = g_strv_builder_new();
    for (const char *const *given = plan->request.secrets; *given; given++) {
        if (!strchr(*given, '='))
            g_strv_builder_add(withheld, *given);
        g_autofree char *entry = jx_secret_resolve(*given, error);
        /* The error does not show the name, which may be a value by mistake. */
        if (!entry)
            g_prefix_error(error, "--secret: number %td: ", given - plan->request.secrets + 1);
        if (!entry || !assign(secrets, entry, true, "--secret", error))
            return false;
    }
    plan->withheld = g_strv_builder_end(withheld);
    const char *name;
    json_t *value;
    json_object_foreach(secrets, name, value)
        if (!g_str_equal(name, JX_DEBUG_SWITCH))
            jx_masker_add(plan->masker, json_string_value(value));
    return assign_all(plan->vars, plan->request.vars, true, "--var", error) &&
           assign_all(plan->env, plan->request.env, false, "--env", error);
}

static json_t *read_payload(const char *path, GError **error)
{
    json_auto_t *payload = jx_json_load_file(path, MAX_PAYLOAD_BYTES, error);
    if (payload && !json_is_object(payload))
        jx_fail(error, JX_ERROR_INVALID, "%s: an event's payload must be a JSON object", path);
    return json_is_object(payload) ? json_incref(payload) : NULL;
}

/* Those of the payload, overridden by --input. */
static json_t *given_inputs(const JxWorkflowPlan *plan, GError **error)
{
    json_auto_t *given = json_object();
    if (!assign_all(given, plan->request.inputs, false, "--input", error))
        return NULL;
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(plan->given_payload, "inputs"), name, value)
        if (!jx_expr_member(given, name))
            json_object_set(given, name, value);
    return json_incref(given);
}

static json_t *resolve_inputs(JxWorkflowPlan *plan, const JxWorkflow *workflow, const char *event,
                              GError **error)
{
    if (!g_str_equal(event, "workflow_dispatch") && !g_str_equal(event, "workflow_call")) {
        if (!plan->request.inputs[0])
            return json_object();
        jx_fail(error, JX_ERROR_INVALID,
                "--input: the event %s has no inputs; workflow_dispatch and workflow_call do",
                event);
        return NULL;
    }
    json_auto_t *given = given_inputs(plan, error);
    g_auto(JxExprScope) scope = jx_call_scope(plan, NULL);
    json_t *inputs = given ? jx_inputs_resolve(workflow, event, given, &scope, error) : NULL;

    const char *name;
    json_t *value;
    json_object_foreach(inputs, name, value) {
        g_autofree char *text = jx_expr_to_string(value);
        json_object_set_new(jx_json_ensure_object(plan->github, "event.inputs"), name,
                            jx_json_text(text));
    }
    return inputs;
}

static bool apply_filters(JxWorkflowPlan *plan, const JxWorkflow *workflow, const JxBase *base,
                          GError **error)
{
    const char *event = jx_json_string(plan->github, "event_name");
    g_auto(GStrv) changes = jx_project_changes(plan->project, base, jx_event_is_pull_request(event),
                                               plan->request.out, error);
    if (!changes)
        return false;
    char *why = NULL;
    if (!jx_filters_pass(workflow, plan->github, (const char *const *)changes, &why))
        plan->filtered_out = g_strdup(why);
    g_ptr_array_add(plan->notes, why);
    return true;
}

static bool make_github(JxWorkflowPlan *plan, const JxWorkflow *workflow, const char *event,
                        GError **error)
{
    const JxWorkflowRunRequest *request = &plan->request;
    g_autoptr(JxBase) base = NULL;
    if (request->base && !(base = jx_project_base(plan->project, request->base, error)))
        return false;
    if (request->event_file && !(plan->given_payload = read_payload(request->event_file, error)))
        return false;
    json_auto_t *payload = plan->given_payload
                               ? json_deep_copy(plan->given_payload)
                               : jx_event_payload(workflow, event, plan->project, base);
    plan->github = jx_event_context(workflow, event, plan->project, payload);
    jx_json_set(plan->github, "run_id",
                json_sprintf("%" G_GINT64_FORMAT, jx_run_attempt_run_id(plan->attempt)));
    jx_json_set(plan->github, "run_attempt",
                json_sprintf("%" G_GINT64_FORMAT, jx_run_attempt_number(plan->attempt)));
    if (base)
        return apply_filters(plan, workflow, base, error);
    if (jx_filters_exist(workflow, event))
        g_ptr_array_add(
            plan->notes,
            g_strdup_printf("the filters of %s are not applied; --base REF applies them", event));
    return true;
}

static bool make_title(JxWorkflowPlan *plan, const JxWorkflowCall *call, GError **error)
{
    g_auto(JxExprScope) scope = jx_call_scope(plan, call);
    g_autofree char *name =
        jx_template_string(jx_yaml_get(call->file->workflow->root, "run-name"), &scope, error);
    if (name)
        plan->title = g_strdup(*g_strstrip(name) ? name : jx_json_string(plan->github, "workflow"));
    return name != NULL;
}

bool jx_trigger_run(JxWorkflowPlan *plan, const JxWorkflowFile *file, GError **error)
{
    const char *event = jx_event_choose(file->workflow, plan->request.event, error);
    if (!event || !make_github(plan, file->workflow, event, error))
        return false;
    const char *token = jx_json_string(plan->secrets, "GITHUB_TOKEN");
    jx_json_set(plan->github, "token", json_string(token ? token : ""));

    json_t *inputs = resolve_inputs(plan, file->workflow, event, error);
    if (!inputs)
        return false;
    jx_expansion_start(plan, file, inputs);
    return make_title(plan, ((JxPlannedJob *)plan->root->data)->called, error);
}
