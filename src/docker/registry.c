#include "docker/registry.h"

#include "base/image_reference.h"
#include "base/loop.h"
#include "base/text.h"
#include "docker/login.h"
#include "http/call.h"

#include <string.h>

enum {
    LIMIT_MS = 10 * 1000,
    MOST_REQUESTS = 16,
};

#define ACCEPTED                                                  \
    "Accept: application/vnd.oci.image.index.v1+json, "           \
    "application/vnd.oci.image.manifest.v1+json, "                \
    "application/vnd.docker.distribution.manifest.list.v2+json, " \
    "application/vnd.docker.distribution.manifest.v2+json"

struct JxRegistryQuery {
    JxReference *reference;
    char *architecture;
    JxImageDescribed described;
    void *data;

    char *repository;    /* the URL below which its manifests and blobs are */
    char *wanted;        /* "manifests/TAG" or "blobs/DIGEST" */
    char *authorization; /* for the registry alone; NULL until it asks for one */
    char *challenge;     /* its WWW-Authenticate */
    JxLogin login;
    JxProgram *program;

    unsigned requests;
    char *url; /* of the last one */
    JxOrigin origin;
    JxHttp *http;
    JxCall *call;
    JxSource *limit;
    GError *error;
};

static void report_error(void *data)
{
    const JxRegistryQuery *query = data;
    g_autoptr(GError) error =
        query->error ? g_error_copy(query->error)
                     : g_error_new(JX_ERROR, JX_ERROR_TIMED_OUT, "its registry does not answer");
    query->described(NULL, error, query->data);
}

static void fail(JxRegistryQuery *query, const char *message)
{
    g_autofree char *shown = jx_printable(message);
    if (!query->error)
        jx_fail(&query->error, JX_ERROR_FAILED, "%s", shown);
    jx_after(&query->limit, 0, report_error, query);
}

static char *explain(const char *cause, int os_error, void *data)
{
    const JxRegistryQuery *query = data;
    return g_strdup_printf("cannot reach %s: %s", query->origin.url, cause);
}

/* Nothing crosses a network unencrypted, and only a registry on this machine may lead back to it.
 */
static void get(JxRegistryQuery *query, const char *url, const char *authorization, JxReplied done)
{
    const char *host = strstr(url, "://");
    const char *path = host ? host + 3 + strcspn(host + 3, "/?") : NULL;
    JxOrigin origin = {path ? g_strndup(url, path - url) : g_strdup(""),
                       .authorization = g_strdup(authorization)};
    bool is_safe = path && (jx_origin_is_local(&origin)
                                ? g_str_has_prefix(url, "http") &&
                                      jx_origin_is_local(&(JxOrigin){query->repository})
                                : jx_origin_has_tls(&origin));
    if (!is_safe || ++query->requests > MOST_REQUESTS) {
        jx_origin_clear(&origin);
        fail(query, "its registry leads to an address that is not followed");
        return;
    }
    g_free(query->url);
    query->url = g_strdup(url);
    jx_origin_clear(&query->origin);
    query->origin = origin;
    jx_http_call(&query->call, query->http, &(JxRequest){.path = path, .header = ACCEPTED},
                 &(JxCallEvents){.done = done}, query);
}

static void set_repository(JxRegistryQuery *query, const char *scheme)
{
    const char *host = query->reference->registry;
    g_free(query->repository);
    query->repository =
        g_strconcat(scheme, "://", g_str_equal(host, "docker.io") ? "registry-1.docker.io" : host,
                    "/v2", strchr(query->reference->name, '/'), NULL);
}

static void on_reply(const JxReply *reply, void *data);

static void ask(JxRegistryQuery *query)
{
    g_autofree char *url = g_strconcat(query->repository, "/", query->wanted, NULL);
    get(query, url, query->authorization, on_reply);
}

static void ask_for(JxRegistryQuery *query, const char *format, const char *name)
{
    g_autofree char *escaped = g_uri_escape_string(name, ":", FALSE);
    g_free(query->wanted);
    query->wanted = g_strconcat(format, escaped, NULL);
    ask(query);
}

/* Logging in */

static void on_token(const JxReply *reply, void *data)
{
    JxRegistryQuery *query = data;
    const char *token = jx_json_string(reply->json, "token");
    token = token ? token : jx_json_string(reply->json, "access_token");
    if (!token || strpbrk(token, "\r\n")) {
        fail(query, reply->error ? reply->error->message : "its registry gave no token");
        return;
    }
    query->authorization = g_strconcat("Bearer ", token, NULL);
    ask(query);
}

static char *parameter(const char *challenge, const char *name)
{
    g_autofree char *lead = g_strconcat(name, "=\"", NULL);
    const char *at = strstr(challenge, lead);
    return at ? g_strndup(at + strlen(lead), strcspn(at + strlen(lead), "\"")) : NULL;
}

static void answer_challenge(JxRegistryQuery *query)
{
    g_autofree char *realm = parameter(query->challenge, "realm");
    g_autofree char *service = parameter(query->challenge, "service");
    if (realm && g_ascii_strncasecmp(query->challenge, "Bearer", strlen("Bearer")) == 0) {
        g_autoptr(GString) url = g_string_new(realm);
        g_autofree char *scope =
            g_strconcat("repository:", strchr(query->reference->name, '/') + 1, ":pull", NULL);
        jx_url_add_query(url, "service", service);
        jx_url_add_query(url, "scope", scope);
        get(query, url->str, query->login.basic, on_token);
    } else if (query->login.basic) {
        query->authorization = g_strdup(query->login.basic);
        ask(query);
    } else {
        fail(query, "its registry wants a login, which `docker login` would give");
    }
}

static void on_credentials(const JxProgramResult *result, void *data)
{
    JxRegistryQuery *query = data;
    query->program = NULL;
    jx_login_take_answer(&query->login, result, NULL);
    answer_challenge(query);
}

/* A login that cannot be read counts as none, which is enough for a public image. */
static void log_in(JxRegistryQuery *query)
{
    JxEndpoint endpoint = {0};
    jx_endpoint_find(&endpoint, NULL);
    jx_login_find(&query->login, &endpoint, NULL);
    jx_endpoint_clear(&endpoint);
    JxProgramCall call = {(const char *[]){query->login.program, "get", NULL},
                          .input = query->login.server};
    if (query->login.program)
        query->program = jx_program_start(&call, on_credentials, query, NULL);
    if (!query->program)
        answer_challenge(query);
}

/* From the tag to the image's configuration */

static const char *choose_platform(const JxRegistryQuery *query, const json_t *manifests)
{
    for (size_t i = 0; i < json_array_size(manifests); i++) {
        const json_t *each = json_array_get(manifests, i);
        if (jx_json_is(each, "platform.os", "linux") &&
            jx_json_is(each, "platform.architecture", query->architecture))
            return jx_json_string(each, "digest");
    }
    return jx_json_string(json_array_get(manifests, 0), "digest");
}

static void take_document(JxRegistryQuery *query, const json_t *document)
{
    const char *manifest = choose_platform(query, json_object_get(document, "manifests"));
    const char *config = jx_json_string(document, "config.digest");
    if (g_str_has_prefix(query->wanted, "blobs/") && jx_json_string(document, "architecture")) {
        json_auto_t *image =
            json_pack("{sO sO*}", "Architecture", json_object_get(document, "architecture"),
                      "Config", json_object_get(document, "config"));
        jx_source_clear(&query->limit);
        query->described(image, NULL, query->data);
    } else if (manifest || config) {
        ask_for(query, manifest ? "manifests/" : "blobs/", manifest ? manifest : config);
    } else {
        fail(query, "its registry's answer describes no image");
    }
}

static void on_reply(const JxReply *reply, void *data)
{
    JxRegistryQuery *query = data;
    const char *location = g_hash_table_lookup(reply->headers, "location");
    const char *challenge = g_hash_table_lookup(reply->headers, "www-authenticate");
    if (reply->status / 100 == 3 && location) {
        g_autofree char *url =
            g_uri_resolve_relative(query->url, location, G_URI_FLAGS_ENCODED, NULL);
        g_autofree char *home =
            g_strndup(query->repository, strstr(query->repository, "/v2/") + 1 - query->repository);
        get(query, url ? url : "", url && g_str_has_prefix(url, home) ? query->authorization : NULL,
            on_reply);
    } else if (reply->status == 401 && challenge && !query->challenge &&
               g_str_has_prefix(query->url, query->repository)) {
        query->challenge = g_strdup(challenge);
        log_in(query);
    } else if ((!reply->status || reply->status == 400) && query->requests == 1 &&
               !jx_origin_has_tls(&query->origin)) {
        set_repository(query, "https");
        ask(query);
    } else if (reply->error) {
        const char *said =
            jx_json_string(json_array_get(jx_json_at(reply->json, "errors"), 0), "message");
        g_autofree char *text = g_strconcat("its registry says: ", said, NULL);
        fail(query, said ? text : reply->error->message);
    } else {
        json_auto_t *document = json_loadb(reply->body->str, reply->body->len, 0, NULL);
        take_document(query, document);
    }
}

JxRegistryQuery *jx_registry_describe(const char *image, const char *architecture,
                                      JxImageDescribed described, void *data)
{
    JxRegistryQuery *query = g_new(JxRegistryQuery, 1);
    *query =
        (JxRegistryQuery){jx_reference_parse(image, NULL), g_strdup(architecture), described, data};
    const JxReference *reference = query->reference;
    if (!reference) {
        fail(query, "no registry has an image of such a name");
        return query;
    }
    query->http = jx_http_new(&query->origin, explain, query);
    set_repository(query, "https");
    /* As under Docker, a registry on this machine may do without TLS, and most do. */
    if (jx_origin_is_local(&(JxOrigin){query->repository}))
        set_repository(query, "http");
    jx_login_init(&query->login, reference->registry);
    jx_after(&query->limit, LIMIT_MS, report_error, query);
    ask_for(query, "manifests/", reference->digest ? reference->digest : reference->tag);
    return query;
}

void jx_registry_query_free(JxRegistryQuery *query)
{
    if (!query)
        return;
    jx_source_clear(&query->limit);
    jx_program_cancel(query->program);
    jx_http_free(query->http);
    jx_origin_clear(&query->origin);
    jx_login_clear(&query->login);
    g_clear_pointer(&query->reference, jx_reference_free);
    g_clear_error(&query->error);
    g_free(query->architecture);
    g_free(query->repository);
    g_free(query->wanted);
    g_free(query->authorization);
    g_free(query->challenge);
    g_free(query->url);
    g_free(query);
}
