#include "workflow/model/action_yaml.h"

#include "workflow/model/step_shapes.h"
#include "workflow/model/workflow_yaml.h"

#define STAGE_NAMES JX_COMPOSITE_NAMES " " JX_EXPR_STATUS_FUNCTIONS

static bool kind_of(const JxYaml *runs, JxActionKind *kind)
{
    static const struct {
        const char *using;
        JxActionKind kind;
    } kinds[] = {
        {"composite", JX_ACTION_COMPOSITE}, {"docker", JX_ACTION_DOCKER},
        {"node12", JX_ACTION_NODE},         {"node16", JX_ACTION_NODE},
        {"node20", JX_ACTION_NODE},         {"node24", JX_ACTION_NODE},
    };
    const char *using = jx_yaml_get_text(runs, "using");
    for (size_t i = 0; using && i < G_N_ELEMENTS(kinds); i++) {
        *kind = kinds[i].kind;
        if (g_ascii_strcasecmp(using, kinds[i].using) == 0)
            return true;
    }
    return false;
}

/* clang-format off */
#define STAGE_CONDITIONS \
    {"pre-if", &jx_shape_condition, STAGE_NAMES}, {"post-if", &jx_shape_condition, STAGE_NAMES}

static const JxShape arguments = {JX_TAKES(LIST), .items = &jx_shape_text};
static const JxShape runs_by_kind[] = {
    [JX_ACTION_COMPOSITE] = {.fields = (const JxKey[]){
        {"using", &jx_shape_word},
        {"steps", &jx_shape_composite_steps, .use = JX_KEY_REQUIRED},
        {NULL},
    }},
    [JX_ACTION_NODE] = {.fields = (const JxKey[]){
        {"using", &jx_shape_word},
        {"main", &jx_shape_word, .use = JX_KEY_REQUIRED},
        {"pre", &jx_shape_word},
        {"post", &jx_shape_word},
        STAGE_CONDITIONS,
        {NULL},
    }},
    [JX_ACTION_DOCKER] = {.fields = (const JxKey[]){
        {"using", &jx_shape_word},
        {"image", &jx_shape_word, .use = JX_KEY_REQUIRED},
        {"entrypoint", &jx_shape_word},
        {"pre-entrypoint", &jx_shape_word},
        {"post-entrypoint", &jx_shape_word},
        {"args", &arguments, "inputs"},
        {"env", &jx_shape_variables, "inputs"},
        STAGE_CONDITIONS,
        {NULL},
    }},
};
/* clang-format on */

static void walk_runs(JxChecker *checker, const JxYaml *runs, const char *names)
{
    JxActionKind kind;
    const JxYaml *using = jx_yaml_get(runs, "using");
    if (kind_of(runs, &kind))
        jx_check_fields(checker, runs, &runs_by_kind[kind], names, "'runs'");
    else
        jx_problems_error(checker->problems, using ? using : runs,
                          "'runs' needs 'using', which is composite, docker, node20 or node24");
}

/* GitHub lets an action and its inputs have keys of their own. */
/* clang-format off */
static const JxShape input = {JX_TAKES_OPTIONAL_MAP, .values = &jx_shape_prose,
                              .fields = (const JxKey[]){
    {"default", &jx_shape_text, JX_COMPOSITE_NAMES},
    {NULL},
}};
static const JxShape output = {JX_TAKES_OPTIONAL_MAP, .fields = (const JxKey[]){
    {"description", &jx_shape_plain_text},
    {"value", &jx_shape_text, JX_COMPOSITE_NAMES},
    {NULL},
}};
static const JxShape inputs = {JX_TAKES_OPTIONAL_MAP, .values = &input};
static const JxShape outputs = {JX_TAKES_OPTIONAL_MAP, .values = &output};
static const JxShape runs = {JX_TAKES(MAP), .walk = walk_runs};
static const JxShape shape = {JX_TAKES(MAP), .values = &jx_shape_prose, .fields = (const JxKey[]){
    {"inputs", &inputs},
    {"outputs", &outputs},
    {"runs", &runs, .use = JX_KEY_REQUIRED},
    {NULL},
}};
/* clang-format on */

static const JxYaml *map_under(const JxYaml *root, const char *key)
{
    const JxYaml *node = jx_yaml_get(root, key);
    return jx_yaml_is(node, JX_YAML_MAP) ? node : NULL;
}

JxAction *jx_action_new(JxYamlFile *file, JxProblems *problems)
{
    g_autoptr(JxAction) action = g_new(JxAction, 1);
    const JxYaml *root = jx_yaml_root(file);
    *action = (JxAction){
        .file = file,
        .runs = map_under(root, "runs"),
        .inputs = map_under(root, "inputs"),
        .outputs = map_under(root, "outputs"),
    };
    kind_of(action->runs, &action->kind);

    json_auto_t *known = json_object();
    JxChecker checker = {problems, .known = known};
    jx_know_context(&checker, "inputs");
    jx_know_keys(&checker, "inputs", action->inputs);
    jx_know_step_ids(&checker, jx_yaml_get(action->runs, "steps"));
    return jx_check_shape(&checker, root, &shape, NULL, "the action") ? g_steal_pointer(&action)
                                                                      : NULL;
}

JxAction *jx_action_load(const char *path, JxProblems *problems)
{
    JxYamlFile *file = jx_workflow_read_file(path, problems);
    return file ? jx_action_new(file, problems) : NULL;
}

void jx_action_free(JxAction *action)
{
    if (!action)
        return;
    jx_yaml_file_free(action->file);
    g_free(action);
}

char *jx_action_file(const char *folder)
{
    static const char *const names[] = {"action.yml", "action.yaml"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(folder, names[i], NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&path);
    }
    return NULL;
}
