#include "plan/record.h"

#include "base/units.h"

#include <math.h>
#include <string.h>

void jx_record_free(JxRecord *record)
{
    if (!record)
        return;
    g_free(record->id);
    g_free(record->name);
    g_free(record->reason);
    g_strfreev(record->devices);
    json_decref(record->outputs);
    g_free(record->log);
    g_free(record->tail);
    g_free(record->summary);
    g_free(record);
}

bool jx_record_went_wrong(const JxRecord *record)
{
    return record->result == JX_RESULT_FAILURE || record->timed_out;
}

const char *jx_record_own_name(const JxRecord *record)
{
    return g_str_has_suffix(record->id, record->name) ? "" : record->name;
}

char *jx_format_instant(gint64 epoch_ms)
{
    time_t seconds = epoch_ms / 1000;
    struct tm parts;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    return g_strdup_printf("%s.%03dZ", text, (int)(epoch_ms % 1000));
}

json_t *jx_record_to_json(const JxRecord *record)
{
    g_autofree char *started = record->started_ms ? jx_format_instant(record->started_ms) : NULL;
    g_autofree char *log = record->log ? g_strconcat("logs/", record->log, NULL) : NULL;
    /* clang-format off */
    return json_pack("{ss ss ss ss so? si ss? sf so so ss? sb sb}",
        "id", record->id,
        "name", record->name,
        "result", jx_result_name(record->result),
        "reason", record->reason,
        "exit_code", record->exit_code < 0 ? NULL : json_integer(record->exit_code),
        "attempts", (int)record->attempts,
        "started", started,
        "seconds", (double)record->duration_ms / 1000,
        "devices", jx_json_from_strv((const char *const *)record->devices),
        "outputs", record->outputs ? json_incref(record->outputs) : json_object(),
        "log", log,
        "allowed_failure", record->allowed,
        "resumed", record->restored);
    /* clang-format on */
}

JxRecord *jx_record_restore(const json_t *job)
{
    const char *id = jx_json_string(job, "id"), *log = jx_json_string(job, "log");
    if (!id || g_strcmp0(jx_json_string(job, "result"), jx_result_name(JX_RESULT_SUCCESS)) != 0)
        return NULL;
    json_t *exit_code = json_object_get(job, "exit_code");
    json_t *outputs = json_object_get(job, "outputs");
    JxRecord record = {
        .id = g_strdup(id),
        .result = JX_RESULT_SUCCESS,
        .restored = true,
        .exit_code = json_is_integer(exit_code) ? (int)json_integer_value(exit_code) : -1,
        .attempts = (unsigned)jx_json_integer(job, "attempts"),
        .started_ms = jx_parse_instant(jx_json_string(job, "started")),
        .duration_ms = llround(json_number_value(json_object_get(job, "seconds")) * 1000),
        .devices = jx_json_to_strv(json_object_get(job, "devices")),
        .outputs = json_object_size(outputs) ? json_incref(outputs) : NULL,
        .log = log ? g_path_get_basename(log) : NULL,
    };
    return g_memdup2(&record, sizeof record);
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

void jx_tally_add(JxTally *tally, const JxRecord *record)
{
    tally->of[record->result]++;
    tally->restored += record->restored;
    tally->allowed += record->allowed;
}

char *jx_tally_format(const JxTally *tally)
{
    GString *text = g_string_new(NULL);
    g_string_append_printf(text, "%u succeeded", tally->of[JX_RESULT_SUCCESS]);
    if (tally->restored)
        g_string_append_printf(text, " (%u in an earlier run)", tally->restored);
    if (tally->of[JX_RESULT_FAILURE])
        g_string_append_printf(text, ", %u failed", tally->of[JX_RESULT_FAILURE]);
    if (tally->allowed)
        g_string_append_printf(text, " (%u with continue-on-error)", tally->allowed);
    if (tally->of[JX_RESULT_CANCELLED])
        g_string_append_printf(text, ", %u cancelled", tally->of[JX_RESULT_CANCELLED]);
    if (tally->of[JX_RESULT_SKIPPED])
        g_string_append_printf(text, ", %u skipped", tally->of[JX_RESULT_SKIPPED]);
    return g_string_free(text, FALSE);
}
