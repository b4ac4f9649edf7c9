#include "spec/options.h"

#include "spec/mounts.h"
#include "spec/network.h"
#include "spec/pod_template.h"
#include "spec/process.h"
#include "spec/resources.h"
#include "spec/secrets.h"
#include "spec/security.h"
#include "spec/values.h"
#include "spec/variables.h"
#include "spec/workspace.h"

#define FIELD(member) .field = offsetof(JxSpec, member)
#define HOST(key) .path = "HostConfig." key
#define SINGLE JX_OPTION_SINGLE
#define SWITCH JX_OPTION_SWITCH
#define LIST JX_OPTION_LIST
#define MAP JX_OPTION_MAP

/* clang-format off */
static const JxOption job[] = {
    {{"image", 0, "IMAGE", "The job's image; also mounts the current directory at /workspace"},
     SINGLE, jx_set_image},
    {{"workspace", 0, "DIR[:DEST]", "Mount this folder as the workspace, and start there"},
     SINGLE, jx_check_workspace},
    {{"no-workspace", 0, NULL, "Mount no workspace"}, SWITCH},
    {{"timeout", 0, "DURATION", "Stop the job after this long, such as 90s or 1h30m"},
     SINGLE, jx_keep_milliseconds, FIELD(timeout_ms)},
    {{"idle-timeout", 0, "DURATION", "Stop the job when it has written nothing for this long"},
     SINGLE, jx_keep_milliseconds, FIELD(idle_timeout_ms)},
    {{"retries", 0, "N", "Run a job that failed up to N more times"}, SINGLE, jx_set_retries},
    {{"keep", 0, NULL, "Keep the container when the job ends"}, SWITCH},
    {{"rm", 0, NULL, "Remove the container even with --name, --cidfile or -d"}, SWITCH},
    {{"dry-run", 0, NULL, "Print the request as JSON, and run nothing"},
     SWITCH, jx_keep_switch, FIELD(dry_run)},
    {{0}},
};

static const JxOption devices[] = {
    {{"accel", 0, "VENDOR[:N|all]", "Lease cards: habana, nvidia, neuron, rocm or none"},
     SINGLE, jx_set_accel},
    {{"accel-wait", 0, "DURATION", "Give up when the cards are not free after this long"},
     SINGLE, jx_keep_milliseconds, FIELD(accel_wait_ms)},
    {{"accel-all", 0, "N", "Let \"all cards\" mean N of them; also JOBEXEC_ACCEL_ALL"},
     SINGLE, jx_keep_card_count, FIELD(accel_all)},
    {{"accel-share", 0, "N", "Let up to N jobs that all say so share a card"},
     SINGLE, jx_keep_card_count, FIELD(accel_share)},
    {{"priority", 0, "N", "Higher goes first among the jobs that wait for cards: -100 to 100"},
     SINGLE, jx_set_priority},
    {{"gpus", 0, "GPUS", "Lease GPUs in Docker's words: all, N or device=0,1"},
     LIST, jx_check_gpus},
    {{"runtime", 0, "NAME", "The container runtime, such as habana"},
     SINGLE, jx_set_text, HOST("Runtime")},
    {{"device", 0, "PATH[:DEST][:rwm]", "Add a device of the host, or a CDI device by its name"},
     LIST, jx_add_device},
    {{"device-cgroup-rule", 0, "RULE", "Allow devices by number, such as 'c 226:* rwm'"},
     LIST, jx_add_device_rule, HOST("DeviceCgroupRules")},
    {{0}},
};

static const JxOption environment[] = {
    {{"env", 'e', "NAME[=VALUE]", "Set a variable; NAME alone passes yours on"},
     MAP, jx_add_variable},
    {{"env-file", 0, "FILE", "Read variables from a file of NAME=VALUE lines"},
     LIST, jx_add_variable_file},
    {{"secret", 0, "NAME[=VALUE]", "A variable that is masked in output and kept from the engine"},
     MAP, jx_add_secret},
    {{"secret-file", 0, "FILE", "Read secrets from a file of NAME=VALUE lines"},
     LIST, jx_add_secret_file},
    {{0}},
};

static const JxOption files[] = {
    {{"volume", 'v', "[SOURCE:]DEST[:ro]", "Mount a path of the host, or a volume"},
     LIST, jx_add_volume},
    {{"mount", 0, "KEY=VALUE,...", "The long form, such as type=bind,src=/data,dst=/data,ro"},
     LIST, jx_add_mount},
    {{"tmpfs", 0, "DEST[:OPTIONS]", "Mount a file system in memory"}, LIST, jx_add_tmpfs},
    {{"volumes-from", 0, "CONTAINER", "Mount the volumes of another container"},
     LIST, jx_add_text, HOST("VolumesFrom")},
    {{"read-only", 0, NULL, "Make the image's file system read-only"},
     SWITCH, jx_set_switch, HOST("ReadonlyRootfs")},
    {{0}},
};

static const JxOption process[] = {
    {{"workdir", 'w', "DIR", "Start in this folder"},
     SINGLE, jx_set_text, "WorkingDir"},
    {{"user", 'u', "USER[:GROUP]", "Run as this user, by name or number"},
     SINGLE, jx_set_text, "User"},
    {{"group-add", 0, "GROUP", "Join another group"}, LIST, jx_add_text, HOST("GroupAdd")},
    {{"entrypoint", 0, "PROGRAM", "Replace the image's ENTRYPOINT; '' clears it"},
     SINGLE, jx_set_entrypoint},
    {{"interactive", 'i', NULL, "Pass stdin to the job"},
     SWITCH, jx_keep_switch, FIELD(interactive)},
    {{"tty", 't', NULL, "Give the job a terminal"}, SWITCH, jx_keep_switch, FIELD(tty)},
    {{"init", 0, NULL, "Run an init in front of the job; --init=false makes the job process 1"},
     SWITCH, jx_set_switch, HOST("Init")},
    {{"stop-signal", 0, "SIGNAL", "The signal that asks the job to stop"},
     SINGLE, jx_set_stop_signal, "StopSignal"},
    {{"stop-timeout", 0, "SECONDS", "Kill the job this long after asking it to stop (default 10)"},
     SINGLE, jx_set_stop_timeout},
    {{0}},
};

static const JxOption container[] = {
    {{"name", 0, "NAME", "Name the container; it is then kept, unless --rm is given"},
     SINGLE, jx_set_name, FIELD(name)},
    {{"detach", 'd', NULL, "Start in the background, and print the container's id"},
     SWITCH, jx_keep_switch, FIELD(detach)},
    {{"cidfile", 0, "FILE", "Write the container's id to a new file"},
     SINGLE, jx_keep_text, FIELD(cidfile)},
    {{"label", 'l', "NAME[=VALUE]", "Label the container"}, MAP, jx_add_pair, "Labels"},
    {{"restart", 0, "POLICY", "no, always, unless-stopped or on-failure[:N]"},
     SINGLE, jx_set_restart},
    {{"log-driver", 0, "NAME", "The engine's log driver"},
     SINGLE, jx_set_text, HOST("LogConfig.Type")},
    {{"log-opt", 0, "NAME=VALUE", "An option of the log driver"},
     MAP, jx_add_pair, HOST("LogConfig.Config")},
    {{"health-cmd", 0, "SCRIPT", "A shell command that checks the container's health"},
     SINGLE, jx_set_health_command},
    {{"health-interval", 0, "DURATION", "The time between checks"},
     SINGLE, jx_set_nanoseconds, "Healthcheck.Interval"},
    {{"health-timeout", 0, "DURATION", "The time that one check may take"},
     SINGLE, jx_set_nanoseconds, "Healthcheck.Timeout"},
    {{"health-retries", 0, "N", "The failures in a row that mean unhealthy"},
     SINGLE, jx_set_integer, "Healthcheck.Retries"},
    {{"health-start-period", 0, "DURATION", "Failures this early do not count"},
     SINGLE, jx_set_nanoseconds, "Healthcheck.StartPeriod"},
    {{"health-start-interval", 0, "DURATION", "The time between checks in that period"},
     SINGLE, jx_set_nanoseconds, "Healthcheck.StartInterval"},
    {{"no-healthcheck", 0, NULL, "Turn the image's health check off"}, SWITCH},
    {{0}},
};

static const JxOption image[] = {
    {{"pull", 0, "missing|always|never", "When to pull the image (default missing)"},
     SINGLE, jx_set_pull},
    {{"pull-stall-timeout", 0, "DURATION", "Try again when a pull stands still for this long"},
     SINGLE, jx_keep_milliseconds, FIELD(pull_stall_ms)},
    {{"platform", 0, "OS/ARCH", "The image's platform, such as linux/arm64"},
     SINGLE, jx_keep_text, FIELD(platform)},
    {{"quiet", 'q', NULL, "Show no progress of the pull"}, SWITCH, jx_keep_switch, FIELD(quiet)},
    {{"disable-content-trust", 0, NULL, "Run even though DOCKER_CONTENT_TRUST asks for signatures"},
     SWITCH},
    {{0}},
};

static const JxOption limits[] = {
    {{"shm-size", 0, "SIZE", "The size of /dev/shm, such as 16g"},
     SINGLE, jx_set_size, HOST("ShmSize")},
    {{"memory", 'm', "SIZE", "The memory limit"}, SINGLE, jx_set_size, HOST("Memory")},
    {{"memory-reservation", 0, "SIZE", "The soft memory limit"},
     SINGLE, jx_set_size, HOST("MemoryReservation")},
    {{"memory-swap", 0, "SIZE", "The limit on memory plus swap; -1 for none"},
     SINGLE, jx_set_swap, HOST("MemorySwap")},
    {{"memory-swappiness", 0, "N", "How readily to swap, from 0 to 100"},
     SINGLE, jx_set_integer, HOST("MemorySwappiness")},
    {{"oom-kill-disable", 0, NULL, "Pause at the memory limit, and kill nothing"},
     SWITCH, jx_set_switch, HOST("OomKillDisable")},
    {{"oom-score-adj", 0, "N", "How readily the host kills the job, from -1000 to 1000"},
     SINGLE, jx_set_integer, HOST("OomScoreAdj")},
    {{"cpus", 0, "N", "The limit in processors, such as 1.5"},
     SINGLE, jx_set_cpus, HOST("NanoCpus")},
    {{"cpu-shares", 'c', "N", "The job's weight against others"},
     SINGLE, jx_set_integer, HOST("CpuShares")},
    {{"cpu-period", 0, "MICROSECONDS", "The period of --cpu-quota"},
     SINGLE, jx_set_integer, HOST("CpuPeriod")},
    {{"cpu-quota", 0, "MICROSECONDS", "Processor time in each period"},
     SINGLE, jx_set_integer, HOST("CpuQuota")},
    {{"cpu-rt-period", 0, "MICROSECONDS", "The period of --cpu-rt-runtime"},
     SINGLE, jx_set_integer, HOST("CpuRealtimePeriod")},
    {{"cpu-rt-runtime", 0, "MICROSECONDS", "Real-time processor time in each period"},
     SINGLE, jx_set_integer, HOST("CpuRealtimeRuntime")},
    {{"cpuset-cpus", 0, "LIST", "The processors to run on, such as 0-3,8"},
     SINGLE, jx_set_text, HOST("CpusetCpus")},
    {{"cpuset-mems", 0, "LIST", "The NUMA nodes to take memory from"},
     SINGLE, jx_set_text, HOST("CpusetMems")},
    {{"pids-limit", 0, "N", "The limit on processes; -1 for none"},
     SINGLE, jx_set_integer, HOST("PidsLimit")},
    {{"ulimit", 0, "NAME=SOFT[:HARD]", "A resource limit, such as memlock=-1"},
     MAP, jx_add_ulimit, HOST("Ulimits")},
    {{0}},
};

static const JxOption network[] = {
    {{"network", 0, "NETWORK", "host, none, bridge, container:NAME or a network's name", "net"},
     LIST, jx_check_network},
    {{"network-alias", 0, "NAME", "Another name on a network of your own", "net-alias"}, LIST},
    {{"publish", 'p', "[IP:][HOST:]PORT", "Publish a port or a range; add /udp for UDP"},
     LIST, jx_add_published_port},
    {{"publish-all", 'P', NULL, "Publish every exposed port"},
     SWITCH, jx_set_switch, HOST("PublishAllPorts")},
    {{"expose", 0, "PORT", "Expose a port or a range"}, LIST, jx_add_exposed_port},
    {{"hostname", 'h', "NAME", "The container's host name"}, SINGLE, jx_set_text, "Hostname"},
    {{"add-host", 0, "NAME:IP", "Add a line to /etc/hosts"}, MAP, jx_add_host, HOST("ExtraHosts")},
    {{"dns", 0, "IP", "A name server"}, LIST, jx_add_address, HOST("Dns")},
    {{"dns-search", 0, "DOMAIN", "A domain to search"}, LIST, jx_add_text, HOST("DnsSearch")},
    {{"dns-option", 0, "OPTION", "An option of the resolver", "dns-opt"},
     LIST, jx_add_text, HOST("DnsOptions")},
    {{0}},
};

static const JxOption isolation[] = {
    {{"cap-add", 0, "CAPABILITY", "Add a capability, such as sys_nice"},
     LIST, jx_add_text, HOST("CapAdd")},
    {{"cap-drop", 0, "CAPABILITY", "Drop a capability, or ALL"},
     LIST, jx_add_text, HOST("CapDrop")},
    {{"privileged", 0, NULL, "Give the job every capability and device"},
     SWITCH, jx_set_switch, HOST("Privileged")},
    {{"seccomp-allow", 0, "CALL,...", "Allow these system calls too"}, LIST, jx_check_calls},
    {{"seccomp-deny", 0, "CALL,...", "Deny these system calls too"}, LIST, jx_check_calls},
    {{"security-opt", 0, "OPTION", "Such as seccomp=FILE or no-new-privileges"},
     LIST, jx_add_security_option, HOST("SecurityOpt")},
    {{"ipc", 0, "MODE", "host, private, shareable, none or container:NAME"},
     SINGLE, jx_set_namespace, HOST("IpcMode")},
    {{"pid", 0, "MODE", "host or container:NAME"}, SINGLE, jx_set_namespace, HOST("PidMode")},
    {{"uts", 0, "host", "Share the host's name"}, SINGLE, jx_set_choice, HOST("UTSMode")},
    {{"userns", 0, "host", "Share the host's users"}, SINGLE, jx_set_choice, HOST("UsernsMode")},
    {{"cgroupns", 0, "host|private", "The cgroup namespace"},
     SINGLE, jx_set_choice, HOST("CgroupnsMode")},
    {{"sysctl", 0, "NAME=VALUE", "Set a kernel parameter of the container"},
     MAP, jx_add_sysctl, HOST("Sysctls")},
    {{0}},
};

static const JxOption cluster[] = {
    {{"cluster", 0, "CONTEXT", "Run as a Kubernetes Job", .value_optional = true},
     SINGLE, jx_set_cluster},
    {{"namespace", 0, "NAME", "The Job's namespace"},
     SINGLE, jx_keep_text, FIELD(cluster.namespace)},
    {{"workspace-claim", 0, "NAME[:SUBPATH]", "The volume claim that is the workspace"},
     SINGLE, jx_keep_text, FIELD(cluster.workspace_claim)},
    {{"node-selector", 0, "KEY=VALUE", "Run only on nodes with this label"},
     MAP, jx_keep_item, FIELD(cluster.node_selectors)},
    {{"toleration", 0, "KEY[=VALUE][:EFFECT]", "Tolerate a taint"},
     LIST, jx_keep_item, FIELD(cluster.tolerations)},
    {{"runtime-class", 0, "NAME", "The pod's runtime class"},
     SINGLE, jx_keep_text, FIELD(cluster.runtime_class)},
    {{"pull-secret", 0, "NAME", "A Secret with the registry's login"},
     LIST, jx_keep_item, FIELD(cluster.pull_secrets)},
    {{"nodes", 0, "N", "Run the job on N pods at once, each with its rank"}, SINGLE, jx_set_nodes},
    {{"pod-template", 0, "FILE", "YAML that is merged into the pod"}, SINGLE, jx_set_pod_template},
    {{0}},
};

const JxOptionGroup jx_option_groups[] = {
    {"Job", job},
    {"Accelerators and devices", devices},
    {"Environment", environment},
    {"Files", files},
    {"Process", process},
    {"Container", container},
    {"Image", image},
    {"Limits", limits},
    {"Network", network},
    {"Isolation", isolation},
    {"Kubernetes", cluster},
    {0},
};

static const char *const unsupported[] = {
    "-a", "--annotation", "--attach", "--blkio-weight", "--blkio-weight-device", "--cgroup-parent",
    "--cpu-count", "--cpu-percent", "--detach-keys", "--device-read-bps", "--device-read-iops",
    "--device-write-bps", "--device-write-iops", "--domainname", "--io-maxbandwidth",
    "--io-maxiops", "--ip", "--ip6", "--isolation", "--kernel-memory", "--label-file", "--link",
    "--link-local-ip", "--mac-address", "--sig-proxy", "--storage-opt", "--use-api-socket",
    "--volume-driver", NULL,
};

static const char *const for_host[] = {
    "accel", "accel-all", "accel-share", "accel-wait", "dry-run", "env", "env-file", "idle-timeout",
    "interactive", "priority", "retries", "secret", "secret-file", "stop-signal", "stop-timeout",
    "timeout", "tty", "workdir", NULL,
};
/* clang-format on */

bool jx_option_suits_host(const char *name)
{
    return g_strv_contains(for_host, name);
}

const JxOption *jx_option_find(const char *name)
{
    for (const JxOptionGroup *group = jx_option_groups; group->title; group++) {
        for (const JxOption *option = group->options; option->flag.name; option++) {
            const JxFlag *flag = &option->flag;
            if (g_str_equal(flag->name, name) || (flag->alias && g_str_equal(flag->alias, name)))
                return option;
        }
    }
    return NULL;
}

static const JxFlag **all_flags(void)
{
    GPtrArray *flags = g_ptr_array_new();
    for (const JxOptionGroup *group = jx_option_groups; group->title; group++) {
        for (const JxOption *option = group->options; option->flag.name; option++)
            g_ptr_array_add(flags, (void *)&option->flag);
    }
    g_ptr_array_add(flags, NULL);
    return (const JxFlag **)g_ptr_array_free(flags, FALSE);
}

const char **jx_option_names(void)
{
    g_autofree const JxFlag **flags = all_flags();
    GPtrArray *names = g_ptr_array_new();
    for (const JxFlag **flag = flags; *flag; flag++)
        g_ptr_array_add(names, (char *)(*flag)->name);
    g_ptr_array_add(names, NULL);
    return (const char **)g_ptr_array_free(names, FALSE);
}

bool jx_option_is_for_cluster(const JxOption *option)
{
    for (const JxOption *candidate = cluster; candidate->flag.name; candidate++) {
        if (candidate == option)
            return true;
    }
    return false;
}

JxArguments *jx_options_parse(const char *const *words, JxSyntax syntax, GError **error)
{
    g_autofree const JxFlag **flags = all_flags();
    syntax.job_flags = flags;
    syntax.unsupported = unsupported;
    return jx_arguments_parse(words, &syntax, error);
}
