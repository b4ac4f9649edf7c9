#include "workflow/builtin/run_folders.h"

#include "base/text.h"
#include "expr/expr.h"

enum {
    DIGEST_DIGITS = 16
};

JxRunFolders *jx_run_folders_new(const JxRunFoldersConfig *config)
{
    JxRunFolders *folders = g_atomic_rc_box_new(JxRunFolders);
    *folders = (JxRunFolders){
        .source = g_canonicalize_filename(config->source, NULL),
        .repository = g_strdup(config->repository),
        .has_remote = config->has_remote,
        .head = {g_strdup(config->commit), g_strdup(config->ref)},
        .artifacts = g_canonicalize_filename(config->artifacts, NULL),
        .attempt_id = jx_random_hex(16),
        .overrides = json_deep_copy(config->overrides),
        .left_out = g_strdupv((char **)config->left_out),
        .snapshots = g_ptr_array_new_with_free_func((GDestroyNotify)jx_snapshot_free),
    };
    g_mutex_init(&folders->mutex);
    g_mutex_init(&folders->artifacts_mutex);
    return folders;
}

JxRunFolders *jx_run_folders_ref(JxRunFolders *folders)
{
    return g_atomic_rc_box_acquire(folders);
}

static void folders_clear(void *data)
{
    JxRunFolders *folders = data;
    g_ptr_array_unref(folders->snapshots);
    g_mutex_clear(&folders->mutex);
    g_mutex_clear(&folders->artifacts_mutex);
    g_strfreev(folders->left_out);
    json_decref(folders->overrides);
    g_free(folders->source);
    g_free(folders->repository);
    g_free(folders->head.commit);
    g_free(folders->head.ref);
    g_free(folders->artifacts);
    g_free(folders->attempt_id);
}

void jx_run_folders_unref(JxRunFolders *folders)
{
    g_atomic_rc_box_release_full(folders, folders_clear);
}

const char *jx_run_folders_override(const JxRunFolders *folders, const char *repository)
{
    return json_string_value(jx_expr_member(folders->overrides, repository));
}

const JxSnapshot *jx_run_folders_snapshot(JxRunFolders *folders, const char *folder,
                                          JxSnapshotUse use, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&folders->mutex);
    for (guint i = 0; i < folders->snapshots->len; i++) {
        const JxSnapshot *taken = folders->snapshots->pdata[i];
        if (taken->use == use && g_str_equal(taken->folder, folder))
            return taken;
    }
    JxSnapshot *snapshot =
        jx_snapshot_take(folder, use, (const char *const *)folders->left_out, error);
    if (snapshot)
        g_ptr_array_add(folders->snapshots, snapshot);
    return snapshot;
}

char *jx_run_folders_changes(JxRunFolders *folders)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&folders->mutex);
    g_autoptr(GString) changes = g_string_new(NULL);
    for (guint i = 0; i < folders->snapshots->len; i++) {
        const JxSnapshot *snapshot = folders->snapshots->pdata[i];
        if (snapshot->use == JX_SNAPSHOT_FOR_CHECKOUT)
            jx_snapshot_list_changes(snapshot, changes);
    }
    g_autofree char *digest =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, changes->str, (gssize)changes->len);
    return changes->len ? g_strndup(digest, DIGEST_DIGITS) : NULL;
}
