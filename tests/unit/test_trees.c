/* Paths and trees of files: the path map, and tar streams. */
#include "unit.h"

#include "base/archive.h"
#include "base/files.h"
#include "base/library.h"
#include "base/path_map.h"
#include "base/program.h"
#include "base/tree.h"

#include <fcntl.h>
#include <string.h>

static void the_deepest_mount_translates_a_path(void **state)
{
    g_autoptr(JxPathMap) map = jx_path_map_new();
    jx_path_map_add(map, "/__w", "/tmp/j");
    jx_path_map_add(map, "/github/home", "/tmp/j/home");
    jx_path_map_add(map, "/__w/volume", NULL);
    jx_path_map_add(map, "/host", "/");
    static const char *const cases[][2] = {{"/tmp/j", "/__w"},
                                           {"/tmp/j/home/x", "/github/home/x"},
                                           {"/tmp/jj", "/host/tmp/jj"},
                                           {"/", "/host"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *inside = jx_path_map_inside(map, cases[i][0]);
        g_autofree char *outside = jx_path_map_outside(map, inside);
        assert_string_equal(inside, cases[i][1]);
        assert_string_equal(outside, cases[i][0]);
    }
    assert_null(jx_path_map_outside(map, "/__w/volume/x"));
    assert_null(jx_path_map_outside(map, "/__wx"));
}

static int make_folder(void **state)
{
    *state = g_dir_make_tmp("trees-XXXXXX", NULL);
    return 0;
}

static int remove_folder(void **state)
{
    g_autofree char *folder = *state;
    return !jx_remove_tree(folder, NULL);
}

static void shell(const char *folder, const char *script)
{
    g_autoptr(GError) error = NULL;
    const char *argv[] = {"sh", "-exc", script, NULL};
    g_autoptr(GString) output = jx_program_output(&(JxProgramCall){argv, .folder = folder}, &error);
    assert_string_equal(output ? "" : error->message, "");
}

static bool unpack(const char *folder)
{
    g_autofree char *archive = g_build_filename(folder, "a.tar", NULL);
    g_autofree char *target = g_build_filename(folder, "out", NULL);
    shell(folder, "mkdir -p out; chmod -R u+w out; rm -r out; mkdir out");
    JX_AUTO_FD int fd = open(archive, O_RDONLY);
    return jx_archive_unpack(fd, target, NULL);
}

#define CHECK_TREE                                                       \
    "diff -r --no-dereference in out/in; cd out/in; test ro/f -ef hard;" \
    "test \"$(stat -c %a.%Y ro ro/f | xargs)\" = '555.1000 666.1000';"

static void tar_and_we_read_each_others_streams(void **state)
{
    const char *folder = *state;
    shell(folder, "mkdir -p in/ro; cd in; echo 1 >ro/f; ln ro/f hard; ln -s /nowhere link;"
                  "echo a >sparse; truncate -s 5M sparse; echo b >>sparse; truncate -s 9M sparse;"
                  "touch $(printf 'e\\314\\201\\303\\251%0200d \\377'); chmod 666 ro/f;"
                  "touch -d @1000 ro ro/f; chmod 555 ro; cd ..; tar --format=pax -cf a.tar in");
    assert_true(unpack(folder));
    shell(folder, CHECK_TREE "test $(stat -c %b sparse) -lt 100");

    g_autofree char *source = g_build_filename(folder, "in", NULL);
    g_autofree char *archive = g_build_filename(folder, "a.tar", NULL);
    JX_AUTO_FD int fd = open(archive, O_WRONLY | O_TRUNC);
    assert_true(jx_archive_pack(&(JxArchiveSource){{AT_FDCWD, source}, source, "in"}, fd, NULL));
    shell(folder, "chmod -R u+w out; rm -r out/in; tar -xpf a.tar -C out;" CHECK_TREE);
}

static void a_stream_cannot_write_outside_its_folder(void **state)
{
    static const char *const scripts[] = {
        "tar -cPf a.tar --transform=s,f,../escaped, f",
        "tar -cPf a.tar --transform=s,f,up/escaped, up f",
        "tar -cPf a.tar --transform=s,^f,up/f,RSh up f hard",
        "tar -cf whole.tar big; head -c 2000 whole.tar >a.tar",
    };
    const char *folder = *state;
    shell(folder, "touch f; ln f hard; ln -s .. up; seq 9999 >big");
    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++) {
        shell(folder, scripts[i]);
        assert_false(unpack(folder));
        shell(folder, "test ! -e escaped -a ! -e out/hard");
    }
}

static void a_missing_library_names_its_package(void **state)
{
    g_autoptr(GError) error = NULL;
    assert_false(jx_library_load(&(JxLibrary){"libnone.so.1", "libnone1"}, &error));
    assert_true(g_str_has_suffix(error->message, "install the package libnone1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_deepest_mount_translates_a_path),
        cmocka_unit_test_setup_teardown(tar_and_we_read_each_others_streams, make_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(a_stream_cannot_write_outside_its_folder, make_folder,
                                        remove_folder),
        cmocka_unit_test(a_missing_library_names_its_package),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
