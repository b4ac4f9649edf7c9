/* actions/upload-artifact and actions/download-artifact. An artifact is an entry of the run's
 * store, under its own name. */
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "workflow/builtin/artifact_store.h"
#include "workflow/builtin/file_writer.h"
#include "workflow/builtin/hash_files.h"
#include "workflow/builtin/invocation.h"
#include "workflow/builtin/search.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

/* GitHub keeps these out, for the sake of Windows. */
#define NOT_IN_PATHS "\":<>|*?\r\n"
#define NOT_IN_NAMES NOT_IN_PATHS "\\/"

enum {
    MAX_ALTERNATIVES = 1000
};

static bool check_name(const char *name, GError **error)
{
    return (!strpbrk(name, NOT_IN_NAMES) && !g_str_equal(name, ".") && !g_str_equal(name, "..")) ||
           jx_fail(error, JX_ERROR_INVALID,
                   "'%s' is not a valid artifact name; leave out \" : < > | * ? \\ and /", name);
}

static bool add_to_digest(JxWalkEntry *entry, void *sum, GError **error)
{
    g_checksum_update(sum, (const guchar *)entry->relative, (gssize)strlen(entry->relative) + 1);
    return !S_ISREG(entry->status.st_mode) || jx_digest_file(sum, entry->at, entry->path, error);
}

/* Of the names and the contents in an entry. */
static char *digest_of(const char *entry, GError **error)
{
    g_autofree char *files = g_build_filename(entry, JX_ENTRY_FILES, NULL);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    if (!jx_walk((JxFileAt){AT_FDCWD, files}, files, add_to_digest, sum, error))
        return NULL;
    return g_strdup(g_checksum_get_string(sum));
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
    if (strpbrk(name, NOT_IN_PATHS))
        return jx_fail(error, JX_ERROR_INVALID,
                       "an artifact cannot hold %s; leave \" : < > | * and ? out of file names",
                       name);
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

/* In the order of their uploads, so that in a merge the later one wins. */
static json_t *current_artifacts(const JxInvocation *invocation)
{
    return jx_artifacts_current(invocation->folders->artifacts, invocation->folders->attempt_id,
                                jx_github(invocation, JX_KEPT_KEY));
}

static bool is_taken(const JxInvocation *invocation, const char *name)
{
    json_auto_t *records = current_artifacts(invocation);
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        /* A record that names no execution may be this very job's, from an earlier attempt. */
        if (jx_json_is(record, "name", name) && jx_json_string(record, "execution"))
            return true;
    }
    return false;
}

static bool make_room(const JxInvocation *invocation, const char *name, const char *entry,
                      GError **error)
{
    if (!g_file_test(entry, G_FILE_TEST_EXISTS))
        return true;
    json_auto_t *old = jx_entry_read_record(entry);
    if (!old)
        return jx_entry_remove(entry, error);
    if (!jx_input_is(invocation, "overwrite", "true") && is_taken(invocation, name))
        return jx_fail(error, JX_ERROR_CONFLICT,
                       "this run already has an artifact named '%s'; choose another name, or set "
                       "'overwrite: true'",
                       name);
    if (jx_json_is(old, "execution", jx_github(invocation, JX_EXECUTION_KEY)))
        return jx_entry_remove(entry, error);
    return jx_artifact_set_aside(invocation->folders->artifacts, old, error);
}

static bool publish(const JxInvocation *invocation, JxStaging *staging, const char *name,
                    const JxCopy *copy, GError **error)
{
    g_autofree char *digest = digest_of(staging->path, error);
    if (!digest)
        return false;
    g_autofree char *random = jx_random_hex(12);
    g_autofree char *id = g_strdup_printf("%" G_GUINT64_FORMAT, g_ascii_strtoull(random, NULL, 16));
    g_autofree char *entry = g_build_filename(invocation->folders->artifacts, name, NULL);
    json_auto_t *record = json_pack(
        "{s:o, s:s, s:s, s:s, s:I}", "name", jx_json_text(name), "id", id, "digest", digest,
        "attempt", invocation->folders->attempt_id, "time", (json_int_t)g_get_real_time());
    g_autofree char *measure = jx_artifact_measure(staging->path);
    jx_json_set(record, "size", json_string(measure));
    jx_json_set(record, "execution", json_string(jx_github(invocation, JX_EXECUTION_KEY)));
    if (!jx_entry_write_record(staging, record, error) ||
        !make_room(invocation, name, entry, error) || !jx_staging_publish(staging, entry, error))
        return false;

    g_autofree char *files = g_build_filename(entry, JX_ENTRY_FILES, NULL);
    g_autofree char *url = g_filename_to_uri(files, NULL, NULL);
    g_autofree char *size = jx_format_size(copy->bytes);
    jx_set_output(invocation, "artifact-id", id);
    jx_set_output(invocation, "artifact-url", url);
    jx_set_output(invocation, "artifact-digest", digest);
    jx_worker_log("Stored the artifact '%s' (%" G_GINT64_FORMAT " file%s, %s) in %s", name,
                  copy->files, jx_plural(copy->files), size, files);
    return true;
}

static bool run_upload(const JxInvocation *invocation, GError **error)
{
    const char *name = jx_input(invocation, "name");
    g_autoptr(JxSearch) search =
        check_name(name, error)
            ? jx_search_new(invocation->reader, jx_input(invocation, "path"), error)
            : NULL;
    g_autoptr(JxStaging) staging =
        search ? jx_staging_new(invocation->folders->artifacts, error) : NULL;
    if (!staging)
        return false;
    struct stat own = {0};
    stat(staging->path, &own);
    search->skipped = &own;
    search->follow_links = true;
    search->skip_hidden = !jx_input_is(invocation, "include-hidden-files", "true");
    g_autofree char *top = common_folder(search->roots);
    Upload upload = {invocation->reader, staging->path, top, .copy.mode = JX_COPY_CONTENT};
    bool walked = jx_search_walk(search, invocation->reader, upload_file, &upload, error);
    g_autofree char *last_name = upload.last_name;
    jx_copy_clear(&upload.copy);
    if (!walked)
        return false;
    if (!upload.copy.files)
        return report_no_files(invocation, error);
    if (jx_input_is(invocation, "archive", "true"))
        return publish(invocation, staging, name, &upload.copy, error);
    if (upload.copy.files > 1)
        return jx_fail(error, JX_ERROR_INVALID,
                       "with 'archive: false', 'path' must match one file");
    return check_name(last_name, error) &&
           publish(invocation, staging, last_name, &upload.copy, error);
}

/* fnmatch(), with {a,b}. */
static bool matches(const char *pattern, const char *name, int *tries)
{
    const char *close = strchr(pattern, '}');
    const char *open = close ? memrchr(pattern, '{', close - pattern) : NULL;
    if (!open)
        return fnmatch(pattern, name, 0) == 0;
    for (const char *at = open + 1; at <= close && --*tries > 0;) {
        int length = (int)strcspn(at, ",}");
        g_autofree char *one =
            g_strdup_printf("%.*s%.*s%s", (int)(open - pattern), pattern, length, at, close + 1);
        if (matches(one, name, tries))
            return true;
        at += length + 1;
    }
    return false;
}

static bool is_wanted(const JxInvocation *invocation, const json_t *record)
{
    const char *name = jx_json_string(record, "name"), *id = jx_json_string(record, "id");
    const char *pattern = jx_input(invocation, "pattern");
    if (!check_name(name, NULL))
        return false;
    if (*jx_input(invocation, "name"))
        return g_str_equal(name, jx_input(invocation, "name"));
    g_auto(GStrv) ids = g_strsplit_set(jx_input(invocation, "artifact-ids"), ", \n", -1);
    if (*ids)
        return g_strv_contains((const char *const *)ids, id);
    bool negated = *pattern == '!';
    return !*pattern || matches(pattern + negated, name, &(int){MAX_ALTERNATIVES}) != negated;
}

static bool verify(const JxInvocation *invocation, const json_t *record, GError **error)
{
    if (jx_input_is(invocation, "digest-mismatch", "ignore"))
        return true;
    const char *name = jx_json_string(record, "name");
    g_autofree char *digest = digest_of(jx_json_string(record, "path"), error);
    if (!digest || jx_json_is(record, "digest", digest))
        return digest != NULL;
    if (jx_input_is(invocation, "digest-mismatch", "error"))
        return jx_fail(error, JX_ERROR_FAILED, "the artifact '%s' has changed since its upload",
                       name);
    jx_worker_log("Warning: the artifact '%s' has changed since its upload", name);
    return true;
}

static bool download(const JxInvocation *invocation, const json_t *record, const char *target,
                     GError **error)
{
    g_autofree char *files = g_build_filename(jx_json_string(record, "path"), JX_ENTRY_FILES, NULL);
    g_autoptr(JxFileWriter) writer = jx_file_writer_new(invocation->reader, JX_COPY_CONTENT);
    if (!verify(invocation, record, error) ||
        !jx_file_writer_add(writer, files, target, NULL, error) ||
        !jx_file_writer_commit(writer, error))
        return false;
    jx_worker_log("Downloaded the artifact '%s' to %s", jx_json_string(record, "name"), target);
    return true;
}

static bool check_download_inputs(const JxInvocation *invocation, GError **error)
{
    if (*jx_input(invocation, "name") && *jx_input(invocation, "artifact-ids"))
        return jx_fail(error, JX_ERROR_INVALID, "give 'name' or 'artifact-ids', not both");
    static const char *const input_keys[][2] = {{"run-id", "run_id"}, {"repository", "repository"}};
    for (size_t i = 0; i < G_N_ELEMENTS(input_keys); i++) {
        if (*jx_input(invocation, input_keys[i][0]) &&
            !jx_input_is(invocation, input_keys[i][0], jx_github(invocation, input_keys[i][1])))
            return jx_fail(
                error, JX_ERROR_INVALID,
                "the input '%s' asks for another run's artifacts; only this run's are here",
                input_keys[i][0]);
    }
    return true;
}

static bool fail_missing(const JxInvocation *invocation, const json_t *records, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    size_t index;
    const json_t *record;
    json_array_foreach(records, index, record)
        jx_append_item(names, ", ", jx_json_string(record, "name"));
    return jx_fail(error, JX_ERROR_NOT_FOUND, "there is no artifact '%s%s'; this run has %s",
                   jx_input(invocation, "name"), jx_input(invocation, "artifact-ids"),
                   names->len ? names->str : "none");
}

static bool run_download(const JxInvocation *invocation, GError **error)
{
    if (!check_download_inputs(invocation, error))
        return false;
    json_auto_t *records = current_artifacts(invocation);
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(records); i++) {
        if (is_wanted(invocation, json_array_get(records, i)))
            g_ptr_array_add(wanted, json_array_get(records, i));
    }
    if (!wanted->len && (*jx_input(invocation, "name") || *jx_input(invocation, "artifact-ids")))
        return fail_missing(invocation, records, error);
    if (!wanted->len)
        jx_worker_log("There is no artifact to download");

    g_autofree char *path =
        jx_file_reader_absolute(invocation->reader, jx_input(invocation, "path"));
    g_autofree char *real = jx_file_reader_resolve(invocation->reader, path, error);
    bool merged = wanted->len == 1 || jx_input_is(invocation, "merge-multiple", "true");
    for (guint i = 0; real && i < wanted->len; i++) {
        const json_t *record = wanted->pdata[i];
        g_autofree char *target =
            g_build_filename(real, merged ? "" : jx_json_string(record, "name"), NULL);
        if (!download(invocation, record, target, error))
            return false;
    }
    jx_set_output(invocation, "download-path", path);
    return real != NULL;
}

static const JxInput upload_inputs[] = {
    {"name", "artifact"},
    {"path", .use = JX_INPUT_REQUIRED},
    {"if-no-files-found", "warn", "warn|error|ignore"},
    {"overwrite", "false", JX_SWITCH},
    {"include-hidden-files", "false", JX_SWITCH},
    {"archive", "true", JX_SWITCH},
    {"retention-days", .use = JX_INPUT_NO_EFFECT},
    {"compression-level", .use = JX_INPUT_NO_EFFECT},
    {NULL},
};

static const JxInput download_inputs[] = {
    {"name"},
    {"artifact-ids"},
    {"pattern"},
    {"path"},
    {"merge-multiple", "false", JX_SWITCH},
    {"digest-mismatch", "error", "error|warn|info|ignore"},
    {"repository"},
    {"run-id"},
    {"github-token", .use = JX_INPUT_NO_EFFECT},
    {"skip-decompress", "false", JX_SWITCH, JX_INPUT_REFUSED},
    {NULL},
};

const JxBuiltin jx_builtin_upload = {"actions/upload-artifact", "", upload_inputs, run_upload};
const JxBuiltin jx_builtin_download = {"actions/download-artifact", "", download_inputs,
                                       run_download};
