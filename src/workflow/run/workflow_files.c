#include "workflow/run/workflow_files.h"

#include "base/files.h"
#include "workflow/builtin/fetch.h"
#include "workflow/model/uses.h"

enum {
    MAX_CALLED_FILES = 50
};

struct JxWorkflowFiles {
    JxProblems *problems;
    GHashTable *by_path; /* a file that failed its checks is there too, with no workflow */
    GHashTable *by_job;
};

static void file_free(void *data)
{
    JxWorkflowFile *file = data;
    g_clear_pointer(&file->workflow, jx_workflow_free);
    g_hash_table_unref(file->unsupported);
    g_free(file->root);
    g_free(file);
}

JxWorkflowFiles *jx_workflow_files_new(JxProblems *problems)
{
    JxWorkflowFiles *files = g_new(JxWorkflowFiles, 1);
    *files = (JxWorkflowFiles){problems,
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, file_free),
                               g_hash_table_new(NULL, NULL)};
    return files;
}

void jx_workflow_files_free(JxWorkflowFiles *files)
{
    g_hash_table_unref(files->by_job);
    g_hash_table_unref(files->by_path);
    g_free(files);
}

const JxWorkflowFile *jx_workflow_files_load(JxWorkflowFiles *files, const char *path,
                                             const char *root)
{
    g_autofree char *key = g_canonicalize_filename(path, NULL);
    JxWorkflowFile *file = g_hash_table_lookup(files->by_path, key);
    if (!file) {
        file = g_new(JxWorkflowFile, 1);
        *file = (JxWorkflowFile){jx_workflow_load(path, root, files->problems), g_strdup(root)};
        file->unsupported = g_hash_table_new(NULL, NULL);
        for (guint i = 0; file->workflow && i < file->workflow->unsupported->len; i++)
            g_hash_table_add(file->unsupported, file->workflow->unsupported->pdata[i]);
        g_hash_table_insert(files->by_path, g_steal_pointer(&key), file);
    }
    return file->workflow ? file : NULL;
}

/* *root is set to the top of the repository that holds the file. */
static char *locate(JxRunFolders *folders, const JxWorkflowFile *caller, const JxYaml *node,
                    JxProblems *problems, char **root, GError **error)
{
    g_autoptr(JxUses) uses = jx_uses_parse(node->text, error);
    if (!uses)
        return NULL;
    g_autofree char *warning = NULL;
    *root = uses->repository
                ? jx_fetch_repository(folders, uses->repository, uses->ref, &warning, error)
                : g_strdup(caller->root);
    if (warning)
        jx_problems_add(problems, JX_PROBLEM_WARNING, node->at, "%s", warning);
    if (!*root)
        return NULL;
    g_autofree char *path = g_build_filename(*root, uses->path, NULL);
    /* Messages name it as the user would. */
    g_autofree char *current = g_get_current_dir();
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return g_strdup(jx_path_within(path, current) ? jx_path_below(path, current) : path);
    jx_fail(error, JX_ERROR_NOT_FOUND, "there is no file %s in %s", uses->path, *root);
    return NULL;
}

static const JxWorkflowFile *load_called(JxWorkflowFiles *files, JxRunFolders *folders,
                                         const JxWorkflowFile *caller, const JxYaml *job)
{
    const JxYaml *uses = jx_yaml_get(job, "uses");
    g_autoptr(GError) error = NULL;
    g_autofree char *root = NULL;
    g_autofree char *path = locate(folders, caller, uses, files->problems, &root, &error);
    if (!path) {
        jx_problems_error(files->problems, uses, "cannot call %s: %s", uses->text, error->message);
        return NULL;
    }
    const JxWorkflowFile *file = jx_workflow_files_load(files, path, root);
    if (g_hash_table_size(files->by_path) > MAX_CALLED_FILES + 1) {
        jx_problems_error(files->problems, uses, "a run may call %d workflow files at most",
                          MAX_CALLED_FILES);
        return NULL;
    }
    return file && jx_workflow_check_call(job, file->workflow, files->problems) ? file : NULL;
}

const JxWorkflowFile *jx_workflow_files_resolve(JxWorkflowFiles *files, JxRunFolders *folders,
                                                const JxWorkflowFile *caller, const JxYaml *job)
{
    if (!g_hash_table_contains(files->by_job, job))
        g_hash_table_insert(files->by_job, (void *)job,
                            (void *)load_called(files, folders, caller, job));
    return jx_workflow_files_called(files, job);
}

const JxWorkflowFile *jx_workflow_files_called(const JxWorkflowFiles *files, const JxYaml *job)
{
    return g_hash_table_lookup(files->by_job, job);
}
