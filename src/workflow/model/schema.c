#include "workflow/model/schema.h"

#include "base/text.h"

#include <string.h>

enum {
    LONGEST_ID = 100
};

/* Keys that a context cannot have. GitHub reads them as null without a word, so the file is valid,
 * but it is seldom what was meant; with `needs` it never is. */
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

static void check_reference(const JxContextUse *use, void *data)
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

static JxTemplateCheck template_check(JxChecker *checker, const char *names)
{
    return (JxTemplateCheck){names, checker->problems, check_reference, checker};
}

static void check_expressions(JxChecker *checker, const JxYaml *node, const char *names)
{
    JxTemplateCheck check = template_check(checker, names);
    if (names)
        jx_template_check(node, &check);
}

static void fail_kind(JxChecker *checker, const JxYaml *node, unsigned kinds, const char *what)
{
    if (kinds & JX_TAKES(STRING))
        kinds &= ~(JX_TAKES(NUMBER) | JX_TAKES(BOOLEAN));
    g_autoptr(GString) wanted = g_string_new(NULL);
    for (JxYamlKind kind = JX_YAML_BOOLEAN; kind <= JX_YAML_MAP; kind++) {
        if (kinds & 1u << kind)
            g_string_append_printf(wanted, "%s%s", wanted->len ? " or " : "",
                                   kind == JX_YAML_BOOLEAN ? "true or false"
                                                           : jx_yaml_kind_name(kind));
    }
    if (node->kind == JX_YAML_NULL)
        jx_problems_error(checker->problems, node, "%s is empty; it must be %s", what, wanted->str);
    else
        jx_problems_error(checker->problems, node, "%s must be %s, not %s", what, wanted->str,
                          jx_yaml_kind_name(node->kind));
}

static void fail_word(JxChecker *checker, const JxYaml *node, const JxShape *shape,
                      const char *what)
{
    g_autofree char *words = g_strjoinv(", ", (char **)shape->words);
    jx_problems_error(checker->problems, node, "%s cannot be '%s'; it is one of: %s", what,
                      node->text, words);
}

static void fail_key(JxChecker *checker, const JxYaml *key, const JxShape *shape, const char *what)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (const JxKey *field = shape->fields; field->key; field++)
        g_ptr_array_add(keys, (char *)field->key);
    g_ptr_array_add(keys, NULL);
    g_autofree char *suggestion = jx_suggestion(key->text, (const char *const *)keys->pdata);
    g_autofree char *all = g_strjoinv(", ", (char **)keys->pdata);
    g_autofree char *hint =
        *suggestion ? g_strdup(suggestion) : g_strconcat("; it takes: ", all, NULL);
    if (shape->ignores_other_keys)
        jx_problems_add(checker->problems, JX_PROBLEM_WARNING, key->at,
                        "unknown key '%s' in %s, which has no effect%s", key->text, what, hint);
    else
        jx_problems_error(checker->problems, key, "unknown key '%s' in %s%s", key->text, what,
                          hint);
}

static void note_unsupported(JxChecker *checker, const JxYaml *node, const char *what)
{
    jx_problems_add(checker->problems, JX_PROBLEM_WARNING, node->at,
                    "%s is valid on GitHub, but jobexec does not run it", what);
    g_ptr_array_add(checker->unsupported, (void *)node);
}

static const JxKey *find_field(const JxShape *shape, const char *key)
{
    for (const JxKey *field = shape->fields; field && field->key; field++) {
        if (g_str_equal(field->key, key))
            return field;
    }
    return NULL;
}

void jx_check_fields(JxChecker *checker, const JxYaml *map, const JxShape *shape, const char *names,
                     const char *what)
{
    for (size_t i = 0; i < map->count; i++) {
        const JxYaml *key = map->keys[i];
        const JxKey *field = find_field(shape, key->text);
        if (g_str_equal(key->text, "<<")) {
            jx_problems_error(checker->problems, key,
                              "workflows have no '<<'; use an alias for a whole value");
        } else if (names && !shape->fields && jx_template_is_dynamic(key)) {
            const JxYaml entry = {JX_YAML_MAP, .count = 1, .items = &map->items[i], .keys = &key};
            check_expressions(checker, &entry, names);
        } else if (field || shape->values) {
            g_autofree char *quoted = g_strconcat("'", key->text, "'", NULL);
            jx_check_shape(checker, map->items[i], field ? field->shape : shape->values,
                           field && field->names ? field->names : names, quoted);
            if (field && field->use == JX_KEY_UNSUPPORTED)
                note_unsupported(checker, key, quoted);
        } else {
            fail_key(checker, key, shape, what);
        }
    }
    for (const JxKey *field = shape->fields; field && field->key; field++) {
        if (field->use == JX_KEY_REQUIRED && !jx_yaml_get(map, field->key))
            jx_problems_error(checker->problems, map, "%s has no '%s'", what, field->key);
    }
}

static void walk(JxChecker *checker, const JxYaml *node, const JxShape *shape, const char *names,
                 const char *what)
{
    if (node->kind == JX_YAML_MAP) {
        jx_check_fields(checker, node, shape, names, what);
    } else if (node->kind == JX_YAML_LIST) {
        g_autofree char *item = g_strconcat("an item of ", what, NULL);
        for (size_t i = 0; i < node->count; i++)
            jx_check_shape(checker, node->items[i], shape->items, names, item);
    } else if (shape->words && jx_yaml_text(node) && !g_strv_contains(shape->words, node->text)) {
        fail_word(checker, node, shape, what);
    }
}

static bool is_lone_expression(const char *text)
{
    return g_str_has_prefix(text, "${{") && g_str_has_suffix(text, "}}");
}

bool jx_check_shape(JxChecker *checker, const JxYaml *node, const JxShape *shape, const char *names,
                    const char *what)
{
    size_t errors = jx_problems_count(checker->problems, JX_PROBLEM_ERROR);
    bool fits = shape->kinds & 1u << node->kind;
    bool dynamic = node->text && !shape->verbatim && jx_template_is_dynamic(node);
    if (dynamic && !names)
        jx_problems_error(checker->problems, node, "%s cannot hold an expression", what);
    else if (fits && shape->walk)
        shape->walk(checker, node, names);
    else if (dynamic && (fits || is_lone_expression(node->text) ||
                         !(shape->kinds & (JX_TAKES(LIST) | JX_TAKES(MAP)))))
        check_expressions(checker, node, names);
    else if (fits)
        walk(checker, node, shape, names, what);
    else
        fail_kind(checker, node, shape->kinds, what);

    if (shape->check && !dynamic &&
        errors == jx_problems_count(checker->problems, JX_PROBLEM_ERROR))
        shape->check(checker, node);
    return errors == jx_problems_count(checker->problems, JX_PROBLEM_ERROR);
}

bool jx_check_id(JxChecker *checker, const JxYaml *id)
{
    const char *text = id->text;
    if ((!g_ascii_isalpha(*text) && *text != '_') ||
        text[strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-")])
        return jx_problems_error(checker->problems, id,
                                 "'%s' is not a valid id: start with a letter or '_', then use "
                                 "letters, digits, '-' and '_'",
                                 text);
    if (g_str_has_prefix(text, "__"))
        return jx_problems_error(checker->problems, id, "ids that start with '__' are reserved");
    return strlen(text) <= LONGEST_ID ||
           jx_problems_error(checker->problems, id, "an id has at most %d characters", LONGEST_ID);
}

JxUses *jx_check_uses(JxChecker *checker, const JxYaml *owner)
{
    const JxYaml *node = jx_yaml_get(owner, "uses");
    g_autoptr(GError) error = NULL;
    JxUses *uses = jx_uses_parse(node->text, &error);
    if (!uses)
        jx_problems_error(checker->problems, node, "%s", error->message);
    return uses;
}

static void walk_condition(JxChecker *checker, const JxYaml *node, const char *names)
{
    JxTemplateCheck check = template_check(checker, names);
    jx_condition_check(node, &check);
}

static void check_not_empty(JxChecker *checker, const JxYaml *node)
{
    if (node->text ? !*node->text : !node->count)
        jx_problems_error(checker->problems, node, "this cannot be empty");
}

static void check_positive(JxChecker *checker, const JxYaml *node)
{
    if (!(node->number > 0))
        jx_problems_add(checker->problems, JX_PROBLEM_WARNING, node->at,
                        "a time-out counts only if it is more than 0 minutes");
}

const JxShape jx_shape_anything = {~0u, .walk = check_expressions};
const JxShape jx_shape_prose = {~0u, .items = &jx_shape_prose, .values = &jx_shape_prose,
                                .verbatim = true};
const JxShape jx_shape_plain_text = {JX_TAKES_TEXT | JX_TAKES(NULL), .verbatim = true};
const JxShape jx_shape_text = {JX_TAKES_TEXT | JX_TAKES(NULL)};
const JxShape jx_shape_word = {JX_TAKES_TEXT, .check = check_not_empty};
const JxShape jx_shape_words = {JX_TAKES_TEXT | JX_TAKES(LIST), .items = &jx_shape_word,
                                .check = check_not_empty};
const JxShape jx_shape_boolean = {JX_TAKES(BOOLEAN)};
const JxShape jx_shape_minutes = {JX_TAKES(NUMBER), .check = check_positive};
const JxShape jx_shape_variables = {JX_TAKES_OPTIONAL_MAP, .values = &jx_shape_text};
const JxShape jx_shape_condition = {JX_TAKES_TEXT | JX_TAKES(NULL), .walk = walk_condition};
