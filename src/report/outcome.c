#include "report/outcome.h"

#include "base/units.h"
#include "base/worktree.h"
#include "expr/expr.h"

#include <math.h>
#include <string.h>

const char *jx_result_name(JxResult result)
{
    static const char *const names[] = {
        [JX_RESULT_SKIPPED] = "skipped",
        [JX_RESULT_SUCCESS] = "success",
        [JX_RESULT_CANCELLED] = "cancelled",
        [JX_RESULT_FAILURE] = "failure",
    };
    return names[result];
}

const char *jx_result_verb(JxResult result)
{
    static const char *const verbs[] = {
        [JX_RESULT_SKIPPED] = "was skipped",
        [JX_RESULT_SUCCESS] = "succeeded",
        [JX_RESULT_CANCELLED] = "was cancelled",
        [JX_RESULT_FAILURE] = "failed",
    };
    return verbs[result];
}

void jx_outcome_free(JxOutcome *outcome)
{
    if (!outcome)
        return;
    g_free(outcome->id);
    g_free(outcome->name);
    g_free(outcome->reason);
    g_strfreev(outcome->devices);
    json_decref(outcome->outputs);
    g_free(outcome->log);
    json_decref(outcome->matrix);
    g_free(outcome->image);
    g_free(outcome->image_id);
    g_free(outcome->code);
    g_free(outcome->fingerprint);
    json_decref(outcome->notes);
    g_free(outcome->tail);
    g_free(outcome->summary);
    g_free(outcome);
}

bool jx_outcome_went_wrong(const JxOutcome *outcome)
{
    return outcome->result == JX_RESULT_FAILURE || outcome->timed_out;
}

const char *jx_outcome_state(const JxOutcome *outcome)
{
    if (outcome->state == JX_OUTCOME_ENDED)
        return jx_result_name(outcome->result);
    return outcome->state == JX_OUTCOME_RUNNING ? "running" : "queued";
}

char *jx_outcome_value_text(const json_t *value)
{
    return jx_expr_paste(value, &(JxExprScope){.as_written = true});
}

const char *jx_outcome_own_name(const JxOutcome *outcome)
{
    return g_str_has_suffix(outcome->id, outcome->name) ? "" : outcome->name;
}

char *jx_format_instant(gint64 epoch_ms)
{
    time_t seconds = epoch_ms / 1000;
    struct tm parts;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    return g_strdup_printf("%s.%03dZ", text, (int)(epoch_ms % 1000));
}

json_t *jx_outcome_to_json(const JxOutcome *outcome)
{
    g_autofree char *started = outcome->started_ms ? jx_format_instant(outcome->started_ms) : NULL;
    g_autofree char *log = outcome->log ? g_strconcat("logs/", outcome->log, NULL) : NULL;
    /* clang-format off */
    json_t *job = json_pack("{ss ss? ss ss? so? si ss? sf so ss? ss? so ss? sb sb}",
        "id", outcome->id,
        "name", outcome->name,
        "result", jx_result_name(outcome->result),
        "reason", outcome->reason,
        "exit_code", outcome->exit_code < 0 ? NULL : json_integer(outcome->exit_code),
        "attempts", (int)outcome->attempts,
        "started", started,
        "seconds", (double)outcome->duration_ms / 1000,
        "devices", jx_json_from_strv((const char *const *)outcome->devices),
        "image", outcome->image,
        "image_id", outcome->image_id,
        "outputs", outcome->outputs ? json_incref(outcome->outputs) : json_object(),
        "log", log,
        "allowed_failure", outcome->allowed,
        "resumed", outcome->resumed);
    /* clang-format on */
    jx_worktree_describe(job, outcome->code);
    return job;
}

json_t *jx_outcome_to_journal(const JxOutcome *outcome)
{
    json_t *line = jx_outcome_to_json(outcome);
    json_object_set_new(line, "fingerprint", json_string(outcome->fingerprint));
    json_object_set_new(line, "stamp", json_integer((json_int_t)outcome->stamp));
    if (outcome->code)
        json_object_set_new(line, "code", json_string(outcome->code));
    if (outcome->notes)
        json_object_set(line, "notes", outcome->notes);
    return line;
}

/* Digests are shown cut short, and a job may have written to the journal. */
static char *digest_in(const json_t *job, const char *key)
{
    const char *text = jx_json_string(job, key);
    return text && g_str_is_ascii(text) ? g_strdup(text) : NULL;
}

JxOutcome *jx_outcome_from_journal(const json_t *job)
{
    json_t *exit_code = json_object_get(job, "exit_code");
    json_t *outputs = json_object_get(job, "outputs");
    JxOutcome outcome = {
        .id = g_strdup(jx_json_string(job, "id")),
        .name = g_strdup(jx_json_string(job, "name")),
        .reason = g_strdup(jx_json_string(job, "reason")),
        .result = JX_RESULT_SUCCESS,
        .resumed = true,
        .exit_code = json_is_integer(exit_code) ? (int)json_integer_value(exit_code) : -1,
        .attempts = (unsigned)jx_json_integer(job, "attempts"),
        .started_ms = jx_parse_instant(jx_json_string(job, "started")),
        .duration_ms = llround(json_number_value(json_object_get(job, "seconds")) * 1000),
        .devices = jx_json_to_strv(json_object_get(job, "devices")),
        .outputs = json_object_size(outputs) ? json_incref(outputs) : NULL,
        .code = digest_in(job, "code"),
        .image = g_strdup(jx_json_string(job, "image")),
        .image_id = digest_in(job, "image_id"),
        .notes = json_incref(json_object_get(job, "notes")),
        .fingerprint = g_strdup(jx_json_string(job, "fingerprint")),
        .stamp = (guint64)jx_json_integer(job, "stamp"),
    };
    return g_memdup2(&outcome, sizeof outcome);
}

void jx_append_cards(GString *text, char *const *devices)
{
    for (char *const *card = devices; card && *card; card++) {
        const char *number = strchr(*card, ':');
        bool same_vendor =
            card != devices && number && strncmp(*card, card[-1], number - *card + 1) == 0;
        g_string_append_printf(text, "%s%s", card == devices ? "" : ",",
                               same_vendor ? number + 1 : *card);
    }
}

void jx_result_counts_add(JxResultCounts *counts, const JxOutcome *outcome)
{
    counts->of[outcome->result]++;
    counts->resumed += outcome->resumed;
    counts->allowed += outcome->allowed;
}

char *jx_result_counts_format(const JxResultCounts *counts)
{
    GString *text = g_string_new(NULL);
    g_string_append_printf(text, "%u succeeded", counts->of[JX_RESULT_SUCCESS]);
    if (counts->resumed)
        g_string_append_printf(text, " (%u in an earlier run)", counts->resumed);
    if (counts->of[JX_RESULT_FAILURE])
        g_string_append_printf(text, ", %u failed", counts->of[JX_RESULT_FAILURE]);
    if (counts->allowed)
        g_string_append_printf(text, " (%u with continue-on-error)", counts->allowed);
    if (counts->of[JX_RESULT_CANCELLED])
        g_string_append_printf(text, ", %u cancelled", counts->of[JX_RESULT_CANCELLED]);
    if (counts->of[JX_RESULT_SKIPPED])
        g_string_append_printf(text, ", %u skipped", counts->of[JX_RESULT_SKIPPED]);
    return g_string_free(text, FALSE);
}
