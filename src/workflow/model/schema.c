#include "workflow/model/schema.h"

#include "base/text.h"

#include <string.h>

enum {
    LONGEST_ID = 100
};

static JxTemplateCheck template_check(JxChecker *checker, const char *names)
{
    return (JxTemplateCheck){names, checker->problems, jx_check_reference, checker};
}

static void check_expressions(JxChecker *checker, const JxYaml *node, const char *names)
{
    JxTemplateCheck check = template_check(checker, names);
    if (names)
        jx_template_check(node, &check);
}

static void fail_kind(JxChecker *checker, const JxYaml *node, unsigned kinds, const char *what)
{
    if (kinds & JX_KIND(STRING))
        kinds &= ~(JX_KIND(NUMBER) | JX_KIND(BOOLEAN));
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
    for (const JxField *field = shape->fields; field->key; field++)
        g_ptr_array_add(keys, (char *)field->key);
    g_ptr_array_add(keys, NULL);
    g_autofree char *suggestion = jx_suggestion(key->text, (const char *const *)keys->pdata);
    g_autofree char *all = g_strjoinv(", ", (char **)keys->pdata);
    jx_problems_error(checker->problems, key, "unknown key '%s' in %s%s%s", key->text, what,
                      *suggestion ? suggestion : "; it takes: ", *suggestion ? "" : all);
}

static const JxField *find_field(const JxShape *shape, const char *key)
{
    for (const JxField *field = shape->fields; field && field->key; field++) {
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
        const JxField *field = find_field(shape, key->text);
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
            if (field && field->use == JX_FIELD_UNSUPPORTED)
                jx_note_unsupported(checker, key, quoted);
        } else {
            fail_key(checker, key, shape, what);
        }
    }
    for (const JxField *field = shape->fields; field && field->key; field++) {
        if (field->use == JX_FIELD_REQUIRED && !jx_yaml_get(map, field->key))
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
                         !(shape->kinds & (JX_KIND(LIST) | JX_KIND(MAP)))))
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

void jx_note_unsupported(JxChecker *checker, const JxYaml *node, const char *what)
{
    jx_problems_add(checker->problems, JX_PROBLEM_WARNING, node->at,
                    "%s is valid on GitHub, but jobexec does not run it", what);
    g_ptr_array_add(checker->unsupported, (void *)node);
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
        jx_problems_error(checker->problems, node, "a time-out must be more than 0 minutes");
}

const JxShape jx_shape_anything = {~0u, .walk = check_expressions};
const JxShape jx_shape_prose = {~0u, .items = &jx_shape_prose, .values = &jx_shape_prose,
                                .verbatim = true};
const JxShape jx_shape_plain_text = {JX_KIND_TEXT | JX_KIND(NULL), .verbatim = true};
const JxShape jx_shape_text = {JX_KIND_TEXT | JX_KIND(NULL)};
const JxShape jx_shape_word = {JX_KIND_TEXT, .check = check_not_empty};
const JxShape jx_shape_words = {JX_KIND_TEXT | JX_KIND(LIST), .items = &jx_shape_word,
                                .check = check_not_empty};
const JxShape jx_shape_boolean = {JX_KIND(BOOLEAN)};
const JxShape jx_shape_minutes = {JX_KIND(NUMBER), .check = check_positive};
const JxShape jx_shape_variables = {JX_KIND_OPTIONAL_MAP, .values = &jx_shape_text};
const JxShape jx_shape_condition = {JX_KIND_TEXT | JX_KIND(NULL), .walk = walk_condition};
