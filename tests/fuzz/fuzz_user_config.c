/* The user's config.yml. What it maps a label to must be valid where it is used. */
#include "base/image_reference.h"
#include "base/tree.h"
#include "cards/accel.h"
#include "input_file.h"
#include "workflow/run/user_config.h"

#include <stdlib.h>

static char *config_home;

static void remove_config_home(void)
{
    jx_remove_tree(config_home, NULL);
}

/* GLib reads XDG_CONFIG_HOME only once, so all inputs share one folder. */
static void link_config_file(const char *path)
{
    config_home = g_dir_make_tmp("jobexec-fuzz-XXXXXX", NULL);
    g_autofree char *folder = g_build_filename(config_home, "jobexec", NULL);
    g_autofree char *link = g_build_filename(folder, "config.yml", NULL);
    g_assert(jx_make_folder(folder, NULL) && symlink(path, link) == 0);
    g_assert(g_setenv("XDG_CONFIG_HOME", config_home, TRUE) && atexit(remove_config_home) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const none[] = {NULL}, *const labels[] = {"ubuntu-latest", "gpu", NULL};
    g_autofree char *path = input_path(data, size);
    if (!config_home)
        link_config_file(path);
    g_autoptr(GError) error = NULL;
    g_autoptr(JxUserConfig) config = jx_user_config_load(none, none, none, &error);
    g_assert(!config != !error);
    if (!config)
        return 0;
    const char *platform = jx_user_config_platform(config, labels);
    g_assert(!platform || jx_reference_check(platform, NULL));
    const char *accel = jx_user_config_accel(config, labels);
    g_assert(!accel || jx_accel_parse(accel, &(JxAccel){0}, NULL));
    return 0;
}
