#include "plan/scheduler.h"

typedef enum {
    PENDING, /* its needs have not ended, or its matrix has no place for it */
    OPEN,    /* a group whose children are under way */
    QUEUED,
    RUNNING,
    ASIDE,
    REQUEUED,
    ENDED,
} State;

struct JxPool {
    guint capacity, used;
    GHashTable *lanes; /* by weight */
};

/* Jobs that ask for the same thing, in order: when the first cannot start, none can. */
typedef struct {
    JxPool *pool;
    guint weight;
    GQueue jobs;
} Lane;

typedef struct JxProgress {
    State state;
    guint blockers; /* needs that have not ended */
    /* The ancestor that makes success() false: one that failed, if there is one. */
    const JxNode *culprit;

    char *cancel_reason; /* set once it is cancelled */
    bool forced;

    guint unfinished, released; /* of a group's children */
    JxResult heaviest;

    Lane *lane; /* where it queues, or last queued */
    GList link;
    guint64 ticket; /* the lowest goes first */
    Lane *share;    /* the lane whose weight it holds in the pool, or NULL */
} Progress;

typedef struct {
    JxNode *node;
    bool force;
    char *reason;
} Cancel;

struct JxScheduler {
    JxNode *root;
    guint limit, running;
    bool begun;
    JxRules rules;
    JxSchedulerEvents events;
    void *rules_data, *events_data;

    GPtrArray *progresses, *lanes;
    GHashTable *pools; /* by name */
    JxPool *unlimited;
    guint64 tickets;
    GQueue ended;   /* of JxNode: ended, and not yet passed on to their dependants */
    GQueue cancels; /* of Cancel */
};

static void decide(JxScheduler *scheduler, JxNode *node);

static void free_progress(void *data)
{
    Progress *progress = data;
    g_free(progress->cancel_reason);
    g_free(progress);
}

static Progress *progress_of(JxScheduler *scheduler, JxNode *node)
{
    if (!node->progress) {
        node->progress = g_new0(Progress, 1);
        node->progress->blockers = node->needs ? node->needs->len : 0;
        node->progress->link.data = node;
        g_ptr_array_add(scheduler->progresses, node->progress);
    }
    return node->progress;
}

/* Places */

static Lane *lane_for(JxScheduler *scheduler, JxPool *pool, guint weight)
{
    pool = pool ? pool : scheduler->unlimited;
    weight = MIN(weight, pool->capacity);
    Lane *lane = g_hash_table_lookup(pool->lanes, GUINT_TO_POINTER(weight));
    if (!lane) {
        lane = g_new(Lane, 1);
        *lane = (Lane){.pool = pool, .weight = weight};
        g_hash_table_insert(pool->lanes, GUINT_TO_POINTER(weight), lane);
        g_ptr_array_add(scheduler->lanes, lane);
    }
    return lane;
}

static void give_up_place(JxScheduler *scheduler, Progress *progress, bool keep_pool)
{
    if (progress->state == QUEUED || progress->state == REQUEUED)
        g_queue_unlink(&progress->lane->jobs, &progress->link);
    if (progress->state == RUNNING)
        scheduler->running--;
    if (progress->share && !keep_pool) {
        progress->share->pool->used -= progress->share->weight;
        progress->share = NULL;
    }
}

/* Of the jobs that fit now, the one that has waited longest. */
static JxNode *next_job(const JxScheduler *scheduler)
{
    if (scheduler->limit && scheduler->running >= scheduler->limit)
        return NULL;
    JxNode *next = NULL;
    for (guint i = 0; i < scheduler->lanes->len; i++) {
        Lane *lane = scheduler->lanes->pdata[i];
        JxNode *job = g_queue_peek_head(&lane->jobs);
        if (job && lane->weight <= lane->pool->capacity - lane->pool->used &&
            (!next || job->progress->ticket < next->progress->ticket))
            next = job;
    }
    return next;
}

static void give_place(JxScheduler *scheduler, JxNode *job)
{
    Progress *progress = job->progress;
    bool started = progress->state == REQUEUED;
    g_queue_unlink(&progress->lane->jobs, &progress->link);
    if (!progress->share) {
        progress->share = progress->lane;
        progress->share->pool->used += progress->share->weight;
    }
    progress->state = RUNNING;
    scheduler->running++;
    (started ? scheduler->events.proceed : scheduler->events.start)(job, scheduler->events_data);
}

/* Ends */

static void end(JxScheduler *scheduler, JxNode *node, JxResult result, const char *reason)
{
    Progress *progress = progress_of(scheduler, node);
    give_up_place(scheduler, progress, false);
    /* The children of a group that never opened get the group's result. */
    for (guint i = 0; progress->state == PENDING && node->children && i < node->children->len; i++)
        end(scheduler, node->children->pdata[i], result, reason);
    progress->state = ENDED;
    node->result = result;
    node->reason = g_strdup(reason);
    g_queue_push_tail(&scheduler->ended, node);
}

static void conclude(JxScheduler *scheduler, JxNode *group)
{
    const Progress *progress = group->progress;
    JxResult result = progress->heaviest;
    if (progress->cancel_reason)
        result = MAX(result, JX_RESULT_CANCELLED);
    g_autoptr(GError) error = NULL;
    group->result = result;
    if (group->parent && scheduler->rules.conclude &&
        !scheduler->rules.conclude(group, scheduler->rules_data, &error))
        end(scheduler, group, JX_RESULT_FAILURE, error->message);
    else
        end(scheduler, group, result,
            result == JX_RESULT_CANCELLED ? progress->cancel_reason : NULL);
}

static void merge_outputs(JxNode *matrix, const JxNode *leg)
{
    if (!leg->outputs || (leg->children && leg->result != JX_RESULT_SUCCESS))
        return;
    if (!matrix->outputs)
        matrix->outputs = json_object();
    const char *name;
    json_t *value;
    json_object_foreach(leg->outputs, name, value) {
        if (!json_is_string(value) || json_string_length(value) > 0)
            json_object_set(matrix->outputs, name, value);
    }
}

static bool has_failed(const JxNode *node)
{
    return node && jx_node_conclusion(node) == JX_RESULT_FAILURE;
}

static void suspect(Progress *progress, const JxNode *ancestor)
{
    if (ancestor && jx_node_conclusion(ancestor) != JX_RESULT_SUCCESS &&
        (!progress->culprit || (has_failed(ancestor) && !has_failed(progress->culprit))))
        progress->culprit = ancestor;
}

/* Cancels */

static bool condition_holds(JxScheduler *scheduler, JxNode *node, bool *holds, GError **error)
{
    const Progress *group = node->parent->progress;
    JxAncestry ancestry = {
        .success = !node->progress->culprit && !group->cancel_reason,
        .failure = has_failed(node->progress->culprit),
        .cancelled = group->cancel_reason != NULL,
    };
    *holds = ancestry.success;
    return !node->condition || group->forced ||
           scheduler->rules.condition(node, ancestry, holds, scheduler->rules_data, error);
}

static bool outlasts_cancel(JxScheduler *scheduler, JxNode *child)
{
    if (child->matrix)
        return false;
    /* A pending child's condition is tested later, when its needs have ended. */
    State state = child->progress->state;
    bool holds;
    return state == PENDING || state == ENDED ||
           (condition_holds(scheduler, child, &holds, NULL) && holds);
}

static void cancel(JxScheduler *scheduler, JxNode *node, bool force, const char *reason)
{
    Progress *progress = progress_of(scheduler, node);
    if (progress->state == ENDED || progress->forced || (progress->cancel_reason && !force))
        return;
    if (!progress->cancel_reason)
        progress->cancel_reason = g_strdup(reason);
    progress->forced = force;

    if (progress->state == QUEUED) {
        end(scheduler, node, JX_RESULT_CANCELLED, reason);
    } else if (progress->state == OPEN) {
        for (guint i = 0; i < node->children->len; i++) {
            if (!outlasts_cancel(scheduler, node->children->pdata[i]))
                cancel(scheduler, node->children->pdata[i], force, reason);
        }
    } else if (progress->state != PENDING) {
        scheduler->events.stop(node, force, scheduler->events_data);
    }
}

/* Decisions */

static void release_legs(JxScheduler *scheduler, JxNode *matrix)
{
    Progress *progress = matrix->progress;
    guint total = matrix->children->len;
    guint allowed = matrix->max_parallel ? matrix->max_parallel : total;
    while (progress->released < total &&
           progress->released - (total - progress->unfinished) < allowed)
        decide(scheduler, matrix->children->pdata[progress->released++]);
}

static void open_group(JxScheduler *scheduler, JxNode *group)
{
    GPtrArray *children = group->children;
    group->progress->state = OPEN;
    group->progress->unfinished = children->len;
    for (guint i = 0; i < children->len; i++)
        progress_of(scheduler, children->pdata[i]);

    if (children->len == 0) {
        conclude(scheduler, group);
    } else if (jx_node_is_matrix(group)) {
        release_legs(scheduler, group);
    } else {
        for (guint i = 0; i < children->len; i++) {
            JxNode *child = children->pdata[i];
            if (child->progress->blockers == 0)
                decide(scheduler, child);
        }
    }
}

static void skip(JxScheduler *scheduler, JxNode *node)
{
    /* A forced cancel skips the node whatever its ancestors and its condition are. */
    bool forced = node->parent->progress->forced;
    const JxNode *culprit = forced ? NULL : node->progress->culprit;
    g_autofree char *cause = culprit ? g_strdup_printf("it depends on '%s', which %s", culprit->id,
                                                       jx_result_verb(culprit->result))
                                     : g_strdup(node->parent->progress->cancel_reason);
    g_autofree char *reason = NULL;
    if (!node->condition || forced)
        reason = g_steal_pointer(&cause);
    else if (cause) /* The condition may be true in itself, and only lack always(). */
        reason = g_strdup_printf("%s, and its condition does not overrule that: %s", cause,
                                 node->condition);
    else
        reason = g_strdup_printf("its condition is false: %s", node->condition);
    end(scheduler, node, JX_RESULT_SKIPPED, g_strchomp(reason));
}

static void enqueue(JxScheduler *scheduler, JxNode *job)
{
    Progress *progress = job->progress;
    progress->state = QUEUED;
    progress->ticket = ++scheduler->tickets;
    progress->lane = lane_for(scheduler, job->pool, job->weight);
    g_queue_push_tail_link(&progress->lane->jobs, &progress->link);
}

static void decide(JxScheduler *scheduler, JxNode *node)
{
    g_autoptr(GError) error = NULL;
    bool holds = true;
    /* A needs context from before the run holds guessed results. The real ones are known now. */
    jx_node_forget_needs_context(node);
    if (node->progress->cancel_reason) {
        end(scheduler, node, JX_RESULT_CANCELLED, node->progress->cancel_reason);
        return;
    }
    if (node->parent && !node->matrix)
        condition_holds(scheduler, node, &holds, &error);
    if (node->parent && !error && holds && scheduler->rules.prepare)
        scheduler->rules.prepare(node, scheduler->rules_data, &error);

    if (error)
        end(scheduler, node, JX_RESULT_FAILURE, error->message);
    else if (!holds)
        skip(scheduler, node);
    else if (node->children)
        open_group(scheduler, node);
    else if (scheduler->events.restore(node, scheduler->events_data))
        end(scheduler, node, JX_RESULT_SUCCESS, NULL);
    else
        enqueue(scheduler, node);
}

static void pass_on_end(JxScheduler *scheduler, JxNode *node)
{
    scheduler->events.ended(node, scheduler->events_data);
    JxNode *group = node->parent;
    if (!group || group->progress->state != OPEN)
        return;
    group->progress->unfinished--;
    group->progress->heaviest = MAX(group->progress->heaviest, jx_node_conclusion(node));
    if (group->fail_fast && (has_failed(node) || (node->timed_out && !node->continue_on_error))) {
        g_autofree char *reason = g_strdup_printf("fail-fast: '%s' %s", node->id,
                                                  node->timed_out ? "timed out" : "failed");
        cancel(scheduler, group, false, reason);
    }

    if (node->matrix) {
        merge_outputs(group, node);
        release_legs(scheduler, group);
    }
    for (guint i = 0; node->dependants && i < node->dependants->len; i++) {
        JxNode *dependant = node->dependants->pdata[i];
        suspect(dependant->progress, node->progress->culprit);
        suspect(dependant->progress, node);
        if (--dependant->progress->blockers == 0)
            decide(scheduler, dependant);
    }
    if (group->progress->unfinished == 0)
        conclude(scheduler, group);
}

/* The interface */

static void free_cancel(void *data)
{
    Cancel *request = data;
    g_free(request->reason);
    g_free(request);
}

static void free_pool(void *data)
{
    JxPool *pool = data;
    g_hash_table_unref(pool->lanes);
    g_free(pool);
}

JxScheduler *jx_scheduler_new(JxNode *root, guint limit, const JxRules *rules, void *rules_data,
                              const JxSchedulerEvents *events, void *events_data)
{
    JxScheduler *scheduler = g_new(JxScheduler, 1);
    *scheduler = (JxScheduler){
        .root = root,
        .limit = limit,
        .rules = *rules,
        .rules_data = rules_data,
        .events = *events,
        .events_data = events_data,
        .progresses = g_ptr_array_new_with_free_func(free_progress),
        .lanes = g_ptr_array_new_with_free_func(g_free),
        .pools = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_pool),
    };
    scheduler->unlimited = jx_scheduler_pool(scheduler, "", G_MAXUINT);
    progress_of(scheduler, root);
    return scheduler;
}

void jx_scheduler_free(JxScheduler *scheduler)
{
    if (!scheduler)
        return;
    g_queue_clear(&scheduler->ended);
    g_queue_clear_full(&scheduler->cancels, free_cancel);
    g_ptr_array_unref(scheduler->progresses);
    g_ptr_array_unref(scheduler->lanes);
    g_hash_table_unref(scheduler->pools);
    g_free(scheduler);
}

JxPool *jx_scheduler_pool(JxScheduler *scheduler, const char *name, guint capacity)
{
    JxPool *pool = g_hash_table_lookup(scheduler->pools, name);
    if (!pool) {
        pool = g_new(JxPool, 1);
        *pool = (JxPool){.capacity = MAX(capacity, 1), .lanes = g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(scheduler->pools, g_strdup(name), pool);
    }
    return pool;
}

void jx_scheduler_begin(JxScheduler *scheduler)
{
    scheduler->begun = true;
}

void jx_scheduler_advance(JxScheduler *scheduler)
{
    const Progress *run = scheduler->root->progress;
    for (;;) {
        JxNode *job;
        if (scheduler->cancels.length) {
            Cancel *request = g_queue_pop_head(&scheduler->cancels);
            cancel(scheduler, request->node, request->force, request->reason);
            free_cancel(request);
        } else if (run->state == PENDING && (scheduler->begun || run->cancel_reason)) {
            decide(scheduler, scheduler->root);
        } else if (scheduler->ended.length) {
            pass_on_end(scheduler, g_queue_pop_head(&scheduler->ended));
        } else if ((job = next_job(scheduler))) {
            give_place(scheduler, job);
        } else {
            return;
        }
    }
}

void jx_scheduler_finish(JxScheduler *scheduler, JxNode *job, JxResult result, const char *reason)
{
    if (!reason && result == JX_RESULT_CANCELLED)
        reason = job->progress->cancel_reason;
    end(scheduler, job, result, reason);
}

void jx_scheduler_set_aside(JxScheduler *scheduler, JxNode *job, bool keep_pool)
{
    give_up_place(scheduler, job->progress, keep_pool);
    job->progress->state = ASIDE;
}

void jx_scheduler_requeue(JxScheduler *scheduler, JxNode *job)
{
    Progress *progress = job->progress;
    jx_scheduler_set_aside(scheduler, job, true);
    progress->state = REQUEUED;
    progress->lane = lane_for(scheduler, progress->share ? NULL : job->pool, job->weight);
    /* The job keeps its ticket, so only other jobs that were set aside can be ahead of it. */
    GList *later = progress->lane->jobs.head;
    while (later && ((JxNode *)later->data)->progress->ticket < progress->ticket)
        later = later->next;
    g_queue_insert_before_link(&progress->lane->jobs, later, &progress->link);
}

void jx_scheduler_cancel(JxScheduler *scheduler, JxNode *node, bool force, const char *reason)
{
    Cancel request = {.node = node, .force = force, .reason = g_strdup(reason)};
    g_queue_push_tail(&scheduler->cancels, g_memdup2(&request, sizeof request));
}
