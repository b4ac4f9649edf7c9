/* A socket serves one job after another, so a job that never uses it costs no system call. */
#include "proxy/job_socket.h"

#include "base/request.h"
#include "base/scratch.h"
#include "proxy/proxy.h"
#include "proxy/relay.h"
#include "sandbox/sandbox.h"
#include "spec/resources.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_PARENT = 80, /* leaves room for a folder and a number in a socket's address */
};

typedef struct {
    JxTargets *targets;
    bool has_looked;
    JxEngine *engine; /* NULL if none can be used on this machine */
    char *folder;
    JxRecord *record; /* of the folder */
    GPtrArray *all, *idle;
} Sockets;

typedef struct {
    Sockets *sockets;
    char *path;
    JxProxy *proxy;
    JxSandbox *sandbox;
    JxCallback closed;
    void *data;
} Socket;

static void on_notice(const char *title, const char *text, void *data)
{
    jx_sandbox_notice(((Socket *)data)->sandbox, text);
}

static bool make_folder(Sockets *sockets, GError **error)
{
    g_autofree char *parent = jx_user_folder(error);
    if (!parent)
        return false;
    g_autofree char *folder = g_build_filename(strlen(parent) <= LONGEST_PARENT ? parent : "/tmp",
                                               "sockets-XXXXXX", NULL);
    if (!g_mkdtemp(folder))
        return jx_fail_errno(error, "cannot make the folder %s", folder);
    sockets->folder = g_steal_pointer(&folder);
    sockets->record = jx_record_new(sockets->targets->records);
    jx_record_folder(sockets->record, 0, sockets->folder);
    return true;
}

static void socket_free(void *data)
{
    g_autofree Socket *socket = data;
    g_clear_pointer(&socket->proxy, jx_proxy_free);
    unlink(socket->path);
    g_free(socket->path);
}

static Socket *socket_new(Sockets *sockets, GError **error)
{
    if (!sockets->folder && !make_folder(sockets, error))
        return NULL;
    Socket *socket = g_new(Socket, 1);
    *socket = (Socket){sockets, g_strdup_printf("%s/%u", sockets->folder, sockets->all->len)};
    g_ptr_array_add(sockets->all, socket);
    /* The folder keeps other users out. In a container that mounts the socket, those may use it who
     * could use the engine's. */
    struct stat engine = {0};
    stat(jx_engine_socket(sockets->engine), &engine);
    bool takes_group = geteuid() == 0 || group_member(engine.st_gid);
    int listener = jx_relay_listen(socket->path, (engine.st_mode & 0666) | 0600,
                                   takes_group ? engine.st_gid : (gid_t)-1, error);
    JxProxySettings settings = {sockets->targets, socket->path, .notice = on_notice,
                                .data = socket};
    socket->proxy = listener < 0 ? NULL : jx_proxy_new(&settings, listener, error);
    return socket->proxy ? socket : NULL;
}

static bool has_engine(Sockets *sockets)
{
    if (!sockets->has_looked) {
        sockets->has_looked = true;
        g_autoptr(JxEngine) engine = jx_engine_new(NULL);
        if (engine && jx_engine_socket(engine) && access(jx_engine_socket(engine), W_OK) == 0)
            sockets->engine = g_steal_pointer(&engine);
    }
    return sockets->engine != NULL;
}

static void *open_socket(void *data, JxSandbox *sandbox, json_t *variables)
{
    Sockets *sockets = data;
    const JxSpec *spec = sandbox->request.spec;
    if (!has_engine(sockets) || (spec && jx_request_variable(spec->request, "DOCKER_HOST")))
        return NULL;
    g_autoptr(GError) error = NULL;
    Socket *socket = sockets->idle->len
                         ? g_ptr_array_steal_index(sockets->idle, sockets->idle->len - 1)
                         : socket_new(sockets, &error);
    if (!socket) {
        g_prefix_error(&error, "the containers of other clients will not end with this job: ");
        jx_sandbox_notice(sandbox, error->message);
        return NULL;
    }
    socket->sandbox = sandbox;
    unsigned all = spec ? spec->accel_all : sandbox->request.accel_all;
    if (!all && !jx_default_accel_all(&all, &error))
        jx_sandbox_notice(sandbox, error->message);
    jx_proxy_begin_job(socket->proxy, sandbox->request.record, all);
    json_object_set_new(variables, "DOCKER_HOST", json_sprintf("unix://%s", socket->path));
    json_object_set_new(
        variables, JX_ENGINE_VARIABLE,
        json_sprintf("unix://%s=%s", socket->path, jx_engine_host(sockets->engine)));
    return socket;
}

static void on_job_ended(void *data)
{
    Socket *socket = data;
    g_ptr_array_add(socket->sockets->idle, socket);
    socket->closed(socket->data);
}

static void close_socket(void *self, JxCallback closed, void *data)
{
    Socket *socket = self;
    socket->closed = closed;
    socket->data = data;
    jx_proxy_end_job(socket->proxy, on_job_ended, socket);
}

static void free_sockets(void *data)
{
    g_autofree Sockets *sockets = data;
    g_ptr_array_unref(sockets->all);
    g_ptr_array_unref(sockets->idle);
    if (sockets->folder && rmdir(sockets->folder) == 0)
        jx_record_drop(sockets->record, jx_record_find(sockets->record, 0, JX_RESOURCE_FOLDER));
    jx_record_close(sockets->record);
    jx_engine_free(sockets->engine);
    g_free(sockets->folder);
}

JxJobSockets jx_job_sockets(JxTargets *targets)
{
    Sockets sockets = {targets, .all = g_ptr_array_new_with_free_func(socket_free),
                       .idle = g_ptr_array_new()};
    return (JxJobSockets){open_socket, close_socket, free_sockets,
                          g_memdup2(&sockets, sizeof sockets)};
}
