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
