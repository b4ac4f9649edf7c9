#include "workflow/steps/container_spec.h"

#include "base/text.h"
#include "cards/selection.h"
#include "expr/expr.h"
#include "job/job.h"
#include "sandbox/sandbox.h"
#include "spec/finish.h"
#include "spec/parse.h"
#include "workflow/model/command_line.h"
#include "workflow/model/uses.h"

#include <string.h>

/* Options of `jobexec run` that decide what a workflow decides in its own way. */
static const char *const REFUSED[] = {
    "image", "workspace", "no-workspace", "timeout", "idle-timeout",    "retries",
    "keep",  "cluster",   "dry-run",      "nodes",   "workspace-claim", NULL,
};

json_t *jx_container_definition(json_t *value)
{
    const json_t *image = json_is_object(value) ? json_object_get(value, "image") : value;
    g_autofree char *text = g_strstrip(jx_expr_to_string(image));
    if (!*text)
        return NULL;
    json_t *definition = json_is_object(value) ? json_copy(value) : json_object();
    json_object_set_new(definition, "image", json_string(jx_without_docker_scheme(text)));
    return definition;
}

static bool set_value(JxSpec *spec, const char *option, const json_t *value, GError **error)
{
    g_autofree char *text = jx_expr_to_string(value);
    return !*text || jx_spec_set(spec, option, text, error);
}

/* `values` is a list, or one value. */
static bool set_values(JxSpec *spec, const char *option, const json_t *values, GError **error)
{
    if (!json_is_array(values))
        return set_value(spec, option, values, error);
    for (size_t i = 0; i < json_array_size(values); i++) {
        if (!set_value(spec, option, json_array_get(values, i), error))
            return false;
    }
    return true;
}

static bool set_options(JxSpec *spec, const json_t *options, GError **error)
{
    g_autofree char *text = jx_expr_to_string(options);
    g_auto(GStrv) words = jx_split_options(text);
    if (!jx_spec_parse_options(spec, (const char *const *)words, error))
        return false;
    for (const char *const *name = REFUSED; *name; name++) {
        if (jx_spec_given(spec, *name))
            return jx_fail(error, JX_ERROR_INVALID, "--%s cannot be used in a workflow", *name);
    }
    return true;
}

static bool set_env(JxSpec *spec, json_t *env, const JxPathMap *mounts, GError **error)
{
    const char *name;
    json_t *value;
    json_object_foreach(env, name, value) {
        g_autofree char *given = jx_expr_to_string(value);
        g_autofree char *inside = jx_path_map_inside(mounts, given);
        g_autofree char *entry = g_strconcat(name, "=", inside ? inside : given, NULL);
        if (!jx_spec_set(spec, "env", entry, error))
            return false;
    }
    return true;
}

static void set_credentials(JxSpec *spec, const JxRunningJob *job, const json_t *credentials)
{
    g_autofree char *user = jx_expr_to_string(json_object_get(credentials, "username"));
    g_autofree char *password = jx_expr_to_string(json_object_get(credentials, "password"));
    if (!*user || !*password)
        return;
    jx_masker_add(job->settings->masker, password);
    spec->registry_user = g_steal_pointer(&user);
    spec->registry_password = g_steal_pointer(&password);
}

static bool has_pull_secret(const JxRunningJob *job)
{
    const char *const *option = job->settings->cluster_options;
    while (*option && !g_str_has_prefix(*option, "--pull-secret="))
        option++;
    return *option != NULL;
}

/* What all containers have in common. As on GitHub, `env` is stronger than `options`. */
static bool define(JxSpec *spec, const JxRunningJob *job, json_t *definition,
                   const JxPathMap *mounts, GError **error)
{
    if (!jx_spec_parse_options(spec, job->settings->card_options, error))
        return false;
    if (!set_options(spec, json_object_get(definition, "options"), error)) {
        g_prefix_error(error, "options: ");
        return false;
    }
    set_credentials(spec, job, json_object_get(definition, "credentials"));
    if (job->is_in_pod && spec->registry_user && !has_pull_secret(job))
        return jx_fail(error, JX_ERROR_INVALID,
                       "`credentials` do not reach a cluster's nodes; put the login in a Secret, "
                       "and give --pull-secret");
    spec->title = g_strdup(job->title);
    spec->is_in_workflow = true;
    spec->is_pipeline_job = true;
    spec->shares_job_lease = job->accel != NULL;
    return set_value(spec, "image", json_object_get(definition, "image"), error) &&
           set_env(spec, json_object_get(definition, "env"), mounts, error) &&
           set_values(spec, "publish", json_object_get(definition, "ports"), error) &&
           set_values(spec, "volume", json_object_get(definition, "volumes"), error) &&
           jx_spec_set(spec, "env", "GITHUB_ACTIONS=true", error);
}

static bool set_mount(JxSpec *spec, const char *outside, const char *inside, GError **error)
{
    bool read_only = g_str_equal(inside, JX_NODE_MOUNT);
    /* --volume has no way to quote a colon. */
    if (strchr(outside, ':')) {
        g_autoptr(GString) source = g_string_new(outside);
        g_string_replace(source, "\"", "\"\"", 0);
        g_autofree char *mount = g_strdup_printf("type=bind,\"source=%s\",target=%s%s", source->str,
                                                 inside, read_only ? ",readonly" : "");
        return jx_spec_set(spec, "mount", mount, error);
    }
    g_autofree char *bind = g_strconcat(outside, ":", inside, read_only ? ":ro" : "", NULL);
    return jx_spec_set(spec, "volume", bind, error);
}

static bool mount_socket(JxSpec *spec, const JxRunningJob *job, GError **error)
{
    const JxTarget *engine = jx_running_job_engine(job, error);
    const char *socket = engine ? engine->ops->socket(engine->self, error) : NULL;
    return socket && set_mount(spec, socket, "/var/run/docker.sock", error);
}

/* What the workflow's own options may replace. */
static JxSpec *step_defaults(const JxRunningJob *job, const JxPathMap *mounts,
                             const char *workspace, GError **error)
{
    g_autoptr(JxSpec) spec = jx_spec_new();
    for (size_t i = 1; !job->is_in_pod && i < mounts->count; i++) {
        if (!set_mount(spec, mounts->mounts[i].outside, mounts->mounts[i].inside, error))
            return NULL;
    }
    bool set = jx_spec_set(spec, "env", "CI=true", error) &&
               jx_spec_set(spec, "workdir", workspace, error) &&
               (!job->step_network || jx_spec_set(spec, "network", job->step_network, error)) &&
               (!job->settings->docker_socket || mount_socket(spec, job, error));
    return set ? jx_spec_copy(spec) : NULL;
}

bool jx_holds_secret(const JxRunningJob *job, const json_t *value)
{
    json_auto_t *masked = json_pack("[o?]", json_deep_copy(value));
    jx_masker_apply_json(job->settings->masker, masked);
    return value && !json_equal(json_array_get(masked, 0), value);
}

/* A variable that holds a secret becomes one of the spec's secrets, which the engine never sees. */
static void hide_secrets(JxSpec *spec, const JxRunningJob *job)
{
    jx_job_mask_secrets(spec, job->settings->masker);
    json_t *variables = jx_json_at(spec->request, "Env");
    for (size_t i = json_array_size(variables); i--;) {
        const char *entry = json_string_value(json_array_get(variables, i));
        json_auto_t *value = strchr(entry, '=') ? json_string(strchr(entry, '=') + 1) : NULL;
        if (jx_holds_secret(job, value)) {
            g_ptr_array_add(spec->secrets, g_strdup(entry));
            json_array_remove(variables, i);
        }
    }
}

/* As on GitHub, an empty value in a container's own `env` leaves the variable unset. */
static void unset_empty_variables(JxSpec *spec, const json_t *env)
{
    json_t *variables = jx_json_at(spec->request, "Env");
    for (size_t i = 0; i < json_array_size(variables); i++) {
        g_auto(GStrv) pair = g_strsplit(json_string_value(json_array_get(variables, i)), "=", 2);
        if (pair[0] && pair[1] && !*pair[1] && json_object_get(env, pair[0]))
            json_array_set_new(variables, i, json_string(pair[0]));
    }
}

static bool finish(JxSpec *spec, const JxRunningJob *job, const json_t *definition,
                   const char *const *fixed, GError **error)
{
    if (!jx_spec_parse_options(spec, fixed, error) || !jx_spec_finish(spec, error))
        return false;
    unset_empty_variables(spec, json_object_get(definition, "env"));
    hide_secrets(spec, job);
    return true;
}

static JxSpec *spec_for_steps(const JxRunningJob *job, json_t *definition, const JxPathMap *mounts,
                              const char *workspace, GError **error)
{
    g_autofree char *root =
        g_strconcat("--workspace=", mounts->mounts->outside, ":", mounts->mounts->inside, NULL);
    /* On GitHub most of these concern the container's idle first process, and never a step. */
    const char *const fixed[] = {"--rm",
                                 "--init",
                                 "--tty=false",
                                 "--interactive=false",
                                 job->is_in_pod ? "--rm" : "--restart=no",
                                 "--detach=false",
                                 root,
                                 "--env=HOME=/github/home",
                                 NULL};
    g_autoptr(JxSpec) spec = step_defaults(job, mounts, workspace, error);
    return spec && define(spec, job, definition, job->folder->mounts, error) &&
                   (!job->is_in_pod ||
                    jx_spec_parse_options(spec, job->settings->cluster_options, error)) &&
                   finish(spec, job, definition, fixed, error)
               ? g_steal_pointer(&spec)
               : NULL;
}

JxSpec *jx_job_container_spec(JxRunningJob *job, json_t *definition, GError **error)
{
    const JxWorkFolder *folder = job->folder;
    g_autoptr(JxPathMap) mounts = jx_path_map_new();
    jx_path_map_add_all(mounts, folder->mounts);
    if (job->node_folder)
        jx_path_map_add(mounts, JX_NODE_MOUNT, job->node_folder);
    if (folder->has_alias)
        jx_path_map_add(mounts, mounts->mounts->outside, mounts->mounts->outside);
    JxSpec *spec = spec_for_steps(job, definition, mounts, folder->paths.workspace, error);
    if (!spec)
        return NULL;
    if (jx_spec_given(spec, "log-driver") || jx_spec_given(spec, "log-opt"))
        g_ptr_array_add(spec->notices, g_strdup("--log-driver and --log-opt have no effect, since "
                                                "the steps' output goes only to the job's log"));
    g_ptr_array_add(spec->secrets, NULL);
    jx_running_job_set_variables(job, (const char *const *)spec->secrets->pdata);
    g_ptr_array_set_size(spec->secrets, 0);
    g_auto(JxSelection) named = {0};
    if (!spec->accel && !jx_selection_of_request(spec->request, false, &named))
        spec->accel = g_strdup(job->accel);
    return spec;
}

JxPathMap *jx_job_pod_folders(const JxRunningJob *job)
{
    const JxPathMap *mounts = job->folder->mounts;
    JxPathMap *folders = jx_path_map_new();
    for (const JxMapping *each = mounts->mounts + 1; each < mounts->mounts + mounts->count;
         each++) {
        bool is_tools = g_str_equal(each->inside, job->folder->paths.tools);
        jx_path_map_add(folders, each->inside, is_tools ? NULL : each->outside);
    }
    if (job->node_folder)
        jx_path_map_add(folders, JX_NODE_MOUNT, job->node_folder);
    return folders;
}

JxSpec *jx_job_lease_spec(const JxRunningJob *job, GError **error)
{
    g_autoptr(JxSpec) spec = jx_spec_new_on_host();
    spec->title = g_strdup(job->title);
    spec->is_in_workflow = true;
    bool made = jx_spec_parse_options(spec, job->settings->card_options, error) &&
                jx_spec_set(spec, "accel", job->accel, error) && jx_spec_finish(spec, error);
    return made ? g_steal_pointer(&spec) : NULL;
}

void jx_container_add_hosts(const JxRunningJob *job, JxSpec *spec)
{
    for (size_t i = 0; i < json_array_size(job->hosts); i++)
        jx_json_append(spec->request, "HostConfig.ExtraHosts",
                       json_incref(json_array_get(job->hosts, i)));
}

JxSpec *jx_action_container_spec(const JxRunningJob *job, const char *image,
                                 const JxPathMap *mounts, GError **error)
{
    json_auto_t *definition = json_pack("{ss}", "image", image);
    JxSpec *spec = spec_for_steps(job, definition, mounts, JX_ACTION_WORKSPACE, error);
    if (!spec)
        return NULL;
    jx_container_add_hosts(job, spec);
    return spec;
}

static bool join_network(JxSpec *spec, const JxRunningJob *job, const char *alias, GError **error)
{
    return jx_spec_given(spec, "network") || (jx_spec_set(spec, "network", job->network, error) &&
                                              jx_spec_set(spec, "network-alias", alias, error));
}

static bool set_command(JxSpec *spec, const json_t *definition, GError **error)
{
    g_autofree char *line = g_strstrip(jx_expr_to_string(json_object_get(definition, "command")));
    g_auto(GStrv) words = jx_split_command_line(line);
    return (!*words || jx_spec_set_command(spec, (const char *const *)words, error)) &&
           set_value(spec, "entrypoint", json_object_get(definition, "entrypoint"), error);
}

JxSpec *jx_service_spec(const JxRunningJob *job, const char *name, json_t *definition,
                        GError **error)
{
    static const char *const FIXED[] = {"--detach=false", "--rm=false", "--no-workspace", NULL};
    g_autofree char *random = jx_random_hex(12);
    g_autofree char *container = g_strdup_printf("jobexec-%s-%s", name, random);
    g_strcanon(container, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.", '_');
    const char *const defaults[] = {"--name", container, "--stop-timeout=0", "--env=CI=true", NULL};

    g_autoptr(JxSpec) spec = jx_spec_new();
    bool made =
        jx_spec_parse_options(
            spec, job->is_in_pod ? (const char *[]){"--env=CI=true", NULL} : defaults, error) &&
        define(spec, job, definition, NULL, error) &&
        (job->is_in_pod || join_network(spec, job, name, error)) &&
        set_command(spec, definition, error) && finish(spec, job, definition, FIXED, error);
    if (!made)
        return NULL;
    if (job->is_in_pod) {
        g_free(spec->name);
        spec->name = g_strdup(name);
    }
    /* With -i its input stays open, but is not ours. */
    spec->interactive = false;
    return g_steal_pointer(&spec);
}
