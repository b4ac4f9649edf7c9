/* `jobexec submit`: forks a keeper that runs the command as it would run in the foreground. So the
 * folder, the variables and the secrets need no storing.
 *
 *  1. The keeper checks the input on the caller's own streams. If that fails, it just exits.
 *  2. It makes its record, leaves the caller's session, and sends its id through a pipe.
 *  3. Once it has its place in the queue, it sends one more byte, and submit prints the id. If it
 *     exits instead, the command was refused, and submit shows why from the log.
 */
#include "submit.h"

#include "command.h"

#include "base/files.h"
#include "base/text.h"
#include "base/tree.h"
#include "record/history.h"
#include "record/keeper_link.h"
#include "record/state_folder.h"
#include "session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* This is about the whole process, as its standard streams are. */
static struct {
    bool is_submitted;
    int answer;           /* the pipe to submit */
    GPtrArray *inherited; /* the numbers of the caller's descriptors, as text */
} keeper;

/* The keeper's side */

bool jx_is_submitted(void)
{
    return keeper.is_submitted;
}

/* The command line may hold secrets, and every user can read it. */
static void replace_command_line(const char *id)
{
    gsize length = 0;
    g_autofree char *line = NULL;
    g_file_get_contents("/proc/self/cmdline", &line, &length, NULL);
    memset(program_invocation_name, 0, length);
    g_snprintf(program_invocation_name, length, "%s %s", JX_KEEPER_NAME, id);
    prctl(PR_SET_NAME, JX_KEEPER_NAME);
}

static void empty_input(void)
{
    JX_AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(null, STDIN_FILENO);
}

/* A descriptor that stayed open would keep an ssh session, a pipeline or a lock from ending. */
static void leave_caller(int log)
{
    setsid();
    empty_input();
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    for (guint i = 0; keeper.inherited && i < keeper.inherited->len; i++) {
        int fd = (int)g_ascii_strtoll(keeper.inherited->pdata[i], NULL, 10);
        /* Ours are closed on exec. The caller's are not, or we would not have them. */
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
    g_clear_pointer(&keeper.inherited, g_ptr_array_unref);
}

static void on_accepted(void *unused)
{
    /* A submit that was interrupted has printed no id, so its job must not go on. */
    if (!jx_write_all(keeper.answer, "\n", 1, "", NULL))
        kill(getpid(), SIGTERM);
    jx_close(&keeper.answer);
}

bool jx_begin_command(JxTargets *targets, JxCommandStart start, GError **error)
{
    start.id = targets->id;
    if (keeper.is_submitted) {
        g_autofree char *path = jx_log_path(start.id);
        JX_AUTO_FD int log = jx_open_to_append(path, O_EXCL);
        if (log < 0)
            return jx_fail_errno(error, "cannot create the log %s (XDG_STATE_HOME says where)",
                                 path);
        if (!jx_write_all(keeper.answer, start.id, JX_ID_LENGTH, "the job's id", error))
            return false;
        leave_caller(log);
        replace_command_line(start.id);
        start.accepted = on_accepted;
    }
    targets->command = jx_command_record_new(targets->records, &start, error);
    return targets->command != NULL;
}

static G_NORETURN void become_keeper(char **given, int answer)
{
    keeper.is_submitted = true;
    keeper.answer = answer;
    keeper.inherited = jx_list_folder((JxFileAt){AT_FDCWD, "/proc/self/fd"});
    /* Only a batch can be typed in. Nothing else may count on the terminal. */
    if (isatty(STDIN_FILENO) && !g_str_equal(given[0], jx_command_batch.name))
        empty_input();
    char **words = g_strdupv(given);
    int code = jx_dispatch((const char *const *)words);
    g_strfreev(words);
    exit(code);
}

/* Submit's side */

static int await_exit(pid_t pid, GError **error)
{
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    jx_fail(error, JX_ERROR_FAILED, "the keeper was killed before it had taken the job");
    return JX_EXIT_FAILURE;
}

static void show_refusal(const char *id)
{
    g_autofree char *path = jx_log_path(id);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *text = NULL;
    if (g_file_get_contents(path, &text, NULL, NULL) && *text)
        fputs(text, stderr);
    else
        fprintf(stderr, "jobexec: cannot write to %s; is its disk full?\n", folder);
    jx_remove_tree(folder, NULL);
}

static int submit(const JxArguments *arguments, GError **error)
{
    const char *commands[] = {"run", "lease", "batch", "workflow", NULL};
    const char *command = arguments->operands[0];
    if (!command || !g_strv_contains(commands, command)) {
        g_autofree char *hint = jx_suggestion(command ? command : "", commands);
        jx_fail(error, JX_ERROR_INVALID, "submit takes a run, lease, batch or workflow line%s",
                *hint ? hint : ", such as: jobexec submit lease -- make test");
        return JX_EXIT_FAILURE;
    }
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0) {
        jx_fail_errno(error, "cannot start the keeper");
        return JX_EXIT_FAILURE;
    }
    close(ends[pid ? 1 : 0]);
    if (!pid)
        become_keeper(arguments->operands, ends[1]);

    JX_AUTO_FD int answer = ends[0];
    char line[JX_ID_LENGTH + 2] = "";
    bool has_id = TEMP_FAILURE_RETRY(read(answer, line, JX_ID_LENGTH)) == JX_ID_LENGTH;
    if (has_id && TEMP_FAILURE_RETRY(read(answer, line + JX_ID_LENGTH, 1)) == 1) {
        if (jx_write_all(STDOUT_FILENO, line, strlen(line), "stdout", error))
            return 0;
        g_prefix_error(error, "the job %.*s was submitted, but we ", JX_ID_LENGTH, line);
        return JX_EXIT_FAILURE;
    }
    int code = await_exit(pid, error);
    if (has_id && !*error)
        show_refusal(line);
    return code;
}

const JxCommand jx_command_submit = {
    .name = "submit",
    .summary = "Queue a job that outlasts the terminal, and print its id",
    .usage = "submit (run | lease | batch | workflow) ARGUMENT...",
    .description = "Checks the line, prints the job's id and returns. The job runs in the "
                   "background, in this folder and with these variables, and gets cards in the "
                   "order of submission. Its output goes to a log. Secrets stay in memory, so no "
                   "job survives a reboot. Follow it with jobs, logs, wait and cancel.",
    .example = "id=$(jobexec submit lease --accel nvidia:2 -- python train.py)\n"
               "jobexec submit batch sweep.yml --out results",
    .flags_end_at_operand = true,
    .run = submit,
};
