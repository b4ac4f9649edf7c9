#include "plan/preview.h"

#include "base/text.h"
#include "report/strip_ansi.h"

#include <string.h>

/* The real scheduler goes through the graph, and each job that it starts succeeds at once. */
typedef struct {
    const JxRunSettings *settings;
    JxResume *resume;
    JxScheduler *scheduler;
    GString *text;
    GPtrArray *to_run;   /* of JxNode */
    GHashTable *guessed; /* the nodes that would run, and so have no known result */
    GHashTable *kept;    /* the reason of each job that --resume keeps */
    guint total;
} Preview;

/* With --resume, a condition is tested for as long as nothing before it would have run. */
static bool test_condition(JxNode *node, JxAncestry ancestry, bool *holds, void *data,
                           GError **error)
{
    const Preview *preview = data;
    const JxRunSettings *settings = preview->settings;
    bool known = settings->resume;
    for (const JxNode *level = node; level; level = level->parent) {
        for (guint i = 0; level->needs && i < level->needs->len; i++)
            known &= !g_hash_table_contains(preview->guessed, level->needs->pdata[i]);
    }
    if (!known ||
        !settings->front_end->rules.condition(node, ancestry, holds, settings->data, NULL))
        *holds = true;
    return true;
}

static bool keep(JxNode *job, void *data)
{
    const Preview *preview = data;
    g_autofree char *why_again = NULL;
    JxOutcome *outcome = preview->resume ? jx_resume_keep(preview->resume, job, &why_again) : NULL;
    if (outcome)
        g_hash_table_insert(preview->kept, job, g_strdup(outcome->reason));
    jx_outcome_free(outcome);
    return g_hash_table_contains(preview->kept, job);
}

static void start(JxNode *job, void *data)
{
    Preview *preview = data;
    jx_resume_start(job);
    for (JxNode *node = job; node; node = node->parent)
        g_hash_table_add(preview->guessed, node);
    g_ptr_array_add(preview->to_run, job);
    jx_scheduler_finish(preview->scheduler, job, JX_RESULT_SUCCESS, NULL);
}

static void append_indented(const Preview *preview, const char *lines)
{
    g_autofree char *plain = jx_clean_lines(preview->settings->masker, lines);
    for (const char *line = plain, *newline; *line; line = newline + 1) {
        newline = strchr(line, '\n');
        g_string_append(preview->text, "    ");
        g_string_append_len(preview->text, line, newline + 1 - line);
    }
}

/* The needs and conditions of the groups around a job hold for the job too. */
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
    const JxRunSettings *settings = preview->settings;
    if (preview->resume)
        jx_resume_end(node);
    if (node->children)
        return;
    preview->total++;

    g_autofree char *name = jx_clean_line(settings->masker, node->name);
    bool named = !g_str_equal(node->name, node->key);
    g_string_append_printf(preview->text, "%s%s%s\n", node->id, named ? ": " : "",
                           named ? name : "");
    g_autoptr(GString) details = g_string_new(NULL);
    if (g_hash_table_contains(preview->guessed, node)) {
        describe_needs(details, node);
        g_autofree char *own = settings->front_end->describe(node, settings->data);
        g_string_append(details, own ? own : "");
    } else {
        const char *kept = g_hash_table_lookup(preview->kept, node);
        g_string_printf(details, "does not run: %s", kept ? kept : node->reason);
    }
    append_indented(preview, details->str);
}

void jx_preview(const JxRunSettings *settings, JxResume *resume, JxDisplay *display)
{
    static const JxRules rules = {.condition = test_condition};
    static const JxSchedulerEvents events = {.keep = keep, .start = start, .ended = ended};
    g_autoptr(GString) plan = g_string_new(NULL);
    g_autoptr(GPtrArray) to_run = g_ptr_array_new();
    g_autoptr(GHashTable) guessed = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) kept = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Preview preview = {settings,           resume,      .text = plan, .to_run = to_run,
                       .guessed = guessed, .kept = kept};
    preview.scheduler = jx_scheduler_new(settings->root, 0, &rules, &preview, &events, &preview);
    jx_scheduler_begin(preview.scheduler);
    jx_scheduler_advance(preview.scheduler);
    jx_scheduler_free(preview.scheduler);

    g_string_append_printf(plan, "\n%u job%s", preview.total, jx_plural(preview.total));
    if (to_run->len < preview.total)
        g_string_append_printf(plan, ", %u to run", to_run->len);
    g_string_append_c(plan, '\n');

    const JxFrontEnd *front_end = settings->front_end;
    g_autofree char *document =
        front_end->document ? front_end->document(to_run, settings->data) : NULL;
    jx_display_write(display, document ? JX_STDERR : JX_STDOUT, plan->str, plan->len);
    if (document)
        jx_display_write(display, JX_STDOUT, document, strlen(document));
}
