#include "cards/ticket.h"

#include "base/loop.h"
#include "base/owner.h"
#include "base/text.h"
#include "cards/description.h"
#include "cards/queue_rule.h"

enum {
    MOST_PARENTS = 8, /* named in an entry */
};

void jx_ticket_describe(JxTicket *ticket, const JxCardRequest *request)
{
    ticket->started_ms = jx_now();
    ticket->wait_ms = request->wait_ms;
    ticket->chosen = request->chosen;
    ticket->chosen_data = request->chosen_data;
    const JxPipelineJob *pipeline = request->pipeline;
    const char *scope = request->scope;
    bool is_named = ticket->need.kind != JX_NEED_ACCEL || request->shares_job_lease;
    const char *job = pipeline->kind == JX_PIPELINE_ALONE ? NULL : pipeline->key;
    ticket->terms = (JxTerms){
        .key = scope && !is_named ? g_strdup(scope) : jx_random_hex(32),
        .job = g_strdup(scope ? scope : job),
        .is_named = is_named,
        .share = request->share,
        .priority = request->priority,
    };

    /* What a job's containers name is served from the --accel of that job, if it has one. */
    g_autoptr(GStrvBuilder) within = g_strv_builder_new();
    if (scope && is_named)
        g_strv_builder_add(within, scope);
    if (pipeline->within)
        g_strv_builder_addv(within, (const char **)pipeline->within);
    ticket->within = g_strv_builder_end(within);

    /* For jx_pipeline_job_find(). */
    g_autofree char *lent_to = request->lent_to ? jx_owner_of(request->lent_to) : NULL;
    const char *owner = scope ? jx_owner_self() : pipeline->owner;
    ticket->description = jx_job_description(request);
    json_object_update_new(ticket->description, json_pack("{ss* ss*}", "lent_to", lent_to, "owner",
                                                          lent_to ? lent_to : owner));
}

void jx_ticket_clear(JxTicket *ticket)
{
    jx_need_clear(&ticket->need);
    jx_terms_clear(&ticket->terms);
    json_decref(ticket->description);
    g_strfreev(ticket->within);
    g_free(ticket->awaited);
    g_clear_error(&ticket->error);
}

/* The innermost lease around it is the one that began last. */
static const JxHolder *find_parent(const JxTicket *ticket, const JxCards *cards,
                                   const GPtrArray *holders)
{
    const JxHolder *innermost = NULL;
    for (char **key = ticket->within; *key; key++) {
        const JxHolder *parent = jx_holders_find_key(holders, *key);
        JxCardSet set = parent ? jx_selection_cards(&parent->selection, cards) : 0;
        /* A container that exists may have been made outside the lease. */
        if (ticket->need.kind == JX_NEED_FIXED)
            set &= jx_selection_cards(&ticket->need.selection, cards);
        if (set && (!innermost || parent->since_us > innermost->since_us))
            innermost = parent;
    }
    return innermost;
}

bool jx_ticket_admit(JxTicket *ticket, const JxCards *cards, const GPtrArray *holders,
                     GError **error)
{
    const JxHolder *parent = find_parent(ticket, cards, holders);
    ticket->cards = cards;
    if (!jx_need_resolve(&ticket->need, cards,
                         parent ? jx_selection_cards(&parent->selection, cards) : 0, error))
        return false;
    if (ticket->need.kind == JX_NEED_ANNOUNCED)
        return true;
    if (parent) {
        char **outer = parent->terms.parents;
        ticket->terms.parents = g_new0(char *, MOST_PARENTS + 1);
        ticket->terms.parents[0] = g_strdup(parent->terms.key);
        for (int i = 1; outer && outer[i - 1] && i < MOST_PARENTS; i++)
            ticket->terms.parents[i] = g_strdup(outer[i - 1]);
    }
    if (ticket->need.among != jx_cards_all(cards) && !ticket->need.selection.ids)
        ticket->terms.among = jx_selection_of_set(cards, ticket->need.among);
    for (const JxCard *card = cards->card; card < cards->card + cards->count; card++)
        ticket->terms.view += g_str_hash(card->node);
    return true;
}

json_t *jx_ticket_waiter_record(const JxTicket *ticket)
{
    JxTerms terms = ticket->terms;
    terms.bell = ticket->bell ? (char *)jx_bell_name(ticket->bell) : NULL;
    terms.passed = NULL;
    return jx_holder_record(&ticket->need.selection, &terms, ticket->description, NULL);
}

json_t *jx_ticket_holder_record(const JxTicket *ticket)
{
    JxTerms terms = ticket->terms;
    terms.among = (JxSelection){0};
    terms.view = 0;
    g_auto(JxSelection) chosen = jx_selection_of_set(ticket->cards, ticket->set);
    return jx_holder_record(ticket->set ? &chosen : &ticket->need.selection, &terms,
                            ticket->description,
                            ticket->waiter ? jx_lock_id(ticket->waiter) : NULL);
}

/* Those of `entries` that take turns with the ticket, as far as its own. Free the array alone. */
static GPtrArray *of_same_pool(const JxTicket *ticket, const GPtrArray *entries,
                               const GPtrArray *holders)
{
    const char *pool = jx_queue_pool(holders, &ticket->terms);
    GPtrArray *found = g_ptr_array_new();
    for (guint i = 0; i < entries->len; i++) {
        JxHolder *entry = entries->pdata[i];
        if (ticket->waiter && g_str_equal(entry->entry, jx_lock_id(ticket->waiter)))
            break;
        if (g_strcmp0(jx_queue_pool(holders, &entry->terms), pool) == 0)
            g_ptr_array_add(found, entry);
    }
    return found;
}

void jx_ticket_explain_wait(JxTicket *ticket, const GPtrArray *holders, const GPtrArray *foreign,
                            const GPtrArray *waiters)
{
    const JxCards *cards = ticket->cards;
    const JxSelection *selection = &ticket->need.selection;
    JxCardSet wanted = selection->ids ? jx_selection_cards(selection, cards) : ticket->need.among;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GPtrArray) rivals = of_same_pool(ticket, holders, holders);
    g_autoptr(GPtrArray) ahead = of_same_pool(ticket, waiters, holders);
    jx_holders_describe(text, rivals, cards,
                        wanted & jx_queue_taken(cards, holders, &ticket->terms));
    jx_holders_describe(text, foreign, cards, wanted);
    JxCardSet resetting = jx_cards_in_health(cards, JX_CARD_RESETTING) & wanted;
    if (resetting) {
        g_autofree char *label = jx_cards_label(cards, resetting);
        jx_append_item(text, "; ", label);
        g_string_append(text, " resetting");
    }
    jx_waiters_describe(text, ahead);
    g_autofree char *what = jx_selection_describe(selection);
    g_free(ticket->awaited);
    ticket->awaited = g_strconcat(what, text->len ? ": " : "", text->str, NULL);
}
