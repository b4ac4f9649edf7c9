#include "accel/stragglers.h"

#include "accel/mark.h"
#include "base/owner.h"

#define PATIENCE_MS 120000 /* for one start */

struct JxStragglers {
    JxEngine *engine;
    const JxCards *cards;
    JxCardSet set;
    JxCall *call;
    json_t *suspects; /* as the engine lists them; the first is being dealt with */
    void (*done)(const GError *error, void *data);
    void *data;
};

static void ask(JxStragglers *stragglers, const char *method, const char *action, JxReplied replied)
{
    const char *id = jx_json_string(json_array_get(stragglers->suspects, 0), "Id");
    g_autofree char *container = jx_url_path("/containers/%s", id);
    g_autofree char *path = g_strconcat(container, action, NULL);
    jx_engine_call(&stragglers->call, stragglers->engine,
                   &(JxRequest){.method = method, .path = path, .timeout_ms = PATIENCE_MS}, replied,
                   stragglers);
}

static void inspected(const JxReply *reply, void *data);

/* The engine answers an inspection only when a start that it has begun is over. */
static void inspect_next(JxStragglers *stragglers)
{
    if (json_array_size(stragglers->suspects))
        ask(stragglers, "GET", "/json", inspected);
    else
        stragglers->done(NULL, stragglers->data);
}

/* Any answer will do: a refusal means that somebody else removes it, or has done so. */
static void dealt_with(const JxReply *reply, void *data)
{
    JxStragglers *stragglers = data;
    if (!reply->status) {
        stragglers->done(reply->error, stragglers->data);
        return;
    }
    json_array_remove(stragglers->suspects, 0);
    inspect_next(stragglers);
}

/* Removal is the one thing that a start still on its way cannot overtake. A kept container whose
 * start failed stays. */
static void inspected(const JxReply *reply, void *data)
{
    const char *owner = jx_mark_label(jx_json_at(reply->json, "Config"), JX_LABEL_OWNER);
    if (jx_json_is(reply->json, "State.Status", "created") &&
        jx_json_is(reply->json, "State.Error", "") && owner && jx_owner_is_dead(owner))
        ask(data, "DELETE", "?force=1&v=1", dealt_with);
    else
        dealt_with(reply, data);
}

static void listed(const JxReply *reply, void *data)
{
    JxStragglers *stragglers = data;
    if (reply->error) {
        stragglers->done(reply->error, stragglers->data);
        return;
    }
    size_t i;
    json_t *container;
    json_array_foreach(reply->json, i, container) {
        g_autoptr(JxHolder) holder = jx_mark_holder(container, jx_mark_cards(container));
        if (holder && (jx_want_taken(&holder->want, stragglers->cards) & stragglers->set))
            json_array_append(stragglers->suspects, container);
    }
    inspect_next(stragglers);
}

JxStragglers *jx_stragglers_settle(JxEngine *engine, const JxCards *cards, JxCardSet set,
                                   void (*done)(const GError *error, void *data), void *data)
{
    JxStragglers *stragglers = g_new(JxStragglers, 1);
    *stragglers = (JxStragglers){engine, cards, set, NULL, json_array(), done, data};
    g_autofree char *path =
        jx_url_path("/containers/json?all=1&filters=%s",
                    "{\"status\":[\"created\"],\"label\":[\"" JX_LABEL_CARDS "\"]}");
    jx_engine_call(&stragglers->call, engine, &(JxRequest){.path = path}, listed, stragglers);
    return stragglers;
}

void jx_stragglers_free(JxStragglers *stragglers)
{
    if (!stragglers)
        return;
    jx_call_clear(&stragglers->call);
    json_decref(stragglers->suspects);
    g_free(stragglers);
}
