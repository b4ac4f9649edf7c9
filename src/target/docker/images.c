#include "target/docker/images.h"

#include "base/loop.h"
#include "docker/api.h"
#include "docker/pull.h"

#include <sys/utsname.h>

enum {
    OUTAGE_MS = 30000
};

/* A pull that has failed through all its attempts. */
typedef struct {
    GError *error;
    gint64 until;
} Outage;

struct JxImages {
    JxEngine *engine;
    GHashTable *pulled, *announced; /* sets of keys */
    GHashTable *outages;            /* by key */
    GQueue prefetches;              /* of JxImageRequest; the first is at work */
};

struct JxImageRequest {
    JxImages *images;
    char *key, *image, *platform, *username, *password;
    JxPullPolicy policy;
    gint64 stall_ms;
    JxObserver observer;
    void *observer_data;
    JxCall *inspection;
    JxPull *pull;
    JxSource *timer;
    bool has_pulled;
    bool heeds_outages;
    JxImageReady ready;
    void *data;
};

static const char *docker_architecture(const char *name)
{
    if (g_strcmp0(name, "x86_64") == 0)
        return "amd64";
    return g_strcmp0(name, "aarch64") == 0 ? "arm64" : name;
}

static bool has_architecture(const json_t *image, const char *name)
{
    return g_strcmp0(docker_architecture(jx_json_string(image, "Architecture")),
                     docker_architecture(name)) == 0;
}

static bool suits_platform(const json_t *image, const char *platform)
{
    g_auto(GStrv) parts = g_strsplit(platform ? platform : "", "/", 0);
    return g_strv_length(parts) < 2 || has_architecture(image, parts[1]);
}

void jx_image_request_cancel(JxImageRequest *request)
{
    if (!request)
        return;
    jx_call_clear(&request->inspection);
    jx_pull_cancel(request->pull);
    jx_source_clear(&request->timer);
    g_free(request->key);
    g_free(request->image);
    g_free(request->platform);
    g_free(request->username);
    g_free(request->password);
    g_free(request);
}

static void answer(JxImageRequest *request, json_t *image, const GError *error)
{
    request->ready(image, error, request->data);
    jx_image_request_cancel(request);
}

static void inspect(JxImageRequest *request);

static void on_progress(const JxPullProgress *progress, void *data)
{
    const JxImageRequest *request = data;
    request->observer.pull(progress, request->observer_data);
}

static void on_notice(const char *text, void *data)
{
    const JxImageRequest *request = data;
    request->observer.notice(text, request->observer_data);
}

static void outage_free(void *data)
{
    Outage *outage = data;
    g_error_free(outage->error);
    g_free(outage);
}

/* Remembering an outage saves each job of a batch from the same long series of retries. A denial or
 * a missing image is known at once, and an earlier job may have fixed it. */
static void note_outage(const JxImageRequest *request, const GError *error)
{
    if (!request->heeds_outages || error->code == JX_ERROR_DENIED ||
        error->code == JX_ERROR_NOT_FOUND)
        return;
    Outage outage = {g_error_copy(error), jx_now() + OUTAGE_MS};
    g_hash_table_insert(request->images->outages, g_strdup(request->key),
                        g_memdup2(&outage, sizeof outage));
}

static void report_outage(void *data)
{
    JxImageRequest *request = data;
    const Outage *outage = g_hash_table_lookup(request->images->outages, request->key);
    answer(request, NULL, outage->error);
}

static void on_pulled(const GError *error, void *data)
{
    JxImageRequest *request = data;
    request->pull = NULL;
    request->has_pulled = true;
    if (error) {
        note_outage(request, error);
        answer(request, NULL, error);
        return;
    }
    g_hash_table_add(request->images->pulled, g_strdup(request->key));
    inspect(request);
}

static void pull(JxImageRequest *request)
{
    const Outage *outage = g_hash_table_lookup(request->images->outages, request->key);
    if (request->heeds_outages && outage && jx_now() < outage->until) {
        jx_after(&request->timer, 0, report_outage, request);
        return;
    }
    JxPullRequest what = {request->image, request->platform, request->username, request->password,
                          request->stall_ms};
    request->pull = jx_pull_start(request->images->engine, &what,
                                  &(JxPullEvents){on_progress, on_notice, on_pulled}, request);
}

static void on_inspected(const JxReply *reply, void *data)
{
    JxImageRequest *request = data;
    bool missing = reply->error ? g_error_matches(reply->error, JX_ERROR, JX_ERROR_NOT_FOUND)
                                : !suits_platform(reply->json, request->platform);
    if (!missing || request->has_pulled) {
        answer(request, reply->error ? NULL : reply->json, reply->error);
    } else if (request->policy != JX_PULL_NEVER) {
        pull(request);
    } else {
        g_autoptr(GError) error = NULL;
        jx_fail(&error, JX_ERROR_NOT_FOUND,
                "the engine has no image %s%s%s, and --pull=never forbids getting it",
                request->image, request->platform ? " for " : "",
                request->platform ? request->platform : "");
        answer(request, NULL, error);
    }
}

static void inspect(JxImageRequest *request)
{
    jx_api_inspect_image(&request->inspection, request->images->engine, request->image,
                         on_inspected, request);
}

static void begin(JxImageRequest *request)
{
    if (request->policy == JX_PULL_ALWAYS &&
        !g_hash_table_contains(request->images->pulled, request->key))
        pull(request);
    else
        inspect(request);
}

static JxImageRequest *request_new(JxImages *images, const JxSpec *spec, const JxObserver *observer,
                                   JxImageReady ready, void *data)
{
    JxImageRequest *request = g_new(JxImageRequest, 1);
    *request = (JxImageRequest){
        .images = images,
        .key = g_strconcat(spec->image, " ", spec->platform, NULL),
        .image = g_strdup(spec->image),
        .platform = g_strdup(spec->platform),
        .username = g_strdup(spec->registry_user),
        .password = g_strdup(spec->registry_password),
        .policy = spec->pull,
        .stall_ms = spec->pull_stall_ms,
        .observer = jx_observer_complete(observer),
        .ready = ready,
        .data = data,
    };
    return request;
}

JxImageRequest *jx_images_get(JxImages *images, const JxSpec *spec, const JxObserver *observer,
                              void *observer_data, JxImageReady ready, void *data)
{
    JxImageRequest *request = request_new(images, spec, observer, ready, data);
    request->observer_data = observer_data;
    request->heeds_outages = !spec->retries;
    begin(request);
    return request;
}

/* A fault is left for the job that needs the image to meet, and to report. */
static void on_prefetched(json_t *image, const GError *error, void *data)
{
    JxImages *images = data;
    g_queue_pop_head(&images->prefetches);
    if (images->prefetches.length)
        begin(g_queue_peek_head(&images->prefetches));
}

void jx_images_prefetch(JxImages *images, const JxSpec *spec)
{
    JxImageRequest *request = request_new(images, spec, NULL, on_prefetched, images);
    if (!g_hash_table_add(images->announced, g_strdup(request->key))) {
        jx_image_request_cancel(request);
        return;
    }
    g_queue_push_tail(&images->prefetches, request);
    if (images->prefetches.length == 1)
        begin(request);
}

void jx_images_forget_outages(JxImages *images)
{
    g_hash_table_remove_all(images->outages);
}

JxImages *jx_images_new(JxEngine *engine)
{
    JxImages *images = g_new0(JxImages, 1);
    images->engine = engine;
    images->pulled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    images->announced = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    images->outages = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, outage_free);
    return images;
}

void jx_images_free(JxImages *images)
{
    g_queue_clear_full(&images->prefetches, (GDestroyNotify)jx_image_request_cancel);
    g_hash_table_unref(images->pulled);
    g_hash_table_unref(images->announced);
    g_hash_table_unref(images->outages);
    g_free(images);
}

bool jx_image_is_native(const json_t *image)
{
    struct utsname system;
    return uname(&system) == 0 && has_architecture(image, system.machine);
}
