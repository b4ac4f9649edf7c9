#include "cards/lease.h"

#include "cards/allocator.h"
#include "cards/placement.h"

typedef enum {
    CLAIM_PRESET, /* --accel */
    CLAIM_LEASE,  /* Docker's own words, leased because the spec says so */
    CLAIM_NOTE,   /* Docker's own words: it never waits, and only tells the others */
} Kind;

struct JxLeases {
    const JxContainerSource *containers;
    GHashTable *allocators; /* by vendor */
};

struct JxLease {
    char *title;
    Kind kind;
    JxSelection selection;
    const JxCards *cards; /* NULL for a note */
    JxWaiter *waiter;
    JxLock *note;
    JxSource *soon;
    GError *refusal;
    GPtrArray *devices;
    JxLeaseEvents events;
    void *data;
};

/* False when the job uses no cards. */
static bool read_spec(const JxCardRequest *spec, Kind *kind, JxSelection *selection)
{
    JxAccel accel = {0};
    if (spec->accel && jx_accel_parse(spec->accel, &accel, NULL) && accel.vendor) {
        *kind = CLAIM_PRESET;
        *selection = (JxSelection){accel.vendor, accel.count, NULL};
        return true;
    }
    *kind = spec->lease_named ? CLAIM_LEASE : CLAIM_NOTE;
    if ((*kind == CLAIM_NOTE && jx_is_monitor(spec->request)) ||
        !jx_selection_of_request(spec->request, false, selection))
        return false;
    /* It would see every card and begin with the first, whichever ones it was given. */
    if (spec->lease_named && jx_json_true(spec->request, "HostConfig.Privileged"))
        selection->count = JX_ALL_CARDS;
    return true;
}

/* Cards that we cannot see may still be there for the engine: its words keep their meaning. */
static Kind kind_on_machine(Kind kind, const JxSelection *selection, const JxCards *cards)
{
    return kind == CLAIM_LEASE && !jx_selection_cards(selection, cards) ? CLAIM_NOTE : kind;
}

static char *flag_that_defeats_lease(const json_t *request, const JxVendor *vendor)
{
    if (jx_json_true(request, "HostConfig.Privileged"))
        return g_strdup("--privileged");
    if (json_array_size(jx_json_at(request, "HostConfig.DeviceCgroupRules")))
        return g_strdup("--device-cgroup-rule");
    return jx_request_card_list(request, vendor);
}

static bool check(const JxCardRequest *spec, Kind kind, const JxSelection *selection,
                  const JxCards *cards, GError **error)
{
    if (!jx_placement_check(cards, selection, error))
        return false;
    if (kind != CLAIM_PRESET || selection->count == JX_ALL_CARDS ||
        selection->count == jx_card_count(jx_cards_working(cards)))
        return true;
    g_autofree char *flag = flag_that_defeats_lease(spec->request, selection->vendor);
    return !flag || jx_fail(error, JX_ERROR_INVALID,
                            "%s would let the job reach cards outside its lease of %u; leave it "
                            "out, or take every card with --accel %s:all",
                            flag, selection->count, selection->vendor->name);
}

static void apply_cards(Kind kind, const JxSelection *selection, const JxCards *cards,
                        JxCardSet set, json_t *request)
{
    /* Of Docker's own words, only a number of cards leaves the choice to us. */
    if (kind == CLAIM_PRESET || (!selection->ids && selection->count != JX_ALL_CARDS))
        selection->vendor->attach(request, cards, set);
    if (kind == CLAIM_PRESET)
        selection->vendor->configure(request, jx_card_count(set));
}

/* `request` may be NULL. */
static bool rehearse(const JxCardRequest *spec, json_t *request, GPtrArray *notices, GError **error)
{
    Kind kind;
    g_auto(JxSelection) selection = {0};
    if (!read_spec(spec, &kind, &selection) || kind == CLAIM_NOTE)
        return true;
    g_autoptr(JxCards) cards = jx_cards_discover(selection.vendor);
    if (kind_on_machine(kind, &selection, cards) == CLAIM_NOTE)
        return true;
    if (request && !cards->count && selection.count == JX_ALL_CARDS)
        g_ptr_array_add(notices,
                        g_strdup_printf("this machine has no %s card, so the job could not run "
                                        "here, and the request lacks %s",
                                        selection.vendor->name, selection.vendor->particulars));
    else if (!check(spec, kind, &selection, cards, error))
        return false;
    if (request)
        apply_cards(kind, &selection, cards,
                    jx_placement_best(cards, &selection, jx_cards_working(cards)), request);
    return true;
}

bool jx_lease_preview(const JxCardRequest *spec, json_t *request, GPtrArray *notices,
                      GError **error)
{
    return rehearse(spec, request, notices, error);
}

bool jx_lease_check(const JxCardRequest *spec, GError **error)
{
    return rehearse(spec, NULL, NULL, error);
}

JxLeases *jx_leases_new(const JxContainerSource *containers)
{
    JxLeases *leases = g_new0(JxLeases, 1);
    leases->containers = containers;
    leases->allocators = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)jx_allocator_free);
    return leases;
}

void jx_leases_free(JxLeases *leases)
{
    if (leases)
        g_hash_table_unref(leases->allocators);
    g_free(leases);
}

static JxAllocator *allocator_of(JxLeases *leases, const JxVendor *vendor)
{
    JxAllocator *allocator = g_hash_table_lookup(leases->allocators, vendor);
    if (!allocator) {
        allocator = jx_allocator_new(leases->containers, vendor);
        g_hash_table_insert(leases->allocators, (void *)vendor, allocator);
    }
    /* While a lease waits, the allocator keeps the cards' health up to date. */
    if (g_queue_is_empty(&allocator->leases))
        jx_cards_examine(allocator->cards);
    return allocator;
}

static void record(JxLease *lease, char **ids)
{
    for (; *ids; ids++)
        g_ptr_array_insert(lease->devices, (gint)lease->devices->len - 1,
                           g_strconcat(lease->selection.vendor->name, ":", *ids, NULL));
}

/* The job goes ahead even where the note cannot be left: its container's label still tells. */
static void leave_note(JxLease *lease)
{
    const JxSelection *selection = &lease->selection;
    g_autoptr(JxLockQueue) roster = jx_holders_open(selection->vendor, NULL);
    if (roster)
        lease->note = jx_holder_join(roster, selection, lease->title, NULL, NULL);
    g_auto(GStrv) ids = jx_selection_ids(selection);
    record(lease, ids);
}

static void settle_now(void *data)
{
    JxLease *lease = data;
    g_autoptr(GError) error = g_steal_pointer(&lease->refusal);
    lease->events.settled(error, lease->data);
}

static void lease_waiting(const char *text, void *data)
{
    JxLease *lease = data;
    lease->events.waiting(text, lease->data);
}

static void lease_settled(const GError *error, void *data)
{
    JxLease *lease = data;
    if (error) {
        lease->events.settled(error, lease->data);
        return;
    }
    JxCardSet set = lease->waiter->set;
    g_auto(GStrv) ids = jx_cards_ids(lease->cards, set);
    record(lease, ids);
    jx_after(&lease->soon, 0, settle_now, lease);
    if (lease->kind == CLAIM_PRESET && lease->selection.count == JX_ALL_CARDS &&
        set != jx_cards_all(lease->cards)) {
        g_autofree char *summary = jx_cards_summary(lease->cards);
        g_autofree char *text =
            g_strdup_printf("the job gets %u of the %s", jx_card_count(set), summary);
        lease->events.notice(text, lease->data);
    }
}

JxLease *jx_lease_start(JxLeases *leases, const JxCardRequest *spec, const JxLeaseEvents *events,
                        void *data)
{
    JxLease blank = {.events = *events, .data = data};
    if (!read_spec(spec, &blank.kind, &blank.selection))
        return NULL;
    JxLease *lease = g_memdup2(&blank, sizeof blank);
    lease->title = g_strdup(spec->title);
    lease->devices = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(lease->devices, NULL);
    JxAllocator *allocator = NULL;
    if (lease->kind != CLAIM_NOTE) {
        allocator = allocator_of(leases, lease->selection.vendor);
        lease->cards = allocator->cards;
        lease->kind = kind_on_machine(lease->kind, &lease->selection, lease->cards);
    }

    if (lease->kind == CLAIM_NOTE) {
        leave_note(lease);
    } else if (check(spec, lease->kind, &lease->selection, lease->cards, &lease->refusal)) {
        lease->waiter = g_new(JxWaiter, 1);
        *lease->waiter = (JxWaiter){
            .allocator = allocator,
            .selection = &lease->selection,
            .title = lease->title,
            .started_ms = jx_now(),
            .wait_ms = spec->wait_ms,
            .events = {.waiting = lease_waiting, .settled = lease_settled},
            .data = lease,
        };
        jx_allocator_add(allocator, lease->waiter);
    }
    if (!lease->waiter)
        jx_after(&lease->soon, 0, settle_now, lease);
    return lease;
}

void jx_lease_apply(const JxLease *lease, json_t *request)
{
    if (!lease->waiter) {
        jx_labels_add(request, &lease->selection, lease->note);
        return;
    }
    JxCardSet set = lease->waiter->set;
    apply_cards(lease->kind, &lease->selection, lease->cards, set, request);
    g_auto(JxSelection) held = {.vendor = lease->selection.vendor,
                                .ids = jx_cards_keys(lease->cards, set)};
    jx_labels_add(request, &held, lease->waiter->seat);
}

const char *const *jx_lease_devices(const JxLease *lease)
{
    return (const char *const *)lease->devices->pdata;
}

int jx_lease_descriptor(const JxLease *lease)
{
    const JxLock *seat = lease->waiter ? lease->waiter->seat : lease->note;
    return seat ? jx_lock_descriptor(seat) : -1;
}

static void free_waiter(JxWaiter *waiter)
{
    if (waiter->stage != JX_LEASE_SETTLED)
        jx_allocator_remove(waiter->allocator, waiter);
    jx_lock_free(waiter->seat);
    jx_source_clear(&waiter->delivery);
    g_clear_error(&waiter->error);
    g_free(waiter->explanation);
    g_free(waiter);
}

void jx_lease_free(JxLease *lease)
{
    if (!lease)
        return;
    g_clear_pointer(&lease->waiter, free_waiter);
    jx_lock_free(lease->note);
    jx_source_clear(&lease->soon);
    g_clear_error(&lease->refusal);
    jx_selection_clear(&lease->selection);
    g_ptr_array_unref(lease->devices);
    g_free(lease->title);
    g_free(lease);
}
