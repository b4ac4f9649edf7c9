#include "workflow/builtin/download_artifact.h"

#include "base/text.h"
#include "base/worker.h"
#include "workflow/builtin/artifact_store.h"
#include "workflow/builtin/file_writer.h"

/* As on GitHub, only a token makes the action look at another run. */
static bool check_inputs(const JxInvocation *invocation, GError **error)
{
    if (*jx_input(invocation, "name") && *jx_input(invocation, "artifact-ids"))
        return jx_fail(error, JX_ERROR_INVALID, "give 'name' or 'artifact-ids', not both");
    static const char *const places[][2] = {{"run-id", "run_id"}, {"repository", "repository"}};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        const char *input = places[i][0];
        if (!*jx_input(invocation, input) ||
            jx_input_is(invocation, input, jx_github(invocation, places[i][1])))
            continue;
        /* A token that is empty here, such as github.token, would have a value on GitHub. */
        g_autofree char *token = jx_input_as_given(invocation, "github-token");
        if (token)
            return jx_fail(
                error, JX_ERROR_INVALID,
                "the input '%s' asks for another run's artifacts; only this run's are here", input);
        jx_worker_log("Warning: the input '%s' has no effect without 'github-token'", input);
    }
    return true;
}

/* Those of `records` whose `member` is one of `values`. It is an error if there are none. */
static json_t *choose_by(const json_t *records, const char *member, char **values, GError **error)
{
    json_auto_t *chosen = json_array();
    g_autoptr(GString) missing = g_string_new(NULL);
    for (; *values; values++) {
        json_t *record = **values ? jx_artifacts_find(records, member, *values) : NULL;
        if (record)
            json_array_append(chosen, record);
        else if (**values)
            jx_append_item(missing, ", ", *values);
    }
    if (json_array_size(chosen)) {
        if (missing->len)
            jx_worker_log("Warning: there is no artifact '%s'", missing->str);
        return json_incref(chosen);
    }
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(records); i++)
        jx_append_item(names, ", ", jx_json_string(json_array_get(records, i), "name"));
    jx_fail(error, JX_ERROR_NOT_FOUND, "there is no artifact '%s'; this run has %s", missing->str,
            names->len ? names->str : "none");
    return NULL;
}

static json_t *choose(const JxInvocation *invocation, GError **error)
{
    json_auto_t *records = jx_artifacts_current(invocation->folders, invocation->github);
    const char *name = jx_input(invocation, "name"), *pattern = jx_input(invocation, "pattern");
    if (*name)
        return choose_by(records, "name", (char *[]){(char *)name, NULL}, error);
    g_auto(GStrv) ids = g_strsplit_set(jx_input(invocation, "artifact-ids"), ", \n", -1);
    if (*ids)
        return choose_by(records, "id", ids, error);
    return *pattern ? jx_artifacts_matching(records, pattern, error) : json_incref(records);
}

static bool verify(const JxInvocation *invocation, const json_t *record, GError **error)
{
    if (!jx_json_string(record, "digest") || jx_input_is(invocation, "digest-mismatch", "ignore"))
        return true;
    const char *name = jx_json_string(record, "name");
    g_autofree char *digest = jx_artifact_digest(jx_json_string(record, "path"), error);
    if (!digest || jx_json_is(record, "digest", digest))
        return digest != NULL;
    if (invocation->version >= JX_VERSION_OF(8, 0, 0) &&
        jx_input_is(invocation, "digest-mismatch", "error"))
        return jx_fail(error, JX_ERROR_FAILED, "the artifact '%s' has changed since its upload",
                       name);
    jx_worker_log("Warning: the artifact '%s' has changed since its upload", name);
    return true;
}

static bool download(const JxInvocation *invocation, const json_t *record, const char *target,
                     GError **error)
{
    g_autofree char *files = jx_entry_files(jx_json_string(record, "path"));
    g_autoptr(JxFileWriter) writer = jx_file_writer_new(invocation->reader, JX_COPY_CONTENT);
    if (!verify(invocation, record, error) ||
        !jx_file_writer_add(writer, files, target, NULL, error) ||
        !jx_file_writer_commit(writer, error))
        return false;
    jx_worker_log("Downloaded the artifact '%s' to %s", jx_json_string(record, "name"), target);
    return true;
}

static bool run_download(const JxInvocation *invocation, GError **error)
{
    json_auto_t *records = check_inputs(invocation, error) ? choose(invocation, error) : NULL;
    if (!records)
        return false;
    size_t count = json_array_size(records);
    if (!count)
        jx_worker_log("There is no artifact to download");

    const char *given = jx_input(invocation, "path"), *name = jx_input(invocation, "name");
    if (!*given && invocation->version < JX_VERSION_OF(2, 0, 0))
        given = name;
    g_autofree char *path = jx_file_reader_absolute(invocation->reader, given);
    g_autofree char *real = jx_file_reader_resolve(invocation->reader, path, error);
    bool share_path = *name || jx_input_is(invocation, "merge-multiple", "true") ||
                      (count == 1 && invocation->version >= JX_VERSION_OF(5, 0, 0));
    for (size_t i = 0; real && i < count; i++) {
        const json_t *record = json_array_get(records, i);
        g_autofree char *target =
            g_build_filename(real, share_path ? "" : jx_json_string(record, "name"), NULL);
        if (!download(invocation, record, target, error))
            return false;
    }
    jx_set_output(invocation, "download-path", path);
    return real != NULL;
}

static const JxInput inputs[] = {
    {"name"},
    {"path"},
    {"github-token", .use = JX_INPUT_NO_EFFECT, .since = JX_VERSION_OF(4, 0, 0)},
    {"repository", .since = JX_VERSION_OF(4, 0, 0)},
    {"run-id", .since = JX_VERSION_OF(4, 0, 0)},
    {"pattern", .since = JX_VERSION_OF(4, 1, 0)},
    {"merge-multiple", "false", JX_SWITCH, .since = JX_VERSION_OF(4, 1, 0)},
    {"artifact-ids", .since = JX_VERSION_OF(4, 3, 0)},
    {"digest-mismatch", "error", "error|warn|info|ignore", .since = JX_VERSION_OF(8, 0, 0)},
    {"skip-decompress", "false", JX_SWITCH, JX_INPUT_REFUSED, JX_VERSION_OF(8, 0, 0)},
    {NULL},
};

const JxBuiltin jx_builtin_download = {"actions/download-artifact", "", inputs, run_download};
