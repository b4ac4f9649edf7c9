/* `jobexec prune`: removes old records, logs and caches. */
#include "prune.h"

#include "command.h"

#include "base/text.h"
#include "base/tree.h"
#include "base/units.h"
#include "record/history.h"
#include "record/prune.h"
#include "session/session.h"
#include "workflow/builtin/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

const JxStore jx_stores[] = {
    {"fetched actions", "repositories-v1", 1},
    {"tool caches", "tools", 2}, /* TOOL/VERSION */
    {"copies of node", "node", 1},
    {"replaced results", "replaced", 1},
    {"actions/cache", "caches-v1", 0},
    {"copies of workspaces", "workspaces", 0},
    {0},
};

char *jx_store_path(const JxStore *store)
{
    return g_build_filename(g_get_user_cache_dir(), "jobexec", store->name, NULL);
}

static void print_total(const char *title, JxPruned pruned, bool dry_run)
{
    g_autofree char *size = jx_format_size(pruned.bytes);
    printf("%s: %s %u (%s)\n", title, dry_run ? "would remove" : "removed", pruned.count, size);
}

typedef struct {
    unsigned depth;
    GPtrArray *paths;
} Search;

/* Containers can write to the tool cache, so no link in it is followed. */
static bool find_entries(JxWalkEntry *entry, void *data, GError **error)
{
    const Search *search = data;
    unsigned depth = *entry->relative != '\0';
    for (const char *at = entry->relative; *at; at++)
        depth += *at == '/';
    entry->skip = depth == search->depth;
    if (entry->skip && S_ISDIR(entry->status.st_mode))
        g_ptr_array_add(search->paths, g_strdup(entry->path));
    return true;
}

/* False if something could not be removed, which is shown. */
static bool prune_store(const JxStore *store, const JxPruning *pruning)
{
    g_autofree char *folder = jx_store_path(store);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    jx_walk((JxFileAt){AT_FDCWD, folder}, folder, find_entries, &(Search){store->depth, paths},
            NULL);
    JxPruned pruned = {0};
    bool is_complete = true;
    for (guint i = 0; i < paths->len; i++) {
        JxUsage usage = jx_usage_of(paths->pdata[i]);
        g_autoptr(GError) error = NULL;
        if (usage.unused_ms < pruning->age_ms)
            continue;
        is_complete &= pruning->dry_run || jx_entry_remove(paths->pdata[i], &error);
        g_autofree char *shown = jx_printable(error ? error->message : paths->pdata[i]);
        if (error) {
            fprintf(stderr, "jobexec: %s\n", shown);
            continue;
        }
        printf("  %s\n", shown);
        pruned = (JxPruned){pruned.count + 1, pruned.bytes + usage.bytes};
    }
    print_total(store->title, pruned, pruning->dry_run);
    return is_complete;
}

/* The id of a workflow that is under way, or NULL. */
static const char *live_workflow(JxHistory *history)
{
    for (guint i = 0; i < history->summaries->all->len; i++) {
        const JxSummary *command = history->summaries->all->pdata[i];
        if (!jx_summary_has_ended(command) && jx_summary_is(command, JX_FIELD_COMMAND, "workflow"))
            return command->of[JX_FIELD_ID];
    }
    return NULL;
}

static int run(const JxArguments *arguments, GError **error)
{
    JxPruning pruning = {JX_HISTORY_MS, jx_arguments_switch(arguments, "dry-run")};
    const char *age = jx_arguments_value(arguments, "older-than");
    if (arguments->operands[0]) {
        jx_fail(error, JX_ERROR_INVALID, "prune takes no arguments");
        return JX_EXIT_FAILURE;
    }
    if (age && !jx_parse_time_limit(age, &pruning.age_ms, error)) {
        g_prefix_error(error, "--older-than: ");
        return JX_EXIT_FAILURE;
    }
    g_autoptr(JxHistory) history = jx_history_new();
    if (!jx_prune_history(&pruning, error) || !jx_history_read_live(history, error))
        return EXIT_FAILURE;
    print_total("records", pruning.records, pruning.dry_run);
    print_total("logs", pruning.logs, pruning.dry_run);

    const char *workflow = live_workflow(history);
    bool is_complete = true;
    if (workflow)
        printf("caches: kept, since the workflow %s may use them\n", workflow);
    for (const JxStore *store = jx_stores; store->name && !workflow; store++)
        is_complete &= !store->depth || prune_store(store, &pruning);
    if (fflush(stdout) != 0 || ferror(stdout))
        is_complete = jx_fail(error, JX_ERROR_FAILED, "cannot write to stdout");
    return is_complete ? 0 : EXIT_FAILURE;
}

const JxCommand jx_command_prune = {
    .name = "prune",
    .summary = "Remove old records, logs and caches",
    .usage = "prune [--dry-run] [--older-than DURATION]",
    .description = "Removes the records and logs of jobs that ended more than 30 days ago or are "
                   "over the history's limits, and the fetched actions, tools and copies of "
                   "replaced results that have not been used for as long. It never touches a live "
                   "job's files, images, volumes or --out folders.",
    .example = "jobexec prune --dry-run\n"
               "jobexec prune --older-than 48h",
    .flags =
        (const JxFlag[]){
            {"dry-run", 0, NULL, "Show what would go, and remove nothing"},
            {"older-than", 0, "DURATION", "In place of 30 days; with 0, all that is not in use"},
            {0},
        },
    .run = run,
};
