/* What the options add up to. */
#include "spec/finish.h"

#include "base/environment.h"
#include "spec/draft.h"
#include "spec/mounts.h"
#include "spec/network.h"
#include "spec/options.h"
#include "spec/resources.h"
#include "spec/secrets.h"
#include "spec/security.h"
#include "spec/values.h"
#include "spec/variables.h"
#include "spec/workspace.h"

bool jx_spec_restarts(const JxSpec *spec)
{
    const char *policy = jx_json_string(spec->request, "HostConfig.RestartPolicy.Name");
    return policy && !g_str_equal(policy, "no");
}

JxCardRequest jx_spec_card_request(const JxSpec *spec)
{
    const char *title = spec->title ? spec->title : spec->name;
    return (JxCardRequest){
        .accel = spec->accel,
        .request = spec->request,
        .lease_named = true,
        .shares_job_lease = spec->shares_job_lease,
        .title = title ? title : spec->image,
        .wait_ms = spec->accel_wait_ms,
        .all = spec->accel_all,
        .share = spec->accel_share,
        .priority = spec->priority,
        .variables = json_object_get(spec->request, "Env"),
        .secrets = spec->secrets,
        .hides_command = spec->is_in_workflow,
    };
}

static bool logs_nothing(const JxSpec *spec)
{
    return jx_json_is(spec->request, "HostConfig.LogConfig.Type", "none");
}

static bool refuse_pair(GError **error, const char *first, const char *second, const char *why)
{
    return jx_fail(error, JX_ERROR_INVALID, "%s cannot be used with %s: %s", first, second, why);
}

static bool settle_removal(JxSpec *spec, GError **error)
{
    bool keep = jx_draft_prevails(spec->draft, "keep", "rm");
    bool rm = jx_draft_prevails(spec->draft, "rm", "keep");
    if (keep && rm)
        return refuse_pair(error, "--keep", "--rm", "give one of them");
    if (rm && jx_spec_restarts(spec))
        return refuse_pair(error, "--restart", "--rm", "a removed container cannot restart");
    spec->remove = rm || !(keep || spec->name || spec->cidfile || spec->detach);
    if (rm)
        jx_json_set(spec->request, "HostConfig.AutoRemove", json_true());
    return true;
}

static bool check_watching(const JxSpec *spec, GError **error)
{
    const char *unwatched = "nobody stays to watch the job";
    if (spec->detach && spec->timeout_ms)
        return refuse_pair(error, "--timeout", "--detach", unwatched);
    if (spec->detach && spec->idle_timeout_ms)
        return refuse_pair(error, "--idle-timeout", "--detach", unwatched);
    if (spec->detach && spec->retries)
        return refuse_pair(error, "--retries", "--detach", unwatched);
    if (spec->interactive && spec->retries)
        return refuse_pair(error, "--retries", "--interactive", "the input cannot be read twice");
    return true;
}

const char *jx_spec_plain_option(const JxSpec *spec)
{
    if (spec->detach)
        return "--detach";
    if (json_is_false(jx_json_at(spec->request, "HostConfig.Init")))
        return "--init=false";
    if (jx_spec_given(spec, "log-driver") && !logs_nothing(spec))
        return "--log-driver";
    if (jx_spec_given(spec, "log-opt"))
        return "--log-opt";
    return jx_spec_restarts(spec) ? "--restart" : NULL;
}

bool jx_spec_is_plain(const JxSpec *spec)
{
    /* The log of a kept container stays readable, unless secrets could get into it. */
    return jx_spec_plain_option(spec) || (!spec->remove && !spec->secrets->len);
}

/* Python holds back what it writes to a pipe, so a busy job would look idle. */
static void unbuffer_python(JxSpec *spec)
{
    static const char name[] = "PYTHONUNBUFFERED";
    bool is_given = json_object_get(spec->draft->variables, name);
    for (guint i = 0; i < spec->secrets->len; i++)
        is_given |= g_str_has_prefix(spec->secrets->pdata[i], "PYTHONUNBUFFERED=");
    is_given |= spec->on_host && g_getenv(name);
    spec->unbuffers_python =
        (spec->job_form || spec->idle_timeout_ms) && !spec->is_in_workflow && !is_given;
    if (spec->unbuffers_python)
        jx_json_append(spec->request, "Env", json_sprintf("%s=1", name));
}

/* Secrets travel through the supervisor. */
static bool check_secrets(const JxSpec *spec, GError **error)
{
    bool has_secrets = jx_spec_given(spec, "secret") || jx_spec_given(spec, "secret-file");
    return !has_secrets || !jx_spec_plain_option(spec) ||
           refuse_pair(error, "--secret", jx_spec_plain_option(spec),
                       "the engine would see the secret; use --env if that is acceptable");
}

static bool check_cluster(const JxSpec *spec, GError **error)
{
    /* `check` cannot know whether a batch will be run with --cluster. */
    if (spec->cluster.context || spec->draft->lint)
        return true;
    for (guint i = 0; i < spec->draft->given->len; i++) {
        const JxOption *option = g_array_index(spec->draft->given, JxGivenOption, i).option;
        if (jx_option_is_for_cluster(option))
            return jx_fail(error, JX_ERROR_INVALID, "--%s needs --cluster", option->flag.name);
    }
    return true;
}

static bool check_content_trust(const JxSpec *spec, GError **error)
{
    bool wanted = jx_draft_last(spec->draft, "disable-content-trust") != NULL;
    const char *setting = spec->draft->lint ? NULL : jx_getenv("DOCKER_CONTENT_TRUST");
    if (!wanted && setting && !jx_parse_switch(setting, &wanted, NULL))
        wanted = true;
    return !wanted || jx_spec_given(spec, "disable-content-trust") ||
           jx_fail(error, JX_ERROR_INVALID,
                   "content trust is asked for, but jobexec checks no signatures; name the image "
                   "by its digest, and give --disable-content-trust");
}

static bool settle_health(JxSpec *spec, GError **error)
{
    if (!jx_draft_prevails(spec->draft, "no-healthcheck", "health-cmd"))
        return true;
    if (jx_draft_prevails(spec->draft, "health-cmd", "no-healthcheck"))
        return refuse_pair(error, "--no-healthcheck", "--health-cmd", "give one of them");
    json_object_set_new(spec->request, "Healthcheck", json_pack("{s[s]}", "Test", "NONE"));
    return true;
}

static bool check_logging(const JxSpec *spec, GError **error)
{
    return !logs_nothing(spec) || !jx_spec_given(spec, "log-opt") ||
           refuse_pair(error, "--log-opt", "--log-driver=none", "that driver has no options");
}

static void describe_streams(JxSpec *spec)
{
    bool attached = !spec->detach;
    json_t *request = spec->request;
    json_object_set_new(request, "Tty", json_boolean(spec->tty));
    json_object_set_new(request, "OpenStdin", json_boolean(spec->interactive));
    json_object_set_new(request, "StdinOnce", json_boolean(spec->interactive && attached));
    json_object_set_new(request, "AttachStdin", json_boolean(spec->interactive && attached));
    json_object_set_new(request, "AttachStdout", json_boolean(attached));
    json_object_set_new(request, "AttachStderr", json_boolean(attached));
}

static bool settle_image(JxSpec *spec, GError **error)
{
    if (spec->draft->lint)
        return true;
    if (!spec->image)
        return jx_fail(error, JX_ERROR_INVALID, "no image is named; give --image IMAGE");
    json_object_set_new(spec->request, "Image", json_string(spec->image));
    const char *platform = jx_getenv("DOCKER_DEFAULT_PLATFORM");
    if (platform && !jx_spec_given(spec, "platform"))
        spec->platform = g_strdup(platform);
    return true;
}

static bool check_host_options(const JxSpec *spec, GError **error)
{
    g_autofree const char **given = jx_spec_given_names(spec);
    for (const char **name = given; *name; name++) {
        if (!jx_option_suits_host(*name))
            return jx_fail(error, JX_ERROR_INVALID,
                           "--%s needs a container, and this job runs on the host", *name);
        if (spec->detach && !g_str_has_prefix(*name, "accel") &&
            !jx_is_one_of(*name, "priority|dry-run"))
            return jx_fail(error, JX_ERROR_INVALID,
                           "--%s needs a command, and a reservation has none", *name);
    }
    if (spec->detach && (!spec->accel || g_str_equal(spec->accel, "none")))
        return jx_fail(error, JX_ERROR_INVALID, "no cards are named; give --accel VENDOR:N");
    return true;
}

static bool finish_on_host(JxSpec *spec, GError **error)
{
    spec->detach = spec->reserved_ms || spec->reserved_while;
    spec->remove = true;
    if (!check_host_options(spec, error) || !check_watching(spec, error) ||
        !jx_finish_cards(spec, error))
        return false;
    jx_finish_secrets(spec);
    jx_finish_variables(spec);
    unbuffer_python(spec);
    const char *program = json_string_value(json_array_get(jx_json_at(spec->request, "Cmd"), 0));
    if (!spec->title)
        spec->title = program ? g_path_get_basename(program) : g_strdup("reservation");
    return true;
}

bool jx_spec_finish(JxSpec *spec, GError **error)
{
    if (spec->on_host)
        return finish_on_host(spec, error);
    if (!settle_image(spec, error) || !check_cluster(spec, error) || !check_watching(spec, error) ||
        !check_secrets(spec, error) || !check_content_trust(spec, error) ||
        !check_logging(spec, error) || !settle_removal(spec, error) ||
        !settle_health(spec, error) || !jx_finish_networks(spec, error))
        return false;
    describe_streams(spec);
    if (spec->cidfile)
        jx_json_set(spec->request, "HostConfig.ContainerIDFile", json_string(spec->cidfile));
    jx_finish_secrets(spec);
    jx_finish_variables(spec);
    unbuffer_python(spec);
    jx_finish_mounts(spec);
    jx_finish_devices(spec);
    return jx_finish_cards(spec, error) && jx_finish_workspace(spec, error) &&
           jx_finish_seccomp(spec, error);
}

bool jx_spec_is_noticeable(const JxSpec *spec)
{
    static const char *const options[] = {"name", "cidfile", "label", "publish", "volumes-from"};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        if (jx_spec_given(spec, options[i]))
            return true;
    }
    const json_t *binds = jx_json_at(spec->request, "HostConfig.Binds");
    for (size_t i = 0; i < json_array_size(binds); i++) {
        if (*json_string_value(json_array_get(binds, i)) != '/')
            return true;
    }
    const json_t *mounts = jx_json_at(spec->request, "HostConfig.Mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        if (jx_json_is(json_array_get(mounts, i), "Type", "volume"))
            return true;
    }
    const char *network = jx_json_string(spec->request, "HostConfig.NetworkMode");
    return jx_json_true(spec->request, "HostConfig.PublishAllPorts") ||
           (network &&
            !g_strv_contains((const char *[]){"default", "bridge", "host", "none", NULL}, network));
}
