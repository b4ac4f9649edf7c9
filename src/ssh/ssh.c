#include "ssh/ssh.h"

#include "base/files.h"
#include "base/sink.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define INSTALL "install jobexec " JX_VERSION " there, in the PATH of `ssh HOST COMMAND`"

enum {
    SSH_FAILED = 255,
    LONGEST_OPENING = 2048,
    LONGEST_BANNER = 1 << 20, /* what the far shell's start-up files may print */
};

struct JxSsh {
    char *host;
    char **command; /* up to the host's name */
    bool is_secret;
    GByteArray *opening; /* what is sent before ssh starts; NULL afterwards */
    JxSource *start;
    GPid pid; /* 0 once it has ended */
    int socket;
    JxSink *sink;
    JxSource *readable, *login_limit;
    GString *banner; /* NULL once the greeting has come */
    JxSession *session;
    JxCallback logged_in; /* or NULL */
    void *data;

    /* ssh may be killed while it asks for a password, with the terminal's echo off. */
    int terminal;
    struct termios modes;
};

static char **command_for(const char *address, char **host, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(address, G_URI_FLAGS_HAS_PASSWORD, NULL);
    if (uri && g_uri_get_password(uri)) {
        jx_fail(error, JX_ERROR_INVALID, "an ssh:// address cannot hold a password; use a key");
        return NULL;
    }
    const char *name = uri ? g_uri_get_host(uri) : NULL, *user = uri ? g_uri_get_user(uri) : NULL;
    /* ssh may paste the names into a shell's line, for ProxyCommand and Match. */
    static const char allowed[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.:%@+";
    bool is_valid = name && *name && !g_uri_get_query(uri) && !g_uri_get_fragment(uri) &&
                    strlen(g_uri_get_path(uri)) <= 1 && g_uri_get_port(uri) != 0;
    for (const char *const *word = (const char *[]){name, user, NULL}; is_valid && *word; word++)
        is_valid = **word && **word != '-' && !(*word)[strspn(*word, allowed)];
    if (!is_valid) {
        g_autofree char *shown = jx_printable(address);
        jx_fail(error, JX_ERROR_INVALID, "cannot use the address '%s': expected %s", shown,
                "ssh://[USER@]HOST[:PORT]");
        return NULL;
    }
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "ssh", "-T", "-o", "RemoteCommand=none", NULL);
    g_autofree char *port = g_strdup_printf("%d", g_uri_get_port(uri));
    if (g_uri_get_port(uri) > 0)
        g_strv_builder_add_many(words, "-p", port, NULL);
    if (user)
        g_strv_builder_add_many(words, "-l", user, NULL);
    g_strv_builder_add_many(words, "--", name, NULL);
    *host = g_strdup(name);
    return g_strv_builder_end(words);
}

/* ssh stays in our process group, so that it can prompt. The group's signals are for us alone. */
static void prepare_child(void *unused)
{
    sigset_t ours;
    sigemptyset(&ours);
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, 0};
         *number; number++)
        sigaddset(&ours, *number);
    sigprocmask(SIG_SETMASK, &ours, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void send_bytes(const void *bytes, size_t length, const int *fds, size_t fd_count,
                       void *data)
{
    JxSsh *ssh = data;
    if (ssh->opening)
        g_byte_array_append(ssh->opening, bytes, length);
    else
        jx_sink_write(ssh->sink, bytes, length);
}

static void hang_up(void *data)
{
    JxSsh *ssh = data;
    jx_source_clear(&ssh->start);
    jx_source_clear(&ssh->readable);
    jx_source_clear(&ssh->login_limit);
    if (ssh->pid) {
        kill(ssh->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(ssh->pid, NULL, 0));
        if (ssh->banner && tcgetpgrp(ssh->terminal) == getpgrp())
            tcsetattr(ssh->terminal, TCSANOW, &ssh->modes);
    }
    ssh->pid = 0;
}

static G_GNUC_PRINTF(2, 3) void give_up(JxSsh *ssh, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    jx_session_break(ssh->session, reason);
}

static void on_ssh_ended(JxSsh *ssh)
{
    if (!ssh->banner) {
        give_up(ssh, "the connection to %s was lost", ssh->host);
        return;
    }
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(ssh->pid, &status, 0));
    ssh->pid = 0;
    if (!WIFEXITED(status) || WEXITSTATUS(status) == SSH_FAILED)
        give_up(ssh, "ssh cannot log in to %s", ssh->host);
    else if (WEXITSTATUS(status) == JX_EXIT_FAILURE)
        give_up(ssh, "the jobexec on %s is too old; " INSTALL, ssh->host);
    else
        give_up(ssh, "jobexec cannot be run on %s; " INSTALL, ssh->host);
}

static void read_greeting(JxSsh *ssh)
{
    const char *end = ssh->banner->str + ssh->banner->len;
    char *version =
        memmem(ssh->banner->str, ssh->banner->len, JX_SERVE_GREETING, strlen(JX_SERVE_GREETING));
    char *line_end = version ? memchr(version, '\n', end - version) : NULL;
    if (!line_end) {
        if (ssh->banner->len > LONGEST_BANNER)
            give_up(ssh, "what answers on %s is not jobexec", ssh->host);
        return;
    }
    *line_end++ = '\0';
    version += strlen(JX_SERVE_GREETING);
    if (!g_str_equal(version, JX_SERVE_VERSION)) {
        g_autofree char *shown = jx_printable(version);
        give_up(ssh, "%s has jobexec %.40s, and this is " JX_SERVE_VERSION "; " INSTALL, ssh->host,
                shown);
        return;
    }
    g_autoptr(GString) banner = g_steal_pointer(&ssh->banner);
    jx_session_receive(ssh->session, line_end, end - line_end);
}

static void on_readable(void *data)
{
    JxSsh *ssh = data;
    char block[4 * JX_DATA_BLOCK];
    ssize_t count = TEMP_FAILURE_RETRY(recv(ssh->socket, block, sizeof block, MSG_DONTWAIT));
    if (count > 0 && ssh->banner) {
        g_string_append_len(ssh->banner, block, count);
        read_greeting(ssh);
    } else if (count > 0) {
        jx_session_receive(ssh->session, block, count);
    } else if (count == 0 || errno != EAGAIN) {
        on_ssh_ended(ssh);
    }
}

static void on_login_limit(void *data)
{
    JxSsh *ssh = data;
    give_up(ssh, "%s does not answer", ssh->host);
}

static void on_greeted(const JxHelloMessage *hello, void *data)
{
    JxSsh *ssh = data;
    jx_source_clear(&ssh->login_limit);
    if (ssh->logged_in)
        ssh->logged_in(ssh->data);
}

static void start_ssh(void *data)
{
    JxSsh *ssh = data;
    g_autoptr(GByteArray) opening = g_steal_pointer(&ssh->opening);
    bool is_word = !ssh->is_secret && opening->len <= LONGEST_OPENING;
    g_autofree char *word = is_word ? g_base64_encode(opening->data, opening->len) : NULL;
    g_autofree char *line = g_strjoin(" ", "jobexec serve " JX_SERVE_VERSION, word, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)ssh->command);
    g_strv_builder_add(builder, line);
    g_auto(GStrv) command = g_strv_builder_end(builder);

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        give_up(ssh, "cannot run ssh: %s", g_strerror(errno));
        return;
    }
    ssh->socket = ends[0];
    JX_AUTO_FD int theirs = ends[1];
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async_with_fds(NULL, command, NULL,
                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, prepare_child,
                                NULL, &ssh->pid, theirs, theirs, -1, &error)) {
        give_up(ssh, "cannot run ssh; install openssh-client: %s", error->message);
        return;
    }
    ssh->sink = jx_sink_new(ssh->socket, NULL, NULL);
    if (!is_word)
        jx_sink_write(ssh->sink, opening->data, opening->len);
    jx_when_readable(&ssh->readable, ssh->socket, on_readable, ssh);
}

JxSsh *jx_ssh_log_in(const char *address, const GString *request, bool is_secret, GError **error)
{
    if (request->len > JX_LARGEST_REQUEST) {
        jx_fail(error, JX_ERROR_INVALID, "the files that the command names are over 64 MiB");
        return NULL;
    }
    char *host = NULL;
    gint64 beat_ms = jx_network_beat_ms(error);
    char **command = beat_ms ? command_for(address, &host, error) : NULL;
    if (!command)
        return NULL;
    JxSsh *ssh = g_new(JxSsh, 1);
    *ssh = (JxSsh){host,
                   command,
                   is_secret,
                   g_byte_array_new(),
                   .socket = -1,
                   .banner = g_string_new(NULL),
                   .terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC)};
    /* At a terminal the user may be typing a password, and can give up with Ctrl-C. */
    if (tcgetattr(ssh->terminal, &ssh->modes) != 0)
        jx_after(&ssh->login_limit, beat_ms * JX_SILENT_BEATS, on_login_limit, ssh);
    send_bytes(&(uint32_t){request->len}, sizeof(uint32_t), NULL, 0, ssh);
    send_bytes(request->str, request->len, NULL, 0, ssh);
    ssh->session = jx_session_new(&(JxCarrier){send_bytes, hang_up, .data = ssh});
    jx_session_set_up(ssh->session, (JxSetupMessage){.beat_ms = beat_ms}, NULL, on_greeted, ssh);
    jx_after(&ssh->start, 0, start_ssh, ssh);
    return ssh;
}

JxSession *jx_ssh_session(const JxSsh *ssh)
{
    return ssh->session;
}

bool jx_ssh_is_logged_in(const JxSsh *ssh)
{
    return !ssh->banner;
}

void jx_ssh_await_login(JxSsh *ssh, JxCallback done, void *data)
{
    ssh->logged_in = done;
    ssh->data = data;
}

void jx_ssh_free(JxSsh *ssh)
{
    if (!ssh)
        return;
    jx_session_free(ssh->session);
    g_clear_pointer(&ssh->sink, jx_sink_free);
    jx_close(&ssh->socket);
    jx_close(&ssh->terminal);
    if (ssh->banner)
        g_string_free(ssh->banner, TRUE);
    g_clear_pointer(&ssh->opening, g_byte_array_unref);
    g_strfreev(ssh->command);
    g_free(ssh->host);
    g_free(ssh);
}
