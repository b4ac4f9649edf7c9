#include "unit.h"

#include "base/files.h"
#include "base/program.h"
#include "base/tree.h"
#include "base/worktree.h"

#include <string.h>

static void shell(const char *folder, const char *script)
{
    const char *argv[] = {"sh", "-ec", script, NULL};
    g_autoptr(GString) output =
        jx_program_output(&(JxProgramCall){.argv = argv, .folder = folder}, NULL);
    assert_non_null(output);
}

static void a_stamp_covers_the_folder_but_not_what_is_left_out(void **state)
{
    g_autofree char *top = g_dir_make_tmp("worktree-XXXXXX", NULL);
    g_autofree char *inner = g_build_filename(top, "inner", NULL);
    g_autofree char *out = g_build_filename(inner, "out", NULL);
    g_autofree char *ignored = g_build_filename(top, "ignored", NULL);
    assert_null(jx_worktree_stamp(top, NULL));
    shell(top, "mkdir -p inner/out ignored; echo a >inner/a; echo ignored >.gitignore\n"
               "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a");
    assert_null(jx_worktree_stamp(ignored, NULL));
    g_autofree char *clean = jx_worktree_stamp(inner, out);
    assert_int_equal(strlen(clean), 40);

    shell(top, "echo b >outside; echo b >inner/out/log");
    g_autofree char *same = jx_worktree_stamp(inner, out);
    assert_null(jx_worktree_compare(clean, same));

    shell(top, "echo b >>inner/a");
    g_autofree char *edited = jx_worktree_stamp(inner, out);
    shell(top, "echo c >>inner/a");
    g_autofree char *edited_again = jx_worktree_stamp(inner, out);
    assert_string_not_equal(clean, edited);
    g_autofree char *words = jx_worktree_compare(edited, edited_again);
    assert_true(g_str_has_suffix(words, " with uncommitted changes)"));
    assert_true(jx_remove_tree(top, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stamp_covers_the_folder_but_not_what_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
