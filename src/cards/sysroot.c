#include "cards/sysroot.h"

#include "base/environment.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

char *jx_sysroot(void)
{
    const char *given = jx_getenv("JOBEXEC_SYSROOT");
    char *root = g_canonicalize_filename(given ? given : "/", NULL);
    if (g_str_equal(root, "/"))
        *root = '\0';
    return root;
}

char *jx_sysroot_path(const char *path)
{
    g_autofree char *root = jx_sysroot();
    return g_strconcat(root, path, NULL);
}

char *jx_sysroot_simulation(void)
{
    g_autofree char *sys = jx_sysroot_path("/sys");
    struct statfs status;
    g_autofree char *root = jx_sysroot();
    struct statx tree;
    if (!*root || (statfs(sys, &status) == 0 && status.f_type == SYSFS_MAGIC))
        return g_strdup("");
    if (statx(AT_FDCWD, root, 0, STATX_INO | STATX_BTIME, &tree) != 0)
        return g_steal_pointer(&root);
    return g_strdup_printf("%" G_GUINT64_FORMAT ".%u", (guint64)tree.stx_ino,
                           tree.stx_btime.tv_nsec);
}

bool jx_sysroot_has(const char *path)
{
    g_autofree char *whole = jx_sysroot_path(path);
    return g_file_test(whole, G_FILE_TEST_EXISTS);
}

static _Thread_local int shortage;

static void note_shortage(const GError *error)
{
    if (g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_MFILE))
        shortage = EMFILE;
    else if (g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NFILE))
        shortage = ENFILE;
    else if (g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOMEM))
        shortage = ENOMEM;
}

int jx_sysroot_take_shortage(void)
{
    int taken = shortage;
    shortage = 0;
    return taken;
}

char *jx_sysroot_text(const char *folder, const char *name)
{
    g_autofree char *root = jx_sysroot();
    g_autofree char *path = g_strconcat(root, folder, "/", name, NULL);
    char *text = NULL;
    g_autoptr(GError) error = NULL;
    if (g_file_get_contents(path, &text, NULL, &error))
        return g_strstrip(text);
    note_shortage(error);
    return NULL;
}

int jx_sysroot_number(const char *folder, const char *name)
{
    g_autofree char *text = jx_sysroot_text(folder, name);
    return jx_number_after(text, "");
}

char **jx_sysroot_list(const char *folder)
{
    g_autofree char *path = jx_sysroot_path(folder);
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) listing = g_dir_open(path, 0, &error);
    note_shortage(error);
    GPtrArray *names = g_ptr_array_new();
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        g_ptr_array_add(names, g_strdup(name));
    jx_sort_strings(names);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, FALSE);
}

char *jx_sysroot_pci_folder(const char *address)
{
    return g_strconcat("/sys/bus/pci/devices/", address, NULL);
}

char **jx_process_strings(const char *root, int pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("%s/proc/%d/%s", root, pid, name);
    g_autofree char *text = NULL;
    gsize length = 0;
    g_file_get_contents(path, &text, &length, NULL);
    g_autoptr(GStrvBuilder) strings = g_strv_builder_new();
    for (gsize at = 0; at < length; at += strlen(text + at) + 1)
        g_strv_builder_add(strings, text + at);
    return g_strv_builder_end(strings);
}

int jx_number_after(const char *text, const char *prefix)
{
    guint64 number;
    if (!text || !g_str_has_prefix(text, prefix) ||
        !g_ascii_string_to_unsigned(text + strlen(prefix), 10, 0, G_MAXINT, &number, NULL))
        return -1;
    return (int)number;
}

char *jx_line_value(const char *lines, const char *key)
{
    g_auto(GStrv) split = g_strsplit(lines ? lines : "", "\n", 0);
    for (char **line = split; *line; line++) {
        if (g_str_has_prefix(*line, key))
            return g_strstrip(g_strdup(*line + strlen(key)));
    }
    return NULL;
}
