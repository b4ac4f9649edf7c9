/* `jobexec proxy`: a socket for CI runners, in front of the engine's. */
#include "command.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/units.h"
#include "keeper/all_targets.h"
#include "proxy/proxy.h"
#include "proxy/relay.h"
#include "proxy/setup.h"
#include "session/session.h"
#include "spec/resources.h"
#include "spec/values.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    SYSTEMD_LISTENER = 3,
};

static void print_notice(const char *title, const char *text, void *data)
{
    fprintf(stderr, "jobexec: %s%s%s\n", title ? title : "", title ? ": " : "", text);
}

static void print_own_notice(const char *text, void *data)
{
    print_notice(NULL, text, data);
}

static char *socket_path(const char *given, GError **error)
{
    const char *path =
        given && g_str_has_prefix(given, "unix://") ? given + strlen("unix://") : given;
    if (!path || !*path)
        jx_fail(error, JX_ERROR_INVALID, "give --listen SOCKET, the path of a unix socket to make");
    else if (strchr(path, ':') || !g_utf8_validate(path, -1, NULL))
        jx_fail(error, JX_ERROR_INVALID,
                "--listen: the proxy listens only on a unix socket; give a path that is UTF-8 text "
                "with no colon");
    else
        return g_canonicalize_filename(path, NULL);
    return NULL;
}

static bool read_limits(const JxArguments *arguments, JxProxySettings *settings, GError **error)
{
    const char *all = jx_arguments_value(arguments, "accel-all");
    const char *timeout = jx_arguments_value(arguments, "timeout");
    gint64 count = 0;
    if (all ? !jx_read_integer(all, 1, JX_CARD_LIMIT, &count, error)
            : !jx_default_accel_all(&settings->accel_all, error)) {
        g_prefix_error(error, "%s", all ? "--accel-all: " : "");
        return false;
    }
    settings->accel_all = all ? (unsigned)count : settings->accel_all;
    if (timeout && !jx_parse_time_limit(timeout, &settings->timeout_ms, error)) {
        g_prefix_error(error, "--timeout: ");
        return false;
    }
    return true;
}

static bool check_engine(const char *path, GError **error)
{
    g_autoptr(JxEngine) engine = jx_engine_new(error);
    if (!engine)
        return false;
    if (!jx_engine_socket(engine))
        return jx_fail(error, JX_ERROR_INVALID,
                       "the proxy leases this machine's cards, so it needs an engine on a unix "
                       "socket, and not %s; set DOCKER_HOST for the proxy",
                       jx_engine_host(engine));
    return !(g_str_equal(path, jx_engine_socket(engine)) ||
             jx_is_same_file(path, jx_engine_socket(engine))) ||
           jx_fail(error, JX_ERROR_INVALID,
                   "%s is both --listen and the engine's socket; the proxy's own DOCKER_HOST must "
                   "name the engine",
                   path);
}

/* A socket that systemd keeps stays the same file through a restart, as its mounts need. */
static bool has_systemd_socket(void)
{
    g_autofree char *pid = g_strdup_printf("%d", getpid());
    return g_strcmp0(g_getenv("LISTEN_PID"), pid) == 0 && jx_getenv("LISTEN_FDS");
}

static int take_systemd_socket(const char *path, const char *group, GError **error)
{
    struct sockaddr_un address = {0};
    socklen_t size = sizeof address - 1;
    if (group)
        jx_fail(error, JX_ERROR_INVALID,
                "--group: systemd has made the socket; set SocketGroup= in its unit instead");
    else if (getsockname(SYSTEMD_LISTENER, (struct sockaddr *)&address, &size) != 0 ||
             address.sun_family != AF_UNIX || !jx_is_same_file(address.sun_path, path))
        jx_fail(error, JX_ERROR_INVALID,
                "systemd has passed another socket than %s; give --listen the unit's ListenStream=",
                path);
    else if (fcntl(SYSTEMD_LISTENER, F_SETFD, FD_CLOEXEC) != 0 ||
             fcntl(SYSTEMD_LISTENER, F_SETFL, O_NONBLOCK) != 0)
        jx_fail_errno(error, "cannot use systemd's socket");
    else
        return SYSTEMD_LISTENER;
    return -1;
}

static int make_socket(const char *path, const char *group, GError **error)
{
    const struct group *entry = group ? getgrnam(group) : NULL;
    gint64 number = entry ? (gint64)entry->gr_gid : -1;
    if (group && !entry && !jx_read_integer(group, 0, G_MAXUINT32 - 1, &number, NULL)) {
        jx_fail(error, JX_ERROR_INVALID, "--group: there is no group '%s'", group);
        return -1;
    }
    return jx_relay_listen(path, group ? 0660 : 0600, (gid_t)number, error);
}

static void on_stop_signal(int number, void *stopped)
{
    jx_set_flag(stopped);
}

static int run(const JxArguments *arguments, GError **error)
{
    if (arguments->operands[0]) {
        jx_fail(error, JX_ERROR_INVALID, "proxy takes no arguments but its options");
        return JX_EXIT_FAILURE;
    }
    g_autofree char *path = socket_path(jx_arguments_value(arguments, "listen"), error);
    JxProxySettings settings = {.socket = path, .keeps_history = true, .notice = print_notice};
    if (!path || !read_limits(arguments, &settings, error) || !check_engine(path, error))
        return JX_EXIT_FAILURE;

    bool stopped = false, is_systemds = has_systemd_socket();
    const char *group = jx_arguments_value(arguments, "group");
    int listener =
        is_systemds ? take_systemd_socket(path, group, error) : make_socket(path, group, error);
    if (listener < 0)
        return JX_EXIT_FAILURE;
    JxSource *signals = NULL;
    jx_when_signalled(&signals, (const int[]){SIGINT, SIGTERM, SIGHUP, 0}, on_stop_signal,
                      &stopped);
    /* Each connection takes two descriptors. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    settings.targets = jx_all_targets(&(JxTargetSettings){JX_OWN_PROGRAM});
    settings.targets->notice = print_own_notice;
    JxProxy *proxy = jx_proxy_new(&settings, listener, error);
    if (proxy) {
        JxLock *entry = jx_proxy_announce(path, settings.accel_all);
        jx_proxy_carry_on(proxy);
        fprintf(stderr, "jobexec: listening on %s\n", path);
        jx_loop_run_until(&stopped);
        jx_lock_free(entry);
    }
    if (!is_systemds)
        unlink(path);
    /* Running jobs go on, so a stop is the same as a kill: the keeper takes over their records. */
    if (stopped)
        _exit(0);
    jx_targets_free(settings.targets);
    return JX_EXIT_FAILURE;
}

static const JxFlag flags[] = {
    {"listen", 0, "SOCKET", "The path of the unix socket to make"},
    {"group", 0, "NAME", "Let this group use the socket too"},
    {"accel-all", 0, "N", "Let \"all cards\" mean N of them; also JOBEXEC_ACCEL_ALL"},
    {"timeout", 0, "DURATION", "Stop the containers of a job that has held cards for this long"},
    {0},
};

const JxCommand jx_command_proxy = {
    .name = "proxy",
    .summary = "Let unchanged CI pipelines share this machine's cards",
    .usage = "proxy --listen SOCKET [--group NAME] [--accel-all N] [--timeout DURATION]",
    .description =
        "Serves the Docker Engine API on SOCKET, and passes it on to the engine. A container that "
        "names cards waits for a lease, and gets exactly those cards. When a pipeline job ends, "
        "its "
        "containers and networks are removed, and their files become the caller's. Whoever may use "
        "SOCKET may use the engine, so it is no security boundary. Jobs go on when the proxy is "
        "stopped or killed.",
    .example = "jobexec proxy --listen /run/jobexec-proxy.sock --group docker --accel-all 2\n"
               "DOCKER_HOST=unix:///run/jobexec-proxy.sock docker run --gpus all IMAGE",
    .flags = flags,
    .run = run,
};
