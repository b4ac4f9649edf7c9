#include "docker/pull.h"

#include "base/image_reference.h"
#include "base/loop.h"
#include "base/units.h"
#include "docker/login.h"
#include "docker/pull_fault.h"
#include "docker/pull_stream.h"

#include <unistd.h>

enum {
    ATTEMPTS = 4,
    FIRST_BACKOFF_MS = 1000,
    REPORT_INTERVAL_MS = 100,
    LOGIN_TIMEOUT_MS = 120 * 1000,
    /* The engine is silent while it syncs a large layer, and a new attempt would lose that work. */
    EXTRACTION_STALL_FACTOR = 5,
};

/* The work that all pulls of one image join_or_start. It is reference-counted, because a
 * callback may cancel the last pull. */
typedef struct {
    JxEngine *engine;
    char *key; /* in jx_engine_pulls(); NULL once the download has stopped */
    JxReference *reference;
    char *platform;
    gint64 stall_ms, started;
    GError *bad_reference; /* why the image's name could not be parsed, or NULL */
    GPtrArray *pulls;

    JxLogin login;
    JxProgram *program;
    unsigned attempt;
    JxCall *call;
    JxPullStream *stream;
    JxSource *timer; /* the start, a stall or a back-off */
    JxSource *report;
} Download;

/* One caller's handle on a download. It is reference-counted too. */
struct JxPull {
    Download *download; /* NULL once cancelled or done */
    char *image;
    JxPullEvents events;
    void *data;
    bool announced;
};

static void stop(Download *download)
{
    if (download->key)
        g_hash_table_remove(jx_engine_pulls(download->engine), download->key);
    g_clear_pointer(&download->key, g_free);
    jx_program_cancel(g_steal_pointer(&download->program));
    jx_call_clear(&download->call);
    jx_source_clear(&download->timer);
    jx_source_clear(&download->report);
}

static void download_clear(void *data)
{
    Download *download = data;
    jx_reference_free(download->reference);
    g_free(download->platform);
    g_clear_error(&download->bad_reference);
    g_ptr_array_unref(download->pulls);
    jx_login_clear(&download->login);
    jx_pull_stream_free(download->stream);
}

static void pull_clear(void *data)
{
    const JxPull *pull = data;
    g_free(pull->image);
}

static void pull_release(void *pull)
{
    g_rc_box_release_full(pull, pull_clear);
}

void jx_pull_cancel(JxPull *pull)
{
    Download *download = pull ? g_steal_pointer(&pull->download) : NULL;
    if (!download)
        return;
    g_ptr_array_remove(download->pulls, pull);
    if (!download->pulls->len)
        stop(download);
    g_rc_box_release_full(download, download_clear);
    pull_release(pull);
}

static void show(JxPull *pull, JxPullStage stage)
{
    if (!pull->download || !pull->events.progress)
        return;
    JxPullProgress progress = {
        .image = pull->image, .stage = stage, .elapsed_ms = jx_now() - pull->download->started};
    jx_pull_stream_measure(pull->download->stream, &progress);
    pull->events.progress(&progress, pull->data);
}

static void notify_progress(JxPull *pull, const void *unused)
{
    JxPullStage stage = pull->announced ? JX_PULL_MOVED : JX_PULL_STARTED;
    pull->announced = true;
    show(pull, stage);
}

static void notify_notice(JxPull *pull, const void *text)
{
    if (!pull->events.notice)
        return;
    g_autofree char *notice = g_strdup_printf("pulling %s: %s", pull->image, (const char *)text);
    pull->events.notice(notice, pull->data);
}

static void notify_end(JxPull *pull, const void *cause)
{
    g_autoptr(GError) error = cause ? g_error_copy(cause) : NULL;
    if (!pull->download->bad_reference) {
        g_prefix_error(&error, "cannot pull %s: ", pull->image);
        if (!pull->announced)
            notify_progress(pull, NULL);
        show(pull, error ? JX_PULL_FAILED : JX_PULL_SUCCEEDED);
    }
    if (pull->download && pull->events.done)
        pull->events.done(error, pull->data);
    jx_pull_cancel(pull);
}

/* A callback may cancel any pull, and the download may be gone afterwards. */
static void notify_all(Download *download, void (*notify)(JxPull *, const void *), const void *what)
{
    g_rc_box_acquire(download);
    g_autoptr(GPtrArray) pulls = g_ptr_array_new_with_free_func(pull_release);
    for (guint i = 0; i < download->pulls->len; i++)
        g_ptr_array_add(pulls, g_rc_box_acquire((JxPull *)download->pulls->pdata[i]));
    for (guint i = 0; i < pulls->len; i++) {
        JxPull *pull = pulls->pdata[i];
        if (pull->download)
            notify(pull, what);
    }
    g_rc_box_release_full(download, download_clear);
}

static void report(void *data)
{
    notify_all(data, notify_progress, NULL);
}

static void finish(Download *download, const GError *error)
{
    stop(download);
    notify_all(download, notify_end, error);
}

static char *login_advice(const Download *download)
{
    const char *registry = download->reference->registry;
    const char *config = jx_engine_endpoint(download->engine)->config_path;
    if (download->login.header)
        return g_strdup_printf("check the image's name, and your login for %s", registry);
    if (access(config, R_OK) != 0 && access(config, F_OK) == 0)
        return g_strdup_printf("no login was sent, because you may not read %s", config);
    return g_strdup_printf("no login was sent; use 'docker login %s' or DOCKER_AUTH_CONFIG",
                           registry);
}

static void attempt(void *data);

static void attempt_failed(Download *download, const GError *cause, int status)
{
    g_autoptr(GError) error = g_error_copy(cause);
    jx_call_clear(&download->call);
    bool temporary = jx_pull_fault_classify(error, status, download->reference);
    if (temporary && download->attempt < ATTEMPTS) {
        gint64 backoff = jx_jittered((gint64)FIRST_BACKOFF_MS << (download->attempt - 1));
        jx_after(&download->timer, backoff, attempt, download);
        g_autofree char *delay = jx_format_duration(backoff);
        g_autofree char *text =
            g_strdup_printf("%s; retrying in %s (attempt %u of %d)", error->message, delay,
                            download->attempt + 1, ATTEMPTS);
        notify_all(download, notify_notice, text);
        return;
    }
    g_autofree char *advice = NULL;
    if (temporary)
        advice = g_strdup_printf("gave up after %d attempts", ATTEMPTS);
    else if (status && error->code == JX_ERROR_DENIED)
        advice = login_advice(download);
    g_autoptr(GError) last = g_error_new(JX_ERROR, error->code, "%s%s%s", error->message,
                                         advice ? "; " : "", advice ? advice : "");
    finish(download, last);
}

static gint64 stall_limit_ms(const Download *download)
{
    JxPullProgress progress = {0};
    jx_pull_stream_measure(download->stream, &progress);
    return download->stall_ms * (progress.extracting ? EXTRACTION_STALL_FACTOR : 1);
}

static void on_stall(void *data)
{
    g_autofree char *limit = jx_format_duration(stall_limit_ms(data));
    g_autoptr(GError) error = g_error_new(
        JX_ERROR, JX_ERROR_TIMED_OUT, "stalled: no progress for %s (--pull-stall-timeout)", limit);
    attempt_failed(data, error, 0);
}

static void expect_progress(Download *download)
{
    if (download->stall_ms)
        jx_after(&download->timer, stall_limit_ms(download), on_stall, download);
}

static void on_bytes(const char *bytes, size_t length, void *data)
{
    Download *download = data;
    g_autoptr(GError) error = NULL;
    bool progressed = false;
    if (!jx_pull_stream_feed(download->stream, bytes, length, &progressed, &error)) {
        attempt_failed(download, error, 200);
    } else if (progressed) {
        expect_progress(download);
        if (!download->report)
            jx_after(&download->report, REPORT_INTERVAL_MS, report, download);
    }
}

static void on_reply(const JxReply *reply, void *data)
{
    Download *download = data;
    g_autoptr(GError) error = NULL;
    JxPullProof proof = jx_engine_is_podman(download->engine) ? JX_PULL_PROOF_NONE
                        : jx_reply_is_open_ended(reply)       ? JX_PULL_PROOF_SUMMARY
                                                              : JX_PULL_PROOF_LAYERS;
    if (reply->error)
        attempt_failed(download, reply->error, reply->status);
    else if (!jx_pull_stream_end(download->stream, proof, &error))
        attempt_failed(download, error, reply->status);
    else
        finish(download, NULL);
}

static void attempt(void *data)
{
    Download *download = data;
    const JxReference *reference = download->reference;
    download->attempt++;
    jx_pull_stream_free(download->stream);
    download->stream = jx_pull_stream_new();

    g_autoptr(GString) path = g_string_new("/images/create");
    jx_url_add_query(path, "fromImage", reference->name);
    jx_url_add_query(path, "tag", reference->digest ? reference->digest : reference->tag);
    jx_url_add_query(path, "platform", download->platform);
    JxRequest request = {.method = "POST", .path = path->str, .header = download->login.header};
    jx_engine_stream(&download->call, download->engine, &request,
                     &(JxCallEvents){.bytes = on_bytes, .done = on_reply}, download);
    expect_progress(download);
}

static void on_login(const JxProgramResult *result, void *data)
{
    Download *download = data;
    download->program = NULL;
    g_autoptr(GError) error = NULL;
    if (jx_login_take_answer(&download->login, result, &error))
        attempt(download);
    else
        finish(download, error);
}

static bool ask_program(Download *download, GError **error)
{
    const JxLogin *login = &download->login;
    JxProgramCall call = {.argv = (const char *[]){login->program, "get", NULL},
                          .input = login->server,
                          .timeout_ms = LOGIN_TIMEOUT_MS};
    g_autoptr(GError) cause = NULL;
    download->program = jx_program_start(&call, on_login, download, &cause);
    return download->program ||
           jx_fail(error, JX_ERROR_DENIED,
                   "%s; install it, or remove its credsStore or credHelpers entry from %s",
                   cause->message, jx_engine_endpoint(download->engine)->config_path);
}

static void begin(void *data)
{
    Download *download = data;
    JxLogin *login = &download->login;
    g_autoptr(GError) error = NULL;
    if (download->bad_reference)
        finish(download, download->bad_reference);
    else if ((!login->header &&
              !jx_login_find(login, jx_engine_endpoint(download->engine), &error)) ||
             (login->program && !ask_program(download, &error)))
        finish(download, error);
    else if (!login->program)
        attempt(download);
}

static Download *download_new(JxEngine *engine, const JxPullRequest *request)
{
    Download *download = g_rc_box_new(Download);
    *download = (Download){
        .engine = engine,
        .platform = g_strdup(request->platform),
        .stall_ms = request->stall_ms,
        .started = jx_now(),
        .pulls = g_ptr_array_new(),
        .stream = jx_pull_stream_new(),
    };
    download->reference = jx_reference_parse(request->image, &download->bad_reference);
    if (download->reference) {
        jx_login_init(&download->login, download->reference->registry);
        if (request->username)
            jx_login_set(&download->login, request->username, request->password);
    }
    return download;
}

/* Gives the download in flight that does the same as `fresh`, or else starts `fresh`. */
static Download *join_or_start(Download *fresh)
{
    if (fresh->reference) {
        g_autofree char *image = jx_reference_canonical(fresh->reference);
        g_autofree char *key = g_strjoin(" ", image, fresh->platform ? fresh->platform : "",
                                         fresh->login.header, NULL);
        Download *running = g_hash_table_lookup(jx_engine_pulls(fresh->engine), key);
        if (running) {
            g_rc_box_release_full(fresh, download_clear);
            return g_rc_box_acquire(running);
        }
        fresh->key = g_steal_pointer(&key);
        g_hash_table_insert(jx_engine_pulls(fresh->engine), fresh->key, fresh);
    }
    jx_after(&fresh->timer, 0, begin, fresh);
    return fresh;
}

JxPull *jx_pull_start(JxEngine *engine, const JxPullRequest *request, const JxPullEvents *events,
                      void *data)
{
    Download *download = join_or_start(download_new(engine, request));
    JxPull *pull = g_rc_box_new(JxPull);
    *pull = (JxPull){
        .download = download, .image = g_strdup(request->image), .events = *events, .data = data};
    g_ptr_array_add(download->pulls, pull);
    if (!download->bad_reference)
        jx_after(&download->report, 0, report, download);
    return pull;
}
