/* Keys that a context cannot have. GitHub reads them as null without a word, so the file is valid,
 * but it is seldom what was meant; with `needs` it never is. */
#include "workflow/model/schema.h"

static const struct {
    const char *context, *cause;
    JxSeverity severity;
} causes[] = {
    {"needs", "this job does not list it in 'needs'", JX_PROBLEM_SCRIPT},
    {"steps", "no earlier step has that id"},
    {"matrix", "the job's matrix has no such key"},
    {"inputs", "no such input is declared"},
    {"jobs", "there is no such job"},
};

void jx_know_context(JxChecker *checker, const char *context)
{
    json_object_set_new(checker->known, context, json_object());
}

bool jx_know_key(JxChecker *checker, const char *context, const char *key)
{
    json_t *keys = json_object_get(checker->known, context);
    g_autofree char *lower = g_ascii_strdown(key, -1);
    return !json_object_get(keys, lower) && json_object_set(keys, lower, json_true()) == 0;
}

void jx_know_keys(JxChecker *checker, const char *context, const JxYaml *map)
{
    for (size_t i = 0; jx_yaml_is(map, JX_YAML_MAP) && i < map->count; i++)
        jx_know_key(checker, context, map->keys[i]->text);
}

void jx_check_reference(const JxContextUse *use, void *data)
{
    const JxChecker *checker = data;
    for (size_t i = 0; use->path[1] && i < G_N_ELEMENTS(causes); i++) {
        if (g_ascii_strcasecmp(use->path[0], causes[i].context) != 0)
            continue;
        json_t *keys = json_object_get(checker->known, causes[i].context);
        g_autofree char *lower = g_ascii_strdown(use->path[1], -1);
        if (!keys || json_object_get(keys, lower))
            return;
        g_autofree char *suggestion = jx_expr_suggest_member(keys, lower);
        jx_problems_add_in(checker->problems, causes[i].severity, use->scalar, use->offset,
                           "%s.%s is always empty: %s%s", use->path[0], use->path[1],
                           causes[i].cause, suggestion);
    }
}
