/* Workflow commands: however a step's output is cut into reads, the same comes out. */
#include "workflow/steps/command_scanner.h"

#include <stdint.h>

static void keep_text(const char *bytes, size_t length, void *data)
{
    g_string_append_len(data, bytes, (gssize)length);
}

static bool keep_command(const JxStepCommand *command, void *data)
{
    if (!g_str_has_prefix(command->name, "s"))
        return false;
    g_autofree char *properties = jx_json_dump(command->properties, 0);
    g_assert(g_utf8_validate(command->data, -1, NULL));
    g_string_append_printf(data, "<%s %s %s>", command->name, properties, command->data);
    return true;
}

static GString *scan(const char *bytes, size_t length, size_t piece)
{
    static const JxScannerEvents events = {keep_text, keep_command};
    GString *seen = g_string_new(NULL);
    JxScanner *scanner = jx_scanner_new(&events, seen);
    for (size_t at = 0; at < length; at += piece)
        jx_scanner_write(scanner, bytes + at, MIN(piece, length - at));
    jx_scanner_finish(scanner);
    jx_scanner_free(scanner);
    return seen;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size = MIN(size, JX_COMMAND_MAX_LENGTH);
    g_autoptr(GString) whole = scan((const char *)data, size, size);
    g_autoptr(GString) cut = scan((const char *)data, size, 1 + size % 7);
    g_assert(g_string_equal(whole, cut));
    return 0;
}
