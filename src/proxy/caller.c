#include "proxy/caller.h"

#include "base/owner.h"
#include "base/text.h"
#include "target/docker/labels.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define GITHUB_WORK "/__w/"

void jx_caller_free(JxCaller *caller)
{
    if (caller)
        jx_pipeline_job_free(caller->job);
    g_free(caller);
}

static JxCaller *caller_new(JxPipelineJob *job, uid_t uid, gid_t gid)
{
    return g_memdup2(&(JxCaller){job, uid, gid}, sizeof(JxCaller));
}

/* GitLab and Jenkins give a container the job's variables. GitHub's runner does not, and only the
 * working folder, /__w/REPOSITORY/REPOSITORY, says something. */
static void improve_title(JxPipelineJob *job, const json_t *config)
{
    g_auto(GStrv) variables = jx_json_to_strv(json_object_get(config, "Env"));
    g_autofree char *title = jx_pipeline_title(variables);
    const char *folder = jx_json_string(config, "WorkingDir");
    if (!title && folder && g_str_has_prefix(folder, GITHUB_WORK) && job->title &&
        g_str_has_prefix(job->title, "Runner.Worker"))
        title = g_strdup_printf("%s, %s", strrchr(folder, '/') + 1, job->title);
    if (title) {
        g_free(job->title);
        job->title = jx_printable(title);
    }
}

static void swap_jobs(JxCaller *first, JxCaller *second)
{
    JxPipelineJob *job = first->job;
    first->job = second->job;
    second->job = job;
}

JxCaller *jx_caller_of_client(const struct ucred *peer, const json_t *around, const json_t *config)
{
    JxPipelineJob *job = jx_pipeline_job_find(peer->pid, json_object_get(config, "Labels"));
    improve_title(job, config);
    g_autoptr(JxCaller) caller = caller_new(job, peer->uid, peer->gid);
    JxCaller *outer = jx_caller_of_label(around);
    if (outer) {
        /* In a container of jobexec's own, the cards come from that job's lease. */
        if (job->kind == JX_PIPELINE_JOBEXEC && jx_container_label(around, JX_LABEL_OWNER))
            swap_jobs(outer, caller);
        return outer;
    }
    /* After `sudo docker`, the files are still for the user whose job it is. */
    g_autofree char *owner =
        job->owner && peer->uid == 0 ? g_strdup_printf("/proc/%d", jx_owner_pid(job->owner)) : NULL;
    struct stat status;
    if (owner && stat(owner, &status) == 0) {
        caller->uid = status.st_uid;
        caller->gid = status.st_gid;
    }
    /* A container that starts again is still in one job with those that it makes. */
    g_autoptr(JxCaller) maker = job->kind == JX_PIPELINE_ALONE ? jx_caller_of_label(config) : NULL;
    if (maker && !maker->job->owner)
        swap_jobs(caller, maker);
    return g_steal_pointer(&caller);
}

JxCaller *jx_caller_of_job(const char *scope)
{
    JxPipelineJob *job = jx_pipeline_job_find(getpid(), NULL);
    g_auto(GStrv) around = job->within;
    g_autoptr(GStrvBuilder) within = g_strv_builder_new();
    g_strv_builder_add(within, scope);
    g_strv_builder_addv(within, (const char **)around);
    g_free(job->key);
    g_free(job->owner);
    *job = (JxPipelineJob){.kind = JX_PIPELINE_JOBEXEC,
                           .key = g_strdup(scope),
                           .owner = g_strdup(jx_owner_self()),
                           .title = job->title,
                           .within = g_strv_builder_end(within)};
    return caller_new(job, geteuid(), getegid());
}

static json_t *encode(const JxCaller *caller)
{
    const JxPipelineJob *job = caller->job;
    return json_pack("{si ss ss* ss* so sI sI}", "kind", job->kind, "key", job->key, "owner",
                     job->owner, "title", job->title, "within",
                     jx_json_from_strv((const char *const *)job->within), "uid",
                     (json_int_t)caller->uid, "gid", (json_int_t)caller->gid);
}

static JxCaller *decode(const json_t *stored)
{
    const char *key = jx_json_string(stored, "key"), *title = jx_json_string(stored, "title");
    gint64 kind = jx_json_integer(stored, "kind");
    if (!key || kind < 0 || kind > JX_PIPELINE_ALONE)
        return NULL;
    JxPipelineJob job = {.kind = kind,
                         .key = g_strdup(key),
                         .owner = g_strdup(jx_json_string(stored, "owner")),
                         .title = title ? jx_printable(title) : NULL,
                         .within = jx_json_to_strv(jx_json_at(stored, "within"))};
    return caller_new(g_memdup2(&job, sizeof job), (uid_t)jx_json_integer(stored, "uid"),
                      (gid_t)jx_json_integer(stored, "gid"));
}

JxCaller *jx_caller_copy(const JxCaller *caller)
{
    json_auto_t *stored = encode(caller);
    return decode(stored);
}

void jx_caller_label(const JxCaller *caller, json_t *request)
{
    json_auto_t *stored = encode(caller);
    g_autofree char *text = jx_json_dump(stored, JSON_COMPACT);
    json_object_set_new(jx_json_ensure_object(request, "Labels"), JX_LABEL_CALLER,
                        json_string(text));
}

JxCaller *jx_caller_of_label(const json_t *config)
{
    const char *text = jx_container_label(config, JX_LABEL_CALLER);
    json_auto_t *stored = text ? json_loads(text, 0, NULL) : NULL;
    return decode(stored);
}
