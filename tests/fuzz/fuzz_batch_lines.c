/* A batch of shell commands, one on each line, as `jobexec batch --host` reads it. Nothing runs. */
#include "batch/batch.h"
#include "input_file.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const JxTargetOps no_checks = {0};
    JxTargets targets = {.of_kind[JX_TARGET_HOST].ops = &no_checks};
    g_autoptr(GArray) no_options = g_array_new(FALSE, FALSE, sizeof(JxGivenFlag));
    JxBatchOptions options = {&targets, no_options, .host = true};
    g_autoptr(JxProblems) problems = jx_problems_new();
    g_autoptr(JxBatch) batch =
        jx_batch_load_lines(input_file(data, size), "stdin", &options, problems);
    g_assert(!batch == !!jx_problems_count(problems, JX_PROBLEM_ERROR));
    for (guint i = 0; batch && i < batch->root->children->len; i++) {
        const JxBatchJob *job = ((JxNode *)batch->root->children->pdata[i])->data;
        g_assert(*job->line && *job->line != '#' && !strpbrk(job->line, "\r\n"));
    }
    return 0;
}
