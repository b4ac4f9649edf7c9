#include "workflow/builtin/upload_artifact.h"

#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "workflow/builtin/artifact_store.h"
#include "workflow/builtin/copy.h"
#include "workflow/builtin/search.h"

#include <string.h>

/* Versions 3 and 4 each took hidden files until they got the input 'include-hidden-files'. */
static bool skips_hidden_files(const JxInvocation *invocation)
{
    int version = invocation->version;
    bool has_input = version >= JX_VERSION_OF(4, 4, 0) ||
                     (version >= JX_VERSION_OF(3, 2, 0) && version < JX_VERSION_OF(4, 0, 0));
    return has_input && !jx_input_is(invocation, "include-hidden-files", "true");
}

static bool store(const JxInvocation *invocation, const JxNewArtifact *artifact, GError **error)
{
    JxEntrySize size = jx_entry_measure(artifact->staging->path);
    json_auto_t *record =
        jx_artifact_store(invocation->folders, invocation->github, artifact, error);
    if (!record)
        return false;
    g_autofree char *files = jx_entry_files(jx_json_string(record, "path"));
    g_autofree char *url = g_filename_to_uri(files, NULL, NULL);
    if (invocation->version >= JX_VERSION_OF(4, 0, 0)) {
        jx_set_output(invocation, "artifact-id", jx_json_string(record, "id"));
        jx_set_output(invocation, "artifact-url", url);
        jx_set_output(invocation, "artifact-digest", jx_json_string(record, "digest"));
    }
    g_autofree char *bytes = jx_format_size(size.bytes);
    jx_worker_log("Stored the artifact '%s' (%" G_GINT64_FORMAT " file%s, %s) in %s",
                  artifact->name, size.files, jx_plural(size.files), bytes, files);
    return true;
}

typedef struct {
    JxFileReader *reader;
    const char *entry;
    const char *top; /* the folder that the artifact's paths start from */
    char *last_name;
    JxCopy copy;
} Upload;

static bool upload_file(const JxMatch *match, void *data, GError **error)
{
    Upload *upload = data;
    if (!S_ISREG(match->status.st_mode))
        return true;
    const char *base = strrchr(match->path, '/') + 1;
    const char *name = jx_path_below(match->path, upload->top);
    name = *name ? name : base;
    if (!jx_artifact_check_file_name(name, error))
        return false;
    g_free(upload->last_name);
    upload->last_name = g_strdup(base);
    g_autofree char *target = g_build_filename(JX_ENTRY_FILES, name, NULL);
    return jx_copy_one(&upload->copy, jx_file_reader_locate(upload->reader, match->real),
                       upload->entry, target, match->path, error);
}

static char *common_folder(const GPtrArray *roots)
{
    char *top = g_strdup(roots->len ? roots->pdata[0] : "/");
    for (guint i = 1; i < roots->len; i++) {
        while (!jx_path_within(roots->pdata[i], top)) {
            g_autofree char *deeper = top;
            top = g_path_get_dirname(deeper);
        }
    }
    return top;
}

static bool report_no_files(const JxInvocation *invocation, GError **error)
{
    const char *path = jx_input(invocation, "path");
    if (jx_input_is(invocation, "if-no-files-found", "error"))
        return jx_fail(error, JX_ERROR_NOT_FOUND, "no files were found at %s", path);
    jx_worker_log("%sNo files were found at %s, so nothing is uploaded",
                  jx_input_is(invocation, "if-no-files-found", "warn") ? "Warning: " : "", path);
    return true;
}

static bool run_upload(const JxInvocation *invocation, GError **error)
{
    g_autoptr(JxSearch) search =
        jx_search_new(invocation->reader, jx_input(invocation, "path"), error);
    g_autoptr(JxStaging) staging =
        search ? jx_staging_new(invocation->folders->artifacts, error) : NULL;
    if (!staging)
        return false;
    struct stat own = {0};
    stat(staging->path, &own);
    search->skipped = &own;
    search->links = JX_FOLLOW_ALL;
    search->skip_hidden = skips_hidden_files(invocation);
    g_autofree char *top = common_folder(search->roots);
    Upload upload = {invocation->reader, staging->path, top, .copy.mode = JX_COPY_CONTENT};
    bool walked = jx_search_walk(search, invocation->reader, upload_file, &upload, error);
    g_autofree char *last_name = upload.last_name;
    jx_copy_clear(&upload.copy);
    if (!walked)
        return false;
    if (!upload.copy.files)
        return report_no_files(invocation, error);

    bool is_archive = jx_input_is(invocation, "archive", "true");
    if (!is_archive && upload.copy.files > 1)
        return jx_fail(error, JX_ERROR_INVALID,
                       "with 'archive: false', 'path' must match one file");
    JxNewArtifact artifact = {staging, is_archive ? jx_input(invocation, "name") : last_name};
    if (invocation->version < JX_VERSION_OF(4, 0, 0))
        artifact.if_taken = JX_IF_TAKEN_EXTEND;
    else if (jx_input_is(invocation, "overwrite", "true"))
        artifact.if_taken = JX_IF_TAKEN_REPLACE;
    return jx_artifact_check_name(artifact.name, error) && store(invocation, &artifact, error);
}

static bool run_merge(const JxInvocation *invocation, GError **error)
{
    const char *name = jx_input(invocation, "name"), *pattern = jx_input(invocation, "pattern");
    if (invocation->version < JX_VERSION_OF(4, 3, 0))
        return jx_fail(error, JX_ERROR_NOT_FOUND, "upload-artifact has 'merge' only from v4.3 on");
    json_auto_t *current = jx_artifacts_current(invocation->folders, invocation->github);
    json_auto_t *parts = jx_artifacts_matching(current, pattern, error);
    if (!parts || !jx_artifact_check_name(name, error))
        return false;
    if (!json_array_size(parts))
        return jx_fail(error, JX_ERROR_NOT_FOUND, "no artifact matches the pattern '%s'", pattern);
    g_autoptr(JxStaging) staging = jx_staging_new(invocation->folders->artifacts, error);
    if (!staging)
        return false;
    /* From the newest, whose file wins where two artifacts have the same one. */
    bool separate = jx_input_is(invocation, "separate-directories", "true");
    for (size_t i = json_array_size(parts); i-- > 0;) {
        const json_t *part = json_array_get(parts, i);
        if (!jx_artifact_add_to(part, staging, separate ? jx_json_string(part, "name") : "",
                                skips_hidden_files(invocation), error))
            return false;
    }
    if (!jx_entry_measure(staging->path).files)
        return jx_fail(error, JX_ERROR_NOT_FOUND,
                       "the artifacts have only hidden files; set 'include-hidden-files: true'");
    JxNewArtifact artifact = {staging, name, JX_IF_TAKEN_FAIL,
                              jx_input_is(invocation, "delete-merged", "true") ? parts : NULL};
    return store(invocation, &artifact, error);
}

static const JxInput upload_inputs[] = {
    {"name", "artifact"},
    {"path", .use = JX_INPUT_REQUIRED},
    {"if-no-files-found", "warn", "warn|error|ignore"},
    {"include-hidden-files", "false", JX_SWITCH},
    {"overwrite", "false", JX_SWITCH, .since = JX_VERSION_OF(4, 2, 0)},
    {"archive", "true", JX_SWITCH, .since = JX_VERSION_OF(7, 0, 0)},
    {"retention-days", .use = JX_INPUT_NO_EFFECT},
    {"compression-level", .use = JX_INPUT_NO_EFFECT},
    {NULL},
};

static const JxInput merge_inputs[] = {
    {"name", "merged-artifacts"},
    {"pattern", "*"},
    {"separate-directories", "false", JX_SWITCH},
    {"delete-merged", "false", JX_SWITCH},
    {"include-hidden-files", "false", JX_SWITCH},
    {"retention-days", .use = JX_INPUT_NO_EFFECT},
    {"compression-level", .use = JX_INPUT_NO_EFFECT},
    {NULL},
};

const JxBuiltin jx_builtin_upload = {"actions/upload-artifact", "", upload_inputs, run_upload};
const JxBuiltin jx_builtin_merge = {"actions/upload-artifact", "merge", merge_inputs, run_merge};
