#include "target/docker/workspace_mount.h"

#include "base/files.h"
#include "base/text.h"
#include "docker/api.h"
#include "sandbox/targets.h"
#include "spec/image_config.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct JxWorkspaceProof {
    JxSandbox *sandbox;
    char *path;        /* of the file that the container must see */
    JxResource *token; /* if we have made that file */
    JxCall *call;
    JxDone done;
    void *data;
};

GError *jx_workspace_error(const JxSpec *spec)
{
    return g_error_new(
        JX_ERROR, JX_ERROR_INVALID,
        "the engine does not see the files of %s, so the job would get an empty "
        "workspace or another folder's files; share that path with the engine's "
        "machine, or give it as --workspace and without --detach, so that it travels",
        spec->workspace_source);
}

bool jx_refusal_is_for_workspace(const JxSpec *spec, const GError *refusal)
{
    if (!spec->workspace_source || !g_file_test(spec->workspace_source, G_FILE_TEST_EXISTS))
        return false;
    /* Podman names the first bind that it misses. */
    g_autofree char *podman = g_strconcat("statfs ", spec->workspace_source, NULL);
    return strstr(refusal->message, podman) ||
           (strstr(refusal->message, "does not exist") &&
            g_str_has_suffix(refusal->message, spec->workspace_source));
}

bool jx_is_workspace_error(const JxSpec *spec, const GError *error)
{
    g_autoptr(GError) own = spec->workspace_source ? jx_workspace_error(spec) : NULL;
    return own && g_str_equal(own->message, error->message);
}

bool jx_is_this_machine(const JxFolderIdentity *seen)
{
    g_autofree char *boot = NULL;
    return g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL) &&
           strncmp(boot, seen->boot, sizeof seen->boot) == 0;
}

bool jx_workspace_is_same(const JxSpec *spec, const JxFolderIdentity *seen)
{
    struct stat status;
    return stat(spec->workspace_source, &status) == 0 && status.st_dev == seen->device &&
           status.st_ino == seen->inode && jx_is_this_machine(seen);
}

void jx_workspace_proof_free(JxWorkspaceProof *proof)
{
    if (!proof)
        return;
    jx_call_clear(&proof->call);
    if (proof->token)
        unlink(proof->path);
    jx_record_drop(proof->sandbox->request.record, proof->token);
    g_free(proof->path);
    g_free(proof);
}

/* The header is base64 of a JSON object, whose "mtime" is in ISO 8601. */
static bool has_same_time(const char *path, const JxReply *reply)
{
    const char *header = g_hash_table_lookup(reply->headers, "x-docker-container-path-stat");
    g_autofree char *standard =
        g_strdelimit(g_strdelimit(g_strdup(header ? header : ""), "-", '+'), "_", '/');
    gsize length = 0;
    g_autofree char *text = (char *)g_base64_decode(standard, &length);
    json_auto_t *seen = json_loadb(text, length, 0, NULL);
    const char *mtime = jx_json_string(seen, "mtime");
    g_autoptr(GDateTime) time = mtime ? g_date_time_new_from_iso8601(mtime, NULL) : NULL;
    struct stat status;
    return !time || stat(path, &status) != 0 || status.st_mtime == g_date_time_to_unix(time);
}

static void on_seen(const JxReply *reply, void *data)
{
    JxWorkspaceProof *proof = data;
    bool is_other = reply->status == 404
                        ? access(proof->path, F_OK) == 0
                        : !reply->error && !proof->token && !has_same_time(proof->path, reply);
    g_autoptr(GError) error = is_other ? jx_workspace_error(proof->sandbox->request.spec) : NULL;
    proof->done(reply->status ? error : reply->error, proof->data);
}

/* The file that changed last is the likeliest to differ in another copy of the folder. */
static char *newest_file(const char *folder)
{
    char *newest = g_strdup(".");
    time_t newest_time = 0;
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mtime > newest_time) {
            newest_time = status.st_mtime;
            g_free(newest);
            newest = g_strdup(name);
        }
    }
    return newest;
}

JxWorkspaceProof *jx_workspace_prove(JxEngine *engine, JxSandbox *sandbox, JxDone done, void *data)
{
    const JxSpec *spec = sandbox->request.spec;
    g_autofree char *random = jx_random_hex(16);
    g_autofree char *name = g_strconcat(".jobexec-", random, NULL);
    JxWorkspaceProof *proof = g_new(JxWorkspaceProof, 1);
    *proof = (JxWorkspaceProof){sandbox, g_build_filename(spec->workspace_source, name, NULL),
                                .done = done, .data = data};
    proof->token = jx_record_folder(sandbox->request.record, sandbox->number, proof->path);
    JX_AUTO_FD int fd = open(proof->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0) {
        jx_record_drop(sandbox->request.record, g_steal_pointer(&proof->token));
        g_free(name);
        g_free(proof->path);
        name = newest_file(spec->workspace_source);
        proof->path = g_build_filename(spec->workspace_source, name, NULL);
    }
    g_autofree char *inside = g_build_filename(spec->workspace_target, name, NULL);
    jx_api_stat_path(&proof->call, engine, sandbox->id, inside, on_seen, proof);
    return proof;
}

uint32_t jx_job_uid(const json_t *image, const json_t *request)
{
    const char *user = jx_image_user(image, request);
    size_t length = strcspn(user, ":");
    if (length == strlen("root") && g_str_has_prefix(user, "root"))
        return 0;
    return strspn(user, "0123456789") == length ? strtoul(user, NULL, 10) : JX_UNKNOWN_UID;
}

void jx_workspace_trust(const JxSpec *spec, const json_t *image, json_t *request)
{
    struct stat status;
    if (!spec->workspace_source || stat(spec->workspace_source, &status) != 0 ||
        status.st_uid == jx_job_uid(image, request))
        return;
    jx_trust_folder(image, request, spec->workspace_target);
}
