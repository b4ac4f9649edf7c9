#include "workflow/steps/site.h"

#include "base/files.h"
#include "sandbox/scope.h"
#include "sandbox/targets.h"
#include "workflow/steps/container_spec.h"
#include "workflow/steps/node_bundle.h"
#include "workflow/steps/services.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    PORT_POLL_MS = 200
};

typedef struct {
    JxWatched watched;
    JxJobSite site;
    JxMapping mounts[5];
    char *inner_workspace;
    bool stands_for_host;

    JxServices *services;
    JxPorts *ports;
    bool waits_for_port;
    JxSpec *spec; /* the job container's, or NULL */
    JxSource *next;

    JxSiteReady ready;
    JxCallback closed;
    bool failed;
    void *data;
} Site;

static Site *whole(JxJobSite *site)
{
    return (Site *)((char *)site - offsetof(Site, site));
}

char *jx_view_inside(const JxView *view, const char *text)
{
    char *inside = jx_path_map_inside(&view->paths, text);
    return inside ? inside : g_strdup(text);
}

JxJobSite *jx_site_new(JxAgent *agent, JxLog *log, const char *title, const json_t *github,
                       bool on_host, GError **error)
{
    JxWorkFolder *workspace = jx_work_folder_new(github, on_host, error);
    if (!workspace)
        return NULL;
    Site *self = g_new(Site, 1);
    *self = (Site){.watched = {log}, .ports = jx_ports_new()};
    self->site = (JxJobSite){
        .agent = agent,
        .log = log,
        .workspace = workspace,
        .record = jx_record_new(jx_agent_settings(agent)->targets->records),
        .title = g_strdup(title),
        .view = {.workspace = workspace->work, .home = g_get_home_dir()},
        .files = jx_files_on_host(),
        .hosts = json_array(),
        .variables = json_object(),
        .context = json_pack("{ss}", "status", "success"),
    };
    jx_record_folder(self->site.record, 0, workspace->scratch);
    return &self->site;
}

const JxTarget *jx_site_engine(const JxJobSite *site, GError **error)
{
    return jx_targets_connect(jx_agent_settings(site->agent)->targets, JX_TARGET_DOCKER, NULL,
                              error);
}

static void site_free(Site *self)
{
    JxJobSite *site = &self->site;
    jx_work_folder_free(site->workspace);
    jx_files_unref(site->files);
    json_decref(site->hosts);
    json_decref(site->variables);
    json_decref(site->context);
    g_free(site->title);
    g_free(site->network);
    g_free(site->node_folder);
    g_free(self->inner_workspace);
    jx_ports_free(self->ports);
    g_clear_pointer(&self->spec, jx_spec_free);
    g_free(self);
}

static void report_open(const GError *error, void *data)
{
    const Site *self = data;
    if (!self->closed)
        self->ready(error, self->data);
}

static bool link_docker(const JxJobSite *site, GError **error)
{
    const char *program = jx_agent_settings(site->agent)->program;
    JX_AUTO_FD int folder = jx_work_folder_open(site->workspace, site->workspace->programs, error);
    return folder >= 0 && (!program || symlinkat(program, folder, "docker") == 0 ||
                           jx_fail_errno(error, "cannot make the docker link"));
}

static void open_host(Site *self)
{
    JxJobSite *site = &self->site;
    const JxAgentSettings *settings = jx_agent_settings(site->agent);
    g_autofree char *bash = g_find_program_in_path("bash");
    site->bash_by_default = bash != NULL;
    JxSandboxRequest request = {JX_TARGET_HOST, JX_USE_MANY, .record = site->record,
                                .lock = &site->workspace->numbered.lock,
                                .open_files = settings->open_files};
    g_autoptr(GError) error = NULL;
    if (link_docker(site, &error) && jx_hand_down_scope(site->record, site->variables, &error))
        site->sandbox = jx_sandbox_open(settings->targets, &request, NULL, report_open, self);
    else
        report_open(error, self);
}

static void on_bash_tried(const JxProcessEnd *end, void *data)
{
    Site *self = data;
    self->site.bash_by_default = end->code == 0;
    report_open(NULL, self);
}

static void on_container(const GError *error, void *data)
{
    Site *self = data;
    JxJobSite *site = &self->site;
    if (error) {
        report_open(error, self);
        return;
    }
    site->view.container = site->sandbox->id;
    jx_log_image(site->log, jx_json_string(site->sandbox->image, "Id"));
    if (!jx_session_hello(site->sandbox->session)->can_write)
        jx_work_folder_share_tools(site->workspace);
    jx_files_unref(site->files);
    site->files = jx_sandbox_files(site->sandbox, &site->view.paths);
    const char *network = jx_json_string(self->spec->request, "HostConfig.NetworkMode");
    bool named = network && *network && !g_str_equal(network, "default");
    jx_json_set(site->context, "container.id", json_string(site->view.container));
    jx_json_set(site->context, "container.network", json_string(named ? network : "bridge"));

    /* Steps that were written for a machine expect bash, where there is one. */
    static const JxProcessEvents events = {.ended = on_bash_tried};
    JxSpawn probe = {.argv = (const char *[]){"bash", "-c", ":", NULL}, .merge_output = true};
    if (self->stands_for_host)
        jx_sandbox_spawn(site->sandbox, &probe, &events, self);
    else
        report_open(NULL, self);
}

void jx_site_add_hosts(const JxJobSite *site, JxSpec *spec)
{
    for (size_t i = 0; i < json_array_size(site->hosts); i++)
        jx_json_append(spec->request, "HostConfig.ExtraHosts",
                       json_incref(json_array_get(site->hosts, i)));
}

static void open_place(const GError *error, void *data)
{
    Site *self = data;
    JxJobSite *site = &self->site;
    if (error) {
        report_open(error, self);
    } else if (!self->spec) {
        open_host(self);
    } else {
        jx_site_add_hosts(site, self->spec);
        jx_services_settle_cards(self->services, self->spec);
        jx_log_line(site->log, "--- Container: %s", self->spec->image);
        JxSandboxRequest request = {JX_TARGET_DOCKER, JX_USE_MANY, self->spec, site->record};
        site->sandbox = jx_sandbox_open(jx_agent_settings(site->agent)->targets, &request,
                                        &jx_container_observer, on_container, self);
    }
}

/* All or none, so that two jobs never wait for each other. */
static bool reserve_ports(Site *self)
{
    JxJobSite *site = &self->site;
    /* Steps in a job container reach a service by its name, wherever it is published. */
    bool movable = self->spec && !self->stands_for_host;
    unsigned taken = self->spec ? jx_ports_reserve(self->ports, self->spec->request, false) : 0;
    unsigned of_service = taken ? 0 : jx_services_reserve(self->services, self->ports, movable);
    if (of_service && movable)
        jx_log_notice(site->log, "another job holds port %u, so a free one is published instead",
                      of_service);
    else if (of_service)
        taken = of_service;

    if (taken)
        jx_ports_release(self->ports);
    if (taken && !self->waits_for_port)
        jx_log_notice(site->log, "waiting for port %u, which another job holds", taken);
    if (self->waits_for_port != (taken != 0))
        jx_log_phase(site->log, taken ? JX_PHASE_WAITING : JX_PHASE_PREPARING);
    self->waits_for_port = taken;
    return !taken;
}

static void open_services(void *data)
{
    Site *self = data;
    JxJobSite *site = &self->site;
    if (!reserve_ports(self))
        jx_after(&self->next, PORT_POLL_MS, open_services, self);
    else if (site->network)
        jx_services_start(self->services, open_place, self);
    else
        open_place(NULL, self);
}

static bool plan_container(Site *self, const JxSitePlan *plan, GError **error)
{
    JxJobSite *site = &self->site;
    JxWorkFolder *workspace = site->workspace;
    if (plan->uses_actions && !jx_node_bundle_folder(&site->node_folder, error))
        return false;
    const JxMapping mounts[G_N_ELEMENTS(self->mounts)] = {
        {"/__w", workspace->root},          {"/__t", workspace->tools},
        {"/github/home", workspace->home},  {"/github/workflow", workspace->event_folder},
        {JX_NODE_MOUNT, site->node_folder},
    };
    memcpy(self->mounts, mounts, sizeof mounts);
    site->view = (JxView){
        .home = "/github/home",
        .paths = {self->mounts, G_N_ELEMENTS(mounts) - !site->node_folder},
    };
    site->view.workspace = self->inner_workspace = jx_view_inside(&site->view, workspace->work);
    if (jx_work_folder_share(workspace, error))
        self->spec =
            jx_step_container_spec(site, plan->container, &site->view, site->variables, error);
    if (!self->spec)
        g_prefix_error(error, "container: ");
    /* Built-in actions write through the view, and node is only to be read. */
    site->view.paths.count = G_N_ELEMENTS(mounts) - 1;
    return self->spec != NULL;
}

bool jx_site_open(JxJobSite *site, const JxSitePlan *plan, JxSiteReady ready, void *data,
                  GError **error)
{
    Site *self = whole(site);
    self->ready = ready;
    self->data = data;
    self->stands_for_host = plan->stands_for_host;
    self->services = jx_services_new(site, plan->services, error);
    if (!self->services)
        return false;
    /* Steps that were written for a machine look for a service at localhost. */
    site->step_network = site->network && plan->stands_for_host ? "host" : site->network;
    if ((plan->container || site->network) && !jx_site_engine(site, error))
        return false;
    if (plan->container && !plan_container(self, plan, error))
        return false;
    jx_after(&self->next, 0, open_services, self);
    return true;
}

/* Closing: the steps' sandbox, the services, the scope, and in the background the folder. */

static void finish_closing(void *data)
{
    Site *self = data;
    JxTargets *targets = jx_agent_settings(self->site.agent)->targets;
    JxRecord *record = self->site.record;
    JxCallback closed = self->closed;
    void *closed_data = self->data;
    if (record->is_stuck)
        jx_log_notice(
            self->site.log,
            "the engine does not answer, so the job's containers are removed when it is back");
    jx_ports_release(self->ports);
    site_free(self);
    jx_targets_finish(targets, record);
    closed(closed_data);
}

static void sweep_scope(void *data)
{
    Site *self = data;
    jx_undo(jx_agent_settings(self->site.agent)->targets, self->site.record,
            &(JxUndo){0, JX_KIND(JX_RESOURCE_SCOPE), .done = finish_closing}, self);
}

static void close_services(const JxProcessEnd *end, void *data)
{
    Site *self = data;
    if (self->services)
        jx_services_close(self->services, self->failed, sweep_scope, self);
    else
        sweep_scope(self);
}

void jx_site_close(JxJobSite *site, bool failed, JxCallback closed, void *data)
{
    Site *self = whole(site);
    self->closed = closed;
    self->data = data;
    self->failed = failed;
    jx_source_clear(&self->next);
    if (site->sandbox)
        jx_sandbox_close(site->sandbox, close_services, self);
    else
        close_services(NULL, self);
}
