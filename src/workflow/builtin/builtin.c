/* Finds a built-in action, checks its inputs, and runs it on a worker. */
#include "workflow/builtin/builtin.h"

#include "workflow/builtin/cache.h"
#include "workflow/builtin/checkout.h"
#include "workflow/builtin/download_artifact.h"
#include "workflow/builtin/upload_artifact.h"

static const JxBuiltin *const table[] = {
    &jx_builtin_checkout, &jx_builtin_upload,        &jx_builtin_merge,      &jx_builtin_download,
    &jx_builtin_cache,    &jx_builtin_cache_restore, &jx_builtin_cache_save,
};

const JxBuiltin *jx_builtin_find(const JxRunFolders *folders, const JxUses *uses)
{
    if (uses->kind != JX_USES_REMOTE || jx_run_folders_override(folders, uses->repository))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        if (g_ascii_strcasecmp(uses->repository, table[i]->repository) == 0 &&
            g_str_equal(uses->path, table[i]->path))
            return table[i];
    }
    return NULL;
}

bool jx_builtin_has_post(const JxBuiltin *builtin)
{
    return builtin->post != NULL;
}

void jx_builtin_prepare(const JxBuiltin *builtin, JxRunFolders *folders, const JxYaml *with)
{
    if (builtin->prepare)
        builtin->prepare(folders, with);
}

void jx_builtin_list_inputs(const JxBuiltin *builtin, GPtrArray *names)
{
    for (const JxInput *input = builtin->inputs; input->name; input++)
        g_ptr_array_add(names, (char *)input->name);
}

typedef struct {
    const JxBuiltin *builtin;
    JxInvocation invocation;
    JxBuiltinEvents events;
    void *data;
} Stage;

static bool run_stage(void *data, GError **error)
{
    Stage *stage = data;
    JxInvocation *invocation = &stage->invocation;
    /* Freeing `reader` removes the files that it has copied, which would block the loop. */
    g_autoptr(JxFileReader) reader = invocation->reader;
    JxStageFunction run = invocation->post ? stage->builtin->post : stage->builtin->main;
    bool done = jx_read_inputs(invocation, stage->builtin->inputs, error) &&
                jx_file_reader_open(reader, error) && run(invocation, error);
    invocation->reader = NULL;
    return done;
}

static void on_log(const char *line, void *data)
{
    const Stage *stage = data;
    stage->events.log(line, stage->data);
}

static void on_done(const GError *error, void *data)
{
    const Stage *stage = data;
    stage->events.done(stage->invocation.outputs, stage->invocation.state, error, stage->data);
}

static void stage_free(void *data)
{
    Stage *stage = data;
    JxInvocation *invocation = &stage->invocation;
    g_clear_pointer(&invocation->reader, jx_file_reader_free);
    jx_run_folders_unref(invocation->folders);
    json_t *values[] = {invocation->with, invocation->github, invocation->inputs,
                        invocation->outputs, invocation->state};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        json_decref(values[i]);
    g_free(stage);
}

void jx_builtin_start(JxWorker **slot, JxRunFolders *folders, const JxBuiltin *builtin,
                      const JxBuiltinCall *call, const JxBuiltinEvents *events, void *data)
{
    static const JxWorkerType type = {run_stage, on_log, on_done, stage_free};
    Stage *stage = g_new(Stage, 1);
    *stage = (Stage){
        .builtin = builtin,
        .invocation =
            {
                .folders = jx_run_folders_ref(folders),
                .reader = jx_file_reader_new(call->files, call->workspace, call->home),
                .version = jx_action_version(builtin->repository, call->ref),
                .post = call->post,
                .with = json_deep_copy(call->inputs),
                .github = json_deep_copy(call->github),
                .inputs = json_object(),
                .outputs = json_object(),
                .state = json_deep_copy(call->state),
            },
        .events = *events,
        .data = data,
    };
    jx_worker_start(slot, &type, stage);
}
