#include "workflow/steps/services.h"

#include "base/owner.h"
#include "base/text.h"
#include "docker/frames.h"
#include "expr/expr.h"
#include "job/job.h"
#include "job/sweep.h"
#include "workflow/steps/container.h"

#include <signal.h>
#include <string.h>

enum {
    FIRST_POLL_MS = 50,
    SLOWEST_POLL_MS = 500,
    USUAL_INTERVAL_MS = 30 * 1000,
    WAIT_WHILE_HOLDING_MS = 30 * 60 * 1000,
    REQUEST_MS = 60 * 1000,
};
#define LOG_LINES "500"

typedef struct {
    JxWatched watched;
    JxServices *services;
    char *name, *container;
    JxSpec *spec; /* until it starts */
    JxJob *job;   /* while it starts */
    bool started, tty, takes_all_gpus;
    JxCall *call;
    JxSource *poll;
    gint64 poll_ms;
    gint64 checked_at; /* when it started, or when we last ran its health check */
    bool checked_by_us;
} Service;

struct JxServices {
    JxJobSite *site;
    JxEngine *engine;
    GPtrArray *all;
    JxCall *call; /* makes the network */
    unsigned unready;
    JxSiteReady ready; /* NULL once it has been called, or must not be */
    void *data;

    JxCallback closed;
    bool show_logs;
    unsigned logs_shown;
    JxSource *closing;
};

static void go_on_closing(void *data);

static void service_free(void *data)
{
    Service *service = data;
    g_clear_pointer(&service->spec, jx_spec_free);
    g_free(service->name);
    g_free(service->container);
    g_free(service);
}

static void services_free(JxServices *services)
{
    jx_source_clear(&services->closing);
    g_ptr_array_unref(services->all);
    g_free(services);
}

static bool add_service(JxServices *services, const char *name, json_t *definition, GError **error)
{
    JxJobSite *site = services->site;
    if (!site->network) {
        g_autofree char *random = jx_random_hex(12);
        site->network = g_strconcat("jobexec-", random, NULL);
    }
    JxSpec *spec = jx_service_spec(site, name, definition, error);
    if (!spec) {
        g_prefix_error(error, "service %s: ", name);
        return false;
    }
    Service *service = g_new(Service, 1);
    *service = (Service){{site->log}, services, g_strdup(name), g_strdup(spec->name), spec};
    g_ptr_array_add(services->all, service);
    return true;
}

JxServices *jx_services_new(JxJobSite *site, json_t *definitions, GError **error)
{
    JxServices *services = g_new(JxServices, 1);
    *services = (JxServices){.site = site, .all = g_ptr_array_new_with_free_func(service_free)};
    const char *name;
    json_t *value;
    json_object_foreach(definitions, name, value) {
        json_auto_t *definition = jx_container_definition(value);
        if (definition && !add_service(services, name, definition, error)) {
            services_free(services);
            return NULL;
        }
    }
    return services;
}

unsigned jx_services_reserve(JxServices *services, JxPorts *ports, bool movable)
{
    unsigned taken = 0;
    for (unsigned i = 0; i < services->all->len; i++) {
        const Service *service = services->all->pdata[i];
        unsigned port = jx_ports_reserve(ports, service->spec->request, movable);
        taken = port ? port : taken;
    }
    return taken;
}

static void settle(JxServices *services, const GError *error)
{
    JxSiteReady ready = services->ready;
    services->ready = NULL;
    if (ready)
        ready(error, services->data);
}

static void fail(const Service *service, const char *what, const char *cause)
{
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_FAILED, "service %s %s%s%s", service->name, what, *cause ? ": " : "",
            cause);
    settle(service->services, error);
}

static void publish(Service *service, const json_t *details)
{
    const JxJobSite *site = service->services->site;
    json_t *ports = json_object();
    const char *inner;
    json_t *bindings;
    json_object_foreach(jx_json_at(details, "NetworkSettings.Ports"), inner, bindings) {
        g_autofree char *number = g_strndup(inner, strcspn(inner, "/"));
        json_t *outer = json_object_get(json_array_get(bindings, 0), "HostPort");
        if (outer)
            json_object_set(ports, number, outer);
    }
    json_object_set_new(jx_json_ensure_object(site->context, "services"), service->name,
                        json_pack("{sO? ss so}", "id", json_object_get(details, "Id"), "network",
                                  site->network, "ports", ports));
    const json_t *networks = jx_json_at(details, "NetworkSettings.Networks");
    const char *address = jx_json_string(json_object_get(networks, site->network), "IPAddress");
    /* This machine's own network knows no aliases, and Podman's only with a plugin. */
    bool has_dns =
        site->step_network == site->network && !jx_engine_is_podman(service->services->engine);
    if (!has_dns && address && *address)
        json_array_append_new(site->hosts, json_sprintf("%s:%s", service->name, address));
}

static void fail_unhealthy(const Service *service, const json_t *state)
{
    if (!jx_json_true(state, "Running")) {
        g_autofree char *what =
            g_strdup_printf("ended with exit code %d", (int)jx_json_integer(state, "ExitCode"));
        fail(service, what, "");
        return;
    }
    const json_t *checks = jx_json_at(state, "Health.Log");
    const json_t *last = json_array_get(checks, json_array_size(checks) - 1);
    g_autofree char *output = g_strstrip(jx_expr_to_string(json_object_get(last, "Output")));
    fail(service, "is unhealthy", output);
}

static void inspect(void *data);

static void on_checked(const JxReply *reply, void *data)
{
    Service *service = data;
    service->checked_at = jx_now();
    if (reply->error)
        fail(service, "cannot be checked", reply->error->message);
    else
        inspect(service);
}

/* Podman leaves health checks to systemd. Where none has come in time, we keep the interval. */
static bool needs_our_check(const Service *service, const json_t *details)
{
    gint64 interval_ms = jx_json_integer(details, "Config.Healthcheck.Interval") / 1000000;
    return jx_engine_is_podman(service->services->engine) &&
           (service->checked_by_us || !json_array_size(jx_json_at(details, "State.Health.Log"))) &&
           jx_now() - service->checked_at >= (interval_ms ? interval_ms : USUAL_INTERVAL_MS);
}

static void await_health(Service *service, const json_t *details)
{
    if (needs_our_check(service, details)) {
        service->checked_by_us = true;
        g_autofree char *path =
            jx_url_path("/libpod/containers/%s/healthcheck", service->container);
        jx_engine_call(&service->call, service->services->engine, &(JxRequest){.path = path},
                       on_checked, service);
    } else {
        service->poll_ms = CLAMP(service->poll_ms * 3 / 2, FIRST_POLL_MS, SLOWEST_POLL_MS);
        jx_after(&service->poll, service->poll_ms, inspect, service);
    }
}

static void on_inspected(const JxReply *reply, void *data)
{
    Service *service = data;
    if (reply->error) {
        fail(service, "cannot be inspected", reply->error->message);
        return;
    }
    const json_t *state = json_object_get(reply->json, "State");
    const char *health = jx_json_string(state, "Health.Status");
    bool running = jx_json_true(state, "Running");
    if (running && !g_strcmp0(health, "starting")) {
        await_health(service, reply->json);
    } else if (health && *health && !g_str_equal(health, "healthy")) {
        fail_unhealthy(service, state);
    } else {
        if (!running)
            jx_log_notice(service->watched.log, "service %s has already ended, with exit code %d",
                          service->name, (int)jx_json_integer(state, "ExitCode"));
        publish(service, reply->json);
        if (--service->services->unready == 0)
            settle(service->services, NULL);
    }
}

static void inspect(void *data)
{
    Service *service = data;
    g_autofree char *path = jx_url_path("/containers/%s/json", service->container);
    jx_engine_call(&service->call, service->services->engine,
                   &(JxRequest){.path = path, .timeout_ms = REQUEST_MS}, on_inspected, service);
}

static void on_started(const JxJobResult *result, void *data)
{
    Service *service = data;
    JxServices *services = service->services;
    service->job = NULL;
    service->started = result->exit_code == 0;
    service->checked_at = jx_now();
    if (services->closed)
        jx_after(&services->closing, 0, go_on_closing, services);
    else if (service->started)
        inspect(service);
    else
        fail(service, "did not start", result->reason ? result->reason : "");
}

static void start_service(Service *service)
{
    const JxJobSite *site = service->services->site;
    jx_log_line(site->log, "--- Service %s: %s", service->name, service->spec->image);
    const json_t *requests = jx_json_at(service->spec->request, "HostConfig.DeviceRequests");
    service->takes_all_gpus = jx_json_integer(json_array_get(requests, 0), "Count") < 0;
    service->tty = service->spec->tty;
    service->job = jx_job_start(jx_agent_backend(site->agent, NULL), service->spec,
                                jx_agent_settings(site->agent)->masker, &jx_container_observer,
                                on_started, service);
    service->spec = NULL;
}

static void on_network(const JxReply *reply, void *data)
{
    JxServices *services = data;
    if (services->closed) {
        go_on_closing(services);
    } else if (reply->error) {
        g_autoptr(GError) error = g_error_copy(reply->error);
        g_prefix_error(&error, "cannot make a network for the services: ");
        settle(services, error);
    } else {
        for (unsigned i = 0; i < services->all->len; i++)
            start_service(services->all->pdata[i]);
    }
}

void jx_services_start(JxServices *services, JxEngine *engine, JxSiteReady ready, void *data)
{
    const JxJobSite *site = services->site;
    services->engine = engine;
    services->ready = ready;
    services->data = data;
    services->unready = services->all->len;
    json_auto_t *body = json_pack("{ss s{ss ss}}", "Name", site->network, "Labels", JX_LABEL_OWNER,
                                  jx_owner_self(), JX_LABEL_SCOPE, site->scope);
    JxRequest request = {"POST", "/networks/create", body, .timeout_ms = REQUEST_MS};
    jx_engine_call(&services->call, engine, &request, on_network, services);
}

void jx_services_settle_cards(const JxServices *services, JxSpec *container)
{
    for (unsigned i = 0; i < services->all->len; i++) {
        const Service *service = services->all->pdata[i];
        /* They would share one runner, and the service's lease covers both. */
        if (service->takes_all_gpus && jx_spec_given(container, "gpus"))
            container->lease_cards = false;
        if (service->watched.has_cards && container->accel_wait_ms < 0)
            container->accel_wait_ms = WAIT_WHILE_HOLDING_MS;
    }
}

static void on_log(const JxReply *reply, void *data)
{
    const Service *service = data;
    JxLog *log = service->watched.log;
    jx_log_line(log, "--- The log of service %s", service->name);
    if (reply->error) {
        jx_log_line(log, "Warning: cannot read it: %s", reply->error->message);
    } else {
        const char *bytes = reply->body->str;
        size_t length = reply->body->len;
        JxFrames frames = {.raw = service->tty};
        for (JxPiece piece; jx_frames_next(&frames, &bytes, &length, &piece, NULL);)
            jx_log_write(log, piece.bytes, piece.length);
    }
    jx_log_flush(log);
    go_on_closing(service->services);
}

static bool is_busy(const JxServices *services)
{
    bool busy = services->call != NULL;
    for (unsigned i = 0; i < services->all->len; i++) {
        const Service *service = services->all->pdata[i];
        busy |= service->job || service->call;
    }
    return busy;
}

/* What is made after the sweep has looked would stay, so all that is in flight is waited for. */
static void go_on_closing(void *data)
{
    JxServices *services = data;
    if (is_busy(services))
        return;
    while (services->show_logs && services->logs_shown < services->all->len) {
        Service *service = services->all->pdata[services->logs_shown++];
        if (!service->started)
            continue;
        g_autofree char *path = jx_url_path("/containers/%s/logs?stdout=1&stderr=1&tail=" LOG_LINES,
                                            service->container);
        jx_engine_call(&service->call, services->engine,
                       &(JxRequest){.path = path, .timeout_ms = REQUEST_MS}, on_log, service);
        return;
    }
    JxCallback closed = services->closed;
    void *closed_data = services->data;
    services_free(services);
    closed(closed_data);
}

void jx_services_close(JxServices *services, bool show_logs, JxCallback closed, void *data)
{
    services->ready = NULL;
    services->closed = closed;
    services->data = data;
    services->show_logs = show_logs;
    for (unsigned i = 0; i < services->all->len; i++) {
        Service *service = services->all->pdata[i];
        jx_source_clear(&service->poll);
        jx_call_clear(&service->call);
        if (service->job)
            jx_job_cancel(service->job, SIGKILL);
    }
    jx_after(&services->closing, 0, go_on_closing, services);
}
