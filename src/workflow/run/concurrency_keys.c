#include "workflow/run/concurrency_keys.h"

enum {
    MAX_GROUP_NAME = 400
};

static const JxYaml *key_of(const JxPlannedJob *job, JxConcurrencyLevel level)
{
    /* Each leg of a matrix stands in a group by itself. */
    if (jx_planned_job_is_matrix(job))
        return NULL;
    const JxYaml *called = job->called ? job->called->file->workflow->root : NULL;
    const JxYaml *key = jx_yaml_get(level == JX_LEVEL_JOB ? job->yaml : called, "concurrency");
    return jx_yaml_is(key, JX_YAML_NULL) ? NULL : key;
}

static bool is_held_above(const JxPlannedJob *job, const char *group)
{
    for (const JxNode *node = job->node; node; node = node->parent)
        for (int level = 0; level < JX_LEVEL_COUNT; level++)
            if (jx_member_is_in(((JxPlannedJob *)node->data)->members[level], group))
                return true;
    return false;
}

static bool check_group(const JxPlannedJob *job, const JxYaml *key,
                        const JxConcurrency *concurrency, GError **error)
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
static char *evaluate(const JxPlannedJob *job, JxConcurrencyLevel level, JxConcurrency *concurrency,
                      GError **error)
{
    const JxYaml *key = key_of(job, level);
    g_auto(JxExprScope) scope =
        level == JX_LEVEL_JOB ? jx_planned_job_scope(job) : jx_call_scope(job->plan, job->called);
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

static JxMember *join_group(JxPlannedJob *job, JxConcurrencyLevel level, GError **error)
{
    JxWorkflowPlan *plan = job->plan;
    JxConcurrency concurrency;
    g_autofree char *group = evaluate(job, level, &concurrency, error);
    if (!group)
        return NULL;
    g_autofree char *title = job->yaml ? g_strdup_printf("'%s' of '%s'", job->node->id, plan->title)
                                       : g_strdup_printf("a run of '%s'", plan->title);
    g_autofree char *masked_title = jx_masker_apply(plan->masker, title);
    concurrency.title = masked_title;
    return jx_member_join(plan->groups, &concurrency, job, error);
}

bool jx_concurrency_keys_check_run(const JxWorkflowPlan *plan, GError **error)
{
    if (!key_of(plan->root->data, JX_LEVEL_WORKFLOW))
        return true;
    g_autofree char *group =
        evaluate(plan->root->data, JX_LEVEL_WORKFLOW, &(JxConcurrency){0}, error);
    return group != NULL;
}

bool jx_concurrency_keys_join(JxPlannedJob *job, const JxMember **blocking, GError **error)
{
    *blocking = NULL;
    if (job->node->parent && !jx_concurrency_keys_join(job->node->parent->data, blocking, error))
        return false;
    for (JxConcurrencyLevel level = 0; level < JX_LEVEL_COUNT && !*blocking; level++) {
        if (!key_of(job, level))
            continue;
        if (!job->members[level] && !(job->members[level] = join_group(job, level, error)))
            return false;
        JxMemberState state = jx_member_state(job->members[level]);
        if (state == JX_MEMBER_WAITING || state == JX_MEMBER_DROPPED)
            *blocking = job->members[level];
    }
    return true;
}

void jx_concurrency_keys_leave(JxPlannedJob *job)
{
    for (int level = 0; level < JX_LEVEL_COUNT; level++)
        jx_member_clear(&job->members[level]);
}
