#include "workflow/run/concurrency.h"

#include "base/text.h"
#include "lockqueue/roster.h"

#include <unistd.h>

#define ROSTER_PREFIX "group-"

enum {
    MAX_QUEUE = 100,
    MAX_TITLE = 200, /* characters, so that a record always fits */
    /* A holder looks for newcomers on a timer: it may hold for days, and a user has few watches. */
    LOOK_INTERVAL_MS = 200,
};

struct JxConcurrencyGroups {
    char *repository;
    GPtrArray *turns;
    JxRosterWatch *watch;
    JxSource *timer;
};

struct JxTurn {
    JxConcurrencyGroups *groups;
    char *group, *reason;
    bool queues;
    char *roster_name;
    JxRoster *roster;
    JxSeat *seat;
    JxTurnState state;
    bool has_news;
    JxCallback changed;
    void *data;
};

static char *member_name(const JxRosterEntry *entry)
{
    const char *title = jx_json_string(entry->record, "title");
    g_autofree char *shown = jx_printable(title ? title : "a run");
    return g_strdup_printf("%s (process %" G_GINT64_FORMAT ")", shown,
                           jx_json_integer(entry->record, "pid"));
}

/* Takes over `reason`. */
static void set_state(JxTurn *turn, JxTurnState state, char *reason)
{
    turn->has_news |= state != turn->state;
    turn->state = state;
    g_free(turn->reason);
    turn->reason = reason;
    if (state == JX_TURN_DROPPED)
        g_clear_pointer(&turn->seat, jx_seat_leave);
}

static void give_way(JxTurn *turn, JxTurnState state, const JxRosterEntry *newcomer)
{
    g_autofree char *name = member_name(newcomer);
    set_state(turn, state,
              g_strdup_printf("cancelled, since %s came later in the concurrency group '%s'", name,
                              turn->group));
}

static guint place_of(const JxTurn *turn, const GPtrArray *entries)
{
    guint place = 0;
    while (place < entries->len &&
           g_strcmp0(((JxRosterEntry *)entries->pdata[place])->id, jx_seat_id(turn->seat)) < 0)
        place++;
    return place;
}

static void look_ahead(JxTurn *turn, const GPtrArray *entries, guint place)
{
    if (place == 0) {
        set_state(turn, JX_TURN_HELD, NULL);
    } else if (place > MAX_QUEUE && turn->queues) {
        set_state(turn, JX_TURN_DROPPED,
                  g_strdup_printf("cancelled, since %d wait in the concurrency group '%s' already",
                                  MAX_QUEUE, turn->group));
    } else {
        g_autofree char *name = member_name(entries->pdata[0]);
        set_state(turn, JX_TURN_WAITING,
                  g_strdup_printf("waiting for the concurrency group '%s', held by %s", turn->group,
                                  name));
    }
}

static void look_behind(JxTurn *turn, const GPtrArray *entries, guint place)
{
    for (guint i = place + 1; i < entries->len; i++) {
        const JxRosterEntry *later = entries->pdata[i];
        if (turn->state == JX_TURN_HELD && jx_json_true(later->record, "cancels"))
            give_way(turn, JX_TURN_REVOKED, later);
        else if (turn->state == JX_TURN_WAITING && !turn->queues)
            give_way(turn, JX_TURN_DROPPED, later);
    }
}

/* `listings` has the rosters that are read already, since a whole matrix may stand in one. A roster
 * that cannot be read now changes nothing, and is read again next time. */
static void assess(JxTurn *turn, GHashTable *listings)
{
    if (turn->state != JX_TURN_WAITING && turn->state != JX_TURN_HELD)
        return;
    GPtrArray *entries = g_hash_table_lookup(listings, turn->roster_name);
    if (!entries) {
        if (!(entries = jx_roster_list(turn->roster, NULL)))
            return;
        g_hash_table_insert(listings, turn->roster_name, entries);
    }
    guint place = place_of(turn, entries);
    if (turn->state == JX_TURN_WAITING)
        look_ahead(turn, entries, place);
    look_behind(turn, entries, place);
}

static gboolean has_news(const void *turn, const void *unused)
{
    return ((const JxTurn *)turn)->has_news;
}

static gboolean is_waiting(const void *turn, const void *unused)
{
    return jx_turn_state(turn) == JX_TURN_WAITING;
}

static void review(void *data);

static void arrange_review(JxConcurrencyGroups *groups)
{
    if (!g_ptr_array_find_with_equal_func(groups->turns, NULL, is_waiting, NULL))
        g_clear_pointer(&groups->watch, jx_roster_watch_free);
    else if (!groups->watch)
        groups->watch = jx_roster_watch(ROSTER_PREFIX, review, groups);
    if (!groups->turns->len)
        jx_source_clear(&groups->timer);
    else if (!groups->timer)
        jx_after(&groups->timer, LOOK_INTERVAL_MS, review, groups);
}

static void review(void *data)
{
    JxConcurrencyGroups *groups = data;
    GHashTable *listings =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < groups->turns->len; i++)
        assess(groups->turns->pdata[i], listings);
    g_hash_table_unref(listings);
    arrange_review(groups);
    for (guint i; g_ptr_array_find_with_equal_func(groups->turns, NULL, has_news, &i);) {
        JxTurn *turn = groups->turns->pdata[i];
        turn->has_news = false;
        turn->changed(turn->data);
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
    g_ptr_array_unref(groups->turns);
    g_free(groups->repository);
    g_free(groups);
}

static GPtrArray *join(JxTurn *turn, const JxConcurrency *concurrency, GError **error)
{
    g_autofree char *folded = g_utf8_casefold(turn->group, -1);
    g_autofree char *key = g_strconcat(turn->groups->repository, "\n", folded, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    turn->roster_name = g_strconcat(ROSTER_PREFIX, digest, NULL);
    g_autofree char *title = g_utf8_substring(
        concurrency->title, 0, MIN(g_utf8_strlen(concurrency->title, -1), MAX_TITLE));
    json_auto_t *record = json_pack("{s:o, s:i, s:b}", "title", jx_json_text(title), "pid",
                                    getpid(), "cancels", concurrency->cancel_in_progress);
    turn->roster = jx_roster_open(turn->roster_name, error);
    turn->seat = turn->roster ? jx_roster_join(turn->roster, record, error) : NULL;
    return turn->seat ? jx_roster_list(turn->roster, error) : NULL;
}

JxTurn *jx_turn_take(JxConcurrencyGroups *groups, const JxConcurrency *concurrency,
                     JxCallback changed, void *data, GError **error)
{
    JxTurn *turn = g_new(JxTurn, 1);
    *turn = (JxTurn){groups, g_strdup(concurrency->group), .queues = concurrency->queues,
                     .changed = changed, .data = data};
    g_ptr_array_add(groups->turns, turn);
    g_autoptr(GPtrArray) entries = join(turn, concurrency, error);
    if (!entries) {
        g_prefix_error(error, "cannot join the concurrency group '%s': ", concurrency->group);
        jx_turn_clear(&turn);
        return NULL;
    }
    look_ahead(turn, entries, place_of(turn, entries));
    turn->has_news = false;
    arrange_review(groups);
    /* The watch has missed what happened since the listing. */
    if (turn->state == JX_TURN_WAITING)
        jx_after(&groups->timer, 0, review, groups);
    return turn;
}

JxTurnState jx_turn_state(const JxTurn *turn)
{
    return turn->state;
}

const char *jx_turn_reason(const JxTurn *turn)
{
    return turn->reason;
}

bool jx_turn_is_in(const JxTurn *turn, const char *group)
{
    if (!turn)
        return false;
    g_autofree char *own = g_utf8_casefold(turn->group, -1), *other = g_utf8_casefold(group, -1);
    return g_str_equal(own, other);
}

void jx_turn_clear(JxTurn **slot)
{
    JxTurn *turn = g_steal_pointer(slot);
    if (!turn)
        return;
    g_ptr_array_remove(turn->groups->turns, turn);
    arrange_review(turn->groups);
    jx_seat_leave(turn->seat);
    jx_roster_close(turn->roster);
    g_free(turn->roster_name);
    g_free(turn->group);
    g_free(turn->reason);
    g_free(turn);
}
