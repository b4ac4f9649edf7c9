#include "plan/scheduler.h"

typedef enum {
    PENDING, /* its needs have not ended, or its matrix has no place for it */
    OPEN,    /* a group whose children are under way */
    QUEUED,
    RUNNING,
    WAITING,      /* a started job that has released its place */
    QUEUED_AGAIN, /* such a job, once it has asked for a place */
    ENDED,
} State;

struct JxQuota {
    guint capacity, used;
    GHashTable *queues; /* by weight and priority */
};

/* Jobs that ask for the same thing, in order: when the first cannot start, none can. */
typedef struct {
    gint64 key;
    JxQuota *quota;
    guint weight;
    int priority;
    GQueue jobs;
} Queue;

typedef struct JxProgress {
    State state;
    guint unended_needs; /* needs that have not ended */
    /* The ancestor that makes success() false: one that failed, if there is one. */
    const JxNode *unsuccessful_ancestor;

    enum {
        NOT_CANCELLED,
        CANCELLED,
        FORCED, /* no condition overrules the cancel */
    } cancel;
    char *cancel_reason; /* of the first cancel */

    guint unfinished, released; /* of a group's children */
    JxResult worst_result;

    Queue *queue; /* where it queues, or last queued */
    GList link;
    guint64 arrival; /* its number in the order of queueing */
    Queue *holding;  /* the queue whose weight the job holds of the quota, or NULL */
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

    GPtrArray *progresses, *queues;
    GHashTable *quotas; /* by name */
    JxQuota *unlimited;
    guint64 arrivals;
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
        node->progress->unended_needs = node->needs ? node->needs->len : 0;
        node->progress->link.data = node;
        g_ptr_array_add(scheduler->progresses, node->progress);
    }
    return node->progress;
}

/* Places */

static Queue *queue_for(JxScheduler *scheduler, JxQuota *quota, guint weight, int priority)
{
    quota = quota ? quota : scheduler->unlimited;
    weight = MIN(weight, quota->capacity);
    gint64 key = (gint64)priority * ((gint64)1 << 32) + weight;
    Queue *queue = g_hash_table_lookup(quota->queues, &key);
    if (!queue) {
        queue = g_new(Queue, 1);
        *queue = (Queue){.key = key, .quota = quota, .weight = weight, .priority = priority};
        g_hash_table_insert(quota->queues, &queue->key, queue);
        g_ptr_array_add(scheduler->queues, queue);
    }
    return queue;
}

static void release_place(JxScheduler *scheduler, Progress *progress, bool keep_quota)
{
    if (progress->state == QUEUED || progress->state == QUEUED_AGAIN)
        g_queue_unlink(&progress->queue->jobs, &progress->link);
    if (progress->state == RUNNING)
        scheduler->running--;
    if (progress->holding && !keep_quota) {
        progress->holding->quota->used -= progress->holding->weight;
        progress->holding = NULL;
    }
}

static bool goes_before(const Progress *job, const Progress *other)
{
    if (job->queue->priority != other->queue->priority)
        return job->queue->priority > other->queue->priority;
    return job->arrival < other->arrival;
}

/* The first of the jobs that fit now. */
static JxNode *next_job(const JxScheduler *scheduler)
{
    if (scheduler->limit && scheduler->running >= scheduler->limit)
        return NULL;
    JxNode *next = NULL;
    for (guint i = 0; i < scheduler->queues->len; i++) {
        Queue *queue = scheduler->queues->pdata[i];
        JxNode *job = g_queue_peek_head(&queue->jobs);
        if (job && queue->weight <= queue->quota->capacity - queue->quota->used &&
            (!next || goes_before(job->progress, next->progress)))
            next = job;
    }
    return next;
}

static void give_place(JxScheduler *scheduler, JxNode *job)
{
    Progress *progress = job->progress;
    bool started = progress->state == QUEUED_AGAIN;
    g_queue_unlink(&progress->queue->jobs, &progress->link);
    if (!progress->holding) {
        progress->holding = progress->queue;
        progress->holding->quota->used += progress->holding->weight;
    }
    progress->state = RUNNING;
    scheduler->running++;
    (started ? scheduler->events.proceed : scheduler->events.start)(job, scheduler->events_data);
}

/* Ends */

static void end(JxScheduler *scheduler, JxNode *node, JxResult result, const char *reason)
{
    Progress *progress = progress_of(scheduler, node);
    release_place(scheduler, progress, false);
    /* The children of a group that never opened get the group's result. */
    for (guint i = 0; progress->state == PENDING && node->children && i < node->children->len; i++)
        end(scheduler, node->children->pdata[i], result, reason);
    progress->state = ENDED;
    node->result = result;
    node->reason = g_strdup(reason);
    g_queue_push_tail(&scheduler->ended, node);
}

static void end_group(JxScheduler *scheduler, JxNode *group)
{
    const Progress *progress = group->progress;
    JxResult result = progress->worst_result;
    if (progress->cancel)
        result = MAX(result, JX_RESULT_CANCELLED);
    g_autoptr(GError) error = NULL;
    group->result = result;
    if (group->parent && scheduler->rules.finish_group &&
        !scheduler->rules.finish_group(group, scheduler->rules_data, &error))
        end(scheduler, group, JX_RESULT_FAILURE, error->message);
    else
        end(scheduler, group, result,
            result == JX_RESULT_CANCELLED ? progress->cancel_reason : NULL);
}

static bool has_failed(const JxNode *node)
{
    return node && jx_node_conclusion(node) == JX_RESULT_FAILURE;
}

static void note_ancestor(Progress *progress, const JxNode *ancestor)
{
    if (ancestor && jx_node_conclusion(ancestor) != JX_RESULT_SUCCESS &&
        (!progress->unsuccessful_ancestor ||
         (has_failed(ancestor) && !has_failed(progress->unsuccessful_ancestor))))
        progress->unsuccessful_ancestor = ancestor;
}

/* Cancels */

static bool condition_holds(JxScheduler *scheduler, JxNode *node, bool *holds, GError **error)
{
    const Progress *group = node->parent->progress;
    JxAncestry ancestry = {
        .success = !node->progress->unsuccessful_ancestor && !group->cancel,
        .failure = has_failed(node->progress->unsuccessful_ancestor),
        .cancelled = group->cancel != NOT_CANCELLED,
    };
    *holds = ancestry.success;
    return !node->condition || group->cancel == FORCED ||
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
    if (progress->state == ENDED || progress->cancel >= (force ? FORCED : CANCELLED))
        return;
    if (!progress->cancel_reason)
        progress->cancel_reason = g_strdup(reason);
    progress->cancel = force ? FORCED : CANCELLED;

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
        end_group(scheduler, group);
    } else if (jx_node_is_matrix(group)) {
        release_legs(scheduler, group);
    } else {
        for (guint i = 0; i < children->len; i++) {
            JxNode *child = children->pdata[i];
            if (child->progress->unended_needs == 0)
                decide(scheduler, child);
        }
    }
}

static void skip(JxScheduler *scheduler, JxNode *node)
{
    /* A forced cancel skips the node whatever its ancestors and its condition are. */
    bool forced = node->parent->progress->cancel == FORCED;
    const JxNode *ancestor = forced ? NULL : node->progress->unsuccessful_ancestor;
    g_autofree char *cause = ancestor
                                 ? g_strdup_printf("it depends on '%s', which %s", ancestor->id,
                                                   jx_result_verb(ancestor->result))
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
    progress->arrival = ++scheduler->arrivals;
    progress->queue = queue_for(scheduler, job->quota, job->weight, job->priority);
    g_queue_push_tail_link(&progress->queue->jobs, &progress->link);
}

static void decide(JxScheduler *scheduler, JxNode *node)
{
    g_autoptr(GError) error = NULL;
    bool holds = true;
    /* A needs context from before the run holds guessed results. The real ones are known now. */
    jx_node_forget_needs_context(node);
    if (node->progress->cancel) {
        end(scheduler, node, JX_RESULT_CANCELLED, node->progress->cancel_reason);
        return;
    }
    if (node->parent && !node->matrix)
        condition_holds(scheduler, node, &holds, &error);
    node->counts_as_passed &= holds;
    if (node->counts_as_passed) {
        end(scheduler, node, JX_RESULT_SKIPPED, "--skip leaves it out, and it counts as passed");
        return;
    }
    if (node->parent && !error && holds && scheduler->rules.prepare)
        scheduler->rules.prepare(node, scheduler->rules_data, &error);

    if (error)
        end(scheduler, node, JX_RESULT_FAILURE, error->message);
    else if (!holds)
        skip(scheduler, node);
    else if (node->children)
        open_group(scheduler, node);
    else if (scheduler->events.keep(node, scheduler->events_data))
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
    group->progress->worst_result = MAX(group->progress->worst_result, jx_node_conclusion(node));
    if (group->fail_fast && (has_failed(node) || (node->timed_out && !node->continue_on_error))) {
        g_autofree char *reason = g_strdup_printf("fail-fast: '%s' %s", node->id,
                                                  node->timed_out ? "timed out" : "failed");
        cancel(scheduler, group, false, reason);
    }

    if (node->matrix) {
        jx_node_merge_outputs(group, node);
        release_legs(scheduler, group);
    }
    for (guint i = 0; node->dependants && i < node->dependants->len; i++) {
        JxNode *dependant = node->dependants->pdata[i];
        note_ancestor(dependant->progress, node->progress->unsuccessful_ancestor);
        note_ancestor(dependant->progress, node);
        if (--dependant->progress->unended_needs == 0)
            decide(scheduler, dependant);
    }
    if (group->progress->unfinished == 0)
        end_group(scheduler, group);
}

/* The interface */

static void free_cancel(void *data)
{
    Cancel *request = data;
    g_free(request->reason);
    g_free(request);
}

static void free_quota(void *data)
{
    JxQuota *quota = data;
    g_hash_table_unref(quota->queues);
    g_free(quota);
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
        .queues = g_ptr_array_new_with_free_func(g_free),
        .quotas = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_quota),
    };
    scheduler->unlimited = jx_scheduler_quota(scheduler, "", G_MAXUINT);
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
    g_ptr_array_unref(scheduler->queues);
    g_hash_table_unref(scheduler->quotas);
    g_free(scheduler);
}

JxQuota *jx_scheduler_quota(JxScheduler *scheduler, const char *name, guint capacity)
{
    JxQuota *quota = g_hash_table_lookup(scheduler->quotas, name);
    if (!quota) {
        quota = g_new(JxQuota, 1);
        *quota = (JxQuota){.capacity = MAX(capacity, 1),
                           .queues = g_hash_table_new(g_int64_hash, g_int64_equal)};
        g_hash_table_insert(scheduler->quotas, g_strdup(name), quota);
    }
    return quota;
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
        } else if (run->state == PENDING && (scheduler->begun || run->cancel)) {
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

void jx_scheduler_release_place(JxScheduler *scheduler, JxNode *job, bool keep_quota)
{
    release_place(scheduler, job->progress, keep_quota);
    job->progress->state = WAITING;
}

void jx_scheduler_request_place(JxScheduler *scheduler, JxNode *job)
{
    Progress *progress = job->progress;
    jx_scheduler_release_place(scheduler, job, true);
    progress->state = QUEUED_AGAIN;
    progress->queue =
        queue_for(scheduler, progress->holding ? NULL : job->quota, job->weight, G_MAXINT);
    /* Started jobs go before all others, in the order in which they first queued. */
    GList *later = progress->queue->jobs.head;
    while (later && ((JxNode *)later->data)->progress->arrival < progress->arrival)
        later = later->next;
    g_queue_insert_before_link(&progress->queue->jobs, later, &progress->link);
}

void jx_scheduler_cancel(JxScheduler *scheduler, JxNode *node, bool force, const char *reason)
{
    Cancel request = {.node = node, .force = force, .reason = g_strdup(reason)};
    g_queue_push_tail(&scheduler->cancels, g_memdup2(&request, sizeof request));
}
