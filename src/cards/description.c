#include "cards/description.h"

#include "base/program.h"
#include "base/text.h"
#include "cards/sysroot.h"
#include "mask/mask.h"

#include <string.h>

#define TITLES "titles"

/* As it would be typed into a shell. Each word is masked first, since quotes would change a secret.
 */
static char *command_line(char **words, JxMasker *masker)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (; *words && line->len <= (size_t)4 * JX_HOLDER_TEXT_LIMIT; words++) {
        g_autofree char *word = masker ? jx_masker_apply(masker, *words) : g_strdup(*words);
        jx_append_shell_word(line, word);
    }
    return line->len ? jx_holder_text(line->str) : NULL;
}

static char *command_of(const JxCardRequest *request)
{
    if (request->hides_command)
        return NULL;
    g_autoptr(JxMasker) masker = jx_masker_new();
    for (guint i = 0; request->secrets && i < request->secrets->len; i++)
        jx_masker_add(masker, strchr(request->secrets->pdata[i], '=') + 1);
    json_auto_t *all = json_array();
    json_array_extend(all, jx_json_at(request->request, "Entrypoint"));
    json_array_extend(all, jx_json_at(request->request, "Cmd"));
    g_auto(GStrv) words = jx_json_to_strv(all);
    /* An empty entry point only clears the image's. */
    return command_line(words + (words[0] && !*words[0]), masker);
}

json_t *jx_job_description(const JxCardRequest *request)
{
    g_autofree char *pipeline = jx_holder_text(request->pipeline->title);
    g_autofree char *title = jx_holder_text(request->title ? request->title : "");
    g_autofree char *command = command_of(request);
    return json_pack("{ss ss* ss*}", "title", title, "command", command, "pipeline_title",
                     pipeline);
}

JxLock *jx_announce_pipeline_title(const char *key, const char *title)
{
    g_autoptr(JxLockQueue) queue = jx_lock_queue_open(TITLES, NULL);
    g_autofree char *text = jx_holder_text(title);
    json_auto_t *record = json_pack("{ss ss}", "job", key, "title", text);
    return queue ? jx_lock_queue_join(queue, record, NULL) : NULL;
}

static bool apply_title(const JxLockEntry *entry, void *data)
{
    const GPtrArray *holders = data;
    for (guint i = 0; i < holders->len; i++) {
        JxHolder *holder = holders->pdata[i];
        if (holder->user == entry->user && holder->terms.job &&
            jx_json_is(entry->record, "job", holder->terms.job)) {
            g_free(holder->pipeline);
            holder->pipeline = jx_holder_text(jx_json_string(entry->record, "title"));
        }
    }
    return true;
}

void jx_describe_pipelines(GPtrArray *holders)
{
    g_autoptr(JxLockQueue) queue = holders->len ? jx_lock_queue_open(TITLES, NULL) : NULL;
    if (queue)
        jx_lock_queue_walk(queue, apply_title, holders, NULL);
}

void jx_describe_process(JxHolder *process)
{
    g_autofree char *root = jx_sysroot();
    g_auto(GStrv) words = jx_process_strings(root, process->pid, "cmdline");
    g_auto(GStrv) environment = jx_process_strings(root, process->pid, "environ");
    g_autofree char *pipeline = jx_pipeline_title(environment);
    process->command = command_line(words, NULL);
    process->pipeline = jx_holder_text(pipeline);
}
