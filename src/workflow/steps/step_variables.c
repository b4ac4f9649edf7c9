#include "workflow/steps/step_variables.h"

#include "workflow/steps/command_files.h"

#include <string.h>

/* Each is exported as GITHUB_ and its name in upper case. The token is not. */
static const char *const GITHUB_KEYS[] = {
    "action",
    "action_path",
    "action_ref",
    "action_repository",
    "actor",
    "actor_id",
    "api_url",
    "base_ref",
    "env",
    "event_name",
    "event_path",
    "graphql_url",
    "head_ref",
    "job",
    "output",
    "path",
    "ref",
    "ref_name",
    "ref_protected",
    "ref_type",
    "repository",
    "repository_id",
    "repository_owner",
    "repository_owner_id",
    "retention_days",
    "run_attempt",
    "run_id",
    "run_number",
    "server_url",
    "sha",
    "state",
    "step_summary",
    "workflow",
    "workflow_ref",
    "workflow_sha",
    "workspace",
    "triggering_actor",
    NULL,
};
static const char *const RUNNER_KEYS[] = {
    "arch", "debug", "environment", "name", "os", "temp", "tool_cache", "workspace", NULL,
};

#if defined(__x86_64__)
#define RUNNER_ARCH "X64"
#elif defined(__aarch64__)
#define RUNNER_ARCH "ARM64"
#elif defined(__i386__)
#define RUNNER_ARCH "X86"
#elif defined(__arm__)
#define RUNNER_ARCH "ARM"
#else
#define RUNNER_ARCH "UNKNOWN"
#endif

static void set_path(json_t *object, const char *key, const JxJobSite *site, const char *path)
{
    g_autofree char *inside = jx_view_inside(&site->view, path);
    json_object_set_new(object, key, jx_json_text(inside));
}

void jx_site_publish(const JxJobSite *site, json_t *contexts)
{
    const JxWorkFolder *workspace = site->workspace;
    json_t *github = json_object_get(contexts, "github");
    set_path(github, "workspace", site, workspace->work);
    set_path(github, "event_path", site, workspace->event);

    json_t *runner = json_pack("{so ss ss ss}", "name", jx_json_text(g_get_host_name()), "os",
                               "Linux", "arch", RUNNER_ARCH, "environment", "self-hosted");
    g_autofree char *above_work = g_path_get_dirname(workspace->work);
    set_path(runner, "workspace", site, above_work);
    set_path(runner, "temp", site, workspace->temp);
    set_path(runner, "tool_cache", site, workspace->tools);
    if (jx_agent_settings(site->agent)->debug)
        json_object_set_new(runner, "debug", json_string("1"));
    json_object_set_new(contexts, "runner", runner);
    json_object_set(contexts, "job", site->context);
}

void jx_step_publish(JxStep *step)
{
    const JxJobSite *site = jx_step_site(step);
    json_t *github = json_object_get(step->sequence->contexts, "github");
    json_object_set_new(github, "action", json_string(step->action_name));

    /* A script inside a composite action speaks for that action. */
    const JxStep *user = jx_yaml_get(step->node, "uses") ? step : step->sequence->caller;
    bool remote = user && user->uses && user->uses->repository;
    json_object_set_new(github, "action_repository",
                        json_string(remote ? user->uses->repository : ""));
    json_object_set_new(github, "action_ref", json_string(remote ? user->uses->ref : ""));
    if (step->sequence->caller)
        set_path(github, "action_path", site, step->sequence->caller->folder);

    for (JxCommandFile file = 0; file < JX_FILE_COUNT; file++) {
        g_autofree char *path = jx_command_file_path(step, file);
        set_path(github, jx_command_file_key(file), site, path);
    }
}

static void export_context(json_t *variables, const char *prefix, const json_t *context,
                           const char *const *keys)
{
    for (; *keys; keys++) {
        g_autofree char *key = g_ascii_strup(*keys, -1);
        g_autofree char *name = g_strconcat(prefix, key, NULL);
        json_t *value = json_object_get(context, *keys);
        /* One that we do not have must not come from a runner that we run under. */
        if (value || !json_object_get(variables, name))
            json_object_set(variables, name, value ? value : json_null());
    }
}

static void export_inputs(json_t *variables, json_t *inputs)
{
    const char *key;
    json_t *value;
    json_object_foreach(inputs, key, value) {
        g_autofree char *upper = g_strdelimit(g_utf8_strup(key, -1), " ", '_');
        g_autofree char *name = g_strconcat("INPUT_", upper, NULL);
        json_object_set(variables, name, value);
    }
}

static void export_state(json_t *variables, json_t *state)
{
    const char *key;
    json_t *value;
    json_object_foreach(state, key, value) {
        g_autofree char *name = g_strconcat("STATE_", key, NULL);
        json_object_set(variables, name, value);
    }
}

json_t *jx_step_variables(JxStep *step)
{
    const json_t *contexts = step->sequence->contexts;
    json_t *variables = json_copy(step->sequence->job->env);
    json_object_update(variables, step->env);
    export_inputs(variables, step->inputs);
    export_state(variables, step->state);
    export_context(variables, "GITHUB_", json_object_get(contexts, "github"), GITHUB_KEYS);
    export_context(variables, "RUNNER_", json_object_get(contexts, "runner"), RUNNER_KEYS);
    json_object_set_new(variables, "GITHUB_ACTIONS", json_string("true"));
    return variables;
}

static void set_search_path(json_t *variables, const JxLegState *job)
{
    const JxJobSite *site = job->site;
    const char *base = json_string_value(json_object_get(variables, "PATH"));
    if (!base)
        base = jx_session_getenv(site->sandbox->session, "PATH");
    if (!base)
        base = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

    g_autoptr(GString) path = g_string_new(NULL);
    for (unsigned i = 0; i < job->paths->len; i++)
        g_string_append_printf(path, "%s:", (const char *)job->paths->pdata[i]);
    const char *programs = site->workspace->programs;
    if (!site->view.container && !strstr(base, programs))
        g_string_append_printf(path, "%s:", programs);
    g_string_append(path, base);
    json_object_set_new(variables, "PATH", jx_json_text(path->str));
}

json_t *jx_step_site_variables(JxStep *step)
{
    const JxJobSite *site = jx_step_site(step);
    json_t *variables = jx_step_variables(step);
    json_object_update_missing(variables, site->variables);
    set_search_path(variables, step->sequence->job);
    if (!site->view.container) {
        const char *const *withheld = jx_agent_settings(site->agent)->withheld;
        for (; withheld && *withheld; withheld++) {
            if (!json_object_get(variables, *withheld))
                json_object_set_new(variables, *withheld, json_null());
        }
        if (!json_object_get(variables, "CI"))
            json_object_set_new(variables, "CI", json_string("true"));
    }
    return variables;
}

char **jx_variables_list(json_t *variables)
{
    char **list = g_new0(char *, json_object_size(variables) + 1);
    char **next = list;
    const char *name;
    json_t *value;
    json_object_foreach(variables, name, value) {
        g_autofree char *text = json_is_null(value) ? NULL : jx_expr_to_string(value);
        *next++ = text ? g_strconcat(name, "=", text, NULL) : g_strdup(name);
    }
    return list;
}
