#include "cards/holder.h"

#include "base/environment.h"
#include "base/text.h"
#include "base/units.h"
#include "lockqueue/bell.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define HOLDERS_SHOWN 8
#define SUSPENDED_AFTER_US ((gint64)3 * JX_LOCK_WATCH_MS * 1000)

char *jx_holder_text(const char *text)
{
    char *shown = text ? jx_printable(text) : NULL;
    if (shown && g_utf8_strlen(shown, -1) > JX_HOLDER_TEXT_LIMIT)
        memcpy(g_utf8_offset_to_pointer(shown, JX_HOLDER_TEXT_LIMIT - 3), "...", sizeof "...");
    return shown;
}

void jx_holder_free(JxHolder *holder)
{
    jx_selection_clear(&holder->selection);
    jx_terms_clear(&holder->terms);
    g_free(holder->title);
    g_free(holder->command);
    g_free(holder->pipeline);
    g_free(holder->entry);
    g_free(holder->waited_as);
    g_free(holder->container);
    g_free(holder->link);
    g_free(holder);
}

GPtrArray *jx_holders_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)jx_holder_free);
}

JxCardSet jx_holders_cards(const GPtrArray *holders, const JxCards *cards)
{
    JxCardSet set = 0;
    for (guint i = 0; i < holders->len; i++)
        set |= jx_selection_cards(&((const JxHolder *)holders->pdata[i])->selection, cards);
    return set;
}

JxHolder *jx_holders_find(const GPtrArray *holders, const char *entry)
{
    for (guint i = 0; entry && i < holders->len; i++) {
        JxHolder *holder = holders->pdata[i];
        if (g_strcmp0(holder->entry, entry) == 0)
            return holder;
    }
    return NULL;
}

JxHolder *jx_holders_find_key(const GPtrArray *holders, const char *key)
{
    for (guint i = 0; i < holders->len; i++) {
        JxHolder *holder = holders->pdata[i];
        if (g_strcmp0(holder->terms.key, key) == 0)
            return holder;
    }
    return NULL;
}

bool jx_holders_have_process(const GPtrArray *jobs, const JxHolder *job)
{
    for (guint i = 0; i < jobs->len; i++) {
        const JxHolder *other = jobs->pdata[i];
        if (other->pid == job->pid && other->user == job->user)
            return true;
    }
    return false;
}

bool jx_holder_is_detached(const JxHolder *job)
{
    return job->kind == JX_HOLDER_JOB && job->pid > 0 && kill(job->pid, 0) != 0 && errno == ESRCH;
}

char *jx_holder_user(const JxHolder *holder)
{
    return holder->kind == JX_HOLDER_JOB ? jx_user_name(holder->user) : NULL;
}

char *jx_holder_describe(const JxHolder *holder)
{
    if (holder->kind == JX_HOLDER_CONTAINER)
        return g_strconcat("container ", holder->title,
                           holder->sighting == JX_SIGHTED_UNCLEAR
                               ? " (the engine cannot say which cards it has)"
                               : NULL,
                           NULL);
    if (holder->kind == JX_HOLDER_PROCESS)
        return g_strdup_printf("process %d (%s)", holder->pid, holder->title);
    g_autofree char *user = jx_holder_user(holder);
    GString *text = g_string_new(holder->title);
    g_string_append_printf(text, " (user %s", user);
    if (!jx_holder_is_detached(holder))
        g_string_append_printf(text, ", pid %d", holder->pid);
    if (holder->container)
        g_string_append_printf(text, ", container %.12s", holder->container);
    return g_string_free(g_string_append_c(text, ')'), FALSE);
}

char *jx_holder_age(const JxHolder *holder)
{
    gint64 seconds = (g_get_real_time() - holder->since_us) / G_USEC_PER_SEC;
    return holder->since_us ? jx_format_duration(MAX(seconds, 1) * 1000) : NULL;
}

void jx_holders_describe(GString *text, const GPtrArray *holders, const JxCards *cards,
                         JxCardSet wanted)
{
    unsigned count = 0;
    for (guint i = 0; i < holders->len; i++) {
        const JxHolder *holder = holders->pdata[i];
        JxCardSet set = jx_selection_cards(&holder->selection, cards);
        if (!(set & wanted) || ++count > HOLDERS_SHOWN)
            continue;
        g_autofree char *label = jx_cards_label(cards, set);
        g_autofree char *who = jx_holder_describe(holder);
        g_autofree char *age = jx_holder_age(holder);
        jx_append_item(text, "; ", "");
        g_string_append_printf(text, "%s held by %s%s%s", label, who, age ? " for " : "",
                               age ? age : "");
    }
    if (count > HOLDERS_SHOWN)
        g_string_append_printf(text, "; %u more holders", count - HOLDERS_SHOWN);
}

void jx_waiters_describe(GString *text, const GPtrArray *ahead)
{
    const JxHolder *first = NULL;
    unsigned count = 0;
    for (guint i = 0; i < ahead->len; i++) {
        const JxHolder *waiter = ahead->pdata[i];
        if (!waiter->suspended && !count++)
            first = waiter;
    }
    if (!first)
        return;
    g_autofree char *who = jx_holder_describe(first);
    g_autofree char *wanted = jx_selection_describe(&first->selection);
    jx_append_item(text, "; ", "");
    g_string_append_printf(text, "behind %s, which waits for %s", who, wanted);
    if (count > 1)
        g_string_append_printf(text, ", and %u more in the queue", count - 1);
}

static JxLockQueue *open_queue(const JxVendor *vendor, const char *purpose, GError **error)
{
    g_autofree char *name = g_strconcat(JX_CARD_QUEUES, vendor->name, purpose, NULL);
    return jx_lock_queue_open(name, error);
}

JxLockQueue *jx_holders_open(const JxVendor *vendor, GError **error)
{
    return open_queue(vendor, "-held", error);
}

JxLockQueue *jx_waiters_open(const JxVendor *vendor, GError **error)
{
    return open_queue(vendor, "-queue", error);
}

json_t *jx_holder_record(const JxSelection *selection, const JxTerms *terms,
                         const json_t *description, const char *waited_as)
{
    g_autofree char *cards = jx_selection_encode(selection);
    /* Earlier releases share the runtime folder, so these keys cannot be renamed. */
    json_t *record = json_pack("{so si ss*}", "cards", jx_json_text(cards), "pid", getpid(),
                               "ticket", waited_as);
    json_object_update(record, (json_t *)description);
    jx_terms_encode(terms, record);
    return record;
}

JxHolder *jx_holder_of_entry(const JxLockEntry *entry)
{
    JxSelection selection;
    if (!jx_selection_decode(jx_json_string(entry->record, "cards"), &selection))
        return NULL;
    gint64 pid = jx_json_integer(entry->record, "pid");
    const char *title = jx_json_string(entry->record, "title");
    JxHolder *holder = g_new(JxHolder, 1);
    *holder = (JxHolder){
        .kind = JX_HOLDER_JOB,
        .selection = selection,
        .title = jx_holder_text(title ? title : ""),
        .command = jx_holder_text(jx_json_string(entry->record, "command")),
        .pipeline = jx_holder_text(jx_json_string(entry->record, "pipeline_title")),
        .since_us = entry->since_us,
        .pid = (int)CLAMP(pid, 0, G_MAXINT),
        .user = entry->user,
        .entry = g_strdup(entry->id),
        .waited_as = g_strdup(jx_json_string(entry->record, "ticket")),
        .suspended = g_get_real_time() - entry->touched_us > SUSPENDED_AFTER_US,
        .is_asleep = entry->touched_us - g_get_real_time() > G_TIME_SPAN_DAY,
        .terms = jx_terms_decode(entry->record),
    };
    return holder;
}

bool jx_waiter_is_suspended(const JxHolder *waiter)
{
    return waiter->is_asleep
               ? jx_bell_is_ignored(waiter->terms.bell, waiter->user, SUSPENDED_AFTER_US)
               : waiter->suspended;
}

static bool collect(const JxLockEntry *entry, void *holders)
{
    JxHolder *holder = jx_holder_of_entry(entry);
    if (holder) {
        holder->suspended = jx_waiter_is_suspended(holder);
        g_ptr_array_add(holders, holder);
    }
    return true;
}

GPtrArray *jx_holders_read(JxLockQueue *queue, GError **error)
{
    g_autoptr(GPtrArray) holders = jx_holders_new();
    return jx_lock_queue_walk(queue, collect, holders, error) ? g_steal_pointer(&holders) : NULL;
}

bool jx_waiter_is_served(const GPtrArray *holders, const JxHolder *waiter)
{
    for (guint i = 0; i < holders->len; i++) {
        const JxHolder *holder = holders->pdata[i];
        if (holder->user == waiter->user && g_strcmp0(holder->waited_as, waiter->entry) == 0)
            return true;
    }
    return false;
}
