#include "target/kube/refusals.h"

/* An option that is added to the table is refused here until it is given a meaning. */
static const char *const understood[] = {
    "accel",
    "accel-wait",
    "add-host",
    "cap-add",
    "cap-drop",
    "cluster",
    "cpus",
    "disable-content-trust",
    "dns",
    "dns-option",
    "dns-search",
    "dry-run",
    "entrypoint",
    "env",
    "env-file",
    "group-add",
    "hostname",
    "idle-timeout",
    "image",
    "init",
    "interactive",
    "ipc",
    "keep",
    "label",
    "memory",
    "memory-reservation",
    "name",
    "namespace",
    "network",
    "no-healthcheck",
    "no-workspace",
    "node-selector",
    "nodes",
    "pid",
    "platform",
    "pod-template",
    "privileged",
    "pull",
    "pull-secret",
    "quiet",
    "read-only",
    "retries",
    "rm",
    "runtime-class",
    "secret",
    "secret-file",
    "security-opt",
    "shm-size",
    "stop-signal",
    "stop-timeout",
    "sysctl",
    "timeout",
    "tmpfs",
    "toleration",
    "tty",
    "user",
    "workdir",
    "workspace",
    "workspace-claim",
    NULL,
};

#define NO_LOCAL_FILES                                                                  \
    "its nodes cannot see this machine's files; use the workspace, or a claim through " \
    "--workspace-claim or --pod-template"
#define CARDS_BY_COUNT "its device plugin hands out the cards; use --accel VENDOR:N"

static const struct {
    const char *option, *advice;
} advice[] = {
    {"volume", NO_LOCAL_FILES},
    {"mount", NO_LOCAL_FILES},
    {"accel-all", CARDS_BY_COUNT},
    {"accel-share", CARDS_BY_COUNT},
    {"priority", "its scheduler orders the jobs that wait"},
    {"gpus", CARDS_BY_COUNT},
    {"device", CARDS_BY_COUNT},
    {"runtime", "use --accel VENDOR:N, and --runtime-class if the cluster needs one"},
    {"restart", "use --retries"},
};

/* The other options would apply to the whole pod. */
static const char *const understood_for_service[] = {
    "accel",
    "accel-wait",
    "cap-add",
    "cap-drop",
    "cpus",
    "entrypoint",
    "env",
    "env-file",
    "health-cmd",
    "health-interval",
    "health-retries",
    "health-start-period",
    "health-timeout",
    "image",
    "memory",
    "memory-reservation",
    "name",
    "no-healthcheck",
    "no-workspace",
    "privileged",
    "publish",
    "pull",
    "read-only",
    "security-opt",
    "shm-size",
    "tmpfs",
    "user",
    "workdir",
    NULL,
};

static bool check_given(const JxSpec *spec, const char *const *known, GError **error)
{
    g_autofree const char **given = jx_spec_given_names(spec);
    for (const char **name = given; *name; name++) {
        if (g_strv_contains(known, *name))
            continue;
        const char *remedy = "leave it out";
        for (size_t i = 0; i < G_N_ELEMENTS(advice); i++) {
            if (g_str_equal(advice[i].option, *name))
                remedy = advice[i].advice;
        }
        return jx_fail(error, JX_ERROR_INVALID, "--%s has no meaning on a cluster: %s", *name,
                       remedy);
    }
    return true;
}

bool jx_check_cluster_options(const JxSpec *spec, GError **error)
{
    const char *first = json_string_value(json_array_get(jx_json_at(spec->request, "Cmd"), 0));
    if (!*spec->cluster.context && !spec->job_form && !spec->no_workspace &&
        !spec->cluster.workspace_claim && first && g_str_has_prefix(first, "--"))
        return jx_fail(error, JX_ERROR_INVALID,
                       "'%s' is read as the image, and what follows as its command; write "
                       "--cluster=%s for a context, or give --no-workspace before the image",
                       spec->image, spec->image);
    if (spec->cluster.nodes > 1 && (spec->tty || jx_spec_given(spec, "hostname")))
        return jx_fail(error, JX_ERROR_INVALID, "--%s is for one pod, and cannot go with --nodes",
                       spec->tty ? "tty" : "hostname");
    return check_given(spec, understood, error);
}

bool jx_check_service_options(const JxSpec *spec, GError **error)
{
    return check_given(spec, understood_for_service, error);
}

const char *jx_need_of_supervisor(const JxSpec *spec)
{
    if (spec->workspace_source)
        return "the workspace needs one to travel; --workspace-claim and --no-workspace do not";
    if (spec->interactive || spec->tty)
        return "-i and -t need one";
    if (spec->cluster.nodes)
        return "--nodes needs one";
    return jx_spec_given(spec, "stop-signal") ? "--stop-signal needs one" : NULL;
}

bool jx_refuse_value(GError **error, const char *option, const char *value, const char *expected)
{
    return jx_fail(error, JX_ERROR_INVALID, "--%s %s has no meaning on a cluster: expected %s",
                   option, value, expected);
}
