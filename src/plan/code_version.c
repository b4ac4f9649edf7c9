#include "plan/code_version.h"

#include "base/worker.h"
#include "base/worktree.h"

enum {
    SHARE_OF_RUN = 20,
};

struct JxCodeVersion {
    char *folder, *left_out, *stamp;
    JxCallback known;
    bool is_untracked;
    gint64 free_ms, created_ms, asked_ms, spent_ms;
    JxWorker *worker;
    /* Git may have passed a change that came before a later question, which so waits for its own.
     */
    GQueue askers, later_askers;
};

typedef struct {
    JxCodeVersion *version; /* not for the worker's thread */
    char *folder, *left_out, *stamp;
} Question;

static bool run_git(void *data, GError **error)
{
    Question *question = data;
    question->stamp = jx_worktree_code_stamp(question->folder, question->left_out);
    return true;
}

static void free_question(void *data)
{
    g_autofree Question *question = data;
    g_free(question->folder);
    g_free(question->left_out);
    g_free(question->stamp);
}

static void ask_git(JxCodeVersion *version);

static void on_answer(const GError *error, void *data)
{
    Question *question = data;
    JxCodeVersion *version = question->version;
    version->is_untracked = !version->stamp && !question->stamp;
    g_free(version->stamp);
    version->stamp = g_steal_pointer(&question->stamp);
    version->spent_ms += jx_now() - version->asked_ms;
    while (version->askers.length)
        version->known(g_queue_pop_head(&version->askers));
    ask_git(version);
}

static void ask_git(JxCodeVersion *version)
{
    static const JxWorkerType type = {
        .work = run_git, .done = on_answer, .free_task = free_question};
    if (version->worker || version->askers.length || !version->later_askers.length)
        return;
    version->askers = version->later_askers;
    g_queue_init(&version->later_askers);
    version->asked_ms = jx_now();
    Question question = {version, g_strdup(version->folder), g_strdup(version->left_out)};
    jx_worker_start(&version->worker, &type, g_memdup2(&question, sizeof question));
}

JxCodeVersion *jx_code_version_new(const char *folder, const char *left_out, gint64 free_ms,
                                   JxCallback known)
{
    JxCodeVersion version = {g_strdup(folder), g_strdup(left_out), .known = known,
                             .free_ms = free_ms, .created_ms = jx_now()};
    return g_memdup2(&version, sizeof version);
}

void jx_code_version_free(JxCodeVersion *version)
{
    if (!version)
        return;
    jx_worker_cancel(&version->worker);
    g_free(version->folder);
    g_free(version->left_out);
    g_free(version->stamp);
    g_free(version);
}

bool jx_code_version_ask(JxCodeVersion *version, void *asker)
{
    if (version->is_untracked ||
        version->spent_ms > version->free_ms + (jx_now() - version->created_ms) / SHARE_OF_RUN)
        return false;
    g_queue_push_tail(&version->later_askers, asker);
    ask_git(version);
    return true;
}

bool jx_code_version_withdraw(JxCodeVersion *version, void *asker)
{
    return version && (g_queue_remove(&version->askers, asker) ||
                       g_queue_remove(&version->later_askers, asker));
}

const char *jx_code_version_stamp(const JxCodeVersion *version)
{
    return version->stamp;
}
