#include "proxy/setup.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/text.h"
#include "cards/sysroot.h"

#include <errno.h>
#include <grp.h>
#include <string.h>
#include <unistd.h>

#define PROXIES "proxies"
#define UNIX "unix://"

typedef struct {
    GPtrArray *sockets; /* the paths of the proxies */
    char *root;         /* jx_sysroot() */
    JxProxyFinding found;
    void *data;
} Check;

/* A CI system's process that waits for jobs. */
typedef struct {
    int pid;
    char *status; /* the text of that file in /proc */
    char **words, **environment;
} Runner;

JxLock *jx_proxy_announce(const char *socket, unsigned accel_all)
{
    g_autoptr(JxLockQueue) queue = jx_lock_queue_open(PROXIES, NULL);
    json_auto_t *record = json_pack("{ss si}", "socket", socket, "all", accel_all);
    return queue ? jx_lock_queue_join(queue, record, NULL) : NULL;
}

/* Takes over both texts. */
static void report(const Check *check, char *text, char *remedy)
{
    g_autofree char *shown = remedy ? jx_printable(remedy) : NULL;
    check->found(text, shown, check->data);
    g_free(text);
    g_free(remedy);
}

static bool check_proxy(const JxLockEntry *entry, void *data)
{
    const Check *check = data;
    const char *socket = jx_json_string(entry->record, "socket");
    if (!socket)
        return true;
    g_ptr_array_add(check->sockets, g_strdup(socket));
    g_autofree char *user = jx_user_name(entry->user);
    int all = (int)jx_json_integer(entry->record, "all");
    g_autofree char *share = all ? g_strdup_printf("%d", all) : g_strdup("every card");
    if (access(socket, F_OK) != 0 && errno == ENOENT)
        report(check, g_strdup_printf("a proxy runs, but its socket %s has been removed", socket),
               g_strdup("restart the proxy"));
    else
        report(check, g_strdup_printf("%s, run by %s; \"all cards\" means %s", socket, user, share),
               NULL);
    return true;
}

static const char *proxy_named(const Check *check, const char *host)
{
    for (guint i = 0; host && g_str_has_prefix(host, UNIX) && i < check->sockets->len; i++) {
        if (jx_is_same_file(host + strlen(UNIX), check->sockets->pdata[i]))
            return check->sockets->pdata[i];
    }
    return NULL;
}

/* Whether a line of the runner's status, such as "Groups:", lists this id. */
static bool has_id(const Runner *runner, const char *key, unsigned id)
{
    g_autofree char *list = jx_line_value(runner->status, key);
    g_autofree char *number = g_strdup_printf("%u", id);
    g_auto(GStrv) ids = g_strsplit_set(list ? list : "", " \t", 0);
    return g_strv_contains((const char *const *)ids, number);
}

static bool may_use(const Runner *runner, const char *socket)
{
    struct stat file;
    return stat(socket, &file) != 0 || has_id(runner, "Uid:", 0) ||
           has_id(runner, "Uid:", file.st_uid) || (file.st_mode & S_IWOTH) ||
           ((file.st_mode & S_IWGRP) &&
            (has_id(runner, "Groups:", file.st_gid) || has_id(runner, "Gid:", file.st_gid)));
}

/* `setting` says how to point the runner at the socket that takes the place of "SOCKET". */
static void check_host(const Check *check, const Runner *runner, const char *name, const char *host,
                       const char *setting)
{
    const char *socket = proxy_named(check, host);
    g_autoptr(GString) remedy = g_string_new(setting);
    g_string_replace(remedy, "SOCKET", check->sockets->len ? check->sockets->pdata[0] : "SOCKET",
                     1);
    if (!check->sockets->len)
        g_string_prepend(remedy, "start `jobexec proxy --listen SOCKET` (see ci.md), ");
    if (!socket)
        report(check,
               g_strdup_printf("%s uses no proxy, so its containers wait for no lease", name),
               g_strconcat(remedy->str, ", and restart the runner", NULL));
    else if (!may_use(runner, socket))
        report(check, g_strdup_printf("%s may not use %s", name, socket),
               g_strdup("put its user in the socket's group, and restart the runner"));
    else
        report(check, g_strdup_printf("%s uses %s", name, socket), NULL);
}

static void report_unreadable(const Check *check, const char *name)
{
    report(check, g_strdup_printf("the settings of %s cannot be read", name),
           g_strdup("run doctor as root"));
}

/* The text of sudo's settings, without comments. Empty unless we are root. */
static GString *read_sudoers(void)
{
    GString *all = g_string_new(NULL);
    g_auto(GStrv) names = jx_sysroot_list("/etc/sudoers.d");
    for (int i = -1; i < 0 || names[i]; i++) {
        g_autofree char *text = i < 0 ? jx_sysroot_text("/etc", "sudoers")
                                      : jx_sysroot_text("/etc/sudoers.d", names[i]);
        g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", 0);
        for (char **line = lines; *line; line++)
            g_string_append_printf(all, "\n%.*s", (int)strcspn(*line, "#"), *line);
    }
    return all;
}

static void check_sudo(const Check *check, const Runner *runner, const char *name)
{
    g_autoptr(GString) rules = read_sudoers();
    g_autofree char *ids = jx_line_value(runner->status, "Uid:");
    g_autofree char *user = jx_user_name(ids ? (uid_t)g_ascii_strtoull(ids, NULL, 10) : 0);
    bool may_sudo = false;
    g_auto(GStrv) lines = g_strsplit(rules->str, "\n", 0);
    for (char **line = lines; *line; line++) {
        (*line)[strcspn(*line, " \t")] = '\0';
        const struct group *group = **line == '%' ? getgrnam(*line + 1) : NULL;
        may_sudo |= g_str_equal(*line, user) || (group && has_id(runner, "Groups:", group->gr_gid));
    }
    if (may_sudo && !strstr(rules->str, "DOCKER_HOST"))
        report(check, g_strdup_printf("`sudo docker` in the jobs of %s would miss the proxy", name),
               g_strdup("add the line 'Defaults env_keep += DOCKER_HOST' to sudo's settings"));
}

/* The runner reads its .env after it has started, so /proc does not show those variables. */
static void check_github(const Check *check, const Runner *runner)
{
    g_autofree char *link = g_strdup_printf("%s/proc/%d/exe", check->root, runner->pid);
    g_autofree char *program = g_file_read_link(link, NULL);
    g_autofree char *folder = program ? g_canonicalize_filename("../..", program) : NULL;
    g_autofree char *name = folder ? g_strdup_printf("the GitHub runner in %s", folder)
                                   : g_strdup_printf("the GitHub runner with pid %d", runner->pid);
    if (!folder) {
        report_unreadable(check, name);
        return;
    }
    g_autofree char *file = jx_sysroot_text(folder, ".env");
    g_autofree char *given = file ? jx_line_value(file, "DOCKER_HOST=") : NULL;
    const char *host = given ? given : g_environ_getenv(runner->environment, "DOCKER_HOST");
    g_autofree char *setting = g_strdup_printf("add DOCKER_HOST=" UNIX "SOCKET to %s/.env", folder);
    check_host(check, runner, name, host, setting);
    if (proxy_named(check, host))
        check_sudo(check, runner, name);
}

static void check_gitlab(const Check *check, const Runner *runner)
{
    const char *path = "/etc/gitlab-runner/config.toml";
    for (char **word = runner->words; *word; word++) {
        if (word[1] && (g_str_equal(*word, "--config") || g_str_equal(*word, "-c")))
            path = word[1];
    }
    g_autofree char *text = jx_sysroot_text("/", path);
    if (!text) {
        report_unreadable(check, "gitlab-runner");
        return;
    }
    g_auto(GStrv) entries = g_regex_split_simple("^\\s*\\[runners\\.docker\\]", text,
                                                 G_REGEX_MULTILINE | G_REGEX_RAW, 0);
    g_autoptr(GRegex) key =
        g_regex_new("^\\s*host\\s*=\\s*[\"'](.+?)[\"']", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    for (guint i = 1; entries[0] && entries[i]; i++) {
        g_autoptr(GMatchInfo) match = NULL;
        g_autofree char *host =
            g_regex_match(key, entries[i], 0, &match) ? g_match_info_fetch(match, 1) : NULL;
        g_autofree char *name = g_strdup_printf("GitLab's Docker runner %u in %s", i, path);
        check_host(check, runner, name,
                   host ? host : g_environ_getenv(runner->environment, "DOCKER_HOST"),
                   "set host = \"" UNIX "SOCKET\" in its [runners.docker]");
    }
}

static void check_process(const Check *check, const char *number)
{
    g_autofree char *folder = g_build_filename("/proc", number, NULL);
    int pid = jx_number_after(number, "");
    g_autofree char *status = pid > 0 ? jx_sysroot_text(folder, "status") : NULL;
    g_autofree char *name = status ? jx_line_value(status, "Name:") : NULL;
    bool is_github = g_strcmp0(name, "Runner.Listener") == 0;
    if (!is_github && g_strcmp0(name, "gitlab-runner") != 0)
        return;
    g_auto(GStrv) words = jx_process_strings(check->root, pid, "cmdline");
    g_auto(GStrv) environment = jx_process_strings(check->root, pid, "environ");
    (is_github ? check_github : check_gitlab)(check, &(Runner){pid, status, words, environment});
}

void jx_proxy_check_setup(bool has_cards, JxProxyFinding found, void *data)
{
    g_autoptr(GPtrArray) sockets = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *root = jx_sysroot();
    Check check = {sockets, root, found, data};
    g_autoptr(JxLockQueue) queue = jx_lock_queue_open(PROXIES, NULL);
    if (queue)
        jx_lock_queue_walk(queue, check_proxy, &check, NULL);
    g_auto(GStrv) processes = has_cards || sockets->len ? jx_sysroot_list("/proc") : NULL;
    for (char **process = processes; process && *process; process++)
        check_process(&check, *process);
}
