#include "batch/front_end.h"

#include "base/loop.h"
#include "batch/describe.h"
#include "batch/keys.h"
#include "batch/outputs.h"
#include "job/job.h"
#include "sandbox/pool.h"
#include "sandbox/targets.h"

#include <string.h>

/* Without -j. Jobs with cards are limited by the cards alone. */
enum {
    MIN_JOBS_WITHOUT_CARDS = 4,
    MAX_JOBS_WITHOUT_CARDS = 32,
    JOBS_ON_CLUSTER = 100,
};

enum {
    /* A card's weight in its vendor's quota. Any number of jobs up to 16 can share it evenly. */
    CARD_WEIGHT = 720720,
    /* How long a job's cards may take to reach the next job, as from a shared container. */
    HAND_OVER_MS = 5000,
};

typedef struct {
    JxBatch *batch;
    const JxBatchJob *declared;
    JxTask *task;
    JxJob *job;
    json_t *notes; /* for keeps(); NULL without --out */
    bool on_cluster;
    enum {
        HAS_PLACE,    /* it counts toward -j */
        AWAITS_CARDS, /* it has given up its place under -j */
        AWAITS_PLACE, /* it has its cards, and does not start without a place */
    } state;
    bool paused, has_cards;
    char *untold_wait; /* see on_notice() */
    JxSource *wait_check;
} Running;

/* Rules */

static bool test_condition(JxNode *node, JxAncestry ancestry, bool *holds, void *data,
                           GError **error)
{
    const JxBatchJob *job = node->data;
    json_auto_t *contexts = jx_batch_contexts(data, node);
    JxExprScope scope = jx_batch_scope(contexts);
    scope.success = ancestry.success;
    scope.failure = ancestry.failure;
    scope.cancelled = ancestry.cancelled;
    return jx_condition_test(jx_yaml_get(job->keys, "if"), &scope, holds, error);
}

/* A job starts only when this batch's other jobs leave enough cards for it. So it never stands in
 * the machine's queue for cards in front of a smaller job that could run. */
static bool choose_quota(JxNode *node, void *data, GError **error)
{
    const JxBatch *batch = data;
    const JxBatchPlacement *placement = ((JxBatchJob *)node->data)->placement;
    if (node->children)
        return true;
    node->priority = ((JxBatchJob *)node->data)->priority;
    if (placement->cards_here) {
        node->quota = jx_runner_quota(batch->runner, placement->cards.vendor->name,
                                      placement->cards_here * CARD_WEIGHT);
        node->weight = jx_batch_card_count(placement) *
                       (CARD_WEIGHT / MAX(placement->example->accel_share, 1));
    } else if (!batch->options->limited && placement->on_cluster) {
        node->quota = jx_runner_quota(batch->runner, "cluster", JOBS_ON_CLUSTER);
    } else if (!batch->options->limited) {
        node->quota = jx_runner_quota(batch->runner, "processors", batch->processors);
    }
    return true;
}

/* Resuming */

/* A digest of the profile that the job names, or "". Its definition has only the file's name. */
static char *seccomp_of(const JxSpec *spec)
{
    g_auto(GStrv) options = jx_json_to_strv(jx_json_at(spec->request, "HostConfig.SecurityOpt"));
    for (char **option = options; jx_spec_given(spec, "security-opt") && *option; option++) {
        if (g_str_has_prefix(*option, "seccomp={"))
            return g_compute_checksum_for_string(G_CHECKSUM_SHA256, *option, -1);
    }
    return g_strdup("");
}

static json_t *notes_of(const JxSpec *spec, JxResume *resume)
{
    g_autofree char *seccomp = seccomp_of(spec);
    g_autofree char *folder = jx_batch_job_folder(spec);
    const char *files = folder ? jx_resume_files(resume, folder) : NULL;
    return json_pack("{ss* ss*}", "seccomp", *seccomp ? seccomp : NULL, "files", files);
}

static bool keeps(const JxNode *node, const JxOutcome *earlier, JxResume *resume, char **why,
                  void *data)
{
    g_autofree char *error = NULL;
    g_autoptr(JxSpec) spec = jx_batch_rebuild_spec(data, node, NULL, &error);
    if (!spec)
        return false;
    g_autofree char *seccomp = seccomp_of(spec);
    if (jx_json_string(earlier->notes, "seccomp") &&
        !jx_json_is(earlier->notes, "seccomp", seccomp)) {
        *why = g_strdup("its seccomp profile has changed");
        return false;
    }
    const char *stamp = jx_json_string(earlier->notes, "files");
    g_autofree char *folder = jx_batch_job_folder(spec);
    *why = jx_resume_join_changes(
        folder ? jx_resume_compare_files(resume, folder, stamp) : NULL,
        spec->image ? jx_resume_compare_image(resume, spec->image, earlier->image_id) : NULL);
    return true;
}

/* A job */

static void apply_pause(const Running *running)
{
    jx_job_pause(running->job, running->paused || running->state != HAS_PLACE);
}

static void end_wait(Running *running)
{
    if (running->state != AWAITS_CARDS)
        return;
    running->state = AWAITS_PLACE;
    jx_source_clear(&running->wait_check);
    jx_task_request_place(running->task);
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    jx_task_output(((Running *)data)->task, stream, bytes, length);
}

static bool cards_pass_among_jobs(const JxBatch *batch)
{
    return batch->jobs_with_cards ||
           (batch->cards_released_ms && jx_now() - batch->cards_released_ms < HAND_OVER_MS);
}

static void check_wait(void *data)
{
    Running *running = data;
    if (cards_pass_among_jobs(running->batch))
        jx_after(&running->wait_check, HAND_OVER_MS, check_wait, running);
    else
        jx_task_notice(running->task, running->untold_wait);
}

/* The notice "waiting for ...: HOLDERS" is held back while this batch's own jobs have the cards. If
 * the job still waits after they have ended, it is shown without the outdated list of holders. */
static void on_notice(const char *text, void *data)
{
    Running *running = data;
    const char *holders = strstr(text, ": ");
    if (running->state != AWAITS_CARDS || !g_str_has_prefix(text, "waiting for ") || !holders ||
        !cards_pass_among_jobs(running->batch)) {
        jx_task_notice(running->task, text);
        return;
    }
    g_free(running->untold_wait);
    running->untold_wait =
        g_strdup_printf("%.*s: see `jobexec devices`", (int)(holders - text), text);
    jx_task_quiet_notice(running->task, running->untold_wait);
    check_wait(running);
}

static void on_phase(JxPhase phase, void *data)
{
    Running *running = data;
    const char *waiting = running->on_cluster ? "waiting for a node" : "waiting for cards";
    jx_task_status(running->task, phase == JX_PHASE_WAITING ? waiting : NULL);
    /* Giving back a large folder takes time, in which the next job can have the cards. */
    if (phase == JX_PHASE_CLEANING_UP)
        jx_task_release_place(running->task, false);
    if (phase == JX_PHASE_RUNNING)
        jx_task_running(running->task);
    if (phase == JX_PHASE_WAITING && running->on_cluster)
        jx_task_pending(running->task);
    /* A cluster starts a pending job without asking us, so such a job keeps its place. */
    if (phase == JX_PHASE_WAITING && !running->on_cluster) {
        running->state = AWAITS_CARDS;
        jx_task_release_place(running->task, true);
        apply_pause(running);
    } else {
        end_wait(running);
    }
}

static void on_devices(const char *const *names, void *data)
{
    Running *running = data;
    running->batch->jobs_with_cards += !running->has_cards && *names;
    running->has_cards |= *names != NULL;
    jx_task_devices(running->task, names);
    jx_task_status(running->task, NULL);
    end_wait(running);
}

static void on_pull(const JxPullProgress *progress, void *data)
{
    const Running *running = data;
    g_autofree char *text = g_strconcat("pulling ", progress->image, NULL);
    if (progress->stage == JX_PULL_STARTED)
        jx_task_notice(running->task, text);
    int percent = progress->bytes_total ? (int)(100 * progress->bytes / progress->bytes_total) : 0;
    g_autofree char *status = g_strdup_printf("%s: %d%%", text, percent);
    jx_task_status(running->task, progress->stage == JX_PULL_MOVED ? status : NULL);
}

/* Images from vendors often set their paths in an ENTRYPOINT. The run says so once for each. */
static void tell_of_entrypoint(const Running *running)
{
    g_auto(GStrv) words =
        jx_json_to_strv(jx_json_at(jx_job_image(running->job), "Config.Entrypoint"));
    if (!running->declared->skips_entrypoint || !*words)
        return;
    g_autofree char *line = g_strjoinv(" ", words);
    char *text = g_strdup_printf(
        "scripts do not use the ENTRYPOINT of %s (%s), and lack any variables that it sets; to use "
        "it, give it as 'entrypoint', or give 'command' in place of 'run'",
        running->declared->image->image, line);
    if (g_hash_table_add(running->batch->notices, text))
        jx_runner_notice(running->batch->runner, text);
}

static void on_image(const char *id, void *data)
{
    const Running *running = data;
    jx_task_image(running->task, running->declared->image->image, id);
    tell_of_entrypoint(running);
}

static void on_done(const JxJobResult *result, void *data)
{
    g_autofree Running *running = data;
    jx_source_clear(&running->wait_check);
    g_free(running->untold_wait);
    if (running->has_cards) {
        running->batch->jobs_with_cards--;
        running->batch->cards_released_ms = jx_now();
    }
    JxResult failed = result->cancelled ? JX_RESULT_CANCELLED : JX_RESULT_FAILURE;
    json_auto_t *outputs = result->output_file ? json_object() : NULL;
    JxTaskEnd end = {
        .result = result->exit_code == 0 ? JX_RESULT_SUCCESS : failed,
        .reason = result->cancelled ? NULL : result->reason,
        .exit_code = result->exit_code,
        .attempts = result->attempts,
        .ended_ms = result->ended_ms,
        .began_ms = result->began_ms,
        .outputs = outputs,
        .notes = running->notes,
    };
    g_autoptr(GError) error = NULL;
    bool held_secret = false;
    if (outputs &&
        !jx_batch_read_outputs(result->output_file, running->batch->masker, outputs, &held_secret,
                               &error) &&
        end.result == JX_RESULT_SUCCESS) {
        g_prefix_error(&error, "its " JX_OUTPUT_VARIABLE " file cannot be read: ");
        end.result = JX_RESULT_FAILURE;
        end.reason = error->message;
    }
    if (held_secret)
        jx_task_notice(running->task,
                       "a secret in the job's outputs is masked, for its dependants too");
    jx_task_finish(running->task, &end);
    json_decref(running->notes);
}

/* After the first job's start, so that its own image comes first. */
static void prefetch(JxBatch *batch)
{
    const JxTarget *docker = &batch->options->targets->of_kind[JX_TARGET_DOCKER];
    g_autoptr(GPtrArray) nodes = jx_node_leaves(batch->root);
    g_autoptr(GHashTable) asked = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < nodes->len; i++) {
        const JxBatchJob *job = ((JxNode *)nodes->pdata[i])->data;
        if (job->image && g_hash_table_add(asked, job->image))
            docker->ops->prefetch(docker->self, job->image);
    }
    batch->prefetched = true;
}

static void *start(JxTask *task, JxNode *node, void *data)
{
    static const JxObserver observer = {on_output,  on_notice, on_phase,
                                        on_devices, on_pull,   on_image};
    JxBatch *batch = data;
    const JxBatchPlacement *placement = ((JxBatchJob *)node->data)->placement;
    g_autofree char *why = NULL;
    JxSpec *spec = jx_batch_rebuild_spec(batch, node, NULL, &why);
    if (!spec) {
        jx_task_finish(task, &(JxTaskEnd){JX_RESULT_FAILURE, why, JX_EXIT_FAILURE});
        return NULL;
    }
    spec->resume_key = g_strdup(jx_task_key(task));
    spec->is_pipeline_job = true;
    spec->merge_output = jx_task_merges_output(task);
    spec->window = jx_terminal_window(-1);

    Running *running = g_new(Running, 1);
    *running = (Running){
        .batch = batch, .declared = node->data, .task = task, .on_cluster = placement->on_cluster};
    if (jx_runner_resume(batch->runner))
        running->notes = notes_of(spec, jx_runner_resume(batch->runner));
    running->job =
        jx_job_start(batch->options->targets, spec, batch->masker, &observer, on_done, running);
    if (!batch->prefetched)
        prefetch(batch);
    return running;
}

static void stop(void *data, int signal)
{
    jx_job_cancel(((Running *)data)->job, signal);
}

static void pause_job(void *data, bool paused)
{
    Running *running = data;
    running->paused = paused;
    apply_pause(running);
}

static void proceed(void *data)
{
    Running *running = data;
    running->state = HAS_PLACE;
    apply_pause(running);
}

/* The run */

static void list_image(void *key, void *spec, void *images)
{
    json_object_set_new(images, ((JxSpec *)spec)->image, json_null());
}

static void on_images_identified(void *runner)
{
    jx_runner_begin(runner);
}

/* The usual workspace is stamped before any job runs, since git holds up the loop meanwhile. */
static void stamp_workspace(void *key, void *placement, void *resume)
{
    g_autofree char *folder = jx_batch_job_folder(((JxBatchPlacement *)placement)->example);
    if (folder)
        jx_resume_files(resume, folder);
}

static void on_run_notice(const char *text, void *runner)
{
    jx_runner_notice(runner, text);
}

static void open_run(JxRunner *runner, void *data)
{
    JxBatch *batch = data;
    guint processors = g_get_num_processors();
    batch->runner = runner;
    batch->options->targets->notice = on_run_notice;
    batch->options->targets->notice_data = runner;
    batch->processors = CLAMP(processors, MIN_JOBS_WITHOUT_CARDS, MAX_JOBS_WITHOUT_CARDS);
    g_autofree void **notices = g_hash_table_get_keys_as_array(batch->notices, NULL);
    for (void **notice = notices; *notice; notice++)
        jx_runner_notice(runner, *notice);
    if (jx_runner_resume(runner))
        g_hash_table_foreach(batch->placements, stamp_workspace, jx_runner_resume(runner));
    if (!batch->options->resume) {
        jx_runner_begin(runner);
        return;
    }
    json_t *images = jx_resume_images(jx_runner_resume(runner));
    g_hash_table_foreach(batch->images, list_image, images);
    jx_targets_identify_images(batch->options->targets, images, on_images_identified, runner);
}

static void on_drained(void *runner)
{
    jx_runner_closed(runner);
}

static void close_run(JxRunner *runner, void *data)
{
    const JxBatch *batch = data;
    jx_pool_close(batch->options->targets);
    jx_targets_drain(batch->options->targets, on_drained, runner);
}

const JxFrontEnd jx_batch_front_end = {
    .rules = {.condition = test_condition,
              .prepare = choose_quota,
              .finish_group = jx_batch_merge_outputs},
    .definition = jx_batch_define_job,
    .describe = jx_batch_describe_job,
    .document = jx_batch_manifests,
    .keeps = keeps,
    .open = open_run,
    .start = start,
    .stop = stop,
    .pause = pause_job,
    .proceed = proceed,
    .close = close_run,
};
