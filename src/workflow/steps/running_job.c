#include "workflow/steps/running_job.h"

#include "workflow/steps/container_notes.h"

#if defined(__x86_64__)
#define RUNNER_ARCH "X64"
#elif defined(__aarch64__)
#define RUNNER_ARCH "ARM64"
#elif defined(__i386__)
#define RUNNER_ARCH "X86"
#elif defined(__arm__)
#define RUNNER_ARCH "ARM"
#else
#define RUNNER_ARCH "UNKNOWN"
#endif

void jx_failure_record(JxFailure *failure, int exit_code, const char *reason)
{
    if (!failure->reason)
        *failure = (JxFailure){g_strdup(reason), exit_code};
}

JxRunningJob *jx_running_job_new(JxWorkflowSettings *settings, const JxWorkflowJobEvents *events,
                                 void *data)
{
    JxRunningJob *job = g_new(JxRunningJob, 1);
    *job = (JxRunningJob){
        .settings = settings,
        .events = *events,
        .data = data,
        .record = jx_record_new(settings->targets->records),
        .hosts = json_array(),
        .container_notes = json_array(),
        .devices = json_object(),
        .sandbox_variables = json_object(),
        .env = json_object(),
        .paths = g_ptr_array_new_with_free_func(g_free),
        .summary = g_string_new(NULL),
        .matchers = jx_matchers_new(),
        .copied_actions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    job->events.observer = jx_observer_complete(&events->observer);
    job->log = jx_job_log_new(settings->masker, &job->events.observer, data);
    return job;
}

void jx_running_job_free(JxRunningJob *job)
{
    json_t *values[] = {job->for_builtins,      job->hosts,          job->devices,
                        job->context,           job->secrets,        job->env,
                        job->sandbox_variables, job->container_notes};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        json_decref(values[i]);
    char *texts[] = {job->title,         job->network,        job->node_folder,
                     job->default_shell, job->default_folder, job->lasting_failure.reason};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_clear_pointer(&job->digests, jx_digests_free);
    jx_work_folder_free(job->folder);
    jx_job_log_free(job->log);
    jx_matchers_free(job->matchers);
    g_ptr_array_unref(job->paths);
    g_string_free(job->summary, TRUE);
    g_hash_table_unref(job->copied_actions);
    g_free(job);
}

void jx_running_job_set_phase(JxRunningJob *job, JxPhase phase)
{
    if (phase == JX_PHASE_WAITING)
        jx_time_limit_pause(&job->timeout);
    else
        jx_time_limit_start(&job->timeout);
    job->events.observer.phase(phase, job->data);
}

const JxTarget *jx_running_job_engine(const JxRunningJob *job, GError **error)
{
    return jx_targets_connect(job->settings->targets, JX_TARGET_DOCKER, NULL, error);
}

void jx_running_job_set_env(JxRunningJob *job, const char *name, const char *value)
{
    if (g_ascii_strcasecmp(name, "NODE_OPTIONS") == 0)
        jx_job_log_line(job->log, "Error: a step cannot set NODE_OPTIONS for later steps");
    else
        json_object_set_new(job->env, name, json_string(value));
}

void jx_running_job_add_path(JxRunningJob *job, const char *folder)
{
    guint index;
    if (g_ptr_array_find_with_equal_func(job->paths, folder, g_str_equal, &index))
        g_ptr_array_remove_index(job->paths, index);
    g_ptr_array_insert(job->paths, 0, g_strdup(folder));
}

void jx_running_job_set_variables(JxRunningJob *job, const char *const *entries)
{
    for (; *entries; entries++) {
        g_auto(GStrv) pair = g_strsplit(*entries, "=", 2);
        json_object_set_new(job->sandbox_variables, pair[0],
                            pair[1] ? jx_json_text(pair[1]) : json_null());
    }
}

void jx_running_job_set_contexts(const JxRunningJob *job, json_t *contexts)
{
    const JxWorkFolder *folder = job->folder;
    g_autofree char *above_workspace = g_path_get_dirname(folder->paths.workspace);
    json_t *github = json_object_get(contexts, "github");
    jx_json_set(github, "workspace", jx_work_folder_for_context(folder, folder->paths.workspace));
    jx_json_set(github, "event_path", jx_work_folder_for_context(folder, folder->paths.event));
    jx_json_set(contexts, "runner",
                json_pack("{so ss ss ss so so so ss*}", "name", jx_json_text(g_get_host_name()),
                          "os", "Linux", "arch", RUNNER_ARCH, "environment", "self-hosted",
                          "workspace", jx_work_folder_for_context(folder, above_workspace), "temp",
                          jx_work_folder_for_context(folder, folder->paths.temp), "tool_cache",
                          jx_json_text(folder->paths.tools), "debug",
                          job->settings->debug ? "1" : NULL));
    json_object_set(contexts, "job", job->context);
}

static void on_notice(const char *text, void *owner)
{
    jx_job_log_notice(((JxSandboxOwner *)owner)->job->log, "%s", text);
}

/* The job runs when its first step does, whatever one of its sandboxes says. */
static void on_phase(JxPhase phase, void *data)
{
    const JxSandboxOwner *owner = data;
    if (phase == JX_PHASE_RUNNING && owner->started)
        owner->started(data);
    else if (phase < JX_PHASE_RUNNING)
        jx_running_job_set_phase(owner->job, phase);
}

static void on_devices(const char *const *names, void *owner)
{
    const JxRunningJob *job = ((JxSandboxOwner *)owner)->job;
    for (; *names; names++)
        json_object_set_new(job->devices, *names, json_true());
    g_autofree const char **all = g_new0(const char *, json_object_size(job->devices) + 1);
    size_t count = 0;
    for (void *at = json_object_iter(job->devices); at;
         at = json_object_iter_next(job->devices, at))
        all[count++] = json_object_iter_key(at);
    job->events.observer.devices(all, job->data);
}

static void on_pull(const struct JxPullProgress *progress, void *owner)
{
    const JxRunningJob *job = ((JxSandboxOwner *)owner)->job;
    job->events.observer.pull(progress, job->data);
}

static void on_opened(const GError *error, void *data)
{
    const JxSandboxOwner *owner = data;
    if (!error)
        jx_container_notes_add(owner->job->container_notes, owner->opening,
                               owner->job->settings->masker);
    owner->opened(error, data);
}

JxSandbox *jx_running_job_open(JxSandboxOwner *owner, JxSandboxRequest request, JxDone opened)
{
    static const JxObserver observer = {
        .notice = on_notice, .phase = on_phase, .devices = on_devices, .pull = on_pull};
    request.record = owner->job->record;
    for (guint i = 0; request.spec && i < request.spec->notices->len; i++)
        on_notice(request.spec->notices->pdata[i], owner);
    JxSandbox *sandbox =
        jx_sandbox_open(owner->job->settings->targets, &request, &observer, on_opened, owner);
    owner->opening = sandbox;
    owner->opened = opened;
    return sandbox;
}
