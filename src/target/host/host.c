#include "target/host/host.h"

#include "base/files.h"
#include "base/owner.h"
#include "cards/sysroot.h"
#include "record/command_record.h"
#include "sandbox/targets.h"
#include "spec/finish.h"
#include "target/host/host_sandbox.h"

#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_MS = 10,
    SLOW_POLL_MS = 200,
    KILL_WAIT_MS = 5000, /* after the grace period */
    /* The keeper frees a job's cards this long after its supervisor has ended. If that was killed,
     * whoever undoes the job has killed its processes by then. */
    KEEPER_DELAY_MS = 200,
};

typedef struct {
    JxTargets *targets;
    JxLeases *own_leases; /* for a machine with no engine */
    int supervisor_program;
} Host;

/* A container can hold a card with no lease, so this machine's engine is asked if there is one. */
static JxLeases *leases_of(Host *host)
{
    const JxTarget *engine = jx_targets_connect(host->targets, JX_TARGET_DOCKER, NULL, NULL);
    JxLeases *leases = engine ? engine->ops->local_leases(engine->self) : NULL;
    if (!leases && !host->own_leases)
        host->own_leases = jx_leases_new(NULL);
    return leases ? leases : host->own_leases;
}

static void open_sandbox(void *target, JxSandbox *sandbox)
{
    const JxSpec *spec = sandbox->request.spec;
    jx_host_sandbox_open(spec && spec->accel ? leases_of(target) : NULL,
                         &((Host *)target)->supervisor_program, sandbox);
}

static json_t *preview(void *target, const JxSpec *spec, GError **error)
{
    JxCardRequest cards = jx_spec_card_request(spec);
    json_auto_t *request = json_deep_copy(spec->request);
    if (!jx_lease_preview(&cards, request, spec->notices, error))
        return NULL;
    return json_pack("{sO* sO* sO*}", "Cmd", jx_json_at(request, "Cmd"), "Env",
                     jx_json_at(request, "Env"), "WorkingDir", jx_json_at(request, "WorkingDir"));
}

/* The wait for a sandbox's end. */
typedef struct {
    const JxRecord *record;
    json_t *details;
    gint64 began;
    JxSource *source;
    int process; /* a descriptor, or -1 */
    JxDone done;
    void *data;
    JxCommandRecord *reservation; /* or NULL */
    bool is_cancelled;
} Ending;

static Ending *ending_new(const JxRecord *record, const JxResource *resource, JxDone done,
                          void *data)
{
    return g_memdup2(
        &(Ending){record, json_incref(resource->details), jx_now(), NULL, -1, done, data},
        sizeof(Ending));
}

static void report_end(void *data)
{
    g_autofree Ending *ending = data;
    jx_source_clear(&ending->source);
    jx_close(&ending->process);
    json_decref(ending->details);
    if (ending->is_cancelled)
        jx_command_record_end(ending->reservation, NULL, JX_STATE_CANCELLED,
                              JX_EXIT_SIGNAL + SIGTERM, JX_CANCELLED_BY_USER);
    else
        jx_command_record_end(ending->reservation, NULL, JX_STATE_SUCCESS, 0, NULL);
    jx_command_record_close(ending->reservation);
    ending->done(NULL, ending->data);
}

static pid_t living_process(const json_t *details, const char *detail)
{
    const char *name = jx_json_string(details, detail);
    return name ? jx_owner_pid(name) : 0;
}

/* Whether any process had this entry in its environment. */
static bool kill_tagged(const char *tag)
{
    bool has_killed = false;
    g_autoptr(GDir) listing = tag ? g_dir_open("/proc", 0, NULL) : NULL;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        int pid = jx_number_after(name, "");
        if (pid <= 0 || pid == getpid())
            continue;
        g_auto(GStrv) environment = jx_process_strings("", pid, "environ");
        if (g_strv_contains((const char *const *)environment, tag))
            has_killed |= kill(pid, SIGKILL) == 0;
    }
    return has_killed;
}

static bool is_overdue(const Ending *ending)
{
    return jx_now() - ending->began >= jx_json_integer(ending->details, "grace") + KILL_WAIT_MS;
}

/* A supervisor that was killed has left its processes running, perhaps on the job's cards. */
static void end_orphans(void *data)
{
    Ending *ending = data;
    if (kill_tagged(jx_json_string(ending->details, JX_DETAIL_TAG)) && !is_overdue(ending))
        jx_after(&ending->source, POLL_MS, end_orphans, ending);
    else
        report_end(ending);
}

/* The supervisor stops the job by itself, once it runs and knows that its client is gone. */
static void end_supervisor(void *data)
{
    Ending *ending = data;
    pid_t pid = living_process(ending->details, JX_DETAIL_SUPERVISOR);
    if (pid && !is_overdue(ending)) {
        kill(pid, JX_SIGNAL_ORPHANED);
        kill(pid, SIGCONT);
        jx_after(&ending->source, MIN(jx_now() - ending->began, POLL_MS), end_supervisor, ending);
        return;
    }
    pid_t child = (pid_t)jx_json_integer(ending->details, "pid");
    int status;
    if (child && !ending->record->is_abandoned && waitpid(child, &status, WNOHANG) == child &&
        WIFEXITED(status))
        report_end(ending);
    else
        end_orphans(ending);
}

static void undo(void *target, JxRecord *record, const JxResource *resource, JxDone done,
                 void *data)
{
    Ending *ending = ending_new(record, resource, done, data);
    jx_after(&ending->source, 0, end_supervisor, ending);
}

static void on_process_ended(void *data)
{
    Ending *ending = data;
    jx_after(&ending->source, jx_json_at(ending->details, JX_DETAIL_WHILE) ? 0 : KEEPER_DELAY_MS,
             report_end, ending);
}

static void watch_process(void *data)
{
    Ending *ending = data;
    const char *detail =
        jx_json_at(ending->details, JX_DETAIL_WHILE) ? JX_DETAIL_WHILE : JX_DETAIL_SUPERVISOR;
    pid_t pid = living_process(ending->details, detail);
    ending->process = pid ? pidfd_open(pid, 0) : -1;
    /* The second look shows that the descriptor is not that of a later process with the pid. */
    if (!living_process(ending->details, detail))
        on_process_ended(ending);
    else if (ending->process >= 0)
        jx_when_readable(&ending->source, ending->process, on_process_ended, ending);
    else /* Kernels before 5.3 have no such descriptors. */
        jx_after(&ending->source, SLOW_POLL_MS, watch_process, ending);
}

static void on_cancel(const char *job, void *data)
{
    Ending *ending = data;
    ending->is_cancelled = true;
    report_end(ending);
}

static void await_end(void *target, const JxResource *resource, JxDone done, void *data)
{
    Ending *ending = ending_new(NULL, resource, done, data);
    ending->reservation = jx_command_record_adopt(
        ((Host *)target)->targets->records, jx_json_string(resource->details, JX_DETAIL_SUMMARY),
        resource->lock, on_cancel, ending);
    gint64 until = jx_json_integer(resource->details, JX_DETAIL_UNTIL);
    jx_after(&ending->source, MAX(until - jx_now(), 0), until ? report_end : watch_process, ending);
}

static void free_target(void *target)
{
    g_autofree Host *host = target;
    jx_close(&host->supervisor_program);
    jx_leases_free(host->own_leases);
}

JxTarget jx_host_target(JxTargets *targets)
{
    static const JxTargetOps ops = {.preview = preview,
                                    .open = open_sandbox,
                                    .undo = undo,
                                    .await_end = await_end,
                                    .free = free_target};
    return (JxTarget){&ops, g_memdup2(&(Host){targets, .supervisor_program = -1}, sizeof(Host))};
}
