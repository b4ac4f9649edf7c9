/* The same text as a command file, a .dockerignore and a `shell`. */
#include "base/assignments.h"
#include "target/docker/dockerignore.h"
#include "workflow/model/step_shell.h"

#include <stdint.h>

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
    return 0;
}
