#include "cards/pipeline.h"

#include "base/owner.h"
#include "base/text.h"
#include "cards/holder.h"
#include "cards/sysroot.h"

#include <string.h>
#include <sys/stat.h>

#define MARKS "jobs"
#define GITLAB "com.gitlab.gitlab-runner."

enum {
    MOST_ANCESTORS = 256,
    KEY_LIMIT = 100,
};

typedef struct {
    JxPipelineJob *job;
    GStrvBuilder *within;
    json_t *entries; /* the records of the marks and of the leases, each with its "user" */
    char *worker;    /* the nearest Runner.Worker, as an owner */
} Search;

void jx_pipeline_job_free(JxPipelineJob *job)
{
    if (!job)
        return;
    g_free(job->key);
    g_free(job->owner);
    g_free(job->title);
    g_strfreev(job->within);
    g_free(job);
}

JxLock *jx_pipeline_job_mark(pid_t process, const char *scope)
{
    g_autoptr(JxLockQueue) marks = jx_lock_queue_open(MARKS, NULL);
    g_autofree char *owner = jx_owner_of(process);
    json_auto_t *record = json_pack("{ss ss}", "key", scope, "lent_to", owner);
    return marks ? jx_lock_queue_join(marks, record, NULL) : NULL;
}

static bool keep_entry(const JxLockEntry *entry, void *entries)
{
    if (jx_json_string(entry->record, "key")) {
        json_object_set_new(entry->record, "user", json_integer(entry->user));
        json_array_append(entries, entry->record);
    }
    return true;
}

/* A folder that cannot be read is reported by the lease that needs it. */
static json_t *read_entries(void)
{
    json_t *entries = json_array();
    for (size_t i = 0; i == 0 || jx_vendors[i - 1]; i++) {
        g_autoptr(JxLockQueue) queue =
            i ? jx_holders_open(jx_vendors[i - 1], NULL) : jx_lock_queue_open(MARKS, NULL);
        if (queue)
            jx_lock_queue_walk(queue, keep_entry, entries, NULL);
    }
    return entries;
}

char *jx_pipeline_title(char **environment)
{
    static const char *const systems[][3] = {
        {"GITHUB_REPOSITORY", "GITHUB_RUN_ID", "GITHUB_JOB"},
        {"CI_PROJECT_PATH", "CI_PIPELINE_ID", "CI_JOB_NAME"},
        {"JOB_NAME", "BUILD_NUMBER", "STAGE_NAME"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(systems); i++) {
        const char *project = g_environ_getenv(environment, systems[i][0]),
                   *run = g_environ_getenv(environment, systems[i][1]),
                   *job = g_environ_getenv(environment, systems[i][2]);
        if (project && run)
            return g_strconcat(project, " run ", run, job ? " job " : NULL, job, NULL);
    }
    return NULL;
}

static bool is_key(const char *text)
{
    return text && strlen(text) <= KEY_LIMIT &&
           g_regex_match_simple("^[\\w.:-]+\\z", text, G_REGEX_RAW, 0);
}

/* The first job that is found is the innermost. A scope starts with its owner. */
static void add_job(Search *search, const char *key, const char *pipeline, const char *owner)
{
    if (!is_key(key))
        return;
    g_strv_builder_add(search->within, key);
    if (search->job->key)
        return;
    search->job->key = g_strdup(is_key(pipeline) ? pipeline : key);
    search->job->owner =
        owner && !jx_owner_is_dead(owner) ? g_strndup(owner, strcspn(owner, "-")) : NULL;
}

static void add_entry(Search *search, const json_t *entry)
{
    const char *key = jx_json_string(entry, "key");
    /* A mark ends with the owner of its scope. */
    const char *owner = json_object_get(entry, "cards") ? jx_json_string(entry, "owner") : key;
    add_job(search, key, jx_json_string(entry, "job"), owner);
}

/* Returns the parent of the process, or 0. */
static pid_t examine_process(Search *search, pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *status = NULL;
    struct stat file;
    if (!g_file_get_contents(path, &status, NULL, NULL) || stat(path, &file) != 0)
        return 0;
    g_autofree char *name = jx_line_value(status, "Name:");
    if (!search->worker && g_strcmp0(name, "Runner.Worker") == 0)
        search->worker = jx_owner_of(pid);

    g_auto(GStrv) environment = jx_process_strings("", pid, "environ");
    if (!search->job->title)
        search->job->title = jx_pipeline_title(environment);
    const char *inherited = g_environ_getenv(environment, JX_SCOPE_VARIABLE);
    g_auto(GStrv) scopes = g_strsplit(inherited ? inherited : "", "/", 0);
    for (guint i = g_strv_length(scopes); i-- > 0;) {
        if (!jx_owner_is_dead(scopes[i]))
            add_job(search, scopes[i], NULL, scopes[i]);
    }

    const char *lease = g_environ_getenv(environment, JX_LEASE_VARIABLE);
    g_autofree char *number = g_strdup_printf(".%d.", pid);
    for (size_t i = json_array_size(search->entries); i-- > 0;) {
        const json_t *entry = json_array_get(search->entries, i);
        const char *lent_to = jx_json_string(entry, "lent_to");
        gint64 user = jx_json_integer(entry, "user");
        /* No user can make another's processes the children of a lease. */
        if ((lease && jx_json_is(entry, "key", lease)) ||
            (lent_to && strstr(lent_to, number) && jx_owner_pid(lent_to) == pid &&
             (user == 0 || user == file.st_uid)))
            add_entry(search, entry);
    }
    /* What `docker exec` starts has no parent in its container, whose variables process 1 has. */
    g_autofree char *parent = jx_line_value(status, "PPid:");
    return pid == 1 ? 0 : MAX(jx_number_after(parent, ""), 1);
}

static void name_job(JxPipelineJob *job, JxPipelineKind kind, const char *system, const char *name)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    job->kind = kind;
    job->key = g_strdup_printf("%s-%.32s", system, digest);
    if (!job->title)
        job->title = g_strconcat(system, " ", name, NULL);
}

JxPipelineJob *jx_pipeline_job_find(pid_t caller, const json_t *labels)
{
    JxPipelineJob *job = g_new0(JxPipelineJob, 1);
    g_autoptr(GStrvBuilder) within = g_strv_builder_new();
    json_auto_t *entries = read_entries();
    Search search = {job, within, entries};
    for (int count = 0; caller > 0 && count < MOST_ANCESTORS; count++)
        caller = examine_process(&search, caller);
    job->within = g_strv_builder_end(within);

    g_autofree char *worker = search.worker;
    const char *gitlab = json_string_value(json_object_get(labels, GITLAB "job.id")),
               *url = json_string_value(json_object_get(labels, GITLAB "job.url")),
               *compose = json_string_value(json_object_get(labels, "com.docker.compose.project"));
    if (job->key) {
        job->kind = JX_PIPELINE_JOBEXEC;
    } else if (worker) {
        job->kind = JX_PIPELINE_GITHUB;
        job->key = g_strdup(worker);
        job->owner = g_strdup(worker);
        if (!job->title)
            job->title = g_strdup_printf("Runner.Worker %d", jx_owner_pid(worker));
    } else if (gitlab) {
        /* The address tells apart the jobs of two servers, and names the project. */
        name_job(job, JX_PIPELINE_GITLAB, "GitLab", url && strstr(url, gitlab) ? url : gitlab);
    } else if (compose) {
        name_job(job, JX_PIPELINE_COMPOSE, "Compose", compose);
    } else {
        job->kind = JX_PIPELINE_ALONE;
        job->key = jx_random_hex(32);
    }
    g_autofree char *title = job->title;
    job->title = title ? jx_printable(title) : NULL;
    return job;
}
