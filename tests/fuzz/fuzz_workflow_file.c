/* Workflow and action files: the YAML tree, its checks, and the expansion of its templates. */
#include "expr/template.h"
#include "workflow/model/action_yaml.h"
#include "workflow/model/local_calls.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    const JxYamlRules rules = {
        .max_bytes = 1 << 16, .max_nodes = 2000, .merge_keys = size % 2, .fold_keys = true};
    JxYamlFile *file = jx_yaml_parse(text, "f", &rules, NULL);
    if (!file)
        return 0;
    json_decref(jx_template_expand(jx_yaml_root(file), &(JxExprScope){.max_text = 4096}, NULL));

    g_autoptr(JxProblems) problems = jx_problems_new();
    bool is_action = jx_yaml_get(jx_yaml_root(file), "runs");
    g_autoptr(JxAction) action = is_action ? jx_action_new(file, problems) : NULL;
    g_autoptr(JxWorkflow) workflow = is_action ? NULL : jx_workflow_new(file, NULL, problems);
    g_assert((action || workflow) == !jx_problems_count(problems, JX_PROBLEM_ERROR));
    if (workflow && jx_yaml_get(workflow->jobs->items[0], "uses"))
        jx_workflow_check_call(workflow->jobs->items[0], workflow, problems);
    g_autofree char *lines = jx_problems_format(problems, JX_PROBLEM_ERROR);
    g_assert(g_utf8_validate(lines, -1, NULL));
    return 0;
}
