#include "target/kube/pod_spec.h"

#include "base/environment.h"
#include "base/request.h"
#include "base/units.h"
#include "cards/accel.h"
#include "session/protocol.h"
#include "session/resumable.h"
#include "spec/image_config.h"
#include "spec/pod_template.h"
#include "target/kube/pod_workspace.h"
#include "target/kube/refusals.h"

#include <string.h>

/* The parts of a pod that is being written. */
typedef struct {
    const JxSpec *spec;
    json_t *request;    /* the spec's, with the vendor's settings */
    const json_t *host; /* its HostConfig */
    json_t *pod, *container;
    guint number;       /* of the container */
    const char *secret; /* the Secret that has its secrets; NULL if they come over the session */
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

char *jx_secret_key(guint container, const char *entry)
{
    g_autofree char *name = jx_variable_name(entry);
    return container ? g_strdup_printf("%u.%s", container, name) : g_steal_pointer(&name);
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
    for (guint i = 0; parts->secret && i < parts->spec->secrets->len; i++) {
        g_autofree char *name = jx_variable_name(parts->spec->secrets->pdata[i]);
        g_autofree char *key = jx_secret_key(parts->number, parts->spec->secrets->pdata[i]);
        json_object_set_new(by_name, name,
                            json_pack("{ss s{s{ss ss}}}", "name", name, "valueFrom", "secretKeyRef",
                                      "name", parts->secret, "key", key));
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
    g_autofree char *shm =
        parts->number ? g_strdup_printf("shm-%u", parts->number) : g_strdup("shm");
    if (jx_json_integer(parts->host, "ShmSize") > 0)
        add_memory_volume(parts, shm, "/dev/shm", jx_json_integer(parts->host, "ShmSize"));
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
    /* The `restricted` policy wants this said. */
    if (jx_json_integer(parts->container, keys[0]))
        jx_json_set(parts->container, "securityContext.runAsNonRoot", json_true());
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
    /* Otherwise such a pod has its node's resolver, which knows no Service. */
    if (jx_json_true(parts->pod, "hostNetwork"))
        jx_json_set(parts->pod, "dnsPolicy", json_string("ClusterFirstWithHostNet"));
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

/* The supervisor */

const char *jx_pod_life_name(JxPodLife life)
{
    return (const char *[]){NULL, JX_LIFE_ATTENDED, JX_LIFE_DETACHED, JX_LIFE_COLLECTED}[life];
}

bool jx_pod_starts_alone(const JxPodPlan *plan)
{
    return plan->life == JX_POD_PLAIN || plan->life == JX_POD_DETACHED;
}

static json_t *number(gint64 value)
{
    return json_sprintf("%" G_GINT64_FORMAT, value);
}

static void write_supervisor(const Parts *parts, const JxPodPlan *plan, const char *secret)
{
    const JxSpec *spec = plan->spec;
    jx_json_set(parts->container, "command",
                json_pack("[sss oooo]", JX_POD_PROGRAM_FOLDER "/" JX_SUPERVISOR_NAME, JX_MODE_POD,
                          jx_pod_life_name(plan->life), number(plan->silence_ms),
                          number(spec->timeout_ms), number(spec->stop_timeout_ms),
                          number(jx_image_stop_signal(plan->image, spec->request))));
    json_object_del(parts->container, "args");
    g_auto(GStrv) words = jx_image_command(plan->image, spec->request);
    for (char **word = words; *word && jx_pod_starts_alone(plan); word++)
        jx_json_append(parts->container, "args", literal(*word));
    add_volume(parts, "jobexec-program",
               json_pack("{s{so si}}", "secret", "secretName",
                         json_sprintf("%s" JX_PROGRAM_SUFFIX, secret), "defaultMode", 0555),
               json_pack("{ss sb}", "mountPath", JX_POD_PROGRAM_FOLDER, "readOnly", true));
    add_volume(parts, "jobexec-run", json_pack("{s{}}", "emptyDir"),
               json_pack("{ss}", "mountPath", JX_POD_RUN_FOLDER));
}

/* Several nodes */

char **jx_first_node_variables(const JxSpec *spec, const char *address)
{
    static const char *const names[] = {"JOBEXEC_MASTER_ADDR", "MASTER_ADDR", "PET_MASTER_ADDR"};
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; spec->cluster.nodes && i < G_N_ELEMENTS(names); i++) {
        g_autofree char *entry = g_strconcat(names[i], "=", address, NULL);
        if (!jx_request_variable(spec->request, names[i]))
            g_strv_builder_add(builder, entry);
    }
    return g_strv_builder_end(builder);
}

/* Before write_environment(). The user's own variables stand. */
static void write_ranks(const Parts *parts, const JxPodNames *names)
{
    static const char *const ranks[] = {"JOBEXEC_NODE_RANK", "NODE_RANK", "PET_NODE_RANK"};
    const JxSpec *spec = parts->spec;
    for (size_t i = 0; i < G_N_ELEMENTS(ranks); i++) {
        if (!jx_request_variable(parts->request, ranks[i]))
            jx_json_append(parts->container, "env",
                           json_pack("{ss s{s{ss}}}", "name", ranks[i], "valueFrom", "fieldRef",
                                     "fieldPath",
                                     "metadata.annotations['" JX_RANK_ANNOTATION "']"));
    }
    g_autofree char *first = g_strdup_printf("%s-0.%s", names->job, names->owned);
    g_auto(GStrv) addresses = jx_first_node_variables(spec, first);
    for (char **entry = addresses; *entry; entry++)
        jx_json_append(parts->request, "Env", json_string(*entry));
    jx_request_default_variable(parts->request, "MASTER_PORT", "29500");
    g_autofree char *port = g_strdup(jx_request_variable(parts->request, "MASTER_PORT"));
    jx_request_default_variable(parts->request, "PET_MASTER_PORT", port);
    g_autofree char *count = g_strdup_printf("%u", spec->cluster.nodes);
    jx_request_default_variable(parts->request, "JOBEXEC_NODES", count);
    jx_request_default_variable(parts->request, "PET_NNODES", count);
    JxAccel accel = {0};
    if (spec->accel && jx_accel_parse(spec->accel, &accel, NULL) && accel.vendor) {
        g_autofree char *cards = g_strdup_printf("%u", accel.count);
        jx_request_default_variable(parts->request, "PET_NPROC_PER_NODE", cards);
    }
    jx_json_set(parts->pod, "subdomain", json_string(names->owned));
}

/* The containers */

/* Gives the container's parts, whose `request` is the caller's to free. */
static Parts add_container(json_t *pod, const JxSpec *spec, const char *name, const char *secret)
{
    static const char *const policies[] = {
        [JX_PULL_MISSING] = "IfNotPresent", [JX_PULL_ALWAYS] = "Always", [JX_PULL_NEVER] = "Never"};
    guint count = json_array_size(json_object_get(pod, "containers"));
    json_t *container = json_pack("{ss ss* ss}", "name", name, "image", spec->image,
                                  "imagePullPolicy", policies[spec->pull]);
    jx_json_append(pod, "containers", container);
    json_t *request = json_deep_copy(spec->request);
    return (Parts){spec,  request, jx_json_ensure_object(request, "HostConfig"), pod, container,
                   count, secret};
}

static bool write_container(const Parts *parts, GError **error)
{
    if (!write_cards(parts, error) || !write_command(parts, error) ||
        !write_environment(parts, error) || !write_volumes(parts, error) ||
        !write_security(parts, error))
        return false;
    write_limits(parts);
    return true;
}

/* The check runs each second, for as long as the engine would have taken to give up. */
static void write_health_check(const Parts *parts)
{
    enum {
        USUAL_SECONDS = 30,
        USUAL_RETRIES = 3,
        NANOSECONDS = 1000000000,
    };
    const json_t *check = json_object_get(parts->request, "Healthcheck");
    if (!item(check, "Test", 1))
        return;
    gint64 interval = jx_json_integer(check, "Interval") / NANOSECONDS;
    gint64 timeout = jx_json_integer(check, "Timeout") / NANOSECONDS;
    gint64 retries = jx_json_integer(check, "Retries");
    gint64 tries = (jx_json_integer(check, "StartPeriod") / NANOSECONDS) +
                   ((jx_json_at(check, "Interval") ? MAX(interval, 1) : USUAL_SECONDS) *
                    (retries ? retries : USUAL_RETRIES));
    jx_json_set(parts->container, "startupProbe",
                json_pack("{s{s[sso]} si sI sI}", "exec", "command", "/bin/sh", "-c",
                          literal(item(check, "Test", 1)), "periodSeconds", 1, "timeoutSeconds",
                          (json_int_t)(timeout ? timeout : USUAL_SECONDS), "failureThreshold",
                          (json_int_t)MIN(tries, G_MAXINT32)));
}

/* A service shares the pod's network, in which its name stands for this very pod. */
static bool write_service(json_t *pod, json_t *loopback, const JxSpec *spec, const char *secret,
                          GError **error)
{
    g_autofree char *host = g_ascii_strdown(spec->name, -1);
    g_autofree char *name = g_strconcat(JX_SERVICE_PREFIX, host, NULL);
    g_strcanon(name, G_CSET_a_2_z G_CSET_DIGITS, '-');
    Parts parts = add_container(pod, spec, name, secret);
    json_auto_t *request = parts.request;
    jx_json_append(loopback, "hostnames", json_string(host));
    write_health_check(&parts);
    bool is_written = jx_check_service_options(spec, error) && write_container(&parts, error);
    g_prefix_error(error, "service %s: ", spec->name);
    return is_written;
}

json_t *jx_pod_spec(const JxPodPlan *plan, const JxPodNames *names, gint64 grace_seconds,
                    GError **error)
{
    const JxSpec *spec = plan->spec;
    json_auto_t *pod =
        json_pack("{ss sI sb sb}", "restartPolicy", "Never", "terminationGracePeriodSeconds",
                  (json_int_t)grace_seconds, "automountServiceAccountToken", false,
                  "enableServiceLinks", false);
    Parts parts = add_container(pod, spec, JX_CONTAINER_NAME,
                                jx_pod_starts_alone(plan) ? names->owned : NULL);
    json_auto_t *request = parts.request;
    /* A vendor's settings would put the services on the node's network. */
    bool has_services = plan->services && plan->services->len;
    if (has_services && !jx_spec_given(spec, "network"))
        jx_json_set(request, "HostConfig.NetworkMode", json_string("bridge"));
    if (spec->cluster.nodes)
        write_ranks(&parts, names);
    /* The node makes the workspace's folder as root. */
    if (spec->workspace_source)
        jx_trust_folder(plan->image, request, spec->workspace_target);
    if (!write_container(&parts, error) || !write_namespaces(&parts, error) ||
        !write_names(&parts, error) || !write_placement(&parts, error))
        return NULL;
    jx_mount_travelling_folders(plan, pod, parts.container);
    if (plan->life != JX_POD_PLAIN)
        write_supervisor(&parts, plan, names->owned);
    /* Where a container has no supervisor, the pod's pause process serves as its init: that reaps,
     * and the program, no longer process 1, is ended by a SIGTERM that it has no handler for. */
    if ((plan->life == JX_POD_PLAIN || has_services) &&
        !json_is_false(json_object_get(parts.host, "Init")) && !jx_json_true(pod, "hostPID"))
        jx_json_set(pod, "shareProcessNamespace", json_true());
    json_auto_t *loopback = json_pack("{ss}", "ip", "127.0.0.1");
    if (has_services)
        jx_json_append(pod, "hostAliases", json_incref(loopback));
    for (guint i = 0; plan->services && i < plan->services->len; i++) {
        if (!write_service(pod, loopback, plan->services->pdata[i], names->owned, error))
            return NULL;
    }
    return g_steal_pointer(&pod);
}
