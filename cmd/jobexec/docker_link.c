/* jobexec, called through a link named `docker`. It serves `pull` and `run` itself, unless they
 * have an option that it lacks. Other calls go to the real client, or, where there is none, to the
 * few commands of ours that match. */
#include "command.h"

#include "base/text.h"
#include "docker/endpoint.h"
#include "sandbox/scope.h"
#include "spec/options.h"
#include "target/docker/labels.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_REFUSED = 125
};

typedef enum {
    OURS,
    THEIRS, /* the real client's, if there is one */
} Service;

typedef struct {
    const char *group, *verb; /* docker [GROUP] VERB */
    Service service;
    const JxCommand *command; /* or NULL */
    bool creates;
} Route;

static const Route routes[] = {
    {NULL, "run", OURS, &jx_command_run, true},  {"container", "run", OURS, &jx_command_run, true},
    {NULL, "pull", OURS, &jx_command_pull},      {"image", "pull", OURS, &jx_command_pull},
    {NULL, "exec", THEIRS, &jx_command_exec},    {"container", "exec", THEIRS, &jx_command_exec},
    {NULL, "logs", THEIRS, &jx_command_logs},    {"container", "logs", THEIRS, &jx_command_logs},
    {NULL, "ps", THEIRS, &jx_command_ps},        {"container", "ls", THEIRS, &jx_command_ps},
    {"container", "ps", THEIRS, &jx_command_ps}, {NULL, "rm", THEIRS, &jx_command_rm},
    {"container", "rm", THEIRS, &jx_command_rm}, {NULL, "create", THEIRS, NULL, true},
    {"container", "create", THEIRS, NULL, true}, {"network", "create", THEIRS, NULL, true},
};

/* What may stand before docker's command. The first three are passed on in variables. */
static const JxFlag client_flags[] = {
    {"host", 'H', "DOCKER_HOST"},
    {"context", 'c', "DOCKER_CONTEXT"},
    {"config", 0, "DOCKER_CONFIG"},
    {"log-level", 'l', "LEVEL"},
    {"tlscacert", 0, "FILE"},
    {"tlscert", 0, "FILE"},
    {"tlskey", 0, "FILE"},
    {"debug", 'D'},
    {"tls"},
    {"tlsverify"},
    {NULL},
};

/* Sets *rest to the words after the verb. */
static const Route *find_route(char **words, char ***rest)
{
    for (const Route *route = routes; route < routes + G_N_ELEMENTS(routes); route++) {
        if (route->group && g_strcmp0(words[0], route->group) != 0)
            continue;
        char **verb = route->group ? words + 1 : words;
        if (g_strcmp0(*verb, route->verb) == 0) {
            *rest = verb + 1;
            return route;
        }
    }
    return NULL;
}

/* Any copy of jobexec counts, or two links would call each other for ever. */
static bool leads_to_jobexec(const char *path)
{
    g_autofree char *target = realpath(path, NULL), *self = realpath("/proc/self/exe", NULL);
    return target && (g_strcmp0(target, self) == 0 || g_str_has_suffix(target, "/jobexec"));
}

/* One that stands before the link in PATH may be a script that called the link, so it serves only
 * when the link is not in PATH at all. */
static char *find_real_client(void)
{
    g_auto(GStrv) folders = g_strsplit(g_getenv("PATH") ? g_getenv("PATH") : "", ":", 0);
    g_autofree char *first = NULL;
    bool past_link = false;
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *path = g_build_filename(**folder ? *folder : ".", "docker", NULL);
        if (access(path, X_OK) != 0 || g_file_test(path, G_FILE_TEST_IS_DIR))
            continue;
        if (leads_to_jobexec(path))
            past_link = true;
        else if (past_link)
            return g_steal_pointer(&path);
        else if (!first)
            first = g_steal_pointer(&path);
    }
    return past_link ? NULL : g_steal_pointer(&first);
}

/* Returns only if the client cannot start. `label_at` counts back from the last argument. */
static void become_client(const char *client, char **argv, int label_at, GError **error)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_ptr_array_add(words, (char *)client);
    for (char **word = argv + 1; *word; word++)
        g_ptr_array_add(words, *word);
    const char *scope = jx_inherited_scopes();
    g_autofree char *label = g_strconcat("--label=" JX_LABEL_SCOPE "=", scope, NULL);
    /* A job's own socket does this for every client, but an engine on the network gives it none. */
    if (scope && label_at >= 0 && !jx_engine_behind_job_socket()) {
        if (!jx_mark_inherited_scopes(error))
            return;
        g_ptr_array_insert(words, (int)words->len - label_at, label);
    }
    g_ptr_array_add(words, NULL);
    signal(SIGPIPE, SIG_DFL);
    execv(client, (char **)words->pdata);
    jx_fail_errno(error, "cannot run %s", client);
}

/* The first of the flags before the verb that no variable can pass on, or NULL. */
static const JxFlag *lacking_client_flag(const JxArguments *arguments)
{
    for (guint i = 0; i < arguments->flags->len; i++) {
        const JxFlag *flag = g_array_index(arguments->flags, JxGivenFlag, i).flag;
        if (!flag->value || !g_str_has_prefix(flag->value, "DOCKER_"))
            return flag;
    }
    return NULL;
}

static bool apply_client_flags(const JxArguments *arguments, GError **error)
{
    const JxFlag *lacking = lacking_client_flag(arguments);
    if (lacking)
        return jx_fail(error, JX_ERROR_INVALID,
                       "`docker --%s` is not supported by this link to jobexec; leave it out "
                       "(for TLS, set DOCKER_TLS_VERIFY and DOCKER_CERT_PATH)",
                       lacking->name);
    for (guint i = 0; i < arguments->flags->len; i++) {
        const JxGivenFlag *given = &g_array_index(arguments->flags, JxGivenFlag, i);
        /* On the command line, a context wins over DOCKER_HOST. */
        if (g_str_equal(given->flag->value, "DOCKER_CONTEXT"))
            g_unsetenv("DOCKER_HOST");
        g_setenv(given->flag->value, given->value, TRUE);
    }
    return true;
}

static bool has_all_options(const JxCommand *command, const JxArguments *before, char **rest)
{
    g_autoptr(JxArguments) arguments = jx_command_parse(command, (const char *const *)rest, NULL);
    return arguments && !lacking_client_flag(before);
}

static int serve(const Route *route, char **rest)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, route->command->name);
    g_strv_builder_addv(builder, (const char **)rest);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    return jx_dispatch((const char *const *)words);
}

static int route_call(char **argv, GError **error)
{
    const JxSyntax syntax = {.flags = client_flags, .flags_end_at_operand = true};
    g_autoptr(JxArguments) arguments =
        jx_arguments_parse((const char *const *)argv + 1, &syntax, NULL);
    char **rest = NULL;
    const Route *route = arguments ? find_route(arguments->operands, &rest) : NULL;

    bool is_ours =
        route && route->service == OURS && has_all_options(route->command, arguments, rest);
    g_autofree char *client = is_ours ? NULL : find_real_client();
    if (client) {
        if (route && route->command == &jx_command_run && !jx_engine_behind_job_socket())
            fprintf(stderr, "jobexec: this line has an option that jobexec lacks, so %s runs it\n",
                    client);
        become_client(client, argv, route && route->creates ? (int)g_strv_length(rest) : -1, error);
    } else if (!route || !route->command) {
        const char *verb = arguments && arguments->operands[0] ? arguments->operands[0] : argv[1];
        g_autofree char *shown = jx_printable(verb ? verb : "COMMAND");
        jx_fail(error, JX_ERROR_NOT_FOUND,
                "`docker %s` needs Docker's own client, and there is none in PATH; this link to "
                "jobexec serves only run, pull, exec, logs, ps and rm",
                shown);
    } else if (apply_client_flags(arguments, error)) {
        return serve(route, rest);
    }
    return EXIT_REFUSED;
}

int jx_docker_link_main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    int code = route_call(argv, &error);
    if (error)
        fprintf(stderr, "jobexec: %s\n", error->message);
    return code;
}
