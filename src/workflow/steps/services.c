#include "workflow/steps/services.h"

#include "base/text.h"
#include "job/execution.h"
#include "sandbox/targets.h"
#include "workflow/steps/container_spec.h"

#include <signal.h>
#include <string.h>

enum {
    WAIT_WHILE_HOLDING_MS = 30 * 60 * 1000,
    LOG_LINES = 500,
    LOG_BYTES = 1024 * 1024,
};

typedef enum {
    SERVICE_OPENING,
    SERVICE_STARTING,
    SERVICE_STARTED, /* it is not known to be healthy yet */
    SERVICE_READY,
} ServiceState;

typedef struct {
    JxSandboxOwner owner;
    JxServices *services;
    char *name;
    JxSpec *spec;
    ServiceState state;
    JxSandbox *sandbox;
    JxExecution *execution;
    GString *output; /* its end */
} Service;

struct JxServices {
    JxRunningJob *job;
    GPtrArray *all;
    GPtrArray *specs; /* for a pod, or NULL */
    unsigned unready;
    JxDone ready; /* NULL once it has been called, or must not be */
    void *data;

    unsigned unclosed; /* its sandboxes, and its network while that is being made */
    JxCallback closed;
    bool show_logs;
    JxSource *closing;
};

static void service_free(void *data)
{
    Service *service = data;
    jx_spec_free(service->spec);
    g_string_free(service->output, TRUE);
    g_free(service->name);
    g_free(service);
}

static void services_free(JxServices *services)
{
    g_ptr_array_unref(services->all);
    g_clear_pointer(&services->specs, g_ptr_array_unref);
    g_free(services);
}

static bool add_service(JxServices *services, const char *name, json_t *definition, GError **error)
{
    JxRunningJob *job = services->job;
    if (!job->network && !job->is_in_pod) {
        g_autofree char *random = jx_random_hex(12);
        job->network = g_strconcat("jobexec-", random, NULL);
        jx_json_set(job->context, "container.network", json_string(job->network));
    }
    JxSpec *spec = jx_service_spec(job, name, definition, error);
    if (!spec) {
        g_prefix_error(error, "service %s: ", name);
        return false;
    }
    Service *service = g_new(Service, 1);
    *service = (Service){{job}, services, g_strdup(name), spec, .output = g_string_new(NULL)};
    g_ptr_array_add(services->all, service);
    return true;
}

JxServices *jx_services_new(JxRunningJob *job, json_t *definitions, GError **error)
{
    JxServices *services = g_new(JxServices, 1);
    *services = (JxServices){.job = job, .all = g_ptr_array_new_with_free_func(service_free)};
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

/* In a pod no port is published: each is reached under its own number. */
const GPtrArray *jx_services_for_pod(JxServices *services)
{
    services->specs = g_ptr_array_new();
    for (unsigned i = 0; i < services->all->len; i++) {
        const Service *service = services->all->pdata[i];
        g_ptr_array_add(services->specs, service->spec);
        json_t *ports = json_object(), *unused;
        const char *port;
        json_object_foreach(jx_json_at(service->spec->request, "ExposedPorts"), port, unused) {
            g_autofree char *number = g_strndup(port, strcspn(port, "/"));
            json_object_set_new(ports, number, json_string(number));
        }
        json_object_set_new(jx_json_ensure_object(services->job->context, "services"),
                            service->name, json_pack("{so}", "ports", ports));
    }
    return services->specs;
}

/* Starting */

static void report(JxServices *services, const GError *error)
{
    JxDone ready = services->ready;
    services->ready = NULL;
    if (ready)
        ready(error, services->data);
}

static void fail(const Service *service, const char *what, const char *cause)
{
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_FAILED, "service %s %s%s%s", service->name, what, cause ? ": " : "",
            cause ? cause : "");
    report(service->services, error);
}

static void on_healthy(const JxServiceAddress *address, const GError *error, void *data)
{
    Service *service = data;
    const JxRunningJob *job = service->services->job;
    if (error) {
        fail(service, error->message, NULL);
        return;
    }
    service->state = SERVICE_READY;
    json_object_set_new(jx_json_ensure_object(job->context, "services"), service->name,
                        json_pack("{ss ss sO}", "id", service->sandbox->id, "network", job->network,
                                  "ports", address->ports));
    /* This machine's own network knows no aliases. */
    if (address->address && (job->step_network != job->network || !address->has_name))
        json_array_append_new(job->hosts, json_sprintf("%s:%s", service->name, address->address));
    if (--service->services->unready == 0)
        report(service->services, NULL);
}

static void on_started(void *data)
{
    Service *service = data;
    service->state = SERVICE_STARTED;
    jx_sandbox_await_health(service->sandbox, on_healthy, service);
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    GString *output = ((Service *)data)->output;
    g_string_append_len(output, bytes, (gssize)length);
    /* A line that is cut could begin with the end of a secret, which would not be masked. */
    if (output->len > (size_t)2 * LOG_BYTES) {
        const char *end = memchr(output->str + output->len - LOG_BYTES, '\n', LOG_BYTES);
        g_string_erase(output, 0, end ? end + 1 - output->str : -1);
    }
}

static void close_service(Service *service);

static void on_ended(JxVerdict ended, void *data)
{
    Service *service = data;
    g_auto(JxVerdict) verdict = ended;
    g_autofree char *what = g_strdup_printf("ended with exit code %d", verdict.exit_code);
    service->execution = NULL;
    if (service->services->closed)
        close_service(service);
    else if (service->state == SERVICE_STARTING || verdict.final)
        fail(service, "did not start", verdict.reason);
    else if (service->state == SERVICE_STARTED && service->sandbox->session)
        fail(service, what, verdict.reason);
    else
        jx_job_log_notice(service->owner.job->log, "service %s has already %s", service->name,
                          what);
}

static void on_opened(const GError *error, void *data)
{
    static const JxExecutionEvents events = {.output = on_output, .ended = on_ended};
    Service *service = data;
    if (error) {
        fail(service, "did not start", error->message);
        return;
    }
    service->state = SERVICE_STARTING;
    service->execution =
        jx_execution_start_command(service->sandbox, service->spec, NULL, &events, service);
    if (service->sandbox->session)
        on_started(service);
}

static void open_service(Service *service)
{
    const JxRunningJob *job = service->services->job;
    const JxSpec *spec = service->spec;
    JxSandboxRequest request = {JX_TARGET_DOCKER, JX_USE_SERVICE, spec,
                                .has_secrets = spec->secrets->len > 0};
    for (const char *const *key = (const char *[]){"Entrypoint", "Cmd", "Healthcheck", NULL}; *key;
         key++)
        request.has_secrets |= jx_holds_secret(job, jx_json_at(spec->request, *key));
    jx_job_log_line(job->log, "--- Service %s: %s", service->name, spec->image);
    service->services->unclosed++;
    service->owner.started = on_started;
    service->sandbox = jx_running_job_open(&service->owner, request, on_opened);
}

static void one_more_closed(void *data);

static void on_network(const GError *cause, void *data)
{
    JxServices *services = data;
    g_autoptr(GError) error = cause ? g_error_copy(cause) : NULL;
    g_prefix_error(&error, "cannot make a network for the services: ");
    for (unsigned i = 0; !error && !services->closed && i < services->all->len; i++)
        open_service(services->all->pdata[i]);
    if (error)
        report(services, error);
    one_more_closed(services);
}

void jx_services_start(JxServices *services, JxDone ready, void *data)
{
    const JxRunningJob *job = services->job;
    const JxTarget *engine = jx_running_job_engine(job, NULL);
    services->ready = ready;
    services->data = data;
    services->unready = services->all->len;
    services->unclosed++;
    engine->ops->create_network(engine->self, job->record, job->network, on_network, services);
}

void jx_services_bound_wait(const JxServices *services, JxSpec *container)
{
    for (unsigned i = 0; i < services->all->len; i++) {
        const Service *service = services->all->pdata[i];
        if (service->sandbox && service->sandbox->devices && *service->sandbox->devices &&
            container->accel_wait_ms < 0)
            container->accel_wait_ms = WAIT_WHILE_HOLDING_MS;
    }
}

/* Closing */

static void show_log(const Service *service)
{
    const GString *output = service->output;
    size_t start = output->len;
    for (int lines = 0; start && lines < LOG_LINES; lines++) {
        const char *end = memrchr(output->str, '\n', start - 1);
        start = end ? (size_t)(end + 1 - output->str) : 0;
    }
    jx_job_log_line(service->owner.job->log, "--- The log of service %s", service->name);
    jx_job_log_write(service->owner.job->log, output->str + start, output->len - start);
    jx_job_log_flush(service->owner.job->log);
}

static void one_more_closed(void *data)
{
    JxServices *services = data;
    if (--services->unclosed || !services->closed)
        return;
    for (unsigned i = 0; services->show_logs && i < services->all->len; i++) {
        if (((Service *)services->all->pdata[i])->state >= SERVICE_STARTED)
            show_log(services->all->pdata[i]);
    }
    JxCallback closed = services->closed;
    void *closed_data = services->data;
    services_free(services);
    closed(closed_data);
}

static void on_closed(const JxProcessEnd *end, void *services)
{
    one_more_closed(services);
}

static void close_service(Service *service)
{
    if (service->execution)
        jx_execution_stop(service->execution, SIGKILL);
    else if (service->sandbox)
        jx_sandbox_close(service->sandbox, on_closed, service->services);
}

void jx_services_close(JxServices *services, bool show_logs, JxCallback closed, void *data)
{
    services->ready = NULL;
    services->closed = closed;
    services->data = data;
    services->show_logs = show_logs;
    services->unclosed++;
    for (unsigned i = 0; i < services->all->len; i++)
        close_service(services->all->pdata[i]);
    jx_after(&services->closing, 0, one_more_closed, services);
}
