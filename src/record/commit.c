#include "record/commit.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/thread.h"
#include "base/worktree.h"
#include "record/state_folder.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#define COMMIT_HEADER "# branch.oid "

static void *reap(void *pid)
{
    waitpid(GPOINTER_TO_INT(pid), NULL, 0);
    return NULL;
}

void jx_ask_for_commit(const char *answer_path)
{
    const char *const *argv = JX_WORKTREE_GIT("status", "--porcelain=v2", "--branch",
                                              "--no-ahead-behind", JX_WORKTREE_TRACKED);
    JX_AUTO_FD int answer = jx_worktree_may_hold(".") ? jx_open_to_append(answer_path, O_EXCL) : -1;
    if (answer < 0 || flock(answer, LOCK_EX) != 0)
        return;
    g_auto(GStrv) own = jx_worktree_variables(NULL);
    g_auto(GStrv) variables = jx_environment_with((const char *const *)own);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, answer, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t pid;
    GThread *reaper =
        posix_spawnp(&pid, "git", &actions, &attributes, (char **)argv, variables) == 0
            ? jx_thread_start("git", reap, GINT_TO_POINTER(pid), NULL)
            : NULL;
    g_clear_pointer(&reaper, g_thread_unref);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
}

bool jx_read_commit(const char *answer_path, JxSummaries *summaries, JxSummary *summary)
{
    JX_AUTO_FD int answer = open(answer_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (answer >= 0 && flock(answer, LOCK_SH | LOCK_NB) != 0)
        return false;
    /* A few headers come first, and then a line for each change. */
    char text[4096] = "";
    if (answer < 0 || read(answer, text, sizeof text - 1) < 0 ||
        !g_str_has_prefix(text, COMMIT_HEADER))
        return true;
    const char *commit = text + strlen(COMMIT_HEADER);
    size_t length = strspn(commit, "0123456789abcdef");
    if (length)
        jx_summaries_set(summaries, summary, JX_FIELD_COMMIT, g_strndup(commit, length));
    bool is_dirty = strstr(text, "\n1 ") || strstr(text, "\n2 ") || strstr(text, "\nu ");
    summary->of[JX_FIELD_DIRTY] = is_dirty ? "true" : "false";
    return true;
}
