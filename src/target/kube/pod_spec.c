#include "target/kube/pod_spec.h"

#include "base/environment.h"
#include "base/units.h"
#include "cards/accel.h"
#include "target/kube/refusals.h"

#include <string.h>

/* The parts of a pod that is being written. */
typedef struct {
    const JxSpec *spec;
    json_t *request;    /* the spec's, with the vendor's settings */
    const json_t *host; /* its HostConfig */
    json_t *pod, *container;
    const char *secret;
} Parts;

/* NULL past the end. */
static const char *item(const json_t *object, const char *key, size_t index)
{
    return json_string_value(json_array_get(json_object_get(object, key), index));
}

/* Kubernetes expands $(NAME) in commands and variables, and reads $$ as $. */
static json_t *literal(const char *text)
{
    g_autoptr(GString) escaped = g_string_new(NULL);
    for (; *text; text++)
        g_string_append_len(escaped, *text == '$' ? "$$" : text, *text == '$' ? 2 : 1);
    return jx_json_text(escaped->str);
}

static json_t *quantity(gint64 bytes)
{
    static const char *const units[] = {"", "Ki", "Mi", "Gi", "Ti"};
    size_t unit = 0;
    for (; bytes % 1024 == 0 && unit + 1 < G_N_ELEMENTS(units); unit++)
        bytes /= 1024;
    return json_sprintf("%" G_GINT64_FORMAT "%s", bytes, units[unit]);
}

static bool write_command(const Parts *parts, GError **error)
{
    const char *program = item(parts->request, "Entrypoint", 0);
    bool cleared = program && !*program;
    if (cleared && !item(parts->request, "Cmd", 0))
        return jx_fail(error, JX_ERROR_INVALID, "--entrypoint '' needs a command");
    const char *word = NULL;
    for (size_t i = 0; !cleared && (word = item(parts->request, "Entrypoint", i)); i++)
        jx_json_append(parts->container, "command", literal(word));
    for (size_t i = 0; (word = item(parts->request, "Cmd", i)); i++)
        jx_json_append(parts->container, cleared ? "command" : "args", literal(word));
    const char *folder = jx_json_string(parts->request, "WorkingDir");
    if (folder && *folder)
        jx_json_set(parts->container, "workingDir", json_string(folder));
    return true;
}

static bool write_environment(const Parts *parts, GError **error)
{
    json_auto_t *by_name = json_object();
    const char *variable = NULL;
    for (size_t i = 0; (variable = item(parts->request, "Env", i)); i++) {
        g_autofree char *name = jx_variable_name(variable);
        const char *equals = strchr(variable, '=');
        /* This variable would override the device plugin's, and so reach other jobs' cards. */
        if (parts->spec->accel && g_str_has_suffix(name, "_VISIBLE_DEVICES") &&
            !g_str_has_prefix(name, "CUDA_") && !g_str_has_prefix(name, "HIP_") &&
            !g_str_has_prefix(name, "ROCR_"))
            return jx_fail(error, JX_ERROR_INVALID,
                           "--env %s has no meaning on a cluster: its device plugin sets it", name);
        if (equals)
            json_object_set_new(by_name, name,
                                json_pack("{ss so}", "name", name, "value", literal(equals + 1)));
    }
    for (guint i = 0; i < parts->spec->secrets->len; i++) {
        g_autofree char *name = jx_variable_name(parts->spec->secrets->pdata[i]);
        json_object_set_new(by_name, name,
                            json_pack("{ss s{s{ss ss}}}", "name", name, "valueFrom", "secretKeyRef",
                                      "name", parts->secret, "key", name));
    }
    json_t *entry = NULL;
    json_object_foreach(by_name, variable, entry)
        jx_json_append(parts->container, "env", json_incref(entry));
    return true;
}

static bool write_cards(const Parts *parts, GError **error)
{
    JxAccel accel = {0};
    if (parts->spec->accel && !jx_accel_parse(parts->spec->accel, &accel, error))
        return false;
    if (!accel.vendor)
        return true;
    if (accel.count == JX_ALL_CARDS)
        return jx_fail(error, JX_ERROR_INVALID,
                       "--accel %s has no meaning on a cluster: give a count, such as --accel %s:8",
                       parts->spec->accel, accel.vendor->name);
    accel.vendor->configure(parts->request, accel.count);
    json_object_set_new(jx_json_ensure_object(parts->container, "resources.limits"),
                        accel.vendor->resource, json_sprintf("%u", accel.count));
    return true;
}

static void write_limits(const Parts *parts)
{
    gint64 memory = jx_json_integer(parts->host, "Memory");
    gint64 reservation = jx_json_integer(parts->host, "MemoryReservation");
    gint64 nanocpus = jx_json_integer(parts->host, "NanoCpus");
    if (memory > 0)
        jx_json_set(parts->container, "resources.limits.memory", quantity(memory));
    if (reservation > 0)
        jx_json_set(parts->container, "resources.requests.memory", quantity(reservation));
    if (nanocpus > 0)
        jx_json_set(parts->container, "resources.limits.cpu",
                    json_sprintf("%" G_GINT64_FORMAT "m", MAX(nanocpus / 1000000, 1)));
}

static void add_volume(const Parts *parts, const char *name, json_t *volume, json_t *mount)
{
    json_object_set_new(volume, "name", json_string(name));
    json_object_set_new(mount, "name", json_string(name));
    jx_json_append(parts->pod, "volumes", volume);
    jx_json_append(parts->container, "volumeMounts", mount);
}

static void add_memory_volume(const Parts *parts, const char *name, const char *target, gint64 size)
{
    add_volume(parts, name,
               json_pack("{s{ss so*}}", "emptyDir", "medium", "Memory", "sizeLimit",
                         size > 0 ? quantity(size) : NULL),
               json_pack("{ss}", "mountPath", target));
}

static bool write_tmpfs(const Parts *parts, const char *target, const char *settings,
                        GError **error)
{
    gint64 size = 0;
    g_auto(GStrv) options = g_strsplit(settings, ",", -1);
    for (char **option = options; *option; option++) {
        if (!g_str_equal(*option, "rw") && !g_str_equal(*option, "exec") &&
            !(g_str_has_prefix(*option, "size=") &&
              jx_parse_size(*option + strlen("size="), &size, NULL)))
            return jx_refuse_value(error, "tmpfs", *option, "rw, exec or size=SIZE");
    }
    g_autofree char *name =
        g_strdup_printf("tmpfs-%zu", json_array_size(json_object_get(parts->pod, "volumes")));
    add_memory_volume(parts, name, target, size);
    return true;
}

static bool write_volumes(const Parts *parts, GError **error)
{
    const char *claim = parts->spec->cluster.workspace_claim;
    if (claim) {
        g_auto(GStrv) fields = g_strsplit(claim, ":", 2);
        g_autofree char *bounded = g_strconcat("/", fields[0] ? fields[1] : "", NULL);
        if (!fields[0] || !*fields[0] || bounded[1] == '/' || strstr(bounded, "/../") ||
            g_str_has_suffix(bounded, "/.."))
            return jx_fail(error, JX_ERROR_INVALID,
                           "--workspace-claim: expected NAME[:SUBPATH], where SUBPATH is a "
                           "relative path inside the claim");
        add_volume(parts, "workspace",
                   json_pack("{s{ss}}", "persistentVolumeClaim", "claimName", fields[0]),
                   json_pack("{ss ss*}", "mountPath", "/workspace", "subPath", fields[1]));
    }
    if (jx_json_integer(parts->host, "ShmSize") > 0)
        add_memory_volume(parts, "shm", "/dev/shm", jx_json_integer(parts->host, "ShmSize"));
    const char *target = NULL;
    json_t *settings = NULL;
    json_object_foreach(json_object_get(parts->host, "Tmpfs"), target, settings) {
        if (!write_tmpfs(parts, target, json_string_value(settings), error))
            return false;
    }
    return true;
}

static json_t *numeric_id(const char *text, const char *option, GError **error)
{
    gint64 id = 0;
    if (g_str_equal(text, "root") || g_ascii_string_to_signed(text, 10, 0, G_MAXINT32, &id, NULL))
        return json_integer(id);
    jx_refuse_value(error, option, text, "a number, for Kubernetes looks up no names");
    return NULL;
}

static bool write_user(const Parts *parts, GError **error)
{
    static const char *const keys[] = {"securityContext.runAsUser", "securityContext.runAsGroup"};
    const char *user = jx_json_string(parts->request, "User");
    g_auto(GStrv) ids = g_strsplit(user ? user : "", ":", 2);
    for (size_t i = 0; i < G_N_ELEMENTS(keys) && ids[i]; i++) {
        json_t *id = numeric_id(ids[i], "user", error);
        if (!id)
            return false;
        jx_json_set(parts->container, keys[i], id);
    }
    const char *group = NULL;
    for (size_t i = 0; (group = item(parts->host, "GroupAdd", i)); i++) {
        json_t *id = numeric_id(group, "group-add", error);
        if (!id)
            return false;
        jx_json_append(parts->pod, "securityContext.supplementalGroups", id);
    }
    return true;
}

static void write_capabilities(const Parts *parts, const char *from, const char *to)
{
    const char *given = NULL;
    for (size_t i = 0; (given = item(parts->host, from, i)); i++) {
        g_autofree char *name = g_ascii_strup(given, -1);
        jx_json_append(parts->container, to,
                       json_string(name + (g_str_has_prefix(name, "CAP_") ? strlen("CAP_") : 0)));
    }
}

static bool write_security(const Parts *parts, GError **error)
{
    json_t *context = jx_json_ensure_object(parts->container, "securityContext");
    bool privileged = jx_json_true(parts->host, "Privileged");
    /* Docker filters system calls unless told otherwise; Kubernetes only when told to. */
    const char *seccomp = privileged ? "Unconfined" : "RuntimeDefault";
    const char *given = NULL;
    for (size_t i = 0; (given = item(parts->host, "SecurityOpt", i)); i++) {
        g_autofree char *option = g_strdelimit(g_strdup(given), ":", '=');
        if (g_str_equal(option, "no-new-privileges") ||
            g_str_equal(option, "no-new-privileges=true"))
            jx_json_set(context, "allowPrivilegeEscalation", json_false());
        else if (g_str_equal(option, "seccomp=unconfined"))
            seccomp = "Unconfined";
        else if (!g_str_equal(option, "seccomp=builtin"))
            return jx_refuse_value(error, "security-opt",
                                   g_str_has_prefix(option, "seccomp=") ? "seccomp=FILE" : given,
                                   "no-new-privileges or seccomp=unconfined");
    }
    if (json_object_get(parts->host, "MaskedPaths"))
        return jx_refuse_value(error, "security-opt", "systempaths",
                               "no-new-privileges or seccomp=unconfined");
    jx_json_set(context, "seccompProfile.type", json_string(seccomp));
    if (privileged)
        jx_json_set(context, "privileged", json_true());
    if (jx_json_true(parts->host, "ReadonlyRootfs"))
        jx_json_set(context, "readOnlyRootFilesystem", json_true());
    write_capabilities(parts, "CapAdd", "securityContext.capabilities.add");
    write_capabilities(parts, "CapDrop", "securityContext.capabilities.drop");

    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(parts->host, "Sysctls"), name, value)
        jx_json_append(parts->pod, "securityContext.sysctls",
                       json_pack("{ss sO}", "name", name, "value", value));
    return write_user(parts, error);
}

static bool write_namespaces(const Parts *parts, GError **error)
{
    static const char *const own[] = {"", "default", "bridge", "private", NULL};
    static const struct {
        const char *option, *from, *to;
    } namespaces[] = {{"network", "NetworkMode", "hostNetwork"},
                      {"ipc", "IpcMode", "hostIPC"},
                      {"pid", "PidMode", "hostPID"}};
    for (size_t i = 0; i < G_N_ELEMENTS(namespaces); i++) {
        const char *mode = jx_json_string(parts->host, namespaces[i].from);
        if (g_strcmp0(mode, "host") == 0)
            jx_json_set(parts->pod, namespaces[i].to, json_true());
        else if (mode && !g_strv_contains(own, mode))
            return jx_refuse_value(error, namespaces[i].option, mode, "host");
    }
    if (json_object_size(jx_json_at(parts->request, "NetworkingConfig.EndpointsConfig")) > 1)
        return jx_refuse_value(error, "network", "given twice", "one network");
    /* The pod's pause process then serves as the init: it reaps, and the job, no longer process 1,
     * is ended by a SIGTERM that it has no handler for. */
    const json_t *init = json_object_get(parts->host, "Init");
    if (!json_is_false(init) && !jx_json_true(parts->pod, "hostPID"))
        jx_json_set(parts->pod, "shareProcessNamespace", json_true());
    return true;
}

static bool write_names(const Parts *parts, GError **error)
{
    const char *text = jx_json_string(parts->request, "Hostname");
    if (text && *text)
        jx_json_set(parts->pod, "hostname", json_string(text));
    for (size_t i = 0; (text = item(parts->host, "ExtraHosts", i)); i++) {
        g_auto(GStrv) pair = g_strsplit(text, ":", 2);
        if (!g_hostname_is_ip_address(pair[1]))
            return jx_refuse_value(error, "add-host", text, "NAME:IP");
        jx_json_append(parts->pod, "hostAliases",
                       json_pack("{ss s[s]}", "ip", pair[1], "hostnames", pair[0]));
    }
    for (size_t i = 0; (text = item(parts->host, "Dns", i)); i++) {
        jx_json_set(parts->pod, "dnsPolicy", json_string("None"));
        jx_json_append(parts->pod, "dnsConfig.nameservers", json_string(text));
    }
    for (size_t i = 0; (text = item(parts->host, "DnsSearch", i)); i++)
        jx_json_append(parts->pod, "dnsConfig.searches", json_string(text));
    for (size_t i = 0; (text = item(parts->host, "DnsOptions", i)); i++) {
        g_auto(GStrv) pair = g_strsplit(text, ":", 2);
        if (*text)
            jx_json_append(parts->pod, "dnsConfig.options",
                           json_pack("{ss ss*}", "name", pair[0], "value", pair[1]));
    }
    return true;
}

static bool write_toleration(const Parts *parts, const char *text, GError **error)
{
    static const char *const effects[] = {"NoSchedule", "PreferNoSchedule", "NoExecute", NULL};
    g_autofree char *copy = g_strdup(text);
    char *effect = copy;
    char *value = strsep(&effect, ":");
    const char *key = strsep(&value, "=");
    if (!*key || (effect && !g_strv_contains(effects, effect)))
        return jx_fail(
            error, JX_ERROR_INVALID,
            "--toleration: expected KEY[=VALUE][:NoSchedule|PreferNoSchedule|NoExecute], "
            "not '%s'",
            text);
    jx_json_append(parts->pod, "tolerations",
                   json_pack("{ss ss ss* ss*}", "key", key, "operator", value ? "Equal" : "Exists",
                             "value", value, "effect", effect));
    return true;
}

static void select_nodes(const Parts *parts, const char *label, const char *value)
{
    json_object_set_new(jx_json_ensure_object(parts->pod, "nodeSelector"), label,
                        json_string(value));
}

static bool write_placement(const Parts *parts, GError **error)
{
    const JxSpec *spec = parts->spec;
    if (spec->platform) {
        g_auto(GStrv) fields = g_strsplit(spec->platform, "/", -1);
        if (g_strv_length(fields) < 2)
            return jx_refuse_value(error, "platform", spec->platform, "OS/ARCH");
        select_nodes(parts, "kubernetes.io/os", fields[0]);
        select_nodes(parts, "kubernetes.io/arch", fields[1]);
    }
    for (guint i = 0; i < spec->cluster.node_selectors->len; i++) {
        const char *text = spec->cluster.node_selectors->pdata[i];
        g_autofree char *label = jx_variable_name(text);
        select_nodes(parts, label, strchr(text, '=') + 1);
    }
    for (guint i = 0; i < spec->cluster.tolerations->len; i++) {
        if (!write_toleration(parts, spec->cluster.tolerations->pdata[i], error))
            return false;
    }
    for (guint i = 0; i < spec->cluster.pull_secrets->len; i++)
        jx_json_append(parts->pod, "imagePullSecrets",
                       json_pack("{ss}", "name", spec->cluster.pull_secrets->pdata[i]));
    if (spec->cluster.runtime_class)
        jx_json_set(parts->pod, "runtimeClassName", json_string(spec->cluster.runtime_class));
    return true;
}

json_t *jx_pod_spec(const JxSpec *spec, const char *secret, gint64 grace_seconds, GError **error)
{
    static const char *const policies[] = {
        [JX_PULL_MISSING] = "IfNotPresent", [JX_PULL_ALWAYS] = "Always", [JX_PULL_NEVER] = "Never"};
    json_t *container = json_pack("{ss ss* ss}", "name", JX_CONTAINER_NAME, "image", spec->image,
                                  "imagePullPolicy", policies[spec->pull]);
    json_auto_t *pod =
        json_pack("{ss sI sb sb s[o]}", "restartPolicy", "Never", "terminationGracePeriodSeconds",
                  (json_int_t)grace_seconds, "automountServiceAccountToken", false,
                  "enableServiceLinks", false, "containers", container);
    json_auto_t *request = json_deep_copy(spec->request);
    Parts parts = {spec, request,   jx_json_ensure_object(request, "HostConfig"),
                   pod,  container, secret};
    if (!write_cards(&parts, error) || !write_command(&parts, error) ||
        !write_environment(&parts, error) || !write_volumes(&parts, error) ||
        !write_security(&parts, error) || !write_namespaces(&parts, error) ||
        !write_names(&parts, error) || !write_placement(&parts, error))
        return NULL;
    write_limits(&parts);
    return g_steal_pointer(&pod);
}
