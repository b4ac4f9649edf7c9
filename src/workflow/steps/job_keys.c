#include "workflow/steps/job_keys.h"

#include "workflow/model/step_shell.h"
#include "workflow/steps/container_spec.h"

#include <string.h>

/* The entries of one `env` cannot see each other, so both are evaluated before either is set. */
static bool evaluate_env(JxJobKeys *keys, GError **error)
{
    JxRunningJob *job = keys->steps->job;
    const JxYaml *of_workflow = jx_yaml_get(keys->workflow, "env");
    const JxYaml *of_job = jx_yaml_get(keys->node, "env");
    jx_running_job_set_contexts(job, keys->steps->contexts);
    JxExprScope scope = jx_sequence_scope(keys->steps, NULL);
    json_auto_t *outer = jx_template_string_map(of_workflow, &scope, error);
    json_auto_t *inner = outer ? jx_template_string_map(of_job, &scope, error) : NULL;
    json_object_update(job->env, outer);
    json_object_update(job->env, inner);
    json_object_update(job->env, job->settings->env);
    job->env_reads_token = jx_reads_token(of_workflow) || jx_reads_token(of_job);
    return inner != NULL;
}

/* These see this machine's paths, which is what `volumes` needs. */
static bool evaluate_containers(JxJobKeys *keys, JxServices **made, GError **error)
{
    JxRunningJob *job = keys->steps->job;
    JxExprScope scope = jx_sequence_scope(keys->steps, NULL);
    json_auto_t *container =
        jx_template_expand(jx_yaml_get(keys->node, "container"), &scope, error);
    if (!container)
        return false;
    keys->container = jx_container_definition(container);
    if (!keys->container && keys->refusal)
        return jx_fail(error, JX_ERROR_INVALID, "%s", keys->refusal);
    keys->is_mapped = !keys->container && keys->image;
    if (keys->is_mapped)
        keys->container = json_pack("{ss}", "image", keys->image);
    job->is_in_pod = keys->container && job->settings->cluster_options;

    json_auto_t *services = jx_template_expand(jx_yaml_get(keys->node, "services"), &scope, error);
    if (!services || !(*made = jx_services_new(job, services, error)))
        return false;
    /* Steps that were written for a machine look for a service at localhost. */
    job->step_network = job->network && keys->is_mapped ? "host" : job->network;
    return job->is_in_pod || !(keys->container || job->network) ||
           jx_running_job_engine(job, error);
}

static char *evaluate_default(JxJobKeys *keys, const char *key, GError **error)
{
    const JxYaml *node = jx_yaml_get(jx_run_defaults(keys->workflow, keys->node), key);
    JxExprScope scope = jx_sequence_scope(keys->steps, NULL);
    return jx_template_string(node, &scope, error);
}

/* A guess, since `container` cannot be evaluated until there is a workspace. */
static bool may_run_on_host(const JxJobKeys *keys)
{
    const JxYaml *container = jx_yaml_get(keys->node, "container");
    const char *image = jx_yaml_get_text(container, "image");
    image = image ? image : jx_yaml_text(container);
    return !keys->image && !keys->refusal && (!image || !*image || strstr(image, "${{"));
}

bool jx_job_keys_evaluate(JxJobKeys *keys, JxServices **services, GError **error)
{
    JxRunningJob *job = keys->steps->job;
    job->folder = jx_work_folder_new(json_object_get(keys->steps->contexts, "github"),
                                     may_run_on_host(keys), error);
    if (!job->folder)
        return false;
    jx_record_folder(job->record, 0, job->folder->scratch);
    job->digests = jx_digests_new(job->folder, job->log);
    if (!evaluate_env(keys, error) || !evaluate_containers(keys, services, error))
        return false;
    /* In a container github.workspace is another path, which `env` may hold. */
    if (keys->container &&
        !(jx_work_folder_mount(job->folder, job->settings->docker_socket, error) &&
          evaluate_env(keys, error)))
        return false;
    JxExprScope scope = jx_sequence_scope(keys->steps, NULL);
    return jx_timeout_minutes(keys->node, &scope, &job->timeout.limit_ms, error) &&
           (job->default_shell = evaluate_default(keys, "shell", error)) &&
           (job->default_folder = evaluate_default(keys, "working-directory", error));
}

void jx_job_keys_clear(JxJobKeys *keys)
{
    json_decref(keys->container);
    g_free(keys->image);
    g_free(keys->refusal);
}
