/* The same text as a command file, a .dockerignore, a `shell`, and a matcher file and its input. */
#include "base/assignments.h"
#include "target/docker/dockerignore.h"
#include "workflow/model/step_shell.h"
#include "workflow/steps/problem_matchers.h"

#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_utf8_make_valid(size ? (const char *)data : "", (gssize)size);

    json_auto_t *values = json_object();
    g_autoptr(GError) error = NULL;
    bool parsed = jx_assignments_parse(text, values, &error);
    g_assert(parsed == (error == NULL));

    g_autoptr(JxDockerignore) rules = jx_dockerignore_parse(text, NULL);
    if (rules)
        jx_dockerignore_excludes(rules, "a/b/a/b/c.md");

    g_autoptr(JxStepShell) shell = jx_step_shell_parse(text, NULL);
    g_auto(GStrv) command = shell ? jx_step_shell_command(shell, "/script") : NULL;
    g_assert(!shell || command[0]);

    g_autoptr(JxMatchers) matchers = jx_matchers_new();
    g_autoptr(JxMasker) masker = jx_masker_new();
    JxObserver silent = jx_observer_complete(NULL);
    JxJobLog *log = jx_job_log_new(masker, &silent, NULL);
    JxMatching *matching = jx_matching_new(matchers, log, "/w");
    if (jx_matchers_add(matchers, text, NULL))
        jx_matching_write(matching, text, strlen(text));
    jx_matching_finish(matching);
    jx_matching_free(matching);
    jx_job_log_free(log);
    return 0;
}
