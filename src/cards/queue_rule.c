#include "cards/queue_rule.h"

#include "cards/placement.h"

#include <string.h>

/* A holder, or a waiter that has just been served. */
typedef struct {
    const JxTerms *terms;
    const char *pool;
    JxCardSet cards;
} Use;

/* What the uses of its pool mean to one job. */
typedef struct {
    JxCardSet own;    /* its pipeline job has these, and shares them with it */
    JxCardSet shared; /* others have these, and leave room for it */
    JxCardSet taken;
} Outlook;

/* The state of a deal within one pool. */
typedef struct {
    const JxSupply *supply;
    GArray *uses;
    const char *pool;
    JxCardSet claimed;  /* could serve a waiter that is first */
    JxCardSet reserved; /* the part of those that nobody else may have */
    GPtrArray *first;   /* of JxTurn: the waiters that are first for some card, and blocked */
} Deal;

const char *jx_queue_pool(const GPtrArray *holders, const JxTerms *terms)
{
    for (char **key = terms->parents; key && *key; key++) {
        if (jx_holders_find_key(holders, *key))
            return *key;
    }
    return NULL;
}

static bool are_partners(const JxTerms *one, const JxTerms *other)
{
    return one->job && g_strcmp0(one->job, other->job) == 0 && (one->is_named || other->is_named);
}

bool jx_queue_has_own_cards(const GPtrArray *holders, const JxTerms *terms)
{
    for (guint i = 0; terms->job && i < holders->len; i++) {
        const JxTerms *other = &((const JxHolder *)holders->pdata[i])->terms;
        if (are_partners(terms, other) &&
            g_strcmp0(jx_queue_pool(holders, terms), jx_queue_pool(holders, other)) == 0)
            return true;
    }
    return false;
}

/* A pipeline job that has cards is running. If it stood behind a waiter that needs those cards,
 * neither would ever go on. */
static int rank(const JxHolder *waiter, const GPtrArray *holders)
{
    if (jx_queue_has_own_cards(holders, &waiter->terms))
        return JX_PRIORITY_LIMIT + 2;
    return waiter->terms.is_overdue ? JX_PRIORITY_LIMIT + 1 : waiter->terms.priority;
}

static int compare_waiters(const void *first, const void *second, void *holders)
{
    const JxHolder *a = *(JxHolder *const *)first, *b = *(JxHolder *const *)second;
    int difference = rank(b, holders) - rank(a, holders);
    return difference ? difference : strcmp(a->entry, b->entry);
}

void jx_queue_sort(GPtrArray *waiters, const GPtrArray *holders)
{
    g_ptr_array_sort_with_data(waiters, compare_waiters, (void *)holders);
}

static GArray *list_uses(const JxCards *cards, const GPtrArray *holders)
{
    GArray *uses = g_array_new(FALSE, FALSE, sizeof(Use));
    for (guint i = 0; i < holders->len; i++) {
        const JxHolder *holder = holders->pdata[i];
        Use use = {&holder->terms, jx_queue_pool(holders, &holder->terms),
                   jx_selection_cards(&holder->selection, cards)};
        g_array_append_val(uses, use);
    }
    return uses;
}

static bool has_passed(const Use *use, const char *entry)
{
    return use->terms->passed && g_strv_contains((const char *const *)use->terms->passed, entry);
}

/* With `entry`, the jobs that have passed that waiter are left out. */
static Outlook look_out(const GArray *uses, const char *pool, const JxTerms *terms,
                        const char *entry)
{
    Outlook outlook = {0};
    unsigned users[JX_CARD_LIMIT] = {0}, room[JX_CARD_LIMIT];
    for (guint i = 0; i < uses->len; i++) {
        const Use *use = &g_array_index(uses, Use, i);
        if (g_strcmp0(use->pool, pool) != 0 || (entry && has_passed(use, entry)))
            continue;
        if (are_partners(terms, use->terms)) {
            outlook.own |= use->cards;
            continue;
        }
        outlook.shared |= use->cards;
        for (JxCardSet rest = use->cards; rest; rest &= rest - 1) {
            int card = __builtin_ctzll(rest);
            room[card] = MIN(users[card] ? room[card] : terms->share, use->terms->share);
            if (++users[card] >= room[card])
                outlook.taken |= JX_CARD_BIT(card);
        }
    }
    if (terms->is_named)
        outlook.taken &= ~outlook.own;
    return outlook;
}

JxCardSet jx_queue_taken(const JxCards *cards, const GPtrArray *holders, const JxTerms *terms)
{
    g_autoptr(GArray) uses = list_uses(cards, holders);
    return look_out(uses, jx_queue_pool(holders, terms), terms, NULL).taken;
}

/* Docker's own words stay on the cards of their pipeline job. Others share only if they must. */
static JxCardSet choose(const JxCards *cards, const JxHolder *waiter, const Outlook *outlook,
                        JxCardSet available)
{
    JxCardSet kept = waiter->terms.is_named ? outlook->own : 0;
    JxCardSet used = (outlook->own | outlook->shared) & ~kept;
    available &= ~outlook->taken;
    JxCardSet set = jx_placement_around(cards, &waiter->selection, available & ~used, kept);
    return set || !(available & used)
               ? set
               : jx_placement_around(cards, &waiter->selection, available, kept ? kept : ~used);
}

/* The cards that a waiter could get: `now`, or else once they are free. */
static JxCardSet reach(const Deal *deal, const JxHolder *waiter, const Outlook *outlook, bool now)
{
    const JxSupply *supply = deal->supply;
    const JxSelection *among = &waiter->terms.among;
    JxCardSet allowed = among->vendor ? jx_selection_cards(among, supply->cards) : G_MAXUINT64;
    JxCardSet lent = supply->lendable & (deal->pool ? G_MAXUINT64 : outlook->own);
    return allowed & (lent | (now ? supply->usable : jx_cards_working(supply->cards)));
}

static bool needs_cards_of(const Deal *deal, const JxHolder *waiter, const JxHolder *other)
{
    Outlook own = look_out(deal->uses, deal->pool, &waiter->terms, NULL);
    JxCardSet theirs = look_out(deal->uses, deal->pool, &other->terms, NULL).own & own.taken;
    return !jx_placement_useful(deal->supply->cards, &waiter->selection,
                                reach(deal, waiter, &own, false) & ~theirs);
}

static bool is_deadlocked(const Deal *deal, const JxTurn *turn, const JxTurn *earliest)
{
    const GPtrArray *holders = deal->supply->holders;
    for (const JxTurn *other = earliest; other < turn; other++) {
        if (other->kind == JX_TURN_WAITS &&
            g_strcmp0(jx_queue_pool(holders, &other->waiter->terms), deal->pool) == 0 &&
            g_strcmp0(other->waiter->terms.job, turn->waiter->terms.job) != 0 &&
            needs_cards_of(deal, turn->waiter, other->waiter) &&
            needs_cards_of(deal, other->waiter, turn->waiter))
            return true;
    }
    return false;
}

/* A waiter that cannot be served is first for the cards that no earlier one could use. */
static void claim_cards(Deal *deal, JxTurn *turn, JxCardSet useful)
{
    const JxHolder *waiter = turn->waiter;
    if (!(useful & ~deal->claimed))
        return;
    Outlook before = look_out(deal->uses, deal->pool, &waiter->terms, waiter->entry);
    if (choose(deal->supply->cards, waiter, &before, reach(deal, waiter, &before, true)))
        deal->reserved |= useful & ~deal->claimed;
    deal->claimed |= useful;
    g_ptr_array_add(deal->first, turn);
}

static void take_turn(Deal *deal, JxTurn *turn, const JxTurn *earliest)
{
    const JxCards *cards = deal->supply->cards;
    const JxHolder *waiter = turn->waiter;
    Outlook outlook = look_out(deal->uses, deal->pool, &waiter->terms, NULL);
    JxCardSet available = reach(deal, waiter, &outlook, true);
    turn->cards = choose(cards, waiter, &outlook, available & ~(outlook.own ? 0 : deal->reserved));
    if (turn->cards) {
        turn->kind = JX_TURN_SERVED;
        turn->passed = g_ptr_array_new();
        for (guint i = 0; i < deal->first->len; i++)
            g_ptr_array_add(turn->passed, ((JxTurn *)deal->first->pdata[i])->waiter->entry);
        g_array_append_val(deal->uses, ((Use){&waiter->terms, deal->pool, turn->cards}));
        return;
    }
    JxCardSet useful =
        jx_placement_useful(cards, &waiter->selection, reach(deal, waiter, &outlook, false));
    if (!useful)
        turn->kind = JX_TURN_IMPOSSIBLE;
    else if (outlook.own && is_deadlocked(deal, turn, earliest))
        turn->kind = JX_TURN_DEADLOCKED;
    else
        claim_cards(deal, turn, useful);
}

/* Marks the served waiters that stood before an older one. */
static void note_overtaking(const Deal *deal, const GPtrArray *turns)
{
    const JxHolder *oldest = NULL;
    for (guint i = 0; i < turns->len; i++) {
        const JxTurn *turn = turns->pdata[i];
        if (turn->kind == JX_TURN_WAITS &&
            (!oldest || strcmp(turn->waiter->entry, oldest->entry) < 0))
            oldest = turn->waiter;
    }
    for (guint i = 0; oldest && i < turns->len; i++) {
        JxTurn *turn = turns->pdata[i];
        const JxHolder *waiter = turn->waiter;
        if (turn->kind != JX_TURN_SERVED)
            continue;
        /* Or a stream of pipeline jobs with two containers each would let others pass for ever. */
        if (jx_queue_has_own_cards(deal->supply->holders, &waiter->terms)) {
            g_ptr_array_set_size(turn->passed, 0);
            for (guint j = 0; j < deal->first->len; j++)
                g_ptr_array_add(turn->passed, ((JxTurn *)deal->first->pdata[j])->waiter->entry);
        } else if (waiter->terms.priority > oldest->terms.priority && !oldest->terms.is_overdue &&
                   strcmp(waiter->entry, oldest->entry) > 0) {
            turn->overtaken = oldest;
        }
    }
}

static void clear_turn(void *turn)
{
    g_clear_pointer(&((JxTurn *)turn)->passed, g_ptr_array_unref);
}

GArray *jx_queue_deal(const JxSupply *supply, const GPtrArray *waiters)
{
    GArray *all = g_array_sized_new(FALSE, TRUE, sizeof(JxTurn), waiters->len);
    g_array_set_clear_func(all, clear_turn);
    g_array_set_size(all, waiters->len);
    JxTurn *turns = (JxTurn *)(void *)all->data;
    g_autoptr(GArray) uses = list_uses(supply->cards, supply->holders);
    for (guint start = 0; start < waiters->len; start++) {
        if (turns[start].waiter)
            continue;
        g_autoptr(GPtrArray) first = g_ptr_array_new();
        g_autoptr(GPtrArray) of_pool = g_ptr_array_new();
        const JxHolder *waiter = waiters->pdata[start];
        Deal deal = {supply, uses, jx_queue_pool(supply->holders, &waiter->terms), .first = first};
        for (guint i = start; i < waiters->len; i++) {
            waiter = waiters->pdata[i];
            if (g_strcmp0(jx_queue_pool(supply->holders, &waiter->terms), deal.pool) != 0)
                continue;
            turns[i].waiter = waiter;
            g_ptr_array_add(of_pool, &turns[i]);
            take_turn(&deal, &turns[i], &turns[start]);
        }
        note_overtaking(&deal, of_pool);
    }
    return all;
}
