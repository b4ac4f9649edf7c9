#include "workflow/steps/leftovers.h"

#include "base/files.h"
#include "job/docker.h"
#include "job/sweep.h"
#include "job/workspace.h"

#include <unistd.h>

enum {
    LISTING_MS = 30000,
    /* A request that we had sent may still be on its way through the engine. */
    STRAGGLER_MS = 500,
    SLOT_POLL_MS = 100,
    SLOT_POLLS = 50,
};

typedef struct {
    JxAgent *agent;
    char *folder;
    char *failure; /* of the first try */
    JxWorker *worker;
    JxGivenBack done;
    void *data;
} Removal;

static void try_removal(Removal *removal);

static void finish(Removal *removal, const char *failure)
{
    removal->done(failure, removal->data);
    g_free(removal->failure);
    g_free(removal->folder);
    g_free(removal);
}

static void on_assigned(const char *failure, void *data)
{
    try_removal(data);
}

/* Any image serves, since nothing of it is run. */
static void on_images(const JxReply *reply, void *data)
{
    Removal *removal = data;
    const json_t *smallest = json_array_get(reply->json, 0);
    for (size_t i = 1; i < json_array_size(reply->json); i++) {
        const json_t *image = json_array_get(reply->json, i);
        if (jx_json_integer(image, "Size") < jx_json_integer(smallest, "Size"))
            smallest = image;
    }
    const char *image = jx_json_string(smallest, "Id");
    if (image)
        jx_custody_assign(jx_agent_backend(removal->agent, NULL), image, removal->folder,
                          jx_own_ownership(0), on_assigned, removal);
    else
        finish(removal, removal->failure);
}

static void on_tried(const GError *error, void *data)
{
    Removal *removal = data;
    bool root_may_help = error && !removal->failure && geteuid() != 0;
    JxBackend *backend = root_may_help ? jx_agent_backend(removal->agent, NULL) : NULL;
    if (!backend) {
        finish(removal, error ? error->message : NULL);
        return;
    }
    removal->failure = g_strdup(error->message);
    jx_engine_call(NULL, jx_docker_backend_engine(backend),
                   &(JxRequest){.path = "/images/json", .timeout_ms = LISTING_MS}, on_images,
                   removal);
}

static bool remove_folder(void *removal, GError **error)
{
    return jx_remove_tree(((Removal *)removal)->folder, error);
}

static void try_removal(Removal *removal)
{
    jx_worker_start(&removal->worker, &(JxWorkerType){remove_folder, .done = on_tried}, removal);
}

void jx_leftovers_remove(JxAgent *agent, const char *folder, JxGivenBack done, void *data)
{
    Removal *removal = g_new(Removal, 1);
    *removal = (Removal){agent, g_strdup(folder), .done = done, .data = data};
    try_removal(removal);
}

static void on_guarded_removal(const char *failure, void *done)
{
    jx_set_flag(done);
}

/* A slot may already be another run's, so we remove only what is back at our scratch path. The
 * supervisor holds the slot until the steps are dead. */
static void await_return(const char *scratch)
{
    for (int i = 0; i < SLOT_POLLS && !g_file_test(scratch, G_FILE_TEST_EXISTS); i++) {
        g_usleep((gulong)SLOT_POLL_MS * 1000);
        jx_slots_vacate();
    }
}

static void clean_up(JxEngine *engine, void *data)
{
    const JxJobSite *site = data;
    for (int round = 0; round < 2; round++) {
        g_usleep((gulong)round * STRAGGLER_MS * 1000);
        bool swept = false;
        jx_sweep_scope(engine, site->scope, jx_set_flag, &swept);
        jx_loop_run_until(&swept);
    }
    const char *folder = site->workspace->scratch;
    if (geteuid() == 0 ||
        !(jx_has_foreign_folder(site->workspace->root) || jx_has_foreign_folder(folder)))
        return;
    await_return(folder);
    /* The site's own agent belongs to the loop of the process that died. */
    JxAgent *agent = jx_agent_new(&(JxAgentSettings){0});
    bool removed = false;
    jx_leftovers_remove(agent, folder, on_guarded_removal, &removed);
    jx_loop_run_until(&removed);
}

JxGuardian *jx_leftovers_guard(const JxJobSite *site, GError **error)
{
    return jx_guardian_start(clean_up, (void *)site, NULL, error);
}
