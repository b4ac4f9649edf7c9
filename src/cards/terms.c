#include "cards/terms.h"

void jx_terms_clear(JxTerms *terms)
{
    g_free(terms->key);
    g_free(terms->job);
    g_strfreev(terms->parents);
    g_strfreev(terms->passed);
    jx_selection_clear(&terms->among);
    g_free(terms->bell);
}

static json_t *encode_list(char **list)
{
    return list && *list ? jx_json_from_strv((const char *const *)list) : NULL;
}

static json_t *encode_number(gint64 number)
{
    return number ? json_integer(number) : NULL;
}

void jx_terms_encode(const JxTerms *terms, json_t *record)
{
    g_autofree char *among = terms->among.vendor ? jx_selection_encode(&terms->among) : NULL;
    json_object_update_new(record, json_pack("{ss* ss* so* sb so* so* ss* so* so* ss* so*}", "key",
                                             terms->key, "job", terms->job, "parents",
                                             encode_list(terms->parents), "named", terms->is_named,
                                             "share", encode_number(terms->share), "passed",
                                             encode_list(terms->passed), "among", among, "priority",
                                             encode_number(terms->priority), "overdue",
                                             terms->is_overdue ? json_true() : NULL, "bell",
                                             terms->bell, "view", encode_number(terms->view)));
}

static char **decode_list(const json_t *list)
{
    return list ? jx_json_to_strv(list) : NULL;
}

JxTerms jx_terms_decode(const json_t *record)
{
    gint64 share = jx_json_integer(record, "share"), priority = jx_json_integer(record, "priority");
    JxTerms terms = {
        .key = g_strdup(jx_json_string(record, "key")),
        .job = g_strdup(jx_json_string(record, "job")),
        .parents = decode_list(json_object_get(record, "parents")),
        .is_named = jx_json_true(record, "named"),
        .share = (unsigned)CLAMP(share, 0, JX_CARD_LIMIT),
        .passed = decode_list(json_object_get(record, "passed")),
        .priority = (int)CLAMP(priority, -JX_PRIORITY_LIMIT, JX_PRIORITY_LIMIT),
        .is_overdue = jx_json_true(record, "overdue"),
        .bell = g_strdup(jx_json_string(record, "bell")),
        .view = jx_json_integer(record, "view"),
    };
    jx_selection_decode(jx_json_string(record, "among"), &terms.among);
    return terms;
}
