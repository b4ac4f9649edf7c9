#include "workflow/builtin/container_copy.h"

#include "base/files.h"
#include "base/loop.h"
#include "base/program.h"
#include "docker/engine.h"
#include "workflow/builtin/store.h"

#include <fcntl.h>
#include <string.h>

typedef struct {
    JxEngine *engine;
    JxStaging *scratch;
    char *archive;
    int download; /* the archive, while it arrives; else -1 */
    bool replied;
    json_t *reply;
    GError *error;
} Transfer;

static bool begin(Transfer *transfer)
{
    *transfer = (Transfer){.download = -1};
    transfer->engine = jx_engine_new(&transfer->error);
    transfer->scratch = transfer->engine ? jx_staging_new(NULL, &transfer->error) : NULL;
    if (transfer->scratch)
        transfer->archive = g_build_filename(transfer->scratch->path, "files.tar", NULL);
    return transfer->archive != NULL;
}

static bool end(Transfer *transfer, const char *path, const char *direction, GError **error)
{
    jx_close(&transfer->download);
    json_decref(transfer->reply);
    g_free(transfer->archive);
    jx_staging_free(transfer->scratch);
    jx_engine_free(transfer->engine);
    if (transfer->error)
        g_propagate_prefixed_error(error, transfer->error,
                                   "cannot copy %s %s the container: ", path, direction);
    return !transfer->error;
}

static void on_bytes(const char *bytes, size_t length, void *data)
{
    Transfer *transfer = data;
    if (!transfer->error)
        jx_write_all(transfer->download, bytes, length, transfer->archive, &transfer->error);
}

static void on_reply(const JxReply *reply, void *data)
{
    Transfer *transfer = data;
    transfer->replied = true;
    json_decref(transfer->reply);
    transfer->reply = json_incref(reply->json);
    if (reply->error && !transfer->error)
        transfer->error = g_error_copy(reply->error);
}

static bool call(Transfer *transfer, const JxRequest *request)
{
    JxCallEvents events = {.bytes = transfer->download >= 0 ? on_bytes : NULL, .done = on_reply};
    transfer->replied = false;
    jx_engine_stream(NULL, transfer->engine, request, &events, transfer);
    jx_loop_run_until(&transfer->replied);
    return !transfer->error;
}

static bool run_tar(Transfer *transfer, const char *const *argv)
{
    const JxProgramCall tar = {argv, (const char *[]){"TAR_OPTIONS=", NULL}};
    g_autoptr(GString) output = jx_program_output(&tar, &transfer->error);
    return output != NULL;
}

static void download(Transfer *transfer, const char *container, const char *path,
                     const char *folder)
{
    g_autofree char *url = jx_url_path("/containers/%s/archive?path=%s", container, path);
    transfer->download = open(transfer->archive, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (transfer->download < 0)
        jx_fail_errno(&transfer->error, "cannot write %s", transfer->archive);
    else if (call(transfer, &(JxRequest){.path = url}))
        run_tar(transfer, (const char *[]){"tar", "-xof", transfer->archive, "-C", folder, NULL});
    else if (g_error_matches(transfer->error, JX_ERROR, JX_ERROR_NOT_FOUND))
        g_clear_error(&transfer->error);
}

bool jx_container_copy_out(const char *container, const char *path, const char *folder,
                           GError **error)
{
    Transfer transfer;
    if (begin(&transfer))
        download(&transfer, container, path, folder);
    return end(&transfer, path, "out of", error);
}

static void upload(Transfer *transfer, const char *container, const char *root, const char *path)
{
    g_autofree char *settings = jx_url_path("/containers/%s/json", container);
    if (!call(transfer, &(JxRequest){.path = settings}))
        return;
    const char *user = jx_json_string(transfer->reply, "Config.User");
    user = user ? user : "";
    /* The engine can look up a user's name, but not a number that /etc/passwd lacks. */
    bool named = user[strspn(user, G_CSET_DIGITS ":")];
    g_auto(GStrv) ids = g_strsplit(*user && !named ? user : "0", ":", 2);
    g_autofree char *owner = g_strconcat("--owner=:", ids[0], NULL);
    g_autofree char *group = g_strconcat("--group=:", ids[1] ? ids[1] : "0", NULL);
    g_autofree char *member = g_strconcat(".", path, NULL);
    if (!run_tar(transfer, (const char *[]){"tar", "-cf", transfer->archive, "--numeric-owner",
                                            owner, group, "-C", root, member, NULL}))
        return;
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(transfer->archive, FALSE, &transfer->error);
    if (!mapped)
        return;
    g_autoptr(GBytes) body = g_mapped_file_get_bytes(mapped);
    g_autofree char *url = jx_url_path("/containers/%s/archive?path=/&copyUIDGID=%s", container,
                                       named ? "true" : "false");
    call(transfer, &(JxRequest){"PUT", url, .body = body, .content_type = "application/x-tar"});
}

bool jx_container_copy_in(const char *container, const char *root, const char *path, GError **error)
{
    Transfer transfer;
    if (begin(&transfer))
        upload(&transfer, container, root, path);
    return end(&transfer, path, "into", error);
}
