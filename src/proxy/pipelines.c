#include "proxy/pipelines.h"

#include "base/text.h"
#include "cards/description.h"
#include "sandbox/scope.h"
#include "target/docker/labels.h"
#include "target/host/host_sandbox.h"

static void advance(void *data);

static void advance_soon(JxPipeline *pipeline)
{
    jx_after(&pipeline->next, 0, advance, pipeline);
}

static JxPipeline *pipeline_new(JxPipelines *all, JxCaller *caller)
{
    JxPipeline *pipeline = g_memdup2(&(JxPipeline){all, caller}, sizeof *pipeline);
    g_hash_table_insert(all->by_key, caller->job->key, pipeline);
    if (caller->job->owner) {
        /* The scope names the job's owner, and not the proxy. So a purge by any command removes the
         * containers once that process is dead, and leaves them while it lives. */
        pipeline->record = jx_record_new(all->settings.targets->records);
        g_free(pipeline->record->owner);
        pipeline->record->owner = g_strdup(caller->job->owner);
    }
    return pipeline;
}

static void on_owner_ended(const GError *error, void *pipeline)
{
    jx_pipeline_end(pipeline, NULL, NULL);
}

JxPipeline *jx_pipeline_get(JxPipelines *all, const JxCaller *caller)
{
    JxPipeline *pipeline = g_hash_table_lookup(all->by_key, caller->job->key);
    if (pipeline)
        return pipeline;
    pipeline = pipeline_new(all, jx_caller_copy(caller));
    if (!pipeline->record)
        return pipeline;
    pipeline->scopes = jx_scope_of(pipeline->record);
    json_t *details =
        json_pack("{ss sb}", JX_DETAIL_WHILE, caller->job->owner, JX_DETAIL_DETACHED, true);
    const JxResource *owner = jx_record_add(
        pipeline->record, (JxResource){JX_RESOURCE_PROCESSES, JX_TARGET_HOST, 0, details, -1});
    jx_record_scope(pipeline->record);
    const JxTarget *host = &all->settings.targets->of_kind[JX_TARGET_HOST];
    host->ops->await_end(host->self, owner, on_owner_ended, pipeline);
    return pipeline;
}

JxPipeline *jx_pipeline_of_job(JxPipelines *all, const JxRecord *job)
{
    g_autofree char *scope = jx_scope_of(job);
    JxPipeline *pipeline = pipeline_new(all, jx_caller_of_job(scope));
    g_autofree char *around = jx_scope_label(job), *own = jx_scope_of(pipeline->record);
    pipeline->scopes = g_strconcat(around, "/", own, NULL);
    jx_record_scope(pipeline->record);
    /* Without that mark an outer job does not look for the containers, but our keeper still does.
     */
    jx_mark_inherited_scopes(NULL);
    return pipeline;
}

static void tell_to_end(JxPipeline *pipeline, JxMemberKind kind)
{
    g_autoptr(GList) members = g_list_copy(pipeline->members[kind].head);
    for (const GList *link = members; link; link = link->next) {
        const JxPipelineMember *member = link->data;
        if (g_queue_find(&pipeline->members[kind], member))
            member->told_to_end(member->data);
    }
    advance_soon(pipeline);
}

void jx_pipeline_end(JxPipeline *pipeline, JxCallback ended, void *data)
{
    pipeline->ended = ended;
    pipeline->ended_data = data;
    pipeline->state = JX_PIPELINE_AWAITING_CALLS;
    tell_to_end(pipeline, JX_MEMBER_CALL);
}

static void on_notice(const char *text, void *pipeline)
{
    jx_pipeline_notice(pipeline, text);
}

static void on_undone(void *data)
{
    JxPipeline *pipeline = data;
    pipeline->state = JX_PIPELINE_AWAITING_CONTAINERS;
    tell_to_end(pipeline, JX_MEMBER_CONTAINER);
}

static void advance(void *data)
{
    JxPipeline *pipeline = data;
    if (pipeline->members[JX_MEMBER_CALL].length)
        return;
    if (pipeline->state == JX_PIPELINE_AWAITING_CALLS) {
        pipeline->state = JX_PIPELINE_UNDOING;
        jx_undo(pipeline->all->settings.targets, pipeline->record,
                &(JxUndo){0, JX_ALL_KINDS, on_notice, on_undone}, pipeline);
        return;
    }
    if (pipeline->members[JX_MEMBER_CONTAINER].length ||
        (pipeline->record && pipeline->state != JX_PIPELINE_AWAITING_CONTAINERS))
        return;
    g_hash_table_remove(pipeline->all->by_key, pipeline->caller->job->key);
    jx_record_close(pipeline->record);
    if (pipeline->ended)
        pipeline->ended(pipeline->ended_data);
    jx_lock_free(pipeline->title);
    jx_caller_free(pipeline->caller);
    g_free(pipeline->scopes);
    g_free(pipeline);
}

void jx_pipeline_join(JxPipeline *pipeline, JxPipelineMember *member)
{
    g_queue_push_tail(&pipeline->members[member->kind], member);
}

void jx_pipeline_leave(JxPipeline *pipeline, JxPipelineMember *member)
{
    g_queue_remove(&pipeline->members[member->kind], member);
    advance_soon(pipeline);
}

void jx_pipeline_open_history(JxPipeline *pipeline, const char *title, const char *device,
                              JxCancel cancel)
{
    const JxProxySettings *settings = &pipeline->all->settings;
    if (pipeline->history || !settings->keeps_history)
        return;
    g_autofree char *id = jx_random_hex(JX_ID_LENGTH);
    JxCommandStart start = {id, "proxy", title, cancel, pipeline};
    if (device)
        pipeline->history = jx_command_record_resume(settings->targets->records, &start, device);
    if (!pipeline->history)
        pipeline->history = jx_command_record_new(settings->targets->records, &start, NULL);
}

void jx_pipeline_drop_card_user(JxPipeline *pipeline, JxPipelineResult result)
{
    static const int badness[] = {
        [JX_STATE_SUCCESS] = 1, [JX_STATE_CANCELLED] = 2, [JX_STATE_FAILURE] = 3};
    if (badness[result.state] > badness[pipeline->result.state])
        pipeline->result = result;
    if (--pipeline->card_users)
        return;
    result = pipeline->result;
    jx_command_record_end(pipeline->history, NULL, result.state, result.exit_code, result.reason);
    g_clear_pointer(&pipeline->history, jx_command_record_close);
    pipeline->result = (JxPipelineResult){0};
    pipeline->cards_since = 0;
}

void jx_pipeline_read_title(JxPipeline *pipeline, const GString *exec_request)
{
    if (pipeline->title || !pipeline->history)
        return;
    json_auto_t *request = json_loadb(exec_request->str, exec_request->len, 0, NULL);
    g_auto(GStrv) variables = jx_json_to_strv(json_object_get(request, "Env"));
    g_autofree char *title = jx_pipeline_title(variables);
    if (!title)
        return;
    JxPipelineJob *job = pipeline->caller->job;
    g_free(job->title);
    job->title = jx_printable(title);
    jx_command_record_rename(pipeline->history, job->title);
    pipeline->title = jx_announce_pipeline_title(job->key, job->title);
}

void jx_pipeline_label(const JxPipeline *pipeline, json_t *request)
{
    if (!pipeline->scopes)
        return;
    const char *given = jx_container_label(request, JX_LABEL_SCOPE);
    /* A purge reads a job's own scope at the end of the label. */
    json_t *label =
        given ? json_sprintf("%s/%s", pipeline->scopes, given) : json_string(pipeline->scopes);
    json_object_set_new(jx_json_ensure_object(request, "Labels"), JX_LABEL_SCOPE, label);
}

void jx_pipeline_notice(const JxPipeline *pipeline, const char *text)
{
    pipeline->all->settings.notice(pipeline->caller->job->title, text,
                                   pipeline->all->settings.data);
}
