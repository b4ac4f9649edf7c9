#include "target/docker/container_record.h"

#include "base/files.h"
#include "spec/finish.h"
#include "target/docker/keeper_socket.h"
#include "target/docker/ownership.h"
#include "target/docker/teardown.h"

bool jx_container_is_kept(const JxSandbox *sandbox)
{
    const JxSpec *spec = sandbox->request.spec;
    return sandbox->request.use == JX_USE_JOB && (!spec->remove || spec->detach);
}

void jx_container_record(const JxDocker *docker, JxSandbox *sandbox)
{
    json_auto_t *details = json_pack("{ss so}", "id", sandbox->id, "engine",
                                     jx_json_text(jx_engine_host(docker->engine)));
    jx_sandbox_record(sandbox, JX_RESOURCE_PROCESSES, json_copy(details), -1);
    if (!jx_container_is_kept(sandbox))
        jx_sandbox_record(sandbox, JX_RESOURCE_CONTAINER, json_copy(details), -1);
    JX_AUTO_FD int listener =
        sandbox->request.spec->detach ? jx_keeper_socket_listen(sandbox->id) : -1;
    if (listener >= 0)
        jx_sandbox_record(sandbox, JX_RESOURCE_LOCK, NULL, listener);
}

static bool is_clean(const JxSupervisedEnd *end)
{
    return end && end->message && !end->message->survivors;
}

/* Tells the teardown whether the container exits by itself, or has to be killed. */
static void note_end(JxSandbox *sandbox, const JxSupervisedEnd *end)
{
    jx_record_set(sandbox->request.record, jx_sandbox_resource(sandbox, JX_RESOURCE_PROCESSES),
                  is_clean(end) ? JX_DETAIL_EXITING : JX_DETAIL_KILL, json_true());
}

void jx_container_discard(JxSandbox *sandbox, const JxSupervisedEnd *end, JxResourceKinds spared,
                          JxCallback done, void *data)
{
    JxRecord *record = sandbox->request.record;
    const JxResource *processes = jx_sandbox_resource(sandbox, JX_RESOURCE_PROCESSES);
    if (end)
        note_end(sandbox, end);
    /* A kept container that never ran its job would only be in the way. */
    if (processes && jx_container_is_kept(sandbox))
        jx_sandbox_record(sandbox, JX_RESOURCE_CONTAINER, json_copy(processes->details), -1);
    record->is_stuck = false;
    jx_undo(sandbox->targets, record,
            &(JxUndo){sandbox->number, JX_ALL_KINDS & ~spared, .done = done}, data);
}

void jx_container_finish(JxSandbox *sandbox, const JxSupervisedEnd *end, bool has_lease)
{
    JxRecord *record = sandbox->request.record;
    JxResource *processes = jx_sandbox_resource(sandbox, JX_RESOURCE_PROCESSES);
    if (end && (end->is_frozen || end->message))
        note_end(sandbox, end);
    if (jx_record_is_detached(record)) {
        /* The keeper waits for the container only if there will be something to do then. */
        if (!has_lease && !jx_sandbox_resource(sandbox, JX_RESOURCE_FILES)) {
            jx_record_drop(record, processes);
            jx_record_drop(record, jx_sandbox_resource(sandbox, JX_RESOURCE_LOCK));
        }
        jx_sandbox_undo(sandbox, 0, NULL);
        return;
    }

    /* On a silent network each call would wait for its time-out, so the keeper makes them. */
    record->is_stuck |= end && end->is_frozen && sandbox->request.beat_ms;
    jx_ownership_closed(sandbox, end ? end->message : NULL);
    JxResourceKinds awaited = JX_ALL_KINDS;
    if (is_clean(end) && !sandbox->was_stopped && !jx_container_is_kept(sandbox) &&
        !jx_spec_is_noticeable(sandbox->request.spec)) {
        /* Nothing runs any more, and the engine removes the container by itself. The next job on
         * its cards finds it by its labels, and waits until it has stopped. */
        awaited &= ~JX_KIND(JX_RESOURCE_CONTAINER);
        jx_record_drop(record, processes);
        JxResource *container = jx_sandbox_resource(sandbox, JX_RESOURCE_CONTAINER);
        if (sandbox->targets->settings.leaves_early)
            jx_record_drop(record, container);
        else
            jx_record_set(record, container, JX_DETAIL_EXITING, json_true());
    }
    jx_sandbox_undo(sandbox, awaited, end ? end->end : NULL);
}
