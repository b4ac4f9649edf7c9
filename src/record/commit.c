#include "record/commit.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/program.h"
#include "base/thread.h"
#include "base/worktree.h"
#include "record/state_folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#define COMMIT_HEADER "# branch.oid "

enum {
    START_LIMIT_US = 1500 * 1000,
};

/* The thread and the asker each hold a reference. */
struct JxCommitQuestion {
    int answer;
    GAsyncQueue *started; /* gets one item */
};

static void clear_question(void *data)
{
    JxCommitQuestion *question = data;
    jx_close(&question->answer);
    g_async_queue_unref(question->started);
}

/* Gives its process id, or 0. This waits for another git, which reads the repository's settings. */
static pid_t start_git(int answer)
{
    const char *const *argv = JX_WORKTREE_GIT("status", "--porcelain=v2", "--branch",
                                              "--no-ahead-behind", JX_WORKTREE_TRACKED);
    g_auto(GStrv) own = jx_worktree_variables(NULL);
    g_auto(GStrv) variables = jx_environment_with((const char *const *)own);
    return jx_program_launch(
        &(JxLaunch){"git", (char **)argv, variables, (int[]){-1, answer, -1}, 3});
}

static void *run_git(void *data)
{
    JxCommitQuestion *question = data;
    pid_t pid = start_git(question->answer);
    jx_close(&question->answer);
    g_async_queue_push(question->started, question);
    g_atomic_rc_box_release_full(question, clear_question);
    if (pid)
        waitpid(pid, NULL, 0);
    return NULL;
}

JxCommitQuestion *jx_ask_for_commit(const char *answer_path)
{
    JX_AUTO_FD int answer = jx_worktree_may_hold(".") ? jx_open_to_append(answer_path, O_EXCL) : -1;
    if (answer < 0 || flock(answer, LOCK_EX) != 0)
        return NULL;
    JxCommitQuestion *question = g_atomic_rc_box_new(JxCommitQuestion);
    *question = (JxCommitQuestion){g_steal_fd(&answer), g_async_queue_new()};
    GThread *thread = jx_thread_start("git", run_git, g_atomic_rc_box_acquire(question), NULL);
    if (thread)
        g_thread_unref(thread);
    else
        run_git(question);
    return question;
}

void jx_commit_question_free(JxCommitQuestion *question)
{
    if (!question)
        return;
    g_async_queue_timeout_pop(question->started, START_LIMIT_US);
    g_atomic_rc_box_release_full(question, clear_question);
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
