#include "job/claim.h"

#include "cards/labels.h"
#include "cards/placement.h"
#include "cards/vendor.h"

typedef enum {
    CLAIM_PRESET, /* --accel */
    CLAIM_LEASE,  /* Docker's own words, leased because the spec says so */
    CLAIM_NOTE,   /* Docker's own words: it never waits, and only tells the others */
} Kind;

struct JxClaim {
    const JxSpec *spec;
    Kind kind;
    JxWant want;
    const JxCards *cards; /* NULL for a note */
    JxLease *lease;
    JxSeat *note;
    JxSource *soon;
    GError *refusal;
    GPtrArray *devices;
    GArray *descriptors;
    JxClaimEvents events;
    void *data;
};

/* False when the job uses no cards. */
static bool read_spec(const JxSpec *spec, Kind *kind, JxWant *want)
{
    JxAccel accel = {0};
    if (spec->accel && jx_accel_parse(spec->accel, &accel, NULL) && accel.vendor) {
        *kind = CLAIM_PRESET;
        *want = (JxWant){accel.vendor, accel.count, NULL};
        return true;
    }
    *kind = spec->lease_cards ? CLAIM_LEASE : CLAIM_NOTE;
    if ((*kind == CLAIM_NOTE && jx_is_monitor(spec->request)) ||
        !jx_want_of_request(spec->request, false, want))
        return false;
    /* It would see every card and begin with the first, whichever ones it was given. */
    if (spec->lease_cards && jx_json_true(spec->request, "HostConfig.Privileged"))
        want->count = JX_ALL_CARDS;
    return true;
}

/* Cards that we cannot see may still be there for the engine: its words keep their meaning. */
static Kind kind_on_machine(Kind kind, const JxWant *want, const JxCards *cards)
{
    return kind == CLAIM_LEASE && !jx_want_taken(want, cards) ? CLAIM_NOTE : kind;
}

static char *flag_that_defeats_lease(const json_t *request, const JxVendor *vendor)
{
    if (jx_json_true(request, "HostConfig.Privileged"))
        return g_strdup("--privileged");
    if (json_array_size(jx_json_at(request, "HostConfig.DeviceCgroupRules")))
        return g_strdup("--device-cgroup-rule");
    return jx_request_card_list(request, vendor);
}

static bool check(const JxSpec *spec, Kind kind, const JxWant *want, const JxCards *cards,
                  GError **error)
{
    if (!jx_placement_check(cards, want, error))
        return false;
    if (kind != CLAIM_PRESET || want->count == JX_ALL_CARDS ||
        want->count == jx_card_count(jx_cards_working(cards)))
        return true;
    g_autofree char *flag = flag_that_defeats_lease(spec->request, want->vendor);
    return !flag || jx_fail(error, JX_ERROR_INVALID,
                            "%s would let the job reach cards outside its lease of %u; leave it "
                            "out, or take every card with --accel %s:all",
                            flag, want->count, want->vendor->name);
}

static void apply_cards(Kind kind, const JxWant *want, const JxCards *cards, JxCardSet set,
                        json_t *request)
{
    /* Of Docker's own words, only a number of cards leaves the choice to us. */
    if (kind == CLAIM_PRESET || (!want->ids && want->count != JX_ALL_CARDS))
        want->vendor->attach(request, cards, set);
    if (kind == CLAIM_PRESET)
        want->vendor->configure(request, jx_card_count(set));
}

/* `request` may be NULL. */
static bool rehearse(const JxSpec *spec, json_t *request, GError **error)
{
    Kind kind;
    g_auto(JxWant) want = {0};
    if (!read_spec(spec, &kind, &want) || kind == CLAIM_NOTE)
        return true;
    g_autoptr(JxCards) cards = jx_cards_discover(want.vendor);
    if (kind_on_machine(kind, &want, cards) == CLAIM_NOTE)
        return true;
    if (request && !cards->count && want.count == JX_ALL_CARDS)
        g_ptr_array_add(spec->notices,
                        g_strdup_printf("this machine has no %s card, so the job could not run "
                                        "here, and the request lacks %s",
                                        want.vendor->name, want.vendor->particulars));
    else if (!check(spec, kind, &want, cards, error))
        return false;
    if (request)
        apply_cards(kind, &want, cards, jx_placement_best(cards, &want, jx_cards_working(cards)),
                    request);
    return true;
}

bool jx_claim_preview(const JxSpec *spec, json_t *request, GError **error)
{
    return rehearse(spec, request, error);
}

bool jx_claim_check(const JxSpec *spec, GError **error)
{
    return rehearse(spec, NULL, error);
}

static const char *title_of(const JxSpec *spec)
{
    if (spec->title)
        return spec->title;
    return spec->name ? spec->name : spec->image;
}

static void record(JxClaim *claim, const JxSeat *seat, char **ids)
{
    if (seat) {
        int descriptor = jx_seat_descriptor(seat);
        g_array_append_val(claim->descriptors, descriptor);
    }
    for (; *ids; ids++)
        g_ptr_array_insert(claim->devices, (gint)claim->devices->len - 1,
                           g_strconcat(claim->want.vendor->name, ":", *ids, NULL));
}

/* The job goes ahead even where the note cannot be left: its container's label still tells. */
static void leave_note(JxClaim *claim)
{
    const JxWant *want = &claim->want;
    g_autoptr(JxRoster) roster = jx_holders_open_roster(want->vendor, NULL);
    if (roster)
        claim->note = jx_holder_join(roster, want, title_of(claim->spec), NULL, NULL);
    g_auto(GStrv) ids = jx_want_ids(want);
    record(claim, claim->note, ids);
}

static void settle_now(void *data)
{
    JxClaim *claim = data;
    g_autoptr(GError) error = g_steal_pointer(&claim->refusal);
    claim->events.settled(error, claim->data);
}

static void lease_waiting(const char *text, void *data)
{
    JxClaim *claim = data;
    claim->events.waiting(text, claim->data);
}

static void lease_settled(const GError *error, void *data)
{
    JxClaim *claim = data;
    if (error) {
        claim->events.settled(error, claim->data);
        return;
    }
    JxCardSet set = jx_lease_cards(claim->lease);
    g_auto(GStrv) ids = jx_cards_ids(claim->cards, set);
    record(claim, jx_lease_seat(claim->lease), ids);
    jx_after(&claim->soon, 0, settle_now, claim);
    if (claim->kind == CLAIM_PRESET && claim->want.count == JX_ALL_CARDS &&
        set != jx_cards_all(claim->cards)) {
        g_autofree char *summary = jx_cards_summary(claim->cards);
        g_autofree char *text =
            g_strdup_printf("the job gets %u of the %s", jx_card_count(set), summary);
        claim->events.notice(text, claim->data);
    }
}

JxClaim *jx_claim_start(JxBroker *broker, const JxSpec *spec, const JxClaimEvents *events,
                        void *data)
{
    JxClaim blank = {.spec = spec, .events = *events, .data = data};
    if (!read_spec(spec, &blank.kind, &blank.want))
        return NULL;
    JxClaim *claim = g_memdup2(&blank, sizeof blank);
    claim->descriptors = g_array_new(FALSE, FALSE, sizeof(int));
    claim->devices = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(claim->devices, NULL);
    if (claim->kind != CLAIM_NOTE) {
        claim->cards = jx_broker_cards(broker, claim->want.vendor);
        claim->kind = kind_on_machine(claim->kind, &claim->want, claim->cards);
    }

    static const JxLeaseEvents lease_events = {lease_waiting, lease_settled};
    if (claim->kind == CLAIM_NOTE)
        leave_note(claim);
    else if (check(spec, claim->kind, &claim->want, claim->cards, &claim->refusal))
        claim->lease = jx_lease_start(broker, &claim->want, title_of(spec), spec->accel_wait_ms,
                                      &lease_events, claim);
    if (!claim->lease)
        jx_after(&claim->soon, 0, settle_now, claim);
    return claim;
}

void jx_claim_apply(const JxClaim *claim, json_t *request)
{
    if (!claim->lease) {
        jx_labels_add(request, &claim->want, claim->note);
        return;
    }
    JxCardSet set = jx_lease_cards(claim->lease);
    apply_cards(claim->kind, &claim->want, claim->cards, set, request);
    g_auto(JxWant) held = {.vendor = claim->want.vendor, .ids = jx_cards_keys(claim->cards, set)};
    jx_labels_add(request, &held, jx_lease_seat(claim->lease));
}

const char *const *jx_claim_devices(const JxClaim *claim)
{
    return (const char *const *)claim->devices->pdata;
}

const GArray *jx_claim_descriptors(const JxClaim *claim)
{
    return claim->descriptors;
}

void jx_claim_free(JxClaim *claim)
{
    if (!claim)
        return;
    jx_lease_free(claim->lease);
    jx_seat_leave(claim->note);
    jx_source_clear(&claim->soon);
    g_clear_error(&claim->refusal);
    jx_want_clear(&claim->want);
    g_ptr_array_unref(claim->devices);
    g_array_unref(claim->descriptors);
    g_free(claim);
}
