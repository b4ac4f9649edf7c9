#include "workflow/model/event_shapes.h"

#include "base/text.h"
#include "workflow/model/cron.h"

static void check_filters(JxChecker *checker, const JxYaml *event)
{
    static const char *const pairs[][2] = {
        {"branches", "branches-ignore"}, {"tags", "tags-ignore"}, {"paths", "paths-ignore"}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        const JxYaml *wanted = jx_yaml_get(event, pairs[i][0]);
        const JxYaml *ignored = jx_yaml_key(event, pairs[i][1]);
        if (wanted && ignored)
            jx_problems_error(checker->problems, ignored,
                              "'%s' cannot be combined with '%s'; use patterns that start with '!'",
                              pairs[i][1], pairs[i][0]);
        size_t negative = 0, count = jx_yaml_length(wanted);
        while (negative < count && jx_yaml_text(jx_yaml_item(wanted, negative)) &&
               *jx_yaml_item(wanted, negative)->text == '!')
            negative++;
        if (count && negative == count)
            jx_problems_add(checker->problems, JX_PROBLEM_WARNING, wanted->at,
                            "every pattern starts with '!', so nothing matches; use '%s'",
                            pairs[i][1]);
    }
}

static void check_cron(JxChecker *checker, const JxYaml *cron)
{
    g_autoptr(GError) error = NULL;
    size_t fault;
    if (!jx_cron_check(cron->text, &fault, &error))
        jx_problems_add_in(checker->problems, JX_PROBLEM_ERROR, cron, fault, "%s", error->message);
}

void jx_check_input_value(const JxYaml *input, const JxYaml *value, JxSeverity severity,
                          JxProblems *problems)
{
    const char *type = jx_yaml_get_text(input, "type");
    if (!type || jx_template_is_dynamic(value))
        return;
    bool truth;
    double number;
    const JxExprScope none = {0};
    if ((g_str_equal(type, "boolean") && !jx_template_boolean(value, &none, &truth, NULL)) ||
        (g_str_equal(type, "number") && !jx_template_number(value, &none, &number, NULL)))
        jx_problems_add(problems, severity, value->at, "this input is a %s, and '%s' is not", type,
                        value->text);
}

static void check_input(JxChecker *checker, const JxYaml *input)
{
    jx_check_input_value(input, jx_yaml_get(input, "default"), JX_PROBLEM_SCRIPT,
                         checker->problems);
    if (g_strcmp0(jx_yaml_get_text(input, "type"), "choice") != 0)
        return;
    const JxYaml *options = jx_yaml_get(input, "options"), *preset = jx_yaml_get(input, "default");
    if (!jx_yaml_length(options)) {
        jx_problems_error(checker->problems, input, "an input of type choice needs 'options'");
        return;
    }
    for (size_t i = 0; i < options->count; i++) {
        if (!jx_yaml_text(preset) || g_str_equal(options->items[i]->text, preset->text))
            return;
    }
    jx_problems_add(checker->problems, JX_PROBLEM_WARNING, preset->at,
                    "the default '%s' is not among the options", preset->text);
}

static const JxShape pattern = {JX_TAKES_TEXT, .verbatim = true};
static const JxShape patterns = {JX_TAKES_TEXT | JX_TAKES(LIST) | JX_TAKES(NULL), .items = &pattern,
                                 .verbatim = true};

/* clang-format off */
#define FILTER(NAME) {NAME, &patterns}, {NAME "-ignore", &patterns}
#define TYPES {"types", &patterns}
#define EVENT(...) {JX_TAKES_OPTIONAL_MAP, .fields = (const JxKey[]){__VA_ARGS__, {NULL}}, \
                    .check = check_filters, .ignores_other_keys = true}

static const JxShape activity = EVENT(TYPES);
static const JxShape push = EVENT(FILTER("branches"), FILTER("tags"), FILTER("paths"));
static const JxShape pull_request = EVENT(TYPES, FILTER("branches"), FILTER("paths"));
static const JxShape merge_group = EVENT(TYPES, FILTER("branches"));
static const JxShape workflow_run = EVENT(TYPES, FILTER("branches"), {"workflows", &patterns});
static const JxShape image_version = EVENT(TYPES, {"names", &patterns}, {"versions", &patterns});

static const JxShape cron = {JX_TAKES(STRING), .check = check_cron};
static const JxShape schedule_entry = {JX_TAKES(MAP), .ignores_other_keys = true,
                                       .fields = (const JxKey[]){
    {"cron", &cron, .use = JX_KEY_REQUIRED},
    {"timezone", &jx_shape_word},
    {NULL},
}};
static const JxShape schedule = {JX_TAKES(LIST), .items = &schedule_entry};

static const JxShape dispatch_type = {
    JX_TAKES(STRING), JX_WORDS("string", "boolean", "choice", "number", "environment")};
static const JxShape choices = {JX_TAKES(LIST), .items = &jx_shape_plain_text};
static const JxShape dispatch_input = {JX_TAKES_OPTIONAL_MAP, .check = check_input,
                                       .ignores_other_keys = true, .fields = (const JxKey[]){
    {"description", &jx_shape_plain_text},
    {"type", &dispatch_type},
    {"required", &jx_shape_boolean},
    {"default", &jx_shape_plain_text},
    {"options", &choices},
    {NULL},
}};
static const JxShape dispatch_inputs = {JX_TAKES_OPTIONAL_MAP, .values = &dispatch_input};
static const JxShape workflow_dispatch = EVENT({"inputs", &dispatch_inputs});

static const JxShape call_type = {JX_TAKES(STRING), JX_WORDS("string", "boolean", "number")};
static const JxShape call_input = {JX_TAKES(MAP), .check = check_input, .fields = (const JxKey[]){
    {"description", &jx_shape_plain_text},
    {"type", &call_type, .use = JX_KEY_REQUIRED},
    {"required", &jx_shape_boolean},
    {"default", &jx_shape_text, "github inputs vars"},
    {NULL},
}};
static const JxShape call_secret = {JX_TAKES_OPTIONAL_MAP, .fields = (const JxKey[]){
    {"description", &jx_shape_plain_text},
    {"required", &jx_shape_boolean},
    {NULL},
}};
static const JxShape call_output = {JX_TAKES(MAP), .fields = (const JxKey[]){
    {"description", &jx_shape_plain_text},
    {"value", &jx_shape_text, "github inputs vars jobs", JX_KEY_REQUIRED},
    {NULL},
}};
static const JxShape call_inputs = {JX_TAKES_OPTIONAL_MAP, .values = &call_input};
static const JxShape call_secrets = {JX_TAKES_OPTIONAL_MAP, .values = &call_secret};
static const JxShape call_outputs = {JX_TAKES_OPTIONAL_MAP, .values = &call_output};
static const JxShape workflow_call = {JX_TAKES_OPTIONAL_MAP, .fields = (const JxKey[]){
    {"inputs", &call_inputs},
    {"secrets", &call_secrets},
    {"outputs", &call_outputs},
    {NULL},
}};
/* clang-format on */

static const JxKey events[] = {
    {"branch_protection_rule", &activity},
    {"check_run", &activity},
    {"check_suite", &activity},
    {"create", &activity},
    {"delete", &activity},
    {"deployment", &activity},
    {"deployment_status", &activity},
    {"discussion", &activity},
    {"discussion_comment", &activity},
    {"dynamic", &activity},
    {"fork", &activity},
    {"gollum", &activity},
    {"image_version", &image_version},
    {"interactive_component", &activity},
    {"issue_comment", &activity},
    {"issues", &activity},
    {"label", &activity},
    {"member", &activity},
    {"merge_group", &merge_group},
    {"milestone", &activity},
    {"page_build", &activity},
    {"project", &activity},
    {"project_card", &activity},
    {"project_column", &activity},
    {"public", &activity},
    {"pull_request", &pull_request},
    {"pull_request_review", &activity},
    {"pull_request_review_comment", &activity},
    {"pull_request_target", &pull_request},
    {"push", &push},
    {"registry_package", &activity},
    {"release", &activity},
    {"repository_dispatch", &activity},
    {"schedule", &schedule},
    {"status", &activity},
    {"watch", &activity},
    {"workflow_call", &workflow_call},
    {"workflow_dispatch", &workflow_dispatch},
    {"workflow_run", &workflow_run},
    {NULL},
};

bool jx_event_has_key(const char *event, const char *key)
{
    for (const JxKey *known = events; known->key; known++) {
        for (const JxKey *field = known->shape->fields; field && field->key; field++) {
            if (g_str_equal(known->key, event) && g_str_equal(field->key, key))
                return true;
        }
    }
    return false;
}

#define PULL_REQUEST_TYPES                                                                    \
    "opened closed reopened edited synchronize assigned unassigned labeled unlabeled locked " \
    "unlocked enqueued dequeued milestoned demilestoned stacked converted_to_draft "          \
    "ready_for_review review_requested review_request_removed auto_merge_enabled "            \
    "auto_merge_disabled"

/* Of the events that start builds and tests. With a misspelt type, the workflow never starts. */
static const struct {
    const char *event, *types;
} activities[] = {
    {"issue_comment", "created edited deleted"},
    {"merge_group", "checks_requested"},
    {"pull_request", PULL_REQUEST_TYPES},
    {"pull_request_review", "submitted edited dismissed"},
    {"pull_request_target", PULL_REQUEST_TYPES},
    {"release", "created edited deleted published unpublished prereleased released"},
    {"workflow_run", "requested in_progress completed"},
};

static void check_types(JxChecker *checker, const char *event, const JxYaml *types)
{
    for (size_t i = 0; types && i < G_N_ELEMENTS(activities); i++) {
        if (!g_str_equal(event, activities[i].event))
            continue;
        g_auto(GStrv) known = g_strsplit(activities[i].types, " ", -1);
        for (size_t t = 0; t < jx_yaml_length(types); t++) {
            const JxYaml *type = jx_yaml_item(types, t);
            if (g_strv_contains((const char *const *)known, type->text))
                continue;
            g_autofree char *suggestion = jx_suggestion(type->text, (const char *const *)known);
            jx_problems_add(checker->problems, JX_PROBLEM_WARNING, type->at,
                            "%s has no activity type '%s'%s", event, type->text, suggestion);
        }
    }
}

static void check_event(JxChecker *checker, const JxYaml *name, const JxYaml *settings)
{
    const char *names[G_N_ELEMENTS(events)] = {NULL};
    if (!jx_check_shape(checker, name, &jx_shape_word, NULL, "an event"))
        return;
    for (size_t i = 0; events[i].key; i++) {
        names[i] = events[i].key;
        if (!g_str_equal(name->text, names[i]))
            continue;
        g_autofree char *what = g_strdup_printf("'%s'", name->text);
        if (settings && jx_check_shape(checker, settings, events[i].shape, NULL, what))
            check_types(checker, name->text, jx_yaml_get(settings, "types"));
        else if (!settings && events[i].shape == &schedule)
            jx_problems_error(checker->problems, name, "'schedule' needs a list of '- cron: ...'");
        return;
    }
    g_autofree char *suggestion = jx_suggestion(name->text, names);
    jx_problems_error(checker->problems, name, "unknown event '%s'%s", name->text, suggestion);
}

static void walk_events(JxChecker *checker, const JxYaml *on, const char *names)
{
    if (!jx_yaml_length(on))
        jx_problems_error(checker->problems, on, "'on' names no event");
    for (size_t i = 0; i < jx_yaml_length(on); i++) {
        if (on->kind == JX_YAML_MAP)
            check_event(checker, on->keys[i], on->items[i]);
        else
            check_event(checker, jx_yaml_item(on, i), NULL);
    }
}

const JxShape jx_shape_events = {JX_TAKES(STRING) | JX_TAKES(LIST) | JX_TAKES(MAP),
                                 .walk = walk_events};
