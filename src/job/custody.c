#include "job/custody.h"

#include "base/files.h"
#include "job/retire.h"
#include "job/supervised.h"
#include "job/sweep.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    SUPERVISOR_SLACK_MS = 60000 /* beyond the grace period, for it to give a workspace back */
};

typedef struct {
    JxSpec *spec;
    JxOwnership ownership;
    JxSupervised *container;
    JxSource *timer;
    char *failure;
    JxGivenBack done;
    void *data;
} Errand;

static void conclude(void *data)
{
    Errand *errand = data;
    g_autofree char *sentence =
        errand->failure
            ? g_strdup_printf("some files that the job made in %s are still not yours: %s",
                              errand->spec->workspace_source, errand->failure)
            : NULL;
    errand->done(sentence, errand->data);
    jx_spec_free(errand->spec);
    g_free(errand->failure);
    g_free(errand);
}

static void on_closed(const JxSupervisedEnd *end, void *data)
{
    Errand *errand = data;
    if (end->files_left && !errand->failure)
        errand->failure = g_strdup("their owner cannot be changed on this file system");
    conclude(errand);
}

static void on_ready(JxSession *session, const GError *error, void *data)
{
    Errand *errand = data;
    errand->failure = error ? g_strdup(error->message) : NULL;
    jx_supervised_close(errand->container, false, on_closed, errand);
}

static void on_prepared(JxPrepared *prepared, const GError *error, void *data)
{
    Errand *errand = data;
    if (error) {
        errand->failure = g_strdup(error->message);
        jx_after(&errand->timer, 0, conclude, errand);
        return;
    }
    prepared->ownership = errand->ownership;
    prepared->gives_back = true;
    errand->container = jx_supervised_start(prepared, JX_FOR_GIVING_BACK,
                                            &(JxSupervisedEvents){.ready = on_ready}, errand);
}

static JxSpec *errand_spec(const char *image, const char *source)
{
    JxSpec *spec = jx_spec_new();
    spec->image = g_strdup(image);
    spec->pull = JX_PULL_NEVER;
    spec->remove = true;
    spec->workspace_source = g_strdup(source);
    spec->workspace_target = g_strdup("/workspace");
    json_decref(spec->request);
    spec->request = json_pack("{ss ss ss s{s[s]} s{ss ss s[s] s[{ss so ss}]}}", "Image",
                              spec->image, "User", "0:0", "WorkingDir", "/", "Healthcheck", "Test",
                              "NONE", "HostConfig", "NetworkMode", "none", "UsernsMode", "host",
                              "SecurityOpt", "label=disable", "Mounts", "Type", "bind", "Source",
                              jx_json_text(source), "Target", spec->workspace_target);
    return spec;
}

void jx_custody_assign(JxBackend *docker, const char *image, const char *folder,
                       JxOwnership ownership, JxGivenBack done, void *data)
{
    Errand *errand = g_new(Errand, 1);
    *errand = (Errand){errand_spec(image, folder), ownership, .done = done, .data = data};
    jx_prepare((JxDocker *)docker, errand->spec, NULL, NULL, on_prepared, errand);
}

void jx_custody_give_back(JxDocker *docker, const JxPrepared *prepared, JxGivenBack done,
                          void *data)
{
    const char *image = jx_json_string(prepared->image, "Id");
    jx_custody_assign(&docker->backend, image ? image : prepared->spec->image,
                      prepared->spec->workspace_source, prepared->ownership, done, data);
}

typedef struct {
    const JxPrepared *prepared;
    const char *id;
} Ward;

static void on_given_back(const char *failure, void *done)
{
    jx_set_flag(done);
}

static JxRetirement retirement_for(JxEngine *engine, const Ward *ward)
{
    const JxSpec *spec = ward->prepared->spec;
    const json_t *labels = jx_json_at(ward->prepared->request, "Labels");
    const char *kind = json_string_value(json_object_get(labels, JX_LABEL_KIND));
    g_autofree char *path = jx_url_path("/containers/%s/json", ward->id);
    json_auto_t *container = jx_engine_fetch(engine, &(JxRequest){.path = path}, NULL);
    /* Removal is the one thing that a start still on its way cannot overtake. */
    if (g_strcmp0(jx_json_string(container, "State.Status"), "created") == 0)
        return (JxRetirement){.remove = true};
    if (spec->detach)
        return (JxRetirement){.patience_ms = -1};
    JxRetirement how = {.stop = true, .remove = spec->remove};
    if (g_str_equal(kind, JX_KIND_SUPERVISED))
        how.patience_ms = spec->stop_timeout_ms + SUPERVISOR_SLACK_MS;
    return how;
}

static void guard(JxEngine *engine, void *data)
{
    Ward *ward = data;
    const JxPrepared *prepared = ward->prepared;
    bool retired = false;
    jx_retire(engine, ward->id, retirement_for(engine, ward), jx_set_flag, &retired);
    jx_loop_run_until(&retired);
    if (prepared->lease)
        jx_lock_release(jx_lease_descriptor(prepared->lease));

    if (prepared->gives_back) {
        bool given_back = false;
        jx_custody_give_back(jx_docker_new(engine), prepared, on_given_back, &given_back);
        jx_loop_run_until(&given_back);
    }
}

/* An abstract socket by the container's id, which is there for as long as its guardian. */
static int open_beacon(const char *id, bool ours)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "jobexec-guard-%s", id);
    const struct sockaddr *name = (const struct sockaddr *)&address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (ours ? bind(fd, name, sizeof address) || listen(fd, SOMAXCONN)
             : connect(fd, name, sizeof address))
        jx_close(&fd);
    return fd;
}

void jx_custody_await(const char *id)
{
    JX_AUTO_FD int beacon = open_beacon(id, false);
    if (beacon >= 0)
        poll(&(struct pollfd){.fd = beacon, .events = POLLIN}, 1, SUPERVISOR_SLACK_MS);
}

bool jx_custody_guard(JxPrepared *prepared, const char *id, GError **error)
{
    jx_guardian_dismiss(prepared->guardian);
    int lease = prepared->lease ? jx_lease_descriptor(prepared->lease) : -1;
    g_autoptr(GArray) keep = g_array_new(FALSE, FALSE, sizeof(int));
    if (lease >= 0)
        g_array_append_val(keep, lease);
    JX_AUTO_FD int beacon = prepared->spec->detach ? open_beacon(id, true) : -1;
    if (beacon >= 0)
        g_array_append_val(keep, beacon);
    prepared->guardian = jx_guardian_start(guard, &(Ward){prepared, id}, keep, error);
    return prepared->guardian != NULL;
}
