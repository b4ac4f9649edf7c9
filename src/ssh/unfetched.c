#include "ssh/unfetched.h"

#include "base/files.h"
#include "base/tree.h"
#include "record/history.h"
#include "record/state_folder.h"

#include <string.h>
#include <unistd.h>

/* Paths may be any bytes, which JSON cannot hold. The workspace is "" if there is none. */
#define FORM "(xaya(ayayu))"

bool jx_unfetched_save(const JxTransferPlan *plan, GError **error)
{
    GVariantBuilder more;
    g_variant_builder_init(&more, G_VARIANT_TYPE("a(ayayu)"));
    for (guint i = 0; i < plan->more->len; i++) {
        const JxSentFolder *folder = plan->more->pdata[i];
        g_variant_builder_add(&more, "(^ay^ayu)", folder->name, folder->path, folder->flags);
    }
    g_autoptr(GVariant) value = g_variant_ref_sink(g_variant_new(
        "(x^aya(ayayu))", plan->listed_at, plan->workspace ? plan->workspace : "", &more));
    g_autofree char *text = g_variant_print(value, FALSE);
    g_autofree char *folder = JX_STATE_PATH("unfetched");
    g_autofree char *path = JX_STATE_PATH("unfetched", plan->id);
    jx_remove_unused(folder);
    JX_AUTO_FD int fd = jx_open_to_append(path, 0);
    return fd < 0 ? jx_fail_errno(error, "cannot write %s", path)
                  : jx_write_all(fd, text, strlen(text), path, error);
}

bool jx_unfetched_load(const char *id, char **workspace, GPtrArray *more, gint64 *listed_at)
{
    g_autofree char *path = JX_STATE_PATH("unfetched", id);
    g_autofree char *text = NULL;
    if (!jx_is_job_id(id) || strchr(id, '/') || !g_file_get_contents(path, &text, NULL, NULL))
        return false;
    g_autoptr(GVariant) value = g_variant_parse(G_VARIANT_TYPE(FORM), text, NULL, NULL, NULL);
    if (!value)
        return false;
    g_autoptr(GVariantIter) folders = NULL;
    const char *root, *name, *ours;
    g_variant_get(value, "(x^&aya(ayayu))", listed_at, &root, &folders);
    *workspace = *root ? g_strdup(root) : NULL;
    for (guint32 flags; g_variant_iter_next(folders, "(^&ay^&ayu)", &name, &ours, &flags);)
        jx_folders_add(more, name, ours, flags);
    return true;
}

void jx_unfetched_remove(const char *id)
{
    g_autofree char *path = JX_STATE_PATH("unfetched", id);
    unlink(path);
}
