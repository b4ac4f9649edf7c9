/* `jobexec check`: tells what kind each file is, and prints what is wrong with it. */
#include "base/files.h"
#include "batch/batch.h"
#include "command.h"
#include "workflow/model/action_yaml.h"
#include "workflow/model/local_calls.h"

#include <string.h>
#include <unistd.h>

typedef enum {
    BATCH,
    WORKFLOW,
    ACTION,
} FileKind;

static FileKind kind_by_path(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    if (g_str_has_suffix(absolute, "/action.yml") || g_str_has_suffix(absolute, "/action.yaml"))
        return ACTION;
    return strstr(absolute, "/.github/workflows/") ? WORKFLOW : BATCH;
}

static FileKind kind_by_keys(const JxYaml *root, FileKind otherwise)
{
    const JxYaml *jobs = jx_yaml_get(root, "jobs");
    for (size_t i = 0; i < jx_yaml_length(jobs); i++) {
        const JxYaml *job = jx_yaml_item(jobs, i);
        if (jx_yaml_get(job, "runs-on") || jx_yaml_get(job, "steps") || jx_yaml_get(job, "uses"))
            return WORKFLOW;
    }
    if (jx_yaml_get(root, "on"))
        return WORKFLOW;
    if (jobs)
        return otherwise == ACTION ? BATCH : otherwise;
    return jx_yaml_get(root, "runs") ? ACTION : otherwise;
}

/* The folder above .github, or else the current one. */
static char *repository_of(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *here = g_get_current_dir();
    char *github = g_strrstr(absolute, "/.github/");
    if (github)
        github[github == absolute] = '\0';
    if (!github || g_str_equal(absolute, here))
        return g_strdup(".");
    bool below = here[1] && jx_path_within(absolute, here);
    return g_strdup(absolute + (below ? strlen(here) + 1 : 0));
}

static const JxYamlRules *rules_of(FileKind kind)
{
    return kind == BATCH ? &jx_batch_yaml_rules : &jx_workflow_yaml_rules;
}

/* `repositories` has the JxLocalFiles of each folder. */
static void check_file(const char *path, GHashTable *repositories, JxProblems *problems)
{
    FileKind guess = kind_by_path(path);
    GError *error = NULL;
    g_autoptr(JxYamlFile) file = jx_yaml_load(path, rules_of(guess), &error);
    FileKind kind = file ? kind_by_keys(jx_yaml_root(file), guess) : guess;
    if (rules_of(kind) != rules_of(guess)) {
        JxYamlFile *again = jx_yaml_parse(jx_yaml_source(file), path, rules_of(kind), &error);
        jx_yaml_file_free(file);
        file = again;
    }
    if (!file) {
        jx_problems_take(problems, error);
    } else if (kind == BATCH) {
        jx_batch_check(file, problems);
    } else if (kind == ACTION) {
        jx_action_free(jx_action_new(g_steal_pointer(&file), problems));
    } else {
        g_autofree char *repository = repository_of(path);
        if (!g_hash_table_contains(repositories, repository))
            g_hash_table_insert(repositories, g_strdup(repository), jx_local_files_new(repository));
        JxLocalFiles *files = g_hash_table_lookup(repositories, repository);
        jx_local_files_check(files, g_steal_pointer(&file), problems);
    }
}

/* A called workflow's errors are found again for each file that calls it. */
static void print_new_lines(char *lines, GHashTable *printed)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (char *rest = lines; rest && *rest;) {
        const char *line = strsep(&rest, "\n");
        if (g_hash_table_add(printed, g_strdup(line)) || g_str_has_prefix(line, "... "))
            g_string_append_printf(text, "%s\n", line);
    }
    jx_write_all(STDERR_FILENO, text->str, text->len, "stderr", NULL);
}

static int run(const JxArguments *arguments, GError **error)
{
    char **paths = arguments->operands;
    if (!*paths) {
        jx_fail(error, JX_ERROR_INVALID, "check needs a file, such as .github/workflows/*.yml");
        return JX_EXIT_FAILURE;
    }
    g_autoptr(GHashTable) repositories =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)jx_local_files_free);
    g_autoptr(GHashTable) printed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool valid = true;
    for (; *paths; paths++) {
        g_autoptr(JxProblems) problems = jx_problems_new();
        check_file(*paths, repositories, problems);
        g_autofree char *lines = jx_problems_format(problems, JX_PROBLEM_SCRIPT);
        print_new_lines(lines, printed);
        valid &= jx_problems_count(problems, JX_PROBLEM_SCRIPT) == 0;
    }
    return valid ? 0 : 1;
}

const JxCommand jx_command_check = {
    .name = "check",
    .summary = "Check workflows, actions and batch files without running them",
    .usage = "check FILE...",
    .description =
        "Finds mistakes in YAML, keys, expressions, needs, cron and matrices, and in the options "
        "that scripts give to docker run and docker pull. Each finding is one line, "
        "FILE:LINE:COLUMN: cause. It needs no engine. The exit code is 1 if there is an error, "
        "and 0 if there are only warnings.",
    .example = "jobexec check .github/workflows/*.yml nightly.yml",
    .run = run,
};
