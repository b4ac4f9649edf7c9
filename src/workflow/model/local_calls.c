#include "workflow/model/local_calls.h"

#include "base/text.h"
#include "workflow/model/action_yaml.h"
#include "workflow/model/event_shapes.h"

#include <string.h>

struct JxLocalFiles {
    char *repository;
    GPtrArray *open; /* the absolute paths of the workflows that are being checked */
    /* By absolute path; NULL stands for a file that is not valid. */
    GHashTable *workflows, *actions;
    /* By absolute path: how many local workflows are below that one, along the longest way. */
    GHashTable *levels_below;
};

JxLocalFiles *jx_local_files_new(const char *repository)
{
    JxLocalFiles *files = g_new(JxLocalFiles, 1);
    *files = (JxLocalFiles){
        g_strdup(repository),
        g_ptr_array_new_with_free_func(g_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)jx_workflow_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)jx_action_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return files;
}

void jx_local_files_free(JxLocalFiles *files)
{
    g_free(files->repository);
    g_ptr_array_unref(files->open);
    g_hash_table_unref(files->workflows);
    g_hash_table_unref(files->actions);
    g_hash_table_unref(files->levels_below);
    g_free(files);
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

static JxWorkflow *check_workflow(JxLocalFiles *files, JxYamlFile *file, JxProblems *problems);

static JxWorkflow *load_called(JxLocalFiles *files, const char *path, const char *absolute,
                               JxProblems *problems)
{
    JxWorkflow *called = NULL;
    if (g_hash_table_lookup_extended(files->workflows, absolute, NULL, (void **)&called))
        return called;
    /* Its warnings are shown when it is checked or run itself. */
    g_autoptr(JxProblems) own = jx_problems_new();
    called = check_workflow(files, jx_workflow_read_file(path, own), own);
    jx_problems_copy_errors(problems, own);
    g_hash_table_insert(files->workflows, g_strdup(absolute), called);
    return called;
}

static guint levels_below(const JxLocalFiles *files, const char *absolute)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(files->levels_below, absolute));
}

static void check_call(JxLocalFiles *files, const JxYaml *job, const char *path,
                       JxProblems *problems)
{
    const JxYaml *node = jx_yaml_get(job, "uses");
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        jx_problems_add(problems, JX_PROBLEM_WARNING, node->at, "there is no file %s", path);
        return;
    }
    if (g_ptr_array_find_with_equal_func(files->open, absolute, g_str_equal, NULL)) {
        jx_problems_error(problems, node, "workflows call each other in a cycle, back to %s", path);
        return;
    }
    guint room = JX_WORKFLOW_MAX_LEVELS - files->open->len;
    const JxWorkflow *called = room ? load_called(files, path, absolute, problems) : NULL;
    guint levels = levels_below(files, absolute) + 1;
    const char *caller = files->open->pdata[files->open->len - 1];
    if (!room || (called && levels > room))
        jx_problems_error(problems, node, "workflows are nested more than %d deep",
                          JX_WORKFLOW_MAX_LEVELS);
    else if (!called)
        jx_problems_error(problems, node, "%s is not a valid workflow", node->text);
    else if (jx_workflow_check_call(job, called, problems) && levels > levels_below(files, caller))
        g_hash_table_insert(files->levels_below, g_strdup(caller), GUINT_TO_POINTER(levels));
}

/* An earlier step may make or replace the action, so nothing here is an error. */
static void check_action(JxLocalFiles *files, const JxYaml *step, const char *folder,
                         JxProblems *problems)
{
    g_autofree char *path = jx_action_file(folder);
    JxAction *action = NULL;
    if (!path)
        return;
    if (!g_hash_table_lookup_extended(files->actions, path, NULL, (void **)&action)) {
        g_autoptr(JxProblems) own = jx_problems_new();
        action = jx_action_load(path, own);
        g_hash_table_insert(files->actions, g_strdup(path), action);
    }
    const JxYaml *node = jx_yaml_get(step, "uses");
    if (!action)
        jx_problems_add(problems, JX_PROBLEM_SCRIPT, node->at,
                        "this action is not valid; `jobexec check %s` says why", path);
    else if (action->kind != JX_ACTION_DOCKER) /* which also takes `args` and `entrypoint` */
        check_arguments(&(Arguments){node, jx_yaml_get(step, "with"), action->inputs, "input",
                                     JX_PROBLEM_WARNING},
                        problems);
}

static void check_uses(const JxYaml *owner, bool is_job, const JxUses *uses, JxProblems *problems,
                       void *data)
{
    JxLocalFiles *files = data;
    g_autofree char *path =
        g_build_filename(g_str_equal(files->repository, ".") ? "" : files->repository,
                         *uses->path ? uses->path : ".", NULL);
    (is_job ? check_call : check_action)(files, owner, path, problems);
}

static gboolean is_invalid(void *path, void *workflow, void *unused)
{
    return !workflow;
}

/* Accepts NULL for `file`. */
static JxWorkflow *check_workflow(JxLocalFiles *files, JxYamlFile *file, JxProblems *problems)
{
    if (!file)
        return NULL;
    g_ptr_array_add(files->open, g_canonicalize_filename(jx_yaml_root(file)->at.file, NULL));
    JxWorkflow *workflow = jx_workflow_new(file, &(JxUsesCheck){check_uses, files}, problems);
    g_ptr_array_remove_index(files->open, files->open->len - 1);
    /* The next file to call an invalid one is told its errors too. */
    if (!files->open->len)
        g_hash_table_foreach_remove(files->workflows, is_invalid, NULL);
    return workflow;
}

void jx_local_files_check(JxLocalFiles *files, JxYamlFile *file, JxProblems *problems)
{
    JxWorkflow *workflow = check_workflow(files, file, problems);
    if (workflow && jx_workflow_has_event(workflow, "workflow_call"))
        g_hash_table_insert(files->workflows,
                            g_canonicalize_filename(workflow->root->at.file, NULL), workflow);
    else
        jx_workflow_free(workflow);
}

JxWorkflow *jx_workflow_load(const char *path, const char *repository, JxProblems *problems)
{
    g_autoptr(JxLocalFiles) files = jx_local_files_new(repository);
    return check_workflow(files, jx_workflow_read_file(path, problems), problems);
}
