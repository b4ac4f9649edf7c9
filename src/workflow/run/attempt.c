#include "workflow/run/attempt.h"

#include "base/files.h"
#include "base/json.h"
#include "base/scratch.h"
#include "base/worktree.h"

#include <string.h>

enum {
    MAX_RECORD_BYTES = 1 << 20
};

struct JxAttempt {
    char *out, *record_path; /* or NULL */
    char *scratch;           /* or NULL */
    char *artifacts;
    gint64 run_id, number;
    gint64 earlier_run_id; /* or 0 */
    /* {"since_ms", "state"} for each attempt, up to this one: what jx_worktree_stamp() gave. */
    json_t *trees;
};

static char *artifacts_of(const JxAttempt *attempt, gint64 run_id)
{
    return g_strdup_printf("%s/artifacts/%" G_GINT64_FORMAT,
                           attempt->out ? attempt->out : attempt->scratch, run_id);
}

static void read_record(JxAttempt *attempt, bool resume)
{
    json_auto_t *record = jx_json_load_file(attempt->record_path, MAX_RECORD_BYTES, NULL);
    attempt->earlier_run_id = MAX(jx_json_integer(record, "run_id"), 0);
    if (resume && attempt->earlier_run_id) {
        attempt->run_id = attempt->earlier_run_id;
        attempt->number = CLAMP(jx_json_integer(record, "run_attempt"), 1, G_MAXINT) + 1;
        json_array_extend(attempt->trees, json_object_get(record, "trees"));
    }
}

JxAttempt *jx_attempt_new(const JxProject *project, const char *out, bool resume, GError **error)
{
    char *scratch = out ? NULL : jx_scratch_folder("run", error);
    if (!out && !scratch)
        return NULL;
    JxAttempt *attempt = g_new(JxAttempt, 1);
    /* Ids rise, differ between runs, and have the 15 digits that expressions keep. */
    *attempt = (JxAttempt){.scratch = scratch, .run_id = g_get_real_time() / 10, .number = 1};
    if (out) {
        attempt->out = g_canonicalize_filename(out, NULL);
        attempt->record_path = g_build_filename(attempt->out, ".jobexec-run.json", NULL);
        attempt->trees = json_array();
        read_record(attempt, resume);
        g_autofree char *state = jx_worktree_stamp(project->root, out);
        json_array_append_new(attempt->trees,
                              json_pack("{s:I, s:s?}", "since_ms",
                                        (json_int_t)(g_get_real_time() / 1000), "state", state));
    }
    attempt->artifacts = artifacts_of(attempt, attempt->run_id);
    return attempt;
}

void jx_attempt_free(JxAttempt *attempt)
{
    if (!attempt)
        return;
    /* What cannot be removed now is swept as abandoned by a later command. */
    if (attempt->scratch)
        jx_remove_tree(attempt->scratch, NULL);
    json_decref(attempt->trees);
    g_free(attempt->out);
    g_free(attempt->record_path);
    g_free(attempt->scratch);
    g_free(attempt->artifacts);
    g_free(attempt);
}

gint64 jx_attempt_run_id(const JxAttempt *attempt)
{
    return attempt->run_id;
}

gint64 jx_attempt_number(const JxAttempt *attempt)
{
    return attempt->number;
}

const char *jx_attempt_artifacts(const JxAttempt *attempt)
{
    return attempt->artifacts;
}

static const char *state_at(const JxAttempt *attempt, gint64 instant_ms)
{
    for (size_t i = json_array_size(attempt->trees); i-- > 0;) {
        const json_t *tree = json_array_get(attempt->trees, i);
        if (jx_json_integer(tree, "since_ms") <= instant_ms)
            return jx_json_string(tree, "state");
    }
    return NULL;
}

char *jx_attempt_compare_files(const JxAttempt *attempt, gint64 started_ms)
{
    return jx_worktree_compare(state_at(attempt, started_ms), state_at(attempt, G_MAXINT64));
}

bool jx_attempt_begin(const JxAttempt *attempt, GError **error)
{
    if (!attempt->out)
        return true;
    if (attempt->earlier_run_id && attempt->earlier_run_id != attempt->run_id) {
        g_autofree char *earlier = artifacts_of(attempt, attempt->earlier_run_id);
        if (!jx_remove_tree(earlier, error))
            return false;
    }
    json_auto_t *record =
        json_pack("{s:I, s:I, s:O}", "run_id", (json_int_t)attempt->run_id, "run_attempt",
                  (json_int_t)attempt->number, "trees", attempt->trees);
    g_autofree char *text = jx_json_dump(record, 0);
    return jx_replace_file(attempt->record_path, text, strlen(text), error);
}
