#include "workflow/run/job_resume.h"

#include "base/files.h"
#include "workflow/builtin/artifact_store.h"
#include "workflow/builtin/hash_files.h"
#include "workflow/model/action_yaml.h"
#include "workflow/run/runs_on.h"
#include "workflow/steps/container_notes.h"

#include <fcntl.h>
#include <string.h>

/* A local action */

static bool add_file(JxWalkEntry *entry, void *sum, GError **error)
{
    entry->skip = g_str_equal(entry->at.name, ".git");
    if (!S_ISREG(entry->status.st_mode))
        return true;
    g_checksum_update(sum, (const guchar *)entry->relative, (gssize)strlen(entry->relative) + 1);
    /* A file that cannot be read fails the job, if it matters. */
    jx_digest_file(sum, entry->at, entry->path, NULL);
    return true;
}

/* An action at the top of the repository has all files in its folder, so only those count that its
 * manifest names. Any other action's whole folder counts. */
static json_t *digest_action(const char *folder, const char *root, const JxAction *action)
{
    static const char *const keys[] = {"main", "pre", "post", "image"};
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autofree char *inside = g_strconcat(folder, "/.", NULL);
    if (!jx_path_within(root, folder))
        jx_walk((JxFileAt){AT_FDCWD, inside}, folder, add_file, sum, NULL);
    for (size_t i = 0; action && i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *path =
            g_build_filename(folder, jx_yaml_get_text(action->runs, keys[i]), NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            jx_digest_file(sum, (JxFileAt){AT_FDCWD, path}, path, NULL);
    }
    return json_pack("{ss ss so}", "files", g_checksum_get_string(sum), "manifest",
                     action ? jx_yaml_source(action->file) : "", "steps",
                     action ? jx_yaml_to_json(jx_yaml_get(action->runs, "steps")) : json_null());
}

/* Adds the local actions that the steps use, and those that these use, to `found` by their paths.
 */
static void find_local_actions(JxWorkflowPlan *plan, const json_t *steps, json_t *found)
{
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const char *text = jx_json_string(json_array_get(steps, i), "uses");
        g_autoptr(JxUses) uses = text ? jx_uses_parse(text, NULL) : NULL;
        if (!uses || (uses->kind != JX_USES_LOCAL && uses->kind != JX_USES_SELF))
            continue;
        g_autofree char *folder = g_canonicalize_filename(uses->path, plan->project->root);
        const char *key = uses->path;
        if (json_object_get(found, key))
            continue;
        if (!json_object_get(plan->action_digests, key)) {
            g_autofree char *manifest = jx_action_file(folder);
            g_autoptr(JxProblems) problems = jx_problems_new();
            g_autoptr(JxAction) action = manifest ? jx_action_load(manifest, problems) : NULL;
            json_object_set_new(plan->action_digests, key,
                                digest_action(folder, plan->project->root, action));
        }
        json_t *digest = json_object_get(plan->action_digests, key);
        json_object_set(found, key, digest);
        find_local_actions(plan, json_object_get(digest, "steps"), found);
    }
}

/* A job */

static bool mentions(const JxYaml *yaml, const char *word)
{
    json_auto_t *value = jx_yaml_to_json(yaml);
    g_autofree char *text = value ? jx_json_dump(value, JSON_COMPACT) : NULL;
    return text && strstr(text, word);
}

/* A job may have left a value that it masked in an artifact or a file, from which a later job
 * prints it. Nothing of the value is stored, so only running the job again brings the mask back. */
static bool has_own_masks(const JxPlannedJob *job, const JxOutcome *earlier)
{
    if (mentions(jx_yaml_get(job->yaml, "container"), "--secret") ||
        mentions(jx_yaml_get(job->yaml, "services"), "--secret"))
        return true;
    const json_t *noted = json_object_get(earlier->notes, "masks");
    return noted ? json_is_true(noted) : mentions(job->yaml, "add-mask");
}

static bool is_masked(const char *name)
{
    return strstr(name, "***") != NULL;
}

static void list_images(const JxOutcome *earlier, void *images)
{
    const json_t *containers = json_object_get(earlier->notes, "containers");
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const char *name = jx_json_string(json_array_get(containers, i), "image");
        if (name && !is_masked(name))
            json_object_set_new(images, name, json_null());
    }
}

json_t *jx_list_earlier_images(JxResume *resume)
{
    jx_resume_each_success(resume, list_images, jx_resume_images(resume));
    return jx_resume_images(resume);
}

/* How the first image that is not the same any more differs, or NULL. */
static char *compare_images(const JxResume *resume, const json_t *containers)
{
    char *change = NULL;
    for (size_t i = 0; !change && i < json_array_size(containers); i++) {
        const json_t *note = json_array_get(containers, i);
        const char *name = jx_json_string(note, "image"), *id = jx_json_string(note, "image_id");
        if (name && id && is_masked(name))
            change = g_strdup("in an image that cannot be compared, since its name holds a secret");
        else if (name)
            change = jx_resume_compare_image(resume, name, id);
    }
    return change;
}

bool jx_keeps_job(const JxNode *node, const JxOutcome *earlier, JxResume *resume, char **why,
                  void *unused)
{
    const JxWorkflowPlan *plan = ((JxPlannedJob *)node->data)->plan;
    if (has_own_masks(node->data, earlier)) {
        *why = g_strdup("it masks values of its own, and those are not stored");
        return false;
    }
    const json_t *containers = json_object_get(earlier->notes, "containers");
    if (jx_container_notes_profile_changed(containers)) {
        *why = g_strdup("its seccomp profile has changed");
        return false;
    }
    if (!jx_run_attempt_keep_artifacts(plan->attempt, json_object_get(earlier->notes, "artifacts"),
                                       earlier->started_ms,
                                       earlier->started_ms + earlier->duration_ms)) {
        *why = g_strdup("an artifact that it uploaded is gone or incomplete");
        return false;
    }
    *why = jx_resume_join_changes(jx_run_attempt_compare_files(plan->attempt, earlier->started_ms),
                                  compare_images(resume, containers));
    return true;
}

/* The variables and secrets that a job reads, so that giving one to a failed job spares the rest.
 */
typedef struct {
    const JxPlannedJob *job;
    json_t *vars;
    json_t *secrets; /* their names alone, since a value could be guessed from a digest */
} Reading;

static void note_reading(const JxContextUse *use, void *data)
{
    const Reading *reading = data;
    bool secret = g_ascii_strcasecmp(use->path[0], "secrets") == 0;
    if (!secret && g_ascii_strcasecmp(use->path[0], "vars") != 0)
        return;
    const char *name;
    json_t *value;
    json_object_foreach(secret ? reading->job->call->secrets : reading->job->plan->vars, name,
                        value) {
        if (!json_string_length(value) ||
            (use->path[1] && g_ascii_strcasecmp(use->path[1], name) != 0))
            continue;
        json_object_set(secret ? reading->secrets : reading->vars, name,
                        secret ? json_true() : value);
    }
}

/* The commit and the working tree are left out: --resume is for going on after a fix. */
char *jx_define_job(const JxNode *node, void *unused)
{
    const JxPlannedJob *job = node->data;
    JxWorkflowPlan *plan = job->plan;
    const JxWorkflow *workflow = job->call->file->workflow;
    const JxYaml *env = jx_yaml_get(workflow->root, "env");
    g_auto(JxRunsOn) runs_on = {0};
    jx_runs_on_evaluate(job, &runs_on, NULL);

    Reading reading = {job, json_object(), json_object()};
    const JxTemplateCheck visitor = {.reference = note_reading, .data = &reading};
    jx_template_check(env, &visitor);
    jx_planned_job_visit_uses(job, &visitor);
    json_auto_t *steps = jx_yaml_to_json(jx_yaml_get(job->yaml, "steps"));
    json_auto_t *found = json_object();
    find_local_actions(plan, steps, found);
    json_t *actions = json_array(), *action;
    const char *path;
    json_object_foreach(found, path, action) {
        json_array_append(actions, action);
        if (strstr(jx_json_string(action, "manifest"), "vars"))
            json_object_update(reading.vars, plan->vars);
    }

    json_auto_t *definition =
        json_pack("[o, o, o, o, o, s?, O?, o, o, O, s, O?]", jx_yaml_to_json(job->yaml),
                  jx_yaml_to_json(env), jx_yaml_to_json(jx_yaml_get(workflow->root, "defaults")),
                  jx_yaml_to_json(jx_workflow_event_key(workflow, "workflow_call", "outputs")),
                  actions, runs_on.image, job->call->inputs, reading.vars, reading.secrets,
                  plan->env, jx_json_string(plan->github, "event_name"), plan->given_payload);
    if (runs_on.accel)
        json_array_append_new(definition, json_string(runs_on.accel));
    return jx_json_dump(definition, JSON_COMPACT | JSON_SORT_KEYS);
}

/* Its artifacts */

typedef struct {
    char *store, *uploader, *reason, *summary;
    JxTaskEnd end;
    void (*done)(const JxTaskEnd *end, void *data);
    void *data;
} Listing;

static bool list_uploads(void *task, GError **error)
{
    const Listing *listing = task;
    json_auto_t *records = jx_artifacts_list(listing->store);
    json_t *ids = json_array(), *record;
    size_t index;
    json_array_foreach(records, index, record) {
        if (jx_json_is(record, "uploader", listing->uploader))
            json_array_append(ids, json_object_get(record, "id"));
    }
    jx_json_set(listing->end.notes, "artifacts", ids);
    return true;
}

static void on_listed(const GError *error, void *task)
{
    const Listing *listing = task;
    JxTaskEnd failure = {JX_RESULT_FAILURE, error ? error->message : NULL, .exit_code = -1};
    listing->done(error ? &failure : &listing->end, listing->data);
}

static void free_listing(void *task)
{
    Listing *listing = task;
    g_free(listing->store);
    g_free(listing->uploader);
    g_free(listing->reason);
    g_free(listing->summary);
    json_decref(listing->end.outputs);
    json_decref(listing->end.notes);
    g_free(listing);
}

void jx_note_artifacts(JxWorker **slot, const JxTaskEnd *end, const char *store,
                       const char *uploader, void (*done)(const JxTaskEnd *end, void *data),
                       void *data)
{
    static const JxWorkerType type = {
        .work = list_uploads, .done = on_listed, .free_task = free_listing};
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){
        .store = g_strdup(store),
        .uploader = g_strdup(uploader),
        .reason = g_strdup(end->reason),
        .summary = g_strdup(end->summary),
        .end = *end,
        .done = done,
        .data = data,
    };
    listing->end.reason = listing->reason;
    listing->end.summary = listing->summary;
    listing->end.outputs = json_deep_copy(end->outputs);
    listing->end.notes = end->notes ? json_deep_copy(end->notes) : json_object();
    jx_worker_start(slot, &type, listing);
}
