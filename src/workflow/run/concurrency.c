#include "workflow/run/concurrency.h"

#include "base/text.h"
#include "lockqueue/lock_queue.h"

#include <unistd.h>

#define QUEUE_PREFIX "group-"

enum {
    MAX_QUEUE = 100,
    MAX_TITLE = 200, /* characters, so that a record always fits */
    /* A holder looks for newcomers on a timer: it may hold for days, and a user has few watches. */
    LOOK_INTERVAL_MS = 200,
};

struct JxConcurrencyGroups {
    char *repository;
    GPtrArray *members;
    JxLockWatch *watch;
    JxSource *timer;
    JxMemberChanged changed;
    void *data;
};

struct JxMember {
    JxConcurrencyGroups *groups;
    char *group, *reason;
    bool queues;
    char *queue_name;
    JxLockQueue *queue;
    JxLock *lock;
    JxMemberState state;
    bool has_news;
    void *owner;
};

static char *member_name(const JxLockEntry *entry)
{
    const char *title = jx_json_string(entry->record, "title");
    g_autofree char *shown = jx_printable(title ? title : "a run");
    return g_strdup_printf("%s (process %" G_GINT64_FORMAT ")", shown,
                           jx_json_integer(entry->record, "pid"));
}

/* Takes over `reason`. */
static void set_state(JxMember *member, JxMemberState state, char *reason)
{
    member->has_news |= state != member->state;
    member->state = state;
    g_free(member->reason);
    member->reason = reason;
    if (state == JX_MEMBER_DROPPED)
        g_clear_pointer(&member->lock, jx_lock_free);
}

static void give_way(JxMember *member, JxMemberState state, const JxLockEntry *newcomer)
{
    g_autofree char *name = member_name(newcomer);
    set_state(member, state,
              g_strdup_printf("cancelled, since %s came later in the concurrency group '%s'", name,
                              member->group));
}

static guint position_of(const JxMember *member, const GPtrArray *entries)
{
    guint position = 0;
    while (position < entries->len &&
           g_strcmp0(((JxLockEntry *)entries->pdata[position])->id, jx_lock_id(member->lock)) < 0)
        position++;
    return position;
}

static void look_ahead(JxMember *member, const GPtrArray *entries, guint position)
{
    if (position == 0) {
        set_state(member, JX_MEMBER_HOLDS, NULL);
    } else if (position > MAX_QUEUE && member->queues) {
        set_state(member, JX_MEMBER_DROPPED,
                  g_strdup_printf("cancelled, since %d wait in the concurrency group '%s' already",
                                  MAX_QUEUE, member->group));
    } else {
        g_autofree char *name = member_name(entries->pdata[0]);
        set_state(member, JX_MEMBER_WAITING,
                  g_strdup_printf("waiting for the concurrency group '%s', held by %s",
                                  member->group, name));
    }
}

static void look_behind(JxMember *member, const GPtrArray *entries, guint position)
{
    for (guint i = position + 1; i < entries->len; i++) {
        const JxLockEntry *later = entries->pdata[i];
        if (member->state == JX_MEMBER_HOLDS && jx_json_true(later->record, "cancels"))
            give_way(member, JX_MEMBER_REVOKED, later);
        else if (member->state == JX_MEMBER_WAITING && !member->queues)
            give_way(member, JX_MEMBER_DROPPED, later);
    }
}

/* `listings` has the queues that are read already, since a whole matrix may stand in one. A queue
 * that cannot be read now changes nothing, and is read again next time. */
static void assess(JxMember *member, GHashTable *listings)
{
    if (member->state != JX_MEMBER_WAITING && member->state != JX_MEMBER_HOLDS)
        return;
    GPtrArray *entries = g_hash_table_lookup(listings, member->queue_name);
    if (!entries) {
        if (!(entries = jx_lock_queue_list(member->queue, NULL)))
            return;
        g_hash_table_insert(listings, member->queue_name, entries);
    }
    guint position = position_of(member, entries);
    if (member->state == JX_MEMBER_WAITING)
        look_ahead(member, entries, position);
    look_behind(member, entries, position);
}

static gboolean has_news(const void *member, const void *unused)
{
    return ((const JxMember *)member)->has_news;
}

static gboolean is_waiting(const void *member, const void *unused)
{
    return jx_member_state(member) == JX_MEMBER_WAITING;
}

static void update(void *data);

static void schedule_update(JxConcurrencyGroups *groups)
{
    if (!g_ptr_array_find_with_equal_func(groups->members, NULL, is_waiting, NULL))
        g_clear_pointer(&groups->watch, jx_lock_watch_free);
    else if (!groups->watch)
        groups->watch = jx_lock_watch_new(QUEUE_PREFIX, update, groups);
    if (!groups->members->len)
        jx_source_clear(&groups->timer);
    else if (!groups->timer)
        jx_after(&groups->timer, LOOK_INTERVAL_MS, update, groups);
}

static void update(void *data)
{
    JxConcurrencyGroups *groups = data;
    GHashTable *listings =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < groups->members->len; i++)
        assess(groups->members->pdata[i], listings);
    g_hash_table_unref(listings);
    schedule_update(groups);
    for (guint i; g_ptr_array_find_with_equal_func(groups->members, NULL, has_news, &i);) {
        JxMember *member = groups->members->pdata[i];
        member->has_news = false;
        groups->changed(member, member->owner, groups->data);
    }
}

JxConcurrencyGroups *jx_concurrency_groups_new(const char *repository)
{
    JxConcurrencyGroups *groups = g_new(JxConcurrencyGroups, 1);
    *groups = (JxConcurrencyGroups){g_strdup(repository), g_ptr_array_new()};
    return groups;
}

void jx_concurrency_groups_free(JxConcurrencyGroups *groups)
{
    if (!groups)
        return;
    g_ptr_array_unref(groups->members);
    g_free(groups->repository);
    g_free(groups);
}

void jx_concurrency_groups_watch(JxConcurrencyGroups *groups, JxMemberChanged changed, void *data)
{
    groups->changed = changed;
    groups->data = data;
}

static GPtrArray *join(JxMember *member, const JxConcurrency *concurrency, GError **error)
{
    g_autofree char *folded = g_utf8_casefold(member->group, -1);
    g_autofree char *key = g_strconcat(member->groups->repository, "\n", folded, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    member->queue_name = g_strconcat(QUEUE_PREFIX, digest, NULL);
    g_autofree char *title = g_utf8_substring(
        concurrency->title, 0, MIN(g_utf8_strlen(concurrency->title, -1), MAX_TITLE));
    json_auto_t *record = json_pack("{s:o, s:i, s:b}", "title", jx_json_text(title), "pid",
                                    getpid(), "cancels", concurrency->cancel_in_progress);
    member->queue = jx_lock_queue_open(member->queue_name, error);
    member->lock = member->queue ? jx_lock_queue_join(member->queue, record, error) : NULL;
    return member->lock ? jx_lock_queue_list(member->queue, error) : NULL;
}

JxMember *jx_member_join(JxConcurrencyGroups *groups, const JxConcurrency *concurrency, void *owner,
                         GError **error)
{
    JxMember *member = g_new(JxMember, 1);
    *member = (JxMember){groups, g_strdup(concurrency->group), .queues = concurrency->queues,
                         .owner = owner};
    g_ptr_array_add(groups->members, member);
    g_autoptr(GPtrArray) entries = join(member, concurrency, error);
    if (!entries) {
        g_prefix_error(error, "cannot join the concurrency group '%s': ", concurrency->group);
        jx_member_clear(&member);
        return NULL;
    }
    look_ahead(member, entries, position_of(member, entries));
    member->has_news = false;
    schedule_update(groups);
    /* The watch has missed what happened since the listing. */
    if (member->state == JX_MEMBER_WAITING)
        jx_after(&groups->timer, 0, update, groups);
    return member;
}

JxMemberState jx_member_state(const JxMember *member)
{
    return member->state;
}

const char *jx_member_reason(const JxMember *member)
{
    return member->reason;
}

bool jx_member_is_in(const JxMember *member, const char *group)
{
    if (!member)
        return false;
    g_autofree char *own = g_utf8_casefold(member->group, -1), *other = g_utf8_casefold(group, -1);
    return g_str_equal(own, other);
}

void jx_member_clear(JxMember **slot)
{
    JxMember *member = g_steal_pointer(slot);
    if (!member)
        return;
    g_ptr_array_remove(member->groups->members, member);
    schedule_update(member->groups);
    jx_lock_free(member->lock);
    jx_lock_queue_close(member->queue);
    g_free(member->queue_name);
    g_free(member->group);
    g_free(member->reason);
    g_free(member);
}
