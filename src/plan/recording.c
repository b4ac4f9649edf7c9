#include "plan/recording.h"

#include "base/text.h"
#include "report/strip_ansi.h"

enum {
    MOST_NEEDS_NAMED = 3,
};

static const JxJobState STATES[] = {
    [JX_RESULT_SUCCESS] = JX_STATE_SUCCESS,
    [JX_RESULT_FAILURE] = JX_STATE_FAILURE,
    [JX_RESULT_CANCELLED] = JX_STATE_CANCELLED,
    [JX_RESULT_SKIPPED] = JX_STATE_SKIPPED,
};

void jx_recording_add_queued_node(const JxRunSettings *settings, const JxNode *node,
                                  const char *awaited)
{
    g_autofree char *name = jx_clean_line(settings->masker, node->name);
    jx_command_record_queue(settings->record, node->id, name, awaited);
}

void jx_recording_add_graph(const JxRunSettings *settings, const JxNode *group)
{
    for (guint i = 0; group->children && i < group->children->len; i++) {
        const JxNode *node = group->children->pdata[i];
        const GPtrArray *needs = jx_node_declared(node)->needs;
        guint count = needs ? needs->len : 0;
        g_autoptr(GString) awaited = g_string_new(count ? "" : "its turn");
        for (guint need = 0; need < MIN(count, MOST_NEEDS_NAMED); need++)
            jx_append_item(awaited, ", ", ((JxNode *)needs->pdata[need])->id);
        if (count > MOST_NEEDS_NAMED)
            g_string_append_printf(awaited, " and %u more", count - MOST_NEEDS_NAMED);
        jx_recording_add_queued_node(settings, node, awaited->str);
        jx_recording_add_graph(settings, node);
    }
}

void jx_recording_add_ended_node(const JxRunSettings *settings, const JxNode *node, JxResult result,
                                 int exit_code, const char *reason)
{
    if (!node->parent)
        return;
    g_autofree char *name = jx_clean_line(settings->masker, node->name);
    g_autofree char *shown =
        reason && result != JX_RESULT_SUCCESS ? jx_clean_line(settings->masker, reason) : NULL;
    jx_command_record_begin(settings->record, node->id, name);
    jx_command_record_end(settings->record, node->id, STATES[result], exit_code, shown);
}

void jx_recording_add_result(const JxRunSettings *settings, const JxReport *report, int exit_code)
{
    JxResult result = exit_code ? MAX(report->result, JX_RESULT_CANCELLED) : JX_RESULT_SUCCESS;
    const char *cause = settings->root->reason;
    g_autoptr(GString) reason = g_string_new(NULL);
    guint count = report->counts.of[result];
    if (result == JX_RESULT_CANCELLED && cause)
        g_string_append(reason, cause);
    else if (exit_code && count)
        g_string_printf(reason, "%u of %u job%s %s", count, report->outcomes->len,
                        jx_plural(report->outcomes->len),
                        result == JX_RESULT_FAILURE ? "failed" : "cancelled");
    g_autofree char *shown = jx_clean_line(settings->masker, reason->str);
    jx_command_record_end(settings->record, NULL, STATES[result], exit_code, shown);
}
