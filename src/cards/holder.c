#include "cards/holder.h"

#include "base/environment.h"
#include "base/text.h"
#include "base/units.h"

#include <unistd.h>

#define TITLE_LIMIT 100 /* characters */
#define SILENCE_US ((gint64)3 * JX_ROSTER_LOOK_MS * 1000)

void jx_holder_free(JxHolder *holder)
{
    jx_want_clear(&holder->want);
    g_free(holder->title);
    g_free(holder->seat);
    g_free(holder->ticket);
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
        set |= jx_want_taken(&((const JxHolder *)holders->pdata[i])->want, cards);
    return set;
}

JxHolder *jx_holders_find(const GPtrArray *holders, const char *seat)
{
    for (guint i = 0; seat && i < holders->len; i++) {
        JxHolder *holder = holders->pdata[i];
        if (g_strcmp0(holder->seat, seat) == 0)
            return holder;
    }
    return NULL;
}

char *jx_holder_user(const JxHolder *holder)
{
    return holder->kind == JX_HOLDER_JOB ? jx_user_name(holder->user) : NULL;
}

char *jx_holder_describe(const JxHolder *holder)
{
    if (holder->kind == JX_HOLDER_CONTAINER)
        return g_strconcat("container ", holder->title, NULL);
    if (holder->kind == JX_HOLDER_PROCESS)
        return g_strdup_printf("process %d (%s)", holder->pid, holder->title);
    g_autofree char *user = jx_holder_user(holder);
    if (holder->container)
        return g_strdup_printf("%s (user %s, pid %d, container %.12s)", holder->title, user,
                               holder->pid, holder->container);
    return g_strdup_printf("%s (user %s, pid %d)", holder->title, user, holder->pid);
}

char *jx_holder_age(const JxHolder *holder)
{
    gint64 seconds = (g_get_real_time() - holder->since_us) / G_USEC_PER_SEC;
    return holder->since_us ? jx_format_duration(MAX(seconds, 1) * 1000) : NULL;
}

static JxRoster *open_roster(const JxVendor *vendor, const char *purpose, GError **error)
{
    g_autofree char *name = g_strconcat(JX_CARD_ROSTERS, jx_vendor_name(vendor), purpose, NULL);
    return jx_roster_open(name, error);
}

JxRoster *jx_holders_open_roster(const JxVendor *vendor, GError **error)
{
    return open_roster(vendor, "-held", error);
}

JxRoster *jx_holders_open_queue(const JxVendor *vendor, GError **error)
{
    return open_roster(vendor, "-queue", error);
}

static char *short_title(const char *text)
{
    char *title = jx_printable(text ? text : "");
    if (g_utf8_strlen(title, -1) > TITLE_LIMIT)
        *g_utf8_offset_to_pointer(title, TITLE_LIMIT) = '\0';
    return title;
}

JxSeat *jx_holder_join(JxRoster *roster, const JxWant *want, const char *title, const char *ticket,
                       GError **error)
{
    g_autofree char *cards = jx_want_encode(want);
    g_autofree char *shown = short_title(title);
    json_auto_t *record = json_pack("{so ss si ss*}", "cards", jx_json_text(cards), "title", shown,
                                    "pid", getpid(), "ticket", ticket);
    return jx_roster_join(roster, record, error);
}

JxHolder *jx_holder_of_entry(const JxRosterEntry *entry)
{
    JxWant want;
    if (!jx_want_decode(jx_json_string(entry->record, "cards"), &want))
        return NULL;
    gint64 pid = jx_json_integer(entry->record, "pid");
    JxHolder *holder = g_new(JxHolder, 1);
    *holder = (JxHolder){
        .kind = JX_HOLDER_JOB,
        .want = want,
        .title = short_title(jx_json_string(entry->record, "title")),
        .since_us = entry->since_us,
        .pid = (int)CLAMP(pid, 0, G_MAXINT),
        .user = entry->user,
        .seat = g_strdup(entry->id),
        .ticket = g_strdup(jx_json_string(entry->record, "ticket")),
        .suspended = g_get_real_time() - entry->touched_us > SILENCE_US,
    };
    return holder;
}

static bool collect(const JxRosterEntry *entry, void *holders)
{
    JxHolder *holder = jx_holder_of_entry(entry);
    if (holder)
        g_ptr_array_add(holders, holder);
    return true;
}

GPtrArray *jx_holders_read(JxRoster *roster, GError **error)
{
    g_autoptr(GPtrArray) holders = jx_holders_new();
    return jx_roster_walk(roster, collect, holders, error) ? g_steal_pointer(&holders) : NULL;
}

bool jx_waiter_is_served(const GPtrArray *holders, const JxHolder *waiter)
{
    for (guint i = 0; i < holders->len; i++) {
        const JxHolder *holder = holders->pdata[i];
        if (holder->user == waiter->user && g_strcmp0(holder->ticket, waiter->seat) == 0)
            return true;
    }
    return false;
}
