/* A command line of `run`, with a word on each line. A lint spec touches no file. */
#include "spec/finish.h"
#include "spec/parse.h"
#include "spec/spec.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) words = g_strsplit(text ? text : "", "\n", -1);
    g_autoptr(JxSpec) spec = jx_spec_new_lint();
    g_autoptr(GError) error = NULL;
    bool valid = jx_spec_parse(spec, (const char *const *)words, &error);
    g_autoptr(JxSpec) copy = jx_spec_copy(spec);
    valid = valid && jx_spec_finish(copy, &error);
    g_assert(valid == !error);
    g_autofree char *request = jx_json_dump(copy->request, JSON_COMPACT);
    g_assert(request);
    return 0;
}
