/* A batch of shell commands, one on each line, as `jobexec batch --image` reads it. */
#include "batch/batch.h"
#include "input_file.h"
#include "spec/options.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const JxTargetOps no_checks = {0};
    JxTargets targets = {.of_kind[JX_TARGET_DOCKER].ops = &no_checks};
    g_autoptr(GArray) given = g_array_new(FALSE, FALSE, sizeof(JxGivenFlag));
    g_array_append_vals(given, &(JxGivenFlag){&jx_option_find("image")->flag, "image"}, 1);
    JxBatchOptions options = {&targets, given};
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
