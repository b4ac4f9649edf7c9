#include "cards/drain.h"

#include "base/files.h"
#include "base/text.h"
#include "cards/sysroot.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define FOLDER "/var/lib/jobexec/drained"
#define ADVICE "; use sudo, or let a group write to %s"

/* A UUID would not do: the driver may not know it after a reboot. */
static char *path_of(const JxCards *cards, const JxCard *card)
{
    g_autofree char *folder = jx_sysroot_path(FOLDER);
    const char *vendor = cards->vendor->name;
    if (!card->address || strchr(card->address, '/'))
        return g_strdup_printf("%s/%s-%s", folder, vendor, strrchr(card->node, '/') + 1);
    unsigned partition = 0;
    for (const JxCard *other = cards->card; other < card; other++)
        partition += g_strcmp0(other->address, card->address) == 0;
    return g_strdup_printf("%s/%s-%s-%u", folder, vendor, card->address, partition);
}

bool jx_drain_read(const JxCards *cards, const JxCard *card, JxDrain *drain)
{
    g_autofree char *path = path_of(cards, card);
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    g_autofree char *text = S_ISREG(status.st_mode)
                                ? jx_read_text(path, (size_t)8 * JX_DRAIN_REASON_LIMIT, NULL)
                                : NULL;
    *drain =
        (JxDrain){jx_printable(text ? g_strstrip(text) : ""), status.st_mtime * G_USEC_PER_SEC};
    return true;
}

static bool fail_to_change(GError **error, const char *verb, const JxCards *cards,
                           const JxCard *card)
{
    int cause = errno;
    g_autofree char *folder = jx_sysroot_path(FOLDER);
    g_autofree char *advice = g_strdup_printf(ADVICE, folder);
    return jx_fail(error, JX_ERROR_FAILED, "cannot %s %s:%d: %s: %s%s", verb, cards->vendor->name,
                   card->index, folder, g_strerror(cause),
                   cause == EACCES || cause == EPERM ? advice : "");
}

bool jx_card_drain(const JxCards *cards, const JxCard *card, const char *reason, GError **error)
{
    g_autofree char *path = path_of(cards, card);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *line = g_strconcat(reason, "\n", NULL);
    /* Every user's jobs must see the file, whatever the operator's umask is. */
    mode_t mask = umask(022);
    bool is_drained =
        (g_mkdir_with_parents(folder, 0755) == 0 && access(folder, W_OK) == 0
             ? g_file_set_contents_full(
                   path, line, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                   0644, error)
             : fail_to_change(error, "drain", cards, card));
    umask(mask);
    return is_drained;
}

bool jx_card_resume(const JxCards *cards, const JxCard *card, GError **error)
{
    g_autofree char *path = path_of(cards, card);
    return unlink(path) == 0 || errno == ENOENT || fail_to_change(error, "resume", cards, card);
}
