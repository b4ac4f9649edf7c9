#include "target/docker/health.h"

#include "docker/api.h"

#include <signal.h>
#include <string.h>

enum {
    FIRST_POLL_MS = 50,
    SLOWEST_POLL_MS = 500,
    /* Docker's defaults. */
    INTERVAL_MS = 30 * 1000,
    TIMEOUT_MS = 30 * 1000,
    RETRIES = 3,
    LONGEST_OUTPUT = 4096,
};

struct JxHealthWait {
    JxEngine *engine;
    JxSandbox *sandbox;
    JxServiceReady ready; /* NULL once it is cancelled */
    void *data;
    JxCall *call;
    JxSource *poll;
    gint64 poll_ms, began;
    gint64 checked_at; /* when we last had Podman run the check, or 0 */
    gint64 failures;   /* of our own checks */
    GString *output;   /* of our own last check */
};

/* A setting of the health check: the request's, or else the image's. */
static const json_t *setting(const JxHealthWait *wait, const char *key)
{
    const json_t *own =
        json_object_get(jx_json_at(wait->sandbox->request.spec->request, "Healthcheck"), key);
    return json_integer_value(own) || json_array_size(own)
               ? own
               : json_object_get(jx_json_at(wait->sandbox->image, "Config.Healthcheck"), key);
}

static gint64 duration(const JxHealthWait *wait, const char *key, gint64 default_ms)
{
    gint64 nanoseconds = json_integer_value(setting(wait, key));
    return nanoseconds > 0 ? MAX(nanoseconds / 1000000, 1) : default_ms;
}

static void fail(const JxHealthWait *wait, const char *what, const char *cause)
{
    g_autofree char *stripped = g_strstrip(g_strdup(cause ? cause : ""));
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_FAILED, "%s%s%s", what, *stripped ? ": " : "", stripped);
    wait->ready(NULL, error, wait->data);
}

static void poll_again(JxHealthWait *wait, JxCallback look)
{
    wait->poll_ms = CLAMP(wait->poll_ms * 3 / 2, FIRST_POLL_MS, SLOWEST_POLL_MS);
    jx_after(&wait->poll, wait->poll_ms, look, wait);
}

static void report_address(const JxHealthWait *wait, const json_t *details)
{
    json_auto_t *ports = json_object();
    const char *inner;
    json_t *bindings;
    json_object_foreach(jx_json_at(details, "NetworkSettings.Ports"), inner, bindings) {
        g_autofree char *number = g_strndup(inner, strcspn(inner, "/"));
        json_object_set(ports, number, json_object_get(json_array_get(bindings, 0), "HostPort"));
    }
    const char *network = jx_json_string(wait->sandbox->settings, "HostConfig.NetworkMode");
    const char *address = jx_json_string(
        json_object_get(jx_json_at(details, "NetworkSettings.Networks"), network), "IPAddress");
    /* Podman knows a network's aliases only with a plugin. */
    wait->ready(&(JxServiceAddress){ports, address && *address ? address : NULL,
                                    !jx_engine_is_podman(wait->engine)},
                NULL, wait->data);
}

static void inspect(void *data);

static void on_podman_checked(const JxReply *reply, void *data)
{
    JxHealthWait *wait = data;
    wait->checked_at = jx_now();
    if (reply->error)
        fail(wait, "cannot be checked", reply->error->message);
    else
        inspect(wait);
}

static void on_inspected(const JxReply *reply, void *data)
{
    JxHealthWait *wait = data;
    const json_t *state = jx_json_at(reply->json, "State"),
                 *checks = jx_json_at(state, "Health.Log");
    const char *health = wait->sandbox->session ? NULL : jx_json_string(state, "Health.Status");
    bool running = jx_container_has_processes(reply->json);
    /* Podman leaves health checks to systemd. Where none has come in time, we keep the interval. */
    bool is_overdue =
        jx_engine_is_podman(wait->engine) && (wait->checked_at || !json_array_size(checks)) &&
        jx_now() - MAX(wait->checked_at, wait->began) >= duration(wait, "Interval", INTERVAL_MS);
    g_autofree char *ended =
        g_strdup_printf("ended with exit code %d", (int)jx_json_integer(state, "ExitCode"));
    if (reply->error)
        fail(wait, "cannot be inspected", reply->error->message);
    else if (!health || !*health || g_str_equal(health, "healthy"))
        report_address(wait, reply->json);
    else if (!running)
        fail(wait, ended, NULL);
    else if (!g_str_equal(health, "starting"))
        fail(wait, "is unhealthy",
             jx_json_string(json_array_get(checks, json_array_size(checks) - 1), "Output"));
    else if (is_overdue)
        jx_api_run_health_check(&wait->call, wait->engine, wait->sandbox->id, on_podman_checked,
                                wait);
    else
        poll_again(wait, inspect);
}

static void inspect(void *data)
{
    JxHealthWait *wait = data;
    jx_api_inspect_container(&wait->call, wait->engine, wait->sandbox->id, on_inspected, wait);
}

static void run_check(void *data);

static void on_check_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    const JxHealthWait *wait = data;
    g_string_append_len(wait->output, bytes,
                        (gssize)MIN(length, LONGEST_OUTPUT - wait->output->len));
}

/* It fails when the engine's own checks would have, but is found healthy sooner. */
static void on_check_ended(const JxProcessEnd *end, void *data)
{
    JxHealthWait *wait = data;
    gint64 retries = json_integer_value(setting(wait, "Retries"));
    retries = retries > 0 ? retries : RETRIES;
    gint64 limit_ms =
        duration(wait, "StartPeriod", 0) + retries * duration(wait, "Interval", INTERVAL_MS);
    if (!wait->ready)
        return;
    if (!end->code)
        inspect(wait);
    else if (end->lost)
        fail(wait, "ended before it was healthy", NULL);
    else if (++wait->failures >= retries && jx_now() - wait->began >= limit_ms)
        fail(wait, "is unhealthy", end->failure ? end->failure : wait->output->str);
    else
        poll_again(wait, run_check);
}

static void run_check(void *data)
{
    JxHealthWait *wait = data;
    const GPtrArray *secrets = wait->sandbox->request.spec->secrets;
    g_auto(GStrv) test = jx_json_to_strv(setting(wait, "Test"));
    if (g_strv_length(test) < 2) {
        inspect(wait);
        return;
    }
    g_autofree const char **variables = g_new0(const char *, secrets->len + 1);
    for (guint i = 0; i < secrets->len; i++)
        variables[i] = secrets->pdata[i];
    const char *shell[] = {"/bin/sh", "-c", test[1], NULL};
    JxSpawn spawn = {g_str_equal(test[0], "CMD-SHELL") ? shell : (const char *const *)test + 1,
                     variables, .merge_output = true,
                     .timeout_ms = duration(wait, "Timeout", TIMEOUT_MS), .on_timeout = {SIGKILL}};
    g_string_truncate(wait->output, 0);
    jx_process_spawn(wait->sandbox->session, &spawn,
                     &(JxProcessEvents){on_check_output, on_check_ended}, wait);
}

JxHealthWait *jx_health_wait_start(JxEngine *engine, JxSandbox *sandbox, JxServiceReady ready,
                                   void *data)
{
    JxHealthWait *wait = g_new(JxHealthWait, 1);
    *wait = (JxHealthWait){engine, sandbox,           ready,
                           data,   .began = jx_now(), .output = g_string_new(NULL)};
    jx_after(&wait->poll, 0, sandbox->session ? run_check : inspect, wait);
    return wait;
}

void jx_health_wait_cancel(JxHealthWait *wait)
{
    if (!wait)
        return;
    wait->ready = NULL;
    jx_call_clear(&wait->call);
    jx_source_clear(&wait->poll);
}

void jx_health_wait_free(JxHealthWait *wait)
{
    if (wait)
        g_string_free(wait->output, TRUE);
    g_free(wait);
}
