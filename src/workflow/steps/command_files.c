#include "workflow/steps/command_files.h"

#include "base/assignments.h"
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_SUMMARY_MIB = 1,
    MAX_FILE_MIB = 16,
};

void jx_leg_state_set_env(JxLegState *job, const char *name, const char *value)
{
    if (g_ascii_strcasecmp(name, "NODE_OPTIONS") == 0)
        jx_log_line(job->site->log, "Error: a step cannot set NODE_OPTIONS for later steps");
    else
        json_object_set_new(job->env, name, json_string(value));
}

void jx_leg_state_add_path(JxLegState *job, const char *folder)
{
    guint index;
    if (g_ptr_array_find_with_equal_func(job->paths, folder, g_str_equal, &index))
        g_ptr_array_remove_index(job->paths, index);
    g_ptr_array_insert(job->paths, 0, g_strdup(folder));
}

static bool apply_env(JxStep *step, const char *text, GError **error)
{
    json_auto_t *values = json_object();
    bool parsed = jx_assignments_parse(text, values, error);
    const char *name;
    json_t *value;
    json_object_foreach(values, name, value)
        jx_leg_state_set_env(step->sequence->job, name, json_string_value(value));
    return parsed;
}

static bool apply_output(JxStep *step, const char *text, GError **error)
{
    return jx_assignments_parse(text, step->outputs, error);
}

static bool apply_state(JxStep *step, const char *text, GError **error)
{
    return jx_assignments_parse(text, step->state, error);
}

static bool apply_path(JxStep *step, const char *text, GError **error)
{
    enum {
        MAX_FOLDERS = 4096
    };
    JxLegState *job = step->sequence->job;
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", 0);
    for (char **line = lines; *line; line++) {
        if (job->paths->len == MAX_FOLDERS)
            return jx_fail(error, JX_ERROR_INVALID, "more than %d folders", MAX_FOLDERS);
        if (**line)
            jx_leg_state_add_path(job, *line);
    }
    return true;
}

static bool apply_summary(JxStep *step, const char *text, GError **error)
{
    GString *summary = step->sequence->job->summary;
    g_string_append(summary, text);
    if (!g_str_has_suffix(text, "\n"))
        g_string_append_c(summary, '\n');
    return true;
}

static const struct {
    const char *key, *variable;
    bool (*apply)(JxStep *step, const char *text, GError **error);
    int max_mib;
} FILES[JX_FILE_COUNT] = {
    [JX_FILE_ENV] = {"env", "GITHUB_ENV", apply_env, MAX_FILE_MIB},
    [JX_FILE_OUTPUT] = {"output", "GITHUB_OUTPUT", apply_output, MAX_FILE_MIB},
    [JX_FILE_STATE] = {"state", "GITHUB_STATE", apply_state, MAX_FILE_MIB},
    [JX_FILE_PATH] = {"path", "GITHUB_PATH", apply_path, MAX_FILE_MIB},
    [JX_FILE_SUMMARY] = {"step_summary", "GITHUB_STEP_SUMMARY", apply_summary, MAX_SUMMARY_MIB},
};

const char *jx_command_file_key(JxCommandFile file)
{
    return FILES[file].key;
}

static char *file_name(const JxStep *step, JxCommandFile file)
{
    return g_strdup_printf("%s_%u", FILES[file].key, step->serial);
}

char *jx_command_file_path(const JxStep *step, JxCommandFile file)
{
    g_autofree char *name = file_name(step, file);
    return g_strconcat(jx_step_site(step)->workspace->command_files, "/", name, NULL);
}

static int open_folder(const JxStep *step, GError **error)
{
    const JxWorkFolder *workspace = jx_step_site(step)->workspace;
    return jx_work_folder_open(workspace, workspace->command_files, error);
}

bool jx_command_files_create(const JxStep *step, GError **error)
{
    JX_AUTO_FD int folder = open_folder(step, error);
    bool created = folder >= 0;
    for (JxCommandFile file = 0; created && file < JX_FILE_COUNT; file++) {
        g_autofree char *name = file_name(step, file);
        created = jx_work_folder_write(jx_step_site(step)->workspace, folder, name, "", error);
    }
    return created;
}

/* NULL with no error for a file that is empty or gone. */
static char *read_file(int folder, const char *name, int max_mib, GError **error)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        (S_ISREG(status.st_mode) && status.st_size == 0))
        return NULL;
    if (!S_ISREG(status.st_mode)) {
        jx_fail(error, JX_ERROR_INVALID, "it is no longer a plain file");
        return NULL;
    }
    if (status.st_size > (off_t)max_mib * 1024 * 1024) {
        jx_fail(error, JX_ERROR_INVALID, "it is larger than %d MiB", max_mib);
        return NULL;
    }
    JX_AUTO_FD int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    g_autofree char *bytes = g_malloc0(status.st_size + 1);
    ssize_t count = fd < 0 ? -1 : read(fd, bytes, status.st_size);
    if (count < 0) {
        jx_fail_errno(error, "cannot read it");
        return NULL;
    }
    ssize_t mark = g_str_has_prefix(bytes, "\xef\xbb\xbf") ? 3 : 0;
    return g_utf8_make_valid(bytes + mark, count - mark);
}

static void apply_file(JxStep *step, int folder, JxCommandFile file)
{
    g_autofree char *name = file_name(step, file);
    g_autoptr(GError) error = NULL;
    g_autofree char *text = read_file(folder, name, FILES[file].max_mib, &error);
    unlinkat(folder, name, 0);
    if (text)
        FILES[file].apply(step, text, &error);
    if (error && file == JX_FILE_SUMMARY)
        jx_log_line(jx_step_site(step)->log, "Error: the step's summary is dropped: %s",
                    error->message);
    else if (error)
        jx_step_fail(step, 1, "wrote a bad %s: %s", FILES[file].variable, error->message);
}

void jx_command_files_apply(JxStep *step)
{
    g_autoptr(GError) error = NULL;
    JX_AUTO_FD int folder = open_folder(step, &error);
    if (folder < 0)
        jx_step_fail(step, 1, "lost its command files: %s", error->message);
    for (JxCommandFile file = 0; folder >= 0 && file < JX_FILE_COUNT; file++)
        apply_file(step, folder, file);
}

void jx_command_files_discard(const JxStep *step)
{
    JX_AUTO_FD int folder = open_folder(step, NULL);
    for (JxCommandFile file = 0; folder >= 0 && file < JX_FILE_COUNT; file++) {
        g_autofree char *name = file_name(step, file);
        unlinkat(folder, name, 0);
    }
}
