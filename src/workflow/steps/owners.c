#include "workflow/steps/owners.h"

#include "base/files.h"
#include "base/tree.h"
#include "job/custody.h"
#include "job/workspace.h"
#include "session/connect.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    SHARED_LEVELS = 2 /* of TOOL/VERSION/ARCHITECTURE */
};

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* The private folder above the cache keeps this machine's other users out. */
static void open_to_all(int folder, int levels)
{
    fchmod(folder, 0777);
    g_autoptr(GPtrArray) names = levels ? jx_list_folder((JxFileAt){folder, "."}) : NULL;
    for (guint i = 0; names && i < names->len; i++) {
        JX_AUTO_FD int inner = open_folder(folder, names->pdata[i]);
        if (inner >= 0)
            open_to_all(inner, levels - 1);
    }
}

/* A guest is a container's user who may not write in our folders. */
static bool has_guest(const JxOwners *owners)
{
    return owners->session && jx_session_hello(owners->session)->is_guest;
}

void jx_owners_admit(JxOwners *owners, const char *image, JxSession *session)
{
    owners->image = image;
    owners->session = session;
    if (!has_guest(owners))
        return;
    owners->tools_lock = open(owners->workspace->tools, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(owners->tools_lock, LOCK_SH); /* others hold it alone only for an instant */
    open_to_all(owners->tools_lock, SHARED_LEVELS);
}

static void on_assigned(const char *failure, void *data)
{
    const JxOwners *owners = data;
    if (failure)
        jx_log_notice(owners->log, "%s", failure);
    owners->done(owners->data);
}

/* A guest has no right to change a file's owner, so another container does it. */
static void assign(JxOwners *owners, const char *folder, JxOwnership ownership, JxCallback done,
                   void *data)
{
    owners->done = done;
    owners->data = data;
    jx_custody_assign(jx_agent_backend(owners->agent, NULL), owners->image, folder, ownership,
                      on_assigned, owners);
}

void jx_owners_reclaim(JxOwners *owners, JxCallback done, void *data)
{
    bool needed = owners->session && geteuid() != 0 && !owners->is_reclaimed;
    owners->is_reclaimed = true;
    if (!needed)
        jx_after(&owners->next, 0, done, data);
    else if (has_guest(owners))
        assign(owners, owners->workspace->root, jx_own_ownership(owners->since), done, data);
    else
        jx_session_give_back(owners->session, done, data);
}

void jx_owners_hand_over(JxOwners *owners, JxCallback done, void *data)
{
    bool needed = has_guest(owners) && owners->is_reclaimed;
    owners->is_reclaimed = false;
    if (!needed) {
        jx_after(&owners->next, 0, done, data);
        return;
    }
    JxOwnership ownership = jx_own_ownership(owners->since);
    ownership.uid = jx_session_hello(owners->session)->uid;
    ownership.gid = jx_session_hello(owners->session)->gid;
    ownership.as_inside = true;
    assign(owners, owners->workspace->root, ownership, done, data);
}

bool jx_has_foreign_folder(const char *folder)
{
    const int flags = FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV;
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, flags, NULL);
    if (!walk)
        return false;
    bool found = false;
    for (const FTSENT *entry; !found && (entry = fts_read(walk));) {
        struct stat status;
        found = entry->fts_info == FTS_D && entry->fts_level > 0 &&
                lstat(entry->fts_path, &status) == 0 && status.st_uid != geteuid();
    }
    fts_close(walk);
    return found;
}

/* Where it is still shared, that job's end will see to it. */
static bool check_tools(void *data, GError **error)
{
    JxOwners *owners = data;
    const char *folder = owners->workspace->tools;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_free = flock(fd, LOCK_EX | LOCK_NB) == 0;
    jx_close(&fd);
    owners->has_foreign_tools = is_free && jx_has_foreign_folder(folder);
    return true;
}

static void on_tools_checked(const GError *error, void *data)
{
    JxOwners *owners = data;
    if (owners->has_foreign_tools)
        assign(owners, owners->workspace->tools, jx_own_ownership(0), owners->done, owners->data);
    else
        owners->done(owners->data);
}

void jx_owners_close(JxOwners *owners, JxCallback done, void *data)
{
    jx_close(&owners->tools_lock);
    owners->done = done;
    owners->data = data;
    if (owners->session && geteuid() != 0)
        jx_worker_start(&owners->worker, &(JxWorkerType){check_tools, .done = on_tools_checked},
                        owners);
    else
        jx_after(&owners->next, 0, done, data);
}
