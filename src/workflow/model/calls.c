#include "workflow/model/calls.h"

#include "base/image_reference.h"
#include "base/text.h"
#include "workflow/model/action.h"
#include "workflow/model/uses.h"

#include <string.h>

struct JxLocalFiles {
    char *repository;
    GPtrArray *open; /* the absolute paths of the workflows that are being checked */
    /* By absolute path; NULL stands for a file that is not valid. */
    GHashTable *workflows, *actions;
};

JxLocalFiles *jx_local_files_new(const char *repository)
{
    JxLocalFiles *files = g_new(JxLocalFiles, 1);
    *files = (JxLocalFiles){
        g_strdup(repository),
        g_ptr_array_new_with_free_func(g_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)jx_workflow_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)jx_action_free),
    };
    return files;
}

void jx_local_files_free(JxLocalFiles *files)
{
    g_free(files->repository);
    g_ptr_array_unref(files->open);
    g_hash_table_unref(files->workflows);
    g_hash_table_unref(files->actions);
    g_free(files);
}

void jx_local_files_enter(JxLocalFiles *files, const char *path)
{
    if (files)
        g_ptr_array_add(files->open, g_canonicalize_filename(path, NULL));
}

void jx_local_files_keep(JxLocalFiles *files, JxWorkflow *workflow)
{
    if (workflow && jx_workflow_has_event(workflow, "workflow_call"))
        g_hash_table_insert(files->workflows,
                            g_canonicalize_filename(workflow->root->at.file, NULL), workflow);
    else
        jx_workflow_free(workflow);
}

static gboolean is_invalid(void *path, void *workflow, void *unused)
{
    return !workflow;
}

void jx_local_files_leave(JxLocalFiles *files)
{
    if (!files)
        return;
    g_ptr_array_remove_index(files->open, files->open->len - 1);
    /* The next file to call one of these is told its faults too. */
    if (!files->open->len)
        g_hash_table_foreach_remove(files->workflows, is_invalid, NULL);
}

/* The names of inputs and secrets ignore case. */
static const JxYaml *find_named(const JxYaml *map, const char *name)
{
    const JxYaml *value = jx_yaml_get(map, name);
    for (size_t i = 0; !value && jx_yaml_is(map, JX_YAML_MAP) && i < map->count; i++) {
        if (g_ascii_strcasecmp(map->keys[i]->text, name) == 0)
            value = map->items[i];
    }
    return value;
}

/* What a caller passes, beside what the file that it calls declares. */
typedef struct {
    const JxYaml *uses, *given, *declared;
    const char *noun;
    JxSeverity severity;
} Arguments;

static void report_undeclared(const Arguments *arguments, const JxYaml *key, JxProblems *problems)
{
    g_autofree const char **names = jx_yaml_texts(arguments->declared);
    g_autofree char *suggestion = jx_suggestion(key->text, names);
    jx_problems_add(problems, arguments->severity, key->at, "%s declares no %s '%s'%s",
                    arguments->uses->text, arguments->noun, key->text, suggestion);
}

static void check_arguments(const Arguments *arguments, JxProblems *problems)
{
    const JxYaml *given = arguments->given, *declared = arguments->declared;
    if (jx_yaml_text(given))
        return; /* `inherit`, or an expression */
    for (size_t i = 0; i < jx_yaml_length(given); i++) {
        if (jx_template_is_dynamic(given->keys[i]))
            return;
        if (!find_named(declared, given->keys[i]->text))
            report_undeclared(arguments, given->keys[i], problems);
    }
    for (size_t i = 0; i < jx_yaml_length(declared); i++) {
        const JxYaml *required = jx_yaml_get(declared->items[i], "required");
        const char *name = declared->keys[i]->text;
        if (required && required->boolean && !jx_yaml_get(declared->items[i], "default") &&
            !find_named(given, name))
            jx_problems_add(problems, arguments->severity, arguments->uses->at,
                            "%s requires the %s '%s'", arguments->uses->text, arguments->noun,
                            name);
    }
}

static void check_types(const JxYaml *with, const JxYaml *inputs, JxProblems *problems)
{
    for (size_t i = 0; jx_yaml_is(with, JX_YAML_MAP) && i < with->count; i++)
        jx_check_input_value(find_named(inputs, with->keys[i]->text), with->items[i],
                             JX_PROBLEM_ERROR, problems);
}

bool jx_workflow_check_call(const JxYaml *job, const JxWorkflow *called, JxProblems *problems)
{
    const JxYaml *uses = jx_yaml_get(job, "uses"), *with = jx_yaml_get(job, "with");
    if (!jx_workflow_has_event(called, "workflow_call"))
        return jx_problems_error(problems, uses,
                                 "%s cannot be called: its 'on' lacks workflow_call", uses->text);
    size_t errors = jx_problems_count(problems, JX_PROBLEM_ERROR);
    const JxYaml *inputs = jx_workflow_event_key(called, "workflow_call", "inputs");
    const JxYaml *secrets = jx_workflow_event_key(called, "workflow_call", "secrets");
    check_arguments(&(Arguments){uses, with, inputs, "input", JX_PROBLEM_ERROR}, problems);
    check_arguments(
        &(Arguments){uses, jx_yaml_get(job, "secrets"), secrets, "secret", JX_PROBLEM_ERROR},
        problems);
    check_types(with, inputs, problems);
    return errors == jx_problems_count(problems, JX_PROBLEM_ERROR);
}

static JxWorkflow *load_called(JxChecker *checker, const char *path, const char *absolute)
{
    JxLocalFiles *files = checker->files;
    JxWorkflow *called = NULL;
    if (g_hash_table_lookup_extended(files->workflows, absolute, NULL, (void **)&called))
        return called;
    /* Its warnings are shown when it is checked or run itself. */
    g_autoptr(JxProblems) problems = jx_problems_new();
    JxYamlFile *file = jx_workflow_read_file(path, problems);
    if (file)
        called = jx_workflow_new(file, files, problems);
    jx_problems_copy_errors(checker->problems, problems);
    g_hash_table_insert(files->workflows, g_strdup(absolute), called);
    return called;
}

static char *local_path(const JxLocalFiles *files, const JxUses *uses)
{
    return g_build_filename(g_str_equal(files->repository, ".") ? "" : files->repository,
                            *uses->path ? uses->path : ".", NULL);
}

static void check_local_call(JxChecker *checker, const JxYaml *job, const JxUses *uses)
{
    const JxYaml *node = jx_yaml_get(job, "uses");
    const JxLocalFiles *files = checker->files;
    g_autofree char *path = local_path(files, uses);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        jx_problems_add(checker->problems, JX_PROBLEM_WARNING, node->at, "there is no file %s",
                        path);
    } else if (g_ptr_array_find_with_equal_func(files->open, absolute, g_str_equal, NULL)) {
        jx_problems_error(checker->problems, node,
                          "workflows call each other in a cycle, back to %s", path);
    } else {
        guint room = JX_WORKFLOW_MAX_LEVELS - files->open->len;
        const JxWorkflow *called = room ? load_called(checker, path, absolute) : NULL;
        if (!room || (called && called->levels > room))
            jx_problems_error(checker->problems, node, "workflows are nested more than %d deep",
                              JX_WORKFLOW_MAX_LEVELS);
        else if (!called)
            jx_problems_error(checker->problems, node, "%s is not a valid workflow", node->text);
        else if (jx_workflow_check_call(job, called, checker->problems))
            checker->levels_below = MAX(checker->levels_below, called->levels);
    }
}

static JxUses *parse_uses(JxChecker *checker, const JxYaml *node)
{
    g_autoptr(GError) error = NULL;
    JxUses *uses = jx_uses_parse(node->text, &error);
    if (!uses)
        jx_problems_error(checker->problems, node, "%s", error->message);
    return uses;
}

void jx_check_job_uses(JxChecker *checker, const JxYaml *job)
{
    const JxYaml *node = jx_yaml_get(job, "uses");
    g_autoptr(JxUses) uses = parse_uses(checker, node);
    if (!uses)
        return;
    if (uses->kind == JX_USES_IMAGE ||
        (!g_str_has_suffix(uses->path, ".yml") && !g_str_has_suffix(uses->path, ".yaml")))
        jx_problems_error(checker->problems, node,
                          "a job's 'uses' names a workflow file, such as "
                          "./.github/workflows/test.yml; an action goes in a step");
    else if (uses->kind != JX_USES_REMOTE && checker->files)
        check_local_call(checker, job, uses);
}

/* An earlier step may make or replace the action, so nothing here is an error. */
static void check_local_action(JxChecker *checker, const JxYaml *step, const JxUses *uses)
{
    g_autofree char *folder = local_path(checker->files, uses);
    g_autofree char *path = jx_action_file(folder);
    JxAction *action = NULL;
    if (!path)
        return;
    if (!g_hash_table_lookup_extended(checker->files->actions, path, NULL, (void **)&action)) {
        g_autoptr(JxProblems) problems = jx_problems_new();
        action = jx_action_load(path, problems);
        g_hash_table_insert(checker->files->actions, g_strdup(path), action);
    }
    const JxYaml *node = jx_yaml_get(step, "uses");
    if (!action)
        jx_problems_add(checker->problems, JX_PROBLEM_SCRIPT, node->at,
                        "this action is not valid; `jobexec check %s` says why", path);
    else if (action->kind != JX_ACTION_DOCKER) /* which also takes `args` and `entrypoint` */
        check_arguments(&(Arguments){node, jx_yaml_get(step, "with"), action->inputs, "input",
                                     JX_PROBLEM_WARNING},
                        checker->problems);
}

void jx_check_step_uses(JxChecker *checker, const JxYaml *step)
{
    const JxYaml *node = jx_yaml_get(step, "uses");
    g_autoptr(JxUses) uses = parse_uses(checker, node);
    g_autoptr(GError) error = NULL;
    if (!uses)
        return;
    if (uses->kind == JX_USES_SELF)
        jx_note_unsupported(checker, node, "'uses: $/' in a step");
    else if (uses->kind == JX_USES_LOCAL && checker->files)
        check_local_action(checker, step, uses);
    else if (uses->kind == JX_USES_IMAGE && !jx_reference_check(uses->path, &error))
        jx_problems_add(checker->problems, JX_PROBLEM_SCRIPT, node->at, "%s", error->message);
}
