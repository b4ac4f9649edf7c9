#include "workflow/run/workflow_files.h"

#include "base/files.h"
#include "workflow/builtin/fetch.h"

#include <string.h>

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
    jx_uses_free(file->origin);
    g_free(file->commit);
    g_free(file->path);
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

JxWorkflowFile *jx_workflow_files_load(JxWorkflowFiles *files, const char *path, const char *root)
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

/* A fetched repository's folder is named by its commit. With no commit, the ref has to do. */
static char *commit_of(JxRunFolders *folders, const char *root, const char *ref)
{
    const char *name = strrchr(root, '/') + 1;
    if (jx_git_is_commit_id(name))
        return g_strdup(name);
    const JxSnapshot *start = jx_run_folders_snapshot(folders, root, JX_SNAPSHOT_OF_HEAD, NULL);
    return g_strdup(start && start->head && *start->head->commit ? start->head->commit : ref);
}

static void set_origin(JxWorkflowFile *file, JxRunFolders *folders, const JxWorkflowFile *caller,
                       const char *text)
{
    g_autoptr(JxUses) uses = jx_uses_parse(text, NULL);
    const JxUses *origin = uses->repository ? uses : caller->origin;
    file->path = g_strdup(uses->path);
    if (!origin)
        return;
    file->origin = g_new(JxUses, 1);
    *file->origin = (JxUses){JX_USES_REMOTE, g_strdup(origin->repository), g_strdup(origin->ref)};
    file->commit = commit_of(folders, file->root, origin->ref);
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
    JxWorkflowFile *file = jx_workflow_files_load(files, path, root);
    if (file && !file->path)
        set_origin(file, folders, caller, uses->text);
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

json_t *jx_workflow_file_context(const JxWorkflowFile *file, const json_t *github)
{
    const char *project = jx_json_string(github, "repository");
    const char *own_ref = jx_json_string(github, "ref");
    const char *own_path = jx_json_string(github, "workflow_ref") + strlen(project) + strlen("/");
    g_autofree char *path = file->path
                                ? g_strdup(file->path)
                                : g_strndup(own_path, strlen(own_path) - strlen(own_ref) - 1);
    const JxUses *origin = file->origin;
    const char *repository = origin ? origin->repository : project;
    return json_pack("{ss ss ss so}", "workflow_repository", repository, "workflow_file_path", path,
                     "workflow_sha", origin ? file->commit : jx_json_string(github, "workflow_sha"),
                     "workflow_ref",
                     json_sprintf("%s/%s@%s", repository, path, origin ? origin->ref : own_ref));
}
