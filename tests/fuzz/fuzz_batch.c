/* A batch file, as `jobexec check` reads it: keys, needs, matrices, expressions and specs. */
#include "batch/batch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_utf8_make_valid((const char *)data, (gssize)size);
    g_autoptr(JxYamlFile) file = jx_yaml_parse(text, "batch.yml", &jx_batch_yaml_rules, NULL);
    if (!file)
        return 0;
    g_autoptr(JxProblems) problems = jx_problems_new();
    jx_batch_check(file, problems);
    g_autofree char *found = jx_problems_format(problems, JX_PROBLEM_ERROR);
    g_assert(!*found || g_str_has_prefix(found, "batch.yml:"));
    return 0;
}
