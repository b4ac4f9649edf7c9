#include "workflow/model/step_shapes.h"

#include "base/image_reference.h"
#include "workflow/model/docker_lines.h"
#include "workflow/model/step_shell.h"

#include <string.h>

#define JOB_STEP_NAMES JX_COMPOSITE_NAMES " needs"
#define STATUS " " JX_EXPR_STATUS_FUNCTIONS

static void check_shell(JxChecker *checker, const JxYaml *shell)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(JxStepShell) parsed = jx_step_shell_parse(shell->text, &error);
    if (!parsed)
        jx_problems_add(checker->problems, JX_PROBLEM_SCRIPT, shell->at, "%s", error->message);
}

const JxShape jx_shape_shell = {JX_TAKES(STRING), .check = check_shell};

static void check_script(JxChecker *checker, const JxYaml *step)
{
    const char *shell = jx_yaml_get_text(step, "shell");
    if (!shell)
        shell = jx_yaml_get_text(jx_run_defaults(checker->root, checker->job), "shell");
    g_autofree char *program = shell ? g_strndup(shell, strcspn(shell, " ")) : g_strdup("sh");
    const JxYaml *script = jx_yaml_get(step, "run");
    if (!jx_yaml_text(script) || !*script->text)
        jx_problems_add(checker->problems, JX_PROBLEM_WARNING, script->at, "this script is empty");
    else if (g_str_has_suffix(program, "sh") && !g_str_has_suffix(program, "pwsh"))
        jx_check_docker_lines(script, checker->problems);
}

static void check_action(JxChecker *checker, const JxYaml *step)
{
    g_autoptr(JxUses) uses = jx_check_uses(checker, step);
    g_autoptr(GError) error = NULL;
    if (!uses || uses->kind == JX_USES_REMOTE)
        return;
    if (uses->kind != JX_USES_IMAGE && checker->local)
        checker->local->check(step, false, uses, checker->problems, checker->local->data);
    else if (uses->kind == JX_USES_IMAGE && !jx_reference_check(uses->path, &error))
        jx_problems_add(checker->problems, JX_PROBLEM_SCRIPT, jx_yaml_get(step, "uses")->at, "%s",
                        error->message);
}

/* clang-format off */
#define STEP_FIELDS(NAMES, CONDITION_NAMES)              \
    {"name", &jx_shape_text, NAMES},                     \
    {"id", &jx_shape_word},                              \
    {"if", &jx_shape_condition, CONDITION_NAMES STATUS}, \
    {"env", &jx_shape_variables, NAMES},                 \
    {"continue-on-error", &jx_shape_boolean, NAMES}
#define RUN_FIELDS(NAMES) {"run", &jx_shape_text, NAMES}, {"working-directory", &jx_shape_text, NAMES}
#define USES_FIELDS(NAMES) {"uses", &jx_shape_word}, {"with", &jx_shape_variables, NAMES}

#define WITH_SECRETS JOB_STEP_NAMES " secrets"
#define JOB_STEP_FIELDS                                   \
    STEP_FIELDS(WITH_SECRETS, JOB_STEP_NAMES),            \
    {"timeout-minutes", &jx_shape_minutes, WITH_SECRETS}, \
    {"background", &jx_shape_boolean, WITH_SECRETS, JX_KEY_UNSUPPORTED}
#define STEP(CHECK, ...) \
    {JX_TAKES(MAP), .check = CHECK, .fields = (const JxKey[]){__VA_ARGS__, {NULL}}}

typedef struct {
    JxShape script, action, other;
} StepShapes;

static const StepShapes job_step = {
    STEP(check_script, JOB_STEP_FIELDS, RUN_FIELDS(WITH_SECRETS), {"shell", &jx_shape_shell}),
    STEP(check_action, JOB_STEP_FIELDS, USES_FIELDS(WITH_SECRETS)),
    STEP(NULL, JOB_STEP_FIELDS,
         {"wait", &jx_shape_prose, .use = JX_KEY_UNSUPPORTED},
         {"wait-all", &jx_shape_prose, .use = JX_KEY_UNSUPPORTED},
         {"cancel", &jx_shape_prose, .use = JX_KEY_UNSUPPORTED},
         {"parallel", &jx_shape_prose, .use = JX_KEY_UNSUPPORTED}),
};

#define COMPOSITE_STEP_FIELDS STEP_FIELDS(JX_COMPOSITE_NAMES, JX_COMPOSITE_NAMES)
static const StepShapes composite_step = {
    STEP(check_script, COMPOSITE_STEP_FIELDS, RUN_FIELDS(JX_COMPOSITE_NAMES),
         {"shell", &jx_shape_shell, JX_COMPOSITE_NAMES, JX_KEY_REQUIRED}),
    STEP(check_action, COMPOSITE_STEP_FIELDS, USES_FIELDS(JX_COMPOSITE_NAMES)),
    STEP(NULL, COMPOSITE_STEP_FIELDS),
};
/* clang-format on */

static bool has_unsupported_key(const JxYaml *step, const JxShape *shape)
{
    for (const JxKey *field = shape->fields; field->key; field++) {
        if (field->shape == &jx_shape_prose && jx_yaml_get(step, field->key))
            return true;
    }
    return false;
}

static void check_step(JxChecker *checker, const JxYaml *step, const StepShapes *shapes)
{
    const JxYaml *run = jx_yaml_key(step, "run"), *uses = jx_yaml_key(step, "uses");
    if (run && uses) {
        jx_problems_error(checker->problems, run->at.line > uses->at.line ? run : uses,
                          "a step has 'run' or 'uses', not both; is a '-' missing?");
    } else if (uses) {
        jx_check_shape(checker, step, &shapes->action, NULL, "a 'uses' step");
    } else if (has_unsupported_key(step, &shapes->other)) {
        jx_check_shape(checker, step, &shapes->other, NULL, "a step");
    } else if (run) {
        jx_check_shape(checker, step, &shapes->script, NULL, "a 'run' step");
    } else {
        JxShape unchecked = jx_yaml_get(step, "with") ? shapes->action : shapes->script;
        unchecked.check = NULL;
        jx_check_shape(checker, step, &unchecked, NULL, "a step");
        if (step->kind == JX_YAML_MAP)
            jx_problems_error(checker->problems, step, "a step needs 'run' or 'uses'");
    }
}

void jx_know_step_ids(JxChecker *checker, const JxYaml *steps)
{
    jx_know_context(checker, "steps");
    for (size_t i = 0; i < jx_yaml_length(steps); i++) {
        const char *id = jx_yaml_get_text(jx_yaml_item(steps, i), "id");
        if (id)
            jx_know_key(checker, "steps", id);
    }
}

/* A step sees those before it. After the walk all are known again, for the outputs. */
static void walk_steps(JxChecker *checker, const JxYaml *steps, const StepShapes *shapes)
{
    jx_know_context(checker, "steps");
    for (size_t i = 0; i < steps->count; i++) {
        check_step(checker, steps->items[i], shapes);
        const JxYaml *id = jx_yaml_get(steps->items[i], "id");
        if (jx_yaml_text(id) && !jx_template_is_dynamic(id) && jx_check_id(checker, id) &&
            !jx_know_key(checker, "steps", id->text))
            jx_problems_error(checker->problems, id, "an earlier step has the id '%s' too",
                              id->text);
    }
}

static void walk_job_steps(JxChecker *checker, const JxYaml *steps, const char *names)
{
    if (!steps->count)
        jx_problems_error(checker->problems, steps, "'steps' has no step");
    walk_steps(checker, steps, &job_step);
}

static void walk_composite_steps(JxChecker *checker, const JxYaml *steps, const char *names)
{
    walk_steps(checker, steps, &composite_step);
}

const JxShape jx_shape_job_steps = {JX_TAKES(LIST), .walk = walk_job_steps};
const JxShape jx_shape_composite_steps = {JX_TAKES(LIST), .walk = walk_composite_steps};
