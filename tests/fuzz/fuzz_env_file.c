/* The files of --env-file and --secret-file. */
#include "input_file.h"
#include "spec/secrets.h"
#include "spec/variables.h"

#include <stdint.h>
#include <string.h>

static void check_entries(const GPtrArray *entries)
{
    for (guint i = 0; entries && i < entries->len; i++) {
        const char *entry = entries->pdata[i];
        g_assert(*entry != '=' && strchr(entry, '=') && g_utf8_validate(entry, -1, NULL));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *path = input_path(data, size);
    g_autoptr(GPtrArray) variables = jx_variables_read(path, NULL);
    g_autoptr(GPtrArray) secrets = jx_secrets_read(path, NULL);
    /* A secret in quotes may take several lines. */
    g_assert(!secrets || !variables || secrets->len <= variables->len);
    check_entries(variables);
    check_entries(secrets);
    return 0;
}
