#include "target/kube/pod_workspace.h"

#include "base/files.h"
#include "base/text.h"

#define VOLUME "jobexec-files"

/* Where one of the plan's further folders lies in the copy; NULL if it has none on this machine. */
static char *name_in_copy(const JxPodPlan *plan, size_t index)
{
    const char *outside = plan->folders->mounts[index].outside;
    const char *workspace = plan->spec->workspace_source;
    if (!outside)
        return NULL;
    if (!jx_path_within(outside, workspace))
        return g_strdup_printf("folder-%zu", index);
    g_autofree char *name = jx_workspace_name(workspace);
    return g_build_filename(name, jx_path_below(outside, workspace), NULL);
}

static void mount(json_t *container, const char *path, json_t *sub_path)
{
    jx_json_append(
        container, "volumeMounts",
        json_pack("{ss ss so*}", "name", VOLUME, "mountPath", path, "subPath", sub_path));
}

void jx_mount_travelling_folders(const JxPodPlan *plan, json_t *pod, json_t *container)
{
    if (!plan->spec->workspace_source)
        return;
    g_autofree char *workspace = jx_workspace_name(plan->spec->workspace_source);
    jx_json_append(pod, "volumes", json_pack("{ss s{}}", "name", VOLUME, "emptyDir"));
    mount(container, JX_POD_STORE, NULL);
    mount(container, plan->spec->workspace_target, json_sprintf("files/%s", workspace));
    /* The node opens a folder that it mounts to every user. If the runtime had to make the working
     * directory, only root could write there. */
    const char *given = jx_json_string(container, "workingDir");
    g_autofree char *start = given ? g_canonicalize_filename(given, "/") : NULL;
    const char *top = plan->spec->workspace_target;
    if (start && jx_path_within(start, top) && *jx_path_below(start, top))
        mount(container, JX_POD_STORE "-start",
              json_sprintf("files/%s/%s", workspace, jx_path_below(start, top)));
    for (size_t i = 0; plan->folders && i < plan->folders->count; i++) {
        g_autofree char *name = name_in_copy(plan, i);
        mount(container, plan->folders->mounts[i].inside,
              name ? json_sprintf("files/%s", name) : json_sprintf("empty-%zu", i));
    }
}

JxTransfer *jx_pod_transfer_new(const JxPodPlan *plan, JxSession *session, gint64 listed_at,
                                void (*notice)(const char *text, void *data), void *data)
{
    const char *workspace = plan->spec->workspace_source;
    g_autoptr(GPtrArray) more = jx_folders_new();
    for (size_t i = 0; plan->folders && i < plan->folders->count; i++) {
        g_autofree char *name = name_in_copy(plan, i);
        const char *outside = plan->folders->mounts[i].outside;
        if (name && !jx_path_within(outside, workspace))
            jx_folders_add(more, name, outside, JX_FILES_GO);
    }
    g_autofree char *id = jx_random_hex(8);
    return jx_transfer_new(session,
                           &(JxTransferPlan){workspace, .mirrors = plan->folders != NULL,
                                             .more = more, .store = JX_POD_STORE, .in_place = true,
                                             .id = id, .listed_at = listed_at, .notice = notice},
                           data);
}

static bool refuse_path(const char *path, GError **error)
{
    return jx_fail(
        error, JX_ERROR_DENIED,
        "%s is out of reach in a pod; use a path in the workspace, $HOME or $RUNNER_TEMP", path);
}

static bool refuse_look(void *data, const char *path, bool *found, GError **error)
{
    return refuse_path(path, error);
}

static bool refuse_copy(void *data, const char *path, int fd, GError **error)
{
    return refuse_path(path, error);
}

JxFiles *jx_pod_files_new(const JxPodPlan *plan, const JxPathMap *folders)
{
    JxPathMap *shared = jx_path_map_new();
    for (const JxMapping *each = folders->mounts; each < folders->mounts + folders->count; each++) {
        if (jx_path_within(each->outside, plan->spec->workspace_source))
            jx_path_map_add(shared, each->inside, each->outside);
    }
    return jx_files_new(
        &(JxFiles){shared, "container",
                   .operations = {.has = refuse_look, .get = refuse_copy, .put = refuse_copy}});
}
