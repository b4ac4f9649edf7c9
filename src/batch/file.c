#include "batch/file.h"

#include "base/text.h"
#include "plan/matrix.h"
#include "spec/options.h"

#include <string.h>

enum {
    MAX_ID_LENGTH = 100,
    /* Of all jobs together, with defaults and matrices written out; see size_of(). */
    MAX_SIZE = 10 * 1000 * 1000,
    BYTES_PER_VALUE = 64,
};

typedef struct {
    JxBatch *batch;
    JxProblems *problems;
    guint count;        /* of jobs, with each leg */
    guint64 size;       /* of all those */
    json_t *every_axis; /* the names in any job's matrix */

    /* Of the job whose expressions are being checked; `node` is NULL for the defaults. */
    const JxNode *node;
    json_t *axes; /* NULL if they are not known */
    const char *key;
    bool reads_env;
} Reader;

static size_t count_errors(const Reader *reader)
{
    return jx_problems_count(reader->problems, JX_PROBLEM_ERROR);
}

/* Takes over the list. */
static char *suggest(const char *word, GPtrArray *candidates)
{
    g_ptr_array_add(candidates, NULL);
    char *hint = jx_suggestion(word, (const char *const *)candidates->pdata);
    g_ptr_array_unref(candidates);
    return hint;
}

static char *suggest_key(const char *word)
{
    /* Keys of workflows and Compose files, which are too unlike ours for a spelling hint. */
    static const char *const foreign[][2] = {
        {"steps", "; a batch's job has one 'run' script"},
        {"script", "; did you mean 'run'?"},
        {"cmd", "; did you mean 'command'?"},
        {"strategy", "; put 'matrix' and 'max-parallel' directly in the job"},
        {"outputs", "; let the job write NAME=VALUE lines to the file $JOBEXEC_OUTPUT"},
        {"fail-fast", "; give --fail-fast on the command line"},
        {"depends_on", "; did you mean 'needs'?"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(foreign); i++) {
        if (g_str_equal(word, foreign[i][0]))
            return g_strdup(foreign[i][1]);
    }
    GPtrArray *keys = g_ptr_array_new();
    g_autofree const char **options = jx_option_names();
    for (const char *const *key = jx_batch_own_keys; *key; key++)
        g_ptr_array_add(keys, (char *)*key);
    for (const char *const *key = options; *key; key++)
        g_ptr_array_add(keys, (char *)*key);
    return suggest(word, keys);
}

static char *suggest_job(const Reader *reader, const char *word)
{
    /* Each suggestion looks at every job, and nobody reads the thousandth. */
    enum {
        MAX_SUGGESTIONS = 50
    };
    const GPtrArray *jobs = reader->batch->root->children;
    if (count_errors(reader) > MAX_SUGGESTIONS)
        return g_strdup("");
    GPtrArray *ids = g_ptr_array_sized_new(jobs->len + 1);
    for (guint i = 0; i < jobs->len; i++)
        g_ptr_array_add(ids, ((JxNode *)jobs->pdata[i])->id);
    return suggest(word, ids);
}

static bool is_map_or_null(const JxYaml *node)
{
    return !node || node->kind == JX_YAML_MAP || node->kind == JX_YAML_NULL;
}

/* Expressions */

static void check_matrix_use(Reader *reader, const char *name, JxPosition at)
{
    if (!reader->axes ||
        (name ? jx_expr_member(reader->axes, name) != NULL : json_object_size(reader->axes) > 0))
        return;
    if (json_object_size(reader->axes) == 0) {
        jx_problems_add(reader->problems, JX_PROBLEM_ERROR, at, "%s",
                        reader->node ? "this job has no matrix" : "no job has a matrix");
        return;
    }
    g_autofree char *hint = jx_expr_suggest_member(reader->axes, name);
    jx_problems_add(reader->problems, JX_PROBLEM_ERROR, at, "the matrix has no '%s'%s", name, hint);
}

/* Other keys decide where and when the job runs, which is checked before anything has run. */
static void check_outputs_use(Reader *reader, const JxNode *need, const JxContextUse *use,
                              JxPosition at)
{
    static const char *const keys[] = {"run", "command", "env", "if", NULL};
    if (!g_strv_contains(keys, reader->key)) {
        jx_problems_add(reader->problems, JX_PROBLEM_ERROR, at,
                        "'%s' cannot read outputs; only 'run', 'command', 'env' and 'if' can",
                        reader->key);
        return;
    }
    JxBatchJob *giver = need->data;
    giver->outputs_read = giver->outputs_read ? giver->outputs_read : json_object();
    if (use->path[3])
        json_object_set_new(giver->outputs_read, use->path[3], json_true());
    ((JxBatchJob *)reader->node->data)->reads_outputs = true;
    g_hash_table_add(reader->batch->output_readers, (void *)use->scalar);
}

static void check_needs_use(Reader *reader, const JxContextUse *use, JxPosition at)
{
    const char *const *path = use->path + 1;
    const JxNode *other = jx_node_find(reader->batch->root, path[0]);
    if (!other) {
        g_autofree char *hint = suggest_job(reader, path[0]);
        jx_problems_add(reader->problems, JX_PROBLEM_ERROR, at, "there is no job '%s'%s", path[0],
                        hint);
    } else if (!reader->node->needs || !g_ptr_array_find(reader->node->needs, other, NULL)) {
        jx_problems_add(reader->problems, JX_PROBLEM_ERROR, at,
                        "'%s' is not among this job's needs; add it there", path[0]);
    } else if (path[1] && g_ascii_strcasecmp(path[1], "outputs") == 0) {
        check_outputs_use(reader, other, use, at);
    } else if (path[1] && g_ascii_strcasecmp(path[1], "result") != 0) {
        jx_problems_add(reader->problems, JX_PROBLEM_ERROR, at,
                        "needs.%s has no '%s', only 'result' and 'outputs'", path[0], path[1]);
    }
}

static void check_use(const JxContextUse *use, void *data)
{
    static const char *const strategy[] = {"job-index", "job-total", NULL};
    Reader *reader = data;
    const char *context = use->path[0], *name = use->path[1];
    JxPosition at = jx_yaml_position_in(use->scalar, use->offset);
    if (g_ascii_strcasecmp(context, "env") == 0) {
        reader->reads_env = true;
        if (name)
            g_hash_table_add(reader->batch->variables_read, g_strdup(name));
        else
            reader->batch->reads_all_variables = true;
    } else if (g_ascii_strcasecmp(context, "matrix") == 0) {
        check_matrix_use(reader, name, at);
    } else if (g_ascii_strcasecmp(context, "needs") == 0 && name && reader->node) {
        check_needs_use(reader, use, at);
    } else if (g_ascii_strcasecmp(context, "strategy") == 0 && name) {
        g_autofree char *lower = g_ascii_strdown(name, -1);
        if (!g_strv_contains(strategy, lower))
            jx_problems_add(reader->problems, JX_PROBLEM_ERROR, at,
                            "strategy has no '%s', only job-index and job-total", name);
    }
}

static JxTemplateCheck check_with(Reader *reader, const char *names)
{
    return (JxTemplateCheck){names, reader->problems, check_use, reader, JX_PROBLEM_ERROR};
}

/* Keys */

static void check_keys(Reader *reader, const JxYaml *keys)
{
    JxTemplateCheck values =
        check_with(reader, reader->node ? "matrix strategy needs env" : "matrix strategy env");
    for (size_t i = 0; keys && i < keys->count; i++) {
        const JxYaml *key = keys->keys[i];
        reader->key = key->text;
        if (keys->items[i]->lost_bang)
            jx_problems_error(reader->problems, keys->items[i],
                              "YAML drops a '!' at the start of a value; put the value in quotes");
        bool own = !jx_batch_key_is_option(key->text);
        if (!own && !jx_option_find(key->text)) {
            g_autofree char *hint = suggest_key(key->text);
            jx_problems_error(reader->problems, key, "unknown key '%s'%s", key->text, hint);
        } else if (!own || g_strv_contains(jx_batch_own_keys + JX_BATCH_GRAPH_KEYS, key->text)) {
            jx_template_check(keys->items[i], &values);
        } else if (!reader->node) {
            jx_problems_error(reader->problems, key,
                              "'%s' cannot have a default; give it to each job", key->text);
        }
    }
    if (jx_yaml_get(keys, "run") && jx_yaml_get(keys, "command"))
        jx_problems_error(reader->problems, jx_yaml_key(keys, "command"),
                          "give 'run' or 'command', not both");
}

static void read_needs(Reader *reader, JxNode *node, const JxYaml *needs)
{
    if (jx_yaml_is(needs, JX_YAML_MAP)) {
        jx_problems_error(reader->problems, needs, "'needs' must be a job's id or a list of them");
        return;
    }
    for (size_t i = 0; i < jx_yaml_length(needs); i++) {
        const JxYaml *item = jx_yaml_item(needs, i);
        const char *id = jx_yaml_text(item);
        JxNode *need = id ? jx_node_find(reader->batch->root, id) : NULL;
        if (need) {
            jx_node_need(node, need);
        } else if (id) {
            g_autofree char *hint = suggest_job(reader, id);
            jx_problems_error(reader->problems, item, "'%s' needs '%s', but there is no such job%s",
                              node->id, id, hint);
        } else {
            jx_problems_error(reader->problems, item, "a need must be a job's id, not %s",
                              jx_yaml_kind_name(item->kind));
        }
    }
}

static void read_condition(Reader *reader, JxNode *node, const JxYaml *condition)
{
    if (jx_yaml_is(condition, JX_YAML_LIST) || jx_yaml_is(condition, JX_YAML_MAP)) {
        jx_problems_error(reader->problems, condition, "'if' must be an expression, not %s",
                          jx_yaml_kind_name(condition->kind));
        return;
    }
    JxTemplateCheck check = check_with(reader, "needs env " JX_EXPR_STATUS_FUNCTIONS);
    reader->key = "if";
    jx_condition_check(condition, &check);
    node->condition = g_strdup(jx_yaml_text(condition));
}

/* Matrices */

static json_t *expand_matrix(Reader *reader, const JxYaml *matrix)
{
    GError *error = NULL;
    json_auto_t *contexts = json_pack("{sO}", "env", reader->batch->environment);
    JxExprScope scope = jx_batch_scope(contexts);
    json_auto_t *value = jx_template_expand(matrix, &scope, &error);
    if (!value) {
        jx_problems_take(reader->problems, error);
        return NULL;
    }
    JxMatrixFault fault;
    json_t *legs = jx_matrix_expand_as_written(value, JX_BATCH_MAX_JOBS, &fault, &error);
    if (legs)
        return legs;
    jx_problems_error(reader->problems, jx_matrix_fault_node(matrix, &fault), "%s", error->message);
    g_error_free(error);
    return NULL;
}

/* Gives the names in the matrix, or NULL if they are not known. */
static json_t *read_matrix(Reader *reader, JxNode *node, const JxYaml *matrix)
{
    JxTemplateCheck check = check_with(reader, "env");
    reader->reads_env = false;
    if (!jx_template_check(matrix, &check) || (reader->reads_env && reader->batch->lint))
        return NULL;
    json_auto_t *legs = expand_matrix(reader, matrix);
    if (!legs)
        return NULL;
    jx_node_add_legs(node, legs);
    json_t *axes = json_object();
    for (guint i = 0; i < node->children->len; i++)
        json_object_update(axes, ((JxNode *)node->children->pdata[i])->matrix);
    return axes;
}

/* Jobs */

static void read_job(Reader *reader, JxNode *node)
{
    JxBatchJob *job = node->data;
    const JxYaml *matrix = jx_yaml_get(job->keys, "matrix");
    size_t errors = count_errors(reader);
    reader->node = node;
    json_auto_t *axes = matrix ? read_matrix(reader, node, matrix) : json_object();
    if (!axes)
        g_clear_pointer(&reader->every_axis, json_decref);
    json_object_update(reader->every_axis, axes);
    job->matrix_reads_env = matrix && reader->reads_env;

    reader->axes = axes;
    reader->reads_env = false;
    read_needs(reader, node, jx_yaml_get(job->keys, "needs"));
    read_condition(reader, node, jx_yaml_get(job->keys, "if"));
    check_keys(reader, job->keys);
    job->has_errors = count_errors(reader) > errors;
    job->reads_env = reader->reads_env;
    job->legs = node->children ? node->children->len : 1;
    job->unknown_matrix = matrix && !axes;
    JxBatchJob leg = *job;
    leg.outputs_read = NULL;
    for (guint i = 0; node->children && i < node->children->len; i++)
        jx_batch_set_job(node->children->pdata[i], leg);
}

static bool check_id(const Reader *reader, const JxYaml *key)
{
    g_autofree char *printable = jx_printable(key->text);
    if (!*key->text || !g_str_equal(printable, key->text) ||
        g_utf8_strlen(key->text, -1) > MAX_ID_LENGTH)
        return jx_problems_error(reader->problems, key,
                                 "a job's id must be one line of 1 to %d characters",
                                 MAX_ID_LENGTH);
    const JxNode *other = jx_node_find(reader->batch->root, key->text);
    return !other || jx_problems_error(reader->problems, key,
                                       "'%s' differs from the job '%s' only in letter case",
                                       key->text, other->id);
}

static void add_jobs(const Reader *reader, const JxYaml *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        const JxYaml *key = jobs->keys[i], *keys = jobs->items[i];
        if (!check_id(reader, key))
            continue;
        if (!is_map_or_null(keys))
            jx_problems_error(reader->problems, keys,
                              "a job must be a mapping, such as {run: ./train.sh}, not %s",
                              jx_yaml_kind_name(keys->kind));
        JxBatchJob job = {.at = key->at, .keys = jx_yaml_is(keys, JX_YAML_MAP) ? keys : NULL};
        jx_batch_set_job(jx_node_add(reader->batch->root, key->text), job);
    }
}

/* A job "a/1" beside a matrix "a". */
static void check_id_is_no_legs(const Reader *reader, const JxNode *node)
{
    const char *slash = strrchr(node->id, '/');
    g_autofree char *stem = slash ? g_strndup(node->id, slash - node->id) : NULL;
    const JxNode *matrix = stem ? jx_node_find(reader->batch->root, stem) : NULL;
    if (matrix && jx_node_find(matrix, slash + 1))
        jx_problems_add(reader->problems, JX_PROBLEM_ERROR, ((JxBatchJob *)node->data)->at,
                        "'%s' is also the id of a leg of '%s'", node->id, matrix->id);
}

/* Its values, where a long text counts as many. */
static guint64 size_of(const JxYaml *node)
{
    if (!node)
        return 0;
    guint64 size = 1 + (node->text ? strlen(node->text) / BYTES_PER_VALUE : 0);
    for (size_t i = 0; i < node->count; i++)
        size += size_of(node->items[i]);
    return size;
}

static bool count_job(Reader *reader, const JxBatchJob *job, guint64 defaults_size)
{
    guint64 own_size = size_of(job->keys) - size_of(jx_yaml_get(job->keys, "matrix"));
    reader->count += job->legs;
    reader->size += job->legs * (defaults_size + own_size);
    if (reader->count > JX_BATCH_MAX_JOBS)
        jx_problems_add(reader->problems, JX_PROBLEM_ERROR, job->at,
                        "the batch has more than %d jobs", JX_BATCH_MAX_JOBS);
    else if (reader->size > MAX_SIZE)
        jx_problems_add(reader->problems, JX_PROBLEM_ERROR, job->at,
                        "written out, the jobs have more than %d values; split the batch",
                        MAX_SIZE);
    return reader->count <= JX_BATCH_MAX_JOBS && reader->size <= MAX_SIZE;
}

/* False if the batch is too large to look at further. */
static bool read_jobs(Reader *reader, const JxYaml *jobs)
{
    guint64 defaults_size = size_of(reader->batch->defaults);
    add_jobs(reader, jobs);
    const GPtrArray *nodes = reader->batch->root->children;
    for (guint i = 0; i < nodes->len; i++) {
        JxNode *node = nodes->pdata[i];
        read_job(reader, node);
        if (!count_job(reader, node->data, defaults_size))
            return false;
    }
    for (guint i = 0; i < nodes->len; i++)
        check_id_is_no_legs(reader, nodes->pdata[i]);

    JxNode *first;
    g_autofree char *cycle = jx_graph_find_cycle(reader->batch->root, &first);
    if (cycle)
        jx_problems_error(reader->problems, jx_yaml_get(((JxBatchJob *)first->data)->keys, "needs"),
                          "the needs form a cycle: %s", cycle);
    return true;
}

static bool check_top(const JxYaml *root, JxProblems *problems)
{
    static const char *const known[] = {"defaults", "jobs", NULL};
    if (jx_yaml_get(root, "on"))
        return jx_problems_error(problems, jx_yaml_key(root, "on"),
                                 "unknown key 'on': run a workflow with `jobexec workflow`");
    if (root->kind == JX_YAML_STRING)
        return jx_problems_error(problems, root,
                                 "a batch file needs 'jobs'; for a shell command on each line, "
                                 "use `jobexec batch --image IMAGE - < FILE`");
    for (size_t i = 0; root->kind == JX_YAML_MAP && i < root->count; i++) {
        const char *key = root->keys[i]->text;
        /* Such keys hold anchors, as in Compose's and GitLab's files. */
        if (g_strv_contains(known, key) || g_str_has_prefix(key, "x-") || *key == '.')
            continue;
        g_autofree char *hint = jx_suggestion(key, known);
        const char *advice = *hint ? hint : "; a key that only holds anchors starts with 'x-'";
        if (jx_option_find(key) || g_strv_contains(jx_batch_own_keys + JX_BATCH_GRAPH_KEYS, key))
            advice = "; to give it to every job, put it under 'defaults'";
        jx_problems_error(problems, root->keys[i], "unknown key '%s'%s", key, advice);
    }
    const JxYaml *jobs = jx_yaml_get(root, "jobs"), *defaults = jx_yaml_get(root, "defaults");
    if (!is_map_or_null(defaults))
        return jx_problems_error(problems, defaults, "'defaults' must be a mapping, not %s",
                                 jx_yaml_kind_name(defaults->kind));
    return (jx_yaml_is(jobs, JX_YAML_MAP) && jobs->count) ||
           jx_problems_error(problems, jobs ? jobs : root,
                             "a batch file needs 'jobs': a mapping with at least one job");
}

static bool check_defaults(Reader *reader)
{
    size_t errors = count_errors(reader);
    reader->node = NULL;
    reader->axes = reader->every_axis;
    reader->reads_env = false;
    check_keys(reader, reader->batch->defaults);
    reader->batch->defaults_read_env = reader->reads_env;
    return count_errors(reader) == errors;
}

void jx_batch_read_file(JxBatch *batch, const JxYaml *root, JxProblems *problems)
{
    Reader reader = {.batch = batch, .problems = problems, .every_axis = json_object()};
    batch->from_file = true;
    batch->defaults = jx_yaml_get(root, "defaults");
    batch->has_errors = !check_top(root, problems) ||
                        !read_jobs(&reader, jx_yaml_get(root, "jobs")) || !check_defaults(&reader);
    json_decref(reader.every_axis);
}
