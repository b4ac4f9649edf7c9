#include "target/docker/files.h"

#include "base/files.h"
#include "base/worker.h"
#include "docker/api.h"
#include "docker/archive.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    char *id;
    const JxPathMap *shared;
    GMutex mutex;        /* held while the two maps are filled */
    JxPathMap *volumes;  /* NULL until the container has been inspected */
    JxPathMap *unusable; /* the mounts that the engine's archive calls do not see */
} Container;

/* An engine's client belongs to one loop, so each operation has a client and a loop of its own. */
typedef struct {
    JxPrivateLoop *loop;
    JxEngine *engine;
    int download; /* where the body goes */

    bool is_done;
    json_t *json;
    gint64 path_time;
    GError *error;
} Client;

static bool client_open(Client *client, GError **error)
{
    client->loop = jx_private_loop_new();
    client->engine = jx_engine_new(error);
    return client->engine != NULL;
}

static void client_clear(Client *client)
{
    jx_engine_free(client->engine);
    g_clear_pointer(&client->loop, jx_private_loop_free);
    json_decref(client->json);
    g_clear_error(&client->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Client, client_clear)

static void on_bytes(const char *bytes, size_t length, void *data)
{
    Client *client = data;
    if (!client->error && !jx_write_all(client->download, bytes, length, "a pipe", &client->error))
        client->is_done = true;
}

static void on_reply(const JxReply *reply, void *data)
{
    Client *client = data;
    client->is_done = true;
    json_decref(client->json);
    client->json = json_incref(reply->json);
    client->path_time = jx_api_path_time(reply);
    if (reply->error && !client->error)
        client->error = g_error_copy(reply->error);
}

/* Waits for the call that has just been started. With `found`, a missing path is no error. */
static bool await_reply(Client *client, bool *found, GError **error)
{
    client->is_done = false;
    if (!jx_worker_wait(&client->is_done, error))
        return false;
    if (found)
        *found = !client->error;
    if (found && g_error_matches(client->error, JX_ERROR, JX_ERROR_NOT_FOUND))
        g_clear_error(&client->error);
    if (!client->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&client->error));
    return false;
}

/* The engine may be on another machine, which has another folder at the same path. The same
 * modification time, to the microsecond, shows that it is this one. */
static char *same_place_here(const Container *container, Client *client, const char *source,
                             const char *target)
{
    g_autofree char *real = source && *source == '/' ? realpath(source, NULL) : NULL;
    struct stat status;
    if (!real || stat(real, &status) != 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return NULL;
    jx_api_stat_path(NULL, client->engine, container->id, target, on_reply, client);
    gint64 here = status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000;
    bool is_same = await_reply(client, NULL, NULL) && llabs(client->path_time - here) <= 1;
    return is_same ? g_steal_pointer(&real) : NULL;
}

/* The user's options may put a volume in the place of one of our folders. Only the last names are
 * compared, since the engine has other paths for our folders when we run in a container. */
static bool is_our_folder(const Container *container, const char *source, const char *target)
{
    const JxMapping *shared = jx_path_map_find(container->shared, target);
    return source && shared && g_str_equal(shared->inside, target) &&
           g_str_has_suffix(source, strrchr(shared->outside, '/'));
}

static void add_tmpfs(JxPathMap *tmpfs, const char *target)
{
    g_autofree char *clean = g_canonicalize_filename(target, "/");
    jx_path_map_add(tmpfs, clean, NULL);
}

/* The engine's own list has the image's VOLUME lines and --volumes-from too. */
static bool inspect(Container *container, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&container->mutex);
    if (container->volumes)
        return true;
    g_auto(Client) client = {0};
    if (!client_open(&client, error))
        return false;
    jx_api_inspect_container(NULL, client.engine, container->id, on_reply, &client);
    if (!await_reply(&client, NULL, error))
        return false;
    json_auto_t *settings = json_incref(client.json);

    g_autoptr(JxPathMap) volumes = jx_path_map_new();
    g_autoptr(JxPathMap) tmpfs = jx_path_map_new();
    const char *place;
    json_t *mount;
    json_object_foreach(jx_json_at(settings, "HostConfig.Tmpfs"), place, mount)
        add_tmpfs(tmpfs, place);
    size_t index;
    json_array_foreach(jx_json_at(settings, "Mounts"), index, mount) {
        const char *source = jx_json_string(mount, "Source");
        place = jx_json_string(mount, "Destination");
        g_autofree char *target = g_canonicalize_filename(place ? place : "/", "/");
        if (jx_json_is(mount, "Type", "tmpfs")) {
            add_tmpfs(tmpfs, target);
        } else if (place && !is_our_folder(container, source, target)) {
            g_autofree char *here = same_place_here(container, &client, source, target);
            jx_path_map_add(volumes, target, here);
        }
    }
    if (!jx_worker_check(error))
        return false;
    jx_path_map_add_all(volumes, tmpfs);
    add_tmpfs(tmpfs, "/dev");
    container->volumes = g_steal_pointer(&volumes);
    container->unusable = jx_engine_is_podman(client.engine) ? NULL : g_steal_pointer(&tmpfs);
    return true;
}

static bool list_volumes(void *data, JxPathMap *volumes, GError **error)
{
    Container *container = data;
    if (!inspect(container, error))
        return false;
    jx_path_map_add_all(volumes, container->volumes);
    return true;
}

/* Docker would use the empty folder that a tmpfs covers, and report success. */
static bool check_usable(Container *container, const char *path, GError **error)
{
    if (!inspect(container, error))
        return false;
    const JxMapping *tmpfs = jx_path_map_find(container->unusable, path);
    const JxMapping *volume = jx_path_map_find(container->volumes, path);
    return !tmpfs || (volume && strlen(volume->inside) > strlen(tmpfs->inside)) ||
           jx_fail(error, JX_ERROR_DENIED,
                   "%s is a tmpfs, which Docker cannot copy from or to; use another folder",
                   tmpfs->inside);
}

static bool has(void *data, const char *path, bool *found, GError **error)
{
    const Container *container = data;
    g_auto(Client) client = {0};
    if (!client_open(&client, error))
        return false;
    jx_api_stat_path(NULL, client.engine, container->id, path, on_reply, &client);
    return await_reply(&client, found, error);
}

static bool get(void *data, const char *path, int fd, GError **error)
{
    Container *container = data;
    g_auto(Client) client = {.download = fd};
    if (!check_usable(container, path, error) || !client_open(&client, error))
        return false;
    jx_api_get_archive(NULL, client.engine, container->id, path,
                       &(JxCallEvents){.bytes = on_bytes, .done = on_reply}, &client);
    return await_reply(&client, &(bool){false}, error);
}

static bool put(void *data, const char *folder, int fd, GError **error)
{
    Container *container = data;
    g_auto(Client) client = {0};
    if (!check_usable(container, folder, error) || !client_open(&client, error))
        return false;
    jx_api_put_archive(NULL, client.engine, container->id, folder, fd, on_reply, &client);
    if (await_reply(&client, NULL, error))
        return true;
    /* Engines refuse a read-only place with status 400 or 403, by their version. */
    if (error && (*error)->code == JX_ERROR_INVALID)
        (*error)->code = JX_ERROR_DENIED;
    return false;
}

static void container_free(void *data)
{
    Container *container = data;
    g_mutex_clear(&container->mutex);
    jx_path_map_free(container->volumes);
    jx_path_map_free(container->unusable);
    g_free(container->id);
    g_free(container);
}

JxFiles *jx_docker_files_new(const char *container, const JxPathMap *shared, uid_t uid, gid_t gid)
{
    JxPathMap *copy = jx_path_map_new();
    jx_path_map_add_all(copy, shared);
    Container *data = g_new(Container, 1);
    *data = (Container){.id = g_strdup(container), .shared = copy};
    g_mutex_init(&data->mutex);
    return jx_files_new(&(JxFiles){
        .shared = copy,
        .system = "container",
        .uid = uid,
        .gid = gid,
        .operations = {list_volumes, has, get, put, container_free},
        .data = data,
    });
}
