/* The commands of a script, as `check` finds them. */
#include "workflow/model/shell_words.h"

#include <stdint.h>
#include <string.h>

static void visit(const JxShellWord *words, size_t count, void *script)
{
    g_assert(count > 0 && words[count - 1].offset < strlen(script));
    for (size_t i = 1; i < count; i++)
        g_assert(words[i - 1].offset < words[i].offset);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *script = g_strndup(size ? (const char *)data : "", size);
    jx_shell_each_command(script, visit, script);
    return 0;
}
