/* Loading a batch: all is checked before anything runs. */
#include "batch/batch.h"

#include "base/caller.h"
#include "base/text.h"
#include "batch/file.h"
#include "batch/front_end.h"
#include "batch/keys.h"
#include "batch/outputs.h"
#include "batch/secrets.h"
#include "job/job.h"
#include "sandbox/targets.h"
#include "spec/finish.h"

#include <string.h>

enum {
    MAX_LINES_BYTES = 64 * 1024 * 1024
};

const JxYamlRules jx_batch_yaml_rules = {
    .max_bytes = 16 * 1024 * 1024, .max_nodes = 2000000, .merge_keys = true};

static bool has_errors(const JxProblems *problems)
{
    return jx_problems_count(problems, JX_PROBLEM_ERROR) > 0;
}

static void free_placement(void *data)
{
    JxBatchPlacement *placement = data;
    jx_selection_clear(&placement->cards);
    jx_spec_free(placement->example);
    g_clear_error(&placement->error);
    g_free(placement);
}

static json_t *read_environment(void)
{
    json_t *variables = json_object();
    g_auto(GStrv) names = jx_caller_listenv();
    for (char **name = names; *name; name++)
        json_object_set_new(variables, *name, jx_json_text(jx_caller_getenv(*name)));
    return variables;
}

static JxBatch *batch_new(const char *title, const JxBatchOptions *options, bool lint)
{
    JxBatch *batch = g_new(JxBatch, 1);
    *batch = (JxBatch){
        .options = options,
        .lint = lint,
        .title = g_strdup(title),
        .environment = lint ? json_object() : read_environment(),
        .variables_read = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .output_readers = g_hash_table_new(NULL, NULL),
        .base_written = json_object(),
        .root = jx_graph_new(),
        .masker = jx_masker_new(),
        .placements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_placement),
        .images =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)jx_spec_free),
        .notices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    batch->root->fail_fast = options->fail_fast;
    return batch;
}

void jx_batch_free(JxBatch *batch)
{
    if (!batch)
        return;
    jx_graph_free(batch->root);
    g_hash_table_unref(batch->placements);
    g_hash_table_unref(batch->images);
    g_hash_table_unref(batch->notices);
    g_hash_table_unref(batch->variables_read);
    g_hash_table_unref(batch->output_readers);
    g_strfreev(batch->host_shell);
    jx_masker_free(batch->masker);
    jx_masker_free(batch->secret_values);
    jx_spec_free(batch->base);
    json_decref(batch->base_written);
    json_decref(batch->environment);
    jx_yaml_file_free(batch->file);
    g_free(batch->lines);
    g_free(batch->title);
    g_free(batch);
}

/* Each job's spec is built once here, and what is needed of it before it runs is noted. */

static JxBatchPlacement *placement_of(JxBatch *batch, const JxSpec *spec)
{
    JxBatchPlacement wanted = {.on_cluster = spec->cluster.context != NULL};
    if (!wanted.on_cluster && !jx_selection_decode(spec->accel, &wanted.cards))
        jx_selection_of_request(spec->request, false, &wanted.cards);
    g_autofree char *cards = wanted.cards.vendor ? jx_selection_encode(&wanted.cards) : NULL;
    char *key = g_strdup_printf("%d %d %d %u %u %s", jx_target_of(spec), !spec->accel,
                                jx_json_true(spec->request, "HostConfig.Privileged"),
                                spec->accel_all, spec->accel_share, cards ? cards : "");

    JxBatchPlacement *placement = g_hash_table_lookup(batch->placements, key);
    if (placement) {
        jx_selection_clear(&wanted.cards);
        g_free(key);
        return placement;
    }
    wanted.example = jx_spec_copy(spec);
    placement = g_memdup2(&wanted, sizeof wanted);
    g_hash_table_insert(batch->placements, key, placement);
    return placement;
}

static JxSpec *image_of(JxBatch *batch, const JxSpec *spec)
{
    if (spec->cluster.context || spec->on_host)
        return NULL;
    g_autofree char *key =
        g_strdup_printf("%d %s %s", spec->pull, spec->image, spec->platform ? spec->platform : "");
    if (!g_hash_table_contains(batch->images, key))
        g_hash_table_insert(batch->images, g_strdup(key), jx_spec_copy(spec));
    return g_hash_table_lookup(batch->images, key);
}

static void note_spec(JxBatch *batch, JxBatchJob *job, const JxSpec *spec)
{
    job->placement = placement_of(batch, spec);
    job->image = image_of(batch, spec);
    job->priority = spec->priority;
    /* From the start: one job may print what only another is given. */
    jx_job_mask_secrets(spec, batch->masker);
    for (guint i = 0; i < spec->notices->len; i++)
        g_hash_table_add(batch->notices, g_strdup(spec->notices->pdata[i]));
}

/* Two jobs cannot share an id file, or the name of a container that is kept. */
static bool check_unique(GHashTable *taken, const JxNode *node, const JxSpec *spec, GError **error)
{
    const char *const values[][2] = {{"name", spec->remove ? NULL : spec->name},
                                     {"cidfile", spec->cidfile}};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        if (!values[i][1])
            continue;
        g_autofree char *key = g_strdup_printf("%s '%s'", values[i][0], values[i][1]);
        const JxNode *other = g_hash_table_lookup(taken, key);
        if (other)
            return jx_fail(error, JX_ERROR_INVALID, "'%s' and '%s' cannot both have the %s",
                           other->id, node->id, key);
        g_hash_table_insert(taken, g_steal_pointer(&key), (void *)node);
    }
    return true;
}

static bool check_job(JxBatch *batch, JxNode *node, GHashTable *taken, JxProblems *problems)
{
    JxBatchJob *job = node->data;
    jx_batch_mask_leg_name(batch, node);
    g_autoptr(JxSpec) spec = jx_batch_build_spec(batch, node, NULL, problems);
    if (!spec)
        return false;
    batch->uses_containers |= !spec->on_host;
    g_autoptr(GError) error = NULL;
    if (!check_unique(taken, node, spec, &error) || !jx_batch_check_outputs(node, spec, &error) ||
        (!batch->lint && !jx_targets_check(batch->options->targets, spec, &error))) {
        jx_problems_add(problems, JX_PROBLEM_ERROR, job->at, "%s", error->message);
        return false;
    }
    if (!batch->lint)
        note_spec(batch, job, spec);
    return true;
}

static void check_jobs(JxBatch *batch, JxProblems *problems)
{
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) jobs = jx_node_leaves(batch->root);
    /* Until they have run, the needs are taken to succeed. */
    for (guint i = 0; i < batch->root->children->len; i++)
        ((JxNode *)batch->root->children->pdata[i])->result = JX_RESULT_SUCCESS;

    jx_batch_read_secrets(batch, jobs);

    /* The legs of a matrix, and the lines of stdin, mostly share an error, so it is shown once.
     */
    const JxNode *with_error = NULL;
    for (guint i = 0; i < jobs->len; i++) {
        JxNode *node = jobs->pdata[i];
        const JxNode *group = batch->from_file ? jx_node_declared(node) : batch->root;
        if (group != with_error && !((JxBatchJob *)node->data)->has_errors &&
            !check_job(batch, node, taken, problems))
            with_error = group;
    }
}

static void check_all(JxBatch *batch, JxProblems *problems)
{
    size_t before = jx_problems_count(problems, JX_PROBLEM_ERROR);
    if (batch->has_errors)
        return;
    jx_batch_build_base(batch, problems);
    if (jx_problems_count(problems, JX_PROBLEM_ERROR) == before)
        check_jobs(batch, problems);
    if (!has_errors(problems) && !batch->uses_containers)
        jx_batch_refuse_container_defaults(batch, problems);
}

void jx_batch_check(const JxYamlFile *file, JxProblems *problems)
{
    static const JxBatchOptions none = {0};
    g_autoptr(JxBatch) batch = batch_new("", &none, true);
    jx_batch_read_file(batch, jx_yaml_root(file), problems);
    check_all(batch, problems);
}

JxBatch *jx_batch_load_file(const char *path, const JxBatchOptions *options, JxProblems *problems)
{
    g_autoptr(JxBatch) batch = batch_new(path, options, false);
    GError *error = NULL;
    batch->file = jx_yaml_load(path, &jx_batch_yaml_rules, &error);
    if (!batch->file) {
        jx_problems_take(problems, error);
        return NULL;
    }
    jx_batch_read_file(batch, jx_yaml_root(batch->file), problems);
    check_all(batch, problems);
    return has_errors(problems) ? NULL : g_steal_pointer(&batch);
}

/* As strsep(), for a line that ends with LF, CRLF or CR. */
static char *next_line(char **rest)
{
    bool crlf = strncmp(*rest + strcspn(*rest, "\r\n"), "\r\n", 2) == 0;
    char *line = strsep(rest, "\r\n");
    if (crlf)
        (*rest)++;
    return line;
}

static bool is_continued(const char *line)
{
    size_t length = strlen(line), backslashes = 0;
    while (backslashes < length && line[length - 1 - backslashes] == '\\')
        backslashes++;
    return backslashes % 2 == 1;
}

static void add_line(JxBatch *batch, const char *line, JxPosition at)
{
    g_autofree char *id = g_strdup_printf("%u", batch->root->children->len + 1);
    JxNode *node = jx_node_add(batch->root, id);
    jx_node_rename(node, line);
    jx_batch_set_job(node, (JxBatchJob){.at = at, .line = line, .legs = 1});
}

JxBatch *jx_batch_load_lines(int fd, const char *name, const JxBatchOptions *options,
                             JxProblems *problems)
{
    g_autoptr(JxBatch) batch = batch_new(name, options, false);
    GError *error = NULL;
    batch->lines = jx_read_text_fd(fd, name, MAX_LINES_BYTES, &error);
    if (!batch->lines) {
        jx_problems_take(problems, error);
        return NULL;
    }
    JxPosition at = {.file = batch->title, .column = 1};
    for (char *rest = batch->lines; rest;) {
        const char *line = g_strstrip(next_line(&rest));
        at.line++;
        if (!*line || *line == '#')
            continue;
        if (batch->root->children->len == JX_BATCH_MAX_JOBS) {
            jx_problems_add(problems, JX_PROBLEM_ERROR, at, "the batch has more than %d jobs",
                            JX_BATCH_MAX_JOBS);
            return NULL;
        }
        if (is_continued(line))
            jx_problems_add(problems, JX_PROBLEM_ERROR, at,
                            "this line ends with a backslash, but each line is a job of its own; "
                            "join it with the next");
        add_line(batch, line, at);
    }
    if (batch->root->children->len == 0)
        jx_problems_add(problems, JX_PROBLEM_ERROR, (JxPosition){.file = name},
                        "there is no command; give one on each line");
    check_all(batch, problems);
    return has_errors(problems) ? NULL : g_steal_pointer(&batch);
}

/* This machine */

static JxPosition position_of_accel(const JxBatch *batch, const JxBatchJob *job)
{
    const JxYaml *source = jx_yaml_get(job->keys, "accel");
    if (!source)
        source = jx_yaml_get(batch->defaults, "accel");
    return source ? source->at : job->at;
}

static void check_cards(const JxBatch *batch, const JxBatchJob *job, JxProblems *problems)
{
    JxBatchPlacement *placement = job->placement;
    if (!placement->cards.vendor)
        return;
    if (!placement->is_checked) {
        g_autoptr(JxCards) cards = jx_cards_discover(placement->cards.vendor);
        placement->is_checked = true;
        placement->cards_here = jx_card_count(jx_cards_working(cards));
        JxCardRequest request = jx_spec_card_request(placement->example);
        jx_lease_check(&request, &placement->error);
    }
    /* A plan can be looked at on a machine that has no such cards at all. */
    bool elsewhere = batch->options->dry_run && placement->cards_here == 0;
    if (placement->error)
        jx_problems_add(problems, elsewhere ? JX_PROBLEM_WARNING : JX_PROBLEM_ERROR,
                        position_of_accel(batch, job), "%s", placement->error->message);
}

bool jx_batch_make_ready(JxBatch *batch, const char *const *selected, JxProblems *problems)
{
    GError *error = NULL;
    if (!jx_graph_select(batch->root, selected, &error))
        return jx_problems_take(problems, error);
    g_autoptr(GPtrArray) jobs = jx_node_leaves(batch->root);
    for (guint i = 0; i < jobs->len; i++)
        check_cards(batch, ((JxNode *)jobs->pdata[i])->data, problems);
    if (has_errors(problems))
        return false;
    for (guint i = 0; i < jobs->len && !batch->options->dry_run; i++) {
        const JxBatchJob *job = ((JxNode *)jobs->pdata[i])->data;
        if (!jx_targets_connect(batch->options->targets, jx_target_of(job->placement->example),
                                job->placement->example, &error))
            return jx_problems_take(problems, error);
    }
    return true;
}

JxRunSettings jx_batch_settings(JxBatch *batch)
{
    return (JxRunSettings){
        .title = batch->title,
        .root = batch->root,
        .masker = batch->masker,
        .front_end = &jx_batch_front_end,
        .data = batch,
    };
}
