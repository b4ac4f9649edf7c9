#include "target/docker/ownership.h"

#include "base/files.h"
#include "base/text.h"
#include "docker/api.h"
#include "lockqueue/lock_queue.h"
#include "spec/image_config.h"
#include "target/docker/binds.h"
#include "target/docker/workspace_mount.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each job that can write in a folder of this machine has an entry in this queue. A "mark" is the
 * primary group that a job gets so that its files can be told from those of another user's job.
 * An entry has "job" (a record's id), "caller", "since", "uid", "mark" and "folders". Its file's
 * time is set to 0 when the job's processes have ended. */
#define WRITERS_QUEUE "writers"

/* A JX_RESOURCE_FILES has the same keys, and "caller_group", "engine", "image", "armed"
 * and "folders": a list of objects with "source" (on this machine), "target" and "is_workspace". */

static uint32_t mark_of(uid_t caller)
{
    return JX_FIRST_MARK + caller % JX_MARK_COUNT;
}

/* An entry of an earlier release names no caller: it is the user who made the entry. */
static uid_t caller_in(const json_t *entry, uid_t maker)
{
    return jx_json_at(entry, "caller") ? (uid_t)jx_json_integer(entry, "caller") : maker;
}

/* Other jobs */

static GPtrArray *list_writers(void)
{
    g_autoptr(JxLockQueue) queue = jx_lock_queue_open(WRITERS_QUEUE, NULL);
    GPtrArray *writers = queue ? jx_lock_queue_list(queue, NULL) : NULL;
    return writers ? writers : g_ptr_array_new();
}

/* Adds a JxOtherJob for each way in which another job than that of the entry `own` can write in
 * `folder`. */
static void find_others(const GPtrArray *writers, const json_t *own, const char *folder,
                        GArray *others)
{
    const char *job = jx_json_string(own, "job");
    for (guint i = 0; i < writers->len; i++) {
        const JxLockEntry *writer = writers->pdata[i];
        JxOtherJob other = {.since = jx_json_integer(writer->record, "since"),
                            .same_user = caller_in(writer->record, writer->user) ==
                                         caller_in(own, geteuid()),
                            .job_uid = (uint32_t)jx_json_integer(writer->record, "uid"),
                            .mark = (uint32_t)jx_json_integer(writer->record, "mark")};
        /* Of two jobs of ours that end together, each must not leave the files to the other. */
        if (other.same_user && (!writer->touched_us || jx_json_is(writer->record, "job", job)))
            continue;
        g_auto(GStrv) paths = jx_json_to_strv(jx_json_at(writer->record, "folders"));
        for (char **path = paths; *path; path++) {
            struct stat status = {0};
            if (**path == '/' && (jx_path_within(folder, *path) ||
                                  (jx_path_within(*path, folder) && stat(*path, &status) == 0))) {
                other.inode = status.st_ino;
                g_array_append_val(others, other);
            }
        }
    }
}

/* Whether another user's job could make files there that look like this job's. */
static bool needs_mark(const json_t *entry)
{
    g_autoptr(GPtrArray) writers = list_writers();
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(JxOtherJob));
    g_auto(GStrv) paths = jx_json_to_strv(jx_json_at(entry, "folders"));
    for (char **path = paths; *path; path++)
        find_others(writers, entry, *path, others);
    uint32_t uid = (uint32_t)jx_json_integer(entry, "uid");
    for (guint i = 0; i < others->len; i++) {
        const JxOtherJob *other = &g_array_index(others, JxOtherJob, i);
        if (!other->same_user &&
            (other->job_uid == uid || other->job_uid == JX_UNKNOWN_UID || uid == JX_UNKNOWN_UID))
            return true;
    }
    return false;
}

static void mark_request(const json_t *image, uint32_t mark, json_t *request)
{
    g_auto(GStrv) parts = g_strsplit(jx_image_user(image, request), ":", 2);
    const char *user = parts[0] && *parts[0] ? parts[0] : "0";
    const char *group = parts[0] && parts[1] ? parts[1] : NULL;
    if (group || jx_job_uid(image, request) == 0)
        jx_json_append(request, "HostConfig.GroupAdd", json_string(group ? group : "0"));
    jx_json_set(request, "User", json_sprintf("%s:%u", user, mark));
}

/* The start */

static void add_folder(json_t *folders, const char *source, const char *target, bool is_workspace)
{
    json_array_append_new(folders, json_pack("{so ss sb}", "source", jx_json_text(source), "target",
                                             target, "is_workspace", is_workspace));
}

/* `spec` is NULL for the proxy's containers. Gives the details of the resource, or NULL. */
static json_t *join_writers(JxEngine *engine, const JxProxiedContainer *writer, const JxSpec *spec,
                            json_t *request, JxLock **lock)
{
    const char *workspace = spec ? spec->workspace_source : NULL;
    uint32_t mark = mark_of(writer->uid);
    g_autofree char *marked_user = g_strdup_printf(":%u", mark);
    bool is_marked = g_str_has_suffix(jx_image_user(writer->image, request), marked_user);
    json_auto_t *folders = json_array();
    json_auto_t *entry =
        json_pack("{ss sI sI sI si}", "job", writer->job, "caller", (json_int_t)writer->uid,
                  "since", (json_int_t)writer->since_us * 1000, "uid",
                  (json_int_t)jx_job_uid(writer->image, request), "mark", is_marked ? mark : 0);
    if (workspace) {
        add_folder(folders, workspace, spec->workspace_target, true);
        jx_json_append(entry, "folders", jx_json_text(workspace));
    }
    /* The other paths of an engine elsewhere are that machine's. */
    g_autoptr(JxPathMap) binds =
        jx_writable_binds(!jx_engine_socket(engine) ? NULL : (spec ? spec->request : request));
    for (const JxMapping *bind = binds->mounts; bind && bind < binds->mounts + binds->count;
         bind++) {
        struct stat status;
        if (g_str_equal(bind->outside, "/") ||
            (workspace && jx_path_within(bind->outside, workspace)))
            continue;
        jx_json_append(entry, "folders", jx_json_text(bind->outside));
        if (stat(bind->outside, &status) == 0 && status.st_uid == writer->uid)
            add_folder(folders, bind->outside, bind->inside, false);
    }
    if (!jx_json_at(entry, "folders"))
        return NULL;

    /* Joining comes before looking, so that of two jobs that start together, one sees the other. */
    g_autoptr(JxLockQueue) queue = jx_lock_queue_open(WRITERS_QUEUE, NULL);
    *lock = queue ? jx_lock_queue_join(queue, entry, NULL) : NULL;
    if (*lock && !writer->exists && needs_mark(entry)) {
        mark_request(writer->image, mark, request);
        jx_json_set(entry, "mark", json_integer(mark));
        JxLock *unmarked = *lock;
        *lock = jx_lock_queue_join(queue, entry, NULL);
        jx_lock_free(unmarked);
    }
    /* Root needs no change of owner, only its own group back. */
    if (writer->uid == 0 && !jx_json_integer(entry, "mark"))
        json_array_clear(folders);
    json_object_set(entry, "folders", folders);
    json_object_set(entry, "image", jx_json_at(writer->image, "Id"));
    jx_json_set(entry, "caller_group", json_integer(writer->gid));
    jx_json_set(entry, "engine", jx_json_text(jx_engine_host(engine)));
    jx_json_set(entry, "is_in_workflow", json_boolean(spec && spec->is_in_workflow));
    return json_incref(entry);
}

void jx_ownership_begin(JxEngine *engine, JxSandbox *sandbox, json_t *request)
{
    JxProxiedContainer writer = {sandbox->request.record->id, geteuid(), getegid(),
                                 g_get_real_time(), sandbox->image};
    JxLock *lock = NULL;
    json_t *details = join_writers(engine, &writer, sandbox->request.spec, request, &lock);
    if (details)
        jx_sandbox_record(sandbox, JX_RESOURCE_FILES, details,
                          lock ? jx_lock_descriptor(lock) : -1);
    jx_lock_free(lock);
}

JxResource *jx_ownership_begin_for(JxEngine *engine, JxRecord *record,
                                   const JxProxiedContainer *writer, json_t *request)
{
    JxLock *lock = NULL;
    JxResource files = {JX_RESOURCE_FILES, JX_TARGET_DOCKER};
    files.details = join_writers(engine, writer, NULL, request, &lock);
    files.lock = lock ? jx_lock_descriptor(lock) : -1;
    JxResource *added = files.details ? jx_record_add(record, files) : NULL;
    jx_lock_free(lock);
    return added;
}

void jx_ownership_arm(JxSandbox *sandbox)
{
    jx_record_set(sandbox->request.record, jx_sandbox_resource(sandbox, JX_RESOURCE_FILES),
                  JX_DETAIL_ARMED, json_true());
}

/* What a supervisor is asked */

static JxOwnership own_ownership(gint64 since)
{
    struct stat namespace = {0};
    stat("/proc/self/ns/user", &namespace);
    return (JxOwnership){
        namespace.st_ino,          since, geteuid(), getegid(), .job_uid = JX_UNKNOWN_UID,
        .mark = mark_of(geteuid())};
}

/* `others` may be NULL. */
static void add_to_message(GByteArray *message, JxOwnership ownership, const GArray *others,
                           const char *target)
{
    ownership.other_count = others ? others->len : 0;
    g_byte_array_append(message, (const guint8 *)&ownership, sizeof ownership);
    if (ownership.other_count)
        g_byte_array_append(message, (const guint8 *)others->data,
                            others->len * sizeof(JxOtherJob));
    g_byte_array_append(message, (const guint8 *)target, strlen(target) + 1);
}

/* For some of the folders of a JX_RESOURCE_FILES whose job has ended. */
static GByteArray *message_for(const JxResource *files, const json_t *folders)
{
    const json_t *details = files->details;
    futimens(files->lock, (const struct timespec[2]){{0}, {0}});
    g_autoptr(GPtrArray) writers = list_writers();
    JxOwnership ownership = own_ownership(jx_json_integer(details, "since"));
    ownership.uid = caller_in(details, geteuid());
    ownership.gid = (gid_t)jx_json_integer(details, "caller_group");
    ownership.mark = mark_of(ownership.uid);
    ownership.job_uid = (uint32_t)jx_json_integer(details, "uid");
    ownership.is_marked = jx_json_integer(details, "mark") != 0;
    GByteArray *message = g_byte_array_new();
    for (size_t i = 0; i < json_array_size(folders); i++) {
        const json_t *folder = json_array_get(folders, i);
        g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(JxOtherJob));
        find_others(writers, details, jx_json_string(folder, "source"), others);
        /* A workflow job's workspace is not used again, and its files keep their modes. */
        ownership.keep_access =
            !jx_json_true(details, "is_in_workflow") || !jx_json_true(folder, "is_workspace");
        add_to_message(message, ownership, others, jx_json_string(folder, "target"));
    }
    return message;
}

static char *describe_undecided(const JxFileCounts *counts)
{
    return g_strdup_printf(
        "%u new file%s may be this job's or those of another user's job in the same folder, and "
        "now belong%s to neither of you, but to the id %d; give each job a folder of its own, "
        "or run them with --user \"$(id -u)\"",
        counts->undecided, jx_plural(counts->undecided), counts->undecided == 1 ? "s" : "",
        JX_UNDECIDED_UID);
}

static json_t *select_folders(const JxSandbox *sandbox, const JxResource *files,
                              bool for_own_supervisor)
{
    json_t *selected = json_array();
    const json_t *folders = jx_json_true(files->details, JX_DETAIL_ARMED)
                                ? jx_json_at(files->details, "folders")
                                : NULL;
    bool is_root = sandbox->session ? jx_session_hello(sandbox->session)->uid == 0 : false;
    for (size_t i = 0; i < json_array_size(folders); i++) {
        json_t *folder = json_array_get(folders, i);
        if ((is_root && (!sandbox->devices || jx_json_true(folder, "is_workspace"))) ==
            for_own_supervisor)
            json_array_append(selected, folder);
    }
    return selected;
}

GByteArray *jx_ownership_close(JxSandbox *sandbox)
{
    JxResource *files = jx_sandbox_resource(sandbox, JX_RESOURCE_FILES);
    if (!files)
        return NULL;
    json_object_set_new(files->details, "rest", select_folders(sandbox, files, false));
    json_auto_t *folders = select_folders(sandbox, files, true);
    return json_array_size(folders) ? message_for(files, folders) : NULL;
}

void jx_ownership_closed(JxSandbox *sandbox, const JxClosedMessage *answer)
{
    JxResource *files = jx_sandbox_resource(sandbox, JX_RESOURCE_FILES);
    if (!files)
        return;
    if (answer && answer->was_asked && !answer->survivors && !answer->files.failed)
        json_object_set(files->details, "folders", jx_json_at(files->details, "rest"));
    if (answer && answer->files.undecided) {
        g_autofree char *text = describe_undecided(&answer->files);
        jx_sandbox_notice(sandbox, text);
    }
    if (!json_array_size(jx_json_at(files->details, "folders")) ||
        !jx_json_true(files->details, JX_DETAIL_ARMED))
        jx_record_drop(sandbox->request.record, files);
}

/* A short container that changes owners as root */

typedef struct {
    JxTargets *targets;
    JxRecord *record;
    bool is_on_host; /* a proxy that runs as root needs no container for its clients' files */
    JxSpec *spec;
    char *folder; /* the first, for messages */
    GByteArray *message;
    JxSandbox *sandbox;
    GError *error;
    JxSource *next;
    JxDone done;
    void *data;
} Helper;

JxSpec *jx_spec_for_root(const char *image)
{
    JxSpec *spec = jx_spec_new();
    spec->pull = JX_PULL_NEVER;
    spec->remove = true;
    json_decref(spec->request);
    spec->request = json_pack("{ss ss s{s[s]} s{ss ss s[s]}}", "User", "0:0", "WorkingDir", "/",
                              "Healthcheck", "Test", "NONE", "HostConfig", "NetworkMode", "none",
                              "UsernsMode", "host", "SecurityOpt", "label=disable");
    spec->image = g_strdup(image);
    jx_json_set(spec->request, "Image", json_string(image));
    return spec;
}

static Helper *helper_new(JxTargets *targets, JxRecord *record, JxDone done, void *data)
{
    return g_memdup2(
        &(Helper){targets, record, .spec = jx_spec_for_root(""), .done = done, .data = data},
        sizeof(Helper));
}

/* Gives the folder's path in the helper. */
static const char *helper_mount(Helper *helper, const char *source)
{
    size_t number = json_array_size(jx_json_at(helper->spec->request, "HostConfig.Mounts"));
    json_t *mount = json_pack("{ss so so}", "Type", "bind", "Source", jx_json_text(source),
                              "Target", json_sprintf("/.folder-%zu", number));
    jx_json_append(helper->spec->request, "HostConfig.Mounts", mount);
    helper->folder = helper->folder ? helper->folder : g_strdup(source);
    return jx_json_string(mount, helper->is_on_host ? "Source" : "Target");
}

static void helper_end(const JxProcessEnd *end, void *data)
{
    g_autofree Helper *helper = data;
    helper->done(helper->error, helper->data);
    g_clear_error(&helper->error);
    g_clear_pointer(&helper->message, g_byte_array_unref);
    jx_spec_free(helper->spec);
    g_free(helper->folder);
}

static void helper_skip(void *helper)
{
    helper_end(NULL, helper);
}

static void on_helper_answered(void *data)
{
    Helper *helper = data;
    const JxClosedMessage *answer = jx_session_closed_message(helper->sandbox->session);
    if (!answer || answer->files.failed) {
        jx_fail(&helper->error, JX_ERROR_FAILED,
                "some files that the job made in %s are still not yours: %s", helper->folder,
                answer ? "their owner cannot be changed on this file system"
                       : "the container that changes their owner was stopped");
    } else if (answer->files.undecided) {
        g_autofree char *text = describe_undecided(&answer->files);
        jx_fail(&helper->error, JX_ERROR_FAILED, "%s", text);
    }
    jx_sandbox_close(helper->sandbox, helper_end, helper);
}

static void on_helper_opened(const GError *error, void *data)
{
    Helper *helper = data;
    if (!error) {
        jx_session_close(helper->sandbox->session, helper->message, on_helper_answered, helper);
        return;
    }
    helper->error = g_error_copy(error);
    g_prefix_error(&helper->error,
                   "some files that the job made in %s are still not yours: ", helper->folder);
    jx_sandbox_close(helper->sandbox, helper_end, helper);
}

static void helper_start(Helper *helper, const char *image)
{
    if (!image || !helper->folder) {
        jx_after(&helper->next, 0, helper_skip, helper);
        return;
    }
    g_free(helper->spec->image);
    helper->spec->image = g_strdup(image);
    jx_json_set(helper->spec->request, "Image", json_string(image));
    JxSandboxRequest request = {JX_TARGET_DOCKER, JX_USE_CLEAN_UP, helper->spec, helper->record};
    if (helper->is_on_host)
        request = (JxSandboxRequest){JX_TARGET_HOST, JX_USE_CLEAN_UP, .record = helper->record};
    helper->sandbox = jx_sandbox_open(helper->targets, &request, NULL, on_helper_opened, helper);
}

void jx_ownership_undo(JxTargets *targets, JxRecord *record, const JxResource *files, JxDone done,
                       void *data)
{
    Helper *helper = helper_new(targets, record, done, data);
    helper->is_on_host = geteuid() == 0 && caller_in(files->details, 0) != 0;
    const json_t *listed = jx_json_true(files->details, JX_DETAIL_ARMED)
                               ? jx_json_at(files->details, "folders")
                               : NULL;
    json_auto_t *folders = json_array();
    for (size_t i = 0; i < json_array_size(listed); i++) {
        json_auto_t *folder = json_copy(json_array_get(listed, i));
        const char *source = jx_json_string(folder, "source");
        if (!source || !g_file_test(source, G_FILE_TEST_IS_DIR))
            continue;
        jx_json_set(folder, "target", json_string(helper_mount(helper, source)));
        json_array_append(folders, folder);
    }
    helper->message = message_for(files, folders);
    helper_start(helper, jx_json_string(files->details, "image"));
}

static void helper_take(Helper *helper, const char *folder, JxOwnership ownership)
{
    helper->message = g_byte_array_new();
    add_to_message(helper->message, ownership, NULL, helper_mount(helper, folder));
}

/* Any image serves, since nothing of it is run. */
static void on_images(const JxReply *reply, void *helper)
{
    const json_t *smallest = json_array_get(reply->json, 0);
    for (size_t i = 1; i < json_array_size(reply->json); i++) {
        const json_t *image = json_array_get(reply->json, i);
        if (jx_json_integer(image, "Size") < jx_json_integer(smallest, "Size"))
            smallest = image;
    }
    helper_start(helper, jx_json_string(smallest, "Id"));
}

void jx_ownership_take_folder(JxEngine *engine, JxTargets *targets, JxRecord *record,
                              const char *folder, JxDone done, void *data)
{
    Helper *helper = helper_new(targets, record, done, data);
    helper_take(helper, folder, own_ownership(0));
    jx_api_list_images(NULL, engine, on_images, helper);
}

/* Between a workflow job's steps */

typedef struct {
    JxSandbox *sandbox;
    JxCallback done;
    void *data;
} Assignment;

static void on_assigned(const GError *error, void *data)
{
    g_autofree Assignment *assignment = data;
    if (error)
        jx_sandbox_notice(assignment->sandbox, error->message);
    assignment->done(assignment->data);
}

bool jx_ownership_assign(JxSandbox *sandbox, JxFileOwner owner, JxCallback done, void *data)
{
    const JxSpec *spec = sandbox->request.spec;
    const JxHelloMessage *hello = jx_session_hello(sandbox->session);
    const JxResource *files = jx_sandbox_resource(sandbox, JX_RESOURCE_FILES);
    if (!files || (owner == JX_OWNED_BY_CALLER ? geteuid() == 0 : hello->can_write))
        return false;
    JxOwnership ownership = own_ownership(jx_json_integer(files->details, "since"));
    if (owner == JX_OWNED_BY_SANDBOX) {
        ownership.uid = hello->uid;
        ownership.gid = hello->gid;
        ownership.as_inside = true;
    }
    if (hello->can_write) {
        g_autoptr(GByteArray) message = g_byte_array_new();
        add_to_message(message, ownership, NULL, spec->workspace_target);
        jx_session_give_back(sandbox->session, message, done, data);
        return true;
    }
    /* A user who may not write in our folders has no right to change a file's owner either. */
    Helper *helper = helper_new(sandbox->targets, sandbox->request.record, on_assigned,
                                g_memdup2(&(Assignment){sandbox, done, data}, sizeof(Assignment)));
    helper_take(helper, spec->workspace_source, ownership);
    helper_start(helper, jx_json_string(sandbox->image, "Id"));
    return true;
}
