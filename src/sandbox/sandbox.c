#include "sandbox/sandbox.h"

#include "record/command_record.h"

GQuark jx_exit_error_quark(void)
{
    return g_quark_from_static_string("jobexec-exit");
}

GError *jx_error_of_lease(const GError *error)
{
    return g_error_matches(error, JX_ERROR, JX_ERROR_TIMED_OUT)
               ? g_error_new_literal(JX_EXIT_ERROR, JX_EXIT_TIMEOUT, error->message)
               : g_error_copy(error);
}

JxProcessEnd jx_process_end_of_error(const GError *error)
{
    int code = error->domain == JX_EXIT_ERROR ? error->code : JX_EXIT_FAILURE;
    bool may_pass = error->domain == JX_ERROR
                        ? error->code == JX_ERROR_FAILED || jx_error_is_unanswered(error)
                        : code == JX_EXIT_FAILURE;
    return (JxProcessEnd){.code = code, .failure = error->message, .final = !may_pass};
}

GError *jx_error_of_end(const JxProcessEnd *end)
{
    return end->code == JX_EXIT_FAILURE && end->final
               ? g_error_new_literal(JX_ERROR, JX_ERROR_DENIED, end->failure)
               : g_error_new_literal(JX_EXIT_ERROR, end->code, end->failure);
}

/* Opening */

static void report_open(void *data)
{
    JxSandbox *sandbox = data;
    g_autoptr(GError) error = g_steal_pointer(&sandbox->error);
    sandbox->state = error ? JX_SANDBOX_FAILED : JX_SANDBOX_OPEN;
    sandbox->opened(error, sandbox->data);
}

void jx_sandbox_opened(JxSandbox *sandbox, const GError *error)
{
    if (sandbox->state != JX_SANDBOX_OPENING || sandbox->next)
        return;
    /* With no keeper, the job could outlive us. */
    error = error ? error : jx_records_error(sandbox->request.record->records);
    sandbox->error = error ? g_error_copy(error) : NULL;
    jx_after(&sandbox->next, 0, report_open, sandbox);
}

JxSandbox *jx_sandbox_open(JxTargets *targets, const JxSandboxRequest *request,
                           const JxObserver *observer, JxDone opened, void *data)
{
    JxSandbox *sandbox = g_new(JxSandbox, 1);
    *sandbox = (JxSandbox){
        .request = *request,
        .targets = targets,
        .number = ++request->record->last_sandbox,
        .observer = jx_observer_complete(observer),
        .opened = opened,
        .data = data,
    };
    g_autoptr(GError) error = NULL;
    const JxTarget *target = jx_targets_connect(targets, request->target, request->spec, &error);
    if (target)
        target->ops->open(target->self, sandbox);
    else
        jx_sandbox_opened(sandbox, error);
    jx_targets_purge(targets);
    return sandbox;
}

void jx_sandbox_hold(JxSandbox *sandbox, bool held)
{
    sandbox->is_held = held;
    if (!held && sandbox->state == JX_SANDBOX_OPENING && sandbox->ops && sandbox->ops->resume)
        sandbox->ops->resume(sandbox->self);
}

JxResource *jx_sandbox_record(JxSandbox *sandbox, JxResourceKind kind, json_t *details, int lock)
{
    return jx_record_add(sandbox->request.record, (JxResource){kind, sandbox->request.target,
                                                               sandbox->number, details, lock});
}

JxResource *jx_sandbox_resource(const JxSandbox *sandbox, JxResourceKind kind)
{
    return jx_record_find(sandbox->request.record, sandbox->number, kind);
}

static void on_cards_chosen(void *targets)
{
    jx_command_record_accept(((JxTargets *)targets)->command);
}

void jx_sandbox_report_place(const JxSandbox *sandbox, JxCardRequest *request)
{
    if (!jx_command_record_is_awaited(sandbox->targets->command))
        return;
    request->chosen = on_cards_chosen;
    request->chosen_data = sandbox->targets;
}

void jx_sandbox_take_lease(JxSandbox *sandbox, const JxLease *lease)
{
    sandbox->devices = jx_lease_devices(lease);
    jx_sandbox_record(sandbox, JX_RESOURCE_LEASE, NULL, jx_lease_descriptor(lease));
}

void jx_sandbox_notice(const JxSandbox *sandbox, const char *text)
{
    sandbox->observer.notice(text, sandbox->data);
}

/* While it is open */

static void stop_process(void *process, int signal, gint64 grace_ms)
{
    jx_process_stop(process, signal, grace_ms);
}

static void signal_process(void *process, int signal)
{
    jx_process_signal(process, signal);
}

static void pause_process(void *process, bool paused)
{
    jx_process_pause(process, paused);
}

static void resize_process(void *process, JxWindow window)
{
    jx_process_resize(process, window);
}

static JxSandboxProcess spawn_now(void *self, const JxSpawn *spawn, const JxProcessEvents *events,
                                  void *data)
{
    const JxSandbox *sandbox = self;
    static const struct JxSandboxProcessOps ops = {stop_process, signal_process, pause_process,
                                                   resize_process};
    if (!sandbox->session)
        return sandbox->ops->run(sandbox->self, spawn, events, data);
    return (JxSandboxProcess){&ops, jx_process_spawn(sandbox->session, spawn, events, data)};
}

JxSandboxProcess jx_sandbox_spawn(JxSandbox *sandbox, const JxSpawn *spawn,
                                  const JxProcessEvents *events, void *data)
{
    return sandbox->travel ? jx_travel_spawn(sandbox->travel, spawn, events, data)
                           : spawn_now(sandbox, spawn, events, data);
}

static void on_notice(const char *text, void *sandbox)
{
    jx_sandbox_notice(sandbox, text);
}

JxTravel *jx_sandbox_travel(JxSandbox *sandbox, JxTransfer *transfer, const char *advice)
{
    bool sends_again = sandbox->request.use == JX_USE_MANY;
    return sandbox->travel = jx_travel_new(
               &(JxTravelSettings){transfer, sends_again, advice, spawn_now, on_notice, sandbox});
}

JxFiles *jx_sandbox_files(const JxSandbox *sandbox, const JxPathMap *shared)
{
    return sandbox->ops->files ? sandbox->ops->files(sandbox->self, shared) : jx_files_on_host();
}

void jx_sandbox_assign_files(JxSandbox *sandbox, JxFileOwner owner, JxCallback done, void *data)
{
    if (sandbox->ops->assign_files)
        sandbox->ops->assign_files(sandbox->self, owner, done, data);
    else
        jx_after(&sandbox->next, 0, done, data);
}

void jx_sandbox_await_health(JxSandbox *sandbox, JxServiceReady ready, void *data)
{
    sandbox->ops->await_health(sandbox->self, ready, data);
}

/* Closing */

static void on_undone(void *data)
{
    g_autofree JxSandbox *sandbox = data;
    g_autofree JxProcessEnd *end = sandbox->end;
    g_autofree char *failure = end ? (char *)end->failure : NULL;
    if (sandbox->ops && sandbox->ops->free)
        sandbox->ops->free(sandbox->self);
    sandbox->closed(end, sandbox->closed_data);
}

static void undo_the_rest(void *data)
{
    JxSandbox *sandbox = data;
    if (jx_sandbox_resource(sandbox, JX_RESOURCE_FILES) && sandbox->devices)
        sandbox->observer.phase(JX_PHASE_CLEANING_UP, sandbox->data);
    jx_undo(sandbox->targets, sandbox->request.record,
            &(JxUndo){sandbox->number, sandbox->awaited_kinds, on_notice, on_undone}, sandbox);
}

void jx_sandbox_undo(JxSandbox *sandbox, JxResourceKinds kinds, const JxProcessEnd *end)
{
    sandbox->awaited_kinds = kinds;
    sandbox->end = g_memdup2(end, sizeof *end);
    if (end)
        sandbox->end->failure = g_strdup(end->failure);
    jx_undo(sandbox->targets, sandbox->request.record,
            &(JxUndo){sandbox->number, kinds & (JX_KIND(JX_RESOURCE_FILES) - 1), on_notice,
                      undo_the_rest},
            sandbox);
}

static void begin_closing(void *data)
{
    JxSandbox *sandbox = data;
    if (sandbox->ops)
        sandbox->ops->close(sandbox->self);
    else
        jx_sandbox_undo(sandbox, JX_ALL_KINDS, NULL);
}

void jx_sandbox_close(JxSandbox *sandbox, JxSandboxClosed closed, void *data)
{
    sandbox->state = JX_SANDBOX_CLOSING;
    sandbox->closed = closed;
    sandbox->closed_data = data;
    g_clear_error(&sandbox->error);
    if (sandbox->travel)
        jx_travel_end(sandbox->travel);
    /* The caller may be inside a report of the target's. */
    jx_after(&sandbox->next, 0, begin_closing, sandbox);
}
