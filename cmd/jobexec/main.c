/* Finds the command, parses its line, runs it and prints its error. */
#include "command.h"
#include "completion.h"
#include "console.h"
#include "help.h"
#include "manual.h"
#include "remote.h"
#include "serve.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/text.h"
#include "keeper/keeper.h"
#include "record/keeper_link.h"
#include "session/session.h"
#include "spec/options.h"

#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const JxCommand *const jx_commands[] = {
    &jx_command_run,    &jx_command_lease, &jx_command_batch, &jx_command_workflow,
    &jx_command_submit, &jx_command_jobs,  &jx_command_wait,  &jx_command_cancel,
    &jx_command_prune,  &jx_command_proxy, &jx_command_check, &jx_command_devices,
    &jx_command_doctor, &jx_command_pull,  &jx_command_exec,  &jx_command_logs,
    &jx_command_ps,     &jx_command_rm,    &jx_command_eval,  NULL,
};

/* Otherwise the first socket that we open would become a standard stream. */
static bool fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    }
    return true;
}

/* GLib takes an empty HOME at its word, so the real home could be mounted unasked. For a user with
 * no passwd entry it takes /, with warnings on our stderr. */
static void settle_missing_home(void)
{
    if (jx_getenv("HOME"))
        return;
    if (getpwuid(getuid()))
        g_unsetenv("HOME");
    else
        g_setenv("HOME", "/", TRUE);
}

static const JxCommand *find_command(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(jx_commands)] = {0};
    for (size_t i = 0; jx_commands[i]; i++) {
        if (g_str_equal(jx_commands[i]->name, name))
            return jx_commands[i];
        names[i] = jx_commands[i]->name;
    }
    g_autofree char *shown = jx_printable(name);
    g_autofree char *hint = jx_suggestion(name, names);
    jx_fail(error, JX_ERROR_INVALID, "unknown %s '%s'%s", *name == '-' ? "option" : "command",
            shown, *hint ? hint : "; 'jobexec --help' lists the commands");
    return NULL;
}

static int print(const GString *text, GError **error)
{
    return jx_write_all(STDOUT_FILENO, text->str, text->len, "stdout", error) ? 0 : JX_EXIT_FAILURE;
}

static int run_help(const char *topic, GError **error)
{
    static const struct {
        const char *topic;
        void (*write)(GString *out);
    } pages[] = {
        {NULL, jx_write_overview},
        {"--help", jx_write_overview},
        {"help", jx_write_overview},
        {"man", jx_write_manual},
        {"bash-completion", jx_write_bash_completion},
        {"zsh-completion", jx_write_zsh_completion},
    };
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(pages); i++) {
        if (g_strcmp0(topic, pages[i].topic) == 0) {
            pages[i].write(text);
            return print(text, error);
        }
    }
    const JxCommand *command = find_command(topic, error);
    if (!command)
        return JX_EXIT_FAILURE;
    jx_write_help(text, command);
    return print(text, error);
}

JxArguments *jx_command_parse(const JxCommand *command, const char *const *words, GError **error)
{
    JxSyntax syntax = {
        .flags = command->flags,
        .flags_end_at_operand = command->flags_end_at_operand,
        .offers_help = true,
    };
    JxArguments *arguments = command->job_options ? jx_options_parse(words, syntax, error)
                                                  : jx_arguments_parse(words, &syntax, error);
    jx_set_unsure_words(arguments ? arguments->unsure_words : NULL);
    return arguments;
}

static bool is_for_cluster(const JxArguments *arguments)
{
    JxArguments options = {.flags = arguments->job_options};
    return jx_arguments_value(arguments, "cluster") || jx_arguments_value(&options, "cluster");
}

/* `has_host` says that -H was given. An address from elsewhere is not about a cluster's jobs. */
static int run_command(const char *const *words, bool has_host, GError **error)
{
    static const char *const only_here[] = {"check", "eval", "proxy", NULL};
    const JxCommand *command = find_command(words[0], error);
    g_autoptr(JxArguments) arguments = command ? jx_command_parse(command, words + 1, error) : NULL;
    if (!arguments && command == &jx_command_submit)
        g_prefix_error(error, "a job's options go after run, lease, batch or workflow: ");
    if (!arguments)
        return JX_EXIT_FAILURE;
    if (arguments->wants_help)
        return run_help(command->name, error);
    g_autofree char *address = g_strv_contains(only_here, words[0]) ? NULL : jx_remote_address();
    if (!address)
        return command->run(arguments, error);

    /* What is submitted decides what travels. Anything else is refused there. */
    const char *const *line = (const char *const *)arguments->operands;
    const JxCommand *inner =
        command == &jx_command_submit && *line ? find_command(*line, NULL) : NULL;
    g_autoptr(JxArguments) submitted = inner ? jx_command_parse(inner, line + 1, error) : NULL;
    if (inner && !submitted)
        return JX_EXIT_FAILURE;
    if (inner && submitted->wants_help)
        return run_help(inner->name, error);
    if (!has_host && is_for_cluster(inner ? submitted : arguments))
        return command->run(arguments, error);
    return inner ? jx_run_remote(address, inner, submitted, true, error)
                 : jx_run_remote(address, command, arguments, false, error);
}

static int run_words(const char *const *words, bool has_host, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!words[0]) {
        jx_write_overview(text);
        fputs(text->str, stderr);
        return JX_EXIT_FAILURE;
    }
    if (g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, words[0]))
        return run_help(words[1], error);
    if (g_strv_contains((const char *[]){"version", "--version", "-v", NULL}, words[0]))
        return print(g_string_assign(text, "jobexec " JX_VERSION "\n"), error);
    return run_command(words, has_host, error);
}

/* Gives the words after -H ADDRESS, which takes the place of DOCKER_HOST; NULL after an error. */
static const char *const *take_host(const char *const *words, GError **error)
{
    const char *word = words[0] ? words[0] : "", *address = NULL;
    if (g_str_equal(word, "-H") || g_str_equal(word, "--host"))
        address = *++words;
    else if (g_str_has_prefix(word, "--host="))
        address = word + strlen("--host=");
    else if (g_str_has_prefix(word, "-H"))
        address = word + strlen("-H") + (word[strlen("-H")] == '=');
    else
        return words;
    if (!address || !*address) {
        jx_fail(error, JX_ERROR_INVALID, "-H needs an address, such as ssh://HOST");
        return NULL;
    }
    g_setenv("DOCKER_HOST", address, TRUE);
    return words + 1;
}

int jx_dispatch(const char *const *given)
{
    g_autoptr(GError) error = NULL;
    const char *const *words = take_host(given, &error);
    int code = words ? run_words(words, words != given, &error) : JX_EXIT_FAILURE;
    g_autofree char *message = error ? jx_safe_message(error->message) : NULL;
    if (message)
        fprintf(stderr, "jobexec: %s\n", message);
    bool job_failed = error && words &&
                      (g_strcmp0(words[0], jx_command_run.name) == 0 ||
                       g_strcmp0(words[0], jx_command_lease.name) == 0);
    g_autofree char *annotation = job_failed ? jx_error_annotation(message) : NULL;
    if (annotation)
        fprintf(stderr, "%s\n", annotation);
    return code;
}

int main(int argc, char **argv)
{
    if (!fill_standard_descriptors() || argc < 1)
        return JX_EXIT_FAILURE;
    settle_missing_home();
    signal(SIGPIPE, SIG_IGN);
    /* Were it left ignored by our parent, no child's status could be read. */
    signal(SIGCHLD, SIG_DFL);
    if (g_str_equal(argv[0], JX_KEEPER_NAME))
        return jx_keeper_main();
    if (g_str_equal(basename(argv[0]), "docker"))
        return jx_docker_link_main(argc, argv);
    if (g_strcmp0(argv[1], "serve") == 0)
        return jx_serve_main(argv + 2);
    return jx_dispatch((const char *const *)argv + 1);
}
