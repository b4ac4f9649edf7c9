#include "cards/need.h"

#include "base/request.h"
#include "base/text.h"
#include "cards/containers.h"
#include "cards/placement.h"
#include "cards/visible.h"

#include <string.h>

/* The cards that are "all" to a job, before --accel-all. */
typedef struct {
    const JxCards *cards;
    JxCardSet set;
    const char *variable; /* of our environment, if that sets the bound; or NULL */
} Bound;

static char *leaking_flag(const json_t *body, const JxVendor *vendor)
{
    if (jx_json_true(body, "HostConfig.Privileged"))
        return g_strdup("--privileged");
    if (json_array_size(jx_json_at(body, "HostConfig.DeviceCgroupRules")))
        return g_strdup("--device-cgroup-rule");
    return jx_request_card_list(body, vendor);
}

bool jx_need_read(const JxCardRequest *request, JxNeed *need)
{
    const json_t *body = request->request;
    JxSelection *selection = &need->selection;
    *need = (JxNeed){
        .all = request->all,
        .is_on_host = !json_object_get(body, "Image"),
        .is_privileged = jx_json_true(body, "HostConfig.Privileged"),
        .shares = request->share > 1,
    };
    JxAccel accel;
    if (request->accel && jx_accel_parse(request->accel, &accel, NULL) && accel.vendor) {
        need->kind = JX_NEED_ACCEL;
        *selection = (JxSelection){accel.vendor, accel.count};
        need->leaking_flag = leaking_flag(body, accel.vendor);
    } else if (jx_selection_decode(request->fixed, selection)) {
        need->kind = JX_NEED_FIXED;
        if (!selection->ids && selection->count != JX_ALL_CARDS)
            selection->ids = jx_selection_ids(selection);
    } else if ((request->scope || !jx_request_is_monitor(body)) &&
               jx_selection_of_request(body, false, selection)) {
        need->kind = JX_NEED_NAMED;
    } else {
        return false;
    }
    if (need->kind != JX_NEED_ACCEL && !request->lease_named)
        need->kind = JX_NEED_ANNOUNCED;
    need->variables = json_deep_copy(request->variables);
    return true;
}

void jx_need_clear(JxNeed *need)
{
    jx_selection_clear(&need->selection);
    json_decref(need->variables);
    g_free(need->leaking_flag);
    g_free(need->notice);
}

/* Numbers */

/* The place of a card among the cards of `set`, from 0. */
static unsigned number_in(const JxCards *cards, JxCardSet set, const JxCard *card, bool by_module)
{
    if (by_module)
        return jx_card_count(set & (JX_CARD_BIT(card->position) - 1));
    unsigned number = 0;
    for (const JxCard *earlier = cards->card; earlier < card; earlier++)
        number += (set & JX_CARD_BIT(earlier->position)) != 0;
    return number;
}

static JxCardSet pick(const JxCards *cards, JxCardSet set, JxCardSet numbers, bool by_module)
{
    JxCardSet picked = 0;
    for (const JxCard *card = cards->card; card < cards->card + cards->count; card++) {
        if (numbers & JX_CARD_BIT(number_in(cards, set, card, by_module)))
            picked |= JX_CARD_BIT(card->position);
    }
    return picked & set;
}

/* The numbers that the ids give: indices, modules or nodes. 0 if one names its card for good, as a
 * UUID or a PCI address does. */
static JxCardSet read_numbers(JxNeed *need, const JxCards *cards)
{
    JxCardSet numbers = 0;
    for (char **id = need->selection.ids; *id; id++) {
        need->by_module = g_str_has_prefix(*id, JX_MODULE_ID);
        JxCardSet named = jx_cards_with_id(cards, *id);
        if (!named || !(need->by_module || **id == '/' || !(*id)[strspn(*id, "0123456789-")]))
            return 0;
        for (const JxCard *card = cards->card; card < cards->card + cards->count; card++) {
            if (named & JX_CARD_BIT(card->position))
                numbers |= JX_CARD_BIT(number_in(cards, G_MAXUINT64, card, need->by_module));
        }
    }
    return numbers;
}

static bool count_within(JxCardSet numbers, unsigned count)
{
    return numbers && (count >= JX_CARD_LIMIT || !(numbers >> count));
}

/* Resolving */

static void lease_instead(JxNeed *need, JxSelection selection)
{
    jx_selection_clear(&need->selection);
    need->selection = selection;
    need->is_rewritten = true;
}

static bool refuse_outside(const JxNeed *need, const Bound *bound, GError **error)
{
    g_autofree char *wanted = jx_selection_describe(&need->selection);
    g_autofree char *label = bound->set ? jx_cards_label(bound->cards, bound->set) : NULL;
    if (bound->variable)
        return jx_fail(error, JX_ERROR_INVALID,
                       "the job asks for %s, but %s leaves it %s%s; ask for less, or unset that "
                       "variable",
                       wanted, bound->variable, label ? "only " : "no card", label ? label : "");
    return jx_fail(error, JX_ERROR_INVALID,
                   "the job asks for %s, but it runs inside a lease of only %s; ask for less, or "
                   "give the outer job more",
                   wanted, label);
}

/* Numbers count within the job's share. Where they are too high for that, they are the machine's.
 */
static bool resolve_ids(JxNeed *need, const Bound *bound, unsigned share, GError **error)
{
    const JxCards *cards = bound->cards;
    JxCardSet numbers = read_numbers(need, cards);
    bool is_narrowed = bound->set != jx_cards_all(cards);
    if (share && count_within(numbers, share)) {
        need->numbers = numbers;
        lease_instead(need, (JxSelection){cards->vendor, share});
    } else if (!share && is_narrowed && count_within(numbers, jx_card_count(bound->set))) {
        lease_instead(
            need, jx_selection_of_set(cards, pick(cards, bound->set, numbers, need->by_module)));
    } else if (share && numbers && !is_narrowed) {
        g_autofree char *wanted = jx_selection_describe(&need->selection);
        return jx_fail(error, JX_ERROR_INVALID,
                       "the job asks for %s, but --accel-all (or JOBEXEC_ACCEL_ALL) gives it %u "
                       "card%s, numbered from 0",
                       wanted, share, jx_plural(share));
    }
    return true;
}

/* A privileged container sees every card and uses the first ones, whichever it was given. */
static void resolve_privileged(JxNeed *need, const Bound *bound)
{
    const JxCards *cards = bound->cards;
    if (bound->set != jx_cards_all(cards)) {
        need->notice = g_strdup("a privileged container can open every card, so only its "
                                "variables keep it to its lease");
        return;
    }
    if (need->all && need->all < cards->count)
        need->notice = g_strdup("a privileged container can open every card, so it takes them all "
                                "in spite of --accel-all");
    jx_selection_clear(&need->selection);
    need->selection.count = JX_ALL_CARDS;
    need->all = 0;
}

static bool check_settings(const JxNeed *need, const JxCards *cards, GError **error)
{
    const JxSelection *selection = &need->selection;
    unsigned working = jx_card_count(jx_cards_working(cards));
    JxCardSet known = selection->ids ? jx_selection_cards(selection, cards) : 0;
    unsigned count =
        selection->ids ? jx_card_count(known) : (selection->count ? selection->count : working);
    if (need->leaking_flag && count < working)
        return jx_fail(error, JX_ERROR_INVALID,
                       "%s would let the job reach cards outside its lease of %u; leave it out, or "
                       "take every card with --accel %s:%u",
                       need->leaking_flag, count, cards->vendor->name, working);
    if (need->kind != JX_NEED_ACCEL && !need->is_rewritten)
        return true;
    return jx_visible_check(need->variables, cards,
                            need->numbers ? jx_card_count(need->numbers) : count, known,
                            need->is_on_host, error);
}

static bool resolve_within(JxNeed *need, const Bound *bound, GError **error)
{
    const JxCards *cards = bound->cards;
    JxSelection *selection = &need->selection;
    bool is_narrowed = bound->set != jx_cards_all(cards);
    if (need->kind == JX_NEED_NAMED && need->is_privileged)
        resolve_privileged(need, bound);
    /* A lease keeps a card that is drained while it lasts. */
    JxCardSet fit =
        bound->set & (is_narrowed && !bound->variable ? ~jx_cards_in_health(cards, JX_CARD_BROKEN)
                                                      : jx_cards_working(cards));
    unsigned size = jx_card_count(fit), share = need->all < size ? need->all : 0;
    if (selection->ids) {
        if (need->kind == JX_NEED_NAMED && !resolve_ids(need, bound, share, error))
            return false;
    } else if (need->kind != JX_NEED_FIXED && (selection->count || share)) {
        selection->count = selection->count ? selection->count : share;
        need->is_rewritten = true;
    }
    if (is_narrowed && fit && !selection->ids && need->kind != JX_NEED_FIXED &&
        (selection->count == JX_ALL_CARDS || selection->count == size))
        lease_instead(need, jx_selection_of_set(cards, fit));
    need->among = bound->set;
    if (jx_placement_useful(cards, selection, fit))
        return true;
    return is_narrowed && jx_placement_check(cards, selection, NULL)
               ? refuse_outside(need, bound, error)
               : jx_placement_check(cards, selection, error);
}

bool jx_need_resolve(JxNeed *need, const JxCards *cards, JxCardSet parent, GError **error)
{
    const JxVendor *vendor = cards->vendor;
    if (need->shares && !jx_vendor_can_share(vendor))
        return jx_fail(error, JX_ERROR_INVALID,
                       "only one process at a time can use a %s card; leave out --accel-share",
                       vendor->name);
    /* Cards that we cannot see may still be there for the engine. */
    if (need->kind != JX_NEED_ACCEL && !jx_selection_cards(&need->selection, cards))
        need->kind = JX_NEED_ANNOUNCED;
    if (need->kind == JX_NEED_ANNOUNCED)
        return true;
    Bound bound = {cards, parent ? parent : jx_cards_all(cards)};
    if (!parent && need->kind != JX_NEED_FIXED)
        bound.set = jx_visible_cards(cards, &bound.variable);
    return resolve_within(need, &bound, error) && check_settings(need, cards, error);
}

/* Applying */

/* The cards that the job uses, of the `leased` ones. */
static JxCardSet cards_given(const JxNeed *need, const JxCards *cards, JxCardSet leased)
{
    return need->numbers ? pick(cards, leased, need->numbers, need->by_module) : leased;
}

/* Whether Docker's word for every card would also give the job one that is drained. */
static bool reaches_drained_card(const JxNeed *need, const JxCards *cards, JxCardSet given)
{
    JxCardSet unusable =
        jx_cards_in_health(cards, JX_CARD_BROKEN) | jx_cards_in_health(cards, JX_CARD_SLICED);
    return !need->selection.ids && (jx_cards_all(cards) & ~unusable & ~given);
}

/* False where the lease has every card only because we cannot tell which ones the request means. */
static bool names_exactly(const JxNeed *need, const JxCards *cards, const json_t *request)
{
    for (char **id = need->selection.ids; id && *id; id++) {
        if (!jx_cards_with_id(cards, *id))
            return false;
    }
    g_autofree char *flag = jx_request_card_list(request, cards->vendor);
    return flag && !need->is_privileged;
}

void jx_need_apply(const JxNeed *need, const JxCards *cards, JxCardSet leased, json_t *request)
{
    JxCardSet given = cards_given(need, cards, leased);
    if (need->kind == JX_NEED_ACCEL) {
        cards->vendor->attach(request, cards, given);
        cards->vendor->configure(request, jx_card_count(given));
    } else if (need->kind == JX_NEED_NAMED &&
               (need->is_rewritten || reaches_drained_card(need, cards, given))) {
        jx_request_forget_cards(request, cards->vendor);
        cards->vendor->attach(request, cards, given);
    } else if (need->kind == JX_NEED_NAMED && cards->vendor->complete &&
               names_exactly(need, cards, request)) {
        cards->vendor->complete(request, cards, given);
    }
    if (need->kind == JX_NEED_NAMED && need->is_privileged && given != jx_cards_all(cards)) {
        g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
        jx_visible_variables(builder, cards, given);
        g_auto(GStrv) entries = g_strv_builder_end(builder);
        g_auto(GStrv) first = g_strsplit(entries[0], "=", 2);
        jx_request_default_variable(request, first[0], first[1]);
    }
}
