#include "workflow/model/workflow_yaml.h"

#include "workflow/model/event_shapes.h"
#include "workflow/model/job_shapes.h"

#define NAMES "github inputs vars"

const JxYamlRules jx_workflow_yaml_rules = {
    .max_bytes = 1 << 20,
    .max_nodes = 1000000,
    .fold_keys = true,
};

static const JxKey fields[] = {
    {"name", &jx_shape_plain_text},
    {"description", &jx_shape_plain_text},
    {"run-name", &jx_shape_text, NAMES},
    {"on", &jx_shape_events, .use = JX_KEY_REQUIRED},
    {"permissions", &jx_shape_permissions},
    {"env", &jx_shape_variables, NAMES " secrets"},
    {"defaults", &jx_shape_defaults},
    {"concurrency", &jx_shape_concurrency, NAMES},
    {"jobs", &jx_shape_jobs, .use = JX_KEY_REQUIRED},
    {NULL},
};

static const JxShape shape = {JX_TAKES(MAP), .fields = fields};

/* It has no `on`, and a job has a script or a command directly in it. */
static bool is_batch(const JxYaml *root)
{
    const JxYaml *jobs = jx_yaml_get(root, "jobs");
    for (size_t i = 0; !jx_yaml_get(root, "on") && i < jx_yaml_length(jobs); i++) {
        const JxYaml *job = jx_yaml_item(jobs, i);
        if (jx_yaml_get(job, "run") || jx_yaml_get(job, "command"))
            return true;
    }
    return false;
}

JxWorkflow *jx_workflow_new(JxYamlFile *file, const JxUsesCheck *local, JxProblems *problems)
{
    g_autoptr(JxWorkflow) workflow = g_new(JxWorkflow, 1);
    const JxYaml *root = jx_yaml_root(file), *jobs = jx_yaml_get(root, "jobs");
    *workflow = (JxWorkflow){file, root, jobs, g_ptr_array_new()};
    if (is_batch(root)) {
        jx_problems_error(
            problems, root,
            "a workflow needs 'on' and 'steps'; run a batch file with `jobexec batch`");
        return NULL;
    }

    json_auto_t *known = json_object();
    JxChecker checker = {problems, workflow->unsupported, root, local, known};
    jx_know_context(&checker, "jobs");
    jx_know_keys(&checker, "jobs", jobs);
    jx_know_context(&checker, "inputs");
    jx_know_keys(&checker, "inputs", jx_workflow_event_key(workflow, "workflow_call", "inputs"));
    jx_know_keys(&checker, "inputs",
                 jx_workflow_event_key(workflow, "workflow_dispatch", "inputs"));
    return jx_check_shape(&checker, root, &shape, NULL, "the workflow") ? g_steal_pointer(&workflow)
                                                                        : NULL;
}

JxYamlFile *jx_workflow_read_file(const char *path, JxProblems *problems)
{
    GError *error = NULL;
    JxYamlFile *file = jx_yaml_load(path, &jx_workflow_yaml_rules, &error);
    if (!file)
        jx_problems_take(problems, error);
    return file;
}

void jx_workflow_free(JxWorkflow *workflow)
{
    if (!workflow)
        return;
    jx_yaml_file_free(workflow->file);
    g_ptr_array_unref(workflow->unsupported);
    g_free(workflow);
}

const char *jx_workflow_event(const JxWorkflow *workflow, size_t index)
{
    const JxYaml *on = jx_yaml_get(workflow->root, "on");
    if (index >= jx_yaml_length(on))
        return NULL;
    return on->kind == JX_YAML_MAP ? on->keys[index]->text : jx_yaml_item(on, index)->text;
}

bool jx_workflow_has_event(const JxWorkflow *workflow, const char *event)
{
    for (size_t i = 0; jx_workflow_event(workflow, i); i++) {
        if (g_str_equal(jx_workflow_event(workflow, i), event))
            return true;
    }
    return false;
}

const JxYaml *jx_workflow_event_key(const JxWorkflow *workflow, const char *event, const char *key)
{
    const JxYaml *settings = jx_yaml_get(jx_yaml_get(workflow->root, "on"), event);
    return jx_event_has_key(event, key) ? jx_yaml_get(settings, key) : NULL;
}
