/* What a hostile machine could send back as a job's results. */
#include "input_file.h"
#include "transfer/results.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OURS "ours"

/* None of these may change: they are outside the workspace, in .git, or newer than the job. */
static const char *const FILES[] = {"outside/file", "w/.git/config", "w/edited", "w/folder/edited"};

static void check(bool condition)
{
    if (!condition)
        abort();
}

static guint count_names(int top, const char *folder)
{
    g_autoptr(GPtrArray) names = jx_list_folder((JxFileAt){top, folder});
    return names ? names->len : 0;
}

static void lay_out(int top)
{
    for (const char *const *folder = (const char *[]){"outside", "w", "w/.git", "w/folder", NULL};
         *folder; folder++)
        check(mkdirat(top, *folder, 0755) == 0);
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        JX_AUTO_FD int fd = jx_open_at((JxFileAt){top, FILES[i]}, O_WRONLY | O_CREAT);
        check(jx_write_all(fd, OURS, sizeof OURS, "", NULL));
    }
    check(symlinkat("../outside", top, "w/link") == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!size)
        return 0;
    bool mirrors = bytes[0] & 1;
    g_autofree char *root = g_dir_make_tmp("jobexec-fuzz-XXXXXX", NULL);
    g_autofree char *workspace = g_build_filename(root, "w", NULL);
    JX_AUTO_FD int top = open(root, O_RDONLY | O_DIRECTORY);
    lay_out(top);

    static JxWire wire;
    wire.in = input_file(bytes + 1, size - 1);
    wire.out = -1;
    wire.is_broken = false;
    wire.start = wire.end = wire.unsent = 0;
    g_autoptr(GPtrArray) folders = jx_folders_new();
    jx_folders_add(folders, "work/w", workspace, JX_FILES_RETURN);
    g_autoptr(GError) error = NULL;
    JxResultRules rules = {folders, mirrors, .listed_at = 1, .id = "id", .total = &(guint64){0}};
    check(jx_results_receive(&wire, &rules, &error) == !error);

    for (size_t i = 0; i < (mirrors ? 1 : G_N_ELEMENTS(FILES)); i++) {
        char text[2 * sizeof OURS];
        JX_AUTO_FD int fd = jx_open_at((JxFileAt){top, FILES[i]}, O_RDONLY);
        check(read(fd, text, sizeof text) == sizeof OURS && !memcmp(text, OURS, sizeof OURS));
    }
    check(count_names(top, ".") == 2 && count_names(top, "outside") == 1);
    check(mirrors || count_names(top, "w/.git") == 1);
    check(jx_remove_tree(root, NULL));
    return 0;
}
