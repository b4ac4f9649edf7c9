/* --dry-run: the plan, in an order in which it could run. */
#include "plan/private.h"

#include "base/text.h"
#include "plan/plain.h"

#include <string.h>

/* The real scheduler goes through the graph, and each job that it starts succeeds at once. */
typedef struct {
    JxRunner *runner;
    JxScheduler *scheduler;
    GString *text;
    GPtrArray *to_run; /* of JxNode */
    guint total;
} Preview;

/* With --resume, a condition is tested for as long as nothing before it would have run. */
static bool test_condition(JxNode *node, JxAncestry ancestry, bool *holds, void *data,
                           GError **error)
{
    const JxRunSettings *settings = &((Preview *)data)->runner->settings;
    bool known = settings->resume;
    for (const JxNode *level = node; level; level = level->parent) {
        for (guint i = 0; level->needs && i < level->needs->len; i++)
            known &= !((JxNode *)level->needs->pdata[i])->task->is_guess;
    }
    if (!known ||
        !settings->front_end->rules.condition(node, ancestry, holds, settings->data, NULL))
        *holds = true;
    return true;
}

static bool restore(JxNode *job, void *data)
{
    return jx_task_restore(job, ((Preview *)data)->runner);
}

static void start(JxNode *job, void *data)
{
    Preview *preview = data;
    JxTask *task = jx_task_of(preview->runner, job);
    task->stamp = g_random_int() | 1U;
    for (JxNode *node = job; node; node = node->parent)
        jx_task_of(preview->runner, node)->is_guess = true;
    g_ptr_array_add(preview->to_run, job);
    jx_scheduler_finish(preview->scheduler, job, JX_RESULT_SUCCESS, NULL);
}

static void append_indented(const Preview *preview, const char *lines)
{
    g_autofree char *masked = jx_masker_apply(preview->runner->settings.masker, lines);
    g_autofree char *plain = jx_plain_text(masked, strlen(masked));
    for (const char *line = plain, *newline; *line; line = newline + 1) {
        newline = strchr(line, '\n');
        g_string_append(preview->text, "    ");
        g_string_append_len(preview->text, line, newline + 1 - line);
    }
}

/* Those of the groups around it hold for the job too. */
static void describe_needs(GString *text, const JxNode *node)
{
    if (node->parent)
        describe_needs(text, node->parent);
    for (guint i = 0; node->needs && i < node->needs->len; i++) {
        g_string_append_printf(text, "%s%s%s",
                               i ? ", " : "needs: ", ((JxNode *)node->needs->pdata[i])->id,
                               i + 1 == node->needs->len ? "\n" : "");
    }
    if (node->condition) {
        g_autofree char *condition = g_strstrip(g_strdup(node->condition));
        g_string_append_printf(text, "if: %s\n", g_strdelimit(condition, "\n", ' '));
    }
}

static void ended(JxNode *node, void *data)
{
    Preview *preview = data;
    const JxRunSettings *settings = &preview->runner->settings;
    JxTask *task = jx_task_of(preview->runner, node);
    if (settings->resume && !task->stamp)
        task->stamp = jx_task_derived_stamp(task);
    if (node->children)
        return;
    preview->total++;

    g_autofree char *name = jx_runner_clean(preview->runner, node->name);
    bool named = !g_str_equal(node->name, node->key);
    g_string_append_printf(preview->text, "%s%s%s\n", node->id, named ? ": " : "",
                           named ? name : "");
    g_autoptr(GString) details = g_string_new(NULL);
    if (task->is_guess) {
        describe_needs(details, node);
        g_autofree char *own = settings->front_end->describe(node, settings->data);
        g_string_append(details, own ? own : "");
    } else {
        g_string_printf(details, "does not run: %s",
                        task->record ? task->record->reason : node->reason);
    }
    append_indented(preview, details->str);
}

void jx_runner_preview(JxRunner *runner)
{
    static const JxRules rules = {.condition = test_condition};
    static const JxSchedulerEvents events = {.restore = restore, .start = start, .ended = ended};
    g_autoptr(GString) plan = g_string_new(NULL);
    g_autoptr(GPtrArray) to_run = g_ptr_array_new();
    Preview preview = {.runner = runner, .text = plan, .to_run = to_run};
    preview.scheduler =
        jx_scheduler_new(runner->settings.root, 0, &rules, &preview, &events, &preview);
    jx_scheduler_begin(preview.scheduler);
    jx_scheduler_advance(preview.scheduler);
    jx_scheduler_free(preview.scheduler);

    g_string_append_printf(plan, "\n%u job%s", preview.total, jx_plural(preview.total));
    if (to_run->len < preview.total)
        g_string_append_printf(plan, ", %u to run", to_run->len);
    g_string_append_c(plan, '\n');

    const JxFrontEnd *front_end = runner->settings.front_end;
    g_autofree char *document =
        front_end->document ? front_end->document(to_run, runner->settings.data) : NULL;
    jx_display_write(runner->display, document ? JX_STDERR : JX_STDOUT, plan->str, plan->len);
    if (document)
        jx_display_write(runner->display, JX_STDOUT, document, strlen(document));
}
