#include "workflow/steps/command_files.h"

#include "base/assignments.h"

enum {
    MAX_SUMMARY_MIB = 1,
    MAX_FILE_MIB = 16,
};

/* `values` is where they go; NULL for the job's env. */
static bool assign(JxStep *step, const char *text, json_t *values, GError **error)
{
    json_auto_t *given = json_object();
    bool parsed = jx_assignments_parse(text, given, error);
    const char *name;
    json_t *value;
    json_object_foreach(given, name, value) {
        if (!*name)
            jx_job_log_line(step->job->log, "Warning: a line with no name before its = is ignored");
        else if (values)
            jx_step_store(values, name, value);
        else
            jx_running_job_set_env(step->job, name, json_string_value(value));
    }
    return parsed;
}

static bool apply_env(JxStep *step, const char *text, GError **error)
{
    return assign(step, text, NULL, error);
}

static bool apply_output(JxStep *step, const char *text, GError **error)
{
    return assign(step, text, step->outputs, error);
}

static bool apply_state(JxStep *step, const char *text, GError **error)
{
    return assign(step, text, step->saved_state, error);
}

static bool apply_path(JxStep *step, const char *text, GError **error)
{
    enum {
        MAX_FOLDERS = 4096
    };
    JxRunningJob *job = step->job;
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", 0);
    for (char **line = lines; *line; line++) {
        if (job->paths->len == MAX_FOLDERS)
            return jx_fail(error, JX_ERROR_INVALID, "more than %d folders", MAX_FOLDERS);
        if (**line)
            jx_running_job_add_path(job, *line);
    }
    return true;
}

static bool apply_summary(JxStep *step, const char *text, GError **error)
{
    GString *summary = step->job->summary;
    g_string_append(summary, text);
    if (!g_str_has_suffix(text, "\n"))
        g_string_append_c(summary, '\n');
    return true;
}

/* The runner too only makes these files, unless GitHub's server turns the feature on. */
static bool apply_artifacts(JxStep *step, const char *text, GError **error)
{
    jx_job_log_line(step->job->log, "What a step declares in GITHUB_ARTIFACTS has no effect here.");
    return true;
}

typedef struct {
    const char *key; /* in the github context */
    bool (*apply)(JxStep *step, const char *text, GError **error);
} CommandFile;

static const CommandFile FILES[] = {
    {"env", apply_env},
    {"output", apply_output},
    {"state", apply_state},
    {"path", apply_path},
    {"step_summary", apply_summary},
    {"artifacts", apply_artifacts},
    {"artifacts_list", apply_artifacts},
    {NULL},
};

static char *path_of(const JxStep *step, const CommandFile *file)
{
    return g_strdup_printf("%s/%s_%u", step->job->folder->paths.command_files, file->key,
                           step->serial);
}

void jx_command_files_name(const JxStep *step)
{
    for (const CommandFile *file = FILES; file->key; file++) {
        g_autofree char *path = path_of(step, file);
        jx_json_set(json_object_get(step->sequence->contexts, "github"), file->key,
                    jx_json_text(path));
    }
}

bool jx_command_files_create(const JxStep *step, GError **error)
{
    for (const CommandFile *file = FILES; file->key; file++) {
        g_autofree char *path = path_of(step, file);
        if (!jx_work_folder_put(step->job->folder, path, "", error))
            return false;
    }
    return true;
}

void jx_command_files_bring(const JxStep *step, JxDone done, void *data)
{
    g_auto(GStrv) paths = g_new0(char *, G_N_ELEMENTS(FILES));
    for (const CommandFile *file = FILES; file->key; file++)
        paths[file - FILES] = path_of(step, file);
    jx_work_folder_bring(step->job->folder, (const char *const *)paths, MAX_FILE_MIB, done, data);
}

void jx_command_files_apply(JxStep *step)
{
    for (const CommandFile *file = FILES; file->key; file++) {
        bool is_summary = file->apply == apply_summary;
        g_autofree char *path = path_of(step, file);
        g_autoptr(GError) error = NULL;
        g_autofree char *text = jx_work_folder_take(
            step->job->folder, path, is_summary ? MAX_SUMMARY_MIB : MAX_FILE_MIB, &error);
        if (text)
            file->apply(step, text, &error);
        g_autofree char *variable = g_ascii_strup(file->key, -1);
        if (error && is_summary)
            jx_job_log_line(step->job->log, "Error: the step's summary is dropped: %s",
                            error->message);
        else if (error)
            jx_step_fail(step, 1, "wrote a bad GITHUB_%s: %s", variable, error->message);
    }
}

void jx_command_files_discard(const JxStep *step)
{
    for (const CommandFile *file = FILES; file->key; file++) {
        g_autofree char *path = path_of(step, file);
        g_free(jx_work_folder_take(step->job->folder, path, 0, NULL));
    }
}
