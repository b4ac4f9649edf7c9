/* `jobexec doctor`: checks what a job needs of this machine, and names the remedies. */
#include "command.h"
#include "prune.h"

#include "base/environment.h"
#include "base/scratch.h"
#include "base/terminal.h"
#include "base/text.h"
#include "base/units.h"
#include "cards/sysroot.h"
#include "cards/usage.h"
#include "docker/api.h"
#include "proxy/setup.h"
#include "record/prune.h"
#include "record/state_folder.h"
#include "session/session.h"
#include "target/docker/card_holders.h"
#include "target/docker/purge.h"
#include "target/kube/diagnosis.h"

#include <errno.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define ENGINE_TIMEOUT_MS 15000
#define GIB ((gint64)1 << 30)

typedef enum {
    FINE,
    WARNING, /* jobs run, but somebody should look */
    PROBLEM, /* it stops jobs */
} Grade;

typedef struct {
    bool found_problem, has_cards, needs_cluster;
    JxEngine *engine; /* NULL unless it answers */
    json_t *info;
} Doctor;

/* Each finding is printed at once, so that a check that hangs is easy to name. */
G_GNUC_PRINTF(4, 5)
static void report(Doctor *doctor, Grade grade, const char *topic, const char *format, ...)
{
    static const char *const words[] = {"ok", "warning", "problem"};
    static const char *const colours[] = {"\033[32m", "\033[33m", "\033[1;31m"};
    bool colour = jx_terminal_has_colour(STDOUT_FILENO);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *shown = jx_printable(text);
    printf("%s%-8s%s %-11s %s\n", colour ? colours[grade] : "", words[grade],
           colour ? "\033[0m" : "", topic, shown);
    fflush(stdout);
    doctor->found_problem |= grade == PROBLEM;
}

G_GNUC_PRINTF(1, 2) static void remedy(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    printf("%-20s remedy: %s\n", "", text);
}

static bool check_socket(Doctor *doctor, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISSOCK(status.st_mode)) {
        report(doctor, PROBLEM, "socket", "there is no socket that you can reach at %s", path);
        remedy("start the engine (sudo systemctl start docker), or point DOCKER_HOST at it");
        return false;
    }
    if (eaccess(path, R_OK | W_OK) != 0) {
        report(doctor, PROBLEM, "socket", "you may not use %s: %s", path, g_strerror(errno));
        const struct group *group = status.st_gid ? getgrgid(status.st_gid) : NULL;
        g_autofree char *user = jx_user_name(getuid());
        if (group)
            remedy("join its group (sudo usermod -aG %s %s), then log in again", group->gr_name,
                   user);
        else
            remedy("ask the machine's administrator to give it a group that you are in");
        return false;
    }
    report(doctor, FINE, "socket", "%s", path);
    return true;
}

static const char *text_at(const json_t *root, const char *path)
{
    const char *text = jx_json_string(root, path);
    return text ? text : "unknown";
}

static void check_engine(Doctor *doctor)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(JxEngine) engine = jx_engine_new(&error);
    if (!engine) {
        report(doctor, PROBLEM, "engine", "%s", error->message);
        remedy("check DOCKER_HOST, DOCKER_CONTEXT and the files in DOCKER_CONFIG");
        return;
    }
    if (jx_engine_socket(engine) && !check_socket(doctor, jx_engine_socket(engine))) {
        report(doctor, PROBLEM, "engine", "%s cannot be asked", jx_engine_host(engine));
        remedy("see to the socket first; runtimes and left-overs are then checked too");
        return;
    }
    JxAwaited info = {0};
    jx_engine_ask_info(NULL, engine, ENGINE_TIMEOUT_MS, &(JxCallEvents){.done = jx_keep_reply},
                       &info);
    doctor->info = jx_await(&info, &error);
    if (!doctor->info) {
        report(doctor, PROBLEM, "engine", "%s", error->message);
        remedy("start or restart the engine, and read its log (journalctl -u docker)");
        return;
    }
    report(doctor, FINE, "engine", "%s %s, API 1.%d, at %s",
           jx_engine_is_podman(engine) ? "Podman" : "Docker",
           text_at(doctor->info, "ServerVersion"), jx_engine_api(engine), jx_engine_host(engine));
    doctor->engine = g_steal_pointer(&engine);
}

static void list_runtimes(Doctor *doctor)
{
    g_autoptr(GString) names = g_string_new(NULL);
    const char *name;
    const json_t *runtime;
    json_object_foreach(jx_json_at(doctor->info, "Runtimes"), name, runtime) {
        jx_append_item(names, ", ", name);
    }
    report(doctor, FINE, "runtimes", "%s (the default is %s)", names->str,
           text_at(doctor->info, "DefaultRuntime"));
}

/* Docker unpacks layers with unpigz if it finds that program, and else with its own slower code. */
static void check_unpacking(Doctor *doctor)
{
    g_autofree char *unpigz = g_find_program_in_path("unpigz");
    if (unpigz || !jx_engine_socket(doctor->engine) || jx_engine_is_podman(doctor->engine))
        return;
    report(doctor, WARNING, "pulls", "pigz is not installed, so the engine unpacks images slowly");
    remedy("install pigz, and restart the engine");
}

static void check_runtime(Doctor *doctor, const JxVendor *vendor)
{
    if (!vendor->toolkit || json_object_get(jx_json_at(doctor->info, "Runtimes"), vendor->runtime))
        return;
    g_autofree char *hook = vendor->hook ? g_find_program_in_path(vendor->hook) : NULL;
    if (hook)
        return;
    /* Where a hook or CDI can serve instead, the engine may have one that we cannot see. */
    report(doctor, vendor->hook ? WARNING : PROBLEM, "runtimes",
           "there are %s cards, but the engine has no '%s' runtime", vendor->name, vendor->runtime);
    remedy("install %s, add it to \"runtimes\" in /etc/docker/daemon.json, and restart the engine",
           vendor->toolkit);
}

static void check_health(Doctor *doctor, const JxCards *cards)
{
    JxCardSet without_node = 0;
    for (const JxCard *card = cards->card; card < cards->card + cards->count; card++) {
        g_autofree char *node = jx_sysroot_path(card->node);
        if (card->health == JX_CARD_BROKEN) {
            report(doctor, jx_cards_working(cards) ? WARNING : PROBLEM, "cards",
                   "%s:%d is broken, and no job gets it: %s", cards->vendor->name, card->index,
                   card->status);
            remedy("read the driver's messages (dmesg), then reset the card or reload the driver");
        } else if (card->health == JX_CARD_DRAINED) {
            report(doctor, WARNING, "cards", "%s:%d is drained, and no job gets it%s%s",
                   cards->vendor->name, card->index, *card->status ? ": " : "", card->status);
            remedy("when it is fit for use, run: sudo jobexec devices resume %s:%d",
                   cards->vendor->name, card->index);
        } else if (card->health == JX_CARD_SLICED) {
            report(doctor, WARNING, "cards", "%s:%d is in MIG mode, so --accel does not lease it",
                   cards->vendor->name, card->index);
            remedy("name a slice with --gpus device=MIG-..., or run: nvidia-smi -i %d -mig 0",
                   card->index);
        } else if (!g_file_test(node, G_FILE_TEST_EXISTS)) {
            without_node |= JX_CARD_BIT(card->position);
        }
    }
    if (without_node) {
        g_autofree char *label = jx_cards_label(cards, without_node);
        g_autofree char *prefix = jx_sysroot_path(cards->vendor->node_prefix);
        report(doctor, WARNING, "cards", "there is no node %sN for %s", prefix, label);
        remedy("reload the driver; in a container, mount the machine's /dev below JOBEXEC_SYSROOT");
    }
}

/* Says whether it uses a card that a job has leased. */
static bool check_intruder(Doctor *doctor, const JxHolder *holder, const JxCardUsage *usage)
{
    bool intrudes = false;
    for (guint i = 0; i < usage->holders->len && holder->sighting == JX_SIGHTED_RUNNING; i++) {
        const JxHolder *job = usage->holders->pdata[i];
        JxCardSet set = jx_selection_cards(&job->selection, usage->cards) &
                        jx_selection_cards(&holder->selection, usage->cards);
        if (job->kind != JX_HOLDER_JOB || !set)
            continue;
        g_autofree char *label = jx_cards_label(usage->cards, set);
        g_autofree char *who = jx_holder_describe(holder), *whose = jx_holder_describe(job);
        report(doctor, PROBLEM, "cards", "%s uses %s, which is leased to %s", who, label, whose);
        remedy("start it through jobexec run, lease or proxy, so that it waits for its turn");
        intrudes = true;
    }
    return intrudes;
}

static void check_holder(Doctor *doctor, const JxHolder *holder, const JxCardUsage *usage)
{
    const JxCards *cards = usage->cards;
    if (holder->kind == JX_HOLDER_JOB || check_intruder(doctor, holder, usage))
        return;
    g_autofree char *label = jx_cards_label(cards, jx_selection_cards(&holder->selection, cards));
    g_autofree char *who = jx_holder_describe(holder);
    report(doctor, WARNING, "cards", "%s has %s without a lease, and jobs wait for it", who, label);
    if (holder->kind == JX_HOLDER_PROCESS)
        remedy("if it was left behind, end it (kill %d)", holder->pid);
    else
        remedy("if it was left behind, remove it (jobexec rm -f %s); if it only watches the cards, "
               "start it with --label jobexec.cards=none",
               holder->title);
}

static void check_vendor(Doctor *doctor, const JxCardUsage *usage)
{
    const JxCards *cards = usage->cards;
    JxCardSet held = jx_holders_cards(usage->holders, cards);
    report(doctor, FINE, "cards", "%s: %u found, %u free, %u in the queue", cards->vendor->name,
           cards->count, jx_card_count(jx_cards_in_health(cards, JX_CARD_READY) & ~held),
           usage->waiters->len);
    check_health(doctor, cards);
    for (guint i = 0; i < usage->holders->len; i++)
        check_holder(doctor, usage->holders->pdata[i], usage);
    if (doctor->engine)
        check_runtime(doctor, cards->vendor);
}

static void check_cards(Doctor *doctor)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(JxContainerSource) containers =
        doctor->engine ? jx_card_holders_new(doctor->engine) : NULL;
    g_autoptr(GPtrArray) all = jx_card_usage_read(containers, NULL, &error);
    if (!all) {
        report(doctor, PROBLEM, "cards", "%s", error->message);
        remedy("see to the folder for leases");
        return;
    }
    doctor->has_cards = all->len > 0;
    if (!all->len)
        report(doctor, FINE, "cards", "none found, so only --accel would fail");
    for (guint i = 0; i < all->len; i++)
        check_vendor(doctor, all->pdata[i]);
    if (all->len && doctor->engine && !jx_engine_socket(doctor->engine)) {
        report(doctor, WARNING, "cards",
               "--accel leases this machine's cards, but the engine is reached over the network");
        remedy("if the engine is on another machine, run jobexec there");
    }
}

static void report_on_proxy(const char *text, const char *advice, void *doctor)
{
    report(doctor, advice ? WARNING : FINE, "proxy", "%s", text);
    if (advice)
        remedy("%s", advice);
}

static void check_leases(Doctor *doctor)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(JxLockQueue) queue = jx_lock_queue_open("doctor", &error);
    json_auto_t *record = json_object();
    JxLock *lock = queue ? jx_lock_queue_join(queue, record, &error) : NULL;
    jx_lock_free(lock);
    const char *folder = jx_runtime_folder();
    struct stat status = {0};
    stat(folder, &status);
    if (error) {
        report(doctor, PROBLEM, "leases", "%s", error->message);
        remedy("make %s a folder with mode 1777, or give all users another JOBEXEC_RUNTIME_DIR",
               folder);
    } else if ((status.st_mode & (S_IWGRP | S_IWOTH)) && !(status.st_mode & S_ISVTX)) {
        report(doctor, WARNING, "leases", "users can remove each other's leases in %s", folder);
        remedy("chmod +t %s", folder);
    } else {
        report(doctor, FINE, "leases", "kept in %s", folder);
    }
}

static void check_space(Doctor *doctor, const char *path, const char *purpose, gint64 plenty,
                        const char *advice)
{
    struct statvfs status;
    if (statvfs(path, &status) != 0) {
        report(doctor, FINE, "disk", "%s (%s) cannot be seen from here", path, purpose);
        return;
    }
    gint64 left = (gint64)(status.f_bavail * status.f_frsize);
    bool no_inodes = status.f_files && !status.f_favail;
    Grade grade = left < plenty ? WARNING : FINE;
    if (left < plenty / 100 || no_inodes)
        grade = PROBLEM;
    g_autofree char *size = jx_format_size(left);
    report(doctor, grade, "disk", "%s%s free in %s (%s)", size, no_inodes ? ", but no inode," : "",
           path, purpose);
    if (grade != FINE)
        remedy("%s", advice);
}

static void check_disks(Doctor *doctor)
{
    const char *store = jx_json_string(doctor->info, "DockerRootDir");
    /* A framework's image takes 10 to 20 GiB. */
    if (store && jx_engine_socket(doctor->engine))
        check_space(doctor, store, "images and containers", 20 * GIB,
                    "remove what is not needed (docker system df, docker image prune)");
    g_autoptr(GError) error = NULL;
    g_autofree char *scratch = jx_user_folder(&error);
    if (scratch) {
        check_space(doctor, scratch, "scratch files", GIB, "free space there, or set TMPDIR");
    } else {
        report(doctor, PROBLEM, "disk", "%s", error->message);
        remedy("set TMPDIR to a folder that you can write to");
    }
}

static void report_size(Doctor *doctor, const char *title, const char *path, gint64 bytes)
{
    g_autofree char *size = jx_format_size(bytes);
    report(doctor, FINE, "stored", "%s: %s in %s", title, size, path);
}

static void check_stores(Doctor *doctor)
{
    g_autofree char *state = JX_STATE_PATH(NULL), *logs = JX_STATE_PATH("jobs");
    if (g_mkdir_with_parents(state, 0700) != 0 || eaccess(state, W_OK) != 0) {
        report(doctor, WARNING, "stored", "cannot write in %s, so no job can be submitted: %s",
               state, g_strerror(errno));
        remedy("set XDG_STATE_HOME to a folder that you can write to");
    }
    gint64 log_bytes = jx_usage_of(logs).bytes;
    report_size(doctor, "history", state, MAX(jx_usage_of(state).bytes - log_bytes, 0));
    report_size(doctor, "logs", logs, log_bytes);
    for (const JxStore *store = jx_stores; store->name; store++) {
        g_autofree char *path = jx_store_path(store);
        report_size(doctor, store->title, path, jx_usage_of(path).bytes);
    }
}

static void check_left_overs(Doctor *doctor)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    jx_purge_and_wait(doctor->engine, found);
    g_autoptr(GPtrArray) folders = jx_abandoned_folders();
    for (guint i = 0; i < folders->len; i++)
        g_ptr_array_add(found, g_strconcat("the folder ", folders->pdata[i], NULL));
    for (guint i = 0; i < found->len; i++)
        report(doctor, WARNING, "left-overs", "%s", (char *)found->pdata[i]);
    if (found->len)
        remedy("the next job removes them; `jobexec ps` removes containers and networks now");
    else
        report(doctor, FINE, "left-overs", "none");
}

static void report_on_cluster(bool stops_jobs, const char *text, const char *cure, void *data)
{
    Doctor *doctor = data;
    Grade fault = stops_jobs && doctor->needs_cluster ? PROBLEM : WARNING;
    report(doctor, cure ? fault : FINE, "cluster", "%s", text);
    if (cure)
        remedy("%s", cure);
}

static const JxFlag flags[] = {
    {"cluster", 0, "CONTEXT", "Check a Kubernetes cluster instead", .value_optional = true},
    {"namespace", 0, "NAME", "The namespace to check there"},
    {NULL},
};

static int run(const JxArguments *arguments, GError **error)
{
    if (arguments->operands[0]) {
        jx_fail(error, JX_ERROR_INVALID, "doctor takes no arguments");
        return JX_EXIT_FAILURE;
    }
    const char *context = jx_arguments_value(arguments, "cluster");
    const char *namespace = jx_arguments_value(arguments, "namespace");
    Doctor doctor = {.needs_cluster = context || namespace};
    if (doctor.needs_cluster || jx_getenv("KUBECONFIG"))
        jx_diagnose_cluster(context ? context : "", namespace, report_on_cluster, &doctor);
    if (doctor.needs_cluster)
        return doctor.found_problem ? EXIT_FAILURE : 0;
    check_engine(&doctor);
    if (doctor.engine) {
        list_runtimes(&doctor);
        check_unpacking(&doctor);
    }
    check_cards(&doctor);
    check_leases(&doctor);
    jx_proxy_check_setup(doctor.has_cards, report_on_proxy, &doctor);
    check_disks(&doctor);
    check_stores(&doctor);
    if (doctor.engine)
        check_left_overs(&doctor);
    json_decref(doctor.info);
    jx_engine_free(doctor.engine);
    if (fflush(stdout) != 0 || ferror(stdout))
        jx_fail(error, JX_ERROR_FAILED, "cannot write to stdout");
    return doctor.found_problem || *error ? EXIT_FAILURE : 0;
}

const JxCommand jx_command_doctor = {
    .name = "doctor",
    .summary = "Show what would stop a job on this machine",
    .usage = "doctor [--cluster[=CONTEXT]] [--namespace NAME]",
    .description =
        "Checks the engine, its socket and runtimes, the cards, the folder for leases, CI runners "
        "and their proxy, disk space and left-overs, and gives a remedy for each finding. It also "
        "shows the size of the history, the logs and the caches. With KUBECONFIG it checks your "
        "rights on that cluster too, and lists the Jobs there. It repairs nothing. The exit code "
        "is 1 when there is a problem, and 0 with warnings alone.",
    .example = "jobexec doctor",
    .flags = flags,
    .run = run,
};
