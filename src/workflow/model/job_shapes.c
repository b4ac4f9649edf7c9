#include "workflow/model/job_shapes.h"

#include "base/image_reference.h"
#include "base/text.h"
#include "plan/graph.h"
#include "plan/matrix.h"
#include "spec/parse.h"
#include "spec/spec.h"
#include "workflow/model/command_line.h"
#include "workflow/model/step_shapes.h"

#include <math.h>
#include <string.h>

#define RUN_NAMES "github inputs vars needs"
#define JOB_NAMES RUN_NAMES " strategy matrix"
#define RUNNER_NAMES JOB_NAMES " secrets env job runner"

static void check_concurrency(JxChecker *checker, const JxYaml *concurrency)
{
    const JxYaml *cancel = jx_yaml_get(concurrency, "cancel-in-progress");
    if (cancel && cancel->boolean && g_strcmp0(jx_yaml_get_text(concurrency, "queue"), "max") == 0)
        jx_problems_error(checker->problems, cancel,
                          "'cancel-in-progress' cannot be true with 'queue: max'");
}

static void check_matrix(JxChecker *checker, const JxYaml *matrix)
{
    if (jx_template_is_dynamic(matrix))
        return;
    json_auto_t *value = jx_yaml_to_json(matrix);
    g_autoptr(GError) error = NULL;
    JxMatrixFault fault = {NULL, -1};
    json_auto_t *legs = jx_matrix_expand(value, JX_WORKFLOW_MAX_LEGS, &fault, &error);
    if (!legs)
        jx_problems_error(checker->problems, jx_matrix_fault_node(matrix, &fault), "%s",
                          error->message);
    else if (!json_array_size(legs))
        jx_problems_add(checker->problems, JX_PROBLEM_WARNING, matrix->at,
                        "the matrix has no combination, so the job runs once without one");
}

static void check_count(JxChecker *checker, const JxYaml *count)
{
    if (!(count->number >= 1) || count->number != floor(count->number))
        jx_problems_error(checker->problems, count, "this must be a whole number, 1 or more");
}

static void check_labels(JxChecker *checker, const JxYaml *runs_on)
{
    bool map = runs_on->kind == JX_YAML_MAP;
    const JxYaml *labels = map ? jx_yaml_get(runs_on, "labels") : runs_on;
    if (!jx_yaml_length(runs_on) || g_strcmp0(runs_on->text, "") == 0)
        jx_problems_error(checker->problems, runs_on, "'runs-on' names no label");
    for (size_t i = 0; i < jx_yaml_length(labels); i++) {
        const JxYaml *label = jx_yaml_item(labels, i);
        if (g_ascii_strncasecmp(label->text, "windows", 7) == 0 ||
            g_ascii_strncasecmp(label->text, "macos", 5) == 0)
            jx_problems_add(checker->problems, JX_PROBLEM_WARNING, label->at,
                            "this job is for '%s', but jobexec runs jobs on Linux", label->text);
    }
}

/* GitHub refuses any other scope. A run goes on, since the key means nothing to it. */
static void check_scopes(JxChecker *checker, const JxYaml *permissions)
{
    static const char *const scopes[] = {"actions",
                                         "artifact-metadata",
                                         "attestations",
                                         "checks",
                                         "code-quality",
                                         "contents",
                                         "copilot-requests",
                                         "deployments",
                                         "discussions",
                                         "drives",
                                         "id-token",
                                         "issues",
                                         "models",
                                         "packages",
                                         "pages",
                                         "pull-requests",
                                         "repository-projects",
                                         "security-events",
                                         "statuses",
                                         "vulnerability-alerts",
                                         NULL};
    for (size_t i = 0; i < permissions->count; i++) {
        const JxYaml *scope = permissions->keys[i];
        if (g_strv_contains(scopes, scope->text))
            continue;
        /* One that is like none of them may be newer than this list. */
        g_autofree char *suggestion = jx_suggestion(scope->text, scopes);
        jx_problems_add(checker->problems, *suggestion ? JX_PROBLEM_SCRIPT : JX_PROBLEM_WARNING,
                        scope->at, "unknown permission '%s'%s", scope->text, suggestion);
    }
}

/* These would show only when the job starts, perhaps hours into a run. */
static void check_image(JxChecker *checker, const JxYaml *image)
{
    g_autofree char *name = g_strstrip(g_strdup(jx_yaml_text(image) ? image->text : ""));
    g_autoptr(GError) error = NULL;
    if (*name && !jx_reference_check(jx_without_docker_scheme(name), &error))
        jx_problems_add(checker->problems, JX_PROBLEM_SCRIPT, image->at, "%s", error->message);
}

/* Options of `jobexec run` that work in a workflow, and that `docker create` lacks. */
static const char *const OWN_OPTIONS[] = {
    "accel",       "accel-wait",         "accel-all",     "accel-share",  "priority", "secret",
    "secret-file", "pull-stall-timeout", "seccomp-allow", "seccomp-deny", NULL};

static void check_options(JxChecker *checker, const JxYaml *options)
{
    g_autofree char *text = g_strstrip(g_strdup(jx_yaml_text(options) ? options->text : ""));
    g_autoptr(JxSpec) spec = jx_spec_new_lint();
    g_auto(GStrv) words = jx_split_options(text);
    g_autoptr(GError) error = NULL;
    if (!jx_spec_parse_options(spec, (const char *const *)words, &error)) {
        bool has_quote = strstr(text, " '") || strstr(text, "='");
        jx_problems_add(checker->problems, JX_PROBLEM_WARNING, options->at,
                        "the job will fail on these options: %s%s", error->message,
                        has_quote ? " (as on GitHub, only double quotes group words here)" : "");
        return;
    }
    g_auto(GStrv) on_github = jx_split_command_line(text);
    if (!g_strv_equal((const char *const *)words, (const char *const *)on_github))
        jx_problems_add(checker->problems, JX_PROBLEM_WARNING, options->at,
                        "GitHub's runner does not part options at a line break; write >- for |");
    for (const char *const *name = OWN_OPTIONS; *name; name++) {
        if (jx_spec_given(spec, *name))
            jx_problems_add(checker->problems, JX_PROBLEM_WARNING, options->at,
                            "--%s is not an option of Docker, so GitHub's runner will refuse it%s",
                            *name,
                            g_str_equal(*name, "accel")
                                ? "; `jobexec workflow -A LABEL=VENDOR:N` gives cards from outside"
                                : "");
    }
}

static void check_call(JxChecker *checker, const JxYaml *job)
{
    g_autoptr(JxUses) uses = jx_check_uses(checker, job);
    if (!uses)
        return;
    if (uses->kind == JX_USES_IMAGE ||
        (!g_str_has_suffix(uses->path, ".yml") && !g_str_has_suffix(uses->path, ".yaml")))
        jx_problems_error(checker->problems, jx_yaml_get(job, "uses"),
                          "a job's 'uses' names a workflow file, such as "
                          "./.github/workflows/test.yml; an action goes in a step");
    else if (uses->kind != JX_USES_REMOTE && checker->local)
        checker->local->check(job, true, uses, checker->problems, checker->local->data);
}

/* clang-format off */
static const JxShape queue = {JX_TAKES(STRING), JX_WORDS("single", "max")};
const JxShape jx_shape_concurrency = {JX_TAKES_TEXT | JX_TAKES(MAP), .check = check_concurrency,
                                      .fields = (const JxKey[]){
    {"group", &jx_shape_word, .use = JX_KEY_REQUIRED},
    {"cancel-in-progress", &jx_shape_boolean},
    {"queue", &queue},
    {NULL},
}};

static const JxShape level = {JX_TAKES(STRING), JX_WORDS("read", "write", "none")};
const JxShape jx_shape_permissions = {JX_TAKES(STRING) | JX_TAKES_OPTIONAL_MAP,
                                      JX_WORDS("read-all", "write-all"), .values = &level,
                                      .check = check_scopes};

static const JxShape run_defaults = {JX_TAKES(MAP), .fields = (const JxKey[]){
    {"shell", &jx_shape_shell},
    {"working-directory", &jx_shape_word},
    {NULL},
}};
const JxShape jx_shape_defaults = {JX_TAKES(MAP), .fields = (const JxKey[]){
    {"run", &run_defaults},
    {NULL},
}};

static const JxShape count = {JX_TAKES(NUMBER), .check = check_count};
static const JxShape vector = {JX_TAKES(LIST), .items = &jx_shape_anything};
static const JxShape matrix = {JX_TAKES(MAP), .values = &vector, .check = check_matrix};
static const JxShape strategy = {JX_TAKES(MAP), .fields = (const JxKey[]){
    {"matrix", &matrix},
    {"fail-fast", &jx_shape_boolean},
    {"max-parallel", &count},
    {NULL},
}};

static const JxShape runs_on = {JX_TAKES_TEXT | JX_TAKES(LIST) | JX_TAKES(MAP), .check = check_labels,
                                .items = &jx_shape_word, .fields = (const JxKey[]){
    {"group", &jx_shape_word},
    {"labels", &jx_shape_words},
    {NULL},
}};

static const JxShape environment = {JX_TAKES_TEXT | JX_TAKES(MAP), .fields = (const JxKey[]){
    {"name", &jx_shape_word, .use = JX_KEY_REQUIRED},
    {"url", &jx_shape_text, JOB_NAMES " env job runner steps"},
    {"deployment", &jx_shape_boolean},
    {NULL},
}};

static const JxShape word_list = {JX_TAKES(LIST), .items = &jx_shape_word};
static const JxShape credentials = {JX_TAKES(MAP), .fields = (const JxKey[]){
    {"username", &jx_shape_text},
    {"password", &jx_shape_text},
    {NULL},
}};
static const JxShape image = {JX_TAKES_TEXT | JX_TAKES(NULL), .check = check_image};
static const JxShape options = {JX_TAKES_TEXT | JX_TAKES(NULL), .check = check_options};
#define CONTAINER_FIELDS                                      \
    {"image", &image, .use = JX_KEY_REQUIRED},              \
    {"options", &options},                                    \
    {"env", &jx_shape_variables, RUNNER_NAMES " steps"},      \
    {"ports", &word_list},                                    \
    {"volumes", &word_list},                                  \
    {"credentials", &credentials, JOB_NAMES " secrets env"}
static const JxShape container = {JX_TAKES_TEXT | JX_TAKES_OPTIONAL_MAP, .check = check_image,
                                  .fields = (const JxKey[]){
    CONTAINER_FIELDS,
    {NULL},
}};
static const JxShape service = {JX_TAKES_TEXT | JX_TAKES(MAP), .check = check_image,
                                .fields = (const JxKey[]){
    CONTAINER_FIELDS,
    {"entrypoint", &jx_shape_text},
    {"command", &jx_shape_text},
    {NULL},
}};
static const JxShape services = {JX_TAKES(MAP), .values = &service};

static const JxShape needs = {JX_TAKES_TEXT | JX_TAKES(LIST), .items = &jx_shape_word};
static const JxShape secrets = {JX_TAKES(STRING) | JX_TAKES_OPTIONAL_MAP, JX_WORDS("inherit"),
                                .values = &jx_shape_text};

#define COMMON_FIELDS                                                  \
    {"name", &jx_shape_text, JOB_NAMES},                               \
    {"needs", &needs},                                                 \
    {"if", &jx_shape_condition, RUN_NAMES " " JX_EXPR_STATUS_FUNCTIONS}, \
    {"strategy", &strategy, RUN_NAMES},                                \
    {"concurrency", &jx_shape_concurrency, JOB_NAMES},                 \
    {"permissions", &jx_shape_permissions}

static const JxShape running_job = {JX_TAKES(MAP), .fields = (const JxKey[]){
    COMMON_FIELDS,
    {"runs-on", &runs_on, JOB_NAMES, JX_KEY_REQUIRED},
    {"steps", &jx_shape_job_steps, .use = JX_KEY_REQUIRED},
    {"timeout-minutes", &jx_shape_minutes, JOB_NAMES},
    {"cancel-timeout-minutes", &jx_shape_minutes, JOB_NAMES, JX_KEY_UNSUPPORTED},
    {"continue-on-error", &jx_shape_boolean, JOB_NAMES},
    {"container", &container, JOB_NAMES},
    {"services", &services, JOB_NAMES},
    {"env", &jx_shape_variables, JOB_NAMES " secrets"},
    {"environment", &environment, JOB_NAMES},
    {"defaults", &jx_shape_defaults, JOB_NAMES " env"},
    {"outputs", &jx_shape_variables, RUNNER_NAMES " steps"},
    {"snapshot", &jx_shape_prose, .use = JX_KEY_UNSUPPORTED},
    {NULL},
}};

static const JxShape calling_job = {JX_TAKES(MAP), .check = check_call,
                                    .fields = (const JxKey[]){
    COMMON_FIELDS,
    {"uses", &jx_shape_word},
    {"with", &jx_shape_variables, JOB_NAMES},
    {"secrets", &secrets, JOB_NAMES " secrets"},
    {NULL},
}};
/* clang-format on */

static bool has_literal_keys(const JxYaml *map)
{
    for (size_t i = 0; map->keys && i < map->count; i++) {
        if (jx_template_is_dynamic(map->keys[i]))
            return false;
    }
    return map->kind == JX_YAML_MAP;
}

static void know_matrix(JxChecker *checker, const JxYaml *job)
{
    const JxYaml *settings = jx_yaml_get(job, "strategy"), *axes = jx_yaml_get(settings, "matrix");
    const JxYaml *include = jx_yaml_get(axes, "include");
    bool literal = axes ? has_literal_keys(axes) : !jx_yaml_text(settings);
    jx_know_context(checker, "matrix");
    jx_know_keys(checker, "matrix", axes);
    for (size_t i = 0; i < jx_yaml_length(include); i++) {
        literal &= has_literal_keys(jx_yaml_item(include, i));
        jx_know_keys(checker, "matrix", jx_yaml_item(include, i));
    }
    if (!literal)
        json_object_del(checker->known, "matrix");
}

static void check_job(JxChecker *checker, const JxYaml *id, const JxYaml *job)
{
    checker->job = job;
    know_matrix(checker, job);
    jx_know_context(checker, "needs");
    const JxYaml *needed = jx_yaml_get(job, "needs");
    for (size_t i = 0; i < jx_yaml_length(needed); i++) {
        if (jx_yaml_text(jx_yaml_item(needed, i)))
            jx_know_key(checker, "needs", jx_yaml_item(needed, i)->text);
    }
    jx_know_step_ids(checker, jx_yaml_get(job, "steps"));

    bool calls = jx_yaml_get(job, "uses");
    g_autofree char *what =
        g_strdup_printf("job '%s'%s", id->text, calls ? ", which calls a workflow" : "");
    jx_check_id(checker, id);
    jx_check_shape(checker, job, calls ? &calling_job : &running_job, NULL, what);
}

static void fail_need(JxChecker *checker, const JxYaml *jobs, const JxYaml *need)
{
    /* The search is slow enough to matter in a file of nothing but such faults. */
    bool shown = jx_problems_count(checker->problems, JX_PROBLEM_ERROR) < JX_PROBLEMS_MOST_SHOWN;
    g_autofree const char **ids = jx_yaml_texts(shown ? jobs : NULL);
    g_autofree char *suggestion = jx_suggestion(need->text, ids);
    jx_problems_error(checker->problems, need, "'needs' names '%s', but there is no such job%s",
                      need->text, suggestion);
}

static void check_graph(JxChecker *checker, const JxYaml *jobs)
{
    JxNode *graph = jx_graph_new();
    for (size_t i = 0; i < jobs->count; i++)
        jx_node_add(graph, jobs->keys[i]->text);
    for (size_t i = 0; i < jobs->count; i++) {
        const JxYaml *needed = jx_yaml_get(jobs->items[i], "needs");
        for (size_t j = 0; j < jx_yaml_length(needed); j++) {
            const JxYaml *need = jx_yaml_item(needed, j);
            if (!jx_yaml_text(need) || jx_template_is_dynamic(need))
                continue;
            JxNode *other = jx_node_find(graph, need->text);
            if (other)
                jx_node_need(graph->children->pdata[i], other);
            else
                fail_need(checker, jobs, need);
        }
    }
    JxNode *first;
    g_autofree char *cycle = jx_graph_find_cycle(graph, &first);
    if (cycle)
        jx_problems_error(checker->problems, jx_yaml_get(jobs->items[first->index], "needs"),
                          "'needs' forms a cycle: %s", cycle);
    jx_graph_free(graph);
}

static void walk_jobs(JxChecker *checker, const JxYaml *jobs, const char *names)
{
    for (size_t i = 0; i < jobs->count; i++)
        check_job(checker, jobs->keys[i], jobs->items[i]);
    if (jobs->count)
        check_graph(checker, jobs);
    else
        jx_problems_error(checker->problems, jobs, "'jobs' has no job");
}

const JxShape jx_shape_jobs = {JX_TAKES(MAP), .walk = walk_jobs};
