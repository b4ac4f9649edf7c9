#include "workflow/steps/container_spec.h"

#include "base/text.h"
#include "expr/expr.h"
#include "job/job.h"
#include "sandbox/sandbox.h"
#include "spec/finish.h"
#include "spec/parse.h"
#include "workflow/model/uses.h"

#include <string.h>

/* Options of `jobexec run` that decide what a workflow decides in its own way. */
static const char *const REFUSED[] = {
    "image",   "workspace", "no-workspace", "timeout", "idle-timeout",
    "retries", "keep",      "cluster",      "dry-run", NULL,
};

json_t *jx_definition_of_container(json_t *value)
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

static char **split_words(const json_t *value, GError **error)
{
    g_autofree char *text = g_strstrip(jx_expr_to_string(value));
    char **words = NULL;
    if (!*text)
        return g_new0(char *, 1);
    g_shell_parse_argv(text, NULL, &words, error);
    return words;
}

static bool set_options(JxSpec *spec, const json_t *options, GError **error)
{
    g_auto(GStrv) words = split_words(options, error);
    if (!words || !jx_spec_parse_options(spec, (const char *const *)words, error))
        return false;
    for (const char *const *name = REFUSED; *name; name++) {
        if (jx_spec_given(spec, *name))
            return jx_fail(error, JX_ERROR_INVALID, "--%s cannot be used in a workflow", *name);
    }
    return true;
}

static bool set_env(JxSpec *spec, json_t *env, const JxView *view, GError **error)
{
    const char *name;
    json_t *value;
    json_object_foreach(env, name, value) {
        g_autofree char *given = jx_expr_to_string(value);
        g_autofree char *text = jx_view_inside(view, given);
        g_autofree char *entry = g_strconcat(name, "=", text, NULL);
        if (!jx_spec_set(spec, "env", entry, error))
            return false;
    }
    return true;
}

static void set_credentials(JxSpec *spec, const JxJobSite *site, const json_t *credentials)
{
    g_autofree char *user = jx_expr_to_string(json_object_get(credentials, "username"));
    g_autofree char *password = jx_expr_to_string(json_object_get(credentials, "password"));
    if (!*user || !*password)
        return;
    jx_masker_add(jx_agent_settings(site->agent)->masker, password);
    spec->registry_user = g_steal_pointer(&user);
    spec->registry_password = g_steal_pointer(&password);
}

/* What all containers have in common. As on GitHub, `env` is stronger than `options`. */
static bool define(JxSpec *spec, const JxJobSite *site, json_t *definition, const JxView *view,
                   GError **error)
{
    if (!set_options(spec, json_object_get(definition, "options"), error)) {
        g_prefix_error(error, "options: ");
        return false;
    }
    set_credentials(spec, site, json_object_get(definition, "credentials"));
    spec->title = g_strdup(site->title);
    spec->is_in_workflow = true;
    spec->is_pipeline_job = true;
    return set_value(spec, "image", json_object_get(definition, "image"), error) &&
           set_env(spec, json_object_get(definition, "env"), view, error) &&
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

static bool mount_socket(JxSpec *spec, const JxJobSite *site, GError **error)
{
    const JxTarget *engine = jx_site_engine(site, error);
    const char *socket = engine ? engine->ops->socket(engine->self, error) : NULL;
    return socket && set_mount(spec, socket, "/var/run/docker.sock", error);
}

/* What the workflow's own options may replace. */
static JxSpec *step_defaults(const JxJobSite *site, const JxView *view, GError **error)
{
    g_autoptr(JxSpec) spec = jx_spec_new();
    for (size_t i = 1; i < view->paths.count; i++) {
        if (!set_mount(spec, view->paths.mounts[i].outside, view->paths.mounts[i].inside, error))
            return NULL;
    }
    g_autofree char *home = g_strconcat("HOME=", view->home, NULL);
    bool set = jx_spec_set(spec, "env", home, error) &&
               jx_spec_set(spec, "env", "CI=true", error) &&
               jx_spec_set(spec, "workdir", view->workspace, error) &&
               (!site->step_network || jx_spec_set(spec, "network", site->step_network, error)) &&
               (!jx_agent_settings(site->agent)->docker_socket || mount_socket(spec, site, error));
    return set ? jx_spec_copy(spec) : NULL;
}

bool jx_holds_secret(const JxJobSite *site, const json_t *value)
{
    json_auto_t *masked = json_pack("[o?]", json_deep_copy(value));
    jx_masker_apply_json(jx_agent_settings(site->agent)->masker, masked);
    return value && !json_equal(json_array_get(masked, 0), value);
}

/* A variable that holds a secret becomes one of the spec's secrets, which the engine never sees. */
static void hide_secrets(JxSpec *spec, const JxJobSite *site)
{
    jx_job_mask_secrets(spec, jx_agent_settings(site->agent)->masker);
    json_t *variables = jx_json_at(spec->request, "Env");
    for (size_t i = json_array_size(variables); i--;) {
        const char *entry = json_string_value(json_array_get(variables, i));
        json_auto_t *value = strchr(entry, '=') ? json_string(strchr(entry, '=') + 1) : NULL;
        if (jx_holds_secret(site, value)) {
            g_ptr_array_add(spec->secrets, g_strdup(entry));
            json_array_remove(variables, i);
        }
    }
}

static void take_secrets(JxSpec *spec, json_t *secret_env)
{
    for (unsigned i = 0; i < spec->secrets->len; i++) {
        g_auto(GStrv) pair = g_strsplit(spec->secrets->pdata[i], "=", 2);
        json_object_set_new(secret_env, pair[0], jx_json_text(pair[1]));
    }
    g_ptr_array_set_size(spec->secrets, 0);
}

JxSpec *jx_step_container_spec(const JxJobSite *site, json_t *definition, const JxView *view,
                               json_t *secret_env, GError **error)
{
    /* On GitHub these concern the container's idle first process, and never a step. */
    static const char *const FIXED[] = {
        "--rm", "--init", "--detach=false", "--tty=false", "--interactive=false", NULL};
    g_autoptr(JxSpec) spec = step_defaults(site, view, error);
    g_autofree char *scratch =
        g_strjoin(":", view->paths.mounts->outside, view->paths.mounts->inside, NULL);
    if (!spec || !define(spec, site, definition, view, error) ||
        !jx_spec_parse_options(spec, FIXED, error) ||
        !jx_spec_set(spec, "workspace", scratch, error) || !jx_spec_finish(spec, error))
        return NULL;
    hide_secrets(spec, site);
    take_secrets(spec, secret_env);
    return g_steal_pointer(&spec);
}

static bool join_network(JxSpec *spec, const JxJobSite *site, const char *alias, GError **error)
{
    return jx_spec_given(spec, "network") || (jx_spec_set(spec, "network", site->network, error) &&
                                              jx_spec_set(spec, "network-alias", alias, error));
}

static bool set_command(JxSpec *spec, const json_t *definition, GError **error)
{
    g_auto(GStrv) words = split_words(json_object_get(definition, "command"), error);
    return words && (!*words || jx_spec_set_command(spec, (const char *const *)words, error)) &&
           set_value(spec, "entrypoint", json_object_get(definition, "entrypoint"), error);
}

JxSpec *jx_service_spec(const JxJobSite *site, const char *name, json_t *definition, GError **error)
{
    static const char *const FIXED[] = {"--detach=false", "--rm=false", "--no-workspace", NULL};
    g_autofree char *random = jx_random_hex(12);
    g_autofree char *container = g_strdup_printf("jobexec-%s-%s", name, random);
    g_strcanon(container, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.", '_');
    const char *const defaults[] = {"--name", container, "--stop-timeout=0", "--env=CI=true", NULL};

    g_autoptr(JxSpec) spec = jx_spec_new();
    bool made = jx_spec_parse_options(spec, defaults, error) &&
                define(spec, site, definition, &(JxView){0}, error) &&
                join_network(spec, site, name, error) && set_command(spec, definition, error) &&
                jx_spec_parse_options(spec, FIXED, error) && jx_spec_finish(spec, error);
    if (!made)
        return NULL;
    hide_secrets(spec, site);
    /* With -i its input stays open, but is not ours. */
    spec->interactive = false;
    return g_steal_pointer(&spec);
}

static void on_notice(const char *text, void *data)
{
    jx_log_notice(((JxWatched *)data)->log, "%s", text);
}

static void on_phase(JxPhase phase, void *data)
{
    const JxWatched *watched = data;
    if (phase == JX_PHASE_RUNNING && watched->started)
        watched->started(data);
    else if (phase < JX_PHASE_RUNNING)
        jx_log_phase(watched->log, phase);
}

static void on_devices(const char *const *names, void *data)
{
    JxWatched *watched = data;
    watched->has_cards |= *names != NULL;
    jx_log_devices(watched->log, names);
}

static void on_pull(const struct JxPullProgress *progress, void *data)
{
    jx_log_pull(((JxWatched *)data)->log, progress);
}

const JxObserver jx_container_observer = {
    .notice = on_notice, .phase = on_phase, .devices = on_devices, .pull = on_pull};
