#include "cards/waiters.h"

#include "cards/queue_rule.h"
#include "lockqueue/bell.h"

#include <string.h>

enum {
    WATCHERS = 3, /* so that one may be suspended or busy */
};

struct JxWaiters {
    JxLockQueue *queue;
    GPtrArray *all; /* of JxHolder, in order of arrival */
    GPtrArray *watchers;
};

JxWaiters *jx_waiters_new(JxLockQueue *queue)
{
    return g_memdup2(&(JxWaiters){queue, jx_holders_new(), g_ptr_array_new()}, sizeof(JxWaiters));
}

void jx_waiters_free(JxWaiters *waiters)
{
    if (!waiters)
        return;
    g_ptr_array_unref(waiters->all);
    g_ptr_array_unref(waiters->watchers);
    g_free(waiters);
}

/* Leaves *waiter NULL if the entry has ended. */
static bool read_waiter(const JxWaiters *waiters, const char *id, JxHolder **waiter, GError **error)
{
    JxLockEntry entry = {.id = (char *)id};
    if (!jx_lock_queue_read(waiters->queue, &entry, error))
        return false;
    *waiter = entry.record ? jx_holder_of_entry(&entry) : NULL;
    json_decref(entry.record);
    return true;
}

bool jx_waiters_update(JxWaiters *waiters, GError **error)
{
    g_autoptr(GPtrArray) ids = jx_lock_queue_ids(waiters->queue, error);
    if (!ids)
        return false;
    gsize count, next = 0;
    g_autofree JxHolder **known = (JxHolder **)g_ptr_array_steal(waiters->all, &count);
    bool is_read = true;
    for (guint i = 0; is_read && i < ids->len; i++) {
        while (next < count && strcmp(known[next]->entry, ids->pdata[i]) < 0)
            jx_holder_free(known[next++]);
        JxHolder *waiter = NULL;
        if (next < count && g_str_equal(known[next]->entry, ids->pdata[i]))
            waiter = known[next++];
        else
            is_read = read_waiter(waiters, ids->pdata[i], &waiter, error);
        if (waiter)
            g_ptr_array_add(waiters->all, waiter);
    }
    while (next < count)
        jx_holder_free(known[next++]);
    return is_read;
}

/* Reads its entry again, and says whether it can take cards. One that has ended counts as suspended
 * until the next update. An entry that cannot be read now stays as it was. */
static bool is_present(const JxWaiters *waiters, JxHolder *waiter)
{
    g_autoptr(JxHolder) fresh = NULL;
    if (!read_waiter(waiters, waiter->entry, &fresh, NULL))
        return !waiter->suspended;
    if (fresh) {
        JxTerms stale = waiter->terms;
        waiter->terms = fresh->terms;
        fresh->terms = stale;
        waiter->is_asleep = fresh->is_asleep;
    }
    waiter->suspended = !fresh || jx_waiter_is_suspended(fresh);
    return !waiter->suspended;
}

bool jx_waiters_has(const JxWaiters *waiters, const char *entry)
{
    return jx_holders_find(waiters->all, entry) != NULL;
}

static GPtrArray *list_unserved(const JxWaiters *waiters, const GPtrArray *holders)
{
    GPtrArray *list = g_ptr_array_new();
    for (guint i = 0; i < waiters->all->len; i++) {
        if (!jx_waiter_is_served(holders, waiters->all->pdata[i]))
            g_ptr_array_add(list, waiters->all->pdata[i]);
    }
    return list;
}

GPtrArray *jx_waiters_sorted(const JxWaiters *waiters, const GPtrArray *holders)
{
    GPtrArray *list = list_unserved(waiters, holders);
    jx_queue_sort(list, holders);
    return list;
}

/* The first `limit` of each pool that are present. */
static GPtrArray *take_first(const JxWaiters *waiters, const GPtrArray *list,
                             const GPtrArray *holders, unsigned limit)
{
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GPtrArray *first = g_ptr_array_new();
    for (guint i = 0; i < list->len; i++) {
        JxHolder *waiter = list->pdata[i];
        const char *key = jx_queue_pool(holders, &waiter->terms);
        g_autofree char *pool = g_strdup(key ? key : "");
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, pool));
        if (count == limit || !is_present(waiters, waiter))
            continue;
        g_hash_table_insert(counts, g_steal_pointer(&pool), GUINT_TO_POINTER(count + 1));
        g_ptr_array_add(first, waiter);
    }
    return first;
}

GPtrArray *jx_waiters_front(JxWaiters *waiters, const GPtrArray *holders)
{
    g_autoptr(GPtrArray) list = list_unserved(waiters, holders);
    /* The oldest may have become overdue, and the rule must see that it is overtaken. */
    g_autoptr(GPtrArray) oldest = take_first(waiters, list, holders, 1);
    jx_queue_sort(list, holders);
    GPtrArray *front = take_first(waiters, list, holders, JX_WAITERS_SEEN);
    for (guint i = 0; i < oldest->len; i++) {
        if (!g_ptr_array_find(front, oldest->pdata[i], NULL))
            g_ptr_array_add(front, oldest->pdata[i]);
    }
    return front;
}

/* An earlier release's waiter wakes nobody. Nor can one that sees other cards tell whose turn it
 * is. */
static bool is_peer(const JxHolder *waiter, gint64 view)
{
    return waiter->terms.bell && waiter->terms.view == view;
}

JxWaiterRole jx_waiters_role(JxWaiters *waiters, const char *own, gint64 view)
{
    const GPtrArray *all = waiters->all;
    JxWaiterRole role = {.watchers = waiters->watchers};
    g_ptr_array_set_size(role.watchers, 0);
    for (guint i = 0; i < all->len && role.watchers->len < WATCHERS; i++) {
        JxHolder *waiter = all->pdata[i];
        if (!is_peer(waiter, view) || jx_holders_have_process(role.watchers, waiter) ||
            !is_present(waiters, waiter))
            continue;
        g_ptr_array_add(role.watchers, waiter);
        role.is_watcher |= g_str_equal(waiter->entry, own);
        if (waiter->is_asleep)
            jx_bell_ring(waiter->terms.bell, waiter->user, false);
    }
    g_ptr_array_find(waiters->all, jx_holders_find(all, own), &role.place);
    for (guint i = role.place; !role.is_watcher && !role.predecessor && i-- > 0;) {
        if (is_peer(all->pdata[i], view) && is_present(waiters, all->pdata[i]))
            role.predecessor = all->pdata[i];
    }
    role.is_watcher |= !role.predecessor;
    return role;
}

bool jx_waiters_is_awake(JxWaiters *waiters, const char *entry)
{
    JxHolder *waiter = jx_holders_find(waiters->all, entry);
    return waiter && is_present(waiters, waiter) && !waiter->is_asleep;
}
