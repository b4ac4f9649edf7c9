#include "accel/survey.h"

#include "accel/mark.h"
#include "base/owner.h"

enum {
    INSPECTORS = 4,
    INSPECTION_MS = 5000, /* one stuck container must not stop every job */
};

typedef struct {
    JxSurvey *survey;
    JxCall *call;
    const char *id;
} Inspector;

struct JxSurvey {
    JxEngine *engine;
    char *around_us; /* a client in a container must not wait for that container */
    JxCall *listing;
    json_t *containers; /* of this run */
    size_t next;        /* the first that no inspector has looked at */
    Inspector inspectors[INSPECTORS];
    json_t *known; /* by id: the encoded want of an unlabelled container, or JX_NO_CARDS */
    JxSurveyed done;
    void *data;
};

JxSurvey *jx_survey_new(JxEngine *engine)
{
    JxSurvey *survey = g_new0(JxSurvey, 1);
    survey->engine = engine;
    survey->around_us = jx_own_container();
    survey->known = json_object();
    return survey;
}

void jx_survey_free(JxSurvey *survey)
{
    if (!survey)
        return;
    jx_call_clear(&survey->listing);
    for (size_t i = 0; i < INSPECTORS; i++)
        jx_call_clear(&survey->inspectors[i].call);
    json_decref(survey->containers);
    json_decref(survey->known);
    g_free(survey->around_us);
    g_free(survey);
}

static void finish(JxSurvey *survey)
{
    g_autoptr(GPtrArray) holders = jx_holders_new();
    json_auto_t *containers = g_steal_pointer(&survey->containers);
    json_auto_t *known = survey->known;
    survey->known = json_object(); /* which forgets those that are gone */
    size_t i;
    const json_t *container;
    json_array_foreach(containers, i, container) {
        const char *id = jx_json_string(container, "Id");
        if (!id || g_strcmp0(id, survey->around_us) == 0)
            continue;
        const char *cards = jx_mark_cards(container);
        if (!cards && (cards = json_string_value(json_object_get(known, id))))
            json_object_set(survey->known, id, json_object_get(known, id));
        JxHolder *holder = jx_mark_holder(container, cards);
        if (holder)
            g_ptr_array_add(holders, holder);
    }
    survey->done(holders, NULL, survey->data);
}

static void inspect_next(JxSurvey *survey);

static void inspected(const JxReply *reply, void *data)
{
    Inspector *inspector = data;
    if (!reply->error) {
        json_auto_t *request = json_pack("{sO? sO?}", "Env", jx_json_at(reply->json, "Config.Env"),
                                         "HostConfig", jx_json_at(reply->json, "HostConfig"));
        g_auto(JxWant) want = {0};
        bool holds = !jx_is_monitor(jx_json_at(reply->json, "Config")) &&
                     jx_want_of_request(request, true, &want);
        g_autofree char *cards = holds ? jx_want_encode(&want) : g_strdup(JX_NO_CARDS);
        json_object_set_new(inspector->survey->known, inspector->id, jx_json_text(cards));
    }
    inspect_next(inspector->survey);
}

static const char *next_unknown(JxSurvey *survey)
{
    while (survey->next < json_array_size(survey->containers)) {
        const json_t *container = json_array_get(survey->containers, survey->next++);
        const char *id = jx_json_string(container, "Id");
        if (id && !jx_mark_cards(container) && !json_object_get(survey->known, id))
            return id;
    }
    return NULL;
}

static void inspect_next(JxSurvey *survey)
{
    bool busy = false;
    for (Inspector *inspector = survey->inspectors; inspector < survey->inspectors + INSPECTORS;
         inspector++) {
        if (!inspector->call && (inspector->id = next_unknown(survey))) {
            g_autofree char *path = jx_url_path("/containers/%s/json", inspector->id);
            inspector->survey = survey;
            jx_engine_call(&inspector->call, survey->engine,
                           &(JxRequest){.path = path, .timeout_ms = INSPECTION_MS}, inspected,
                           inspector);
        }
        busy |= inspector->call != NULL;
    }
    if (!busy)
        finish(survey);
}

static void listed(const JxReply *reply, void *data)
{
    JxSurvey *survey = data;
    if (reply->error) {
        survey->done(NULL, reply->error, survey->data);
        return;
    }
    survey->containers = json_incref(reply->json);
    survey->next = 0;
    inspect_next(survey);
}

void jx_survey_run(JxSurvey *survey, gint64 timeout_ms, JxSurveyed done, void *data)
{
    survey->done = done;
    survey->data = data;
    jx_engine_call(&survey->listing, survey->engine,
                   &(JxRequest){.path = "/containers/json", .timeout_ms = timeout_ms}, listed,
                   survey);
}
