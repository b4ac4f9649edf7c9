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
    "pid",
    "platform",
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
    "stop-timeout",
    "sysctl",
    "timeout",
    "tmpfs",
    "toleration",
    "user",
    "workdir",
    "workspace-claim",
    NULL,
};

#define NO_LOCAL_FILES "its nodes cannot see this machine's files; use --workspace-claim"
#define CARDS_BY_COUNT "its device plugin hands out the cards; use --accel VENDOR:N"

static const struct {
    const char *option, *advice;
} advice[] = {
    {"volume", NO_LOCAL_FILES},
    {"mount", NO_LOCAL_FILES},
    {"workspace", NO_LOCAL_FILES},
    {"accel-all", CARDS_BY_COUNT},
    {"accel-share", CARDS_BY_COUNT},
    {"priority", "its scheduler orders the jobs that wait"},
    {"gpus", CARDS_BY_COUNT},
    {"device", CARDS_BY_COUNT},
    {"runtime", "use --accel VENDOR:N, and --runtime-class if the cluster needs one"},
    {"restart", "use --retries"},
};

static bool check_workspace(const JxSpec *spec, GError **error)
{
    if (spec->no_workspace || spec->cluster.workspace_claim)
        return true;
    const char *first = json_string_value(json_array_get(jx_json_at(spec->request, "Cmd"), 0));
    if (!*spec->cluster.context && !spec->job_form && first && g_str_has_prefix(first, "--"))
        return jx_fail(error, JX_ERROR_INVALID,
                       "'%s' is read as the image, and what follows as its command; write "
                       "--cluster=%s for a context, and give --workspace-claim NAME[:SUBPATH] or "
                       "--no-workspace before the image",
                       spec->image, spec->image);
    return jx_fail(error, JX_ERROR_INVALID,
                   "a cluster cannot mount this machine's folder as the workspace; give "
                   "--workspace-claim NAME[:SUBPATH], or --no-workspace");
}

bool jx_check_cluster_options(const JxSpec *spec, GError **error)
{
    g_autofree const char **given = jx_spec_given_names(spec);
    for (const char **name = given; *name; name++) {
        if (g_strv_contains(understood, *name))
            continue;
        const char *remedy = "leave it out";
        for (size_t i = 0; i < G_N_ELEMENTS(advice); i++) {
            if (g_str_equal(advice[i].option, *name))
                remedy = advice[i].advice;
        }
        return jx_fail(error, JX_ERROR_INVALID, "--%s has no meaning on a cluster: %s", *name,
                       remedy);
    }
    return check_workspace(spec, error);
}

bool jx_refuse_value(GError **error, const char *option, const char *value, const char *expected)
{
    return jx_fail(error, JX_ERROR_INVALID, "--%s %s has no meaning on a cluster: expected %s",
                   option, value, expected);
}
