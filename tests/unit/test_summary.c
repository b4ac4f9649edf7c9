#include "unit.h"

#include "record/summary.h"

#include <string.h>

static void a_cut_file_gives_the_last_whole_line_of_each_id(void **state)
{
    static const char *const ids[] = {"0000000a", "0000000b", "0000000b/train/1"};
    static const char *const texts[] = {NULL, "1", "a b", "größe \"\\"};
    g_autoptr(GRand) random = g_rand_new_with_seed(16);
    for (int round = 0; round < 200; round++) {
        g_autoptr(GString) file = g_string_new(NULL);
        size_t cut = (size_t)g_rand_int_range(random, 0, 1000);
        JxSummary last[G_N_ELEMENTS(ids)] = {0};
        while (file->len < cut) {
            JxSummary summary;
            for (JxField field = 0; field < JX_FIELD_COUNT; field++)
                summary.of[field] = texts[g_rand_int_range(random, 0, G_N_ELEMENTS(texts))];
            int which = g_rand_int_range(random, 0, G_N_ELEMENTS(ids));
            summary.of[JX_FIELD_ID] = ids[which];
            summary.of[JX_FIELD_STATE] =
                jx_state_name(g_rand_int_range(random, 0, JX_STATE_SKIPPED + 1));
            jx_summary_append_line(file, &summary);
            if (file->len <= cut)
                last[which] = summary;
        }
        g_autoptr(JxSummaries) read = jx_summaries_new();
        jx_summaries_parse(read, g_strdup(file->str), cut);
        for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
            const JxSummary *found = g_hash_table_lookup(read->by_id, ids[i]);
            for (JxField field = 0; field < JX_FIELD_COUNT; field++)
                assert_int_equal(g_strcmp0(found ? found->of[field] : NULL, last[i].of[field]), 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_file_gives_the_last_whole_line_of_each_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
