#include "sandbox/targets.h"

#include "base/caller.h"
#include "base/files.h"
#include "base/scratch.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/tree.h"
#include "cards/lease_history.h"
#include "record/state_folder.h"
#include "sandbox/scope.h"

#include <unistd.h>

JxTargets *jx_targets_new(const JxTargetSettings *settings)
{
    JxTargets targets = {*settings, .records = jx_records_new(settings->keeper)};
    g_autofree char *id = jx_random_hex(JX_ID_LENGTH);
    const char *given = jx_caller_value(JX_CALLER_ID, "");
    g_strlcpy(targets.id, given ? given : id, sizeof targets.id);
    return g_memdup2(&targets, sizeof targets);
}

void *jx_background_start(JxTargets *targets)
{
    targets->background_count++;
    return targets;
}

void jx_background_done(void *data)
{
    JxTargets *targets = data;
    if (--targets->background_count == 0 && targets->drained) {
        jx_after(&targets->draining, 0, targets->drained, targets->drained_data);
        targets->drained = NULL;
    }
}

void jx_targets_drain(JxTargets *targets, JxCallback drained, void *data)
{
    targets->drained = drained;
    targets->drained_data = data;
    jx_background_done(jx_background_start(targets));
}

void jx_targets_free(JxTargets *targets)
{
    if (!targets)
        return;
    bool is_drained = false;
    jx_targets_drain(targets, jx_set_flag, &is_drained);
    jx_loop_run_until(&is_drained);
    if (targets->job_sockets.free)
        targets->job_sockets.free(targets->job_sockets.self);
    for (const JxTarget *target = targets->of_kind; target < targets->of_kind + JX_TARGET_COUNT;
         target++) {
        if (target->ops && target->ops->free)
            target->ops->free(target->self);
    }
    jx_records_free(targets->records);
    g_free(targets);
}

JxTargetKind jx_target_of(const JxSpec *spec)
{
    if (spec->on_host)
        return JX_TARGET_HOST;
    return spec->cluster.context ? JX_TARGET_KUBE : JX_TARGET_DOCKER;
}

bool jx_targets_check(const JxTargets *targets, const JxSpec *spec, GError **error)
{
    const JxTargetOps *ops = targets->of_kind[jx_target_of(spec)].ops;
    return !ops->check || ops->check(spec, error);
}

json_t *jx_targets_preview(JxTargets *targets, const JxSpec *spec, GError **error)
{
    const JxTarget *target = &targets->of_kind[jx_target_of(spec)];
    return target->ops->preview(target->self, spec, error);
}

const JxTarget *jx_targets_connect(JxTargets *targets, JxTargetKind kind, const JxSpec *spec,
                                   GError **error)
{
    const JxTarget *target = &targets->of_kind[kind];
    return !target->ops->connect || target->ops->connect(target->self, spec, error) ? target : NULL;
}

typedef struct {
    JxTargets *targets;
    json_t *images;
    void *asked; /* an iterator of `images` */
    JxCallback done;
    void *data;
} ImageLookup;

static void on_identified(const char *id, void *data);

static void identify_next(ImageLookup *lookup)
{
    const JxTarget *docker =
        lookup->asked ? jx_targets_connect(lookup->targets, JX_TARGET_DOCKER, NULL, NULL) : NULL;
    if (docker) {
        docker->ops->identify_image(docker->self, json_object_iter_key(lookup->asked),
                                    on_identified, lookup);
        return;
    }
    lookup->done(lookup->data);
    jx_background_done(lookup->targets);
    g_free(lookup);
}

static void on_identified(const char *id, void *data)
{
    ImageLookup *lookup = data;
    json_object_iter_set_new(lookup->images, lookup->asked, id ? json_string(id) : json_null());
    lookup->asked = json_object_iter_next(lookup->images, lookup->asked);
    identify_next(lookup);
}

void jx_targets_identify_images(JxTargets *targets, json_t *images, JxCallback done, void *data)
{
    ImageLookup lookup = {jx_background_start(targets), images, json_object_iter(images), done,
                          data};
    identify_next(g_memdup2(&lookup, sizeof lookup));
}

/* Undoing a record */

typedef struct {
    JxTargets *targets;
    JxRecord *record;
    JxUndo undo;
    void *data;
    JxResource *current;
    JxSource *next;

    /* The removal of a folder. */
    GError *error;
    bool has_taken_folder;
} Undoing;

JxResource *jx_record_folder(JxRecord *record, unsigned sandbox, const char *path)
{
    /* A path need not be UTF-8. */
    g_autofree char *escaped = g_uri_escape_string(path, "/", TRUE);
    return jx_record_add(record, (JxResource){JX_RESOURCE_FOLDER, JX_TARGET_HOST, sandbox,
                                              json_pack("{ss}", "path", escaped), -1});
}

static char *folder_path(const JxResource *resource)
{
    return g_uri_unescape_string(jx_json_string(resource->details, "path"), NULL);
}

static JxResource *next_resource(const Undoing *undoing)
{
    const JxRecord *record = undoing->record;
    JxResourceKinds kinds =
        undoing->undo.kinds & (record->is_stuck ? JX_KIND(JX_RESOURCE_FOLDER) : JX_ALL_KINDS);
    JxResource *first = NULL;
    for (guint i = 0; i < record->resources->len; i++) {
        JxResource *resource = record->resources->pdata[i];
        if ((kinds & JX_KIND(resource->kind)) && (!first || resource->kind < first->kind) &&
            (!undoing->undo.sandbox || resource->sandbox == undoing->undo.sandbox))
            first = resource;
    }
    return first;
}

static void undo_next(void *data);

static void on_resource_undone(const GError *error, void *data)
{
    Undoing *undoing = data;
    if (jx_error_is_unanswered(error)) {
        undoing->record->is_stuck = true;
    } else {
        if (error && undoing->undo.notice)
            undoing->undo.notice(error->message, undoing->data);
        if (undoing->current->kind == JX_RESOURCE_LEASE)
            jx_lease_history_end(undoing->current->lock);
        if (undoing->current->kind == JX_RESOURCE_SCOPE)
            jx_scope_remove_mark(undoing->current);
        jx_record_drop(undoing->record, undoing->current);
    }
    jx_after(&undoing->next, 0, undo_next, undoing);
}

static void remove_folder(void *data)
{
    Undoing *undoing = data;
    g_autofree char *path = folder_path(undoing->current);
    g_clear_error(&undoing->error);
    /* A host job's folder may still stand at its numbered path. */
    if (path && access(path, F_OK) != 0)
        jx_vacate_numbered_folders();
    if (path)
        jx_remove_tree(path, &undoing->error);
}

static void on_folder_removed(void *data);

static void on_folder_taken(const GError *error, void *data)
{
    jx_in_thread(remove_folder, on_folder_removed, data);
}

static void on_folder_removed(void *data)
{
    Undoing *undoing = data;
    g_autoptr(GError) error = g_steal_pointer(&undoing->error);
    /* A container that a step started may have left root's files, which only the engine can give
     * back. */
    const JxTarget *engine =
        error && geteuid() != 0 && !undoing->has_taken_folder
            ? jx_targets_connect(undoing->targets, JX_TARGET_DOCKER, NULL, NULL)
            : NULL;
    undoing->has_taken_folder = engine != NULL;
    g_autofree char *path = folder_path(undoing->current);
    if (engine)
        engine->ops->take_folder(engine->self, undoing->record, path, on_folder_taken, undoing);
    else
        on_resource_undone(error, undoing);
}

static void undo_next(void *data)
{
    Undoing *undoing = data;
    const JxResource *resource = undoing->current = next_resource(undoing);
    if (!resource) {
        undoing->undo.done(undoing->data);
        g_free(undoing);
    } else if (resource->kind == JX_RESOURCE_FOLDER) {
        jx_in_thread(remove_folder, on_folder_removed, undoing);
    } else if (resource->kind == JX_RESOURCE_LEASE || resource->kind == JX_RESOURCE_LOCK) {
        on_resource_undone(NULL, undoing);
    } else {
        const JxTarget *target = &undoing->targets->of_kind[resource->target];
        target->ops->undo(target->self, undoing->record, resource, on_resource_undone, undoing);
    }
}

void jx_undo(JxTargets *targets, JxRecord *record, const JxUndo *undo, void *data)
{
    Undoing *undoing = g_memdup2(&(Undoing){targets, record, *undo, data}, sizeof *undoing);
    jx_after(&undoing->next, 0, undo_next, undoing);
}

/* The end of a record */

typedef struct {
    JxTargets *targets;
    JxRecord *record;
} Finishing;

static void on_finishing_notice(const char *text, void *data)
{
    const JxTargets *targets = ((Finishing *)data)->targets;
    if (targets->notice)
        targets->notice(text, targets->notice_data);
}

static void on_finished(void *data)
{
    g_autofree Finishing *finishing = data;
    jx_record_close(finishing->record);
    jx_background_done(finishing->targets);
}

void jx_targets_finish(JxTargets *targets, JxRecord *record)
{
    if (jx_record_is_detached(record)) {
        jx_record_close(record);
        return;
    }
    Finishing finishing = {jx_background_start(targets), record};
    jx_undo(targets, record, &(JxUndo){0, JX_ALL_KINDS, on_finishing_notice, on_finished},
            g_memdup2(&finishing, sizeof finishing));
}

/* What dead processes have left */

typedef struct {
    JxTargets *targets;
    json_t *records;
} Purge;

static void find_abandoned(void *data)
{
    Purge *purge = data;
    purge->records = jx_abandoned_records();
    /* A folder names its owner too, for when there is no record. */
    jx_vacate_numbered_folders();
    g_autoptr(GPtrArray) folders = jx_abandoned_folders();
    for (guint i = 0; i < folders->len; i++)
        jx_remove_tree(folders->pdata[i], NULL);
}

static void on_abandoned_found(void *data)
{
    g_autofree Purge *purge = data;
    for (size_t i = 0; i < json_array_size(purge->records); i++) {
        JxRecord *record =
            jx_record_decode(purge->targets->records, json_array_get(purge->records, i), NULL);
        if (record)
            jx_targets_finish(purge->targets, record);
    }
    json_decref(purge->records);
    jx_background_done(purge->targets);
}

void jx_targets_purge(JxTargets *targets)
{
    if (targets->has_purged || !targets->settings.keeper)
        return;
    targets->has_purged = true;
    jx_in_thread(find_abandoned, on_abandoned_found,
                 g_memdup2(&(Purge){jx_background_start(targets)}, sizeof(Purge)));
}
