#include "cluster/manifest.h"

#include "accel/accel.h"
#include "base/environment.h"
#include "base/units.h"

#include <string.h>

enum {
    LONGEST_NAME = 63,
    LONGEST_STEM = 40,
    HOUR = 3600,
    DAY = 24 * HOUR,
    START_ALLOWANCE = 300,
};

/* The parts of a pod that is being written. */
typedef struct {
    const JxSpec *spec;
    json_t *request;    /* the spec's, with the vendor's settings */
    const json_t *host; /* its HostConfig */
    json_t *pod, *container;
    const char *secret;
} Draft;

/* NULL past the end. */
static const char *item(const json_t *object, const char *key, size_t index)
{
    return json_string_value(json_array_get(json_object_get(object, key), index));
}

static bool refuse(GError **error, const char *option, const char *value, const char *expected)
{
    return jx_fail(error, JX_ERROR_INVALID, "--%s %s has no meaning on a cluster: expected %s",
                   option, value, expected);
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

static bool write_command(const Draft *draft, GError **error)
{
    const char *program = item(draft->request, "Entrypoint", 0);
    bool cleared = program && !*program;
    if (cleared && !item(draft->request, "Cmd", 0))
        return jx_fail(error, JX_ERROR_INVALID, "--entrypoint '' needs a command");
    const char *word = NULL;
    for (size_t i = 0; !cleared && (word = item(draft->request, "Entrypoint", i)); i++)
        jx_json_append(draft->container, "command", literal(word));
    for (size_t i = 0; (word = item(draft->request, "Cmd", i)); i++)
        jx_json_append(draft->container, cleared ? "command" : "args", literal(word));
    const char *folder = jx_json_string(draft->request, "WorkingDir");
    if (folder && *folder)
        jx_json_set(draft->container, "workingDir", json_string(folder));
    return true;
}

static bool write_environment(const Draft *draft, GError **error)
{
    json_auto_t *by_name = json_object();
    const char *variable = NULL;
    for (size_t i = 0; (variable = item(draft->request, "Env", i)); i++) {
        g_autofree char *name = jx_variable_name(variable);
        const char *equals = strchr(variable, '=');
        /* It would override the device plugin's own, and so reach other jobs' cards. */
        if (draft->spec->accel && !g_str_equal(draft->spec->accel, "none") &&
            g_str_has_suffix(name, "_VISIBLE_DEVICES") && !g_str_has_prefix(name, "CUDA_") &&
            !g_str_has_prefix(name, "HIP_") && !g_str_has_prefix(name, "ROCR_"))
            return jx_fail(error, JX_ERROR_INVALID,
                           "--env %s has no meaning on a cluster: its device plugin sets it", name);
        if (equals)
            json_object_set_new(by_name, name,
                                json_pack("{ss so}", "name", name, "value", literal(equals + 1)));
    }
    for (guint i = 0; i < draft->spec->secrets->len; i++) {
        g_autofree char *name = jx_variable_name(draft->spec->secrets->pdata[i]);
        json_object_set_new(by_name, name,
                            json_pack("{ss s{s{ss ss}}}", "name", name, "valueFrom", "secretKeyRef",
                                      "name", draft->secret, "key", name));
    }
    json_t *entry = NULL;
    json_object_foreach(by_name, variable, entry)
        jx_json_append(draft->container, "env", json_incref(entry));
    return true;
}

static bool write_cards(const Draft *draft, GError **error)
{
    JxAccel accel = {0};
    if (draft->spec->accel && !jx_accel_parse(draft->spec->accel, &accel, error))
        return false;
    if (!accel.vendor)
        return true;
    if (accel.count == JX_ALL_CARDS)
        return jx_fail(error, JX_ERROR_INVALID,
                       "--accel %s has no meaning on a cluster: give a count, such as --accel %s:8",
                       draft->spec->accel, jx_vendor_name(accel.vendor));
    jx_accel_apply_settings(&accel, draft->request);
    json_object_set_new(jx_json_ensure_object(draft->container, "resources.limits"),
                        jx_vendor_resource(accel.vendor), json_sprintf("%u", accel.count));
    return true;
}

static void write_limits(const Draft *draft)
{
    gint64 memory = jx_json_integer(draft->host, "Memory");
    gint64 reservation = jx_json_integer(draft->host, "MemoryReservation");
    gint64 nanocpus = jx_json_integer(draft->host, "NanoCpus");
    if (memory > 0)
        jx_json_set(draft->container, "resources.limits.memory", quantity(memory));
    if (reservation > 0)
        jx_json_set(draft->container, "resources.requests.memory", quantity(reservation));
    if (nanocpus > 0)
        jx_json_set(draft->container, "resources.limits.cpu",
                    json_sprintf("%" G_GINT64_FORMAT "m", MAX(nanocpus / 1000000, 1)));
}

static void add_volume(const Draft *draft, const char *name, json_t *volume, json_t *mount)
{
    json_object_set_new(volume, "name", json_string(name));
    json_object_set_new(mount, "name", json_string(name));
    jx_json_append(draft->pod, "volumes", volume);
    jx_json_append(draft->container, "volumeMounts", mount);
}

static void add_memory_volume(const Draft *draft, const char *name, const char *target, gint64 size)
{
    add_volume(draft, name,
               json_pack("{s{ss so*}}", "emptyDir", "medium", "Memory", "sizeLimit",
                         size > 0 ? quantity(size) : NULL),
               json_pack("{ss}", "mountPath", target));
}

static bool write_tmpfs(const Draft *draft, const char *target, const char *settings,
                        GError **error)
{
    gint64 size = 0;
    g_auto(GStrv) options = g_strsplit(settings, ",", -1);
    for (char **option = options; *option; option++) {
        if (!g_str_equal(*option, "rw") && !g_str_equal(*option, "exec") &&
            !(g_str_has_prefix(*option, "size=") &&
              jx_parse_size(*option + strlen("size="), &size, NULL)))
            return refuse(error, "tmpfs", *option, "rw, exec or size=SIZE");
    }
    g_autofree char *name =
        g_strdup_printf("tmpfs-%zu", json_array_size(json_object_get(draft->pod, "volumes")));
    add_memory_volume(draft, name, target, size);
    return true;
}

static bool write_volumes(const Draft *draft, GError **error)
{
    const char *claim = draft->spec->cluster.workspace_claim;
    if (claim) {
        g_auto(GStrv) parts = g_strsplit(claim, ":", 2);
        g_autofree char *bounded = g_strconcat("/", parts[0] ? parts[1] : "", NULL);
        if (!parts[0] || !*parts[0] || bounded[1] == '/' || strstr(bounded, "/../") ||
            g_str_has_suffix(bounded, "/.."))
            return jx_fail(error, JX_ERROR_INVALID,
                           "--workspace-claim: expected NAME[:SUBPATH], where SUBPATH is a "
                           "relative path inside the claim");
        add_volume(draft, "workspace",
                   json_pack("{s{ss}}", "persistentVolumeClaim", "claimName", parts[0]),
                   json_pack("{ss ss*}", "mountPath", "/workspace", "subPath", parts[1]));
    }
    if (jx_json_integer(draft->host, "ShmSize") > 0)
        add_memory_volume(draft, "shm", "/dev/shm", jx_json_integer(draft->host, "ShmSize"));
    const char *target = NULL;
    json_t *settings = NULL;
    json_object_foreach(json_object_get(draft->host, "Tmpfs"), target, settings) {
        if (!write_tmpfs(draft, target, json_string_value(settings), error))
            return false;
    }
    return true;
}

static json_t *numeric_id(const char *text, const char *option, GError **error)
{
    gint64 id = 0;
    if (g_str_equal(text, "root") || g_ascii_string_to_signed(text, 10, 0, G_MAXINT32, &id, NULL))
        return json_integer(id);
    refuse(error, option, text, "a number, for Kubernetes looks up no names");
    return NULL;
}

static bool write_user(const Draft *draft, GError **error)
{
    static const char *const keys[] = {"securityContext.runAsUser", "securityContext.runAsGroup"};
    const char *user = jx_json_string(draft->request, "User");
    g_auto(GStrv) ids = g_strsplit(user ? user : "", ":", 2);
    for (size_t i = 0; i < G_N_ELEMENTS(keys) && ids[i]; i++) {
        json_t *id = numeric_id(ids[i], "user", error);
        if (!id)
            return false;
        jx_json_set(draft->container, keys[i], id);
    }
    const char *group = NULL;
    for (size_t i = 0; (group = item(draft->host, "GroupAdd", i)); i++) {
        json_t *id = numeric_id(group, "group-add", error);
        if (!id)
            return false;
        jx_json_append(draft->pod, "securityContext.supplementalGroups", id);
    }
    return true;
}

static void write_capabilities(const Draft *draft, const char *from, const char *to)
{
    const char *given = NULL;
    for (size_t i = 0; (given = item(draft->host, from, i)); i++) {
        g_autofree char *name = g_ascii_strup(given, -1);
        jx_json_append(draft->container, to,
                       json_string(name + (g_str_has_prefix(name, "CAP_") ? strlen("CAP_") : 0)));
    }
}

static bool write_security(const Draft *draft, GError **error)
{
    json_t *context = jx_json_ensure_object(draft->container, "securityContext");
    bool privileged = jx_json_true(draft->host, "Privileged");
    /* Docker filters system calls unless told otherwise; Kubernetes only when told to. */
    const char *seccomp = privileged ? "Unconfined" : "RuntimeDefault";
    const char *given = NULL;
    for (size_t i = 0; (given = item(draft->host, "SecurityOpt", i)); i++) {
        g_autofree char *option = g_strdelimit(g_strdup(given), ":", '=');
        if (g_str_equal(option, "no-new-privileges") ||
            g_str_equal(option, "no-new-privileges=true"))
            jx_json_set(context, "allowPrivilegeEscalation", json_false());
        else if (g_str_equal(option, "seccomp=unconfined"))
            seccomp = "Unconfined";
        else if (!g_str_equal(option, "seccomp=builtin"))
            return refuse(error, "security-opt",
                          g_str_has_prefix(option, "seccomp=") ? "seccomp=FILE" : given,
                          "no-new-privileges or seccomp=unconfined");
    }
    if (json_object_get(draft->host, "MaskedPaths"))
        return refuse(error, "security-opt", "systempaths",
                      "no-new-privileges or seccomp=unconfined");
    jx_json_set(context, "seccompProfile.type", json_string(seccomp));
    if (privileged)
        jx_json_set(context, "privileged", json_true());
    if (jx_json_true(draft->host, "ReadonlyRootfs"))
        jx_json_set(context, "readOnlyRootFilesystem", json_true());
    write_capabilities(draft, "CapAdd", "securityContext.capabilities.add");
    write_capabilities(draft, "CapDrop", "securityContext.capabilities.drop");

    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(draft->host, "Sysctls"), name, value)
        jx_json_append(draft->pod, "securityContext.sysctls",
                       json_pack("{ss sO}", "name", name, "value", value));
    return write_user(draft, error);
}

static bool write_namespaces(const Draft *draft, GError **error)
{
    static const char *const own[] = {"", "default", "bridge", "private", NULL};
    static const struct {
        const char *option, *from, *to;
    } namespaces[] = {{"network", "NetworkMode", "hostNetwork"},
                      {"ipc", "IpcMode", "hostIPC"},
                      {"pid", "PidMode", "hostPID"}};
    for (size_t i = 0; i < G_N_ELEMENTS(namespaces); i++) {
        const char *mode = jx_json_string(draft->host, namespaces[i].from);
        if (g_strcmp0(mode, "host") == 0)
            jx_json_set(draft->pod, namespaces[i].to, json_true());
        else if (mode && !g_strv_contains(own, mode))
            return refuse(error, namespaces[i].option, mode, "host");
    }
    if (json_object_size(jx_json_at(draft->request, "NetworkingConfig.EndpointsConfig")) > 1)
        return refuse(error, "network", "given twice", "one network");
    /* The pod's pause process then serves as the init: it reaps, and the job, no longer process 1,
     * is ended by a SIGTERM that it has no handler for. */
    const json_t *init = json_object_get(draft->host, "Init");
    if (!json_is_false(init) && !jx_json_true(draft->pod, "hostPID"))
        jx_json_set(draft->pod, "shareProcessNamespace", json_true());
    return true;
}

static bool write_names(const Draft *draft, GError **error)
{
    const char *text = jx_json_string(draft->request, "Hostname");
    if (text && *text)
        jx_json_set(draft->pod, "hostname", json_string(text));
    for (size_t i = 0; (text = item(draft->host, "ExtraHosts", i)); i++) {
        g_auto(GStrv) pair = g_strsplit(text, ":", 2);
        if (!g_hostname_is_ip_address(pair[1]))
            return refuse(error, "add-host", text, "NAME:IP");
        jx_json_append(draft->pod, "hostAliases",
                       json_pack("{ss s[s]}", "ip", pair[1], "hostnames", pair[0]));
    }
    for (size_t i = 0; (text = item(draft->host, "Dns", i)); i++) {
        jx_json_set(draft->pod, "dnsPolicy", json_string("None"));
        jx_json_append(draft->pod, "dnsConfig.nameservers", json_string(text));
    }
    for (size_t i = 0; (text = item(draft->host, "DnsSearch", i)); i++)
        jx_json_append(draft->pod, "dnsConfig.searches", json_string(text));
    for (size_t i = 0; (text = item(draft->host, "DnsOptions", i)); i++) {
        g_auto(GStrv) pair = g_strsplit(text, ":", 2);
        if (*text)
            jx_json_append(draft->pod, "dnsConfig.options",
                           json_pack("{ss ss*}", "name", pair[0], "value", pair[1]));
    }
    return true;
}

static bool write_toleration(const Draft *draft, const char *text, GError **error)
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
    jx_json_append(draft->pod, "tolerations",
                   json_pack("{ss ss ss* ss*}", "key", key, "operator", value ? "Equal" : "Exists",
                             "value", value, "effect", effect));
    return true;
}

static void select_nodes(const Draft *draft, const char *label, const char *value)
{
    json_object_set_new(jx_json_ensure_object(draft->pod, "nodeSelector"), label,
                        json_string(value));
}

static bool write_placement(const Draft *draft, GError **error)
{
    const JxSpec *spec = draft->spec;
    if (spec->platform) {
        g_auto(GStrv) parts = g_strsplit(spec->platform, "/", -1);
        if (g_strv_length(parts) < 2)
            return refuse(error, "platform", spec->platform, "OS/ARCH");
        select_nodes(draft, "kubernetes.io/os", parts[0]);
        select_nodes(draft, "kubernetes.io/arch", parts[1]);
    }
    for (guint i = 0; i < spec->cluster.node_selectors->len; i++) {
        const char *text = spec->cluster.node_selectors->pdata[i];
        g_autofree char *label = jx_variable_name(text);
        if (!*label || !strchr(text, '='))
            return jx_fail(error, JX_ERROR_INVALID, "--node-selector: expected KEY=VALUE, not '%s'",
                           text);
        select_nodes(draft, label, strchr(text, '=') + 1);
    }
    for (guint i = 0; i < spec->cluster.tolerations->len; i++) {
        if (!write_toleration(draft, spec->cluster.tolerations->pdata[i], error))
            return false;
    }
    for (guint i = 0; i < spec->cluster.pull_secrets->len; i++)
        jx_json_append(draft->pod, "imagePullSecrets",
                       json_pack("{ss}", "name", spec->cluster.pull_secrets->pdata[i]));
    if (spec->cluster.runtime_class)
        jx_json_set(draft->pod, "runtimeClassName", json_string(spec->cluster.runtime_class));
    return true;
}

static gint64 seconds(gint64 milliseconds)
{
    return (milliseconds + 999) / 1000;
}

/* Never 0, which would free the pod's cards for the next one while it still runs. */
gint64 jx_manifest_grace(const JxSpec *spec)
{
    return spec->stop_timeout_ms < 0 ? DAY : MAX(seconds(spec->stop_timeout_ms), 1);
}

static json_t *make_pod(const JxSpec *spec, const char *secret, GError **error)
{
    static const char *const policies[] = {
        [JX_PULL_MISSING] = "IfNotPresent", [JX_PULL_ALWAYS] = "Always", [JX_PULL_NEVER] = "Never"};
    json_t *container = json_pack("{ss ss* ss}", "name", JX_CONTAINER_NAME, "image", spec->image,
                                  "imagePullPolicy", policies[spec->pull]);
    json_auto_t *pod =
        json_pack("{ss sI sb sb s[o]}", "restartPolicy", "Never", "terminationGracePeriodSeconds",
                  (json_int_t)jx_manifest_grace(spec), "automountServiceAccountToken", false,
                  "enableServiceLinks", false, "containers", container);
    json_auto_t *request = json_deep_copy(spec->request);
    Draft draft = {spec, request,   jx_json_ensure_object(request, "HostConfig"),
                   pod,  container, secret};
    if (!write_cards(&draft, error) || !write_command(&draft, error) ||
        !write_environment(&draft, error) || !write_volumes(&draft, error) ||
        !write_security(&draft, error) || !write_namespaces(&draft, error) ||
        !write_names(&draft, error) || !write_placement(&draft, error))
        return NULL;
    write_limits(&draft);
    return g_steal_pointer(&pod);
}

/* Lower-case letters and digits, with one dash for each run of anything else. */
static GString *slug(const char *text, size_t limit)
{
    GString *name = g_string_new(NULL);
    for (bool gap = false; *text && name->len + gap < limit; text++) {
        if (g_ascii_isalnum(*text))
            g_string_append_printf(name, "%s%c", gap ? "-" : "", g_ascii_tolower(*text));
        gap = name->len && !g_ascii_isalnum(*text);
    }
    return name;
}

static char *name_job(const JxSpec *spec, const char *attempt, GError **error)
{
    if (spec->name) {
        g_autoptr(GString) valid = slug(spec->name, LONGEST_NAME);
        if (!g_str_equal(valid->str, spec->name)) {
            refuse(error, "name", spec->name, "up to 63 lower-case letters, digits and dashes");
            return NULL;
        }
        if (!spec->retries)
            return g_strdup(spec->name);
    }
    const char *title = spec->name ? spec->name : spec->title;
    g_autoptr(GString) stem = slug(title ? title : "", LONGEST_STEM);
    return g_strconcat(stem->len ? stem->str : "jobexec", "-", attempt, NULL);
}

static char *name_secret(const char *attempt)
{
    return g_strconcat("jobexec-", attempt, NULL);
}

gint64 jx_manifest_deadline(const JxSpec *spec)
{
    if (!spec->timeout_ms)
        return DAY;
    return START_ALLOWANCE + seconds(spec->timeout_ms) + jx_manifest_grace(spec);
}

json_t *jx_manifest_job(const JxSpec *spec, const char *session, const char *attempt,
                        GError **error)
{
    if (!jx_manifest_check_options(spec, error))
        return NULL;
    g_autofree char *secret = name_secret(attempt);
    g_autofree char *name = name_job(spec, attempt, error);
    json_t *pod = name ? make_pod(spec, secret, error) : NULL;
    if (!pod)
        return NULL;
    json_auto_t *labels =
        json_pack("{ss ss ss* ss*}", JX_LABEL_MANAGER, "jobexec", JX_LABEL_ATTEMPT, attempt,
                  JX_LABEL_SESSION, session, JX_LABEL_RESUME, spec->resume_key);
    json_object_update_missing(labels, json_object_get(spec->request, "Labels"));
    return json_pack("{ss ss s{ss ss* sO} s{si sI si s{s{sO} so}}}", "apiVersion", "batch/v1",
                     "kind", "Job", "metadata", "name", name, "namespace", spec->cluster.namespace,
                     "labels", labels, "spec", "backoffLimit", 0, "activeDeadlineSeconds",
                     (json_int_t)jx_manifest_deadline(spec), "ttlSecondsAfterFinished",
                     spec->resume_key || !spec->remove ? DAY : HOUR, "template", "metadata",
                     "labels", labels, "spec", pod);
}

json_t *jx_manifest_secret(const JxSpec *spec, const json_t *job)
{
    if (!spec->secrets->len)
        return NULL;
    json_t *values = json_object();
    for (guint i = 0; i < spec->secrets->len; i++) {
        const char *entry = spec->secrets->pdata[i];
        g_autofree char *name = jx_variable_name(entry);
        const char *value = entry + strlen(name) + 1;
        g_autofree char *encoded = g_base64_encode((const guchar *)value, strlen(value));
        json_object_set_new(values, name, json_string(encoded));
    }
    g_autofree char *name = name_secret(jx_manifest_label(job, JX_LABEL_ATTEMPT));
    json_t *owner =
        json_pack("{ss ss sO* sO*}", "apiVersion", "batch/v1", "kind", "Job", "name",
                  jx_json_at(job, "metadata.name"), "uid", jx_json_at(job, "metadata.uid"));
    return json_pack("{ss ss s{ss sO s[o]} sb so}", "apiVersion", "v1", "kind", "Secret",
                     "metadata", "name", name, "labels", jx_json_at(job, "metadata.labels"),
                     "ownerReferences", owner, "immutable", true, "data", values);
}

const char *jx_manifest_label(const json_t *object, const char *label)
{
    return json_string_value(json_object_get(jx_json_at(object, "metadata.labels"), label));
}
