#include "cards/intruders.h"

#include "cards/pipeline.h"
#include "cards/processes.h"
#include "cards/sysroot.h"

/* Whether it is in a container, which only the engine can tell us about. */
static bool is_in_container(const char *folder)
{
    g_autofree char *groups = jx_sysroot_text(folder, "cgroup");
    return groups && g_regex_match_simple("[0-9a-f]{64}", groups, G_REGEX_RAW, 0);
}

static bool is_part_of(const JxHolder *job, const JxPipelineJob *around, uid_t user)
{
    /* A reservation has no process, and is for whatever its user runs. */
    return !job->terms.key || (jx_holder_is_detached(job) && job->user == user) ||
           g_strv_contains((const char *const *)around->within, job->terms.key);
}

static bool intrudes(const JxHolder *process, const JxCards *cards, const GPtrArray *jobs)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d", process->pid);
    if (is_in_container(folder))
        return false;
    g_autoptr(JxPipelineJob) around = jx_pipeline_job_find(process->pid, NULL);
    /* After the search, since a process that has ended meanwhile descends from nobody. */
    g_autofree char *path = jx_sysroot_path(folder);
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    JxCardSet card = jx_selection_cards(&process->selection, cards);
    for (guint i = 0; i < jobs->len; i++) {
        const JxHolder *job = jobs->pdata[i];
        if ((jx_selection_cards(&job->selection, cards) & card) &&
            is_part_of(job, around, status.st_uid))
            return false;
    }
    return true;
}

GPtrArray *jx_intruding_processes(const JxCards *cards, const GPtrArray *jobs, JxCardSet set)
{
    GPtrArray *processes = jx_card_processes_all(cards, set);
    for (guint i = processes->len; i-- > 0;) {
        if (!intrudes(processes->pdata[i], cards, jobs))
            g_ptr_array_remove_index(processes, i);
    }
    return processes;
}

JxCardSet jx_intruder_cards(const JxHolder *holder, const JxCards *cards, const GPtrArray *jobs,
                            JxCardSet set)
{
    if (holder->kind == JX_HOLDER_JOB || holder->sighting == JX_SIGHTED_UNCLEAR ||
        jx_holders_find(jobs, holder->entry))
        return 0;
    return jx_selection_cards(&holder->selection, cards) & set;
}
