#include "job/sweep.h"

#include "base/files.h"
#include "base/owner.h"
#include "base/scratch.h"
#include "base/text.h"
#include "job/retire.h"
#include "job/slot.h"
#include "session/protocol.h"

enum {
    LISTING_MS = 30000,
    /* A supervised container that has lost its client is stopping by itself. Whoever merely comes
     * by does not wait out its grace period; whoever needs it gone does. */
    PASSING_PATIENCE_MS = 1000,
    FULL_PATIENCE_MS = 30000,
};

typedef struct {
    JxEngine *engine;
    char *scope;      /* this one alone; NULL for those of dead owners */
    char *name, *job; /* see jx_sweep_name() */
    GPtrArray *found; /* in a survey, what would be removed */
    unsigned pending;
    bool past_containers;
    JxSwept done;
    void (*surveyed)(const char *const *found, void *data);
    void *data;
} Sweep;

typedef struct {
    Sweep *sweep;
    json_t *container; /* as the engine lists it */
} Candidate;

static const char *label_of(const json_t *object, const char *label)
{
    return json_string_value(json_object_get(json_object_get(object, "Labels"), label));
}

static bool is_text(const char *text, const char *expected)
{
    return text && g_strcmp0(text, expected) == 0;
}

static bool is_doomed(const Sweep *sweep, const json_t *object)
{
    const char *scope = label_of(object, JX_LABEL_SCOPE);
    if (sweep->scope)
        return is_text(scope, sweep->scope);
    return (scope && jx_owner_is_dead(scope)) ||
           is_text(label_of(object, JX_LABEL_JOB), sweep->job);
}

static void list(Sweep *sweep, const char *path, const char *label, const char *status,
                 JxReplied listed)
{
    json_auto_t *filters = json_pack("{s[s]}", "label", label);
    if (status)
        jx_json_append(filters, "status", json_string(status));
    if (sweep->name)
        jx_json_append(filters, "name", json_sprintf("^/?%s$", sweep->name));
    g_autofree char *text = jx_json_dump(filters, JSON_COMPACT);
    g_autoptr(GString) url = g_string_new(path);
    jx_url_add_query(url, "filters", text);
    sweep->pending++;
    jx_engine_call(NULL, sweep->engine, &(JxRequest){.path = url->str, .timeout_ms = LISTING_MS},
                   listed, sweep);
}

static void finish(Sweep *sweep)
{
    if (sweep->found) {
        jx_slots_vacate();
        g_autoptr(GPtrArray) folders = jx_abandoned_folders();
        for (guint i = 0; i < folders->len; i++)
            g_ptr_array_add(sweep->found, g_strconcat("the folder ", folders->pdata[i], NULL));
        g_ptr_array_add(sweep->found, NULL);
        sweep->surveyed((const char *const *)sweep->found->pdata, sweep->data);
        g_ptr_array_unref(sweep->found);
    } else {
        sweep->done(sweep->data);
    }
    g_free(sweep->scope);
    g_free(sweep->name);
    g_free(sweep->job);
    g_free(sweep);
}

static void on_networks(const JxReply *reply, void *data);

static void step_done(void *data)
{
    Sweep *sweep = data;
    if (--sweep->pending)
        return;
    if (sweep->past_containers || sweep->name) {
        finish(sweep);
    } else {
        sweep->past_containers = true;
        list(sweep, "/networks", JX_LABEL_SCOPE, NULL, on_networks);
    }
}

static void on_replied(const JxReply *reply, void *data)
{
    step_done(data);
}

static void send_request(Sweep *sweep, const char *method, const char *path)
{
    sweep->pending++;
    jx_engine_call(NULL, sweep->engine,
                   &(JxRequest){.method = method, .path = path, .timeout_ms = LISTING_MS},
                   on_replied, sweep);
}

/* In a survey, notes it and says so. */
static bool only_noted(Sweep *sweep, const char *kind, const char *name)
{
    if (sweep->found) {
        g_autofree char *shown = jx_printable(name ? name + (*name == '/') : "");
        g_ptr_array_add(sweep->found, g_strdup_printf("the %s %s", kind, shown));
    }
    return sweep->found != NULL;
}

static void on_networks(const JxReply *reply, void *data)
{
    Sweep *sweep = data;
    for (size_t i = 0; i < json_array_size(reply->json); i++) {
        const json_t *network = json_array_get(reply->json, i);
        const char *id = jx_json_string(network, "Id");
        if (!id || !is_doomed(sweep, network) ||
            only_noted(sweep, "network", jx_json_string(network, "Name")))
            continue;
        g_autofree char *path = jx_url_path("/networks/%s", id);
        send_request(sweep, "DELETE", path);
    }
    step_done(sweep);
}

static void tell_supervisor(Sweep *sweep, const char *id)
{
    g_autofree char *path =
        jx_url_path("/containers/%s/kill?signal=" G_STRINGIFY(JX_SIGNAL_ORPHANED), id);
    send_request(sweep, "POST", path);
}

static void condemn(Sweep *sweep, const json_t *container)
{
    const char *name = json_string_value(json_array_get(jx_json_at(container, "Names"), 0));
    if (only_noted(sweep, "container", name))
        return;
    const char *kind = label_of(container, JX_LABEL_KIND);
    bool running = is_text(jx_json_string(container, "State"), "running");
    JxRetirement how = {.stop = running && is_text(kind, JX_KIND_PLAIN), .remove = true};
    if (running && is_text(kind, JX_KIND_SUPERVISED)) {
        tell_supervisor(sweep, jx_json_string(container, "Id"));
        how.spare_if_running = !sweep->scope && !sweep->name;
        how.patience_ms = how.spare_if_running ? PASSING_PATIENCE_MS : FULL_PATIENCE_MS;
    }
    sweep->pending++;
    jx_retire(sweep->engine, jx_json_string(container, "Id"), how, step_done, sweep);
}

static void look_up(Sweep *sweep, json_t *container, const char *path, JxReplied replied)
{
    Candidate *candidate = g_new(Candidate, 1);
    *candidate = (Candidate){sweep, json_incref(container)};
    sweep->pending++;
    jx_engine_call(NULL, sweep->engine, &(JxRequest){.path = path, .timeout_ms = LISTING_MS},
                   replied, candidate);
}

static void candidate_done(Candidate *candidate)
{
    step_done(candidate->sweep);
    json_decref(candidate->container);
    g_free(candidate);
}

/* `docker commit` copies our labels into an image, and so into containers that are not ours. */
static void on_image(const JxReply *reply, void *data)
{
    Candidate *candidate = data;
    const json_t *config = jx_json_at(reply->json, "Config");
    const char *label = label_of(candidate->container, JX_LABEL_SCOPE) && !candidate->sweep->job
                            ? JX_LABEL_SCOPE
                            : JX_LABEL_OWNER;
    bool answered = !reply->error || g_error_matches(reply->error, JX_ERROR, JX_ERROR_NOT_FOUND);
    if (answered && !is_text(label_of(config, label), label_of(candidate->container, label)))
        condemn(candidate->sweep, candidate->container);
    candidate_done(candidate);
}

static void consider(Sweep *sweep, json_t *container)
{
    const char *image = jx_json_string(container, "ImageID");
    g_autofree char *path = jx_url_path("/images/%s/json", image ? image : "");
    look_up(sweep, container, path, on_image);
}

/* A kept container whose start failed stays, as Docker's does: a later line may refer to it. */
static void on_unstarted(const JxReply *reply, void *data)
{
    Candidate *candidate = data;
    if (is_text(jx_json_string(reply->json, "State.Status"), "created") &&
        is_text(jx_json_string(reply->json, "State.Error"), ""))
        consider(candidate->sweep, candidate->container);
    candidate_done(candidate);
}

static void sort_out(Sweep *sweep, const json_t *containers, bool scoped)
{
    for (size_t i = 0; i < json_array_size(containers); i++) {
        json_t *container = json_array_get(containers, i);
        const char *id = jx_json_string(container, "Id");
        const char *owner = label_of(container, JX_LABEL_OWNER);
        if (id && is_doomed(sweep, container)) {
            if (scoped)
                consider(sweep, container);
        } else if (id && !sweep->scope && (!scoped || sweep->name) && owner &&
                   jx_owner_is_dead(owner)) {
            g_autofree char *path = jx_url_path("/containers/%s/json", id);
            look_up(sweep, container, path, on_unstarted);
        }
    }
    step_done(sweep);
}

static void on_scoped(const JxReply *reply, void *data)
{
    sort_out(data, reply->json, true);
}

static void on_created(const JxReply *reply, void *data)
{
    sort_out(data, reply->json, false);
}

static void begin(Sweep settings)
{
    static const char containers[] = "/containers/json?all=1";
    Sweep *sweep = g_memdup2(&settings, sizeof settings);
    list(sweep, containers, sweep->name ? JX_LABEL_OWNER : JX_LABEL_SCOPE, NULL, on_scoped);
    if (!sweep->scope && !sweep->name)
        list(sweep, containers, JX_LABEL_OWNER, "created", on_created);
}

char *jx_scope_new(void)
{
    g_autofree char *random = jx_random_hex(8);
    return g_strconcat(jx_owner_self(), "-", random, NULL);
}

void jx_sweep_scope(JxEngine *engine, const char *scope, JxSwept done, void *data)
{
    begin((Sweep){engine, .scope = g_strdup(scope), .done = done, .data = data});
}

void jx_sweep_abandoned(JxEngine *engine, JxSwept done, void *data)
{
    begin((Sweep){engine, .done = done, .data = data});
}

void jx_sweep_name(JxEngine *engine, const char *name, const char *job, JxSwept done, void *data)
{
    begin(
        (Sweep){engine, .name = g_strdup(name), .job = g_strdup(job), .done = done, .data = data});
}

void jx_sweep_survey(JxEngine *engine, void (*done)(const char *const *found, void *data),
                     void *data)
{
    begin((Sweep){engine, .found = g_ptr_array_new_with_free_func(g_free), .surveyed = done,
                  .data = data});
}

void jx_sweep_folders(void)
{
    jx_slots_vacate();
    g_autoptr(GPtrArray) folders = jx_abandoned_folders();
    for (guint i = 0; i < folders->len; i++)
        jx_remove_tree(folders->pdata[i], NULL);
}
