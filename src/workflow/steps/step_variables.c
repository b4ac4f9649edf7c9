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
    "artifacts",
    "artifacts_list",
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

/* `step` is the one whose action is meant, or NULL. Only a fetched action has a repository. */
static void name_action(json_t *github, const JxStep *step)
{
    const JxUses *uses = step && step->uses && step->uses->repository ? step->uses : NULL;
    jx_json_set(github, "action_repository", json_string(uses ? uses->repository : ""));
    jx_json_set(github, "action_ref", json_string(uses ? uses->ref : ""));
}

void jx_step_set_contexts(JxStep *step)
{
    json_t *github = json_object_get(step->sequence->contexts, "github");
    const JxStep *caller = step->sequence->caller, *of_job = step;
    while (of_job->sequence->caller)
        of_job = of_job->sequence->caller;
    jx_json_set(github, "action", json_string(of_job->id));
    if (caller) {
        name_action(github, caller);
        jx_json_set(github, "action_path",
                    jx_work_folder_for_context(step->job->folder, caller->folder));
    }
    jx_command_files_name(step);
}

void jx_step_set_action_contexts(JxStep *step)
{
    name_action(json_object_get(step->sequence->contexts, "github"), step);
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
    json_t *variables = json_copy(step->job->env);
    json_object_update(variables, step->env);
    export_inputs(variables, step->inputs);
    export_state(variables, step->saved_state);
    export_context(variables, "GITHUB_", json_object_get(contexts, "github"), GITHUB_KEYS);
    export_context(variables, "RUNNER_", json_object_get(contexts, "runner"), RUNNER_KEYS);
    json_object_set_new(variables, "GITHUB_ACTIONS", json_string("true"));

    const JxWorkFolder *folder = step->job->folder;
    const char *name;
    json_t *value;
    json_object_foreach(folder->has_alias ? variables : NULL, name, value) {
        g_autofree char *inside =
            json_is_string(value) ? jx_work_folder_inside(folder, json_string_value(value)) : NULL;
        if (inside)
            json_object_set_new(variables, name, jx_json_text(inside));
    }
    return variables;
}

static void set_search_path(json_t *variables, const JxRunningJob *job)
{
    const char *base = json_string_value(json_object_get(variables, "PATH"));
    if (!base)
        base = jx_session_getenv(job->sandbox->session, "PATH");
    if (!base)
        base = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

    g_autoptr(GString) path = g_string_new(NULL);
    for (unsigned i = 0; i < job->paths->len; i++)
        g_string_append_printf(path, "%s:", (const char *)job->paths->pdata[i]);
    const char *programs = job->folder->paths.programs;
    if (!job->folder->mounts && !strstr(base, programs))
        g_string_append_printf(path, "%s:", programs);
    g_string_append(path, base);
    json_object_set_new(variables, "PATH", jx_json_text(path->str));
}

json_t *jx_step_sandbox_variables(JxStep *step)
{
    const JxRunningJob *job = step->job;
    json_t *variables = jx_step_variables(step);
    json_object_update_missing(variables, job->sandbox_variables);
    set_search_path(variables, step->job);
    if (!job->folder->mounts) {
        const char *const *withheld = job->settings->withheld;
        for (; withheld && *withheld; withheld++) {
            if (!json_object_get(variables, *withheld))
                json_object_set_new(variables, *withheld, json_null());
        }
        if (!json_object_get(variables, "CI"))
            json_object_set_new(variables, "CI", json_string("true"));
    }
    return variables;
}
