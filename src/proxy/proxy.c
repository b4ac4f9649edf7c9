#include "proxy/proxy.h"

#include "base/owner.h"
#include "base/request.h"
#include "docker/api.h"
#include "proxy/create_request.h"
#include "proxy/followed.h"
#include "proxy/relay.h"
#include "target/docker/card_holders.h"
#include "target/docker/labels.h"
#include "target/docker/purge.h"

#include <unistd.h>

enum {
    RETRY_MS = 1000,
    CARRY_ON_POLL_MS = 10,
};

typedef enum {
    FOR_ANY_CALLER,
    FOR_ONE_JOB,
    BETWEEN_JOBS,
} Use;

struct JxProxy {
    JxPipelines all;
    JxContainerSource *card_holders;
    JxRelay *relay;
    char *own_container; /* or NULL */
    JxSource *retry;
    /* About an earlier proxy's containers. Calls wait for the answers. */
    unsigned earlier_questions;

    Use use;
    const JxRecord *job;
    JxPipeline *of_job; /* NULL until the job makes or starts something */
};

/* A client's call, from its request to its reply. */
typedef struct {
    JxProxy *proxy;
    JxExchange *exchange;
    const JxClientRequest *request;
    bool is_forwarded;
    json_t *body;      /* of a create */
    json_t *inspected; /* the container of a start */
    char *default_runtime;
    JxCaller *caller;
    JxPipeline *pipeline;
    JxPipelineMember member;
    JxFollowed *followed;
    JxCall *question; /* of our own to the engine */
    JxSource *next;
} Call;

static void call_free(void *data)
{
    g_autofree Call *call = data;
    if (call->followed)
        jx_followed_cancel(call->followed);
    if (call->pipeline)
        jx_pipeline_leave(call->pipeline, &call->member);
    jx_call_clear(&call->question);
    jx_source_clear(&call->next);
    jx_caller_free(call->caller);
    json_decref(call->body);
    json_decref(call->inspected);
    g_free(call->default_runtime);
}

static void refuse(Call *call, const GError *error)
{
    jx_exchange_refuse(call->exchange, error);
    call_free(call);
}

static void forward(Call *call)
{
    call->is_forwarded = true;
    jx_exchange_forward(call->exchange, call->body);
}

static void on_cards(const GError *error, void *call)
{
    if (error)
        refuse(call, error);
    else
        forward(call);
}

/* jobexec takes its own leases, and gives its own files back. */
static bool is_from_jobexec(const Call *call)
{
    return jx_message_is_from_jobexec(call->request->message);
}

/* A create, once its pipeline job is known */

static bool runtime_gives_cards(const char *runtime)
{
    for (const JxVendor *const *vendor = jx_vendors; *vendor; vendor++) {
        if (runtime && g_strcmp0((*vendor)->runtime, runtime) == 0)
            return true;
    }
    return false;
}

/* Without the image the engine refuses the request, and the client pulls before it waits for any
 * card. Should the image have come meanwhile, the container's start takes the lease. */
static void on_image(const JxReply *reply, void *data)
{
    Call *call = data;
    const char *list;
    const JxVendor *vendor = jx_request_implied_vendor(call->body, reply->json, &list);
    if (vendor && g_strcmp0(vendor->runtime, call->default_runtime) == 0) {
        g_autofree char *cards = g_strdup(jx_request_is_gitlab_helper(call->body) ? "void" : list);
        jx_json_set(call->body, "HostConfig.Runtime", json_string(vendor->runtime));
        jx_request_default_variable(call->body, vendor->variable, cards);
    }
    if (reply->error && !reply->status) {
        refuse(call, reply->error);
    } else if (reply->error || !jx_request_needs_following(call->body)) {
        forward(call);
    } else {
        call->followed =
            jx_follow_new(call->pipeline, call->caller, call->body, reply->json, on_cards, call);
    }
}

static void on_info(const JxReply *reply, void *data)
{
    Call *call = data;
    const char *image = jx_json_string(call->body, "Image");
    call->default_runtime = g_strdup(jx_json_string(reply->json, "DefaultRuntime"));
    if (reply->error)
        refuse(call, reply->error);
    else if (image &&
             (jx_request_needs_following(call->body) || runtime_gives_cards(call->default_runtime)))
        jx_api_inspect_image(&call->question, call->proxy->all.engine, image, on_image, call);
    else
        forward(call);
}

static void create_container(Call *call)
{
    const JxProxy *proxy = call->proxy;
    /* The engine does not know the paths of the container that we run in. */
    if (!proxy->own_container &&
        jx_request_redirect_socket(call->body, jx_engine_socket(proxy->all.engine),
                                   proxy->all.settings.socket)) {
        if (call->caller->job->kind == JX_PIPELINE_ALONE)
            call->caller->job->kind = JX_PIPELINE_CONTAINER;
        jx_caller_label(call->caller, call->body);
    }
    if (is_from_jobexec(call)) {
        forward(call);
        return;
    }
    if (jx_request_is_gitlab_helper(call->body))
        jx_request_remove_cards(call->body);
    jx_request_make_sources(call->body, call->caller->uid, call->caller->gid);
    jx_engine_ask_info(&call->question, proxy->all.engine, JX_API_TIMEOUT_MS,
                       &(JxCallEvents){.done = on_info}, call);
}

/* Whose call it is */

static void refuse_for_ended_job(void *data)
{
    Call *call = data;
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_FAILED, "the job that this call belongs to has ended");
    if (!call->is_forwarded)
        refuse(call, error);
}

static void start_container(void *data);

static void join(Call *call, JxPipeline *pipeline)
{
    if (!pipeline || pipeline->state != JX_PIPELINE_ACTIVE) {
        refuse_for_ended_job(call);
        return;
    }
    call->pipeline = pipeline;
    call->member = (JxPipelineMember){JX_MEMBER_CALL, refuse_for_ended_job, call};
    jx_pipeline_join(pipeline, &call->member);
    if (call->request->call.kind == JX_CLIENT_START) {
        start_container(call);
        return;
    }
    jx_pipeline_label(pipeline, call->body);
    if (call->request->call.kind == JX_CLIENT_CREATE)
        create_container(call);
    else
        forward(call);
}

/* `reply` describes the container that the client runs in, or is NULL. */
static void on_clients_container(const JxReply *reply, void *data)
{
    Call *call = data;
    const json_t *config = call->body ? call->body : jx_json_at(call->inspected, "Config");
    call->caller = jx_caller_of_client(&call->request->peer,
                                       reply ? jx_json_at(reply->json, "Config") : NULL, config);
    join(call, jx_pipeline_get(&call->proxy->all, call->caller));
}

static void find_caller(Call *call)
{
    JxProxy *proxy = call->proxy;
    if (proxy->use == FOR_ONE_JOB && !proxy->of_job)
        proxy->of_job = jx_pipeline_of_job(&proxy->all, proxy->job);
    if (proxy->use != FOR_ANY_CALLER) {
        call->caller = proxy->of_job ? jx_caller_copy(proxy->of_job->caller) : NULL;
        join(call, proxy->of_job);
        return;
    }
    g_autofree char *container = jx_container_of(call->request->peer.pid);
    if (container && g_strcmp0(container, proxy->own_container) != 0)
        jx_api_inspect_container(&call->question, proxy->all.engine, container,
                                 on_clients_container, call);
    else
        on_clients_container(NULL, call);
}

/* A start */

static void inspect_to_start(void *data);

static void start_container(void *data)
{
    Call *call = data;
    const char *id = jx_json_string(call->inspected, "Id");
    JxFollowed *followed = id ? jx_followed_find(&call->proxy->all, id) : NULL;
    if (followed && !jx_followed_restart(followed, call->inspected)) {
        jx_followed_await(followed, &call->next, inspect_to_start, call);
    } else if (followed || !id || jx_container_has_processes(call->inspected) ||
               !jx_container_needs_following(call->inspected)) {
        call->followed = followed;
        if (!followed || !jx_followed_confirm(followed, on_cards, call))
            forward(call);
    } else if (!call->pipeline) {
        find_caller(call);
    } else {
        call->followed =
            jx_follow_stopped(call->pipeline, call->caller, call->inspected, on_cards, call);
    }
}

static void on_inspected_to_start(const JxReply *reply, void *data)
{
    Call *call = data;
    json_decref(call->inspected);
    call->inspected = json_incref(reply->json);
    if (reply->error && !reply->status)
        refuse(call, reply->error);
    else
        start_container(call);
}

static void inspect_to_start(void *data)
{
    Call *call = data;
    jx_api_inspect_container(&call->question, call->proxy->all.engine,
                             call->request->call.container, on_inspected_to_start, call);
}

/* The relay's events */

static bool read_body(Call *call, GError **error)
{
    const GString *text = call->request->message->body;
    json_error_t fault;
    call->body = json_loadb(text->str, text->len, JSON_ALLOW_NUL, &fault);
    if (!call->body)
        return jx_fail(error, JX_ERROR_INVALID, "the request's body is not JSON, at %d:%d",
                       fault.line, fault.column);
    if (!json_is_object(call->body))
        return jx_fail(error, JX_ERROR_INVALID, "the request's body is not a JSON object");
    return jx_request_respell_keys(call->body, error);
}

static void begin_call(void *data)
{
    Call *call = data;
    const JxClientCall *asked = &call->request->call;
    g_autoptr(GError) error = NULL;
    if (call->proxy->earlier_questions) {
        jx_after(&call->next, CARRY_ON_POLL_MS, begin_call, call);
    } else if (!asked->container) {
        if (read_body(call, &error))
            find_caller(call);
        else
            refuse(call, error);
    } else if (asked->kind == JX_CLIENT_START && !is_from_jobexec(call)) {
        inspect_to_start(call);
    } else {
        JxFollowed *followed = jx_followed_find(&call->proxy->all, asked->container);
        if (followed && asked->kind == JX_CLIENT_END)
            jx_followed_expect_end(followed);
        else if (followed && asked->kind == JX_CLIENT_EXEC)
            jx_pipeline_read_title(jx_followed_pipeline(followed), call->request->message->body);
        forward(call);
    }
}

static void *on_requested(JxExchange *exchange, const JxClientRequest *request, void *proxy)
{
    Call *call = g_memdup2(&(Call){proxy, exchange, request}, sizeof *call);
    jx_after(&call->next, 0, begin_call, call);
    return call;
}

static void finish(void *data)
{
    Call *call = data;
    jx_exchange_finish(call->exchange);
    call_free(call);
}

static void on_replied(int status, const json_t *json, void *data)
{
    Call *call = data;
    const JxClientCall *asked = &call->request->call;
    if (call->followed)
        jx_followed_answered(g_steal_pointer(&call->followed), status, json);
    /* A client learns of a container's end only when its cards are free and its files are back. */
    JxFollowed *ending = asked->kind == JX_CLIENT_END || asked->kind == JX_CLIENT_WAIT
                             ? jx_followed_find(&call->proxy->all, asked->container)
                             : NULL;
    if (ending && !jx_followed_is_waiting(ending))
        jx_followed_await(ending, &call->next, finish, call);
    else
        finish(call);
}

/* After an earlier proxy */

static void on_earlier_inspected(const JxReply *reply, void *data)
{
    JxProxy *proxy = data;
    const char *id = jx_json_string(reply->json, "Id");
    g_autoptr(JxCaller) caller = jx_caller_of_label(jx_json_at(reply->json, "Config"));
    proxy->earlier_questions--;
    if (id && caller && jx_container_has_processes(reply->json) &&
        !jx_followed_find(&proxy->all, id))
        jx_follow_running(jx_pipeline_get(&proxy->all, caller), caller, reply->json);
}

static void on_purged(const GError *error, void *targets)
{
    jx_background_done(targets);
}

static void list_earlier(void *data);

/* A container that is listed as created may be starting. Its inspection waits for that. */
static void on_earlier_listed(const JxReply *reply, void *data)
{
    JxProxy *proxy = data;
    JxTargets *targets = proxy->all.settings.targets;
    proxy->earlier_questions--;
    if (reply->error) {
        jx_after(&proxy->retry, RETRY_MS, list_earlier, proxy);
        return;
    }
    for (size_t i = 0; i < json_array_size(reply->json); i++) {
        const json_t *listed = json_array_get(reply->json, i);
        const char *id = jx_json_string(listed, "Id");
        if (!id || !jx_container_is_ours(listed) || jx_json_is(listed, "State", "exited"))
            continue;
        proxy->earlier_questions++;
        jx_api_inspect_container(NULL, proxy->all.engine, id, on_earlier_inspected, proxy);
    }
    jx_targets_purge(targets);
    jx_purge_abandoned(proxy->all.engine, on_purged, jx_background_start(targets));
}

static void list_earlier(void *data)
{
    JxProxy *proxy = data;
    json_auto_t *filters = json_pack(
        "{s[o]}", "label", json_sprintf(JX_LABEL_PROXY "=%s", proxy->all.settings.socket));
    proxy->earlier_questions++;
    jx_api_list_containers(NULL, proxy->all.engine, true, filters, on_earlier_listed, proxy);
}

void jx_proxy_carry_on(JxProxy *proxy)
{
    list_earlier(proxy);
}

/* The proxy itself */

JxProxy *jx_proxy_new(const JxProxySettings *settings, int listener, GError **error)
{
    static const JxRelayEvents events = {on_requested, on_replied, call_free};
    JxProxy *proxy = g_new(JxProxy, 1);
    *proxy = (JxProxy){
        {*settings, jx_engine_new(error), .by_key = g_hash_table_new(g_str_hash, g_str_equal)},
        .own_container = jx_own_container()};
    if (proxy->all.engine) {
        proxy->card_holders = jx_card_holders_new(proxy->all.engine);
        proxy->all.leases = jx_leases_new(proxy->card_holders);
        proxy->relay =
            jx_relay_new(listener, jx_engine_socket(proxy->all.engine), &events, proxy, error);
    } else {
        close(listener);
    }
    if (!proxy->relay)
        g_clear_pointer(&proxy, jx_proxy_free);
    return proxy;
}

void jx_proxy_free(JxProxy *proxy)
{
    g_clear_pointer(&proxy->relay, jx_relay_free);
    jx_source_clear(&proxy->retry);
    jx_leases_free(proxy->all.leases);
    jx_card_holders_free(proxy->card_holders);
    jx_engine_free(proxy->all.engine);
    g_hash_table_unref(proxy->all.by_key);
    g_free(proxy->own_container);
    g_free(proxy);
}

void jx_proxy_begin_job(JxProxy *proxy, const JxRecord *job, unsigned accel_all)
{
    proxy->use = FOR_ONE_JOB;
    proxy->job = job;
    proxy->all.settings.accel_all = accel_all;
}

void jx_proxy_end_job(JxProxy *proxy, JxCallback ended, void *data)
{
    proxy->use = BETWEEN_JOBS;
    if (proxy->of_job)
        jx_pipeline_end(g_steal_pointer(&proxy->of_job), ended, data);
    else
        ended(data);
}
