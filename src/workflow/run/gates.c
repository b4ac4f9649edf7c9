#include "workflow/run/gates.h"

#include "workflow/run/scope.h"

enum {
    MAX_GROUP_NAME = 400
};

static const JxYaml *key_of(const JxJobState *job, JxGate gate)
{
    /* Each leg of a matrix stands in a group by itself. */
    if (jx_job_is_matrix(job))
        return NULL;
    const JxYaml *called = job->called ? job->called->file->workflow->root : NULL;
    const JxYaml *key = jx_yaml_get(gate == JX_GATE_JOB ? job->yaml : called, "concurrency");
    return jx_yaml_is(key, JX_YAML_NULL) ? NULL : key;
}

static bool is_held_above(const JxJobState *job, const char *group)
{
    for (const JxNode *node = job->node; node; node = node->parent)
        for (int gate = 0; gate < JX_GATE_COUNT; gate++)
            if (jx_member_is_in(((JxJobState *)node->data)->members[gate], group))
                return true;
    return false;
}

static bool check_group(const JxJobState *job, const JxYaml *key, const JxConcurrency *concurrency,
                        GError **error)
{
    const char *group = concurrency->group;
    if (!*group || g_utf8_strlen(group, -1) > MAX_GROUP_NAME)
        return jx_fail_at(error, key->at, "a concurrency group's name must have 1 to %d characters",
                          MAX_GROUP_NAME);
    if (concurrency->queues && concurrency->cancel_in_progress)
        return jx_fail_at(error, key->at, "`queue: max` cannot go with `cancel-in-progress`");
    if (is_held_above(job, group))
        return jx_fail_at(error, key->at,
                          "a deadlock: the concurrency group '%s' is held by the run or the call "
                          "that this is part of; give it another name",
                          group);
    return true;
}

/* Gives the group's name, which *concurrency points to. */
static char *evaluate(const JxJobState *job, JxGate gate, JxConcurrency *concurrency,
                      GError **error)
{
    const JxYaml *key = key_of(job, gate);
    g_auto(JxExprScope) scope =
        gate == JX_GATE_JOB ? jx_job_scope(job) : jx_frame_scope(job->run, job->called);
    const JxYaml *name = key->kind == JX_YAML_MAP ? jx_yaml_get(key, "group") : key;
    g_autofree char *group = jx_template_string(name, &scope, error);
    g_autofree char *queue =
        group ? jx_template_string(jx_yaml_get(key, "queue"), &scope, error) : NULL;
    if (!queue)
        return NULL;
    *concurrency = (JxConcurrency){group, .queues = g_str_equal(queue, "max")};
    if (!jx_template_boolean(jx_yaml_get(key, "cancel-in-progress"), &scope,
                             &concurrency->cancel_in_progress, error) ||
        !check_group(job, key, concurrency, error))
        return NULL;
    return g_steal_pointer(&group);
}

static JxMember *join_group(JxJobState *job, JxGate gate, JxCallback changed, GError **error)
{
    JxRun *run = job->run;
    JxConcurrency concurrency;
    g_autofree char *group = evaluate(job, gate, &concurrency, error);
    if (!group)
        return NULL;
    g_autofree char *title = job->yaml ? g_strdup_printf("'%s' of '%s'", job->node->id, run->title)
                                       : g_strdup_printf("a run of '%s'", run->title);
    g_autofree char *masked_title = jx_masker_apply(run->masker, title);
    concurrency.title = masked_title;
    return jx_member_join(run->groups, &concurrency, changed, job, error);
}

bool jx_gates_check_run(const JxRun *run, GError **error)
{
    if (!key_of(run->root->data, JX_GATE_WORKFLOW))
        return true;
    g_autofree char *group =
        evaluate(run->root->data, JX_GATE_WORKFLOW, &(JxConcurrency){0}, error);
    return group != NULL;
}

bool jx_gates_pass(JxJobState *job, JxCallback changed, const JxMember **blocking, GError **error)
{
    *blocking = NULL;
    if (job->node->parent && !jx_gates_pass(job->node->parent->data, changed, blocking, error))
        return false;
    for (JxGate gate = 0; gate < JX_GATE_COUNT && !*blocking; gate++) {
        if (!key_of(job, gate))
            continue;
        if (!job->members[gate] && !(job->members[gate] = join_group(job, gate, changed, error)))
            return false;
        JxMemberState state = jx_member_state(job->members[gate]);
        if (state == JX_MEMBER_WAITING || state == JX_MEMBER_DROPPED)
            *blocking = job->members[gate];
    }
    return true;
}

void jx_gates_leave(JxJobState *job)
{
    for (int gate = 0; gate < JX_GATE_COUNT; gate++)
        jx_member_clear(&job->members[gate]);
}
