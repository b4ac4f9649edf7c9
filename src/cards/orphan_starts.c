#include "cards/orphan_starts.h"

#include "base/owner.h"
#include "cards/labels.h"

#define PATIENCE_MS 120000 /* for one start */

struct JxOrphanStarts {
    JxEngine *engine;
    const JxCards *cards;
    JxCardSet set;
    JxCall *call;
    json_t *suspects; /* as the engine lists them; the first is being dealt with */
    void (*done)(const GError *error, void *data);
    void *data;
};

static void ask(JxOrphanStarts *orphans, const char *method, const char *action, JxReplied replied)
{
    const char *id = jx_json_string(json_array_get(orphans->suspects, 0), "Id");
    g_autofree char *container = jx_url_path("/containers/%s", id);
    g_autofree char *path = g_strconcat(container, action, NULL);
    jx_engine_call(&orphans->call, orphans->engine,
                   &(JxRequest){.method = method, .path = path, .timeout_ms = PATIENCE_MS}, replied,
                   orphans);
}

static void inspected(const JxReply *reply, void *data);

/* The engine answers an inspection only when a start that it has begun is over. */
static void inspect_next(JxOrphanStarts *orphans)
{
    if (json_array_size(orphans->suspects))
        ask(orphans, "GET", "/json", inspected);
    else
        orphans->done(NULL, orphans->data);
}

/* Any answer will do: a refusal means that somebody else removes it, or has done so. */
static void dealt_with(const JxReply *reply, void *data)
{
    JxOrphanStarts *orphans = data;
    if (!reply->status) {
        orphans->done(reply->error, orphans->data);
        return;
    }
    json_array_remove(orphans->suspects, 0);
    inspect_next(orphans);
}

/* Removal is the one thing that a start still on its way cannot overtake. A kept container whose
 * start failed stays. */
static void inspected(const JxReply *reply, void *data)
{
    const char *owner = jx_labels_get(jx_json_at(reply->json, "Config"), JX_LABEL_OWNER);
    if (jx_json_is(reply->json, "State.Status", "created") &&
        jx_json_is(reply->json, "State.Error", "") && owner && jx_owner_is_dead(owner))
        ask(data, "DELETE", "?force=1&v=1", dealt_with);
    else
        dealt_with(reply, data);
}

static void listed(const JxReply *reply, void *data)
{
    JxOrphanStarts *orphans = data;
    if (reply->error) {
        orphans->done(reply->error, orphans->data);
        return;
    }
    size_t i;
    json_t *container;
    json_array_foreach(reply->json, i, container) {
        g_autoptr(JxHolder) holder = jx_labels_holder(container, jx_labels_cards(container));
        if (holder && (jx_want_taken(&holder->want, orphans->cards) & orphans->set))
            json_array_append(orphans->suspects, container);
    }
    inspect_next(orphans);
}

JxOrphanStarts *jx_orphan_starts_settle(JxEngine *engine, const JxCards *cards, JxCardSet set,
                                        void (*done)(const GError *error, void *data), void *data)
{
    JxOrphanStarts *orphans = g_new(JxOrphanStarts, 1);
    *orphans = (JxOrphanStarts){engine, cards, set, NULL, json_array(), done, data};
    g_autofree char *path =
        jx_url_path("/containers/json?all=1&filters=%s",
                    "{\"status\":[\"created\"],\"label\":[\"" JX_LABEL_CARDS "\"]}");
    jx_engine_call(&orphans->call, engine, &(JxRequest){.path = path}, listed, orphans);
    return orphans;
}

void jx_orphan_starts_free(JxOrphanStarts *orphans)
{
    if (!orphans)
        return;
    jx_call_clear(&orphans->call);
    json_decref(orphans->suspects);
    g_free(orphans);
}
