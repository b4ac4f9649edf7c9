/* `jobexec devices --since`. */
#include "devices.h"

#include "base/columns.h"
#include "base/environment.h"
#include "base/text.h"
#include "base/units.h"
#include "cards/lease_history.h"

#include <string.h>

json_t *jx_devices_instant(gint64 microseconds)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(microseconds / G_USEC_PER_SEC);
    g_autofree char *text = microseconds && time ? g_date_time_format_iso8601(time) : NULL;
    return text ? json_string(text) : json_null();
}

static json_t *seconds_of(gint64 microseconds)
{
    gint64 milliseconds = microseconds / 1000;
    return json_real((double)milliseconds / 1000);
}

/* The sums for a card, or for a user. */
typedef struct {
    gint64 held_us;
    unsigned leases;
    json_t *counted_until; /* by card: leases overlap when they are nested or share a card */
} Total;

static void free_total(void *data)
{
    g_autofree Total *total = data;
    json_decref(total->counted_until);
}

static Total *total_of(GHashTable *totals, const char *name)
{
    Total *total = g_hash_table_lookup(totals, name);
    if (!total) {
        total = g_memdup2(&(Total){.counted_until = json_object()}, sizeof *total);
        g_hash_table_insert(totals, g_strdup(name), total);
    }
    return total;
}

/* Leases come in the order of their starts. */
static void add_time(Total *total, const char *card, gint64 from, gint64 to)
{
    from = MAX(from, json_integer_value(json_object_get(total->counted_until, card)));
    if (to <= from)
        return;
    total->held_us += to - from;
    json_object_set_new(total->counted_until, card, json_integer(to));
}

static bool is_held(const GPtrArray *all, const JxPastLease *lease)
{
    for (guint i = 0; i < all->len; i++) {
        if (jx_holders_find(((const JxCardUsage *)all->pdata[i])->holders, lease->entry))
            return true;
    }
    return false;
}

static void add_cards(json_t *history, const JxCards *cards, GHashTable *totals, gint64 period_ms)
{
    for (const JxCard *card = cards->card; card < cards->card + cards->count; card++) {
        g_autofree char *name = jx_cards_label(cards, JX_CARD_BIT(card->position));
        const Total *total = total_of(totals, name);
        jx_json_append(history, "cards",
                       json_pack("{ss sf so si}", "name", name, "busy",
                                 (double)total->held_us / 1000 / (double)period_ms, "seconds",
                                 seconds_of(total->held_us), "leases", total->leases));
    }
}

static void add_users(json_t *history, GHashTable *totals)
{
    g_autoptr(GList) users = g_list_sort(g_hash_table_get_keys(totals), (GCompareFunc)strcmp);
    for (const GList *user = users; user; user = user->next) {
        const Total *total = total_of(totals, user->data);
        jx_json_append(history, "users",
                       json_pack("{ss so si}", "name", user->data, "seconds",
                                 seconds_of(total->held_us), "leases", total->leases));
    }
}

json_t *jx_devices_history(const GPtrArray *all, gint64 read_us, gint64 period_ms)
{
    g_autoptr(GPtrArray) leases = jx_lease_history_read(read_us - period_ms * 1000);
    gint64 now = g_get_real_time(), since = now - period_ms * 1000;
    json_t *history = json_pack("{so so s[] s[] s[]}", "since", jx_devices_instant(since), "until",
                                jx_devices_instant(now), "cards", "users", "leases");
    g_autoptr(GHashTable) cards =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_total);
    g_autoptr(GHashTable) users =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_total);
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < leases->len; i++) {
        const JxPastLease *lease = leases->pdata[i];
        bool goes_on = !lease->ended_us && (lease->began_us >= read_us || is_held(all, lease));
        gint64 end = goes_on ? now : MIN(lease->ended_us, now);
        if (MAX(end, lease->began_us) < since)
            continue;
        void *uid = GUINT_TO_POINTER(lease->user);
        if (!g_hash_table_contains(names, uid))
            g_hash_table_insert(names, uid, jx_user_name(lease->user));
        const char *name = g_hash_table_lookup(names, uid);
        Total *user = total_of(users, name);
        user->leases++;
        for (char **device = lease->devices; *device; device++) {
            Total *card = total_of(cards, *device);
            card->leases++;
            add_time(card, *device, MAX(lease->began_us, since), end);
            add_time(user, *device, MAX(lease->began_us, since), end);
        }
        const char *state = lease->ended_us ? "ended" : "lost";
        jx_json_append(history, "leases",
                       json_pack("{ss ss ss? so ss so so}", "name", lease->title, "user", name,
                                 "pipeline", lease->pipeline, "devices",
                                 jx_json_from_strv((const char *const *)lease->devices), "state",
                                 goes_on ? "held" : state, "started",
                                 jx_devices_instant(lease->began_us), "seconds",
                                 end ? seconds_of(MAX(end - lease->began_us, 0)) : json_null()));
    }
    for (guint i = 0; i < all->len; i++)
        add_cards(history, ((const JxCardUsage *)all->pdata[i])->cards, cards, period_ms);
    add_users(history, users);
    return history;
}

/* The tables. */

static char *duration_of(const json_t *item)
{
    double seconds = json_number_value(json_object_get(item, "seconds"));
    return seconds > 0 ? jx_format_duration((gint64)(seconds * 1000 + 0.5)) : g_strdup("0s");
}

static void add_total(GString *rows, const json_t *total)
{
    g_autofree char *time = duration_of(total);
    const json_t *busy = json_object_get(total, "busy");
    g_string_append(rows, jx_json_string(total, "name"));
    if (busy)
        g_string_append_printf(rows, "\t%.0f%%", 100 * json_real_value(busy));
    g_string_append_printf(rows, "\t%s\t%" G_GINT64_FORMAT "\n", time,
                           jx_json_integer(total, "leases"));
}

/* "habana:0,1" */
static void add_devices(GString *rows, const json_t *lease)
{
    g_auto(GStrv) devices = jx_json_to_strv(json_object_get(lease, "devices"));
    for (char **device = devices; *device; device++) {
        const char *colon = device == devices ? NULL : strchr(*device, ':');
        g_string_append_printf(rows, "%s%s", device == devices ? "" : ",",
                               colon ? colon + 1 : *device);
    }
}

static void add_lease(GString *rows, const json_t *lease)
{
    gint64 started_ms = jx_parse_instant(jx_json_string(lease, "started"));
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(started_ms / 1000);
    g_autofree char *started = time ? g_date_time_format(time, "%F %T") : NULL;
    g_autofree char *duration = duration_of(lease);
    const char *pipeline = jx_json_string(lease, "pipeline");
    g_string_append_printf(rows, "%s\t%s%s\t", started ? started : "-",
                           jx_json_is(lease, "state", "lost") ? "unknown" : duration,
                           jx_json_is(lease, "state", "held") ? " so far" : "");
    add_devices(rows, lease);
    g_string_append_printf(rows, "\t%s\t%s\t%s\n", jx_json_string(lease, "user"),
                           jx_json_string(lease, "name"), pipeline ? pipeline : "-");
}

char *jx_devices_history_tables(const json_t *history)
{
    static const struct {
        const char *key, *heading;
        void (*add_row)(GString *rows, const json_t *item);
    } tables[] = {
        {"leases", "STARTED\tHELD FOR\tCARDS\tUSER\tJOB\tPIPELINE\n", add_lease},
        {"users", "USER\tCARD TIME\tLEASES\n", add_total},
        {"cards", "CARD\tBUSY\tHELD FOR\tLEASES\n", add_total},
    };
    GString *text = g_string_new(NULL);
    for (size_t table = 0; table < G_N_ELEMENTS(tables); table++) {
        const json_t *items = json_object_get(history, tables[table].key);
        g_autoptr(GString) rows = g_string_new(tables[table].heading);
        for (size_t i = 0; i < json_array_size(items); i++)
            tables[table].add_row(rows, json_array_get(items, i));
        g_autoptr(GString) aligned = jx_align_columns(rows->str);
        if (json_array_size(items))
            jx_append_item(text, "\n", aligned->str);
    }
    return g_string_free(text, FALSE);
}
