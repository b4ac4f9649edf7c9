/* Gives a fuzz target each file of its corpus, so that what a fuzzer once found stays a test. */
#include <glib.h>

#include "../unit/unit.h"
#include "target.h"

static void replay_file(const char *path)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(path, &text, &size, NULL));

    /* A copy of the exact size, as libFuzzer makes, lets ASan see a read past the end. */
    g_autofree uint8_t *input = g_memdup2(text, MAX(size, 1));
    print_message("%s\n", path);
    LLVMFuzzerTestOneInput(input, size);
}

static void survives_its_corpus(void **state)
{
    const char *corpus = *state;
    g_autoptr(GDir) dir = g_dir_open(corpus, 0, NULL);
    assert_non_null(dir);

    int replayed = 0;
    for (const char *name; (name = g_dir_read_name(dir)); replayed++) {
        g_autofree char *path = g_build_filename(corpus, name, NULL);
        replay_file(path);
    }
    assert_true(replayed > 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(survives_its_corpus, argv[1])};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
