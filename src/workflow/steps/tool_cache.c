#include "workflow/steps/tool_cache.h"

#include "base/files.h"
#include "job/workspace.h"
#include "workflow/builtin/disk.h"
#include "workflow/steps/leftovers.h"

#include <fcntl.h>
#include <sys/file.h>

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
    g_autoptr(GPtrArray) names = levels ? jx_list_folder((JxPlace){folder, "."}) : NULL;
    for (guint i = 0; names && i < names->len; i++) {
        JX_AUTO_FD int inner = open_folder(folder, names->pdata[i]);
        if (inner >= 0)
            open_to_all(inner, levels - 1);
    }
}

int jx_tool_cache_share(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(fd, LOCK_SH); /* others hold it alone only for an instant */
    open_to_all(fd, SHARED_LEVELS);
    return fd;
}

typedef struct {
    const JxJobSite *site;
    const char *image;
    JxChild *child;
    JxGivenBack done;
    void *data;
} Check;

/* Where it is still shared, that job's end will see to it. */
static bool check(JxWork *work, void *folder, GError **error)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_free = flock(fd, LOCK_EX | LOCK_NB) == 0;
    jx_close(&fd);
    jx_json_set(work->result, "due", json_boolean(is_free && jx_has_foreign_folder(folder)));
    return true;
}

static void on_checked(const json_t *result, const GError *error, void *data)
{
    const Check *self = data;
    if (jx_json_true(result, "due"))
        jx_custody_assign(jx_agent_backend(self->site->agent, NULL), self->image,
                          self->site->workspace->tools, jx_own_ownership(0), self->done,
                          self->data);
    else
        self->done(NULL, self->data);
}

void jx_tool_cache_reclaim(const JxJobSite *site, const char *image, JxGivenBack done, void *data)
{
    Check *self = g_new(Check, 1);
    *self = (Check){site, image, .done = done, .data = data};
    jx_child_start(&self->child, check, site->workspace->tools,
                   &(JxChildEvents){.done = on_checked, .release = g_free}, self);
}
